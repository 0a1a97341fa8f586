"""hip-python's `hip` module, with its copies made safe. All else is forwarded."""

import ctypes
import functools
import importlib
import logging
from collections.abc import Mapping
from typing import Any

from memkind._core.runtimes import loaded_runtimes
from memkind.compat._binding import Binding
from memkind.compat._buffers import end_of
from memkind.compat._calls import Call, Pointer, Status
from memkind.compat._reviewed import reviewed_calls
from memkind.guard.rules import Review, Rules

try:
    _package = importlib.import_module("hip")
    _hip = _package.hip
except (ImportError, AttributeError) as error:
    raise ImportError(f"memkind.compat.hip needs hip-python; install memkind[hip] ({error})") from error

_NativePointer = _package._util.types.Pointer  # from hip-python 10, `hip._util` cannot be imported from
_AnyKind = _hip.hipMemcpyKind.__base__  # shared with hip-python's CUDA layer
_UNKNOWN_FLAGS = 0xFFFFFFFF
_log = logging.getLogger("memkind.compat")


@functools.cache
def _rules() -> Rules:
    """For the runtime that hip-python uses, which is told from any other by its version."""
    _, version = _hip.hipRuntimeGetVersion()  # also makes hip-python load it, or raise
    paths = [path for platform, path in loaded_runtimes() if platform == "hip"]
    return Rules(next((path for path in paths[:-1] if _version_of(path) == version), paths[-1]))


def _version_of(path: str) -> int:
    number = ctypes.c_int()
    ctypes.CDLL(path).hipRuntimeGetVersion(ctypes.byref(number))
    return number.value


class _HipPython(Binding):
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

    def review(self, name: str, arguments: Mapping[str, int]) -> Review:
        return _rules().review(name, arguments)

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

_REVIEWED = reviewed_calls(_BINDING)
_BINDING.replacements |= _REVIEWED
globals().update(_REVIEWED)

__all__ = _BINDING.public_names()


def __getattr__(name: str) -> Any:
    return getattr(_hip, name)


def __dir__() -> list[str]:
    return dir(_hip)
