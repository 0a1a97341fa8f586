# Reads DLPack: capsules, versioned or legacy, and the table of C functions that a type may offer.

cdef enum:
    DL_MAJOR = 1
    DL_READ_ONLY_OR_COPIED = 0b11
    DL_NO_ORDERING = -1

cdef enum:
    DL_CPU = 1
    DL_CUDA = 2
    DL_CUDA_PINNED = 3
    DL_ROCM = 10
    DL_ROCM_PINNED = 11
    DL_CUDA_MANAGED = 13

cdef struct DLTensor:
    Address data
    int32_t device_type, device_id, ndim
    uint8_t code, bits
    uint16_t lanes
    int64_t* shape
    int64_t* strides
    uint64_t byte_offset

cdef struct DLVersionedTensor:
    uint32_t major, minor
    void* context
    void* deleter
    uint64_t flags
    DLTensor tensor

cdef struct DLExchangeTable:
    uint32_t major, minor
    DLExchangeTable* older
    void* unused[3]
    int (*borrow)(void* array, DLTensor* tensor) except -1

cdef dict SIZED_TYPES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
cdef dict NAMED_TYPES = {6: "bool", 17: "float4_e2m1fn"} | dict(enumerate(
    [f"float8_{name}" for name in "e3m4 e4m3 e4m3b11fnuz e4m3fn e4m3fnuz e5m2 e5m2fnuz e8m0fnu".split()], 7))
cdef dict _dlpack_dtypes = {}


cdef Operand _read_dlpack(str name, producer, bint ordered):
    """The capsule is kept unconsumed: its own destructor then releases the tensor, exactly once."""
    cdef Operand operand = _new_operand(name, producer)
    cdef DLVersionedTensor* versioned
    cdef DLTensor* tensor
    cdef int device_type
    try:
        device_type = producer.__dlpack_device__()[0]
    except BufferError as error:
        raise InvalidCopyError(
            f"{name} is not on one device ({error}); pass one shard of it, or gather it first") from error
    operand.is_host_array = device_type in (DL_CPU, DL_CUDA_PINNED, DL_ROCM_PINNED)
    operand.is_gpu_array = device_type in (DL_CUDA, DL_CUDA_MANAGED, DL_ROCM)
    if not (operand.is_host_array or operand.is_gpu_array):
        raise InvalidCopyError(
            f"{name} is on DLPack device type {device_type}; pass host, CUDA or ROCm memory")
    # DLPack orders the producer before the copy, but nothing orders the producer's later work after it.
    operand.must_complete = ordered and operand.is_gpu_array
    null_stream = 0 if device_type == DL_ROCM else 1
    request = {"stream": null_stream if ordered else DL_NO_ORDERING} if operand.is_gpu_array else {}
    try:
        try:
            capsule = producer.__dlpack__(**request, max_version=(DL_MAJOR, 3), copy=False)
        except TypeError:
            capsule = producer.__dlpack__(**request)
    except BufferError as error:
        raise InvalidCopyError(f"{name} refuses to export its memory: {error}") from error

    if PyCapsule_IsValid(capsule, "dltensor"):  # which cannot say whether it is read-only
        tensor = <DLTensor*>PyCapsule_GetPointer(capsule, "dltensor")
    elif PyCapsule_IsValid(capsule, "dltensor_versioned"):
        versioned = <DLVersionedTensor*>PyCapsule_GetPointer(capsule, "dltensor_versioned")
        if versioned.major != DL_MAJOR:
            raise InvalidCopyError(
                f"{name} exports DLPack {versioned.major}.{versioned.minor}; upgrade memkind")
        tensor, operand.is_readonly = &versioned.tensor, versioned.flags & DL_READ_ONLY_OR_COPIED != 0
        operand.is_known_writable = operand.is_host_array
    else:
        raise TypeError(f"{name}.__dlpack__() returned {capsule!r}, not an unused DLPack capsule")
    if tensor.bits * tensor.lanes % 8:
        raise InvalidCopyError(
            f"{name} has {tensor.bits * tensor.lanes}-bit elements; view it as whole bytes")
    operand.export, operand.dtype = capsule, _dlpack_dtype(tensor)
    _describe_tensor(operand, tensor)
    return operand


cdef int _describe_tensor(Operand operand, const DLTensor* tensor) except -1:
    if not 0 <= tensor.ndim <= MOST_AXES:
        raise InvalidCopyError(f"{operand.name} has {tensor.ndim} axes; pass an array of at most {MOST_AXES}")
    operand.address, operand.ndim = tensor.data + <int64_t>tensor.byte_offset, tensor.ndim
    operand.itemsize = tensor.bits * tensor.lanes // 8
    for axis in range(tensor.ndim):
        operand.lengths[axis] = tensor.shape[axis]
        operand.strides[axis] = tensor.strides[axis] if tensor.strides else 0
    return _scale_strides(operand, operand.itemsize if tensor.strides else 0)


cdef object _dlpack_dtype(const DLTensor* tensor):
    key = tensor.code << 8 | tensor.bits
    if key not in _dlpack_dtypes:
        _dlpack_dtypes[key] = _dtype_named(
            f"{SIZED_TYPES[tensor.code]}{tensor.bits}" if tensor.code in SIZED_TYPES
            else NAMED_TYPES.get(tensor.code, f"DLPack type {tensor.code} of {tensor.bits} bits"))
    if tensor.lanes == 1:
        return _dlpack_dtypes[key]
    return f"{_dlpack_dtypes[key]}_x{tensor.lanes}"  # as PyTorch names its packed type


cdef DLExchangeTable* _exchange_table(array_type) except? NULL:
    """The type's table, if it has one that can lend a tensor."""
    capsule = getattr(array_type, "__dlpack_c_exchange_api__", None)
    cdef DLExchangeTable* table = NULL
    if PyCapsule_IsValid(capsule, "dlpack_exchange_api"):
        table = <DLExchangeTable*>PyCapsule_GetPointer(capsule, "dlpack_exchange_api")
    while table and table.major != DL_MAJOR:
        table = table.older
    return table if table and table.borrow else NULL
