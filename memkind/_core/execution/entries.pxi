# Turns the arguments of copy_many into a batch.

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
