# What only fills need: a source that outlives any graph, and the CPU's work in a stream's order.

cdef enum:
    PAIR_COUNT = 1 << 16


cdef bint find_pairs(Memory* memory, const Stream* stream) except -1:
    """Pinned memory that holds every two bytes. It ends only with its context. False if none can be had."""
    cdef Context context = context_of(stream)
    cdef Block block
    cdef int pair
    if context.pairs is None or not context.pairs.is_alive():
        block = _new_block(context.runtime, context.maker, 2 * PAIR_COUNT)
        if block.obtain_pinned():
            return False
        for pair in range(PAIR_COUNT):
            (<char*>block.address)[2 * pair], (<char*>block.address)[2 * pair + 1] = <char>pair, pair >> 8
        if context.pairs is None or not context.pairs.is_alive():  # or another thread's graph may use that
            context.pairs = block
    locate(memory, context.pairs.address, False)
    return True


cdef int queue_pattern(const Layout* layout, bint streamed, const Stream* stream) except -1:
    """Has the runtime's thread copy one row to all of a layout's, when the stream gets there."""
    cdef Runtime runtime = <Runtime>stream.runtime
    cdef Packing* job = <Packing*>malloc(sizeof(Packing) + layout.width)
    if not job:
        raise MemoryError(f"no {layout.width} bytes can be had for a fill's pattern")
    _prepare_packing(job, layout, streamed, NULL)
    job.layout.start[SRC] = <Address>memcpy(job + 1, <void*>layout.start[SRC], layout.width)
    try:
        return runtime.call(stream.context, WITHOUT_GIL, runtime.api.add_callback, stream.handle,
                            <Word>_pack_in_turn, <Word>job)
    except RuntimeCallError:
        free(job)
        raise


cdef void _pack_in_turn(Handle _stream, int status, Packing* job) noexcept nogil:
    """It must never take the GIL, whose holder may be waiting for the stream."""
    if not status:
        _pack(job)
    free(job)
