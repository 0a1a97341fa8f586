"""hip-python's `hip` module, with the 1D, 2D and 3D copies made by memkind. All else is forwarded."""

import importlib
import logging
from typing import Any

from memkind.compat._binding import Binding
from memkind.compat._buffers import end_of
from memkind.compat._calls import Call, Pointer, Status

try:
    _package = importlib.import_module("hip")
    _hip = _package.hip
except (ImportError, AttributeError) as error:
    raise ImportError(f"memkind.compat.hip needs hip-python; install memkind[hip] ({error})") from error

_NativePointer = _package._util.types.Pointer  # from hip-python 10, `hip._util` cannot be imported from
_AnyKind = _hip.hipMemcpyKind.__base__  # shared with hip-python's CUDA layer
_UNKNOWN_FLAGS = 0xFFFFFFFF
_log = logging.getLogger("memkind.compat")


class _HipPython(Binding):
    linear_async = "hipMemcpyAsync"

    def to_pointer(self, value: Any) -> Pointer:
        if isinstance(value, _NativePointer):
            return Pointer(int(value))
        holder = _NativePointer(value)
        address = int(holder)
        return Pointer(address, None if type(value) is int else end_of(value, address), holder)

    def to_size(self, value: Any) -> int:
        return int(_hip.hipExtent(width=value).width)

    def to_kind(self, value: Any) -> int:
        if not isinstance(value, _AnyKind):
            raise TypeError(f"argument 'kind' is {value!r}; pass a member of hipMemcpyKind")
        return int(value)

    def from_kind(self, kind: int) -> object:
        return _hip.hipMemcpyKind(kind)

    def call_native(self, name: str, *arguments: object) -> int:
        return int(self.originals[name](*arguments)[0])

    def fail(self, status: int, cause: Exception) -> int:
        _log.info("A copy returns %s: %s", _hip.hipError_t(status).name, cause)
        if status == Status.INVALID_VALUE:
            _hip.hipEventCreateWithFlags(_UNKNOWN_FLAGS)  # fails alike, so that hipGetLastError says so
        return status

    def dead_stream_status(self, call: Call) -> int:
        return Status.INVALID_VALUE if call.ndim == 2 else Status.CONTEXT_DESTROYED


def _result(status: int) -> tuple[Any]:
    return (_hip.hipError_t(status),)


def hipMemcpy(dst: Any, src: Any, sizeBytes: int, kind: Any) -> tuple[Any]:
    """Copies `sizeBytes` bytes, and waits until they are there."""
    return _result(_BINDING.copy("hipMemcpy", dst, src, sizeBytes, kind))


def hipMemcpyAsync(dst: Any, src: Any, sizeBytes: int, kind: Any, stream: Any) -> tuple[Any]:
    """Copies `sizeBytes` bytes on `stream`."""
    return _result(_BINDING.copy("hipMemcpyAsync", dst, src, sizeBytes, kind, stream))


def hipMemcpyWithStream(dst: Any, src: Any, sizeBytes: int, kind: Any, stream: Any) -> tuple[Any]:
    """Copies `sizeBytes` bytes on `stream`, and waits until they are there."""
    return _result(_BINDING.copy("hipMemcpyWithStream", dst, src, sizeBytes, kind, stream, waits=True))


def hipMemcpy2D(
    dst: Any, dpitch: int, src: Any, spitch: int, width: int, height: int, kind: Any
) -> tuple[Any]:
    """Copies `height` rows of `width` bytes, and waits until they are there."""
    return _result(_BINDING.copy2d("hipMemcpy2D", dst, dpitch, src, spitch, width, height, kind))


def hipMemcpy2DAsync(
    dst: Any, dpitch: int, src: Any, spitch: int, width: int, height: int, kind: Any, stream: Any
) -> tuple[Any]:
    """Copies `height` rows of `width` bytes on `stream`."""
    return _result(_BINDING.copy2d("hipMemcpy2DAsync", dst, dpitch, src, spitch, width, height, kind, stream))


def hipMemcpy3D(p: Any) -> tuple[Any]:
    """Copies the box that a hipMemcpy3DParms describes, and waits until it is there."""
    return _result(_BINDING.copy3d("hipMemcpy3D", p))


def hipMemcpy3DAsync(p: Any, stream: Any) -> tuple[Any]:
    """Copies the box that a hipMemcpy3DParms describes on `stream`."""
    return _result(_BINDING.copy3d("hipMemcpy3DAsync", p, stream))


_BINDING = _HipPython(
    _hip,
    (
        hipMemcpy,
        hipMemcpyAsync,
        hipMemcpyWithStream,
        hipMemcpy2D,
        hipMemcpy2DAsync,
        hipMemcpy3D,
        hipMemcpy3DAsync,
    ),
)

__all__ = _BINDING.public_names()


def __getattr__(name: str) -> Any:
    return getattr(_hip, name)


def __dir__() -> list[str]:
    return dir(_hip)
