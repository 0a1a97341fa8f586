from libc.stdint cimport int64_t

ctypedef void (*Task)(const void* job, int64_t index) noexcept nogil

cdef void run_tasks(Task task, const void* job, int64_t count, int64_t threads) noexcept nogil
