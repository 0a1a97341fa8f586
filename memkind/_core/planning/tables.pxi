# Many blocks of one shape, as one layout that every route can plan for.
#
# The blocks lie anywhere, so the layout gives them stand-in addresses that are evenly spaced along its
# outermost axis. Only a step that touches an operand looks the real ones up in the table.

cdef int64_t BLOCK_SPACING = <int64_t>1 << BLOCK_BITS


cdef int64_t most_stacked(const Layout* block) noexcept:
    """How many such blocks one layout can hold."""
    cdef Address low = 0, high = 0
    for side in range(2):
        span(block, side, &low, &high)
        if high - low > BLOCK_SPACING // 4:
            return 1
    return MOST_BLOCKS


cdef int64_t stack_blocks(Layout* layout, Table* table, int64_t count) noexcept:
    """Gives one block's layout an axis for all, and returns how many runs they form.

    A side whose blocks are evenly spaced needs no stand-ins.
    """
    cdef const Pair* starts = table.starts
    cdef int64_t block, dst_step, src_step, first, stride, runs = 1
    cdef int64_t dst_run = table.steps[DST], src_run = table.steps[SRC]
    cdef int64_t some_dst = 0, some_src = 0, every_dst = -1, every_src = -1  # bits set in some or every step
    for block in range(1, count):
        dst_step = starts[block][DST] - starts[block - 1][DST]
        src_step = starts[block][SRC] - starts[block - 1][SRC]
        runs += (dst_step ^ dst_run | src_step ^ src_run) != 0
        some_dst, every_dst = some_dst | dst_step, every_dst & dst_step
        some_src, every_src = some_src | src_step, every_src & src_step
    for side in range(2):
        first, stride = starts[0][side], some_dst if side == DST else some_src
        if count > 1 and (stride != (every_dst if side == DST else every_src) or table.must_look_up[side]
                          or 0 < llabs(stride) < layout.width):
            stride |= WIDEST_ITEM  # the stand-ins are aligned just as the real addresses are
            first = (<int64_t>1 << STAND_IN_BIT) + BLOCK_SPACING // 2 + first % WIDEST_ITEM
            stride = BLOCK_SPACING + (stride & -stride)
        layout.start[side] = table.first[side] = first
        layout.axes[layout.ndim].stride[side] = table.stride[side] = stride
    layout.axes[layout.ndim].length = count
    layout.ndim += 1
    return runs if has_stand_ins(layout) else 1


cdef void write_shifts(Pair* shifts, const Table* table, int64_t first, int64_t count,
                       const Address* offsets) noexcept:
    """For some blocks, what a kernel adds to their stand-ins to get their addresses plus `offsets`."""
    cdef const Pair* starts = table.starts + first
    cdef int64_t block, dst_stride = table.stride[DST], src_stride = table.stride[SRC]
    cdef Address dst = table.first[DST] + first * dst_stride - offsets[DST]
    cdef Address src = table.first[SRC] + first * src_stride - offsets[SRC]
    for block in range(count):
        shifts[block][DST], shifts[block][SRC] = starts[block][DST] - dst, starts[block][SRC] - src
        dst, src = dst + dst_stride, src + src_stride


cdef inline bint _counts_blocks(const Layout* layout, int axis) noexcept nogil:
    cdef int side = DST if is_stand_in(layout.start[DST]) else SRC
    return is_stand_in(layout.start[side]) and llabs(layout.axes[axis].stride[side]) >= BLOCK_SPACING


cdef int64_t blocks_in(const Layout* layout, int64_t* lowest) noexcept:
    """How many blocks a layout with stand-ins covers, and the number of the lowest."""
    cdef int side = DST if is_stand_in(layout.start[DST]) else SRC, axis = _block_axis(layout)
    cdef Axis blocks = ONCE if axis < 0 else layout.axes[axis]
    lowest[0] = _block_of(layout.start[side] + min(0, (blocks.length - 1) * blocks.stride[side]))
    return blocks.length


cdef inline int64_t _block_of(Address stand_in) noexcept nogil:
    return stand_in >> BLOCK_BITS & MOST_BLOCKS - 1


cdef int _block_axis(const Layout* layout) noexcept nogil:
    """-1 if the layout lies within one block, or has no stand-ins."""
    for axis in range(layout.ndim):
        if _counts_blocks(layout, axis):
            return axis
    return -1


cdef bint next_blocks(Layout* part, const Layout* layout, int64_t most, int64_t* done) noexcept:
    """The next `most` blocks or fewer, after the `done` ones. False if there are no more."""
    cdef int axis = _block_axis(layout)
    if done[0] >= (1 if axis < 0 else layout.axes[axis].length):
        return False
    assign(part, layout)
    if axis >= 0:
        narrow(part, axis, done[0], most)
    done[0] += most
    return True


cdef Axis pop_blocks(Layout* layout) noexcept:
    """Leaves the layout of the first block."""
    return _pop(layout, _block_axis(layout))


cdef inline bint _continues(int64_t dst_skip, int64_t src_skip, int64_t length, int64_t more) noexcept nogil:
    """Whether `more` bytes, this far from the start of a contiguous copy of `length`, only lengthen it."""
    return dst_skip == src_skip and 0 < dst_skip <= length <= dst_skip + more


cdef bint next_run(Layout* run, const Layout* layout, const Table* table, int64_t* done) noexcept nogil:
    """The real layout of the next adjacent blocks, after the `done` ones. False if there are no more."""
    cdef int axis = _block_axis(layout)
    cdef Axis blocks = ONCE if axis < 0 else layout.axes[axis]
    cdef Axis found = Axis(1, blocks.stride)
    if done[0] == blocks.length:
        return False
    assign(run, layout)
    for side in range(2):
        run.start[side] = real_start(layout, &blocks, table, side, done[0])
        if is_stand_in(layout.start[side]):
            found.stride[side] = table.steps[side] if blocks.stride[side] > 0 else -table.steps[side]
    while done[0] + found.length < blocks.length and (
            real_start(layout, &blocks, table, DST, done[0] + found.length)
            == run.start[DST] + found.length * found.stride[DST]
            and real_start(layout, &blocks, table, SRC, done[0] + found.length)
            == run.start[SRC] + found.length * found.stride[SRC]):
        found.length += 1
    done[0] += found.length
    if axis >= 0:
        run.axes[axis] = found
    simplify(run, DST)
    while table.is_cut and not run.ndim and layout.ndim == 1 and done[0] < blocks.length:
        skip = real_start(layout, &blocks, table, DST, done[0]) - run.start[DST]
        if not _continues(skip, real_start(layout, &blocks, table, SRC, done[0]) - run.start[SRC], run.width,
                          layout.width):
            break
        run.width, done[0] = skip + layout.width, done[0] + 1
    return True


cdef inline Address real_start(const Layout* layout, const Axis* blocks, const Table* table, int side,
                               int64_t block) noexcept nogil:
    cdef Address start = layout.start[side] + block * blocks.stride[side]
    if not is_stand_in(start):
        return start
    block = _block_of(start)
    return start + table.starts[block][side] - table.first[side] - block * table.stride[side]
