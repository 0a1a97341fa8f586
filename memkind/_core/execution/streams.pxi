# Streams and events, each tied to the runtime and context that it belongs to.

cdef enum:
    CAPTURE_UNSUPPORTED = 900
    CAPTURE_IMPLICIT = 906
    EAGER_POLLS = 200
    POLL_MICROSECONDS = 50

cdef struct Stream:  # one call's use of a stream
    void* runtime
    int device
    Handle context, handle
    long thread  # tells per-thread streams apart, which share one handle
    bint is_busy  # the call has put work on it since it last waited
    bint is_joined  # it follows the earlier work on the call's other streams

cdef list _contexts = []  # replaced or appended to, so it can be walked while that happens


cdef int default_stream(Stream* stream, Handle handle, Runtime runtime, int device, Handle context) except -1:
    """`device` may be NO_DEVICE, for the current one. `context`, if not 0, is the one to prefer."""
    device = runtime.current_device() if device == NO_DEVICE else device
    stream[0] = Stream(<void*>runtime, device, runtime.context_of(device, context), handle, 0, False, False)
    if handle == LEGACY_STREAM:  # Quirk.LEGACY_STREAM_CRASHES
        stream.handle = NULL_STREAM
    elif handle == PER_THREAD_STREAM:
        stream.thread = PyThread_get_thread_ident()
    return 0


cdef bint find_stream(Stream* stream, Handle handle, void* runtime, int device, Handle context) except -1:
    """A default stream is that of `runtime`, or if null, of the first that is in use.

    False if none is, for then there is no work to wait for.
    """
    if handle <= PER_THREAD_STREAM:
        owner = <Runtime>runtime if runtime else runtime_in_use()
        if owner is not None:
            default_stream(stream, handle, owner, device, context)
        return owner is not None
    runtime = stream_owner(handle, &device, &context)
    if not runtime:
        raise DeadStreamError(
            f"stream={handle:#x} is no live stream of any loaded runtime; pass one that has not been "
            "destroyed")
    stream[0] = Stream(runtime, device, context, handle, 0, False, False)
    return True


cdef inline bint is_same_stream(const Stream* one, const Stream* other) noexcept:
    return (one.handle == other.handle and one.runtime == other.runtime and one.context == other.context
            and one.thread == other.thread)


cdef bint is_capturing(const Stream* stream) except -1:
    cdef Runtime runtime = <Runtime>stream.runtime
    cdef int state = 0
    context = stream.context if stream.handle <= PER_THREAD_STREAM else ANY_CONTEXT  # others know theirs
    status = runtime.call(context, MAY_FAIL, runtime.api.stream_is_capturing, stream.handle, <Word>&state)
    if status == CAPTURE_IMPLICIT:
        raise UncapturableError(
            "the null stream would wait for a stream that is being captured; pass that stream, or a "
            "non-blocking one, as stream=")
    runtime.check(status, runtime.api.stream_is_capturing)
    return state != 0


cdef bint is_idle(Handle handle, const Memory* gpu) except -1:
    """Whether a stream has no work, and is not being captured. A default stream is that of `gpu`'s owner."""
    cdef Stream stream
    find_stream(&stream, handle, gpu.runtime, gpu.device, gpu.context)
    cdef Runtime runtime = <Runtime>stream.runtime
    return not (is_capturing(&stream)
                or runtime.call(stream.context, WAITING | MAY_FAIL, runtime.api.stream_query, stream.handle))


cdef int wait(Stream* stream) except -1:
    """Nothing interrupts it, since the operands may be freed next."""
    cdef Runtime runtime = <Runtime>stream.runtime
    stream.is_busy = False
    status = runtime.call(stream.context, WAITING | MAY_FAIL, runtime.api.stream_synchronize, stream.handle)
    if status == CAPTURE_UNSUPPORTED:  # Quirk.WAITS_REFUSED_BESIDE_CAPTURE
        status = record(stream).poll(False)
    return runtime.check(status, runtime.api.stream_synchronize)


cdef int follow(const Stream* stream, Stream* other) except -1:
    """Makes later work on `stream` wait for what is now on `other`."""
    return record(other).hold_back(stream) if other.runtime == stream.runtime else wait(other)


cdef Event record(const Stream* stream):
    cdef Runtime runtime = <Runtime>stream.runtime
    cdef Context context = context_of(stream)
    cdef Event event = Event.__new__(Event)
    if context.spare_events:
        event.handle = context.spare_events.pop()
    else:
        runtime.call(context.maker, WITH_GIL, runtime.api.event_create, <Word>&event.handle,
                     runtime.needs.event_flags)
    event.context = context
    event.move_to(stream)
    return event


@cython.final
@cython.no_gc
cdef class Context:
    """What memkind keeps in one context: its kernels, the table for fills, and events to use again.

    On CUDA they end with their context, unannounced. So does `witness`, which is safe to ask about.
    """

    cdef Runtime runtime
    cdef Handle handle, maker
    cdef Block witness, pairs
    cdef list spare_events
    cdef Kernels kernels

    cdef bint is_alive(self) noexcept:
        return not self.runtime.is_inherited() if self.witness is None else self.witness.is_alive()


cdef Context context_of(const Stream* stream):
    global _contexts
    cdef Memory memory
    cdef Context context
    cdef Runtime runtime = <Runtime>stream.runtime
    for context in _contexts:
        if context.handle == stream.context and context.runtime is runtime and context.is_alive():
            return context
    context = Context.__new__(Context)
    context.runtime, context.spare_events, context.kernels = runtime, [], Kernels.__new__(Kernels)
    context.handle = context.maker = stream.context
    if runtime.needs.contexts_own_events:
        context.witness = _new_block(runtime, stream.context, 1)
        runtime.check(context.witness.obtain(HOST_ALLOCATION), runtime.api.host_allocate)
        locate(&memory, context.witness.address, False)
        context.witness.context = context.maker = memory.context  # for a green context, its primary one
    _contexts = [other for other in _contexts if (<Context>other).is_alive()]
    _contexts.append(context)
    return context


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Event:
    """A point on a stream. The handle goes back to its context with this object."""

    cdef Context context
    cdef Handle handle
    cdef int watchers  # Pendings, for whose sake it must stay where it is

    def __dealloc__(self):
        with cython.critical_section(engine()):
            if self.context is not None:
                self.context.spare_events.append(self.handle)

    cdef int move_to(self, const Stream* stream) except -1:
        cdef Runtime runtime = self.context.runtime
        return runtime.call(stream.context, WITHOUT_GIL, runtime.api.event_record, self.handle, stream.handle)

    cdef int hold_back(self, const Stream* stream) except -1:
        """Makes later work on the stream wait for this."""
        cdef Runtime runtime = self.context.runtime
        return runtime.call(stream.context, WAITING, runtime.api.stream_wait_event, stream.handle,
                            self.handle)

    cdef int status(self) except -1:
        """0, NOT_READY or a failure. Work that ended with its context counts as done."""
        cdef Context context = self.context
        return context.runtime.event_status(context.maker, self.handle) if context.is_alive() else 0

    cdef int poll(self, bint interruptible, int64_t deadline=INT64_MAX) except -1:
        """Waits, even if the stream has since been destroyed or is being captured. Returns the status."""
        cdef int64_t polls = 0
        cdef int status = self.status()
        while status == NOT_READY and nanoseconds() < deadline:
            polls += 1
            if polls > EAGER_POLLS:
                with nogil:
                    usleep(POLL_MICROSECONDS)
                if interruptible:
                    PyErr_CheckSignals()
            status = self.status()
        return status

    cdef int wait(self) except -1:
        """For use while the stream is in hand."""
        cdef Runtime runtime = self.context.runtime
        status = runtime.call(self.context.maker, WAITING | MAY_FAIL, runtime.api.event_synchronize,
                              self.handle)
        if status == CAPTURE_UNSUPPORTED:
            status = self.poll(False)
        return runtime.check(status, runtime.api.event_synchronize)
