# The entries of a batch that are alike, and the jobs that copy them.

cdef enum:
    CUTS = 8
    LEAST_CUT_BYTES = 4096


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Region:
    """The memory that an entry lies in. Entries in regions of one `kind` can share a job."""

    cdef Memory memory
    cdef Span extent  # by the addresses that the entries give
    cdef Address shift  # from those to the host's
    cdef object reliance
    cdef int64_t kind


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Group:
    """Entries of one shape, between regions of the same two kinds. `starts` are the addresses of its blocks.

    Contiguous entries of several sizes are cut into blocks of one, so an entry's last block may overlap the
    one before it.
    """

    cdef Request request
    cdef Layout form
    cdef list fields, regions
    cdef tuple bases  # for each side, of all its regions
    cdef Spans spans
    cdef int64_t[2] steps
    cdef int64_t index, count, first_number, widest
    cdef Pair* starts

    def __dealloc__(self):
        PyMem_Free(self.starts)

    cdef int add(self, Region region, const Layout* layout, int side) except -1:
        cdef Span extent
        span(layout, side, &extent.low, &extent.high)
        widen(&self.spans.of[side], extent)
        if self.regions[side] is not region:
            self.regions[side] = region
            (<set>self.bases[side]).add(region.extent.low + region.shift)
        return 0

    cdef void choose_width(self) noexcept:
        """The shortest entry's. If even that is long, a part of it, so that fewer bytes are copied twice."""
        if CUTS * LEAST_CUT_BYTES <= self.form.width < self.widest:
            self.form.width = self.form.width // CUTS & -LEAST_CUT_BYTES

    cdef bint has_parts(self) noexcept:
        return any([is_in_parts(&(<Region>region).memory) for region in self.regions])

    cdef int make_room(self, int64_t count) except -1:
        self.starts = <Pair*>_resize(self.starts, count * sizeof(self.starts[0]))
        self.count = count
        return 0

    cdef Job job_for(self, int64_t first, int64_t count, object stream):
        cdef Job job = Job.__new__(Job)
        cdef Request request = Request.__new__(Request)
        request.dst, request.src = self.request.dst, self.request.src
        request.fields, request.is_part_of_batch = self.fields, True
        job.request, job.stream, job.spans, job.shelves = request, stream, self.spans, []
        job.dst_reliance = self.describe_side(&job.plan.dst, DST)
        job.src_reliance = self.describe_side(&job.plan.src, SRC)
        job.table.starts = self.starts + first
        job.table.steps = [self.steps[DST], self.steps[SRC]]
        job.table.must_look_up = [is_in_parts(&job.plan.dst), is_in_parts(&job.plan.src)]
        assign(&request.layout, &self.form)
        runs = stack_blocks(&request.layout, &job.table, count)
        job.plan.conditions.blocks_per_run = count // runs
        find_order(&job.order, request, &job.plan.dst, &job.plan.src, stream)
        if job.order.capturing and runs > tuning.most_captured_calls:
            raise UncapturableError(
                f"the stream is being captured, and {runs} separate blocks are too many for a graph; "
                f"capture at most {tuning.most_captured_calls} in one call")
        return job

    cdef list describe_side(self, Memory* memory, int side):
        """Returns the list that `memory.seams` points to, if it is a new one."""
        memory[0] = (<Region>self.regions[side]).memory
        if len(<set>self.bases[side]) == 1 or memory.type == PAGEABLE or memory.cpu_only:
            return None
        seams = sorted(self.bases[side])
        memory.seams = <void*>seams
        return seams


cdef Group _new_group(Request request, const Layout* form):
    cdef Group group = Group.__new__(Group)
    group.request, group.regions, group.bases = request, [None, None], (set(), set())
    assign(&group.form, form)
    return group


cdef void* _resize(void* allocation, int64_t nbytes) except NULL:
    cdef void* resized = PyMem_Realloc(allocation, nbytes)
    if not resized:
        raise MemoryError(f"no {nbytes} bytes can be had for the table of entries")
    return resized
