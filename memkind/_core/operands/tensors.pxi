# Reads PyTorch's tensors, whose bytes need not be their values, nor even exist.

@cython.final
cdef class Torch:
    """The parts of PyTorch that every copy needs, looked up once."""

    cdef object module, gpu_stream, increment_version
    cdef DLExchangeTable* table
    cdef dict dtypes

    def __init__(self, module):
        self.module, self.dtypes, self.table = module, {}, _exchange_table(module.Tensor)
        self.increment_version = module.autograd.graph.increment_version
        # The public call builds a Stream object, which takes as long as a small copy.
        self.gpu_stream = getattr(module._C, "_cuda_getCurrentRawStream", None)

    def host_stream(self, device):
        """A pinned tensor's pending work is on the current stream too."""
        return self.gpu_stream(device) if self.module.cuda.is_initialized() else None

    cdef Operand read(self, str name, tensor):
        cdef Operand operand = _new_operand(name, tensor)
        try:
            if not self.describe_quickly(operand, tensor):
                self.describe(operand, tensor)
            operand.export = tensor.untyped_storage()  # held, since the tensor can be given another
            _check_storage(operand, operand.export.data_ptr(), operand.export.nbytes())
        except RuntimeError as error:
            raise InvalidCopyError(
                f"{name} is a {type(tensor).__name__} with no storage of its own ({error}); pass an ordinary "
                "tensor, outside torch.compile and torch.func") from None
        dtype = tensor.dtype
        operand.dtype, is_complex = self.dtypes.get(dtype) or self.dtypes.setdefault(
            dtype, (_dtype_named(str(dtype).removeprefix("torch.")), dtype.is_complex))
        if tensor.requires_grad and (name == "dst" or self.module.is_grad_enabled()):
            operand.refusal = "requires grad, which a raw copy would bypass; pass tensor.detach()"
        elif is_complex and tensor.is_conj() or tensor.is_neg():
            operand.refusal = "has a lazy conjugate or negative bit; pass tensor.resolve_conj().resolve_neg()"
        operand.is_gpu_array, operand.note_write = not operand.is_host_array, self.increment_version
        operand.stream_on = self.host_stream if operand.is_host_array else self.gpu_stream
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
