# Chooses how to read each type of array, pointer and stream.

cdef enum Reader:
    NUMPY, MASKED, INTEGER, CTYPES_POINTER, VIEW, TORCH, CUPY, CUPY_POINTER, JAX, ARROW, BY_PROTOCOL

cdef enum:
    REMEMBERED_TYPES = 256

cdef str LOSES_MASK = "is a masked array, and its mask would be lost; pass its data or fill it"
cdef type ndarray = np.ndarray
cdef tuple INTEGERS = (int, np.integer)
cdef tuple CTYPES_POINTERS = (
    ctypes.c_void_p, ctypes.c_char_p, ctypes.c_wchar_p, ctypes._Pointer, ctypes._CFuncPtr,
    type(ctypes.byref(ctypes.c_int())))

cdef dict _readers = {}
cdef Torch _torch = None
cdef object _cupy_stream = None


cdef Operand operand_from(str name, object value, bint ordered, dict known=None):
    """`ordered` asks that the producer's pending work come first; it is false when a stream is given."""
    cdef Operand operand
    if type(value) is int:
        return _bare_address(name, value, None)
    cdef Reader reader = NUMPY if type(value) is ndarray else _reader_for(type(value))
    if reader == NUMPY:
        return _read_numpy(name, value)
    if reader == TORCH:
        return _torch.read(name, value)
    if reader == INTEGER:
        return _bare_address(name, int(value), None)
    if reader == CTYPES_POINTER:
        return _bare_address(name, ctypes.cast(value, ctypes.c_void_p).value or 0, value)
    if reader == CUPY_POINTER:
        return _bare_address(name, value.ptr, value)
    if reader == VIEW:
        operand = _read_view(name, value, ordered, known)
    elif reader == CUPY:
        operand, pointer = _new_operand(name, value), value.data
        _describe(operand, pointer.ptr, value.shape, value.strides, value.itemsize, 1)
        operand.dtype, operand.is_gpu_array = value.dtype, True
        operand.stream_on, operand.device = _cupy_stream, pointer.device_id
    elif reader == MASKED:
        operand = _read_numpy(name, value.data)
        operand.refusal = LOSES_MASK
    elif reader == JAX:
        if not hasattr(type(value), "__dlpack__"):
            raise TypeError(f"{name} is a {type(value).__name__}; pass a concrete JAX array")
        if value.is_deleted():
            raise InvalidCopyError(f"{name} is a JAX array that has been deleted or donated; pass a live one")
        operand = _read_dlpack(name, value.block_until_ready(), True)  # it cannot be asked for no ordering
        operand.is_readonly, operand.must_complete = True, operand.must_complete and ordered
    else:
        operand = _read_by_protocol(name, value, ordered)
        if reader == ARROW and not getattr(value, "is_mutable", False):  # its legacy capsules cannot say so
            operand.is_readonly = True
    return operand


cdef Reader _reader_for(kind) except *:
    reader = _readers.get(kind)
    if reader is None:
        if len(_readers) >= REMEMBERED_TYPES:
            _readers.clear()
        reader = _readers[kind] = _choose_reader(kind)
    return reader


cdef Reader _choose_reader(kind) except *:
    """At exit, `modules` is emptied; a library that is first met then is read by its protocols."""
    global _torch, _cupy_stream
    ancestors = {(str(base.__module__).partition(".")[0], base.__name__) for base in kind.__mro__}
    libraries = {library for library, _ in ancestors}
    if issubclass(kind, ndarray):
        return MASKED if ("numpy", "MaskedArray") in ancestors else NUMPY
    if issubclass(kind, INTEGERS) and kind is not bool:
        return INTEGER
    if issubclass(kind, CTYPES_POINTERS):
        return CTYPES_POINTER
    if issubclass(kind, _view_type):
        return VIEW
    if ("torch", "Tensor") in ancestors and (_torch is not None or modules.get("torch")):
        if _torch is None:
            _torch = Torch(modules["torch"])
        return TORCH
    if ("cupy", "ndarray") in ancestors and modules.get("cupy"):
        _cupy_stream = modules["cupy"].cuda.get_current_stream
        return CUPY
    if ancestors & {("cupy", "MemoryPointer"), ("cupy", "PinnedMemoryPointer")}:
        return CUPY_POINTER
    return JAX if libraries & {"jax", "jaxlib"} else ARROW if "pyarrow" in libraries else BY_PROTOCOL


cdef int _set_dtype(Operand operand, dtype) except -1:
    operand.dtype = dtype
    if dtype.hasobject:
        operand.refusal = f"has dtype {dtype}, which refers to Python objects; use a fixed-size dtype"
    return 0


cdef Operand _read_numpy(str name, array):
    """Asks for no format, since datetimes and other dtypes have none."""
    cdef Py_buffer view
    cdef Operand operand = _new_operand(name, array)
    _set_dtype(operand, array.dtype)
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    operand.address, operand.itemsize, operand.ndim = <Address>view.buf, view.itemsize, view.ndim
    operand.is_host_array, operand.is_readonly, operand.is_known_writable = True, view.readonly, True
    for axis in range(view.ndim):
        operand.lengths[axis], operand.strides[axis] = view.shape[axis], view.strides[axis]
    PyBuffer_Release(&view)
    return operand


cdef Operand _read_by_protocol(str name, value, bint ordered):
    cdef Operand operand
    if (interface := getattr(value, "__cuda_array_interface__", None)) is not None:
        operand = _read_cuda_interface(name, value, interface)
    elif hasattr(value, "__dlpack__"):
        return _read_dlpack(name, value, ordered)
    elif type(value).__module__.partition(".")[0] in ("hip", "rocm", "cuda") and hasattr(value, "__int__"):
        return _bare_address(name, int(value), value)
    elif (interface := getattr(value, "__array_interface__", None)) is not None:
        is_scalar = isinstance(value, np.generic)  # converting one would make a writable copy
        operand = _read_numpy(name, np.broadcast_to(value, ()) if is_scalar else np.asarray(value))
    elif PyObject_CheckBuffer(value):
        return _read_numpy(name, _buffer_as_array(name, value))
    else:
        return _read_converted(name, value)
    if interface.get("mask") is not None:
        operand.refusal = LOSES_MASK
    return operand


cdef Operand _read_converted(str name, value):
    """What `__array__` returns may be a copy, so it can only be read."""
    if not hasattr(type(value), "__array__"):
        raise TypeError(
            f"{name} is a {type(value).__name__}; pass an array, a buffer, a memkind.View, or an address "
            "with sizes")
    if name in ("dst", "host_array"):
        raise TypeError(
            f"{name} is a {type(value).__name__}, whose __array__ may return a copy, so it can only be a "
            "source; pass the array that holds its data")
    cdef Operand operand = operand_from(name, np.asanyarray(value), False)
    operand.is_readonly = operand.is_converted = True
    return operand


cdef object _buffer_as_array(str name, value):
    buffer = memoryview(value)
    if buffer.suboffsets:
        raise InvalidCopyError(f"{name} is a buffer of pointers to rows; pass a strided one")
    try:
        return np.asarray(buffer)
    except (ValueError, NotImplementedError):  # a format that NumPy cannot read, such as hip-python's
        if not buffer.c_contiguous:
            raise InvalidCopyError(
                f"{name} has the unknown buffer format {buffer.format!r}; wrap it in memkind.View") from None
        return np.frombuffer(buffer, f"V{buffer.itemsize}").reshape(buffer.shape or ())


cdef Operand _read_cuda_interface(str name, value, interface):
    cdef Operand operand = _new_operand(name, value)
    typestr, fields = interface["typestr"], interface.get("descr")
    dtype = np.dtype("V1" if typestr[1:] == "f1" else typestr)  # NumPy has no float8
    if dtype.kind == "V" and fields and tuple(fields[0]) != ("", typestr):
        dtype = np.lib.format.descr_to_dtype(fields)
    _set_dtype(operand, dtype)
    address, operand.is_readonly = interface["data"]
    _describe(operand, address or 0, interface["shape"], interface.get("strides"), dtype.itemsize, 1)
    operand.is_gpu_array, operand.stream = True, interface.get("stream")
    # hip-python's slices are of this class, and list their axes backwards.
    operand.shape_may_be_reversed = type(value).__name__ == "NDBuffer" and interface.get("strides") is None
    return operand


cdef Handle stream_handle(object stream) except -1:
    return _size("stream", stream if type(stream) is int else _unwrap_stream(stream))


cdef object _unwrap_stream(stream):
    if type(stream).__module__ == "cupy.cuda.stream":
        return stream.ptr
    if (handle := getattr(stream, "cuda_stream", None)) is not None:  # PyTorch; quicker than the protocol
        return handle
    if (handle := getattr(stream, "__cuda_stream__", None)) is not None:
        return (handle() if callable(handle) else handle)[1]
    if type(stream).__name__ in ("ihipStream_t", "CUstream", "cudaStream_t"):
        return int(stream)
    if isinstance(stream, CTYPES_POINTERS):
        return ctypes.cast(stream, ctypes.c_void_p).value or 0
    if not PyIndex_Check(stream):
        raise TypeError(
            f"stream is a {type(stream).__name__}; pass a handle, a stream of CuPy, PyTorch or hip-python, "
            "or an object with __cuda_stream__")
    return stream
