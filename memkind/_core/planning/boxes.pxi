# Turns a step's layout into the fewest linear, 2D and 3D calls that every release gets right.

cdef Axis ONCE = Axis(1, [0, 0])


cdef int64_t count_calls(const Layout* layout, const Step* step) except -1:
    cdef Layout first, second
    cdef Boxes boxes
    assign(&first, layout)
    if halve(&first, &second, step):
        return count_calls(&first, step) + count_calls(&second, step)
    if step.action == KERNEL:
        return 1
    find_boxes(&boxes, layout, step)
    return boxes.count


cdef bint halve(Layout* first, Layout* second, const Step* step) except -1:
    """If the step cannot copy `first` in one piece, moves a part of it to `second`."""
    return _halve_at_seam(first, second, step) or step.action == KERNEL and _halve_if_large(first, second)


cdef bint _halve_at_seam(Layout* first, Layout* second, const Step* step) except -1:
    """If `first` crosses a seam, moves a part of it to `second`.

    Repeated, this halves a layout down to the row with the seam, and then cuts that row.
    """
    cdef int widest = -1, side = DST
    cdef Address seam = _crossed_seam(first, DST, <list>step.dst.seams) if _minds_seams(step, step.dst) else 0
    if not seam and _minds_seams(step, step.src):
        side, seam = SRC, _crossed_seam(first, SRC, <list>step.src.seams)
    if not seam:
        return False
    cdef int64_t reach, most = 0, kept = seam - first.start[side]
    for axis in range(first.ndim):
        reach = llabs(first.axes[axis].stride[side]) * (first.axes[axis].length - 1)
        if reach > most:
            widest, most, kept = axis, reach, first.axes[axis].length // 2
    _split(first, second, widest, kept)
    return True


cdef inline bint _minds_seams(const Step* step, const Memory* memory) noexcept:
    """A kernel crosses from chunk to chunk, but not from one registration to the next.

    For the runtime's calls, see Quirk.VMM_CHUNK_BOUNDS and PARTLY_REGISTERED_REFUSED.
    """
    return is_in_parts(memory) if step.action == KERNEL else memory.seams != NULL


cdef Address _crossed_seam(const Layout* layout, int side, list seams) except -1:
    """The middle one of the seams that a side crosses, or 0."""
    cdef Address low = 0, high = 0
    span(layout, side, &low, &high)
    first, last = bisect_right(seams, low), bisect_right(seams, high - 1)
    return seams[(first + last) // 2] if first < last else 0


cdef void find_boxes(Boxes* boxes, const Layout* layout, const Step* step) noexcept:
    """`layout` is led by DST, and crosses no seam."""
    assign(&boxes.rest, layout)
    boxes.phases, boxes.always_pitched = 1, step.always_pitched
    boxes.rows = ONCE if step.always_linear else _pop_rows(&boxes.rest, step, &boxes.phases)
    boxes.slices = _pop_slices(&boxes.rest, &boxes.rows) if boxes.phases == 1 else ONCE
    boxes.most_width = MOST_PITCH if step.always_pitched else layout.width
    boxes.most_height = min(boxes.rows.length, tuning.most_rows)
    boxes.most_depth = tuning.most_rows // boxes.most_height if boxes.slices.length > 1 else 1
    cdef int64_t band = boxes.most_height * boxes.phases  # rows that one box of each phase covers
    cdef int64_t full_bands = parts(boxes.rows.length, band) - 1
    boxes.width_parts = parts(layout.width, boxes.most_width)
    boxes.row_parts = full_bands * boxes.phases + min(boxes.phases, boxes.rows.length - full_bands * band)
    boxes.slice_parts = parts(boxes.slices.length, boxes.most_depth)
    boxes.count = boxes.width_parts * boxes.row_parts * boxes.slice_parts
    for axis in range(boxes.rest.ndim):
        boxes.count *= boxes.rest.axes[axis].length


cdef void box_at(Box* box, const Boxes* boxes, int64_t index) noexcept:
    cdef int64_t column = _next_digit(&index, boxes.width_parts) * boxes.most_width
    cdef int64_t band = _next_digit(&index, boxes.row_parts)
    cdef int64_t row = _next_digit(&band, boxes.phases)
    cdef int64_t plane = _next_digit(&index, boxes.slice_parts) * boxes.most_depth, steps
    row += band * boxes.most_height * boxes.phases
    box.width = min(boxes.rest.width - column, boxes.most_width)
    box.height = min(parts(boxes.rows.length - row, boxes.phases), boxes.most_height)
    box.depth = min(boxes.slices.length - plane, boxes.most_depth)
    box.dst_slice, box.src_slice = boxes.slices.stride[DST], boxes.slices.stride[SRC]
    box.dst = boxes.rest.start[DST] + column + row * boxes.rows.stride[DST] + plane * box.dst_slice
    box.src = boxes.rest.start[SRC] + column + row * boxes.rows.stride[SRC] + plane * box.src_slice
    for axis in range(boxes.rest.ndim):
        steps = _next_digit(&index, boxes.rest.axes[axis].length)
        box.dst += steps * boxes.rest.axes[axis].stride[DST]
        box.src += steps * boxes.rest.axes[axis].stride[SRC]
    box.dst_pitch = boxes.rows.stride[DST] * boxes.phases
    box.src_pitch = boxes.rows.stride[SRC] * boxes.phases
    if box.height == box.depth == 1:
        box.dst_pitch = box.src_pitch = parts(box.width, 4) * 4 if boxes.always_pitched else 0


cdef inline int64_t _next_digit(int64_t* number, int64_t base) noexcept:
    cdef int64_t digit = 0
    if number[0]:
        digit, number[0] = number[0] % base, number[0] // base
    return digit


cdef Axis _pop_rows(Layout* layout, const Step* step, int64_t* phases) noexcept:
    """The axis that saves most calls as the height of a box.

    Rows go as `phases` interleaved sets, each with that many times the pitch, if they overlap in the source
    (a sliding window), or to make an odd pitch a multiple of 4 (Quirk.ODD_PITCH_SLOW).
    """
    cdef Axis* axis
    cdef int64_t needed, saving, best_saving = 1
    cdef int index, best = -1
    for index in range(layout.ndim):
        axis = &layout.axes[index]
        if axis.stride[SRC] <= 0 or max(axis.stride[DST], axis.stride[SRC]) > MOST_PITCH:
            continue
        needed = parts(layout.width, axis.stride[SRC])
        if step.always_pitched or tuning.many_odd_rows < axis.length <= step.slow_odd_rows:
            while (axis.stride[DST] | axis.stride[SRC]) % 4 * needed % 4:
                needed += 1
        if max(axis.stride[DST], axis.stride[SRC]) * needed > MOST_PITCH:
            continue
        saving = axis.length // needed if needed > 1 else axis.length
        for outer in range(layout.ndim if needed == 1 else 0):
            if outer != index and _stacks(&layout.axes[outer], axis):
                saving = max(saving, axis.length * layout.axes[outer].length)
        if saving > best_saving:
            best, best_saving, phases[0] = index, saving, needed
    return _pop(layout, best)


cdef Axis _pop_slices(Layout* layout, const Axis* rows) noexcept:
    cdef int index, best = -1
    for index in range(layout.ndim if rows.length > 1 else 0):
        if _stacks(&layout.axes[index], rows) and (
                best < 0 or layout.axes[index].length > layout.axes[best].length):
            best = index
    return _pop(layout, best)


cdef bint _stacks(const Axis* outer, const Axis* rows) noexcept:
    """Whether `outer` can be the depth of a box: the runtime counts a slice in whole rows."""
    for side in range(2):
        if (not rows.stride[side] * rows.length <= outer.stride[side] <= MOST_PITCH
                or outer.stride[side] % rows.stride[side]):
            return False
    return True


cdef Axis _pop(Layout* layout, int axis) noexcept:
    """Takes an axis out of the layout; -1 gives one of a single step."""
    if axis < 0:
        return ONCE
    cdef Axis popped = layout.axes[axis]
    layout.ndim -= 1
    layout.axes[axis] = layout.axes[layout.ndim]
    return popped
