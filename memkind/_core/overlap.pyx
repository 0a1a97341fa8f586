"""Whether a copy reads or writes a byte that it also writes. Layouts are simplified, led by DST."""

from libc.stdint cimport int64_t

from memkind._core.layout cimport DST, SRC, assign, is_nested, narrow, span

from types import SimpleNamespace

import numpy as np

_MOST_WORK = 100_000  # the exact question is NP-hard; past this, assume the worst


cdef object _outline(const Layout* layout, int side):
    """An array over one side's addresses. It is never read."""
    return np.asarray(SimpleNamespace(__array_interface__={
        "version": 3,
        "typestr": "|u1",
        "data": (layout.start[side], True),
        "shape": (layout.width, *[layout.axes[axis].length for axis in range(layout.ndim)]),
        "strides": (1, *[layout.axes[axis].stride[side] for axis in range(layout.ndim)]),
    }))


cdef bint _share_a_byte(first, second) except -1:
    try:
        return np.shares_memory(first, second, _MOST_WORK)
    except np.exceptions.TooHardError:
        return True


cdef bint sides_overlap(const Layout* layout) except -1:
    cdef int64_t dst_low = 0, dst_high = 0, src_low = 0, src_high = 0
    span(layout, DST, &dst_low, &dst_high)
    span(layout, SRC, &src_low, &src_high)
    if dst_high <= src_low or src_high <= dst_low:
        return False
    return _share_a_byte(_outline(layout, DST), _outline(layout, SRC))


cdef bint destination_overlaps_itself(const Layout* layout) except -1:
    """Two elements that collide differ in some outermost axis, and one can be moved to its start."""
    cdef Layout first, rest
    if is_nested(layout, DST):
        return False
    for axis in range(layout.ndim):
        assign(&first, layout)
        assign(&rest, layout)
        first.ndim, rest.ndim = axis, axis + 1
        narrow(&rest, axis, 1, layout.axes[axis].length)
        if _share_a_byte(_outline(&first, DST), _outline(&rest, DST)):
            return True
    return False


cdef bint is_shift(const Layout* layout) noexcept:
    """Whether every byte moves by the same distance, so that pieces can go in order, as in memmove."""
    for axis in range(layout.ndim):
        if layout.axes[axis].stride[DST] != layout.axes[axis].stride[SRC]:
            return False
    return is_nested(layout, DST)
