# Reads iterables, any of which may be endless.

cdef enum:
    MOST_UNCOUNTED_ENTRIES = 1 << 22  # of a batch whose arguments are all iterators of unknown length

cdef object END = object()


cdef tuple _first(object values, Py_ssize_t most):
    """The first `most` values, or all if there are fewer. Ctrl-C interrupts it."""
    cdef list found
    if (type(values) is tuple or type(values) is list) and len(values) <= most:
        return tuple(values)
    found = []
    for value in islice(values, most):
        found.append(value)
        PyErr_CheckSignals()
    return tuple(found)


cdef tuple _counted(str name, object values, Py_ssize_t count):
    """The first `count` values of a sequence that says it has as many."""
    _require_room(count)
    cdef tuple found = _first(values, count)
    if len(found) != count:
        raise InvalidCopyError(f"{name} has a length of {len(values)}, but {len(found)} values; pass a list")
    return found


cdef tuple _read_in_step(dsts, srcs):
    """Two iterators as tuples. It stops as soon as one is longer than the other."""
    cdef list to = [], at = []
    cdef Py_ssize_t most = max(<Py_ssize_t>MOST_UNCOUNTED_ENTRIES, length_hint(dsts), length_hint(srcs))
    _require_room(most)
    while True:
        dst, src = next(dsts, END), next(srcs, END)
        if dst is END and src is END:
            return tuple(to), tuple(at)
        if dst is END or src is END:
            shorter, longer = ("dsts", "srcs") if dst is END else ("srcs", "dsts")
            raise _unequal(shorter, len(to), longer, "more")
        if len(to) == most:
            raise InvalidCopyError(
                f"dsts and srcs have given {most} entries and may never end; pass so many as lists")
        to.append(dst)
        at.append(src)
        PyErr_CheckSignals()


cdef inline int _require_room(Py_ssize_t count) except -1:
    """Raises MemoryError now, and not when memory has been filled, if so many values could never be held."""
    if count > MOST_UNCOUNTED_ENTRIES:
        np.empty(count, np.int64)
    return 0


cdef object _unequal(str name, count, str other_name, other_count):
    return InvalidCopyError(f"{name} has {count} entries and {other_name} {other_count}; make them equal")
