# Arithmetic on the shape of a copy: which bytes go where, whatever memory they are in.

cdef void assign(Layout* target, const Layout* layout) noexcept nogil:
    """Copies only the axes in use."""
    memcpy(target, layout, <char*>&layout.axes[layout.ndim] - <char*>layout)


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


cdef bint _is_dense(const Layout* layout, int side) noexcept:
    """Whether a side is one run of bytes, in the order of the axes."""
    cdef int64_t nbytes = layout.width
    for axis in range(layout.ndim):
        if layout.axes[axis].stride[side] != nbytes:
            return False
        nbytes *= layout.axes[axis].length
    return True


cdef void narrow(Layout* layout, int axis, int64_t first, int64_t length) noexcept nogil:
    """Keeps at most `length` steps of an axis (-1 is the width), from `first` on."""
    cdef int64_t* whole = &layout.width if axis < 0 else &layout.axes[axis].length
    for side in range(2):
        layout.start[side] += first * (1 if axis < 0 else layout.axes[axis].stride[side])
    whole[0] = min(length, whole[0] - first)


cdef void _split(Layout* first, Layout* second, int axis, int64_t kept) noexcept:
    """Moves all but the first `kept` steps of an axis to `second`."""
    assign(second, first)
    narrow(first, axis, 0, kept)
    narrow(second, axis, kept, INT64_MAX)


cdef Chunks cut(const Layout* layout, int64_t most_bytes) noexcept nogil:
    """Cuts a layout into even chunks of at most `most_bytes`, keeping inner axes whole."""
    cdef Chunks chunks
    cdef int64_t inner = 1, length = layout.width
    chunks.axis = -1
    while chunks.axis + 1 < layout.ndim and inner * length <= most_bytes:
        inner *= length
        chunks.axis += 1
        length = layout.axes[chunks.axis].length
    chunks.count = parts(length, most_bytes // inner)
    chunks.step = parts(length, chunks.count)
    chunks.count = chunks.per_axis = parts(length, chunks.step)
    for axis in range(chunks.axis + 1, layout.ndim):
        chunks.count *= layout.axes[axis].length
    return chunks


cdef void take(Layout* chunk, const Layout* layout, Chunks chunks, int64_t index) noexcept nogil:
    assign(chunk, layout)
    narrow(chunk, chunks.axis, index % chunks.per_axis * chunks.step, chunks.step)
    index //= chunks.per_axis
    for axis in range(chunks.axis + 1, layout.ndim):
        narrow(chunk, axis, index % layout.axes[axis].length, 1)
        index //= layout.axes[axis].length
    chunk.ndim = chunks.axis + 1


cdef int64_t make_dense(Layout* target, int side, const Layout* layout, int order) noexcept:
    """Puts a side of `target` in a buffer at address 0, and returns its size.

    The buffer holds `layout` with no gaps, in the order of the side `order`, and a broadcast source once.
    """
    cdef int64_t nbytes = layout.width, stride, inner, step
    target.start[side] = 0
    for axis in range(layout.ndim):
        stride = layout.axes[axis].stride[order]
        step = layout.width if stride else 0
        for other in range(layout.ndim):
            inner = llabs(layout.axes[other].stride[order])
            if 0 < inner < llabs(stride) or inner == llabs(stride) and other < axis:
                step *= layout.axes[other].length
        if stride:
            nbytes *= layout.axes[axis].length
        if stride < 0:
            target.start[side] += step * (layout.axes[axis].length - 1)
        target.axes[axis].stride[side] = -step if stride < 0 else step
    return nbytes


cdef inline int64_t _rows(const Layout* layout) noexcept:
    cdef int64_t rows = 1
    for axis in range(layout.ndim):
        rows *= layout.axes[axis].length
    return rows


cdef inline int64_t parts(int64_t length, int64_t most) noexcept nogil:
    """How many parts of at most `most` make up `length`. Division is slow, and mostly not needed."""
    return 1 if length <= most else (length - 1) // most + 1
