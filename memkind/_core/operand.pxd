cimport cython
from libc.stdint cimport int64_t

from memkind._core.layout cimport MOST_AXES


@cython.final
cdef class Operand:
    cdef readonly str name
    cdef readonly object owner, dtype
    cdef readonly int64_t address, itemsize
    cdef readonly int ndim
    cdef readonly bint bare
    cdef int64_t[MOST_AXES] lengths, strides
    cdef public bint readonly, host_array, must_complete, shape_may_be_reversed
    cdef public object current_stream, on_write, refusal

    cdef int64_t contiguous_bytes(self) noexcept


cpdef Operand bare_address(str name, object address, object owner)
cpdef Operand numpy_array(str name, object array)
