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
    cdef int64_t[12] traits  # all that decides its kind
    cdef int64_t kind


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Group:
    """Entries of one shape, between regions of the same two kinds. `starts` are the addresses of its blocks.

    Contiguous entries of several sizes are cut into blocks of one, so an entry's last block may overlap the
    one before it. A batch can have a group for each entry, so a group holds nothing large.
    """

    cdef Operand dst, src  # of some entry that follows the same streams
    cdef Layout* form  # with room for only one more axis
    cdef list fields, regions
    cdef tuple bases  # for each side, of all its regions, if it has several
    cdef Spans spans
    cdef int64_t[2] steps
    cdef int64_t index, count, entry_count, first_number, widest
    cdef Pair* starts

    def __dealloc__(self):
        PyMem_Free(self.form)
        PyMem_Free(self.starts)

    cdef Span add(self, Region region, const Layout* layout, int side) except *:
        """Returns the addresses that the side lies between."""
        cdef Span extent
        span(layout, side, &extent.low, &extent.high)
        widen(&self.spans.of[side], extent)
        cdef Region last = self.regions[side]
        self.regions[side] = region
        if last is not None and last is not region:
            self.bases = self.bases or (set(), set())
            if not self.bases[side]:
                (<set>self.bases[side]).add(last.extent.low + last.shift)
            (<set>self.bases[side]).add(region.extent.low + region.shift)
        return extent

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

    cdef Job prepared_job(self, int64_t first, int64_t count, stream, bint blocking, Transfer* transfer):
        cdef Job job = Job.__new__(Job)
        cdef Request request = Request.__new__(Request)
        request.dst, request.src = self.dst, self.src
        request.fields, request.is_part_of_batch = self.fields, True
        job.request, job.stream, job.spans = request, stream, self.spans
        job.dst_reliance = self.describe_side(&job.plan.dst, DST)
        job.src_reliance = self.describe_side(&job.plan.src, SRC)
        job.table.starts, job.table.is_cut = self.starts + first, self.count > self.entry_count
        job.table.steps = [self.steps[DST], self.steps[SRC]]
        job.table.must_look_up = [is_in_parts(&job.plan.dst), is_in_parts(&job.plan.src)]
        assign(&request.layout, self.form)
        cdef Conditions* conditions = &job.plan.conditions
        conditions.runs = min(stack_blocks(&request.layout, &job.table, count), self.entry_count)
        conditions.blocks = count
        try:
            find_order(&job.order, request, &job.plan.dst, &job.plan.src, stream)
            conditions.saves_nodes = job.order.capturing
            job.prepare(transfer, blocking)
        except UncapturableError as error:
            message, most = f"entry {self.first_number}: {error}", tuning.most_captured_calls
            if conditions.capturing and not conditions.kernels and conditions.runs > most:
                message += f"; without kernels, capture at most {most} separate blocks in one call"
            raise UncapturableError(message) from None
        return job

    cdef list describe_side(self, Memory* memory, int side):
        """Returns the list that `memory.seams` points to, if it is a new one."""
        memory[0] = (<Region>self.regions[side]).memory
        if self.bases is None or len(<set>self.bases[side]) <= 1 or memory.cpu_only:
            return None
        seams = sorted(self.bases[side])
        memory.seams = <void*>seams
        return seams


cdef Group _new_group(Operand dst, Operand src, const Layout* form):
    cdef Group group = Group.__new__(Group)
    group.dst, group.src, group.regions = dst, src, [None, None]
    group.form = <Layout*>_resize(NULL, <char*>&form.axes[form.ndim + 1] - <char*>form)
    assign(group.form, form)
    return group


cdef void* _resize(void* allocation, int64_t nbytes) except NULL:
    cdef void* resized = PyMem_Realloc(allocation, nbytes)
    if not resized:
        raise MemoryError(f"no {nbytes} bytes can be had for the table of entries")
    return resized
