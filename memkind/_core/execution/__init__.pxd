from libc.stdint cimport int64_t

from memkind._core.operands cimport Request
from memkind._core.runtimes cimport Address, Handle, Memory


cdef object perform(Request request, object stream, bint blocking)
cdef object perform_blocks(dst, src, dst_index, src_index, object stream, bint blocking)
cdef object perform_many(dsts, srcs, nbytes, object stream, bint blocking)
cdef int perform_as_native(Request request, object stream, bint waits) except -1
cdef object explain(Request request, object stream, bint blocking)
cdef bint is_idle(Handle handle, const Memory* gpu) except -1
cdef int count_bytes_in(object buffer) except -1
cdef int wait_for_stream(Handle handle) except -1
cdef int wait_for_copies(Address low, Address high) except -1
cdef void count_open_pins(int change) noexcept
cdef int pin(Address low, Address high, object owner, list pins) except -1
cdef int end_uses(list uses) except -1
cdef int release_blocks() except -1
cdef str kernel_failure(int device)
cdef int64_t usable_threads() noexcept
cdef void stop_threads() noexcept
