# The settings and thresholds that steer speed. No value of theirs changes a result.

cdef int64_t BLOCKS = 8  # that the pinned budget is divided into: enough for a few callers at once
cdef int64_t PAGE_BYTES = sysconf(_SC_PAGESIZE)


@cython.final
cdef class Tuning:
    """Thresholds follow from timings on an NVIDIA H100. Tests lower them to force each route."""

    def __cinit__(self):
        self.threads = 16  # at most; the CPU affinity may allow fewer
        self.staging_bytes = 64 << 20
        self.kernels = os.environ.get("MEMKIND_KERNELS") != "0"
        self.peer_copies = os.environ.get("MEMKIND_PEER_COPIES") != "0"

        self.taken_over_bytes = 2 << 20  # a library moves less than this before our threads have woken
        self.taken_over_threads = 3  # with two, CUDA's own staging is quicker for some transfers

        # The runtime's one pitched call is as quick as a launch until it has this many rows or bytes.
        self.kernel_rows = 4096
        self.kernel_bytes = 4 << 20
        self.bytes_per_link_call = 1 << 20  # calls that move this much keep the link busy without a kernel
        self.awaited_link_bytes = 16 << 10  # the CPU packs less than this sooner than a kernel finishes
        self.reordered_rows = 32768  # from here a staged array is reordered by the GPU, not the CPU
        self.most_launch_bytes = 1 << 30
        self.shared_launch_bytes = 512 << 10  # a launch takes longer than copying this much of a batch
        self.uploaded_table_bytes = 1 << 20  # a kernel that moves less reads its table across the link

        # The link moves rows, not bytes, at a fixed rate. Pinned rows repay packing if they are this narrow
        # and many, and lie closer together than a pitch at which the CPU would miss its cache on each.
        self.narrow_row_bytes = 16
        self.many_narrow_rows = 65536
        self.sparse_pitch = 256
        self.few_rows = 512  # are not worth packing, however narrow
        self.scratch_rows = 4096  # repay a second copy on the GPU, unless they are wide
        self.wide_row_bytes = 64
        self.many_odd_rows = 8  # Quirk.ODD_PITCH_SLOW

        self.few_calls = 4  # cheaper than any detour
        self.bytes_per_call = 128 << 10  # what a detour moves in the time of one runtime call
        self.most_captured_calls = 4096
        self.most_rows = MOST_ROWS

        self.chunks = 16  # aimed at, since the first and the last overlap with nothing
        self.least_chunk_bytes = 2 << 20
        self.most_chunk_bytes = 8 << 20
        self.threaded_bytes = 256 << 10
        self.task_bytes = 8 << 10  # at least; small tasks even out slow threads
        self.most_tasks = 256
        self.prefetch_bytes = 2048
        self.streamed_host_bytes = 32 << 20  # from here a copy on the host would only flush the cache

    cdef int64_t block_bytes(self) noexcept:
        """The size of a new block of staging memory."""
        if self.staging_bytes < PAGE_BYTES:  # nothing can be pinned, and pageable buffers need not be small
            return self.most_chunk_bytes
        return min(self.most_chunk_bytes, max(1, self.staging_bytes // BLOCKS // PAGE_BYTES) * PAGE_BYTES)


tuning = Tuning()


def current_tuning():
    return tuning
