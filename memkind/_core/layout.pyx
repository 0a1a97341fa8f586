# cython: cdivision=True
"""Arithmetic on the shape of a copy: which bytes go where, whatever memory they are in."""

from libc.stdlib cimport llabs
from libc.string cimport memcpy


cdef void assign(Layout* target, const Layout* layout) noexcept nogil:
    """Copies only the axes in use."""
    memcpy(target, layout, <char*>&layout.axes[layout.ndim] - <char*>layout)


cdef int64_t payload(const Layout* layout) noexcept nogil:
    """The bytes written, or -1 if that overflows."""
    cdef int64_t nbytes = layout.width
    for axis in range(layout.ndim):
        if multiply_overflows(nbytes, layout.axes[axis].length, &nbytes):
            return -1
    return nbytes


cdef bint span(const Layout* layout, int side, int64_t* low, int64_t* high) noexcept nogil:
    """The range that one side touches. False if it leaves the address space."""
    cdef int64_t reach = 0
    cdef int64_t* end
    low[0] = layout.start[side]
    if add_overflows(low[0], layout.width, high):
        return False
    for axis in range(layout.ndim):
        if multiply_overflows(layout.axes[axis].length - 1, layout.axes[axis].stride[side], &reach):
            return False
        end = low if reach < 0 else high
        if add_overflows(end[0], reach, end):
            return False
    return low[0] > 0


cdef void simplify(Layout* layout, int lead) noexcept nogil:
    """Drops, flips, sorts and merges axes so that the `lead` side is walked upwards in long runs."""
    cdef Axis axis
    cdef Axis* inner
    cdef int index, place, side, kept = 0
    for index in range(layout.ndim):
        axis = layout.axes[index]
        if axis.length == 1 or axis.stride[DST] == axis.stride[SRC] == 0:
            continue
        if axis.stride[lead] < 0:
            for side in range(2):
                layout.start[side] += (axis.length - 1) * axis.stride[side]
                axis.stride[side] = -axis.stride[side]
        place = kept
        while place and layout.axes[place - 1].stride[lead] > axis.stride[lead]:
            layout.axes[place] = layout.axes[place - 1]
            place -= 1
        layout.axes[place] = axis
        kept += 1
    layout.ndim = 0
    for index in range(kept):
        axis = layout.axes[index]
        inner = &layout.axes[max(layout.ndim - 1, 0)]
        if not layout.ndim and axis.stride[DST] == axis.stride[SRC] == layout.width:
            layout.width *= axis.length
        elif (layout.ndim and axis.stride[DST] == inner.stride[DST] * inner.length
              and axis.stride[SRC] == inner.stride[SRC] * inner.length):
            inner.length *= axis.length
        else:
            layout.axes[layout.ndim] = axis
            layout.ndim += 1


cdef bint is_nested(const Layout* layout, int side) noexcept nogil:
    """Whether each axis steps over all that the inner ones cover, so that no byte is visited twice."""
    cdef int64_t covered = layout.width
    for axis in range(layout.ndim):
        if llabs(layout.axes[axis].stride[side]) < covered:
            return False
        covered += llabs(layout.axes[axis].stride[side]) * (layout.axes[axis].length - 1)
    return True


cdef void narrow(Layout* layout, int axis, int64_t first, int64_t length) noexcept nogil:
    """Keeps at most `length` steps of an axis (-1 is the width), from `first` on."""
    cdef int64_t* whole = &layout.width if axis < 0 else &layout.axes[axis].length
    for side in range(2):
        layout.start[side] += first * (1 if axis < 0 else layout.axes[axis].stride[side])
    whole[0] = min(length, whole[0] - first)


cdef Pieces cut(const Layout* layout, int64_t most_bytes) noexcept nogil:
    """Cuts a layout into even pieces of at most `most_bytes`, keeping inner axes whole."""
    cdef Pieces pieces
    cdef int64_t inner = 1, length = layout.width
    pieces.axis = -1
    while pieces.axis + 1 < layout.ndim and inner * length <= most_bytes:
        inner *= length
        pieces.axis += 1
        length = layout.axes[pieces.axis].length
    pieces.count = (length - 1) // (most_bytes // inner) + 1
    pieces.step = (length - 1) // pieces.count + 1
    pieces.count = pieces.per_axis = (length - 1) // pieces.step + 1
    for axis in range(pieces.axis + 1, layout.ndim):
        pieces.count *= layout.axes[axis].length
    return pieces


cdef void take(Layout* piece, const Layout* layout, Pieces pieces, int64_t index) noexcept nogil:
    assign(piece, layout)
    narrow(piece, pieces.axis, index % pieces.per_axis * pieces.step, pieces.step)
    index //= pieces.per_axis
    for axis in range(pieces.axis + 1, layout.ndim):
        narrow(piece, axis, index % layout.axes[axis].length, 1)
        index //= layout.axes[axis].length
    piece.ndim = pieces.axis + 1


cdef int64_t split_at(int64_t buffer, const Layout* layout, Layout* fill, Layout* drain,
                      bint collapse) noexcept nogil:
    """Makes two copies of one: into a dense buffer, and out of it. Returns the bytes of buffer used.

    With `collapse`, a broadcast source is put into the buffer only once.
    """
    cdef int64_t nbytes = layout.width, stride
    assign(fill, layout)
    assign(drain, layout)
    fill.start[DST] = drain.start[SRC] = buffer
    for axis in range(layout.ndim):
        stride = 0 if collapse and not layout.axes[axis].stride[SRC] else nbytes
        fill.axes[axis].stride[DST] = drain.axes[axis].stride[SRC] = stride
        if stride:
            nbytes *= layout.axes[axis].length
    return nbytes
