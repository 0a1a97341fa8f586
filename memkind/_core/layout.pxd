from libc.stdint cimport int64_t


cdef extern from * nogil:
    bint add_overflows "__builtin_add_overflow"(int64_t, int64_t, int64_t*)
    bint multiply_overflows "__builtin_mul_overflow"(int64_t, int64_t, int64_t*)

cdef enum:
    MOST_AXES = 64

cdef enum:  # the sides of a copy
    DST = 0
    SRC = 1

cdef struct Axis:
    int64_t length
    int64_t[2] stride

cdef struct Layout:  # runs of `width` contiguous bytes, repeated along `axes`, innermost first
    int64_t[2] start
    int64_t width
    int ndim
    Axis[MOST_AXES] axes

cdef struct Pieces:  # cuts along `axis` (-1 is the width), and at every step of the outer ones
    int axis
    int64_t step, per_axis, count

cdef void assign(Layout* target, const Layout* layout) noexcept nogil
cdef int64_t payload(const Layout* layout) noexcept nogil
cdef bint span(const Layout* layout, int side, int64_t* low, int64_t* high) noexcept nogil
cdef void simplify(Layout* layout, int lead) noexcept nogil
cdef bint is_nested(const Layout* layout, int side) noexcept nogil
cdef void narrow(Layout* layout, int axis, int64_t first, int64_t length) noexcept nogil
cdef Pieces cut(const Layout* layout, int64_t most_bytes) noexcept nogil
cdef void take(Layout* piece, const Layout* layout, Pieces pieces, int64_t index) noexcept nogil
cdef int64_t split_at(int64_t buffer, const Layout* layout, Layout* fill, Layout* drain,
                      bint collapse) noexcept nogil
