# Turns the arguments of copy_blocks into a batch. A pool is an array whose first axis counts blocks.

cdef enum:
    MOST_COMPARED_POOLS = 256  # each with every other; more are left to the entries' own check


@cython.final
@cython.no_gc
cdef class Pools:
    """One pair of pools. The request's layout is that of their first blocks."""

    cdef Request request
    cdef object dst_index, src_index  # checked arrays
    cdef int64_t count
    cdef int64_t[2] steps, kinds
    cdef Address[2] starts  # as the CPU has them
    cdef Spans spans
    cdef Answer meet

    cdef int read_indices(self, dst_index, src_index, Pools last) except -1:
        """The last pair's serve again, if its pools are as long."""
        cdef Operand dst = self.request.dst, src = self.request.src
        if last is not None and (last.request.dst.lengths[0] == dst.lengths[0]
                                 and last.request.src.lengths[0] == src.lengths[0]):
            self.dst_index, self.src_index, self.count = last.dst_index, last.src_index, last.count
            return 0
        self.count = dst.lengths[0] if dst_index is None else len(dst_index)
        if self.count != (read := src.lengths[0] if src_index is None else len(src_index)):
            raise InvalidCopyError(
                f"{read} blocks would be read, but {self.count} written; make the numbers equal")
        if dst_index is not None or src_index is not None:
            self.count = min(self.count, dst.lengths[0] + 1)  # one too many is enough to find a repeat
            self.dst_index = indices_from(dst, dst_index, self.count)
            self.src_index = indices_from(src, src_index, self.count)
        return 0

    cdef int locate(self, Batch batch, Group group, Pools last) except -1:
        """Checks the two whole arrays, and adds their memory to the group."""
        cdef Layout[2] whole
        cdef Request request = self.request
        for side in range(2):
            operand = request.dst if side == DST else request.src
            self.steps[side] = step = operand.strides[0]
            assign(&whole[side], &request.layout)
            whole[side].axes[request.layout.ndim] = Axis(operand.lengths[0], [step, step])
            whole[side].ndim += 1
            region = batch.region_of(&whole[side], operand, side)
            self.spans.of[side] = group.add(region, &whole[side], side)
            self.starts[side], self.kinds[side] = whole[side].start[side], region.kind
        cdef int64_t nbytes = payload(&whole[DST])
        simplify(&whole[DST], DST)
        refuse_shared_bytes(&whole[DST], nbytes, request)
        self.meet = share_a_byte(&whole[DST], DST, &whole[SRC], SRC)
        if self.dst_index is None:
            return self.take_all()
        if last is None or last.dst_index is not self.dst_index:
            refuse_repeats(numbers_in(self.dst_index), self.count, request.dst.lengths[0])
        return 0

    cdef int take_all(self) except -1:
        """Without indices, the arrays count as one block. But if they may meet, blocks are checked better."""
        cdef Layout* layout = &self.request.layout
        if self.meet == YES and self.request.fields is None:
            raise InvalidCopyError("dst overlaps src, which no batch allows; use memkind.copy")
        if self.meet == NO:
            layout.axes[layout.ndim] = Axis(self.count, self.steps)
            layout.ndim, self.count = layout.ndim + 1, 1
        self.dst_index = self.src_index = np.arange(self.count, dtype=np.int64)
        return 0

    cdef bint is_like(self, Pools other) except -1:
        """Whether the blocks of both can be one group."""
        cdef Request own = self.request, theirs = other.request
        return (own.layout.width == theirs.layout.width and own.layout.ndim == theirs.layout.ndim
                and not memcmp(own.layout.axes, theirs.layout.axes, own.layout.ndim * sizeof(Axis))
                and not memcmp(self.kinds, other.kinds, sizeof(self.kinds)) and own.fields == theirs.fields
                and is_ordered_like(own.dst, theirs.dst) and is_ordered_like(own.src, theirs.src))

    cdef int write_starts(self, Pair* starts) except -1:
        cdef const int64_t* to = numbers_in(self.dst_index)
        cdef const int64_t* at = numbers_in(self.src_index)
        for number in range(self.count):
            starts[number][DST] = self.starts[DST] + to[number] * self.steps[DST]
            starts[number][SRC] = self.starts[SRC] + at[number] * self.steps[SRC]
        return 0

    cdef int add_entries(self, Batch batch, int64_t first_number) except -1:
        cdef const int64_t* to = numbers_in(self.dst_index)
        cdef const int64_t* at = numbers_in(self.src_index)
        for number in range(self.count):
            self.request.layout.start[DST] = self.starts[DST] + to[number] * self.steps[DST]
            self.request.layout.start[SRC] = self.starts[SRC] + at[number] * self.steps[SRC]
            batch.add(self.request, first_number + number)
            PyErr_CheckSignals()
        return 0


cdef object perform_blocks(dst, src, dst_index, src_index, object stream, bint blocking):
    cdef Pools pools, last = None
    cdef Group group = None
    cdef Batch batch = Batch(stream)
    cdef list found = []
    cdef int64_t number = 0
    cdef tuple lists = pools_from(dst, src)
    if lists is not None and dst_index is None and src_index is None:
        return perform_many(lists[DST], lists[SRC], None, stream, blocking)
    dst_index = None if dst_index is None else table_from("dst_index", dst_index)
    src_index = None if src_index is None else table_from("src_index", src_index)
    cdef tuple dsts = (dst,) if lists is None else lists[DST], srcs = (src,) if lists is None else lists[SRC]
    try:
        for number in range(len(dsts)):
            pools = Pools.__new__(Pools)
            pools.request = request = block_request(dsts[number], srcs[number], stream is None)
            pools.read_indices(dst_index, src_index, last)
            if pools.count and not request.empty:
                batch.hold(request)
                group = _new_group(request.dst, request.src, &request.layout) if group is None else group
                pools.locate(batch, group, last)
                found.append(last := pools)
    except (InvalidCopyError, TypeError) as error:
        if lists is not None and type(error) in (InvalidCopyError, TypeError):
            raise type(error)(f"pair {number}: {error}") from error.__cause__
        raise
    if found and (dst_index is None and src_index is None or not group.has_parts()) and _are_one_group(found):
        _add_as_one_group(batch, group, found)
    elif found:
        for number in range(len(found)):
            (<Pools>found[number]).add_entries(batch, number * last.count)
        batch.group_entries()
    return batch.run(blocking)


cdef bint _are_one_group(list found) except -1:
    """Whether the pairs are alike, and no destination meets another pool. Then no entry needs a check."""
    cdef Pools pools, other
    if len(found) > MOST_COMPARED_POOLS:
        return False
    for pools in found:
        if pools.meet != NO or not pools.is_like(found[0]):
            return False
        for other in found:
            if other is not pools and _meets(&other.spans, pools.spans.of[DST].low, pools.spans.of[DST].high):
                return False
    return True


cdef int _add_as_one_group(Batch batch, Group group, list found) except -1:
    cdef Pools pools = found[0]
    assign(group.form, &pools.request.layout)
    group.form.start, group.steps, group.fields = pools.starts, pools.steps, pools.request.fields
    group.make_room(len(found) * pools.count)
    for number in range(len(found)):
        (<Pools>found[number]).write_starts(group.starts + number * pools.count)
    group.entry_count, batch.nbytes = group.count, group.count * payload(group.form)
    batch.groups.append(group)
    return 0
