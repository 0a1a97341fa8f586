# Chooses the route of a transfer.

cdef enum:
    RING = 3  # slots of a pinned buffer: one being packed, one in flight, and one to absorb jitter
    INTERRUPTIBLE_BYTES = 64 << 20  # that the CPU copies between two looks for Ctrl-C

cdef const char* OVERLAP = "the sides overlap, so the source is read first"
cdef const char* POSSIBLE_OVERLAP = "memkind could not tell whether the sides overlap, so it reads src first"
cdef const char* MANY_CALLS = "the layout would take too many runtime calls"
cdef const char* HSA_MEMORY = "HIP would copy HSA's memory with the CPU"


cdef int _choose_route(Transfer* transfer, const Memory* dst, const Memory* src, Answer overlapping,
                       const Conditions* conditions) except -1:
    """The layout is set: simplified, and led by DST. If the sides overlap, it is a shift or one block."""
    _begin(transfer, dst, src, overlapping, conditions)
    if dst.gpu_only and src.gpu_only:
        _between_gpus(transfer, conditions)
    elif dst.gpu_only or src.gpu_only:
        _across_the_link(transfer, DST if dst.gpu_only else SRC, conditions)
    else:
        _on_the_host(transfer, conditions)
    if overlapping == UNDECIDED and transfer.reason == OVERLAP:
        transfer.reason = POSSIBLE_OVERLAP
    transfer.waits_first = not is_on_stream(transfer.steps[0].action) or is_foreign(dst) or is_foreign(src)
    transfer.borrows = transfer.buffer_count
    transfer.waits = transfer.waits_first or transfer.borrows and conditions.blocking
    for number in range(transfer.step_count):
        step = &transfer.steps[number]
        transfer.waits |= not is_on_stream(step.action)
        if (step.dst.needs_kernel or step.src.needs_kernel) and step.action == KERNEL and not (
                conditions.kernels and step.dst.type != PAGEABLE and step.src.type != PAGEABLE):
            raise InvalidCopyError(
                "before ROCm 7.2, only a kernel can copy virtual memory that was mapped through HSA; turn "
                "kernels on, and allow staging memory")
    return 0


cdef inline void _begin(Transfer* transfer, const Memory* dst, const Memory* src, Answer overlapping,
                        const Conditions* conditions) noexcept:
    transfer.dst, transfer.src, transfer.chunks.count = dst, src, 1
    transfer.step_count = transfer.buffer_count = transfer.lag = 0
    transfer.borrows = transfer.waits = transfer.waits_first = False
    transfer.overlapping = overlapping != NO
    transfer.backwards = transfer.overlapping and transfer.layout.start[DST] > transfer.layout.start[SRC]
    transfer.may_use_kernels = _allows_kernels(dst, src, conditions)
    transfer.saves_nodes = conditions.saves_nodes


cdef inline int _go_directly(Transfer* transfer, Step step, const char* reason) noexcept:
    transfer.route, transfer.reason = b"pitched" if transfer.layout.ndim else b"linear", reason
    if step.action == KERNEL:
        transfer.route, transfer.reason = "kernel", "a kernel copies this layout better than the runtime"
    return _append(transfer, step)


cdef void _go_in_chunks(Transfer* transfer, const char* route, const char* reason, int lead) noexcept:
    """Chunks follow the order of the side `lead`."""
    cdef int64_t nbytes = payload(&transfer.layout)
    transfer.route, transfer.reason = route, reason
    if not transfer.overlapping or is_shift(&transfer.layout):
        nbytes = min(max(nbytes // tuning.chunks, tuning.least_chunk_bytes), tuning.block_bytes())
    simplify(&transfer.layout, lead)
    transfer.chunks = cut(&transfer.layout, nbytes)


cdef int _on_the_host(Transfer* transfer, const Conditions* conditions) except -1:
    dst, src = transfer.dst, transfer.src
    cdef Step step = _cpu_copy(dst, src)
    if transfer.overlapping:
        _go_in_chunks(transfer, "relayed", OVERLAP, DST)
        _add_copy(transfer, _cpu_copy(_add_buffer(transfer, PAGEABLE, NULL, DST, 1), src))
        return _add_copy(transfer, _cpu_copy(dst, _reached(transfer)))
    if not (_is_tracked(dst, conditions.stream_runtime) and _is_tracked(src, conditions.stream_runtime)):
        transfer.reason = "both sides are on the host, and one is not wholly pinned"
    elif conditions.blocking and dst.type == src.type == PINNED:
        transfer.reason = "both sides are on the host, and the caller waits"
    elif conditions.capturing and dst.needs.moves_host_nodes and (
            dst.device != conditions.stream_device or src.device != conditions.stream_device):
        transfer.reason = "a graph would not order a copy of host memory that was allocated under another GPU"
        if transfer.may_use_kernels:
            step.action = KERNEL
            return _go_directly(transfer, step, NULL)
    else:
        step.always_pitched, transfer.reason = dst.needs.pitches_host_copies, MANY_CALLS
        if not _takes_too_many_calls(transfer, &step, conditions):
            # As a host copy HIP would wait for it. But see Quirk.CAPTURED_COPY_NEVER_RUNS.
            step.action, step.kind = RUNTIME_COPY, HOST_TO_HOST if conditions.capturing else DEVICE_TO_DEVICE
            _prefer_kernel(transfer, &step)
            return _go_directly(transfer, step, "the GPU reaches both sides")
    transfer.route, transfer.chunks = "host", cut(&transfer.layout, INTERRUPTIBLE_BYTES)
    step.bypasses_cache = payload(&transfer.layout) >= tuning.streamed_host_bytes
    return _append(transfer, step)


cdef int _between_gpus(Transfer* transfer, const Conditions* conditions) except -1:
    dst, src = transfer.dst, transfer.src
    cdef bint one_gpu = dst.device == src.device
    cdef bint is_misrouted = dst.is_virtual and src.is_virtual and (dst.is_lent or src.is_lent)
    cdef bint gathers = transfer.overlapping or (  # in the source's scratch
        not transfer.may_use_kernels if is_misrouted else dst.from_hsa and src.from_hsa)
    cdef bint scatters = False  # from the destination's
    cdef const char* reason = OVERLAP if transfer.overlapping else HSA_MEMORY if gathers else MANY_CALLS
    if dst.runtime != src.runtime:
        return _relay_through_host(transfer, "the sides belong to different runtimes", conditions)
    if not (one_gpu or conditions.peers):
        reason = b"the two GPUs cannot reach each other" if tuning.peer_copies else b"peer copies are off"
        return _relay_through_host(transfer, reason, conditions)
    if not one_gpu:
        gathers = src.is_virtual or not _can_cross(&transfer.layout, SRC, src)  # Quirk.VMM_COPY_ON_OTHER_GPU
        scatters = dst.is_virtual or not _can_cross(&transfer.layout, DST, dst)
        reason = "only linear copies of ordinary memory cross between GPUs"
    cdef Step plain = _cpu_copy(dst, src)
    if (gathers or scatters) and conditions.no_scratch or _takes_too_many_calls(transfer, &plain, conditions):
        return _relay_through_host(transfer, reason, conditions)
    if not (gathers or scatters):
        reason = b"both sides are on one GPU" if one_gpu else b"the two GPUs are peers"
        step = _gpu_copy(dst, src, dst if dst.device == conditions.stream_device else src)
        if is_misrouted:
            step.action = KERNEL
        else:
            _prefer_kernel(transfer, &step)
        return _go_directly(transfer, step, reason)
    _go_in_chunks(transfer, "relayed", reason, DST)
    if gathers:
        _add_copy(transfer, _gpu_copy(_add_buffer(transfer, DEVICE, src, DST, 1), src, src))
    if scatters:
        _add_copy(transfer, _gpu_copy(_add_buffer(transfer, DEVICE, dst, DST, 1), _reached(transfer), src))
    return _add_copy(transfer, _gpu_copy(dst, _reached(transfer), dst if scatters else src))


cdef int _relay_through_host(Transfer* transfer, const char* reason, const Conditions* conditions) except -1:
    """Between its two buffers the CPU can reorder a chunk, and pass it from one runtime to another."""
    _go_in_chunks(transfer, "relayed", reason, DST)
    _download(transfer, SRC, conditions)
    return _upload(transfer, DST, conditions)


cdef int _across_the_link(Transfer* transfer, int side, const Conditions* conditions) except -1:
    """`side` is the GPU's."""
    gpu, host = transfer.dst if side == DST else transfer.src, transfer.src if side == DST else transfer.dst
    cdef Step step = _gpu_copy(transfer.dst, transfer.src, gpu)
    cdef const char* reason = NULL
    cdef bint is_misrouted = gpu.is_lent or gpu.same_gpu_only and host.device != gpu.device
    if (conditions.blocking or host.type == PAGEABLE) and not has_stand_ins(&transfer.layout):
        transfer.may_use_kernels &= not _is_quicker_without_kernel(&transfer.layout, side)
    if host.type == PAGEABLE:  # as quickly as the runtime would, and without Quirk.PAGEABLE_SPAN_PINNED
        reason = "pageable memory is packed into pinned buffers"
    elif is_foreign(gpu):
        reason = HSA_MEMORY
    elif not _is_tracked(host, gpu.runtime):
        reason = "the host side is not wholly known to the GPU's runtime"
    elif is_misrouted and not transfer.may_use_kernels:
        reason = "HIP would copy virtual memory on a GPU that has no mapping of it"
    elif is_misrouted:
        step.action = KERNEL
    elif _takes_too_many_calls(transfer, &step, conditions):
        reason = MANY_CALLS
    elif conditions.capturing or conditions.refusals or conditions.no_scratch:
        _prefer_kernel(transfer, &step)  # slow shapes are still right, and need neither memory nor a wait
    elif conditions.blocking and not transfer.may_use_kernels and _has_slow_pitch(&transfer.layout, &step):
        reason = "this release makes one transfer a row when a pitch is no multiple of 4"
    elif _prefer_kernel(transfer, &step) and _wastes_the_link(&transfer.layout, step.lead):
        _go_in_chunks(transfer, "kernel", "the bytes cross dense, and a kernel reorders them", step.lead)
        return _cross_through_scratch(transfer, step, step.lead)
    elif host.type == PINNED and _repays_packing(transfer, side, conditions):
        reason = "narrow rows cross the link slowly"
    if not reason:
        return _go_directly(transfer, step, "the runtime copies this layout well")
    cdef int order = 1 - side if _gpu_reorders(transfer, side, conditions) else side
    _go_in_chunks(transfer, "staged", reason, order)
    if side == DST:
        return _upload(transfer, order, conditions)
    _download(transfer, order, conditions)
    return _add_copy(transfer, _cpu_copy(host, _reached(transfer)))


cdef int _upload(Transfer* transfer, int order, const Conditions* conditions) except -1:
    """Adds the steps from the host to the destination's GPU. Its buffers follow the side `order`."""
    gpu = transfer.dst
    cdef Step pack = _cpu_copy(_add_host_buffer(transfer, gpu, order, conditions), _reached(transfer))
    pack.bypasses_cache = True  # only the GPU will read the buffer
    _add_copy(transfer, pack)
    return _cross(transfer, _gpu_copy(gpu, pack.dst, gpu), order, conditions)


cdef int _download(Transfer* transfer, int order, const Conditions* conditions) except -1:
    """Adds the steps from the source's GPU to a buffer on the host."""
    gpu = transfer.src
    buffer = _add_host_buffer(transfer, gpu, order, conditions)
    return _cross(transfer, _gpu_copy(buffer, gpu, gpu), order, conditions)


cdef int _cross(Transfer* transfer, Step link, int order, const Conditions* conditions) except -1:
    if _repays_scratch(transfer, &link, conditions):
        return _cross_through_scratch(transfer, link, order)
    return _add_copy(transfer, link)


cdef int _cross_through_scratch(Transfer* transfer, Step link, int order) except -1:
    scratch = _add_buffer(transfer, DEVICE, link.gpu, order, 1)
    _add_copy(transfer, _gpu_copy(scratch, link.src, link.gpu))
    return _add_copy(transfer, _gpu_copy(link.dst, scratch, link.gpu))


cdef const Memory* _add_host_buffer(Transfer* transfer, const Memory* gpu, int order,
                                    const Conditions* conditions) noexcept:
    """Each time that pinned blocks were missing the ring shrinks: to one slot, then to pageable memory."""
    cdef int misses = conditions.over_budget + conditions.refusals
    return _add_buffer(transfer, PAGEABLE if misses > 1 else PINNED, gpu, order, 1 if misses else RING)


cdef bint can_share_launch(const Transfer* transfer, const Conditions* conditions) noexcept:
    """Whether a kernel on the copy's stream could take a transfer of a batch as it is, with no table."""
    cdef const Memory* memory
    for side in range(2):
        memory = transfer.dst if side == DST else transfer.src
        if is_in_parts(memory) or not _is_tracked(memory, conditions.stream_runtime) or (
                memory.gpu_only and memory.device != conditions.stream_device):
            return False
    return _allows_kernels(transfer.dst, transfer.src, conditions) and not has_stand_ins(&transfer.layout)


cdef int64_t shared_word(const Transfer* transfer) noexcept:
    """0 unless such a transfer should join a bundle: one of those that give the same."""
    cdef const Layout* layout = &transfer.layout
    if not ((transfer.dst.gpu_only or transfer.src.gpu_only) and layout.ndim < KERNEL_AXES // KERNEL_PARTS
            and payload(layout) <= tuning.shared_launch_bytes):
        return 0
    return _alignment(layout, layout.width | TILE_WORD)


cdef inline bint _is_tracked(const Memory* memory, void* runtime) noexcept:
    return memory.type != PAGEABLE and not memory.cpu_only and memory.runtime == runtime


cdef inline bint _allows_kernels(const Memory* dst, const Memory* src, const Conditions* conditions) noexcept:
    return conditions.kernels and _admits_kernels(dst) and _admits_kernels(src)


cdef inline bint _admits_kernels(const Memory* memory) noexcept:
    """HSA's owner may be misreported. Without concurrent access, managed memory may be attached elsewhere."""
    return not (memory.gpu_only and (is_foreign(memory) or memory.type == MANAGED))
