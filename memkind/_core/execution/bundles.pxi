# Jobs of a batch that share a launch: a bundle of small ones in any shapes, or under capture, a list.

cdef bint can_share(Job job, const Transfer* transfer) noexcept:
    return (job.order.total == job.plan.transfer_count == 1 and job.request.fields is None
            and can_share_launch(transfer, &job.plan.conditions))


cdef bint join_bundle(Job job, const Transfer* transfer, dict leaders) except -1:
    """Whether an earlier job, one of `leaders`, will copy this one too. If not, it may become a leader."""
    cdef Stream* stream = job.order.streams
    word = shared_word(transfer)
    if not word:
        return False
    cdef tuple key = (
        word, job.plan.conditions.blocking, <size_t>stream.runtime, stream.context, stream.handle)
    cdef Job leader = leaders.get(key)
    if leader is None or leader.bundle is not None and len(leader.bundle) + 1 == KERNEL_PARTS:
        leaders[key] = job
        return False
    if leader.bundle is None and _can_launch_whole(leader):
        leader.bundle = []
    if leader.bundle is None or not _can_launch_whole(job):
        return False
    leader.bundle.append(job)
    return True


cdef inline bint _can_launch_whole(Job job) except -1:
    cdef Step step
    step.dst, step.src = &job.plan.dst, &job.plan.src
    return job.can_launch(&step, job.order.streams)


cdef int run_bundle(Job leader) except -1:
    cdef Layout[KERNEL_PARTS] layouts
    cdef int[KERNEL_PARTS] leads
    cdef Launch launch
    cdef Job job
    cdef int number, count = len(leader.bundle) + 1
    cdef Stream* stream = leader.order.streams
    for number in range(count):
        job = leader.bundle[number - 1] if number else leader
        assign(&layouts[number], &job.request.layout)
        layouts[number].start[DST] += job.alias_offsets[DST]
        layouts[number].start[SRC] += job.alias_offsets[SRC]
        leads[number] = _lead_of(job)
    find_shared_launch(&launch, layouts, leads, count)
    join(&leader.order, stream)
    return context_of(stream).kernels.launch(stream, &launch, 0)


cdef bint fits_list(Job job) except -1:
    """Evenly spaced blocks that would fill a list are better off with a launch of their own."""
    cdef int64_t blocks = job.plan.conditions.blocks
    return (blocks < LISTED_BLOCKS and payload(&job.request.layout) // blocks <= tuning.most_launch_bytes
            and _can_launch_whole(job))


cdef int run_listed(Job job) except -1:
    cdef Layout block
    assign(&block, &job.request.layout)
    block.ndim -= 1
    return list_blocks(job.lists, &block, block.axes[block.ndim], _lead_of(job), &job.table,
                       job.alias_offsets, job.order.streams)


cdef inline int _lead_of(Job job) noexcept:
    """The host, if a side is."""
    return DST if job.plan.src.gpu_only else SRC
