# One copy between two memories: where its operands are, and the running of its steps.

cdef object locate_side(Memory* memory, Span* extent, Layout* layout, Operand operand, int side):
    """Returns what must be held while `memory` is in use. An alias becomes its host address."""
    cdef Address low = 0, high = 0, shift
    if not span(layout, side, &low, &high):
        raise InvalidCopyError(
            f"{operand.name} starts at {layout.start[side]:#x} and reaches null or overflows the address "
            "space; check its address, sizes and strides")
    reliance = locate_range(memory, operand.name, low, high, operand.is_bare, operand.is_host_array)
    if is_stand_in(high):
        raise InvalidCopyError(f"{operand.name} reaches {high:#x}, where no memory lies; check its strides")
    shift = memory.host_address - low if memory.type == PINNED else 0
    layout.start[side] += shift
    extent[0] = Span(low + shift, high + shift)
    if memory.type == PINNED:
        reliance = (rely_on_registration(memory, low) if reliance is None
                    else rely_on_parts(memory, low, reliance))
    if side == DST and (memory.read_only or (memory.type == PAGEABLE or memory.cpu_only) and not (
            operand.is_known_writable or is_writable(low) and is_writable(high - 1))):
        raise InvalidCopyError(
            f"dst covers {high - low} bytes from {low:#x}, which is read-only memory; pass writable memory")
    return reliance


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Job:
    """One call, or one part of a batch, and all that it holds.

    `slots` are the blocks of the transfer that is running. `shelves` and `lists` are its batch's: the former
    keeps the tables that kernels read, and the latter gathers the blocks that are captured.
    """

    cdef Request request
    cdef object stream, dst_reliance, src_reliance
    cdef Block snapshot
    cdef list slots, shelves
    cdef dict lists
    cdef Spans spans
    cdef Table table
    cdef Order order
    cdef Plan plan
    cdef Address[2] alias_offsets  # from each operand's address to the one that a kernel uses
    cdef bint only_plans, would_load, is_listed
    cdef list bundle  # the jobs that share its launch

    def __cinit__(self):
        self.plan.conditions.kernels = tuning.kernels

    cdef int prepare(self, Transfer* first, bint blocking) except -1:
        """After this, everything that can be refused has been, and no byte has moved."""
        cdef Transfer later
        cdef Conditions* conditions = &self.plan.conditions
        conditions.blocking = blocking or self.request.dst.must_complete or self.request.src.must_complete
        conditions.capturing = self.order.capturing
        conditions.peers = _are_peers(&self.plan.dst, &self.plan.src)
        conditions.stream_runtime = self.order.streams[0].runtime
        conditions.stream_device = self.order.streams[0].device
        if self.order.capturing and not (<Runtime>conditions.stream_runtime).needs.captures_kernels:
            conditions.kernels = False
        for number in range(self.order.count):
            stream = &self.order.streams[number]
            if stream.handle == PER_THREAD_STREAM and not (<Runtime>stream.runtime).needs.launches_per_thread:
                conditions.kernels = False
        make_plan(&self.plan, first, self.request)
        if self.plan.wants_pairs and find_pairs(
                &self.plan.pairs, stream_on(&self.order, &self.plan.dst if self.plan.dst.gpu_only else NULL)):
            make_plan(&self.plan, first, self.request)
        for index in range(self.plan.transfer_count):
            if index:
                plan_transfer(&later, &self.plan, self.request, index)
            admit(&self.order, &later if index else first, conditions.blocking)
            if not self.has_kernels(&later if index else first):
                return self.prepare(first, blocking)
        return 0

    cdef bint has_kernels(self, const Transfer* transfer) except -1:
        """Readies those that a transfer uses. If that fails, the job does without from then on."""
        cdef const Step* step
        for number in range(transfer.step_count):
            step = &transfer.steps[number]
            if step.action == KERNEL and not self.can_launch(step, stream_on(&self.order, step.gpu)):
                self.plan.conditions.kernels = False
                return False
        return True

    cdef bint can_launch(self, const Step* step, const Stream* stream) except -1:
        if (step.dst == &self.plan.dst and not self.find_alias(step.dst, DST, stream)
                or step.src == &self.plan.src and not self.find_alias(step.src, SRC, stream)):
            return False
        state = context_of(stream).kernels.state
        self.would_load |= state in (UNTRIED, LOADING)
        if self.only_plans or state == READY:
            return state != FAILED
        return kernels_are_ready(stream, self.order.capturing)

    cdef bint find_alias(self, const Memory* memory, int side, const Stream* stream) except -1:
        """Each part must be in reach, since access is granted chunk by chunk."""
        cdef Span extent = self.spans.of[side]
        cdef Runtime runtime = <Runtime>stream.runtime
        cdef Address alias, address
        cdef bint writes = side == DST, shares_offset = is_stand_in(self.request.layout.start[side])
        if memory.type == DEVICE and memory.context == stream.context:
            return True
        alias = runtime.kernel_address(stream.context, extent.low, memory.type, writes)
        self.alias_offsets[side] = alias - extent.low
        for address in <list>memory.seams if memory.seams and alias else ():
            alias = runtime.kernel_address(stream.context, address, memory.type, writes)
            if not alias or shares_offset and alias - address != self.alias_offsets[side]:
                return False
        return alias and (
            memory.type != DEVICE or runtime.kernel_address(stream.context, extent.high - 1, DEVICE, writes))

    cdef int run(self, Transfer* transfer) except -1:
        """The caller then waits for the work, or hands it over."""
        while self.plan.snapshot.nbytes and self.snapshot is None:
            self.snapshot = take_block(&self.plan.snapshot, &self.order, &self.plan.conditions)
            if self.snapshot is None:
                self.prepare(transfer, self.plan.conditions.blocking)
        for index in range(self.plan.transfer_count):
            if index:
                PyErr_CheckSignals()
                self.plan_again(transfer, index)
            while not self.take_slots(transfer):
                self.plan_again(transfer, index)
            self.run_transfer(transfer)
        return 0 if self.snapshot is None else keep_blocks([self.snapshot])

    cdef int plan_again(self, Transfer* transfer, Py_ssize_t index) except -1:
        plan_transfer(transfer, &self.plan, self.request, index)
        return 0 if self.has_kernels(transfer) else plan_transfer(transfer, &self.plan, self.request, index)

    cdef object what_to_keep(self):
        cdef Operand dst = self.request.dst, src = self.request.src
        if dst.owner is src.owner is None:
            return None
        return dst.owner, dst.export, dst.stream, src.owner, src.export, src.stream

    cdef bint take_slots(self, const Transfer* transfer) except -1:
        """If a block cannot be had, the plan's conditions then say why."""
        if transfer.buffer_count:
            self.slots = []
        for number in range(transfer.buffer_count):
            for _ in range(transfer.buffers[number].slots):
                block = take_block(&transfer.buffers[number], &self.order, &self.plan.conditions)
                if block is None:
                    keep_blocks(self.slots)
                    return False
                self.slots.append(block)
        return True

    cdef int run_transfer(self, const Transfer* transfer) except -1:
        """Should the last wait fail, the blocks are not kept but freed with the job."""
        cdef int64_t turn, chunk
        if transfer.waits_first:
            wait_for_earlier_work(&self.order)
        try:
            for turn in range(transfer.chunks.count + transfer.lag):
                if turn:
                    PyErr_CheckSignals()
                for number in range(transfer.step_count):
                    chunk = turn - transfer.steps[number].lag
                    if 0 <= chunk < transfer.chunks.count:
                        self.run_step(transfer, &transfer.steps[number], chunk)
        finally:
            if transfer.waits:
                wait_for_own_work(&self.order)
            keep_blocks(self.slots)
        return 0

    cdef int run_step(self, const Transfer* transfer, const Step* step, int64_t chunk) except -1:
        cdef Layout layout
        cdef Block dst = self.block_at(step.dst, transfer.dst, chunk)
        if step.action == WAIT:
            return dst.wait_for_user()
        cdef Block src = self.block_at(step.src, transfer.src, chunk)
        step_layout(&layout, transfer, step, chunk)
        layout.start[DST] += 0 if dst is None else dst.address
        layout.start[SRC] += 0 if src is None else src.address
        if step.action == CPU_COPY:
            copy_on_cpu(&layout, step.bypasses_cache, &self.table)
            return 0
        cdef Stream* stream = stream_on(&self.order, step.gpu)
        if not is_on_stream(step.action):
            return self.make_calls(&layout, step, stream)
        if step.action == KERNEL:
            layout.start[DST] += 0 if dst is None else dst.alias_offset(stream)
            layout.start[SRC] += 0 if src is None else src.alias_offset(stream)
        join(&self.order, stream)
        self.make_calls(&layout, step, stream)
        if dst is not None:
            dst.note_user(stream, (<Buffer*>step.dst).slots > 1)
        if src is not None:
            src.note_user(stream, (<Buffer*>step.src).slots > 1)
        return 0

    cdef inline Block block_at(self, const Memory* place, const Memory* side, int64_t chunk):
        """The block that a step's addresses count from; None for an operand."""
        if place == side:
            return self.snapshot if place == &self.plan.snapshot.memory else None
        return self.slots[(<Buffer*>place).first_slot + chunk % (<Buffer*>place).slots]

    cdef int make_calls(self, Layout* layout, const Step* step, Stream* stream) except -1:
        cdef Layout part
        cdef int64_t done = 0
        if step.action == QUEUED_CPU_COPY:
            return queue_pattern(layout, step.bypasses_cache, stream)
        while halve(layout, &part, step):
            self.make_calls(&part, step, stream)
        if step.action == KERNEL:
            return self.launch(layout, step, stream)
        if not has_stand_ins(layout):
            return _copy_boxes(layout, step, stream, self.plan.conditions.refusals != 0)
        while next_run(&part, layout, &self.table, &done):
            self.make_calls(&part, step, stream)
            PyErr_CheckSignals()
        return 0

    cdef int launch(self, Layout* layout, const Step* step, Stream* stream) except -1:
        """Scattered blocks go by tables; but in lists if a graph must keep them, or no table can be had."""
        cdef Launch launch
        cdef Layout part
        cdef Address[2] offsets
        cdef int64_t done = 0
        layout.start[DST] += self.alias_offset(layout, step.dst, DST, stream)
        layout.start[SRC] += self.alias_offset(layout, step.src, SRC, stream)
        if step.cycle:
            return context_of(stream).kernels.launch_fill(stream, layout, step.cycle)
        if not has_stand_ins(layout):
            find_launch(&launch, layout, step.lead)
            return context_of(stream).kernels.launch(stream, &launch, 0)
        for side in range(2):
            offsets[side] = self.alias_offsets[side] if is_stand_in(layout.start[side]) else 0
        cdef dict lists = self.lists if self.order.capturing else {}
        while next_blocks(&part, layout, most_table_rows(), &done):
            if self.order.capturing or not launch_with_table(
                    &part, step.lead, &self.table, offsets, self.shelves, &self.order, stream):
                list_blocks(lists, &part, pop_blocks(&part), step.lead, &self.table, offsets, stream)
        return 0 if self.order.capturing else send_lists(lists)

    cdef Address alias_offset(self, const Layout* layout, const Memory* memory, int side,
                              const Stream* stream) except? -1:
        """Of an operand's bytes in `layout`, which crosses no seam. A table includes that of stand-ins."""
        if memory != (&self.plan.dst if side == DST else &self.plan.src) or is_stand_in(layout.start[side]):
            return 0
        if not is_in_parts(memory):
            return self.alias_offsets[side]
        cdef Address start = layout.start[side]
        if alias := (<Runtime>stream.runtime).kernel_address(stream.context, start, PINNED, side == DST):
            return alias - start
        raise KernelError(f"GPU {stream.device} cannot reach pinned memory")


cdef int _copy_boxes(const Layout* layout, const Step* step, const Stream* stream,
                     bint cannot_pin) except -1:
    cdef Boxes boxes
    cdef Box box
    cdef int manner = WITHOUT_GIL | ALONE * cannot_pin  # Quirk.UPLOAD_WITHOUT_MEMORY_ABORTS
    find_boxes(&boxes, layout, step)
    for index in range(boxes.count):
        if index:
            PyErr_CheckSignals()
        box_at(&box, &boxes, index)
        if step.action == RUNTIME_COPY:
            (<Runtime>stream.runtime).copy(stream.context, stream.handle, &box, step.kind, manner)
        else:
            (<Runtime>stream.runtime).copy_through_hsa(&box)
    return 0


cdef bint _are_peers(const Memory* dst, const Memory* src) except -1:
    cdef int possible = 0
    if (dst.gpu_only and src.gpu_only and dst.runtime == src.runtime and dst.device != src.device
            and tuning.peer_copies):
        runtime = <Runtime>src.runtime
        runtime.call(runtime.context_of(src.device, src.context), WITH_GIL, runtime.api.can_access_peer,
                     <Word>&possible, src.device, dst.device)
    return possible != 0
