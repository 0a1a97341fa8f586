cimport cython
from libc.stdint cimport int64_t

from memkind._core.runtimes cimport Address, Handle


cdef extern from * nogil:
    bint add_overflows "__builtin_add_overflow"(int64_t, int64_t, int64_t*)
    bint multiply_overflows "__builtin_mul_overflow"(int64_t, int64_t, int64_t*)

cdef enum:
    MOST_AXES = 64

cdef enum:  # the sides of a copy
    DST, SRC

cdef struct Axis:
    int64_t length
    int64_t[2] stride

cdef struct Layout:  # runs of `width` contiguous bytes, repeated along `axes`, innermost first
    Address[2] start
    int64_t width
    int ndim
    Axis[MOST_AXES] axes


@cython.final
cdef class Operand:
    cdef str name, refusal
    cdef object owner, export, dtype, stream, stream_on, note_write
    cdef Address address
    cdef int64_t itemsize
    cdef int ndim, device
    cdef bint is_bare, is_host_array, is_gpu_array, is_readonly, is_known_writable, must_complete
    cdef bint is_converted, shape_may_be_reversed
    cdef int64_t[MOST_AXES] lengths, strides

    cdef tuple shape(self)
    cdef bint extent(self, Address* low, Address* high) noexcept


@cython.final
cdef class Request:
    cdef Operand dst, src
    cdef bint empty, is_part_of_batch
    cdef list fields, strokes
    cdef bytes item
    cdef Layout layout


cdef Operand operand_from(str name, object value, bint ordered, dict known=*)
cdef Request request_from(int ndim, dst, src, width, height, depth, dst_pitch, src_pitch, dst_slice_pitch,
                          src_slice_pitch, dst_offset, src_offset, bint ordered)
cdef Request fill_request(dst, value, bint ordered)
cdef Request entry_request(dst, src, nbytes, bint ordered, dict known)
cdef tuple pools_from(dst, src)
cdef Request block_request(dst, src, bint ordered)
cdef tuple entries_from(dsts, srcs, sizes, bint are_addresses)
cdef object table_from(str name, object values)
cdef object indices_from(Operand operand, object table, int64_t count)
cdef list separate_runs(list runs)
cdef int refuse_repeats(const int64_t* indices, int64_t count, int64_t blocks) except -1
cdef int64_t* numbers_in(object array) except? NULL
cdef object view_of(object array)
cdef Handle stream_handle(object stream) except -1
cpdef int64_t integer(str name, object value, int64_t least=*) except? -1
cdef int64_t payload(const Layout* layout) noexcept nogil
cdef bint span(const Layout* layout, int side, Address* low, Address* high) noexcept nogil
