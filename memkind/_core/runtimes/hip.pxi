# The HIP back end. memkind.h says what an address is.

cdef enum:
    HIP_PAGEABLE_MEMORY_ACCESS = 65
    HSA_NOT_INITIALIZED = 0x100B
    HSA_VERSION_MAJOR = 0

cdef unsigned HIP_EVENT_RELEASE_TO_SYSTEM = 0x80000000U

cdef struct HipSide:
    int64_t array, x, y, z, pointer, pitch, xsize, ysize

cdef struct HipCopy3D:
    HipSide src, dst
    int64_t width, height, depth, kind

cdef struct HipEntryPoints:
    const char* (*get_error_name)(int status) noexcept nogil
    int (*device_attribute)(int* value, int attribute, int device) noexcept nogil
    Function elapsed_time, memcpy, memcpy2d, memcpy3d
    int (*hsa_system_info)(int attribute, void* value) noexcept nogil
    int (*hsa_copy)(Address dst, Address src, size_t nbytes) noexcept nogil


@cython.final
cdef class HipBackend(Backend):
    cdef HipEntryPoints hip
    cdef memkind_runtime_ core
    cdef bint calls_erase_errors, vmm_follows_operand

    def __init__(self, str path):
        Backend.__init__(self, "hip", path)
        cdef const char* missing = memkind_bind_(&self.core, dlsym, self.library) if self.library else NULL
        if missing:
            self.missing = missing.decode()
        self.bind(&self.hip.get_error_name, "hipGetErrorName")
        self.bind(&self.hip.device_attribute, "hipDeviceGetAttribute")
        self.bind(&self.hip.elapsed_time, "hipEventElapsedTime")
        self.bind(&self.hip.memcpy, "hipMemcpyAsync")
        self.bind(&self.hip.memcpy2d, "hipMemcpy2DAsync")
        self.bind(&self.hip.memcpy3d, "hipMemcpy3DAsync")
        self.bind(&self.hip.hsa_system_info, "hsa_system_get_info", optional=True)
        self.bind(&self.hip.hsa_copy, "hsa_memory_copy", optional=True)
        self.bind(&self.context_setter, "hipSetDevice")

    cdef int start(self) except -1:
        cdef int status, number = 0
        cdef memkind_runtime_ core = self.core  # other threads may be reading the one in use
        Backend.start(self)
        with nogil:
            status = memkind_start_(&core) or core.get_version(&number)
        if status:
            self.forget(status)
            raise RuntimeCallError("hipRuntimeGetVersion", status, self.error_name(status))
        if not self.core.version:
            self.core = core
        version = decode_version(number)
        quirks = quirks_for(version)
        self.calls_erase_errors = Quirk.CALLS_ERASE_ERRORS in quirks
        self.vmm_follows_operand = Quirk.VMM_FOLLOWS_OTHER_OPERAND in quirks
        self.needs.pitches_host_copies = True  # Quirk.HOST_COPY_CRASHES and CAPTURED_HOST_LINEAR
        self.needs.copies_hsa_memory_itself = Quirk.HSA_MEMORY_UNKNOWN in quirks
        self.needs.splits_at_seams = Quirk.VMM_CHUNK_BOUNDS in quirks
        self.needs.pinned_staging = Quirk.UPLOAD_WITHOUT_MEMORY_ABORTS in quirks
        self.needs.allocates_staging = core.gpus == 1  # Quirk.RESET_FREES_TWICE, else PINNED_FREE_RACES
        self.needs.slow_odd_rows = 2**62 if Quirk.ODD_PITCH_SLOW in quirks else 256  # SHORT_ODD_PITCH_SLOW
        self.needs.destroys_streams = Quirk.STREAM_DESTROY_HANGS not in quirks
        self.needs.avoids_new_streams = Quirk.STREAM_CREATE_CRASHES in quirks
        self.needs.moves_host_nodes = Quirk.CAPTURED_HOST_COPY_UNORDERED in quirks
        self.needs.captures_kernels = Quirk.LAUNCH_NOT_CAPTURED not in quirks
        self.needs.launches_per_thread = Quirk.PER_THREAD_LAUNCH_CRASHES not in quirks
        self.needs.event_flags = HIP_EVENT_RELEASE_TO_SYSTEM  # Quirk.EVENTS_LEAVE_CACHES
        self.device_count, self.version = core.gpus, version
        return 0

    cdef bint is_initialised(self) noexcept:
        cdef int major = 0
        return (not self.hip.hsa_system_info
                or self.hip.hsa_system_info(HSA_VERSION_MAJOR, &major) != HSA_NOT_INITIALIZED)

    cdef void forget(self, int status) noexcept:
        # From 7.0 "not ready" is not stored, and clearing would swallow the application's own error.
        if status and (status != NOT_READY or self.calls_erase_errors):
            self.core.get_last_error()

    cdef str error_name(self, int status):
        return self.hip.get_error_name(status).decode()

    cdef int current_device(self) noexcept:
        cdef int device = 0
        self.forget(self.core.get_device(&device))
        return device

    cdef int make_current(self, Handle context) noexcept:
        cdef int status = self.core.set_device(<int>context)
        self.forget(status)
        return status

    cdef int stream_device(self, Handle stream, Handle* context) except -2:
        """This is the one call that looks a handle up before following it: Quirk.STREAMS_UNCHECKED."""
        context[0] = max(self.core.stream_device(stream), NO_DEVICE)
        return <int>context[0]

    cdef int event_status(self, Handle context, Handle event) except -1:
        """Asks for the time from an event to itself, which needs timed events: Quirk.EVENTS_KEEP_STREAMS."""
        cdef float elapsed = 0
        return self.call(context, WAITING | MAY_FAIL, self.hip.elapsed_time, <Word>&elapsed, event, event)

    cdef uint64_t allocation_id(self, Address address) noexcept:
        """The first query spares a pending error, since from HIP 6.0 it does not fail."""
        cdef memkind_attributes_ found
        cdef uint64_t number = 0
        cdef int status = self.core.attributes(&found, address)
        if not status and found.alias:
            status = self.core.attribute(&number, POINTER_BUFFER_ID, address)
        self.forget(status)
        return number

    cdef bint query(self, Address address, Memory* memory) except -1:
        cdef memkind_memory_ found = UNKNOWN_MEMORY
        cdef int status = memkind_ask_hip_(&self.core, address, &found)
        memkind_correct_owner_(&self.core, &found)
        return self.adopt(status, address, &found, memory)

    cdef bint query_below(self, Address address, Memory* memory) except -1:
        cdef memkind_memory_ found = UNKNOWN_MEMORY
        return self.adopt(memkind_ask_hsa_(&self.core, address, &found), address, &found, memory)

    cdef bint adopt(self, int status, Address address, const memkind_memory_* found,
                    Memory* memory) except -1:
        """Takes over the header's answer. False if it does not know the address."""
        if status and found.device == MEMKIND_HIDDEN_GPU_:
            raise InvalidCopyError(
                f"address {address:#x} is on a GPU that HIP cannot see; add it to HIP_VISIBLE_DEVICES and "
                "ROCR_VISIBLE_DEVICES")
        if status == MEMKIND_NOT_SUPPORTED_:
            raise MemkindError(
                f"HIP {self.version[0]}.{self.version[1]} reports a memory type for {address:#x} that "
                "memkind does not know; upgrade memkind")
        if status:
            raise RuntimeCallError("hipPointerGetAttributes", status, self.error_name(status))
        if found.type == PAGEABLE:
            memory.is_unmapped = found.is_unmapped
            return False
        memory.type, memory.device = found.type, found.device
        memory.base, memory.size = found.base, found.size
        memory.host_address, memory.device_address = found.host, found.alias
        memory.registered, memory.from_hsa = found.registered, found.hsa_type != 0
        memory.cpu_only = memory.from_hsa and found.type == PINNED
        memory.is_virtual, memory.pool_seam = found.is_virtual, found.seam
        if found.is_virtual:
            memory.needs_kernel = found.hsa_type == MEMKIND_HSA_RESERVED_  # both take that for the CPU's
            memory.user = memkind_user_(&self.core, found.device, address)
            memory.read_only = not memkind_access_(&self.core, memory.user, address) & MEMKIND_WRITE_
            memory.same_gpu_only = self.vmm_follows_operand and self.device_count > 1 and not found.hsa_type
        return True

    cdef bint are_chunks(self, const Memory* first, const Memory* second) except -1:
        return (first.is_virtual and second.base == first.base + first.size
                and memkind_access_(&self.core, first.user, second.base) > 0
                and memkind_is_chunk_(&self.core, first.base, first.size)
                and memkind_is_chunk_(&self.core, second.base, second.size))

    cdef bint reaches(self, int device, Address address, const Memory* memory) except -1:
        cdef int possible = 0
        if memory.type == PAGEABLE:
            self.forget(self.hip.device_attribute(&possible, HIP_PAGEABLE_MEMORY_ACCESS, device))
            return possible != 0
        if memory.is_virtual:
            return memkind_access_(&self.core, device, address) > 0
        return memory.device == device or memkind_grantee_(&self.core, device, address) == device

    cdef Address kernel_address(self, Handle context, Address address, int type, bint writes) except -1:
        if type == PINNED and self.call(context, MAY_FAIL, self.api.host_alias, <Word>&address, address):
            return 0
        return address

    cdef int copy(self, Handle context, Handle stream, const Box* box, int kind, int manner) except -1:
        cdef HipCopy3D parms
        if not box.dst_pitch:
            return self.call(context, manner, self.hip.memcpy, box.dst, box.src, box.width, kind, stream)
        if box.depth == 1:
            return self.call(context, manner, self.hip.memcpy2d, box.dst, box.dst_pitch, box.src,
                             box.src_pitch, box.width, box.height, kind, stream)
        # Positions and xsize stay 0: Quirk.POSITION_MISCHECKED and VOLUME_MISCHECKED
        parms.src = HipSide(0, 0, 0, 0, box.src, box.src_pitch, 0, box.src_slice // box.src_pitch)
        parms.dst = HipSide(0, 0, 0, 0, box.dst, box.dst_pitch, 0, box.dst_slice // box.dst_pitch)
        parms.width, parms.height, parms.depth, parms.kind = box.width, box.height, box.depth, kind
        return self.call(context, manner, self.hip.memcpy3d, <Word>&parms, stream)

    cdef int copy_through_hsa(self, const Box* box) except -1:
        self.require_own()
        with nogil:
            status = self.hip.hsa_copy(box.dst, box.src, box.width)
        if status:
            raise RuntimeCallError("hsa_memory_copy", status, f"status {status:#x}")
        return 0
