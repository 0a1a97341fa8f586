cimport cython
from libc.stdint cimport int64_t

from memkind._core.backend cimport Box, Memory
from memkind._core.layout cimport Axis, Layout
from memkind._core.streams cimport Stream


@cython.final
cdef class Calls:
    cdef Stream stream
    cdef int kind
    cdef bint always_pitched, aligns_pitches, foreign, through_hsa
    cdef list dst_seams, src_seams

    cdef int64_t make(self, const Layout* layout) except -1
    cdef int64_t _make_unseamed(self, const Layout* layout) except -1
    cdef Axis _pop_rows(self, Layout* layout, int64_t* phases) noexcept
    cdef int _send(self, Box* box) except -1


cdef Calls calls_between(Memory dst, Memory src, Stream stream)
