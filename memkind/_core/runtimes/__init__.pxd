from libc.stdint cimport int64_t, uint64_t

ctypedef int64_t Word  # any argument of a runtime's function
ctypedef int64_t Address
ctypedef int64_t Handle  # of a stream, an event or a context. On HIP, a context is a device number

cdef enum:  # the values of MemoryType
    PAGEABLE, PINNED, DEVICE, MANAGED

cdef enum:  # the values of MemcpyKind, which combine as bits
    HOST_TO_HOST, TO_DEVICE, FROM_DEVICE, DEVICE_TO_DEVICE

cdef enum:  # the same on HIP and CUDA
    NULL_STREAM, LEGACY_STREAM, PER_THREAD_STREAM
    NO_DEVICE = -1
    ANY_CONTEXT = -1
    NOT_READY = 600
    ALREADY_REGISTERED = 712

cdef struct Box:  # what one runtime call copies; a linear copy has no pitch
    int64_t dst, src, width, height, depth, dst_pitch, src_pitch, dst_slice, src_slice

cdef enum:  # how `Runtime.call` makes a call. They combine as bits
    WITH_GIL = 0
    WITHOUT_GIL = 1
    RELAXED = 2  # it must not invalidate a capture on another stream
    WAITING = 3  # both of those
    MAY_FAIL = 4  # a failure is returned, and not raised
    ALONE = 8  # one thread at a time; only without the GIL

ctypedef void* Function

cdef struct EntryPoints:  # those that HIP and CUDA share in all but name
    Function can_access_peer, stream_create, stream_destroy, stream_is_capturing, stream_wait_event
    Function stream_synchronize, event_create, event_record, event_synchronize, device_allocate, device_free
    Function host_allocate, host_free, host_register, host_unregister, host_alias
    Function module_load, module_function, launch, add_callback, stream_query
    int (*exchange_capture_mode)(int* mode) noexcept nogil

cdef struct Workarounds:  # what later steps need to know of the quirks
    bint pitches_host_copies, copies_hsa_memory_itself, splits_at_seams, pinned_staging
    bint moves_host_nodes  # a graph's host-to-host copy goes to the GPU under which a side was allocated
    bint avoids_new_streams
    bint allocates_staging, contexts_own_events, destroys_streams, captures_kernels, launches_per_thread
    int64_t slow_odd_rows
    unsigned event_flags

cdef struct Memory:  # what is known of an address; numbers are 0 where unknown
    void* runtime  # null for pageable memory. A Runtime is never freed
    const Workarounds* needs
    int type, device
    Handle context  # on CUDA
    Address base, host_address, device_address, reservation
    int64_t size
    bint registered, from_hsa
    bint cpu_only, gpu_only  # the runtime must not be given it; the CPU must not touch it
    bint same_gpu_only  # one call may pair it only with memory that was allocated under its own GPU
    bint is_virtual, read_only  # these are for HIP's virtual memory, which is mapped GPU by GPU
    bint is_unmapped  # it is only reserved, and counts as pageable
    bint is_lent  # its owner has no mapping. `device` is a GPU that has, and it is copied as HSA's memory is
    bint needs_kernel  # neither HIP nor HSA can copy it
    int user  # a GPU that has a mapping: the owner if possible
    Address pool_seam  # the next, if the address lies past one of its allocation's
    void* seams  # null, or a sorted list of the addresses that one runtime call must not cross


cdef class Runtime:
    cdef str platform, path
    cdef tuple version
    cdef int device_count
    cdef public bint managed_is_gpu_only
    cdef EntryPoints api
    cdef Workarounds needs

    cdef bint is_inherited(self) noexcept
    cdef int require_own(self) except -1
    cdef int call(self, Handle context, int manner, Function function, Word a, Word b=*, Word c=*, Word d=*,
                  Word e=*, Word f=*, Word g=*, Word h=*, Word i=*, Word j=*) except -1
    cdef int check(self, int status, void* entry) except -1
    cdef int current_device(self) noexcept
    cdef Handle context_of(self, int device, Handle preferred) except -1
    cdef int stream_device(self, Handle stream, Handle* context) except -2
    cdef int event_status(self, Handle context, Handle event) except -1
    cdef uint64_t allocation_id(self, Address address) noexcept
    cdef bint reaches(self, int device, Address address, const Memory* memory) except -1
    cdef Address kernel_address(self, Handle context, Address address, int type, bint writes) except -1
    cdef int copy(self, Handle context, Handle stream, const Box* box, int kind, int manner) except -1
    cdef int copy_through_hsa(self, const Box* box) except -1


cdef extern from "memkind.h" nogil:
    const int64_t MOST_ROWS "MEMKIND_MOST_ROWS_", MOST_PITCH "MEMKIND_MOST_PITCH_"  # of one call
    int kind_between "memkind_kind_between_"(int dst_type, int src_type)


cpdef Runtime default_runtime()
cdef Runtime runtime_in_use()
cdef void* stream_owner(Handle stream, int* device, Handle* context) except? NULL
cdef int locate(Memory* memory, Address address, bint may_start) except -1
cdef list locate_range(Memory* memory, str name, Address low, Address high, bint is_bare, bint is_host_array)
cdef bint lock_pinning(Address low, Address high) noexcept
cdef void unlock_pinning(bint locked) noexcept
cdef bint is_writable(Address address) noexcept
cdef object current_lock()


cdef extern from *:
    const bint HAS_NO_GIL "CYTHON_COMPILING_IN_CPYTHON_FREETHREADING"


cdef inline object engine():
    """What to take a critical section on. With a GIL, that compiles to nothing."""
    return current_lock() if HAS_NO_GIL else None
