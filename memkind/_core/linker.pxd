from libc.stdint cimport int64_t


cdef unsigned long long load_count() noexcept
cdef bint is_readable(int64_t address) noexcept
