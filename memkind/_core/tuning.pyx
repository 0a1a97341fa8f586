"""The settings and thresholds that steer speed. No value of theirs changes a result."""

cimport cython


@cython.final
cdef class Tuning:
    """Thresholds come from benchmarks/ on an NVIDIA H100. Tests lower them to force each route."""

    def __cinit__(self):
        self.threads = 16  # at most; the CPU affinity may allow fewer
        self.staging_bytes = 64 << 20
        self.direct_pageable_bytes = 32 << 10  # up to here the runtime's own staging is as quick
        self.narrow_row_bytes = 64  # narrower rows cross the link far below its rate
        self.many_narrow_rows = 16384  # fewer do not repay packing
        self.many_odd_rows = 8  # Quirk.ODD_PITCH_SLOW
        self.few_calls = 4  # cheaper than any detour
        self.bytes_per_call = 128 << 10  # what a detour moves in the time of one runtime call
        self.most_captured_calls = 4096
        self.most_rows = 1 << 19  # Quirk.TALL_COPY_FAILS
        self.least_chunk_bytes = 512 << 10
        self.most_chunk_bytes = 8 << 20
        self.threaded_bytes = 256 << 10
        self.task_bytes = 64 << 10


tuning = Tuning()


def current():
    return tuning
