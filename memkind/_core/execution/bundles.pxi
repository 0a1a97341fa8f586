# Small jobs of a batch that share one launch, although their shapes differ.

cdef bint join_bundle(Job job, const Transfer* transfer, dict leaders) except -1:
    """Whether an earlier job, one of `leaders`, will copy this one too. If not, it may become a leader."""
    cdef Stream* stream = job.order.streams
    word = shared_word(transfer, &job.plan.conditions)
    if not word or job.order.total != 1 or job.plan.transfer_count != 1 or job.request.fields is not None:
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
        leads[number] = DST if job.plan.src.gpu_only else SRC  # the host, if a side is
    find_shared_launch(&launch, layouts, leads, count)
    join(&leader.order, stream)
    return context_of(stream).kernels.launch(stream, &launch, 0)
