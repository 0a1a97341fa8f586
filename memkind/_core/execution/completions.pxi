# The queue of asynchronous copies that are not known to be done, each with what it keeps alive.

cdef enum:
    LOOK_NANOSECONDS = 200_000  # between two looks at the queue by asynchronous copies, as a look costs calls

cdef list _queue = []  # oldest first. Replaced or appended to, so it can be walked while that happens
cdef int64_t _next_look = 0
cdef int64_t _open_pins = 0  # `pinned` blocks, each of which waits for its own copies alone

cdef struct Span:
    Address low, high

cdef struct Spans:  # the addresses that each side lies between
    Span[2] of


cdef enum Stage:
    OPEN, MOVING, CLOSED, DONE


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Completion:
    """While nobody has looked at it, it is OPEN: later copies on its stream join it, and move its event."""

    cdef Stream stream
    cdef Event event
    cdef list kept, uses
    cdef Spans spans
    cdef Stage stage


cdef int track(const Stream* stream, const Spans* spans, stream_object, kept, list reliances,
               Pending pending) except -1:
    """Call after enqueuing a copy. `kept` and `reliances` are None if there is nothing to keep alive."""
    cdef Completion completion = _open_completion(stream)
    if completion is not None:
        completion.stage = MOVING
        widen(&completion.spans.of[DST], spans.of[DST])
        widen(&completion.spans.of[SRC], spans.of[SRC])
        completion.event.move_to(stream)
    if completion is None or completion.stage != MOVING:  # another thread has looked meanwhile
        completion = Completion.__new__(Completion)
        completion.stream, completion.event, completion.kept = stream[0], record(stream), [stream_object]
        completion.spans, completion.stage, completion.uses = spans[0], MOVING, []
        _queue.append(completion)
    if kept is not None:
        completion.kept.append(kept)
    share_uses(reliances, completion.uses)
    if pending is not None:
        pending.watch(completion.event)
    if completion.stage == MOVING:
        completion.stage = OPEN
    return 0


cdef inline void widen(Span* span, Span other) noexcept:
    span[0] = Span(min(span.low, other.low), max(span.high, other.high)) if span.high else other


cdef Completion _open_completion(const Stream* stream):
    cdef Completion completion
    for completion in reversed(_queue):
        if completion.stage != OPEN or _open_pins:
            break
        if is_same_stream(&completion.stream, stream):
            can_move = not completion.event.watchers and completion.event.context.is_alive()
            return completion if can_move else None
    return None


cdef int reap(bint at_once) except -1:
    """Lets go of what finished copies kept. A failed one is finished too: the next wait reports it."""
    global _next_look
    cdef Completion completion
    if not _queue or not at_once and nanoseconds() < _next_look:
        return 0
    cdef list busy = [], queue = _queue
    for index in range(len(queue)):
        completion = <Completion>queue[index]
        completion.stage = max(completion.stage, CLOSED)
        for earlier in busy:
            if is_same_stream(&completion.stream, &(<Completion>earlier).stream):
                break
        else:
            if completion.event.status() == NOT_READY:
                busy.append(completion)
            else:
                completion.stage = DONE
    _drop_done()
    _next_look = nanoseconds() + LOOK_NANOSECONDS
    return 0


cdef void count_open_pins(int change) noexcept:
    global _open_pins
    _open_pins += change


cdef int wait_for_copies(Address low, Address high) except -1:
    """Waits for those that are in flight now and may touch a range, and lets go of what they kept."""
    cdef Completion completion
    cdef list queue = _queue
    try:
        for index in range(len(queue)):
            completion = <Completion>queue[index]
            if not _meets(&completion.spans, low, high):
                continue
            completion.stage = max(completion.stage, CLOSED)
            status = completion.event.poll(True)
            completion.stage = DONE
            runtime = completion.event.context.runtime
            runtime.check(status, runtime.api.event_synchronize)
    finally:
        _drop_done()
    return 0


cdef inline bint _meets(const Spans* spans, Address low, Address high) noexcept:
    return (spans.of[DST].low < high and low < spans.of[DST].high
            or spans.of[SRC].low < high and low < spans.of[SRC].high)


cdef int _drop_done() except -1:
    global _queue
    cdef list waiting = [], queue = _queue
    for completion in queue:
        if (<Completion>completion).stage != DONE:
            waiting.append(completion)
    _queue = waiting  # the operands' finalizers run after this store
    for completion in queue:
        if (<Completion>completion).stage == DONE:
            end_uses((<Completion>completion).uses)
    return 0
