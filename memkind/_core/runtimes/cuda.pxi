# The CUDA back end. It needs only the driver, which keeps no pending error and has no kinds to get wrong.

cdef enum:
    CUDA_NOT_INITIALIZED = 3
    CUDA_CAPTURE_INVALIDATED = 901
    CUDA_EVENT_DISABLE_TIMING = 2
    CUDA_HOST = 1
    CUDA_UNIFIED = 4
    CUDA_PAGEABLE_MEMORY_ACCESS = 88
    CUDA_CONCURRENT_MANAGED_ACCESS = 89
    CUDA_DEVICE_POINTER = 3
    CUDA_ACCESS_FLAGS = 16
    CUDA_READABLE = 1
    CUDA_WRITABLE = 2
    REMEMBERED_STREAMS = 7

cdef struct CudaPointer:
    int64_t type, is_managed, device, range_start, range_size, context, device_pointer, host_pointer
    int64_t mapping_size, mapping_start

cdef enum:
    USUAL_ATTRIBUTES = 8
    ALL_ATTRIBUTES = 10

cdef int[ALL_ATTRIBUTES] CUDA_ATTRIBUTES = [2, 8, 9, 11, 12, 1, 3, 4, 18, 19]  # CudaPointer's fields

cdef struct CudaSide2D:
    int64_t x, y, memory_type, host, device, array, pitch

cdef struct CudaCopy2D:
    CudaSide2D src, dst
    int64_t width, height

cdef struct CudaSide3D:
    int64_t x, y, z, level, memory_type, host, device, array, reserved, pitch, height

cdef struct CudaCopy3D:
    CudaSide3D src, dst
    int64_t width, height, depth

cdef struct CudaEntryPoints:
    int (*init)(unsigned flags) noexcept nogil
    int (*get_version)(int* number) noexcept nogil
    int (*count_devices)(int* count) noexcept nogil
    int (*get_error_name)(int status, const char** name) noexcept nogil
    int (*get_context)(Handle* context) noexcept nogil
    int (*set_context)(Handle context) noexcept nogil
    int (*context_device)(int* device) noexcept nogil
    int (*context_id)(Handle context, uint64_t* number) noexcept nogil
    int (*device_attribute)(int* value, int attribute, int device) noexcept nogil
    int (*pointer_attributes)(unsigned count, const int* names, void** values, Address at) noexcept nogil
    int (*pointer_attribute)(void* value, int attribute, Address address) noexcept nogil
    int (*stream_context)(Handle stream, Handle* context) noexcept nogil
    int (*stream_contexts)(Handle stream, Handle* context, Handle* green_context) noexcept nogil
    Function retain_primary, event_query, memcpy, memcpy2d, memcpy3d


@cython.final
cdef class CudaBackend(Backend):
    cdef CudaEntryPoints cuda
    cdef dict primary_contexts
    cdef Handle[REMEMBERED_STREAMS] readable_streams

    def __init__(self, str path):
        Backend.__init__(self, "cuda", path)
        self.primary_contexts = {}
        self.bind(&self.cuda.init, "cuInit")
        self.bind(&self.cuda.get_version, "cuDriverGetVersion")
        self.bind(&self.cuda.count_devices, "cuDeviceGetCount")
        self.bind(&self.cuda.get_error_name, "cuGetErrorName")
        self.bind(&self.cuda.get_context, "cuCtxGetCurrent")
        self.bind(&self.cuda.set_context, "cuCtxSetCurrent")
        self.bind(&self.cuda.context_device, "cuCtxGetDevice")
        self.bind(&self.cuda.context_id, "cuCtxGetId", optional=True)  # from 12.0
        self.bind(&self.cuda.retain_primary, "cuDevicePrimaryCtxRetain")
        self.bind(&self.cuda.device_attribute, "cuDeviceGetAttribute")
        self.bind(&self.cuda.pointer_attributes, "cuPointerGetAttributes")
        self.bind(&self.cuda.pointer_attribute, "cuPointerGetAttribute")
        self.bind(&self.cuda.stream_context, "cuStreamGetCtx")
        self.bind(&self.cuda.stream_contexts, "cuStreamGetCtx_v2", optional=True)  # from 12.5
        self.bind(&self.cuda.event_query, "cuEventQuery")
        self.bind(&self.cuda.memcpy, "cuMemcpyAsync")
        self.bind(&self.cuda.memcpy2d, "cuMemcpy2DAsync_v2")
        self.bind(&self.cuda.memcpy3d, "cuMemcpy3DAsync_v2")
        self.context_setter = <void*>self.cuda.set_context

    cdef int start(self) except -1:
        cdef int status, number = 0, count = 0, concurrent = 1
        Backend.start(self)
        with nogil:
            status = self.cuda.init(0)
        self.check(self.cuda.get_version(&number), self.cuda.get_version)
        if not status:
            self.cuda.count_devices(&count)
        for device in range(count):  # without it, as on WSL2, the CPU faults while any GPU work runs
            self.cuda.device_attribute(&concurrent, CUDA_CONCURRENT_MANAGED_ACCESS, device)
            self.managed_is_gpu_only |= not concurrent
        self.needs.contexts_own_events, self.needs.event_flags = True, CUDA_EVENT_DISABLE_TIMING
        self.needs.destroys_streams = self.needs.captures_kernels = self.needs.launches_per_thread = True
        self.device_count, self.version = count, (number // 1000, number % 1000 // 10)
        return 0

    cdef bint is_initialised(self) noexcept:
        cdef int count = 0
        return self.missing is None and self.cuda.count_devices(&count) != CUDA_NOT_INITIALIZED

    cdef str error_name(self, int status):
        cdef const char* name = NULL
        self.cuda.get_error_name(status, &name)
        return name.decode() if name else "an unknown error"

    cdef Handle current_context(self) noexcept:
        cdef Handle context = 0
        self.cuda.get_context(&context)
        return context

    cdef int make_current(self, Handle context) noexcept:
        return self.cuda.set_context(context)

    cdef int current_device(self) noexcept:
        cdef int device = 0
        return 0 if self.cuda.context_device(&device) else device

    cdef bint is_live(self, Handle context) noexcept:
        """Only for a current or a primary context: the driver keeps those handles valid when they end."""
        cdef uint64_t number = 0
        return context and not (self.cuda.context_id and self.cuda.context_id(context, &number))

    cdef Handle context_of(self, int device, Handle preferred) except -1:
        """The thread's context if it is on that GPU, else the preferred one, else the primary one."""
        cdef Handle current = self.current_context(), primary
        if current and (current == preferred or self.is_live(current) and self.current_device() == device):
            return current
        if preferred:
            return preferred
        primary = self.primary_contexts.get(device, 0)
        if not self.is_live(primary):
            self.call(ANY_CONTEXT, WAITING, self.cuda.retain_primary, <Word>&primary, device)
            self.primary_contexts[device] = primary
        return primary

    cdef int stream_device(self, Handle stream, Handle* context) except -2:
        """A green context's stream counts as its primary context's. On 12.x, the older call refuses it."""
        cdef Handle green_context = 0
        cdef int device = 0
        if stream != self.readable_streams[stream % REMEMBERED_STREAMS]:  # the driver follows it unchecked
            if stream % sizeof(void*) or not is_readable(stream):
                return NO_DEVICE
            self.readable_streams[stream % REMEMBERED_STREAMS] = stream
        status = (self.cuda.stream_contexts(stream, context, &green_context) if self.cuda.stream_contexts
                  else self.cuda.stream_context(stream, context))
        if status and status != CUDA_CAPTURE_INVALIDATED:
            return NO_DEVICE
        self.check(status, self.cuda.stream_context)
        if self.device_count > 1:
            self.call(context[0], MAY_FAIL, <Function>self.cuda.context_device, <Word>&device)
        return device

    cdef int event_status(self, Handle context, Handle event) except -1:
        return self.call(context, RELAXED | MAY_FAIL, self.cuda.event_query, event)

    cdef uint64_t allocation_id(self, Address address) noexcept:
        cdef uint64_t number = 0
        return 0 if self.cuda.pointer_attribute(&number, POINTER_BUFFER_ID, address) else number

    cdef bint query(self, Address address, Memory* memory) except -1:
        cdef CudaPointer found
        cdef void* fields[ALL_ATTRIBUTES]
        memset(&found, 0, sizeof(found))
        for index in range(<int>ALL_ATTRIBUTES):
            fields[index] = <int64_t*>&found + index
        self.check(self.cuda.pointer_attributes(USUAL_ATTRIBUTES, CUDA_ATTRIBUTES, fields, address),
                   self.cuda.pointer_attributes)
        if not found.type:
            return False
        memory.type = MANAGED if found.is_managed else PINNED if found.type == CUDA_HOST else DEVICE
        memory.device, memory.context = <int>found.device, found.context
        memory.registered = memory.type == PINNED  # the driver does not tell allocated from registered
        memory.reservation = memory.base = found.range_start
        memory.size = found.range_size
        memory.host_address = 0 if memory.type == DEVICE else found.host_pointer or address
        memory.device_address = found.device_pointer or address
        # Virtual memory has no context, and is mapped in part of its range. Older drivers cannot say where.
        if memory.type == DEVICE and not found.context:
            self.cuda.pointer_attributes(ALL_ATTRIBUTES, CUDA_ATTRIBUTES, fields, address)
        if found.mapping_size:
            memory.base = max(found.range_start, found.mapping_start)
            memory.size = min(found.range_start + found.range_size,
                              found.mapping_start + found.mapping_size) - memory.base
        return True

    cdef bint are_chunks(self, const Memory* first, const Memory* second) except -1:
        return first.reservation == second.reservation

    cdef bint is_registration(self, const Memory* memory) except -1:
        """No attribute tells, but registering a byte of it again fails in two different ways."""
        context = self.context_of(memory.device, memory.context)
        status = self.call(context, RELAXED | MAY_FAIL, self.api.host_register, memory.base, 1)
        if not status:  # another thread has just unpinned it
            self.call(context, RELAXED | MAY_FAIL, self.api.host_unregister, memory.base)
        return status == ALREADY_REGISTERED

    cdef Word attribute_in(self, Handle context, Address address, int attribute, Word if_unknown) except? -1:
        cdef Word found = 0
        cdef Function ask = <Function>self.cuda.pointer_attribute
        return if_unknown if self.call(context, MAY_FAIL, ask, <Word>&found, attribute, address) else found

    cdef bint reaches(self, int device, Address address, const Memory* memory) except -1:
        cdef int possible = 0
        if memory.type == PAGEABLE:
            self.cuda.device_attribute(&possible, CUDA_PAGEABLE_MEMORY_ACCESS, device)
            return possible != 0
        context = self.context_of(device, memory.context if memory.device == device else 0)
        return self.attribute_in(context, address, CUDA_DEVICE_POINTER, 0) != 0

    cdef Address kernel_address(self, Handle context, Address address, int type, bint writes) except -1:
        """The driver's copies cope with another context's memory, and refuse a read-only mapping."""
        cdef int needed = CUDA_WRITABLE if writes else CUDA_READABLE
        rights = self.attribute_in(context, address, CUDA_ACCESS_FLAGS, needed)  # older drivers cannot say
        return self.attribute_in(context, address, CUDA_DEVICE_POINTER, 0) if rights & needed else 0

    cdef int copy(self, Handle context, Handle stream, const Box* box, int kind, int manner) except -1:
        cdef CudaCopy2D plane
        cdef CudaCopy3D parms
        if not box.dst_pitch:
            return self.call(context, manner, self.cuda.memcpy, box.dst, box.src, box.width, stream)
        if box.depth == 1 and kind != DEVICE_TO_DEVICE:  # where it may refuse pitches not its own
            plane.src = CudaSide2D(0, 0, CUDA_UNIFIED, 0, box.src, 0, box.src_pitch)
            plane.dst = CudaSide2D(0, 0, CUDA_UNIFIED, 0, box.dst, 0, box.dst_pitch)
            plane.width, plane.height = box.width, box.height
            return self.call(context, manner, self.cuda.memcpy2d, <Word>&plane, stream)
        parms.src = CudaSide3D(0, 0, 0, 0, CUDA_UNIFIED, 0, box.src, 0, 0, box.src_pitch, box.height)
        parms.dst = CudaSide3D(0, 0, 0, 0, CUDA_UNIFIED, 0, box.dst, 0, 0, box.dst_pitch, box.height)
        if box.depth > 1:
            parms.src.height = box.src_slice // box.src_pitch
            parms.dst.height = box.dst_slice // box.dst_pitch
        parms.width, parms.height, parms.depth = box.width, box.height, box.depth
        return self.call(context, manner, self.cuda.memcpy3d, <Word>&parms, stream)
