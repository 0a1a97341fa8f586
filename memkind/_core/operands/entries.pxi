# Reads the arguments of copy_blocks and copy_many.

cdef tuple TEXT_AND_BUFFERS = (str, bytes, bytearray, memoryview)


cdef Request entry_request(dst, src, nbytes, bint ordered, dict known):
    """One pair of copy_many. `known` spares reading an array again for each view of it."""
    if nbytes is not None:
        return request_from(1, dst, src, nbytes, None, None, None, None, None, None, 0, 0, ordered)
    cdef Request request = Request.__new__(Request)
    request.dst, request.src = _copyable("dst", dst, ordered, known), _copyable("src", src, ordered, known)
    _lay_out_arrays(request, 1, 0)
    return request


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


cdef object entries_from(str name, object values, bint are_addresses):
    """One side of copy_many: a tuple of operands, or if they are all plain addresses, an array of those."""
    if isinstance(values, (list, tuple, Sequence, Iterator)) and not isinstance(values, TEXT_AND_BUFFERS):
        values = tuple(values)
        if not (are_addresses and all([type(value) is int for value in <tuple>values])):
            return values
    elif not are_addresses:
        raise TypeError(
            f"{name} is a {type(values).__name__}; pass a sequence of arrays, or a table of addresses with "
            "nbytes")
    return integers_from(name, values)


cdef object integers_from(str name, object values):
    """A new array of int64, so that nothing can change it between the checks and the copy."""
    cdef Memory memory
    cdef Operand operand
    if type(values) is not ndarray and isinstance(values, Sequence):
        return _listed_integers(name, values)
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
    numbers = array.astype(np.int64)
    if array.dtype.kind == "u" and array.size and numbers.min() < 0:
        integer(f"{name}[{numbers.argmin()}]", array[numbers.argmin()])
    return numbers


cdef object _listed_integers(str name, object values):
    cdef int overflow = 0
    cdef int64_t place
    if isinstance(values, (str, bytes, bytearray)):
        raise TypeError(f"{name} is a {type(values).__name__}; pass a sequence or an array of integers")
    cdef tuple listed = tuple(values)
    array = np.empty(len(listed), np.int64)
    cdef int64_t* numbers = numbers_in(array)
    for place in range(len(listed)):
        value = listed[place]
        if type(value) is int:
            numbers[place] = PyLong_AsLongLongAndOverflow(value, &overflow)
        if overflow or type(value) is not int:
            numbers[place] = integer(f"{name}[{place}]", value, -INT64_MAX)
    return array


cdef object indices_from(Operand operand, object values, int64_t count):
    """Makes the result of `integers_from` count from 0, and checks it. None means `count` blocks."""
    cdef int64_t place, given, signs = 0, blocks = operand.lengths[0]
    if values is None:
        return np.arange(count, dtype=np.int64)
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
