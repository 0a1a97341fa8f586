cimport cython
from libc.stdint cimport int64_t

from memkind._core.layout cimport Layout
from memkind._core.operand cimport Operand


@cython.final
cdef class Request:
    cdef Operand dst, src
    cdef Layout layout
    cdef bint empty
    cdef list fields


cdef Operand operand_from(str name, object value, bint ordered)
cdef Request request_from(dst, src, int ndim, tuple sizes, tuple dst_pitches, tuple src_pitches,
                          dst_offset, src_offset, bint ordered)
