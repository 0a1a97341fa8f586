"""The HIP back end."""

from libc.stdint cimport int64_t
from libc.string cimport memset

from memkind._core.backend cimport (
    DEVICE,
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

from memkind._core.hsa import Hsa
from memkind._core.quirks import Quirk, decode_memory_type, decode_version, quirks_for

cdef enum:
    RANGE_START_ADDR = 11
    PAGEABLE_MEMORY_ACCESS = 65
    LOCATION_DEVICE = 1
    HSA_UNKNOWN = 0
    HSA_FIRST_VIRTUAL_TYPE = 5

cdef struct PointerAttributes:
    int type, device
    int64_t device_pointer, host_pointer
    int is_managed, flags

cdef struct Side3D:
    int64_t array, x, y, z, pointer, pitch, xsize, ysize

cdef struct Parameters3D:
    Side3D src, dst
    int64_t width, height, depth, kind

cdef struct HsaPointerInfo:  # the start of hsa_amd_pointer_info_t, which says how long it is
    int size, type

ctypedef const char* (*ErrorName)(int) noexcept nogil


cdef class HipRuntime(Runtime):
    cdef Function get_version, get_last_error, get_error_name, get_device, set_device, device_attribute
    cdef Function get_attributes, get_attribute, address_range, allocation_size, get_access
    cdef Function get_stream_device, memcpy, memcpy2d, memcpy3d, hsa_pointer_info
    cdef bint pageable_query_fails, calls_erase_errors, vmm_strays
    cdef dict types
    cdef object hsa

    def __init__(self, str path):
        super().__init__("hip", path)
        self.types = {}
        self.get_version = self.bind("hipRuntimeGetVersion")
        self.count_devices = self.bind("hipGetDeviceCount")
        self.get_last_error = self.bind("hipGetLastError")
        self.get_error_name = self.bind("hipGetErrorName")
        self.get_device = self.bind("hipGetDevice")
        self.set_device = self.bind("hipSetDevice")
        self.device_attribute = self.bind("hipDeviceGetAttribute")
        self.can_access_peer = self.bind("hipDeviceCanAccessPeer")
        self.get_attributes = self.bind("hipPointerGetAttributes")
        self.get_attribute = self.bind("hipPointerGetAttribute")
        self.address_range = self.bind("hipMemGetAddressRange")
        self.allocation_size = self.bind("hipMemPtrGetInfo")
        self.get_access = self.bind("hipMemGetAccess")
        self.host_device_pointer = self.bind("hipHostGetDevicePointer")
        self.exchange_capture_mode = self.bind("hipThreadExchangeStreamCaptureMode")
        self.get_stream_device = self.bind("hipGetStreamDeviceId")
        self.stream_is_capturing = self.bind("hipStreamIsCapturing")
        self.stream_wait_event = self.bind("hipStreamWaitEvent", True)
        self.stream_synchronize = self.bind("hipStreamSynchronize", True)
        self.event_create = self.bind("hipEventCreateWithFlags")
        self.event_record = self.bind("hipEventRecord")
        self.event_query = self.bind("hipEventElapsedTime", True)
        self.event_synchronize = self.bind("hipEventSynchronize", True)
        self.malloc = self.bind("hipMalloc", True)
        self.free = self.bind("hipFree", True)
        self.host_register = self.bind("hipHostRegister", True)
        self.host_unregister = self.bind("hipHostUnregister", True)
        self.memcpy = self.bind("hipMemcpyAsync")
        self.memcpy2d = self.bind("hipMemcpy2DAsync")
        self.memcpy3d = self.bind("hipMemcpy3DAsync")
        if hasattr(self.library, "hsa_amd_pointer_info"):  # found in the HSA library that this one links
            self.hsa_pointer_info = self.bind("hsa_amd_pointer_info")
            self.hsa = Hsa(self.library)

    cdef int start(self) except -1:
        cdef int status, number = 0, count = 0
        with nogil:
            status = self.get_version.entry(<int64_t>&number, 0, 0, 0, 0, 0, 0, 0)
        self.check(self.get_version, status)
        self.version = decode_version(number)
        self.quirks = quirks_for(self.version)
        self.pageable_query_fails = Quirk.PAGEABLE_QUERY_FAILS in self.quirks
        self.calls_erase_errors = Quirk.CALLS_ERASE_ERRORS in self.quirks
        self.vmm_strays = Quirk.VMM_FOLLOWS_OTHER_OPERAND in self.quirks
        self.odd_pitch_slow = Quirk.ODD_PITCH_SLOW in self.quirks
        self.device_count = 0 if self.ask(self.count_devices, <int64_t>&count) else count
        self.started = True
        return 0

    cdef bint is_awake(self) except -1:
        return self.hsa is None or self.hsa.is_initialised()

    cdef void forget(self, int status) noexcept:
        # From 7.0 "not ready" is not stored, and clearing would swallow the application's own error.
        if status != NOT_READY or self.calls_erase_errors:
            self.get_last_error.entry(0, 0, 0, 0, 0, 0, 0, 0)

    cdef str error_name(self, int status):
        return (<ErrorName><void*>self.get_error_name.entry)(status).decode()

    cdef int64_t current_context(self) noexcept:
        cdef int device = 0
        self.ask(self.get_device, <int64_t>&device)
        return device

    cdef int make_current(self, int64_t context) except -1:
        return self.check(self.set_device, self.ask(self.set_device, context))

    cpdef int current_device(self) except -1:
        return self.current_context()

    cdef int64_t context_of(self, int device) except -1:
        return device

    cdef int stream_device(self, int64_t handle, int64_t* context) except -2:
        """This is the one call that looks a handle up before following it: Quirk.STREAMS_UNCHECKED."""
        context[0] = max(self.get_stream_device.entry(handle, 0, 0, 0, 0, 0, 0, 0), NO_DEVICE)
        return context[0]

    cdef bint is_done(self, int64_t context, int64_t event) except -1:
        """Asks for the time from an event to itself, which needs timed events: Quirk.EVENTS_KEEP_STREAMS."""
        cdef float elapsed = 0
        return self.call(context, self.event_query, <int64_t>&elapsed, event, event) != NOT_READY

    cdef int decode(self, PointerAttributes* found) except -1:
        key = 2 * found.type + (found.is_managed != 0)
        if key not in self.types:
            self.types[key] = decode_memory_type(self.version, found.type, found.is_managed != 0).value
        return self.types[key]

    cdef bint query(self, int64_t address, Memory memory) except -1:
        cdef PointerAttributes found
        cdef int64_t base = 0, size = 0
        cdef int status = self.ask(self.get_attributes, <int64_t>&found, address)
        if status == INVALID_VALUE and self.pageable_query_fails:
            return False
        self.check(self.get_attributes, status)
        cdef int type = self.decode(&found)
        if type == PAGEABLE:
            return False
        self.check(self.address_range, self.ask(self.address_range, <int64_t>&base, <int64_t>&size, address))
        if size == 0:  # Quirk.RANGE_SIZE_ZERO
            self.check(self.allocation_size, self.ask(self.allocation_size, address, <int64_t>&size))
        if size < 0:  # the catch-all "arena", which stands for memory that HIP does not know
            return False
        memory.registered = base == 0
        if memory.registered:
            status = self.ask(self.get_attribute, <int64_t>&base, RANGE_START_ADDR, address)
            self.check(self.get_attribute, status)
            base += address - found.host_pointer  # the answer is a host address, even for an alias
        memory.type, memory.device, memory.base, memory.size = type, found.device, base, size
        memory.host_address = found.host_pointer if type == PINNED else address if type == MANAGED else 0
        memory.device_address = found.device_pointer if type == PINNED else address
        return True

    cdef int hsa_type(self, int64_t address) noexcept:
        """Here and not in hsa.py, since every pageable operand comes by."""
        cdef int64_t[16] room
        cdef HsaPointerInfo* info = <HsaPointerInfo*>room
        info.size, info.type = sizeof(room), HSA_UNKNOWN
        if self.hsa is None or self.hsa_pointer_info.entry(address, <int64_t>info, 0, 0, 0, 0, 0, 0):
            return HSA_UNKNOWN
        return info.type

    cdef bint is_secluded(self, Memory memory) except -1:
        """Whether it is virtual memory. HIP could say so only by failing, and erase a pending error."""
        if not self.vmm_strays or self.device_count < 2:
            return False
        return not HSA_UNKNOWN < self.hsa_type(memory.base) < HSA_FIRST_VIRTUAL_TYPE

    cdef bint query_foreign(self, int64_t address, Memory memory) except -1:
        if self.hsa_type(address) == HSA_UNKNOWN:
            return False
        allocation = self.hsa.allocation(address)
        if allocation is None:
            return False
        memory.base, memory.size, device = allocation
        memory.foreign = True
        memory.device_address = address
        if device is None:
            memory.type, memory.host_address = PINNED, address
        else:
            memory.type, memory.device = DEVICE, device
        return True

    cdef bint are_chunks(self, Memory first, Memory second) except -1:
        return self.is_mapped_for(first.device, first.base) and self.is_mapped_for(first.device, second.base)

    cdef bint is_mapped_for(self, int device, int64_t address) except -1:
        """False for anything but a chunk of virtual memory."""
        cdef int64_t flags = 0
        cdef int[2] location = [LOCATION_DEVICE, device]
        return not self.ask(self.get_access, <int64_t>&flags, <int64_t>location, address) and flags != 0

    cpdef bint reaches(self, int device, int64_t address, Memory memory) except -1:
        cdef int possible = 0
        if memory.type == PAGEABLE:
            self.ask(self.device_attribute, <int64_t>&possible, PAGEABLE_MEMORY_ACCESS, device)
            return possible != 0
        if memory.device == device or self.hsa is not None and self.hsa.grants(device, address):
            return True
        return not memory.foreign and self.is_mapped_for(device, address)

    cdef int copy(self, int64_t context, int64_t stream, Box* box, int kind) except -1:
        cdef Parameters3D call
        if not box.dst_pitch:
            return self.call(context, self.memcpy, box.dst, box.src, box.width, kind, stream)
        if box.depth == 1:
            return self.call(context, self.memcpy2d, box.dst, box.dst_pitch, box.src, box.src_pitch,
                             box.width, box.height, kind, stream)
        memset(&call, 0, sizeof(call))  # positions and xsize stay 0: POSITION_ and VOLUME_MISCHECKED
        call.dst.pointer, call.dst.pitch = box.dst, box.dst_pitch
        call.src.pointer, call.src.pitch = box.src, box.src_pitch
        call.dst.ysize, call.src.ysize = box.dst_slice // box.dst_pitch, box.src_slice // box.src_pitch
        call.width, call.height, call.depth, call.kind = box.width, box.height, box.depth, kind
        return self.call(context, self.memcpy3d, <int64_t>&call, stream)

    cdef int copy_foreign(self, Box* box) except -1:
        for z in range(box.depth):
            for y in range(box.height):
                self.hsa.copy(box.dst + z * box.dst_slice + y * box.dst_pitch,
                              box.src + z * box.src_slice + y * box.src_pitch, box.width)
        return 0
