# Reads PyTorch's tensors, whose bytes need not be their values, nor even exist.

cdef extern from *:
    ctypedef object (*Getter "getter")(object instance, void* closure)
    ctypedef struct PyGetSetDef:
        Getter get
        void* closure
    ctypedef struct PyMethodDef:
        void* ml_meth
        int ml_flags
    ctypedef struct PyGetSetDescrObject:
        PyGetSetDef* d_getset
    ctypedef struct PyMethodDescrObject:
        PyMethodDef* d_method
    int METH_NOARGS


@cython.final
cdef class Fact:
    """A property, or a method without arguments. Python's way to one in C takes as long as the answer."""

    cdef object owner, ask
    cdef Getter get
    cdef void* closure

    def __init__(self, owner, name):
        member = getattr(owner, name)
        self.ask = methodcaller(name) if callable(member) else attrgetter(name)
        if type(member) is GetSetDescriptorType:
            self.owner, self.get = owner, (<PyGetSetDescrObject*>member).d_getset.get
            self.closure = (<PyGetSetDescrObject*>member).d_getset.closure
        elif type(member) is MethodDescriptorType and (
                (<PyMethodDescrObject*>member).d_method.ml_flags == METH_NOARGS):
            self.owner, self.get = owner, <Getter>(<PyMethodDescrObject*>member).d_method.ml_meth

    cdef inline object of(self, instance):
        return self.get(instance, self.closure) if type(instance) is self.owner else self.ask(instance)


@cython.final
cdef class Torch:
    """The parts of PyTorch that every copy needs, looked up once."""

    cdef object module, gpu_stream, pinned_stream, increment_versions
    cdef Fact storage, dtype, requires_grad, is_neg, storage_address, storage_bytes
    cdef DLExchangeTable* table
    cdef dict dtypes

    def __init__(self, module):
        self.module, self.dtypes, self.table = module, {}, _exchange_table(module.Tensor)
        self.storage, self.dtype, self.requires_grad, self.is_neg = [
            Fact(module.Tensor, name) for name in ("untyped_storage", "dtype", "requires_grad", "is_neg")]
        self.storage_address = Fact(module.UntypedStorage, "data_ptr")
        self.storage_bytes = Fact(module.UntypedStorage, "nbytes")
        # These two private calls spare Python code, which takes a good part of a small copy's time.
        self.gpu_stream = getattr(module._C, "_cuda_getCurrentRawStream", None)
        self.increment_versions = module._C._increment_version if module.__version__ >= (2, 6) else (
            lambda tensors: list(map(module.autograd.graph.increment_version, tensors)))
        self.pinned_stream = self.host_stream  # bound once, so that all tensors have the same object

    def host_stream(self, device):
        """A pinned tensor's pending work is on the current stream too."""
        return self.gpu_stream(device) if self.module.cuda.is_initialized() else None

    cdef Operand read(self, str name, tensor):
        cdef Operand operand = _new_operand(name, tensor)
        try:
            if not self.describe_quickly(operand, tensor):
                self.describe(operand, tensor)
            operand.export = storage = self.storage.of(tensor)  # held, since the tensor can be given another
            _check_storage(operand, self.storage_address.of(storage), self.storage_bytes.of(storage))
        except RuntimeError as error:
            raise InvalidCopyError(
                f"{name} is a {type(tensor).__name__} with no storage of its own ({error}); pass an ordinary "
                "tensor, outside torch.compile and torch.func") from None
        dtype = self.dtype.of(tensor)
        operand.dtype, is_complex = self.dtypes.get(dtype) or self.dtypes.setdefault(
            dtype, (_dtype_named(str(dtype).removeprefix("torch.")), dtype.is_complex))
        if self.requires_grad.of(tensor) and (name == "dst" or self.module.is_grad_enabled()):
            operand.refusal = "requires grad, which a raw copy would bypass; pass tensor.detach()"
        elif is_complex and tensor.is_conj() or self.is_neg.of(tensor):
            operand.refusal = "has a lazy conjugate or negative bit; pass tensor.resolve_conj().resolve_neg()"
        operand.is_gpu_array, operand.note_write = not operand.is_host_array, self.increment_versions
        operand.stream_on = self.pinned_stream if operand.is_host_array else self.gpu_stream
        return operand

    cdef bint describe_quickly(self, Operand operand, tensor) except -1:
        """Through the C table. False if there is none, or for a tensor that DLPack cannot describe."""
        cdef DLTensor lent
        try:
            if not self.table or self.table.borrow(<void*>tensor, &lent):
                return False
        except Exception:
            return False
        if lent.device_type not in (DL_CPU, DL_CUDA, DL_ROCM) or lent.bits * lent.lanes % 8:
            return False
        operand.is_host_array = lent.device_type == DL_CPU
        operand.device = NO_DEVICE if operand.is_host_array else lent.device_id
        _describe_tensor(operand, &lent)
        return True

    cdef int describe(self, Operand operand, tensor) except -1:
        is_reachable = tensor.is_cpu or tensor.is_cuda
        if tensor.layout is not self.module.strided or tensor.is_quantized or not is_reachable:
            raise InvalidCopyError(
                f"{operand.name} is a {tensor.layout} {tensor.dtype} tensor on {tensor.device}; pass a "
                "strided, unquantised one on the CPU or a GPU")
        operand.is_host_array, operand.device = tensor.is_cpu, tensor.get_device()
        itemsize = tensor.element_size()
        return _describe(operand, tensor.data_ptr(), tensor.shape, tensor.stride(), itemsize, itemsize)


cdef int _check_storage(Operand operand, Address start, int64_t nbytes) except -1:
    """A storage can be shrunk or freed under its tensors, as sharded training does."""
    cdef Address low = 0, high = 0
    if not operand.extent(&low, &high) or low < high and not (0 < start <= low and high - start <= nbytes):
        operand.refusal = (
            f"does not lie within its storage, which has {nbytes if start else 0} bytes; resize the storage "
            "back, or pass a tensor that has its data")
    return 0
