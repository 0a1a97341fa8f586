"""Reads arrays and pointers from other libraries. None of them is imported here.

A protocol gives address and layout. Only the runtime says what the memory is.
"""

import ctypes
import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from memkind._core import dlpack
from memkind._core.errors import InvalidCopyError
from memkind._core.model import View
from memkind._core.operand import Operand, bare_address, numpy_array

Reader = Callable[[str, Any, bool], Operand]

_MASKED = "is a masked array, and its mask would be lost; pass its data or fill it"
_CTYPES_POINTERS = (ctypes.c_void_p, ctypes.c_char_p, ctypes._Pointer, type(ctypes.byref(ctypes.c_int())))


def read(name: str, value: Any, ordered: bool) -> Operand:
    """`ordered` asks that the producer's pending work come first; it is false when a stream is given."""
    return _reader_for(type(value))(name, value, ordered)  # type: ignore[arg-type]


@functools.lru_cache(maxsize=256)
def _reader_for(kind: type) -> Reader:
    ancestors = {(base.__module__.partition(".")[0], base.__name__) for base in kind.__mro__}
    if ("numpy", "MaskedArray") in ancestors:
        return lambda name, value, _: _refused(numpy_array(name, value.data), _MASKED)
    if issubclass(kind, np.ndarray):
        return _read_numpy
    if issubclass(kind, (int, np.integer)) and kind is not bool:
        return lambda name, value, _: bare_address(name, int(value), None)
    if issubclass(kind, _CTYPES_POINTERS):
        return lambda name, value, _: bare_address(
            name, ctypes.cast(value, ctypes.c_void_p).value or 0, value
        )
    if issubclass(kind, View):
        return _read_view
    if ("torch", "Tensor") in ancestors:
        return _read_torch
    if ("cupy", "ndarray") in ancestors:
        return _read_cupy
    if ancestors & {("cupy", "MemoryPointer"), ("cupy", "PinnedMemoryPointer")}:
        return lambda name, value, _: bare_address(name, value.ptr, value)
    if any(library in ("jax", "jaxlib") for library, _ in ancestors):
        return _read_jax
    return _read_by_protocol


def _refused(operand: Operand, refusal: str | None) -> Operand:
    operand.refusal = refusal or operand.refusal
    return operand


def _dtype_refusal(dtype: np.dtype[Any]) -> str | None:
    if dtype.hasobject:
        return f"has dtype {dtype}, which refers to Python objects; use a fixed-size dtype"
    return None


def _mask_refusal(interface: dict[str, Any]) -> str | None:
    return None if interface.get("mask") is None else _MASKED


def _read_numpy(name: str, array: Any, _ordered: bool) -> Operand:
    return _refused(numpy_array(name, array), _dtype_refusal(array.dtype))


def _read_view(name: str, view: View, _ordered: bool) -> Operand:
    return Operand(name, view, view.address, view.shape, view.strides, view.itemsize, None)


def _read_cupy(name: str, array: Any, _ordered: bool) -> Operand:
    operand = Operand(name, array, array.data.ptr, array.shape, array.strides, array.itemsize, array.dtype)
    device = array.data.device_id
    operand.current_stream = lambda _: (sys.modules["cupy"].cuda.get_current_stream(device), device)
    return operand


def _read_torch(name: str, tensor: Any, _ordered: bool) -> Operand:
    torch = sys.modules["torch"]
    on_host = tensor.is_cpu
    if tensor.layout is not torch.strided or tensor.is_quantized or not (on_host or tensor.is_cuda):
        raise InvalidCopyError(
            f"{name} is a {tensor.layout} {tensor.dtype} tensor on {tensor.device}; pass a strided, "
            "unquantised one on the CPU or a GPU"
        )
    itemsize = tensor.element_size()
    dtype = _torch_dtype(tensor.dtype)
    operand = Operand(
        name, tensor, tensor.data_ptr(), tensor.shape, tensor.stride(), itemsize, dtype, itemsize
    )
    if tensor.requires_grad:
        operand.refusal = "requires grad, which a raw copy would bypass; pass tensor.detach()"
    elif tensor.is_conj() or tensor.is_neg():
        operand.refusal = "has a lazy conjugate or negative bit; pass tensor.resolve_conj().resolve_neg()"
    operand.host_array = on_host
    operand.current_stream = _torch_stream if on_host else lambda _: _torch_stream(tensor.get_device())
    operand.on_write = lambda: torch.autograd.graph.increment_version(tensor)
    return operand


@functools.cache
def _torch_dtype(dtype: Any) -> np.dtype[Any] | str:
    return dlpack.dtype_named(str(dtype).removeprefix("torch."))


def _torch_stream(device: int) -> tuple[int, int] | None:
    torch = sys.modules["torch"]
    # The public call builds a Stream object, which takes as long as a small copy.
    return (torch._C._cuda_getCurrentRawStream(device), device) if torch.cuda.is_initialized() else None


def _read_jax(name: str, array: Any, _ordered: bool) -> Operand:
    if not hasattr(type(array), "__dlpack__"):
        raise TypeError(f"{name} is a {type(array).__name__}; pass a concrete JAX array")
    operand = dlpack.read(name, array.block_until_ready(), True)
    operand.readonly = True  # a legacy capsule cannot say so
    return operand


def _read_by_protocol(name: str, value: Any, ordered: bool) -> Operand:
    if (interface := getattr(value, "__cuda_array_interface__", None)) is not None:
        return _read_cuda_interface(name, value, interface)
    if hasattr(value, "__dlpack__"):
        return dlpack.read(name, value, ordered)
    if type(value).__module__.partition(".")[0] in ("hip", "rocm", "cuda") and hasattr(value, "__int__"):
        return bare_address(name, int(value), value)
    if (interface := getattr(value, "__array_interface__", None)) is not None:
        if isinstance(value, np.generic):  # converting a scalar makes a copy
            value = np.broadcast_to(value, ())
        return _refused(_read_numpy(name, np.asarray(value), ordered), _mask_refusal(interface))
    try:
        buffer = memoryview(value)
    except TypeError:
        raise TypeError(
            f"{name} is a {type(value).__name__}; pass an array, a buffer, a memkind.View, or an address "
            "with sizes"
        ) from None
    if buffer.suboffsets:
        raise InvalidCopyError(f"{name} is a buffer of pointers to rows; pass a strided one")
    try:
        array = np.asarray(buffer)
    except (ValueError, NotImplementedError):  # a format that NumPy cannot read, such as hip-python's
        if not buffer.c_contiguous:
            raise InvalidCopyError(
                f"{name} has the unknown buffer format {buffer.format!r}; wrap it in memkind.View"
            ) from None
        array = np.frombuffer(buffer, f"V{buffer.itemsize}").reshape(buffer.shape or ())
    return _read_numpy(name, array, ordered)


def _read_cuda_interface(name: str, value: Any, interface: dict[str, Any]) -> Operand:
    dtype = np.dtype(interface["typestr"])
    if dtype.kind == "V" and (fields := interface.get("descr")) and fields[0] != ("", interface["typestr"]):
        dtype = np.lib.format.descr_to_dtype(fields)  # type: ignore[no-untyped-call, unused-ignore]
    address, readonly = interface["data"]
    shape, strides = interface["shape"], interface.get("strides")
    operand = Operand(name, value, address or 0, shape, strides, dtype.itemsize, dtype)
    operand.readonly = readonly
    operand.refusal = _mask_refusal(interface) or _dtype_refusal(dtype)
    if (stream := interface.get("stream")) is not None:
        operand.current_stream = lambda device: (stream, device)
    # hip-python's slices are of this class, and list their axes backwards.
    operand.shape_may_be_reversed = type(value).__name__ == "NDBuffer" and strides is None
    return operand
