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
    runs = []
    for repeats, start, length in sorted([
            (repeats, dtype.fields[name][1] + offset, length)
            for name in dtype.names for offset, length, repeats in _field_runs(dtype.fields[name][0])]):
        if runs and runs[-1][2] == repeats == () and start <= runs[-1][0] + runs[-1][1]:
            runs[-1] = (runs[-1][0], max(runs[-1][1], start + length - runs[-1][0]), ())
        else:
            runs.append((start, length, repeats))
    return runs
