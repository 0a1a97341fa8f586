from memkind._core.operands cimport Request
from memkind._core.runtimes cimport Address, Handle


cdef int perform(Request request, object stream, bint blocking) except -1
cdef int perform_as_native(Request request, object stream, bint waits) except -1
cdef object explain(Request request, object stream, bint blocking)
cdef int wait_for_stream(Handle handle) except -1
cdef int wait_for_copies() except -1
cdef int pin(Address low, Address high, object owner, list pins) except -1
cdef int release_blocks() except -1
cdef str kernel_failure(int device)
cdef void stop_threads() noexcept
