# CuPy's transfers. `asarray`, `array` and `asnumpy` call the functions that are hooked here.

cdef object cupy, GpuArray, current_stream, declare_synchronize, hold_until
cdef tuple ORDERS = tuple("KACFkacf")
cdef bint can_compile


cdef list _cupy_hooks(module):
    global cupy, GpuArray, current_stream, declare_synchronize, hold_until, is_hip, can_compile
    cupy, GpuArray, current_stream = module, module.ndarray, module.cuda.get_current_stream
    declare_synchronize = module._core.syncdetect._declare_synchronize
    hold_until = module.cuda.pinned_memory._add_to_watch_list
    is_hip = module.cuda.runtime.is_hip
    can_compile = not is_hip or shutil.which("hipcc")
    if int(os.environ.get("CUPY_ENABLE_UMP", "0")):  # CuPy then shares memory with NumPy, and copies nothing
        return []
    return [
        Replaced(module._core, "array", _array).behind(_has_large_source),
        Replaced(GpuArray, "get", _get).behind(_is_large_or_strided),
        Replaced(GpuArray, "set", _set).behind(_is_large_or_strided),
        Replaced(GpuArray, "__setitem__", _setitem).behind(_assigns_host_array),
    ]


cdef bint _has_large_source(_none, tuple arguments, dict _keywords) except -1:
    return arguments and is_host_array(host := arguments[0]) and (
        <int64_t>host.nbytes >= tuning.taken_over_bytes and is_pageable(_address_of(host)) and has_threads())


cdef bint _is_large_or_strided(_none, tuple arguments, dict keywords) except -1:
    gpu = arguments[0] if arguments else None
    if type(gpu) is not GpuArray:
        return False
    return <int64_t>gpu.nbytes >= tuning.taken_over_bytes or not _is_dense(gpu) or _is_strided(
        arguments[3] if len(arguments) > 3 else keywords.get("out"))


cdef bint _assigns_host_array(_none, tuple arguments, dict _keywords) except -1:
    return len(arguments) == 3 and is_host_array(arguments[2]) and type(arguments[0]) is GpuArray


def _array(obj, dtype=None, copy=True, order="K", subok=False, ndmin=0, blocking=False):
    dtype, order = obj.dtype if dtype is None else np.dtype(dtype), "K" if order is None else order
    if subok or copy is False or obj.ndim < max(1, ndmin) or order not in ORDERS:
        return NotImplemented
    if not (_has_numbers(obj) and _is_number(dtype)):
        return NotImplemented
    order = "F" if order in "Ff" or order in "KAka" and obj.flags.fnc else "C"
    result, stream = GpuArray(obj.shape, dtype.newbyteorder("<"), order=order), current_stream()
    if is_ready(result.data.ptr, blocking, stream.ptr):
        if _upload(result, obj) and blocking:
            stream.synchronize()
        return result
    return NotImplemented if blocking else _queue_upload(result, obj, order, stream)


def _get(self, stream=None, order="C", out=None, blocking=True):
    """CuPy needs a kernel for a strided array, and refuses a strided `out`."""
    if out is None and order in ORDERS and order not in "Kk":
        is_fortran = order in "Ff" or order in "Aa" and self._f_contiguous
        out = np.empty(self.shape, self.dtype, "F" if is_fortran else "C")
    stream = _stream_for(self, out, stream, blocking, _is_strided(out))
    if stream is None:
        return NotImplemented
    declare_synchronize()
    overwrite(out, self, stream)
    return out


def _set(self, arr, stream=None):
    """CuPy refuses a strided array."""
    stream = _stream_for(self, arr, stream, False, not _is_dense(self))
    if stream is None:
        return NotImplemented
    overwrite(self, arr, stream)


def _setitem(self, slices, value):
    """CuPy refuses any host array that has axes. This broadcasts and casts it, as NumPy does."""
    indices = slices if type(slices) is tuple else (slices,)
    if not (value.ndim and _is_number(value.dtype) and _is_number(self.dtype)
            and all(map(_is_basic, indices))):
        return NotImplemented
    target = self[slices]
    try:
        value = np.broadcast_to(value, (1,) * (value.ndim - target.ndim) + target.shape).reshape(target.shape)
    except ValueError:
        return NotImplemented
    _upload(target, value)


cdef object _stream_for(gpu, host, stream, bint waits, bint is_refused):
    """The stream of a `get` or a `set`, or None to leave the call to CuPy."""
    if not (is_host_array(host) and (is_refused or is_pageable(_address_of(host)))):
        return None
    stream = current_stream() if stream is None else stream
    if not (isinstance(stream, cupy.cuda.stream._BaseStream) and gpu.dtype == host.dtype):
        return None
    if is_refused:
        return stream
    is_better = has_threads() or not _is_dense(gpu)
    return stream if is_better and _has_numbers(host) and is_ready(gpu.data.ptr, waits, stream.ptr) else None


cdef bint _upload(gpu, host) except -1:
    """Returns whether it left a cast on the stream. CuPy's kernels would flush a float32's denormals."""
    if (host.itemsize < gpu.itemsize and np.can_cast(host.dtype, gpu.dtype) and host.dtype.char not in "fF"
            and can_compile and gpu.data.device_id == cupy.cuda.runtime.getDevice()):
        narrow = cupy.empty_like(gpu, host.dtype)
        copy(narrow, host)
        cupy.copyto(gpu, narrow)
        return True
    return overwrite(gpu, host.astype(gpu.dtype, copy=False), None)


cdef object _queue_upload(gpu, host, str order, stream):
    """Goes through a pinned buffer of CuPy's, as CuPy does so as not to wait, but fills it on threads."""
    try:
        buffer = cupy.cuda.alloc_pinned_memory(gpu.nbytes)
        empty_stream = _empty_stream()
    except cupy.cuda.runtime.CUDARuntimeError:
        return NotImplemented
    pinned = np.frombuffer(buffer, gpu.dtype, gpu.size).reshape(gpu.shape, order=order)
    copy(pinned, host.astype(gpu.dtype, copy=False), stream=empty_stream)
    gpu.data.copy_from_host_async(buffer.ptr, gpu.nbytes, stream)
    hold_until(stream.record(), buffer)
    return gpu


@functools.cache
def _empty_stream():
    """A copy on the host waits for its stream, which would otherwise be the null one."""
    return cupy.cuda.Stream(non_blocking=True)


cdef inline bint _is_strided(value) except -1:
    return is_host_array(value) and not value.flags.forc


cdef inline bint _is_dense(gpu) except -1:
    return gpu._c_contiguous or gpu._f_contiguous


cdef inline bint _is_number(dtype) except -1:
    """Not a structure, since CuPy also copies its padding."""
    return dtype.char in "?bhilqBHILQefdFD" and dtype.isnative


cdef inline bint _has_numbers(host) except -1:
    return host.size and _is_number(host.dtype)


def _is_basic(index):
    return index is None or index is Ellipsis or type(index) in (int, slice) or isinstance(index, np.integer)


cdef Address _address_of(host) except? -1:
    cdef Py_buffer view
    PyObject_GetBuffer(host, &view, PyBUF_STRIDES)
    PyBuffer_Release(&view)
    return <Address>view.buf
