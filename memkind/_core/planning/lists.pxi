# Fills the arguments of the kernel that gets its blocks as a list.

cdef enum:
    GROUP_BYTES = KERNEL_LANES * KERNEL_BATCH_BYTES
    MOST_GROUPS_PER_BUSY_ONE = 8


cdef void start_list(ListLaunch* launch, const Layout* block) noexcept:
    """An empty list for blocks of this shape; or if it has no axes, for contiguous blocks of any size."""
    cdef ListArguments* arguments = &launch.arguments
    cdef KernelPart part
    cdef Axis inner = Axis(block.width, [1, 1])
    cdef int64_t bits = WIDEST_ITEM
    launch.count = part.end_axis = 0
    for axis in range(block.ndim):
        _add_axis(arguments.axes, &part, block.axes[axis], &inner)
        bits |= block.width | inner.stride[DST] | inner.stride[SRC]
    arguments.axis_count, arguments.widest_word = block.ndim, bits & -bits
    arguments.nbytes = payload(block) if block.ndim else 0


cdef bint add_to_list(ListLaunch* launch, const Address* start, int64_t nbytes) noexcept:
    """False if it is full. A contiguous block that continues the last one becomes a part of it."""
    cdef ListArguments* arguments = &launch.arguments
    cdef int last = launch.count - 1
    cdef int64_t skip
    if launch.count and not arguments.axis_count:
        skip = start[DST] - arguments.starts[last][DST]
        if (_continues(skip, start[SRC] - arguments.starts[last][SRC], arguments.sizes[last], nbytes)
                and skip + nbytes <= tuning.most_launch_bytes):
            arguments.sizes[last] = skip + nbytes
            return True
    if launch.count == LISTED_BLOCKS:
        return False
    arguments.starts[launch.count][DST], arguments.starts[launch.count][SRC] = start[DST], start[SRC]
    if not arguments.axis_count:
        arguments.sizes[launch.count] = nbytes
    launch.count += 1
    return True


cdef void finish_list(ListLaunch* launch) noexcept:
    """Every block gets as many groups. Beside short blocks, those of a long one take several turns."""
    cdef ListArguments* arguments = &launch.arguments
    cdef int64_t groups, most = 0, total = 0
    for block in range(launch.count):
        groups = parts(arguments.nbytes if arguments.axis_count else arguments.sizes[block], GROUP_BYTES)
        most, total = max(most, groups), total + groups
    arguments.groups = min(most, MOST_GROUPS_PER_BUSY_ONE * total // launch.count)
