# Which streams a copy must follow, and which must follow it.

cdef enum:
    MOST_STREAMS = 6  # for each operand: its own, its CUDA context's, and its GPU's null stream

cdef struct Order:  # the first `count` streams order the copy; the rest are other GPUs' null streams
    int count, total
    bint capturing
    Stream[MOST_STREAMS] streams

cdef str GRAPHS_CANNOT_WAIT = "the stream is being captured, and a graph cannot wait; pass blocking=False"


cdef int find_order(Order* order, Request request, const Memory* dst, const Memory* src, stream) except -1:
    cdef Stream found
    cdef const Memory* lead = dst if _rank(dst) > _rank(src) else src
    if stream is None:
        if request.item is None:
            _add_own_stream(order, request.src, src, lead)
        if order.count and _shares_stream(request, dst, src):
            request.dst.stream = request.src.stream
        else:
            _add_own_stream(order, request.dst, dst, lead)
    if (stream is not None or not order.count and lead.runtime) and find_stream(
            &found, NULL_STREAM if stream is None else stream_handle(stream), lead.runtime,
            lead.device if lead.gpu_only else NO_DEVICE, lead.context if lead.gpu_only else 0):
        _add_stream(order, &found)
    if order.capturing and order.count > 1:
        raise UncapturableError(
            "dst and src have different current streams, and one is being captured; pass it as stream=")
    return 0


cdef inline bint _shares_stream(Request request, const Memory* dst, const Memory* src) noexcept:
    """Whether the sides are on one GPU and of one library, which then need not be asked twice."""
    return (request.dst.stream_on is request.src.stream_on and request.dst.stream_on is not None
            and request.dst.device == request.src.device and dst.gpu_only and src.gpu_only
            and dst.runtime == src.runtime and dst.device == src.device and dst.context == src.context)


cdef inline int _rank(const Memory* memory) noexcept:
    return 2 if memory.gpu_only else memory.type != PAGEABLE


cdef int _add_stream(Order* order, const Stream* stream) except -1:
    for index in range(order.count):
        if is_same_stream(stream, &order.streams[index]):
            return 0
    order.capturing |= is_capturing(stream)
    order.streams[order.count] = stream[0]
    order.count = order.total = order.count + 1
    return 0


cdef int _add_own_stream(Order* order, Operand operand, const Memory* memory, const Memory* lead) except -1:
    """The stream that an operand's pending work is on. Pinned memory has one only if its library says so."""
    cdef Stream found
    cdef void* runtime = memory.runtime
    cdef const Memory* near = memory if memory.gpu_only else lead
    if memory.type == PAGEABLE:  # which a GPU array can be, with XNACK
        in_use = runtime_in_use() if operand.is_gpu_array else None
        if in_use is None:
            return 0
        runtime = lead.runtime if lead.runtime else <void*>in_use
    cdef int device = operand.device
    cdef Handle context = 0
    if near.gpu_only and near.runtime == runtime and device in (NO_DEVICE, near.device):
        device, context = near.device, near.context
    elif device == NO_DEVICE:
        device = (<Runtime>runtime).current_device()
    if operand.stream_on is not None:
        operand.stream = operand.stream_on(device)
    if operand.stream is None and memory.type == PINNED and runtime == lead.runtime:
        return 0
    find_stream(&found, NULL_STREAM if operand.stream is None else stream_handle(operand.stream), runtime,
                device, context)
    _add_stream(order, &found)
    if context and found.handle <= PER_THREAD_STREAM:  # each CUDA context has default streams of its own
        found.context = context
        _add_stream(order, &found)
    return 0


cdef Stream* stream_on(Order* order, const Memory* gpu) except NULL:
    """The stream for work on the GPU of some memory: one of the order's if it is there, else its null one."""
    cdef Stream* stream = order.streams
    for _ in range(order.total):
        if not gpu or stream.device == gpu.device and stream.runtime == gpu.runtime:
            return stream
        stream += 1
    default_stream(stream, NULL_STREAM, <Runtime>gpu.runtime, gpu.device, gpu.context)
    is_capturing(stream)  # raises if using it would break a capture
    order.total += 1
    return stream


cdef int admit(Order* order, const Transfer* transfer, bint blocking) except -1:
    """Refuses a transfer that would break a capture."""
    if order.capturing:
        if blocking:
            raise UncapturableError(GRAPHS_CANNOT_WAIT)
        if transfer.waits or transfer.borrows:
            from_hsa = is_foreign(transfer.dst) or is_foreign(transfer.src)
            why = "it involves HSA memory" if from_hsa else transfer.reason.decode()
            raise UncapturableError(
                f"the stream is being captured, and a graph cannot hold this copy: {why}; copy between "
                "pinned or device arrays that do not overlap, or outside the capture")
        _require_on_gpu_of(&order.streams[0], transfer.dst)
        _require_on_gpu_of(&order.streams[0], transfer.src)
    for number in range(transfer.step_count):
        if transfer.steps[number].gpu:
            stream_on(order, transfer.steps[number].gpu)
    return 0


cdef int _require_on_gpu_of(const Stream* captured, const Memory* memory) except -1:
    """Quirk.CAPTURED_ON_OTHER_GPU"""
    if memory.gpu_only and (memory.runtime != captured.runtime or memory.device != captured.device):
        raise UncapturableError(
            f"the stream being captured is GPU {captured.device}'s, but an operand is on GPU {memory.device} "
            "or in another runtime; capture on a stream of its owner")
    return 0


cdef int wait_for_earlier_work(Order* order) except -1:
    for index in range(order.total):
        if index < order.count or order.streams[index].is_busy:
            wait(&order.streams[index])
        order.streams[index].is_joined = True
    return 0


cdef int join(Order* order, Stream* stream) except -1:
    """Call before putting work on one of the order's streams."""
    for index in range(order.count):
        if not stream.is_joined and &order.streams[index] != stream:
            follow(stream, &order.streams[index])
    stream.is_joined, stream.is_busy = True, not order.capturing
    return 0


cdef int hand_over(Order* order, const Spans* spans, stream_object, kept, list reliances,
                   Pending pending) except -1:
    """Leaves the copy in flight: later work on the streams follows it, and `kept` lives until it is done."""
    if order.capturing and pending is not None:
        pending.is_captured = True
    for busy in range(order.total):
        if order.streams[busy].is_busy:
            try:
                for index in range(order.count):
                    if index != busy:
                        follow(&order.streams[index], &order.streams[busy])
                track(&order.streams[busy], spans, stream_object, kept, reliances, pending)
                order.streams[busy].is_busy = False
            except RuntimeCallError:  # no event can be had, so the copy stays the caller's to wait for
                pass
    return 0


cdef bint pass_on(Order* earlier, Order* later) noexcept:
    """If both have just one stream, and the same, leaves the earlier one's work for the later to finish."""
    if not (earlier.total == earlier.count == later.total == later.count == 1
            and is_same_stream(earlier.streams, later.streams)):
        return False
    later.streams[0].is_busy, earlier.streams[0].is_busy = earlier.streams[0].is_busy, False
    return True


cdef int wait_for_own_work(Order* order) except -1:
    """One stream's failure does not cut short the wait for the others."""
    for index in range(order.total):
        if order.streams[index].is_busy:
            try:
                wait(&order.streams[index])
            finally:
                wait_for_own_work(order)
    return 0


cdef int wait_for_stream(Handle handle) except -1:
    """Unlike the runtime's own wait, it leaves every capture valid. A default stream is the current GPU's."""
    cdef Stream stream
    if not find_stream(&stream, handle, NULL, NO_DEVICE, 0):
        return 0
    if is_capturing(&stream):
        raise UncapturableError(GRAPHS_CANNOT_WAIT)
    return wait(&stream)
