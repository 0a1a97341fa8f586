from memkind._core.layout cimport Layout


cdef bint sides_overlap(const Layout* layout) except -1
cdef bint destination_overlaps_itself(const Layout* layout) except -1
cdef bint is_shift(const Layout* layout) noexcept
