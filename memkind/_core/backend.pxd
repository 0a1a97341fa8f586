cimport cython
from libc.stdint cimport int64_t

# Every argument of every call that memkind makes is an integer or a pointer, so one signature serves.
ctypedef int (*Entry)(int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t) noexcept nogil

cdef enum:  # the values of MemoryType
    PAGEABLE = 0
    PINNED = 1
    DEVICE = 2
    MANAGED = 3

cdef enum:  # the bits of MemcpyKind
    HOST_TO_HOST = 0
    TO_DEVICE = 1
    FROM_DEVICE = 2
    DEVICE_TO_DEVICE = 3

cdef enum:  # the same on HIP and CUDA
    INVALID_VALUE = 1
    NOT_READY = 600
    NULL_STREAM = 0
    LEGACY_STREAM = 1
    PER_THREAD_STREAM = 2

cdef enum:
    NO_DEVICE = -1

cdef struct Box:  # what one runtime call copies; a linear copy has no pitch
    int64_t dst, src, width, height, depth, dst_pitch, src_pitch, dst_slice, src_slice


@cython.final
cdef class Function:
    cdef Entry entry
    cdef str name
    cdef bint may_wait


cdef class Runtime


@cython.final
cdef class Memory:
    cdef readonly Runtime runtime
    cdef readonly int type, device
    cdef readonly int64_t base, size, host_address, device_address
    cdef readonly bint registered, foreign
    cdef readonly bint cpu_only
    cdef bint secluded
    cdef int64_t reservation
    cdef list seams


cdef class Runtime:
    cdef readonly str platform, path
    cdef readonly tuple version
    cdef readonly frozenset quirks
    cdef readonly int device_count
    cdef bint started, inherited, odd_pitch_slow
    cdef object library, spare_events
    cdef Function count_devices, exchange_capture_mode, can_access_peer, host_device_pointer
    cdef Function stream_synchronize, stream_is_capturing, stream_wait_event
    cdef int event_flags
    cdef Function event_create, event_record, event_query, event_synchronize
    cdef Function malloc, free, host_register, host_unregister

    cdef Function bind(self, str name, bint may_wait=*)
    cdef int ask(self, Function function, int64_t a=*, int64_t b=*, int64_t c=*, int64_t d=*) noexcept
    cdef int check(self, Function function, int status) except -1
    cdef int call(self, int64_t context, Function function, int64_t a=*, int64_t b=*, int64_t c=*,
                  int64_t d=*, int64_t e=*, int64_t f=*, int64_t g=*, int64_t h=*) except -1
    cdef bint are_peers(self, int first, int second) except -1

    cdef int start(self) except -1
    cdef bint is_awake(self) except -1
    cdef void forget(self, int status) noexcept
    cdef str error_name(self, int status)
    cdef int64_t current_context(self) noexcept
    cdef int make_current(self, int64_t context) except -1
    cpdef int current_device(self) except -1
    cdef int64_t context_of(self, int device) except -1
    cdef int stream_device(self, int64_t handle, int64_t* context) except -2
    cdef bint is_done(self, int64_t context, int64_t event) except -1
    cdef bint query(self, int64_t address, Memory memory) except -1
    cdef bint query_foreign(self, int64_t address, Memory memory) except -1
    cdef bint is_secluded(self, Memory memory) except -1
    cdef bint are_chunks(self, Memory first, Memory second) except -1
    cpdef bint reaches(self, int device, int64_t address, Memory memory) except -1
    cdef int copy(self, int64_t context, int64_t stream, Box* box, int kind) except -1
    cdef int copy_foreign(self, Box* box) except -1
