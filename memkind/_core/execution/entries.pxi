# Turns the arguments of copy_blocks and copy_many into a batch.

cdef object perform_blocks(dst, src, dst_index, src_index, object stream, bint blocking):
    cdef Layout[2] pools
    cdef int64_t number
    cdef Request request = block_request(dst, src, stream is None)
    cdef Layout* layout = &request.layout
    if dst_index is not None:
        dst_index = table_from("dst_index", dst_index)
    if src_index is not None:
        src_index = table_from("src_index", src_index)
    cdef int64_t count = request.dst.lengths[0] if dst_index is None else len(dst_index)
    if count != (read := request.src.lengths[0] if src_index is None else len(src_index)):
        raise InvalidCopyError(f"{read} blocks would be read, but {count} written; make the numbers equal")
    is_whole = dst_index is src_index is None
    if not is_whole:
        count = min(count, request.dst.lengths[0] + 1)  # one too many is enough to find an entry to refuse
        dst_index = indices_from(request.dst, dst_index, count)
        src_index = indices_from(request.src, src_index, count)
    cdef Batch batch = Batch(stream)
    if request.empty or not count:
        return batch.run(blocking)
    batch.hold(request)
    cdef Group group = _new_group(request.dst, request.src, layout)
    for side in range(2):
        operand = request.dst if side == DST else request.src
        assign(&pools[side], layout)
        group.steps[side] = operand.strides[0]
        pools[side].axes[layout.ndim] = Axis(operand.lengths[0], [operand.strides[0], operand.strides[0]])
        pools[side].ndim += 1
        group.add(batch.region_of(&pools[side], operand, side), &pools[side], side)
        group.form.start[side] = pools[side].start[side]
    cdef int64_t pool_bytes = payload(&pools[DST])
    simplify(&pools[DST], DST)
    refuse_shared_bytes(&pools[DST], pool_bytes, request)
    cdef Answer pools_meet = share_a_byte(&pools[DST], DST, &pools[SRC], SRC)
    if is_whole and pools_meet == YES and request.fields is None:
        raise InvalidCopyError("dst overlaps src, which no batch allows; use memkind.copy")
    if is_whole and pools_meet != NO:  # the entries' own check is finer
        dst_index = src_index = np.arange(count, dtype=np.int64)
        is_whole = False
    if is_whole:
        group.form.axes[layout.ndim], group.form.ndim = Axis(count, group.steps), layout.ndim + 1
        dst_index = src_index = np.zeros(count := 1, np.int64)
    cdef const int64_t* to = numbers_in(dst_index)
    cdef const int64_t* at = numbers_in(src_index)
    refuse_repeats(to, count, request.dst.lengths[0])
    if not is_whole and (pools_meet != NO or group.has_parts()):
        for number in range(count):
            layout.start[DST] = group.form.start[DST] + to[number] * group.steps[DST]
            layout.start[SRC] = group.form.start[SRC] + at[number] * group.steps[SRC]
            batch.add(request, number)
            PyErr_CheckSignals()
        batch.group_entries()
        return batch.run(blocking)
    group.make_room(count)
    for number in range(count):
        group.starts[number][DST] = group.form.start[DST] + to[number] * group.steps[DST]
        group.starts[number][SRC] = group.form.start[SRC] + at[number] * group.steps[SRC]
    group.fields, group.entry_count, batch.nbytes = request.fields, count, count * payload(group.form)
    batch.groups.append(group)
    return batch.run(blocking)


cdef object perform_many(dsts, srcs, nbytes, object stream, bint blocking):
    cdef int64_t number = 0, size = 0
    cdef Request request = None
    cdef Batch batch = Batch(stream)
    cdef dict known = {}
    sizes = None
    if nbytes is not None and hasattr(nbytes, "__len__") and getattr(nbytes, "ndim", 1):
        sizes = nbytes
    elif nbytes is not None:
        nbytes = size = integer("nbytes", nbytes)
    dsts, srcs, sizes = entries_from(dsts, srcs, sizes, nbytes is not None)
    cdef bint are_tables = type(dsts) is not tuple and type(srcs) is not tuple
    cdef const int64_t* to = numbers_in(dsts) if are_tables else NULL
    cdef const int64_t* at = numbers_in(srcs) if are_tables else NULL
    cdef const int64_t* widths = NULL if sizes is None else numbers_in(sizes)
    batch.make_room(len(dsts))
    try:
        for number in range(len(dsts)):
            size = widths[number] if widths else size
            if are_tables and batch.add_like_last(to[number], at[number], size, number):
                continue
            PyErr_CheckSignals()
            if are_tables and request is not None and min(to[number], at[number], size) > 0:
                request.layout.start, request.layout.width = [to[number], at[number]], size
                request.empty = False
            else:
                request = entry_request(
                    dsts[number], srcs[number], size if widths else nbytes, stream is None, known)
                batch.hold(request)
            if not request.empty:
                batch.add(request, number)
    except InvalidCopyError as error:
        raise InvalidCopyError(f"entry {number}: {error}") from error.__cause__
    except TypeError as error:
        raise TypeError(f"entry {number}: {error}") from None
    batch.group_entries()
    return batch.run(blocking)
