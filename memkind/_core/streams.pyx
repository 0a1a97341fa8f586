"""Streams and events, each tied to the runtime and GPU that it belongs to."""

cimport cython
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.pythread cimport PyThread_get_thread_ident

from memkind._core.backend cimport LEGACY_STREAM, NO_DEVICE, NULL_STREAM, PER_THREAD_STREAM
from memkind._core.runtimes cimport is_usable, known_runtimes, rescan

import time

from memkind._core.errors import InvalidCopyError, RuntimeCallError, UncapturableError
from memkind._core.model import integer

cdef enum:
    STREAM_CAPTURE_UNSUPPORTED = 900
    STREAM_CAPTURE_IMPLICIT = 906
    EAGER_POLLS = 200

cdef double POLL_SECONDS = 50e-6


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Stream:
    """`owner` keeps the handle alive. `thread` tells per-thread streams apart, which share one handle."""

    def __hash__(self):
        return self.handle

    def __eq__(self, other):
        return type(other) is Stream and self.is_same(other)

    cdef bint is_same(self, Stream other) noexcept:
        return (self.runtime is other.runtime and self.context == other.context
                and self.handle == other.handle and self.thread == other.thread)

    cdef bint is_capturing(self) except -1:
        cdef Runtime runtime = self.runtime
        cdef int state = 0
        cdef int64_t previous = self.context if self.handle > PER_THREAD_STREAM else runtime.current_context()
        if previous != self.context:
            runtime.make_current(self.context)
        cdef int status = runtime.ask(runtime.stream_is_capturing, self.handle, <int64_t>&state)
        if previous != self.context:
            runtime.make_current(previous)
        if status == STREAM_CAPTURE_IMPLICIT:
            raise UncapturableError(
                "the null stream would wait for a stream that is being captured; pass that stream, or a "
                "non-blocking one, as stream=")
        runtime.check(runtime.stream_is_capturing, status)
        return state != 0

    cdef int wait(self) except -1:
        try:
            return self.runtime.call(self.context, self.runtime.stream_synchronize, self.handle)
        except RuntimeCallError as error:
            if error.code != STREAM_CAPTURE_UNSUPPORTED:  # Quirk.WAITS_REFUSED_BESIDE_CAPTURE
                raise
        return self.record().poll()

    cdef Event record(self):
        cdef Runtime runtime = self.runtime
        cdef Event event = Event.__new__(Event)
        cdef list spares = runtime.spare_events[self.context]
        if spares:
            event.handle = spares.pop()
        else:
            runtime.call(self.context, runtime.event_create, <int64_t>&event.handle, runtime.event_flags)
        event.stream, event.spares = self, spares
        runtime.call(self.context, runtime.event_record, event.handle, self.handle)
        return event

    cdef int follow(self, Stream other) except -1:
        """Makes later work on this stream wait for what is now on `other`."""
        if other.runtime is not self.runtime:
            return other.wait()
        cdef Event event = other.record()
        return self.runtime.call(self.context, self.runtime.stream_wait_event, self.handle, event.handle)


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Event:
    """A point on a stream. The handle is used again once this object has gone."""

    def __dealloc__(self):
        if self.spares is not None:
            self.spares.append(self.handle)

    cdef bint is_done(self) except -1:
        return self.stream.runtime.is_done(self.stream.context, self.handle)

    cdef int poll(self) except -1:
        """Waits, even if the stream has since been destroyed or is being captured."""
        cdef int64_t polls = 0
        while not self.is_done():
            polls += 1
            if polls > EAGER_POLLS:
                time.sleep(POLL_SECONDS)
        return 0

    cdef int wait(self) except -1:
        """For use while the stream is in hand."""
        cdef Runtime runtime = self.stream.runtime
        try:
            return runtime.call(self.stream.context, runtime.event_synchronize, self.handle)
        except RuntimeCallError as error:
            if error.code != STREAM_CAPTURE_UNSUPPORTED:
                raise
        return self.poll()


cdef Stream null_stream(Runtime runtime, int device):
    cdef Stream stream = Stream.__new__(Stream)
    stream.runtime, stream.device, stream.context = runtime, device, runtime.context_of(device)
    return stream


cdef Stream stream_from(object value, Runtime runtime, int device):
    """The stream that a user's value names.

    Default streams are those of `device` (NO_DEVICE: the current one) in `runtime` (None: the first
    that is in use). If no runtime is, they have no work to wait for, and the result is None.
    """
    cdef Stream stream
    cdef Runtime owner
    cdef int64_t handle = _handle_of(value)
    if runtime is None:
        rescan()
    if handle <= PER_THREAD_STREAM:
        for owner in known_runtimes():
            if owner is runtime or runtime is None and is_usable(owner, False):
                stream = null_stream(owner, owner.current_device() if device == NO_DEVICE else device)
                stream.handle = NULL_STREAM if handle == LEGACY_STREAM else handle  # LEGACY_STREAM_CRASHES
                stream.thread = PyThread_get_thread_ident() if handle == PER_THREAD_STREAM else 0
                return stream
        return None
    stream = Stream.__new__(Stream)
    stream.handle, stream.owner = handle, value
    while True:
        for owner in known_runtimes():
            if is_usable(owner, False):
                stream.runtime, stream.device = owner, owner.stream_device(handle, &stream.context)
                if stream.device != NO_DEVICE:
                    return stream
        if not rescan():
            raise InvalidCopyError(
                f"stream={handle:#x} is no live stream of any loaded runtime; pass one that has not been "
                "destroyed")


cdef int64_t _handle_of(value) except -1:
    cdef int overflow = 0
    cdef int64_t handle = PyLong_AsLongLongAndOverflow(value, &overflow) if type(value) is int else -1
    if handle >= 0:
        return handle
    if hasattr(value, "cuda_stream"):  # PyTorch; quicker than the protocol
        value = value.cuda_stream
    elif hasattr(value, "__cuda_stream__"):
        value = value.__cuda_stream__
        value = (value() if callable(value) else value)[1]
    elif type(value).__module__.startswith("cupy.cuda.stream"):
        value = value.ptr
    elif type(value).__name__ in ("ihipStream_t", "CUstream", "cudaStream_t"):
        value = int(value)
    elif type(value).__name__ == "c_void_p":
        value = value.value or 0
    elif not hasattr(value, "__index__"):
        raise TypeError(
            f"stream is a {type(value).__name__}; pass a handle, a stream of CuPy, PyTorch or hip-python, "
            "or an object with __cuda_stream__")
    return integer("stream", value)
