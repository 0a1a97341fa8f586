# PyTorch's transfers. `Module.to`, `load_state_dict` and `torch.load` call the functions hooked here.

cdef object torch, Tensor, Parameter, Device, CPU, has_torch_function, keys_of, raw_stream, warns_of_waits
cdef object load_on_cpu
cdef int64_t PLAIN_KEYS
cdef tuple observers
cdef set CASTABLE


cdef list _torch_hooks(module):
    global torch, Tensor, Parameter, Device, CPU, has_torch_function, keys_of, raw_stream, warns_of_waits
    global PLAIN_KEYS, observers, CASTABLE, is_hip
    torch, core, is_hip = module, module._C, is_hip or module.version.hip is not None
    Tensor, Parameter, Device, CPU = module.Tensor, module.nn.Parameter, module.device, module.device("cpu")
    has_torch_function, keys_of = core._has_torch_function_unary, core._dispatch_keys
    if module.backends.cuda.is_built():  # as it is for ROCm too
        raw_stream, warns_of_waits = core._cuda_getCurrentRawStream, core._cuda_get_sync_debug_mode
    for name in "CPU CUDA AutogradCUDA AutocastCPU AutocastCUDA ADInplaceOrView BackendSelect".split():
        PLAIN_KEYS |= core.DispatchKeySet(core._parse_dispatch_key(name)).raw_repr()
    in_force, forward_ad = core._dispatch_tls_local_include_set, module.autograd.forward_ad
    observers = (  # each is true while something must see the library's own calls
        lambda: in_force().raw_repr() & ~PLAIN_KEYS,  # tracing, dispatch modes and torch.func
        lambda: forward_ad._current_level >= 0,
        core._autograd._profiler_enabled,
    )
    _is_observed()  # raises now if one has changed
    CASTABLE = {getattr(module, name) for name in
                "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 cfloat cdouble".split()}
    return [
        Diverted(core.TensorBase, "to", _to).behind(_goes_across),
        Diverted(core.TensorBase, "cuda", _cuda).behind(_is_large_on_host),
        Diverted(core.TensorBase, "cpu", _cpu).behind(_is_large_on_gpu),
        Diverted(core.TensorBase, "copy_", _copy_).behind(_comes_across),
        Diverted(core.StorageBase, "copy_", _copy_storage),
        Diverted(core._VariableFunctions, "as_tensor", _as_tensor).behind(_names_a_device),
        Diverted(core._VariableFunctions, "tensor", _tensor).behind(_names_a_device),
    ]


cdef list _safetensors_hooks(module):
    global load_on_cpu
    load_on_cpu = module.load_file
    return [Replaced(module, "load_file", _load_file)]


cdef bint _goes_across(tensor, tuple arguments, dict keywords) except -1:
    """PyTorch's own parser would hold a call up for too long."""
    place = arguments[0] if arguments else None if keywords is None else keywords.get("device")
    if type(place) is str or type(place) is Device:
        to_host = place == "cpu" if type(place) is str else place == CPU
    elif type(place) is int or _is_plain(place):
        to_host = type(place) is not int and place.is_cpu
    else:
        return False
    return _is_large_on_gpu(tensor, None, None) if to_host else _is_large_on_host(tensor, None, None)


cdef bint _comes_across(tensor, tuple arguments, dict _keywords) except -1:
    if not (arguments and _is_plain(tensor) and _is_plain(arguments[0]) and _is_large(tensor)):
        return False
    other = arguments[0]
    return other.is_cpu and _can_leave(other) if tensor.is_cuda else other.is_cuda and _can_leave(tensor)


cdef bint _is_large_on_host(tensor, tuple _arguments, dict _keywords) except -1:
    return _is_plain(tensor) and tensor.is_cpu and _is_large(tensor) and _can_leave(tensor)


cdef bint _is_large_on_gpu(tensor, tuple _arguments, dict _keywords) except -1:
    return _is_plain(tensor) and tensor.is_cuda and _is_large(tensor) and has_threads()


cdef bint _names_a_device(_none, tuple _arguments, dict keywords) except -1:
    return keywords is not None and type(keywords.get("device")) in (int, str, Device)


def _to(self, *arguments, copy=False, **keywords):
    try:
        device, dtype, non_blocking, memory_format = torch._C._nn._parse_to(*arguments, **keywords)
    except RuntimeError:
        return NotImplemented
    if type(copy) is not bool or device.type != ("cpu" if self.is_cuda else "cuda"):
        return NotImplemented
    if non_blocking and self.is_cuda or not _can_move(self, self):  # PyTorch pins such a download's result
        return NotImplemented
    result = torch.empty_like(self, device=device, dtype=dtype, memory_format=memory_format)
    # `data` has a version counter of its own, so the result stays at version 0.
    return result if _transfer(result.data, self, non_blocking) else NotImplemented


def _cuda(self, device=None, non_blocking=False, *, memory_format=None):
    device = "cuda" if device is None else device
    return _to(self, device=device, non_blocking=non_blocking, memory_format=memory_format)


def _cpu(self, *, memory_format=None):
    return _to(self, CPU, memory_format=memory_format)


def _copy_(self, other, /, non_blocking=False):
    if type(non_blocking) is not bool or not _can_move(self, other) or (
            self.is_inference() and not torch.is_inference_mode_enabled()):
        return NotImplemented
    return self if _transfer(self.detach(), other, non_blocking) else NotImplemented


def _copy_storage(self, src, /, non_blocking=False):
    if not (type(self) is type(src) is torch.UntypedStorage and self.nbytes() >= tuning.taken_over_bytes):
        return NotImplemented
    if has_torch_function(None) or _is_observed() or {self.device.type, src.device.type} != {"cpu", "cuda"}:
        return NotImplemented
    to, at = [torch.empty(0, dtype=torch.uint8, device=side.device).set_(side) for side in (self, src)]
    return self if _comes_across(to, (at,), None) and _copy_(to, at, non_blocking) is to else NotImplemented


def _as_tensor(data, *, dtype=None, device):
    """PyTorch warns of a read-only array in some calls and not in others, so it keeps those."""
    if (is_host_array(data) and data.nbytes >= tuning.taken_over_bytes and data.flags.writeable
            and not has_torch_function(None) and not _is_observed()):
        try:
            data = torch.from_numpy(data)
        except ValueError:
            return NotImplemented
    return _to(data, device=device, dtype=dtype) if _goes_across(data, (device,), None) else NotImplemented


def _tensor(data, *, dtype=None, device):
    return _as_tensor(data, dtype=dtype, device=device) if is_host_array(data) else NotImplemented


def _load_file(filename, device="cpu"):
    """safetensors would fill a pinned tensor with one thread, and only then send it. Its "cuda" is GPU 0."""
    device = f"cuda:{device}" if type(device) is int else "cuda:0" if device == "cuda" else device
    if not (type(device) is str and re.fullmatch(r"cuda:[0-9]+", device) and has_threads()):
        return NotImplemented
    return {name: tensor.to(device) for name, tensor in load_on_cpu(filename).items()}


cdef bint _transfer(dst, src, bint non_blocking) except -1:
    """False, with no byte written, to leave it to PyTorch.

    Only the casts that `can_cast` allows give the same values on either side of the link.
    """
    gpu = dst if dst.is_cuda else src
    if dst.shape != src.shape or warns_of_waits() or not is_ready(
            gpu.data_ptr(), not non_blocking, raw_stream(gpu.get_device())):
        return False
    if dst.dtype is src.dtype:
        overwrite(dst, src, None)
        return True
    if not (dst.dtype in CASTABLE and src.dtype in CASTABLE and torch.can_cast(src.dtype, dst.dtype)):
        return False
    try:
        if dst.itemsize < src.itemsize or dst.itemsize == src.itemsize and dst is gpu:
            overwrite(dst, src.to(dst.dtype), None)
            return True
        narrow = torch.empty_like(dst, dtype=src.dtype)
    except torch.cuda.OutOfMemoryError:  # PyTorch's own way needs no room on the GPU
        return False
    copy(narrow, src)
    dst.copy_(narrow)
    if dst is gpu and not non_blocking:
        torch.cuda.current_stream(gpu.device).synchronize()
    return True


cdef inline bint _is_plain(value) except -1:
    """While `__torch_function__` is in force, PyTorch calls that first, which then comes back here."""
    return (type(value) is Tensor or type(value) is Parameter) and not has_torch_function(value)


cdef bint _is_large(tensor) except -1:
    try:
        return not tensor.is_sparse and <int64_t>tensor.nbytes >= max(1, tuning.taken_over_bytes)
    except RuntimeError:  # its sizes are symbolic
        return False


cdef inline bint _is_ordinary(tensor) except -1:
    """Not sparse, nested, quantised, conjugate, named, wrapped, or on another kind of device."""
    return not keys_of(tensor).raw_repr() & ~PLAIN_KEYS


cdef bint _can_leave(host) except -1:
    try:
        return is_pageable(host.data_ptr()) and has_threads()
    except RuntimeError:  # it has no storage
        return False


cdef bint _can_move(one, other) except -1:
    """A transfer that autograd records is left to PyTorch."""
    return _is_ordinary(one) and _is_ordinary(other) and not _is_observed() and not (
        (one.requires_grad or other.requires_grad) and torch.is_grad_enabled())


cdef bint _is_observed() except -1:
    return any([observer() for observer in observers])
