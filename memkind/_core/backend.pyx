"""What the HIP and CUDA back ends share. A back end knows its vendor's calls and holds no policy.

A context says where a call runs: it is a device number on HIP, and a CUcontext on CUDA.
"""

cimport cython

import ctypes
from collections import defaultdict

from memkind._core.errors import RuntimeCallError

cdef enum:
    CAPTURE_MODE_RELAXED = 2
    HOST_REGISTER_PORTABLE_MAPPED = 3


@cython.final
cdef class Function:
    """An entry point of the runtime."""


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Memory:
    """What is known of an address. Numbers are 0 where unknown; `runtime` is None for pageable memory.

    `foreign` memory was allocated through HSA. `cpu_only` memory must not be handed to the runtime.
    `secluded` device memory may be paired only with memory that was allocated under its own GPU.
    `seams` are the addresses, within a copy, at which one VMM chunk ends and the next begins.
    """

    def __cinit__(self):
        self.device = NO_DEVICE


cdef class Runtime:
    """A loaded library. Creating one does not initialise it; `start` does."""

    def __init__(self, str platform, str path):
        self.platform = platform
        self.path = path
        self.library = ctypes.CDLL(path)
        self.quirks = frozenset()
        self.spare_events = defaultdict(list)

    cdef Function bind(self, str name, bint may_wait=False):
        cdef Function function = Function()
        function.entry = <Entry><size_t>ctypes.cast(getattr(self.library, name), ctypes.c_void_p).value
        function.name = name
        function.may_wait = may_wait
        return function

    cdef int ask(self, Function function, int64_t a=0, int64_t b=0, int64_t c=0, int64_t d=0) noexcept:
        """The status of a call that cannot wait, and so keeps the GIL."""
        cdef int status = function.entry(a, b, c, d, 0, 0, 0, 0)
        if status:
            self.forget(status)
        return status

    cdef int check(self, Function function, int status) except -1:
        if status:
            raise RuntimeCallError(function.name, status, self.error_name(status))
        return 0

    cdef int call(self, int64_t context, Function function, int64_t a=0, int64_t b=0, int64_t c=0,
                  int64_t d=0, int64_t e=0, int64_t f=0, int64_t g=0, int64_t h=0) except -1:
        """Calls in `context` without the GIL, and leaves no trace. Returns 0 or NOT_READY."""
        cdef int status, mode = CAPTURE_MODE_RELAXED
        cdef int64_t previous = self.current_context()
        if previous != context:
            self.make_current(context)
        if function.may_wait:  # or a capture on another stream would be invalidated
            self.ask(self.exchange_capture_mode, <int64_t>&mode)
        with nogil:
            status = function.entry(a, b, c, d, e, f, g, h)
        if status:
            self.forget(status)
        if function.may_wait:
            self.ask(self.exchange_capture_mode, <int64_t>&mode)
        if previous != context:
            self.make_current(previous)
        return status if status == NOT_READY else self.check(function, status)

    cdef bint are_peers(self, int first, int second) except -1:
        cdef int possible = 0
        self.check(self.can_access_peer, self.ask(self.can_access_peer, <int64_t>&possible, first, second))
        return possible != 0

    def allocate(self, int device, int64_t nbytes):
        cdef int64_t address = 0
        self.call(self.context_of(device), self.malloc, <int64_t>&address, nbytes)
        return address

    def deallocate(self, int device, int64_t address):
        self.call(self.context_of(device), self.free, address)

    def register(self, int device, int64_t address, int64_t nbytes):
        self.call(self.context_of(device), self.host_register, address, nbytes, HOST_REGISTER_PORTABLE_MAPPED)

    def unregister(self, int device, int64_t address):
        self.call(self.context_of(device), self.host_unregister, address)

    def alias(self, int device, int64_t host_address):
        """The address at which `device` sees pinned memory."""
        cdef int64_t address = 0
        self.call(self.context_of(device), self.host_device_pointer, <int64_t>&address, host_address)
        return address

    # What each vendor supplies.

    cdef int start(self) except -1:
        """Initialises the runtime, and learns its version and GPUs."""
        raise NotImplementedError

    cdef bint is_awake(self) except -1:
        """Whether anyone has initialised the runtime. If not, no memory can be its own."""
        raise NotImplementedError

    cdef void forget(self, int status) noexcept:
        """Removes the error that a call of memkind's left pending."""

    cdef str error_name(self, int status):
        raise NotImplementedError

    cdef int64_t current_context(self) noexcept:
        return 0

    cdef int make_current(self, int64_t context) except -1:
        raise NotImplementedError

    cpdef int current_device(self) except -1:
        raise NotImplementedError

    cdef int64_t context_of(self, int device) except -1:
        raise NotImplementedError

    cdef int stream_device(self, int64_t handle, int64_t* context) except -2:
        """The GPU and context of a stream, or NO_DEVICE if the handle is not one of this runtime's."""
        raise NotImplementedError

    cdef bint is_done(self, int64_t context, int64_t event) except -1:
        """Safe whatever has become of the event's stream, and whatever is being captured."""
        raise NotImplementedError

    cdef bint query(self, int64_t address, Memory memory) except -1:
        """Fills in `memory` if this runtime allocated or registered the address."""
        raise NotImplementedError

    cdef bint query_foreign(self, int64_t address, Memory memory) except -1:
        """Fills in `memory` if the layer below the runtime allocated the address."""
        return False

    cdef bint is_secluded(self, Memory memory) except -1:
        return False

    cdef bint are_chunks(self, Memory first, Memory second) except -1:
        """Whether two adjacent blocks are chunks of virtual memory, which count as one."""
        raise NotImplementedError

    cpdef bint reaches(self, int device, int64_t address, Memory memory) except -1:
        """Whether kernels on `device` can use pageable memory, or device memory of any GPU."""
        raise NotImplementedError

    cdef int copy(self, int64_t context, int64_t stream, Box* box, int kind) except -1:
        """Enqueues a copy."""
        raise NotImplementedError

    cdef int copy_foreign(self, Box* box) except -1:
        """Copies at once, through the layer below the runtime."""
        raise NotImplementedError
