cimport cython
from libc.stdint cimport int64_t


@cython.final
cdef class Tuning:
    cdef public int64_t threads, staging_bytes
    cdef public int64_t direct_upload_bytes, direct_download_bytes, few_rows, wide_row_bytes
    cdef public int64_t narrow_row_bytes, many_narrow_rows, sparse_pitch, spread_rows, many_odd_rows
    cdef public int64_t few_calls, bytes_per_call, most_captured_calls, most_rows
    cdef public int64_t chunks, least_chunk_bytes, most_chunk_bytes
    cdef public int64_t threaded_bytes, task_bytes, most_tasks
    cdef public int64_t prefetch_bytes, streamed_host_bytes

    cpdef int64_t block_bytes(self) noexcept


cdef Tuning tuning
