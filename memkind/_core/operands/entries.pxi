# Reads the arguments of copy_blocks and copy_many.

cdef enum:
    KNOWN_ARRAYS = 256

cdef tuple TEXT_AND_BUFFERS = (str, bytes, bytearray, memoryview)


cdef Request entry_request(dst, src, nbytes, bint ordered, dict known):
    """One pair of copy_many. `known` spares reading an array again for each view of it."""
    if nbytes is not None:
        return request_from(1, dst, src, nbytes, None, None, None, None, None, None, 0, 0, ordered)
    if len(known) > KNOWN_ARRAYS:
        known.clear()
    cdef Request request = Request.__new__(Request)
    request.dst, request.src = _copyable("dst", dst, ordered, known), _copyable("src", src, ordered, known)
    _lay_out_arrays(request, 1, 0)
    return request


cdef tuple pools_from(dst, src):
    """The arrays of copy_blocks, as two tuples of one length; or None if they are not in lists."""
    if not (isinstance(dst, (list, tuple)) or isinstance(src, (list, tuple))):
        return None
    if not (isinstance(dst, (list, tuple)) and isinstance(src, (list, tuple))):
        raise TypeError(
            f"dst is a {type(dst).__name__} and src a {type(src).__name__}; pass two arrays, or two lists of "
            "arrays")
    dsts, srcs = _counted("dst", dst, len(dst)), _counted("src", src, len(src))
    if len(dsts) != len(srcs):
        raise InvalidCopyError(f"dst has {len(dsts)} arrays and src {len(srcs)}; make the numbers equal")
    return dsts, srcs


cdef Request block_request(dst, src, bint ordered):
    """The copy of src[0] to dst[0]."""
    cdef Request request = Request.__new__(Request)
    request.dst, request.src = _copyable("dst", dst, ordered), _copyable("src", src, ordered)
    for operand in (request.dst, request.src):
        if (<Operand>operand).is_bare:
            raise TypeError(
                f"{(<Operand>operand).name} is an address, which has no shape; wrap it in memkind.View")
        if not (<Operand>operand).ndim:
            raise InvalidCopyError(f"{(<Operand>operand).name} has no axes, so no blocks; use memkind.copy")
        _require_true_shape(operand)
    _lay_out_arrays(request, 1, 1)
    return request


cdef tuple entries_from(dsts, srcs, sizes, bint are_addresses):
    """The arguments of copy_many, of one length. Nothing is read beyond what a shorter one allows.

    Each side becomes a tuple of operands, or if they are all plain addresses, an array of those.
    """
    dsts, srcs = _side_from("dsts", dsts, are_addresses), _side_from("srcs", srcs, are_addresses)
    sizes = None if sizes is None else table_from("nbytes", sizes)
    if sizes is None and _is_iterator(dsts) and _is_iterator(srcs):
        dsts, srcs = _read_in_step(dsts, srcs)
    cdef str name = "dsts" if not _is_iterator(dsts) else "srcs" if not _is_iterator(srcs) else "nbytes"
    cdef Py_ssize_t count = len(dsts if name == "dsts" else srcs if name == "srcs" else sizes)
    srcs = _with_length("srcs", srcs, name, count)
    if sizes is not None:
        sizes = _with_length("nbytes", sizes, name, count)
    dsts = _with_length("dsts", dsts, name, count)
    return (_read_side("dsts", dsts, count, are_addresses), _read_side("srcs", srcs, count, are_addresses),
            None if sizes is None else _integers_in("nbytes", sizes, count))


cdef object _side_from(str name, object values, bint are_addresses):
    if isinstance(values, (list, tuple, Sequence, Iterator)) and not isinstance(values, TEXT_AND_BUFFERS):
        return values
    if not are_addresses:
        raise TypeError(
            f"{name} is a {type(values).__name__}; pass a sequence of arrays, or a table of addresses with "
            "nbytes")
    return table_from(name, values)


cdef inline bint _is_iterator(object values) except -1:
    return not isinstance(values, (list, tuple, ndarray, Sequence))


cdef object _with_length(str name, object values, str other_name, Py_ssize_t count):
    if _is_iterator(values):
        _require_room(count)
        if len(values := _first(values, count + 1)) > count:
            raise _unequal(other_name, count, name, "more")
    if len(values) != count:
        raise _unequal(other_name, count, name, len(values))
    return values


cdef object _read_side(str name, object values, Py_ssize_t count, bint are_addresses):
    if type(values) is not ndarray:
        values = _counted(name, values, count)
        if not (are_addresses and all([type(value) is int for value in <tuple>values])):
            return values
    return _integers_in(name, values, count)


cdef object table_from(str name, object values):
    """A sequence, or a NumPy array of integers with one axis. None of its values has been read."""
    cdef Memory memory
    cdef Operand operand
    if isinstance(values, (str, bytes, bytearray)):
        raise TypeError(f"{name} is a {type(values).__name__}; pass a sequence or an array of integers")
    if type(values) is not ndarray and isinstance(values, Sequence):
        return values
    if type(values) is not ndarray:
        operand = operand_from(name, values, False)
        if not (operand.is_bare or operand.is_host_array or operand.is_gpu_array):
            locate(&memory, operand.address, False)
            operand.is_gpu_array = memory.type == DEVICE
        if operand.is_gpu_array:
            raise InvalidCopyError(f"{name} is on the GPU, where it cannot be checked; copy it to the host")
        if operand.is_bare or isinstance(values, _view_type):
            raise TypeError(f"{name} is a {type(values).__name__}; pass a sequence or an array of integers")
        if operand.refusal is not None:
            raise InvalidCopyError(f"{name} {operand.refusal}")
        values = values if hasattr(values, "__array__") or operand.export is None else np.from_dlpack(values)
    array = np.asarray(values)
    if array.dtype.kind not in "iu" and array.size:
        raise TypeError(f"{name} holds {array.dtype}; pass integers")
    if array.ndim != 1:
        raise InvalidCopyError(f"{name} has shape {array.shape}; pass one axis")
    return array


cdef object _integers_in(str name, object table, Py_ssize_t count):
    """The first `count`, as a new array of int64 that nothing can change between the checks and the copy."""
    if type(table) is not ndarray:
        return _listed_integers(name, _counted(name, table, count))
    numbers = (table if len(table) == count else table[:count]).astype(np.int64)
    if len(numbers) != count:
        raise InvalidCopyError(f"{name} was resized during the call; leave it alone until the call returns")
    if table.dtype.kind == "u" and count and numbers.min() < 0:
        integer(f"{name}[{numbers.argmin()}]", table[numbers.argmin()])
    return numbers


cdef object _listed_integers(str name, tuple listed):
    cdef int overflow = 0
    cdef int64_t place
    array = np.empty(len(listed), np.int64)
    cdef int64_t* numbers = numbers_in(array)
    for place in range(len(listed)):
        value = listed[place]
        if type(value) is int:
            numbers[place] = PyLong_AsLongLongAndOverflow(value, &overflow)
        if overflow or type(value) is not int:
            numbers[place] = integer(f"{name}[{place}]", value, -INT64_MAX)
    return array


cdef object indices_from(Operand operand, object table, int64_t count):
    """The first `count` of a table, checked and counting from 0. None means as many blocks."""
    cdef int64_t place, given, signs = 0, blocks = operand.lengths[0]
    if table is None:
        return np.arange(count, dtype=np.int64)
    values = _integers_in("dst_index" if operand.name == "dst" else "src_index", table, count)
    cdef int64_t* indices = numbers_in(values)
    for place in range(count):
        signs |= indices[place] | blocks - 1 - indices[place]
    for place in range(count if signs < 0 else 0):
        given = indices[place]
        if not -blocks <= given < blocks:
            raise InvalidCopyError(
                f"entry {place}: {operand.name}_index[{place}]={given} is out of range for the {blocks} "
                f"blocks of {operand.name}")
        indices[place] = given + blocks if given < 0 else given
    return values


cdef int refuse_repeats(const int64_t* indices, int64_t count, int64_t blocks) except -1:
    cdef int64_t place, earlier = 0
    cdef uint64_t* seen = <uint64_t*>calloc(blocks // 64 + 1, sizeof(uint64_t))
    if not seen:
        raise MemoryError(f"no memory can be had to check {blocks} blocks")
    for place in range(count):
        if seen[indices[place] >> 6] >> (indices[place] & 63) & 1:
            free(seen)
            while indices[earlier] != indices[place]:
                earlier += 1
            raise InvalidCopyError(
                f"entry {place} writes block {indices[place]}, which entry {earlier} writes too; give each "
                "destination once in dst_index")
        seen[indices[place] >> 6] |= <uint64_t>1 << (indices[place] & 63)
    free(seen)
    return 0


cdef int64_t* numbers_in(object array) except? NULL:
    """Of a contiguous int64 array of memkind's own, which the caller keeps."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    PyBuffer_Release(&view)
    return <int64_t*>view.buf
