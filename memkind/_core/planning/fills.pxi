# Plans a fill. Where no kernel can write all of it, one item is written and then doubled along each axis.

cdef enum:
    PAIR_BYTES = 2
    PATTERN_BYTES = 8192  # that the CPU copies again and again

cdef enum Source:  # of a stroke's bytes
    ARGUMENTS  # of a kernel
    PAIRS  # the table of every two bytes, which outlives any graph
    PATTERN  # in pageable memory
    FILLED  # what earlier strokes wrote

cdef Memory NOT_PINNED  # all zeros


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Stroke:
    """One transfer of a fill. A kernel gives each byte the one in `cycle` that its address selects."""

    cdef Source source
    cdef bytes pattern
    cdef char[CYCLE_BYTES] cycle
    cdef Layout layout


cdef int _plan_fill(Plan* plan, Request request) except -1:
    cdef Layout layout
    cdef bytes unit
    cdef bint by_kernel = _allows_kernels(&plan.dst, &plan.dst, &plan.conditions)
    plan.conditions.is_fill, plan.wants_pairs, request.strokes = True, False, []
    for run in request.fields or (None,):
        assign(&layout, &request.layout)
        unit = request.item
        if run is not None:
            select_field(&layout, run)
            unit = unit[run[0]:run[0] + run[1]]
        unit = unit[:(unit + unit).find(unit, 1)]  # the shortest that repeats, such as one byte of a zero
        simplify(&layout, DST)
        if _is_filled_by_cpu(plan):
            _repeat_pattern(request.strokes, &layout, unit)
        elif by_kernel and _has_one_cycle(&layout, len(unit)):
            _add_cycle(request.strokes, &layout, unit)
        else:
            _write_first(request.strokes, &layout, unit, by_kernel, plan)
            _double(request.strokes, &layout, len(unit))
    plan.transfer_count = len(request.strokes)
    return 0


cdef inline bint _is_filled_by_cpu(const Plan* plan) noexcept:
    """Nothing then crosses the link. A graph has only the GPU, and managed memory may well be there."""
    return not plan.dst.gpu_only and (not _is_tracked(&plan.dst, plan.conditions.stream_runtime)
                                      or plan.dst.type == PINNED and not plan.conditions.capturing)


cdef bint _has_one_cycle(const Layout* layout, int64_t period) noexcept:
    """Whether a byte's value follows from the low bits of its address."""
    cdef int64_t bits = CYCLE_BYTES
    for axis in range(layout.ndim):
        bits |= layout.axes[axis].stride[DST]
    return (bits & -bits) % period == 0


cdef Stroke _add_stroke(list strokes, Source source, const Layout* layout):
    cdef Stroke stroke = Stroke.__new__(Stroke)
    stroke.source = source
    assign(&stroke.layout, layout)
    strokes.append(stroke)
    return stroke


cdef int _add_cycle(list strokes, const Layout* layout, bytes unit) except -1:
    cdef Stroke stroke = _add_stroke(strokes, ARGUMENTS, layout)
    cdef int index
    for index in range(CYCLE_BYTES):
        stroke.cycle[(layout.start[DST] + index) % CYCLE_BYTES] = (<char*>unit)[index % len(unit)]
    return 0


cdef int _repeat_pattern(list strokes, const Layout* layout, bytes unit) except -1:
    """Each row is some whole patterns, and perhaps the start of another."""
    cdef Layout part
    cdef bytes pattern = unit * parts(min(layout.width, PATTERN_BYTES), len(unit))
    cdef int64_t first = 0, width, count
    while first < layout.width:
        assign(&part, layout)
        narrow(&part, -1, first, len(pattern))
        width = part.width
        count = (layout.width - first) // width
        part.axes[part.ndim], part.start[SRC] = Axis(count, [width, 0]), <Address><char*>pattern
        for axis in range(part.ndim):
            part.axes[axis].stride[SRC] = 0
        part.ndim += 1
        _add_stroke(strokes, PATTERN, &part).pattern = pattern
        first += count * width
    return 0


cdef int _write_first(list strokes, const Layout* layout, bytes unit, bint by_kernel, Plan* plan) except -1:
    """Spelling it out in pieces needs neither a wait nor memory that holds the value."""
    cdef Layout piece
    cdef int64_t offset, step = CYCLE_BYTES if by_kernel else PAIR_BYTES
    cdef bint spells = parts(len(unit), step) <= (
        tuning.few_calls if plan.conditions.blocking else tuning.most_captured_calls)
    plan.wants_pairs |= spells and not (by_kernel or plan.pairs.runtime)
    piece.start[DST], piece.width, piece.ndim = layout.start[DST], len(unit), 0
    if not spells or plan.wants_pairs:
        return _repeat_pattern(strokes, &piece, unit)
    for offset in range(0, len(unit), step):
        letters = unit[offset:offset + step]
        piece.start[DST] = piece.start[SRC] = layout.start[DST] + offset
        piece.width = len(letters)
        if by_kernel:
            _add_cycle(strokes, &piece, letters)
        else:
            piece.start[SRC] = plan.pairs.host_address + PAIR_BYTES * int.from_bytes(letters, "little")
            _add_stroke(strokes, PAIRS, &piece)
    return 0


cdef int _double(list strokes, const Layout* layout, int64_t period) except -1:
    """Along the row, and then the longest axis first, which the later copies can take in one call."""
    cdef Layout done, rest
    cdef Layout* copy
    cdef Axis axis = Axis(layout.width, [1, 1])
    cdef int64_t* filled = &done.width
    cdef int longest
    assign(&rest, layout)
    assign(&done, layout)
    done.width, done.ndim = period, 0
    while True:
        while filled[0] < axis.length:
            copy = &_add_stroke(strokes, FILLED, &done).layout
            narrow(copy, done.ndim - 1, 0, axis.length - filled[0])
            copy.start[DST] += filled[0] * axis.stride[DST]
            filled[0] += min(filled[0], axis.length - filled[0])
        if not rest.ndim:
            return 0
        longest = 0
        for index in range(rest.ndim):
            longest = index if rest.axes[index].length > rest.axes[longest].length else longest
        axis = _pop(&rest, longest)
        done.axes[done.ndim], filled = Axis(1, axis.stride), &done.axes[done.ndim].length
        done.ndim += 1


cdef int _plan_stroke(Transfer* transfer, const Plan* plan, Stroke stroke) except -1:
    cdef const Memory* src = (
        &plan.src if stroke.source == FILLED else &plan.pairs if stroke.source == PAIRS else &NOT_PINNED)
    cdef Step step = _cpu_copy(&plan.dst, src)
    assign(&transfer.layout, &stroke.layout)
    simplify(&transfer.layout, DST)
    if stroke.source == ARGUMENTS:
        _begin(transfer, &plan.dst, src, NO, &plan.conditions)
        step.action, step.gpu, step.cycle = KERNEL, &plan.dst if plan.dst.gpu_only else NULL, stroke.cycle
        transfer.route, transfer.reason = "kernel", "the value travels in a kernel's arguments"
        return _append(transfer, step)
    _choose_route(transfer, &plan.dst, src, NO, &plan.conditions)
    if _is_filled_by_cpu(plan):
        transfer.reason = "the CPU fills host memory"
        if not plan.conditions.blocking and _is_tracked(&plan.dst, plan.conditions.stream_runtime):
            transfer.steps[0].action, transfer.waits, transfer.waits_first = QUEUED_CPU_COPY, False, False
    elif stroke.source == PATTERN:
        transfer.reason = "the item is too long for a graph, or no memory can be pinned" if (
            plan.conditions.capturing) else "one item is written from the host, and then doubled"
    elif stroke.source == PAIRS and not transfer.waits:
        transfer.reason = "one item is spelled out, and then doubled"
    return 0
