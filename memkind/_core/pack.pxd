from memkind._core.layout cimport Layout


cdef void copy_on_cpu(const Layout* layout, bint streamed) noexcept
