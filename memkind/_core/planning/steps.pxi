# How a chain of copies through buffers becomes steps, with the waits that they need.

cdef void step_layout(Layout* layout, const Transfer* transfer, const Step* step, int64_t chunk) noexcept:
    """What a step copies of one chunk, led by DST."""
    cdef Layout whole
    if transfer.chunks.count == 1 and not transfer.buffer_count:
        assign(layout, &transfer.layout)
        return
    if transfer.backwards:
        chunk = transfer.chunks.count - 1 - chunk
    take(&whole, &transfer.layout, transfer.chunks, chunk)
    assign(layout, &whole)
    if step.dst != transfer.dst:
        make_dense(layout, DST, &whole, (<Buffer*>step.dst).order)
    if step.src != transfer.src:
        make_dense(layout, SRC, &whole, (<Buffer*>step.src).order)
    simplify(layout, DST)


cdef inline Step _cpu_copy(const Memory* dst, const Memory* src) noexcept:
    return Step(action=CPU_COPY, dst=dst, src=src, gpu=NULL, lag=0, kind=HOST_TO_HOST, lead=DST,
                always_pitched=False, always_linear=False, bypasses_cache=False, slow_odd_rows=0, cycle=NULL)


cdef inline Step _gpu_copy(const Memory* dst, const Memory* src, const Memory* gpu) noexcept:
    """A copy with device memory on one side at least."""
    cdef Step step = _cpu_copy(dst, src)
    step.action, step.gpu = RUNTIME_COPY, gpu
    step.kind = dst.gpu_only * TO_DEVICE | src.gpu_only * FROM_DEVICE
    if step.kind != DEVICE_TO_DEVICE:
        step.lead = SRC if dst.gpu_only else DST  # the host, since the link gains most from long runs
        step.slow_odd_rows = gpu.needs.slow_odd_rows
        step.always_linear = dst.type == PAGEABLE or src.type == PAGEABLE  # Quirk.PAGEABLE_SPAN_PINNED
    # HIP would read HSA's memory with the CPU, unless the other side is device memory of its own.
    if (dst.from_hsa or src.from_hsa) and (
            step.kind != DEVICE_TO_DEVICE or dst.from_hsa == src.from_hsa
            or gpu.needs.copies_hsa_memory_itself):
        step.action, step.always_linear = HSA_COPY, True
    if dst.needs_kernel or src.needs_kernel:
        step.action, step.always_linear = KERNEL, False
    return step


cdef const Memory* _add_buffer(Transfer* transfer, int type, const Memory* near, int order,
                               int most_slots) noexcept:
    """A buffer on the GPU of `near`, or on the host for that GPU's use."""
    cdef Buffer* buffer = &transfer.buffers[transfer.buffer_count]
    cdef Layout chunk, dense
    take(&chunk, &transfer.layout, transfer.chunks, 0)
    buffer.order, buffer.nbytes = order, make_dense(&dense, DST, &chunk, order)
    buffer.slots = min(most_slots, transfer.chunks.count)
    buffer.first_slot = buffer[-1].first_slot + buffer[-1].slots if transfer.buffer_count else 0
    _place(&buffer.memory, type, near)
    transfer.buffer_count += 1
    return &buffer.memory


cdef void _place(Memory* memory, int type, const Memory* near) noexcept:
    memset(memory, 0, sizeof(Memory))
    if type != PAGEABLE:
        memory.runtime, memory.needs, memory.device = near.runtime, near.needs, near.device
        memory.type, memory.gpu_only = type, type == DEVICE
        memory.context, memory.same_gpu_only = near.context, near.same_gpu_only


cdef inline const Memory* _reached(const Transfer* transfer) noexcept:
    """Where the steps so far leave a chunk."""
    return transfer.steps[transfer.step_count - 1].dst if transfer.step_count else transfer.src


cdef int _add_copy(Transfer* transfer, Step step) except -1:
    """Where a buffer passes between a GPU and another worker, that one first waits for the GPU."""
    cdef Step last, wait = _cpu_copy(step.src, step.src)
    wait.action = WAIT
    if step.kind == DEVICE_TO_DEVICE:
        _prefer_kernel(transfer, &step)
    if transfer.step_count:
        last = transfer.steps[transfer.step_count - 1]
        if not (is_on_stream(last.action) and is_on_stream(step.action) and last.gpu == step.gpu):
            if is_on_stream(step.action):  # before the slot is filled again
                transfer.step_count -= 1
                _append(transfer, wait)
                _append(transfer, last)
            if is_on_stream(last.action):
                transfer.lag += (<Buffer*>step.src).slots - 1
                _append(transfer, wait)
    return _append(transfer, step)


cdef inline int _append(Transfer* transfer, Step step) noexcept:
    step.lag = transfer.lag
    transfer.steps[transfer.step_count] = step
    transfer.step_count += 1
    return 0
