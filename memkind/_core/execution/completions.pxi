# The queue of asynchronous copies that are not known to be done, each with what it keeps alive.

cdef enum:
    LOOK_NANOSECONDS = 50_000  # between two looks at the queue by asynchronous copies, as a look costs a call

cdef list _queue = []  # oldest first. Replaced or appended to, so it can be walked while that happens
cdef int64_t _next_look = 0


cdef enum Stage:
    OPEN, MOVING, CLOSED, DONE


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Completion:
    """While nobody has looked at it, it is OPEN: later copies on its stream join it, and move its event."""

    cdef Stream stream
    cdef Event event
    cdef list kept
    cdef Stage stage


cdef int track(const Stream* stream, object stream_object, object kept) except -1:
    """Call after enqueuing a copy. `kept` is None if there is nothing to keep alive."""
    cdef Completion completion = _open_completion(stream)
    if completion is not None:
        completion.stage = MOVING
        completion.event.move_to(stream)
    if completion is None or completion.stage != MOVING:  # another thread has looked meanwhile
        completion = Completion.__new__(Completion)
        completion.stream, completion.event, completion.kept = stream[0], record(stream), [stream_object]
        _queue.append(completion)
    completion.stage = OPEN
    if kept is not None:
        completion.kept.append(kept)
    return 0


cdef Completion _open_completion(const Stream* stream):
    cdef Completion completion
    for completion in reversed(_queue):
        if completion.stage != OPEN:
            break
        if is_same_stream(&completion.stream, stream) and completion.event.context.is_alive():
            return completion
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


cdef int wait_for_copies() except -1:
    """Waits for those that are in flight now, and lets go of what they kept."""
    cdef Completion completion
    cdef list queue = _queue
    try:
        for index in range(len(queue)):
            completion = <Completion>queue[index]
            completion.stage = max(completion.stage, CLOSED)
            status = completion.event.poll(True)
            completion.stage = DONE
            runtime = completion.event.context.runtime
            runtime.check(status, runtime.api.event_synchronize)
    finally:
        _drop_done()
    return 0


cdef int _drop_done() except -1:
    global _queue
    cdef list waiting = []
    for completion in _queue:
        if (<Completion>completion).stage != DONE:
            waiting.append(completion)
    _queue = waiting  # the operands' finalizers run after this store
    return 0
