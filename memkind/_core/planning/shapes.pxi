# Which shapes the runtime's own calls copy badly, so that a kernel or a detour repays its cost.

cdef int64_t HOST_LINE_BYTES = 64


cdef bint _prefer_kernel(const Transfer* transfer, Step* step) except -1:
    """Turns a runtime copy on one GPU into a kernel, if that is allowed and quicker, or saves nodes."""
    cdef Layout layout
    if step.action == RUNTIME_COPY and transfer.may_use_kernels and transfer.layout.ndim:
        step_layout(&layout, transfer, step, 0)
        if _repays_kernel(&layout, step) or transfer.saves_nodes and count_calls(&layout, step) > 1:
            step.action = KERNEL
    return step.action == KERNEL


cdef bint _repays_kernel(const Layout* layout, const Step* step) except -1:
    if not layout.ndim:
        return False
    cdef int64_t calls = count_calls(layout, step), rows = _rows(layout), nbytes = rows * layout.width
    cdef bint is_narrow = layout.width <= tuning.wide_row_bytes
    if step.dst.gpu_only and step.src.gpu_only:
        return calls > 1 or (rows >= tuning.kernel_rows or nbytes >= tuning.kernel_bytes) and (
            is_narrow or _alignment(layout, layout.width) >= TILE_WORD)
    if not _has_adjacent_rows(layout, step.lead):  # on the host, where only single bytes are written faster
        is_narrow = layout.width <= (tuning.narrow_row_bytes if step.lead == SRC else 1)
    return (calls > min(1 + nbytes // tuning.bytes_per_link_call, tuning.most_captured_calls)
            or is_narrow and rows > tuning.kernel_rows or _has_slow_pitch(layout, step))


cdef void _take_side(Layout* own, const Layout* layout, int side) noexcept:
    """The simplest layout between one side and a dense buffer."""
    assign(own, layout)
    make_dense(own, 1 - side, layout, side)
    simplify(own, side)


cdef bint _is_quicker_without_kernel(const Layout* layout, int gpu) noexcept:
    """Whether a small copy across the link takes one call, at worst after the CPU has reordered it."""
    cdef Layout own
    if payload(layout) >= tuning.awaited_link_bytes:
        return False
    _take_side(&own, layout, gpu)
    return own.ndim <= 1


cdef bint _has_adjacent_rows(const Layout* layout, int side) noexcept:
    for axis in range(layout.ndim):
        if llabs(layout.axes[axis].stride[side]) == layout.width:
            return True
    return False


cdef bint _wastes_the_link(const Layout* layout, int host) noexcept:
    """Whether a kernel would cross in subwords or off the lines, though the runtime could cross dense."""
    cdef Launch launch
    cdef Layout ordered, part
    cdef int64_t nbytes = payload(layout), stride
    if nbytes < tuning.threaded_bytes:
        return False
    assign(&ordered, layout)
    simplify(&ordered, host)
    if not _is_dense(&ordered, host):
        return False
    take(&part, &ordered, cut(&ordered, tuning.most_launch_bytes), 0)
    find_launch(&launch, &part, host)
    for axis in range(part.ndim if launch.kernel >= TILES and nbytes >= tuning.kernel_bytes else 0):
        stride = part.axes[axis].stride[host]
        if stride > KERNEL_LANES and stride % HOST_LINE_BYTES:
            return True
    return launch.word < TILE_WORD


cdef bint _repays_scratch(const Transfer* transfer, Step* link, const Conditions* conditions) except -1:
    """Whether a chunk should cross the link dense, and be scattered or gathered on the GPU.

    If not, `link` may have become a kernel.
    """
    cdef Layout layout
    cdef bint by_kernel = not link.always_linear and _prefer_kernel(transfer, link)
    if conditions.no_scratch or link.gpu.from_hsa and link.gpu.needs.copies_hsa_memory_itself:
        return False
    step_layout(&layout, transfer, link, 0)
    if by_kernel:
        return _wastes_the_link(&layout, link.lead)
    return link.action == HSA_COPY or layout.ndim and (
        link.always_linear or _has_slow_pitch(&layout, link)
        or link.kind == TO_DEVICE and _has_subword_rows(&layout)
        or layout.width <= tuning.wide_row_bytes and _rows(&layout) >= tuning.scratch_rows)


cdef inline bint _has_subword_rows(const Layout* layout) noexcept:
    """Uploaded, these are ten times slower again than narrow rows."""
    return layout.width < 4 and _rows(layout) > tuning.few_rows


cdef bint _repays_packing(const Transfer* transfer, int side, const Conditions* conditions) noexcept:
    """Whether the CPU should pack pinned rows. With kernels, only for a caller who waits, and not to read
    plain rows, which a kernel does as quickly.
    """
    cdef Layout host
    cdef const Layout* layout = &transfer.layout
    if not transfer.may_use_kernels:
        return (side == DST and layout.ndim and _has_subword_rows(layout)
                or _has_close_narrow_rows(layout, 1 - side))
    _take_side(&host, layout, 1 - side)
    return conditions.blocking and layout.ndim > (side == DST) and _has_close_narrow_rows(&host, 1 - side)


cdef inline bint _has_close_narrow_rows(const Layout* layout, int side) noexcept:
    return (layout.ndim and layout.width <= tuning.narrow_row_bytes
            and layout.axes[0].stride[side] < tuning.sparse_pitch
            and _rows(layout) >= tuning.many_narrow_rows)


cdef inline bint _gpu_reorders(const Transfer* transfer, int side, const Conditions* conditions) noexcept:
    """Whether staged chunks should cross in the host's order, which the CPU reads and writes fastest."""
    cdef const Layout* layout = &transfer.layout
    return (transfer.may_use_kernels and not conditions.no_scratch and layout.width < tuning.wide_row_bytes
            and _rows(layout) >= tuning.reordered_rows and not _cpu_keeps_up(layout, side))


cdef inline bint _cpu_keeps_up(const Layout* layout, int side) noexcept:
    """While an array of whole words fits its caches, the CPU reverses it, or reads it transposed, in time."""
    if layout.width < TILE_WORD or layout.ndim > 2:
        return False
    if layout.ndim < 2:
        return payload(layout) < tuning.streamed_host_bytes
    return (side == DST and payload(layout) < tuning.kernel_bytes
            and min(layout.axes[0].length, layout.axes[1].length) >= HOST_LINE_BYTES)


cdef bint _has_slow_pitch(const Layout* layout, const Step* step) noexcept:
    if tuning.many_odd_rows < _rows(layout) <= step.slow_odd_rows and layout.width < tuning.bytes_per_call:
        for axis in range(layout.ndim):
            if layout.axes[axis].stride[DST] % 4 or layout.axes[axis].stride[SRC] % 4:
                return True
    return False


cdef bint _can_cross(const Layout* layout, int side, const Memory* memory) noexcept:
    """Whether a side is fit for a copy between GPUs: Quirk.WRONG_GPU_RUNS_COPY."""
    return _is_dense(layout, side) and not (memory.from_hsa or memory.same_gpu_only)


cdef bint _takes_too_many_calls(const Transfer* transfer, const Step* direct,
                                const Conditions* conditions) except -1:
    """Whether a detour through the host, where the CPU can follow any layout, would be quicker."""
    cdef Layout half
    cdef Memory seamless
    seamless.seams = NULL
    cdef Step plain = _cpu_copy(&seamless, &seamless)
    if transfer.layout.ndim == 0 or conditions.refusals or transfer.may_use_kernels:
        return False
    cdef int64_t calls = _merged_calls(&transfer.layout, direct, conditions)
    if conditions.capturing:
        return calls > tuning.most_captured_calls
    if conditions.is_fill:
        return False
    calls -= tuning.few_calls
    if calls > 0:
        calls -= payload(&transfer.layout) // tuning.bytes_per_call
    for side in range(2):
        if calls > 0 and (transfer.dst if side == DST else transfer.src).gpu_only:
            assign(&half, &transfer.layout)
            make_dense(&half, 1 - side, &transfer.layout, side)
            simplify(&half, DST)
            calls -= _merged_calls(&half, &plain, conditions)
    return calls > 0


cdef int64_t _merged_calls(const Layout* layout, const Step* step, const Conditions* conditions) except -1:
    """An estimate that allows for the adjacent blocks of a table, which go in one call."""
    cdef int64_t calls = count_calls(layout, step)
    return parts(calls, conditions.blocks) * conditions.runs if has_stand_ins(layout) else calls
