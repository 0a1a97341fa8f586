"""The CUDA back end. It needs only the driver."""

from libc.stdint cimport int64_t
from libc.string cimport memset

from memkind._core.backend cimport (
    DEVICE,
    DEVICE_TO_DEVICE,
    INVALID_VALUE,
    MANAGED,
    NO_DEVICE,
    NOT_READY,
    PAGEABLE,
    PINNED,
    Box,
    Function,
    Memory,
    Runtime,
)
from memkind._core.linker cimport is_readable

cdef enum:
    NOT_INITIALIZED = 3
    STREAM_CAPTURE_INVALIDATED = 901
    EVENT_DISABLE_TIMING = 2
    MEMORY_TYPE_HOST = 1
    MEMORY_TYPE_UNIFIED = 4
    PAGEABLE_MEMORY_ACCESS = 88
    POINTER_DEVICE_POINTER = 3
    ATTRIBUTE_COUNT = 9
    MAPPING_ATTRIBUTE_COUNT = 2

cdef struct PointerAttributes:
    int64_t type, device_pointer, host_pointer, is_managed, device
    int64_t range_start, range_size, mapping_size, mapping_start

# CUpointer_attribute's numbers for the fields above.
cdef int[ATTRIBUTE_COUNT] ATTRIBUTES = [2, 3, 4, 8, 9, 11, 12, 18, 19]

cdef struct Side2D:
    int64_t x, y, memory_type, host, device, array, pitch

cdef struct Parameters2D:
    Side2D src, dst
    int64_t width, height

cdef struct Side3D:
    int64_t x, y, z, level, memory_type, host, device, array, reserved, pitch, height

cdef struct Parameters3D:
    Side3D src, dst
    int64_t width, height, depth


cdef class CudaRuntime(Runtime):
    cdef Function init, get_version, get_error_name, get_context, set_context, context_device
    cdef Function retain_primary, device_attribute, get_attributes, get_attribute, get_stream_context
    cdef Function memcpy, memcpy2d, memcpy3d
    cdef dict primary_contexts
    cdef int64_t readable_stream

    def __init__(self, str path):
        super().__init__("cuda", path)
        self.primary_contexts = {}
        self.event_flags = EVENT_DISABLE_TIMING
        self.init = self.bind("cuInit")
        self.get_version = self.bind("cuDriverGetVersion")
        self.count_devices = self.bind("cuDeviceGetCount")
        self.get_error_name = self.bind("cuGetErrorName")
        self.get_context = self.bind("cuCtxGetCurrent")
        self.set_context = self.bind("cuCtxSetCurrent")
        self.context_device = self.bind("cuCtxGetDevice")
        self.retain_primary = self.bind("cuDevicePrimaryCtxRetain", True)
        self.device_attribute = self.bind("cuDeviceGetAttribute")
        self.can_access_peer = self.bind("cuDeviceCanAccessPeer")
        self.get_attributes = self.bind("cuPointerGetAttributes")
        self.get_attribute = self.bind("cuPointerGetAttribute")
        self.host_device_pointer = self.bind("cuMemHostGetDevicePointer_v2")
        self.exchange_capture_mode = self.bind("cuThreadExchangeStreamCaptureMode")
        self.get_stream_context = self.bind("cuStreamGetCtx")
        self.stream_is_capturing = self.bind("cuStreamIsCapturing")
        self.stream_wait_event = self.bind("cuStreamWaitEvent")
        self.stream_synchronize = self.bind("cuStreamSynchronize", True)
        self.event_create = self.bind("cuEventCreate")
        self.event_record = self.bind("cuEventRecord")
        self.event_query = self.bind("cuEventQuery", True)
        self.event_synchronize = self.bind("cuEventSynchronize", True)
        self.malloc = self.bind("cuMemAlloc_v2", True)
        self.free = self.bind("cuMemFree_v2", True)
        self.host_register = self.bind("cuMemHostRegister_v2", True)
        self.host_unregister = self.bind("cuMemHostUnregister", True)
        self.memcpy = self.bind("cuMemcpyAsync")
        self.memcpy2d = self.bind("cuMemcpy2DAsync_v2")
        self.memcpy3d = self.bind("cuMemcpy3DAsync_v2")

    cdef int start(self) except -1:
        cdef int status, number = 0, count = 0
        with nogil:
            status = self.init.entry(0, 0, 0, 0, 0, 0, 0, 0)
        self.check(self.get_version, self.ask(self.get_version, <int64_t>&number))
        self.version = (number // 1000, number % 1000 // 10)
        self.device_count = 0 if status or self.ask(self.count_devices, <int64_t>&count) else count
        self.started = True
        return 0

    cdef bint is_awake(self) except -1:
        cdef int count = 0
        return self.ask(self.count_devices, <int64_t>&count) != NOT_INITIALIZED

    cdef str error_name(self, int status):
        cdef const char* name = NULL
        self.ask(self.get_error_name, status, <int64_t>&name)
        return name.decode() if name else "an unknown error"

    cdef int64_t current_context(self) noexcept:
        cdef int64_t context = 0
        self.ask(self.get_context, <int64_t>&context)
        return context

    cdef int make_current(self, int64_t context) except -1:
        return self.check(self.set_context, self.ask(self.set_context, context))

    cpdef int current_device(self) except -1:
        cdef int device = 0
        return 0 if self.ask(self.context_device, <int64_t>&device) else device

    cdef int64_t context_of(self, int device) except -1:
        """The thread's context if it is on that GPU, else the primary one, which libraries share."""
        cdef int64_t context = self.current_context()
        if context and self.current_device() == device:
            return context
        if device not in self.primary_contexts:
            self.call(context, self.retain_primary, <int64_t>&context, device)
            self.primary_contexts[device] = context
        return self.primary_contexts[device]

    cdef int stream_device(self, int64_t handle, int64_t* context) except -2:
        cdef int device = 0
        if handle != self.readable_stream:  # the driver follows it without a check
            if handle % sizeof(void*) or not is_readable(handle):
                return NO_DEVICE
            self.readable_stream = handle
        cdef int status = self.ask(self.get_stream_context, handle, <int64_t>context)
        if status and status != STREAM_CAPTURE_INVALIDATED:
            return NO_DEVICE
        self.check(self.get_stream_context, status)
        if context[0] == self.current_context():
            return self.current_device()
        self.call(context[0], self.context_device, <int64_t>&device)
        return device

    cdef bint is_done(self, int64_t context, int64_t event) except -1:
        return self.call(context, self.event_query, event) != NOT_READY

    cdef bint query(self, int64_t address, Memory memory) except -1:
        cdef PointerAttributes found
        cdef int64_t[ATTRIBUTE_COUNT] fields
        cdef int index
        memset(&found, 0, sizeof(found))
        for index in range(ATTRIBUTE_COUNT):
            fields[index] = <int64_t>(<int64_t*>&found + index)
        cdef int64_t names = <int64_t>&ATTRIBUTES[0], values = <int64_t>&fields[0]
        cdef int status = self.ask(self.get_attributes, ATTRIBUTE_COUNT, names, values, address)
        if status == INVALID_VALUE:  # older drivers do not know the last two
            status = self.ask(
                self.get_attributes, ATTRIBUTE_COUNT - MAPPING_ATTRIBUTE_COUNT, names, values, address)
        self.check(self.get_attributes, status)
        if not found.type:
            return False
        memory.type = MANAGED if found.is_managed else PINNED if found.type == MEMORY_TYPE_HOST else DEVICE
        memory.device = <int>found.device
        memory.registered = memory.type == PINNED  # the driver does not tell allocated from registered
        memory.reservation = memory.base = found.range_start
        memory.size = found.range_size
        if memory.type == DEVICE and found.mapping_size:  # virtual memory is mapped in part of its range
            memory.base = max(found.range_start, found.mapping_start)
            memory.size = min(found.range_start + found.range_size,
                              found.mapping_start + found.mapping_size) - memory.base
        memory.host_address = 0 if memory.type == DEVICE else found.host_pointer or address
        memory.device_address = found.device_pointer or address
        return True

    cdef bint are_chunks(self, Memory first, Memory second) except -1:
        return first.reservation == second.reservation

    cpdef bint reaches(self, int device, int64_t address, Memory memory) except -1:
        cdef int64_t found = 0, previous = self.current_context()
        if memory.type == PAGEABLE:
            self.ask(self.device_attribute, <int64_t>&found, PAGEABLE_MEMORY_ACCESS, device)
        else:
            self.make_current(self.context_of(device))
            self.ask(self.get_attribute, <int64_t>&found, POINTER_DEVICE_POINTER, address)
            self.make_current(previous)
        return found != 0

    cdef int copy(self, int64_t context, int64_t stream, Box* box, int kind) except -1:
        """The driver has no kinds to get wrong: it takes unified addresses."""
        cdef Parameters2D plane
        cdef Parameters3D call
        if not box.dst_pitch:
            return self.call(context, self.memcpy, box.dst, box.src, box.width, stream)
        if box.depth == 1 and kind != DEVICE_TO_DEVICE:  # on the device, it may refuse pitches not its own
            plane = Parameters2D(Side2D(0, 0, MEMORY_TYPE_UNIFIED, 0, box.src, 0, box.src_pitch),
                                 Side2D(0, 0, MEMORY_TYPE_UNIFIED, 0, box.dst, 0, box.dst_pitch),
                                 box.width, box.height)
            return self.call(context, self.memcpy2d, <int64_t>&plane, stream)
        memset(&call, 0, sizeof(call))
        call.dst.memory_type = call.src.memory_type = MEMORY_TYPE_UNIFIED
        call.dst.device, call.dst.pitch = box.dst, box.dst_pitch
        call.src.device, call.src.pitch = box.src, box.src_pitch
        call.dst.height = box.dst_slice // box.dst_pitch if box.depth > 1 else box.height
        call.src.height = box.src_slice // box.src_pitch if box.depth > 1 else box.height
        call.width, call.height, call.depth = box.width, box.height, box.depth
        return self.call(context, self.memcpy3d, <int64_t>&call, stream)
