"""Reads DLPack capsules, versioned or legacy.

The capsule is kept unconsumed: its own destructor then releases the tensor, exactly once.
"""

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from typing import Any

import numpy as np

from memkind._core.errors import InvalidCopyError
from memkind._core.operand import Operand

_VERSION = (1, 3)
_READ_ONLY_OR_COPIED = 0b11
_NO_ORDERING = -1
_CPU = 1
_HOST_DEVICES = {_CPU, 3, 11}  # the last two are pinned
_NULL_STREAMS = {2: 1, 13: 1, 10: 0}  # DLPack's name for the null stream: CUDA, CUDA managed, ROCm
_SIZED_TYPES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_FLOAT8_TYPES = ("e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")
_NAMED_TYPES = {6: "bool"} | {code: f"float8_{name}" for code, name in enumerate(_FLOAT8_TYPES, 7)}

# Prototypes of our own, since others may set argtypes on ctypes.pythonapi's.
_is_capsule = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_uint64),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("context", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


def dtype_named(name: str) -> np.dtype[Any] | str:
    """NumPy's dtype of that name; for one that NumPy lacks, such as bfloat16, the name."""
    try:
        return np.dtype(name)
    except TypeError:
        return name


def read(name: str, producer: Any, ordered: bool) -> Operand:
    device_type = int(producer.__dlpack_device__()[0])
    if device_type not in _HOST_DEVICES and device_type not in _NULL_STREAMS:
        raise InvalidCopyError(
            f"{name} is on DLPack device type {device_type}; pass host, CUDA or ROCm memory"
        )
    request = {}
    if device_type in _NULL_STREAMS:
        request["stream"] = _NULL_STREAMS[device_type] if ordered else _NO_ORDERING
    try:
        try:
            capsule = producer.__dlpack__(**request, max_version=_VERSION, copy=False)
        except TypeError:
            capsule = producer.__dlpack__(**request)
    except BufferError as error:
        raise InvalidCopyError(f"{name} refuses to export its memory: {error}") from error

    tensor, flags = _unpack(name, capsule)
    if tensor.bits % 8:
        raise InvalidCopyError(f"{name} has {tensor.bits}-bit elements; view it as whole bytes")
    itemsize = tensor.bits // 8 * tensor.lanes
    shape = tensor.shape[: tensor.ndim] if tensor.ndim else ()
    strides = tensor.strides[: tensor.ndim] if tensor.strides else None
    address = tensor.data + tensor.byte_offset
    operand = Operand(name, (producer, capsule), address, shape, strides, itemsize, _dtype(tensor), itemsize)
    operand.readonly = bool(flags & _READ_ONLY_OR_COPIED)
    operand.host_array = device_type in _HOST_DEVICES
    # DLPack orders the producer before the copy, but nothing orders the producer's later work after it.
    operand.must_complete = ordered and device_type in _NULL_STREAMS
    return operand


def _unpack(name: str, capsule: object) -> tuple[_Tensor, int]:
    if _is_capsule(capsule, b"dltensor"):
        return _Tensor.from_address(_capsule_pointer(capsule, b"dltensor")), 0
    if not _is_capsule(capsule, b"dltensor_versioned"):
        raise TypeError(f"{name}.__dlpack__() returned {capsule!r}, not an unused DLPack capsule")
    versioned = _VersionedTensor.from_address(_capsule_pointer(capsule, b"dltensor_versioned"))
    if versioned.major != _VERSION[0]:
        raise InvalidCopyError(f"{name} exports DLPack {versioned.major}.{versioned.minor}; upgrade memkind")
    return versioned.tensor, versioned.flags


def _dtype(tensor: _Tensor) -> np.dtype[Any] | str:
    if tensor.code in _SIZED_TYPES:
        name = f"{_SIZED_TYPES[tensor.code]}{tensor.bits}"
    else:
        name = _NAMED_TYPES.get(tensor.code, f"DLPack type {tensor.code} of {tensor.bits} bits")
    return dtype_named(name) if tensor.lanes == 1 else f"{name}x{tensor.lanes}"
