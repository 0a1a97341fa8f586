# Many copies in one call. The entries are checked as a whole, and those that are alike become one job.

cdef enum:
    REMEMBERED_REGIONS = 4096
    SIZE_CLASS_BITS = 4  # the sizes of contiguous entries that are alike lie within this many doublings
    LONG_ENTRY_BYTES = 1 << 20  # from here, they must be equal
    PREPARED_GROUPS = 256  # whose jobs exist at one time, since a job is large


@cython.final
@cython.no_gc
cdef class Batch:
    """`regions` are sorted by address. `kept` must live until the copies are done.

    `kinds` has a region of each kind, and `orderings` an operand for each way to follow streams.
    """

    cdef object stream, note_write
    cdef Request last_request
    cdef list groups, regions, recent, kept, reliances, written
    cdef dict groups_by_key, kinds, orderings, lists
    cdef object groups_per_shape
    cdef Group last_group
    cdef Entry* entries
    cdef int64_t count, room, nbytes

    def __init__(self, stream):
        self.stream, self.groups_by_key, self.kinds, self.recent = stream, {}, {}, [None, None]
        self.orderings, self.lists = {}, {}
        self.groups, self.regions, self.kept, self.reliances, self.written = [], [], [], [], []

    def __dealloc__(self):
        PyMem_Free(self.entries)

    cdef int hold(self, Request request) except -1:
        cdef Operand dst = request.dst, src = request.src
        if not request.empty and (dst.owner is not None or src.owner is not None):
            self.kept.append((dst.owner, dst.export, dst.stream, src.owner, src.export, src.stream))
            if dst.note_write is not None:
                self.note_write = dst.note_write  # only PyTorch has one
                self.written.append(dst.owner)
        return 0

    cdef Region region_of(self, Layout* layout, Operand operand, int side):
        """Asks the runtime only about memory that is new to it. An alias becomes its host address."""
        cdef Span extent
        cdef Address start = layout.start[side]
        cdef Region region = self.recent[side]
        if span(layout, side, &extent.low, &extent.high):
            if not _holds(region, extent) and (place := self.regions_up_to(extent.low)):
                region = self.regions[place - 1]
            if _holds(region, extent):
                layout.start[side] += region.shift
                self.recent[side] = region
                return region
        region = Region.__new__(Region)
        cdef Memory* memory = &region.memory
        region.reliance = locate_side(memory, &extent, layout, operand, side)
        region.shift = layout.start[side] - start
        has_seams = type(region.reliance) is list
        region.traits = [
            <size_t>memory.runtime, memory.type, memory.device, memory.context, memory.from_hsa,
            memory.cpu_only, memory.same_gpu_only, memory.is_virtual, memory.is_lent, memory.needs_kernel,
            <size_t><void*>region.reliance if has_seams else 0,
            memory.device_address - memory.host_address if memory.type == PINNED else 0]
        region.kind = len(self.kinds)
        cdef Region alike = self.recent[side]
        if alike is None or memcmp(alike.traits, region.traits, sizeof(region.traits)):
            alike = self.kinds.setdefault((<char*>region.traits)[:sizeof(region.traits)], region)
        if memory.type == PAGEABLE:
            return alike
        region.kind = alike.kind
        if region.reliance is not None:
            self.reliances.append(region.reliance)
        if not (memory.cpu_only or memory.read_only or has_seams):
            region.extent, self.recent[side] = Span(memory.base, memory.base + memory.size), region
            if len(self.regions) < REMEMBERED_REGIONS:
                self.regions.insert(self.regions_up_to(memory.base), region)
        return region

    cdef Py_ssize_t regions_up_to(self, Address address) noexcept:
        cdef Py_ssize_t low = 0, high = len(self.regions), middle
        while low < high:
            middle = (low + high) // 2
            if (<Region>self.regions[middle]).extent.low <= address:
                low = middle + 1
            else:
                high = middle
        return low

    cdef int add(self, Request request, int64_t number) except -1:
        cdef Layout layout
        if request.fields is not None and request is not self.last_request:
            request.fields = separate_runs(request.fields)
        for run in request.fields or (None,):
            assign(&layout, &request.layout)
            if run is not None:
                select_field(&layout, run)
            if layout.ndim:
                nbytes = payload(&layout)
                simplify(&layout, DST)
                if request is not self.last_request:
                    refuse_shared_bytes(&layout, nbytes, request)
            self.add_layout(request, &layout, number)
        return 0

    cdef int add_layout(self, Request request, Layout* layout, int64_t number) except -1:
        cdef Region dst = self.region_of(layout, request.dst, DST)
        cdef Region src = self.region_of(layout, request.src, SRC)
        cdef Group group = self.last_group
        if (group is None or request is not self.last_request or request.fields is not None
                or (<Region>group.regions[DST]).kind != dst.kind
                or (<Region>group.regions[SRC]).kind != src.kind
                or not layout.ndim and _size_class(layout.width) != _size_class(group.form.width)):
            group = self.group_for(request, layout, dst, src, number)
            self.last_group, self.last_request = group, request
        group.add(dst, layout, DST)
        group.add(src, layout, SRC)
        return self.append(group, layout.start[DST], layout.start[SRC], layout.width, payload(layout), number)

    cdef inline bint add_like_last(self, Address dst, Address src, int64_t width, int64_t number) except -1:
        """The short way for a table of addresses. False unless the entry is in the last one's regions."""
        cdef Group group = self.last_group
        if group is None or width <= 0 or _size_class(width) != _size_class(group.form.width):
            return False
        cdef const Span* to = &(<Region>group.regions[DST]).extent
        cdef const Span* at = &(<Region>group.regions[SRC]).extent
        if not (to.low <= dst <= to.high - width and at.low <= src <= at.high - width):
            return False
        dst, src = dst + (<Region>group.regions[DST]).shift, src + (<Region>group.regions[SRC]).shift
        widen(&group.spans.of[DST], Span(dst, dst + width))
        widen(&group.spans.of[SRC], Span(src, src + width))
        self.append(group, dst, src, width, width, number)
        return True

    cdef inline int append(self, Group group, Address dst, Address src, int64_t width, int64_t nbytes,
                           int64_t number) except -1:
        if self.count == self.room:
            self.make_room(2 * self.room + 8)
        self.entries[self.count] = Entry([dst, src], width, number, group.index, group.form)
        self.count, self.nbytes = self.count + 1, self.nbytes + nbytes
        group.form.width, group.widest = min(group.form.width, width), max(group.widest, width)
        return 0

    cdef int make_room(self, int64_t room) except -1:
        self.entries, self.room = <Entry*>_resize(self.entries, room * sizeof(Entry)), room
        return 0

    cdef Group group_for(self, Request request, const Layout* layout, Region dst, Region src, int64_t number):
        cdef int64_t size = layout.width if layout.ndim else _size_class(layout.width)
        cdef bytes axes = (<char*>layout.axes)[:layout.ndim * sizeof(Axis)]
        to = self.orderings.setdefault(_ordering_of(request.dst), request.dst)
        at = self.orderings.setdefault(_ordering_of(request.src), request.src)
        cdef tuple key = (size, axes, dst.kind, src.kind, to, at)
        cdef Group group = self.groups_by_key.get(key)
        if group is None:
            group = self.groups_by_key[key] = _new_group(to, at, layout)
            group.index, group.first_number = len(self.groups), number
            self.groups.append(group)
        return group

    cdef int group_entries(self) except -1:
        """Checks the entries against one another, and lists the blocks of each group."""
        cdef Group group
        cdef Entry entry
        cdef int64_t offset, last
        refuse_collisions(self.entries, self.count)
        for group in self.groups:
            group.choose_width()
        for entry in self.entries[:self.count]:
            group = <Group>self.groups[entry.group]
            group.entry_count += 1
            group.count += 1 if entry.width == group.form.width else (entry.width - 1) // group.form.width + 1
        for group in self.groups:
            group.make_room(group.count)
            group.count = 0
            group.steps[DST] = group.steps[SRC] = 0 if group.form.ndim else group.form.width
        for entry in self.entries[:self.count]:
            group = <Group>self.groups[entry.group]
            last = entry.width - group.form.width
            for offset from 0 <= offset < entry.width by group.form.width:
                for side in range(2):
                    group.starts[group.count][side] = entry.start[side] + min(offset, last)
                group.count += 1
        return 0

    cdef list prepare(self, int64_t first_group, bint blocking):
        """The jobs of the next groups. All that can be refused of those has then been."""
        cdef Transfer transfer
        cdef Group group
        cdef Job job
        cdef int64_t first, most
        cdef list jobs = []
        cdef dict leaders = {}
        for place in range(first_group, min(first_group + PREPARED_GROUPS, len(self.groups))):
            group = self.groups[place]
            most = most_stacked(group.form)
            for first from 0 <= first < group.count by most:
                job = group.prepared_job(first, min(most, group.count - first), self.stream, blocking,
                                         &transfer)
                job.shelves, job.lists = self.kept, self.lists
                if len(self.groups) > 1 and can_share(job, &transfer):
                    job.is_listed = job.order.capturing and self.is_common(group) and fits_list(job)
                    if not job.is_listed and join_bundle(job, &transfer, leaders):
                        continue
                jobs.append(job)
        return jobs

    cdef bint is_common(self, Group group) except -1:
        """Whether so many groups have its shape that a list takes fewer launches than bundles would."""
        if self.groups_per_shape is None:
            self.groups_per_shape = Counter([shape_of((<Group>each).form) for each in self.groups])
        return len(self.groups_per_shape) == 1 or self.groups_per_shape[shape_of(group.form)] > KERNEL_PARTS

    cdef object run(self, bint blocking):
        cdef Spans spans
        cdef Job job, last = None
        cdef int64_t first
        cdef Pending pending = None if blocking else Pending.__new__(Pending)
        cdef list jobs = self.prepare(0, blocking), logged = [] if is_logging() else None
        for first in range(PREPARED_GROUPS, len(self.groups), PREPARED_GROUPS):  # before any byte moves
            self.prepare(first, blocking)
            PyErr_CheckSignals()
        if self.written:
            self.note_write(self.written)
        memset(&spans, 0, sizeof(spans))
        for group in self.groups:
            widen(&spans.of[DST], (<Group>group).spans.of[DST])
            widen(&spans.of[SRC], (<Group>group).spans.of[SRC])
        reap(False)
        try:
            for first in range(0, len(self.groups), PREPARED_GROUPS):
                for job in self.prepare(first, blocking) if first else jobs:
                    if last is not None and not (
                            last.plan.conditions.blocking == job.plan.conditions.blocking
                            and pass_on(&last.order, &job.order)):
                        self.finish(last, &spans, pending)
                    last = job
                    _run_job(job)
                    if logged is not None:
                        logged.append(job)
            send_lists(self.lists)
            if last is not None:
                self.finish(last, &spans, pending)
        finally:  # after an error or an interrupt too, since the operands may be freed next
            if last is not None:
                wait_for_own_work(&last.order)
        if blocking:
            reap(True)
        count_bytes(self.nbytes)
        if logged:
            log_copy(logged, self.nbytes)
        return pending

    cdef int finish(self, Job job, const Spans* spans, Pending pending) except -1:
        if not job.plan.conditions.blocking:
            hand_over(&job.order, spans, self.stream, self.kept, self.reliances, pending)
        return wait_for_own_work(&job.order)


cdef int _run_job(Job job) except -1:
    cdef Transfer transfer
    PyErr_CheckSignals()
    if job.bundle is not None:
        return run_bundle(job)
    if job.is_listed:
        return run_listed(job)
    job.plan_again(&transfer, 0)
    return job.run(&transfer)


cdef inline bint _holds(Region region, Span extent) noexcept:
    return region is not None and region.extent.low <= extent.low and extent.high <= region.extent.high


cdef inline int64_t _size_class(int64_t nbytes) noexcept:
    cdef int found = 0
    if nbytes >= LONG_ENTRY_BYTES:
        return nbytes
    while nbytes := nbytes >> SIZE_CLASS_BITS:
        found += 1
    return found


cdef tuple _ordering_of(Operand operand):
    """All that decides which stream an operand's copy must follow."""
    is_fixed = operand.stream is not None and operand.stream_on is None
    stream = stream_handle(operand.stream) if is_fixed else None
    return stream, operand.stream_on, operand.device, operand.is_gpu_array, operand.must_complete


cdef inline bint is_ordered_like(Operand one, Operand other) except -1:
    """Quicker than comparing what `_ordering_of` gives, and never more lenient."""
    return (one.stream is other.stream and one.stream_on is other.stream_on and one.device == other.device
            and one.is_gpu_array == other.is_gpu_array and one.must_complete == other.must_complete)
