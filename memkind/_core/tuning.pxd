cimport cython
from libc.stdint cimport int64_t


@cython.final
cdef class Tuning:
    cdef public int64_t threads, staging_bytes
    cdef public int64_t direct_pageable_bytes, narrow_row_bytes, many_narrow_rows, many_odd_rows
    cdef public int64_t few_calls, bytes_per_call, most_captured_calls, most_rows
    cdef public int64_t least_chunk_bytes, most_chunk_bytes, threaded_bytes, task_bytes


cdef Tuning tuning
