# Compares element types, and finds the bytes that a structured one leaves out.

cdef enum:
    USER_DEFINED = 2  # as those of ml_dtypes are


cdef object _dtype_named(str name):
    """NumPy's dtype of that name; for one that NumPy lacks, such as bfloat16, the name."""
    try:
        return np.dtype(name)
    except TypeError:
        return name


cdef bint _same_dtype(first, second) except -1:
    """None matches anything. A type that NumPy lacks is known by its name alone, and matches raw bytes."""
    if first is second or first is None or second is None:
        return True
    if str(first) == str(second) if type(first) is str or type(second) is str else first == second:
        return True
    return _is_raw(first) and _is_foreign(second) or _is_raw(second) and _is_foreign(first)


cdef bint _is_raw(dtype) except -1:
    """As an array interface describes bfloat16, for want of a name."""
    return type(dtype) is not str and dtype.type is np.void and dtype.names is None


cdef bint _is_foreign(dtype) except -1:
    return type(dtype) is str or dtype.isbuiltin == USER_DEFINED


cdef list _field_runs(dtype):
    """The bytes of an item that belong to a field, as (offset, length, repeats).

    The other bytes may be hidden fields of the array that this is a view of, so they must not be written.
    `repeats` holds a (count, stride) for each subarray of padded structures that the run lies in.
    """
    if dtype.subdtype is not None and dtype.itemsize:
        size, count = dtype.base.itemsize, dtype.itemsize // dtype.base.itemsize
        runs = _field_runs(dtype.base)
        if count == 1:
            return runs
        if runs != [(0, size, ())]:
            return [(offset, length, (*repeats, (count, size))) for offset, length, repeats in runs]
    if dtype.names is None:
        return [(0, dtype.itemsize, ())] if dtype.itemsize else []
    return _merged([
        (repeats, dtype.fields[name][1] + offset, length)
        for name in dtype.names for offset, length, repeats in _field_runs(dtype.fields[name][0])])


cdef list _merged(list pieces):
    """Runs from pieces that are (repeats, offset, length). Those without repeats are joined if they meet."""
    cdef list runs = []
    for repeats, start, length in sorted(pieces):
        if runs and runs[-1][2] == repeats == () and start <= runs[-1][0] + runs[-1][1]:
            runs[-1] = (runs[-1][0], max(runs[-1][1], start + length - runs[-1][0]), ())
        else:
            runs.append((start, length, repeats))
    return runs


cdef list separate_runs(list runs):
    """The same bytes, as runs that share none. Only repeated runs can, where a dtype's fields overlap."""
    cdef int64_t reached = 0
    for offset, length, repeats in sorted(runs) if runs[-1][2] else ():
        if offset < reached:
            return _spelled_out(tuple(runs)) or runs
        reached = offset + length + sum([(count - 1) * stride for count, stride in repeats])
    return runs


@lru_cache(16)
def _spelled_out(runs):
    """Without repeats; or None if no byte is in two runs, which then only interleave."""
    pieces = _pieces(runs)
    merged = _merged(pieces)
    return merged if sum([run[1] for run in merged]) < sum([piece[2] for piece in pieces]) else None


cdef list _pieces(runs):
    """One for each repeat of each run."""
    pieces = []
    for offset, length, repeats in runs:
        offsets = [offset]
        for count, stride in repeats:
            offsets = [start + step * stride for step in range(count) for start in offsets]
        pieces += [((), start, length) for start in offsets]
    return pieces
