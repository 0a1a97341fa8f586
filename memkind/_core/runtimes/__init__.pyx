# cython: cdivision=True
"""Finds the runtimes in this process, calls them, and asks them what an address is. It holds no policy."""

cimport cython
from cpython.pylifecycle cimport Py_IsInitialized
from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_get_thread_ident,
    PyThread_release_lock, PyThread_type_lock)
from libc.errno cimport EFAULT, errno
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy, memset, strlen

# Here and in the other steps, names are bound in C, where they outlive the interpreter's teardown.
cdef object fsdecode, fsencode, InvalidCopyError, MemkindError, MemoryType, NoRuntimeError, RuntimeCallError
cdef object Quirk, decode_version, quirks_for

import os
import warnings
from os import fsdecode, fsencode

from memkind._core.errors import InvalidCopyError, MemkindError, NoRuntimeError, RuntimeCallError
from memkind._core.model import MemoryType
from memkind._quirks import Quirk, decode_version, quirks_for

cdef enum:
    CAPTURE_MODE_RELAXED = 2
    POINTER_BUFFER_ID = 7
    NOT_SEEN = -1

ctypedef int (*TakesWords)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word) noexcept nogil

include "process.pxi"
include "exclusion.pxi"


cdef class Runtime:
    """A loaded library, as the later steps see it. They reach the functions in `api` through `call`."""

    cdef bint is_inherited(self) noexcept:
        """Whether it was initialised before a fork, so that this process must never call it."""
        return NOT_SEEN < (<Backend>self).initialised_at_depth < fork_depth

    cdef int require_own(self) except -1:
        if self.is_inherited():
            raise NoRuntimeError(INHERITED)
        return 0

    cdef int call(self, Handle context, int manner, Function function, Word a, Word b=0, Word c=0, Word d=0,
                  Word e=0, Word f=0, Word g=0, Word h=0, Word i=0, Word j=0) except -1:
        """Calls a function with `context` current, and leaves the thread as it was, with no pending error.

        Every argument travels as a word, and a function ignores those beyond its own.
        """
        cdef Backend backend = <Backend>self
        cdef int status, capture_mode = CAPTURE_MODE_RELAXED
        if fork_depth:
            self.require_own()
        cdef Handle previous = context if context == ANY_CONTEXT else backend.current_context()
        if previous != context:
            self.check(backend.make_current(context), backend.context_setter)
        if manner & RELAXED:
            self.api.exchange_capture_mode(&capture_mode)
        if manner & WITHOUT_GIL:
            with nogil:
                if manner & ALONE:
                    pthread_mutex_lock(&backend.lone_call)
                status = (<TakesWords>function)(a, b, c, d, e, f, g, h, i, j, 0)
                if manner & ALONE:
                    pthread_mutex_unlock(&backend.lone_call)
        else:
            status = (<TakesWords>function)(a, b, c, d, e, f, g, h, i, j, 0)
        if status:
            backend.forget(status)
        if manner & RELAXED:
            self.api.exchange_capture_mode(&capture_mode)
        if previous != context:
            backend.make_current(previous)
        return status if manner & MAY_FAIL else self.check(status, function)

    cdef int check(self, int status, void* entry) except -1:
        return (<Backend>self).fail(status, entry) if status else 0

    cdef int current_device(self) noexcept:
        return 0

    cdef Handle context_of(self, int device, Handle preferred) except -1:
        """The context for work on a GPU. `preferred`, if not 0, is the one that its memory belongs to."""
        return device

    cdef int stream_device(self, Handle stream, Handle* context) except -2:
        """The GPU and context of a stream, or NO_DEVICE if the handle is not one of this runtime's."""
        raise NotImplementedError

    cdef int event_status(self, Handle context, Handle event) except -1:
        """0, NOT_READY or a failure. Safe whatever has become of the stream, and beside any capture."""
        raise NotImplementedError

    cdef uint64_t allocation_id(self, Address address) noexcept:
        """A number that no other allocation ever has, or 0. A reset frees memory without telling anyone."""
        return 0

    cdef bint reaches(self, int device, Address address, const Memory* memory) except -1:
        """Whether kernels on `device` can use pageable memory, or device memory of any GPU."""
        raise NotImplementedError

    cdef Address kernel_address(self, Handle context, Address address, int type, bint writes) except -1:
        """Where a kernel finds pinned or managed memory, or that of its own GPU. 0 if it would fault."""
        raise NotImplementedError

    cdef int copy(self, Handle context, Handle stream, const Box* box, int kind, int manner) except -1:
        """Enqueues a copy."""
        raise NotImplementedError

    cdef int copy_through_hsa(self, const Box* box) except -1:
        """Copies a linear box at once, through the layer below HIP."""
        raise NotImplementedError


cdef class Backend(Runtime):
    """The rest of a runtime, which only this step sees. Creating one does not initialise it; `start` does."""

    cdef void* library
    cdef void* context_setter
    cdef dict names  # of the entry points, by address
    cdef str missing
    cdef int initialised_at_depth
    cdef pthread_mutex_t lone_call

    def __init__(self, str platform, str path):
        self.platform, self.path, self.names, self.initialised_at_depth = platform, path, {}, NOT_SEEN
        self.library = open_loaded(path)
        self.share(&self.api.can_access_peer, "hipDeviceCanAccessPeer", "cuDeviceCanAccessPeer")
        self.share(&self.api.exchange_capture_mode, "hipThreadExchangeStreamCaptureMode",
                   "cuThreadExchangeStreamCaptureMode")
        self.share(&self.api.stream_create, "hipStreamCreateWithFlags", "cuStreamCreate")
        self.share(&self.api.stream_destroy, "hipStreamDestroy", "cuStreamDestroy_v2")
        self.share(&self.api.stream_is_capturing, "hipStreamIsCapturing", "cuStreamIsCapturing")
        self.share(&self.api.stream_query, "hipStreamQuery", "cuStreamQuery")
        self.share(&self.api.stream_wait_event, "hipStreamWaitEvent", "cuStreamWaitEvent")
        self.share(&self.api.stream_synchronize, "hipStreamSynchronize", "cuStreamSynchronize")
        self.share(&self.api.event_create, "hipEventCreateWithFlags", "cuEventCreate")
        self.share(&self.api.event_record, "hipEventRecord", "cuEventRecord")
        self.share(&self.api.event_synchronize, "hipEventSynchronize", "cuEventSynchronize")
        self.share(&self.api.device_allocate, "hipMalloc", "cuMemAlloc_v2")
        self.share(&self.api.device_free, "hipFree", "cuMemFree_v2")
        self.share(&self.api.host_allocate, "hipHostMalloc", "cuMemHostAlloc")
        self.share(&self.api.host_free, "hipHostFree", "cuMemFreeHost")
        self.share(&self.api.host_register, "hipHostRegister", "cuMemHostRegister_v2")
        self.share(&self.api.host_unregister, "hipHostUnregister", "cuMemHostUnregister")
        self.share(&self.api.host_alias, "hipHostGetDevicePointer", "cuMemHostGetDevicePointer_v2")
        self.share(&self.api.module_load, "hipModuleLoadData", "cuModuleLoadData")
        self.share(&self.api.module_function, "hipModuleGetFunction", "cuModuleGetFunction")
        self.share(&self.api.launch, "hipModuleLaunchKernel", "cuLaunchKernel")
        self.share(&self.api.add_callback, "hipStreamAddCallback", "cuStreamAddCallback")

    cdef int share(self, void* entry, const char* on_hip, const char* on_cuda) except -1:
        return self.bind(entry, on_hip if self.platform == "hip" else on_cuda)

    cdef int bind(self, void* entry, const char* name, bint optional=False) except -1:
        """Sets the function pointer at `entry`. An absent optional one is null."""
        cdef void* function = dlsym(self.library, name) if self.library else NULL
        (<void**>entry)[0] = function
        self.names[<size_t>function] = name.decode()
        if not (function or optional):
            self.missing = name.decode()
        return 0

    cdef int fail(self, int status, void* entry) except -1:
        raise RuntimeCallError(self.names[<size_t>entry], status, self.error_name(status))

    @cython.final
    cdef inline bint is_usable(self, bint may_start) except -1:
        """Whether it can own memory. Without `may_start`, one that nobody has initialised is left so."""
        if fork_depth and self.is_inherited():
            return False
        if self.version is None and (may_start or self.is_initialised()):
            self.start()
        return self.device_count > 0

    cdef int start(self) except -1:
        """Each back end goes on to learn its quirks, GPUs and version. Several threads may do so at once."""
        if self.missing is not None:
            raise NoRuntimeError(f"{self.path} lacks {self.missing}; use ROCm 5.2, CUDA 11 or later")
        self.initialised_at_depth = fork_depth
        return 0

    cdef bint is_initialised(self) noexcept:
        return False

    cdef void forget(self, int status) noexcept:
        """Removes the error that a call of memkind's left pending."""

    cdef str error_name(self, int status):
        raise NotImplementedError

    cdef Handle current_context(self) noexcept:
        return self.current_device()

    cdef int make_current(self, Handle context) noexcept:
        return 0

    cdef bint query(self, Address address, Memory* memory) except -1:
        """Fills in `memory` if this runtime allocated or registered the address."""
        raise NotImplementedError

    cdef bint query_below(self, Address address, Memory* memory) except -1:
        """Fills in `memory` if the layer below the runtime allocated the address."""
        return False

    cdef bint are_chunks(self, const Memory* first, const Memory* second) except -1:
        """Whether two adjacent blocks are chunks of virtual memory, which count as one."""
        raise NotImplementedError

    cdef bint is_registration(self, const Memory* memory) except -1:
        """Whether pinned memory was registered, and not allocated."""
        return memory.registered


include "header.pxi"
include "hip.pxi"
include "cuda.pxi"
include "discovery.pxi"
include "memory.pxi"
