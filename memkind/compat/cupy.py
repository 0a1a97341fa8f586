"""`cupy.cuda.runtime`, with the 1D, 2D and 3D copies made by memkind. All else is forwarded."""

import ctypes
import functools
import importlib
from collections.abc import Mapping
from typing import Any, SupportsIndex, SupportsInt

from memkind._core.api import copy_if_plain
from memkind.compat._binding import Binding
from memkind.compat._calls import Call, Pointer, Status
from memkind.guard.rules import Review, Rules

try:
    importlib.import_module("cupy")  # first, since it prepares the libraries that the next one links
    _runtime = importlib.import_module("cupy_backends.cuda.api.runtime")
except ImportError as error:
    raise ImportError(f"memkind.compat.cupy needs CuPy; install memkind[cupy] ({error})") from error

# On ROCm, CuPy's own 2D and 3D copies only ever fail with hipErrorUnknown. HIP's stand in for them.
_MISSING_ON_HIP = ("memcpy2D", "memcpy2DAsync", "memcpy3D", "memcpy3DAsync")


def _integer(value: Any) -> int:
    if not isinstance(value, SupportsIndex | SupportsInt):
        raise TypeError(f"a size, pitch or kind is {value!r}; pass an integer")
    return int(value)


def _hip_name(name: str) -> str:
    return name.replace("memcpy", "hipMemcpy")


@functools.cache
def _rules() -> Rules:
    return Rules(str(_runtime.__file__))


def _call_hip(name: str, *arguments: Any) -> None:
    function = getattr(ctypes.CDLL(_runtime.__file__), name)  # found in the runtime that CuPy links
    _runtime.check_status(function(*map(ctypes.c_void_p, arguments)))


class _CuPy(Binding):
    reexports = ("cupy.cuda.runtime",)
    on_cuda = not _runtime.is_hip

    def to_pointer(self, value: Any) -> Pointer:
        # Left to CuPy, since what passes for an address depends on the Cython that built it.
        return Pointer(_runtime.PointerAttributes(0, value, 0).devicePointer)

    def to_size(self, value: Any) -> int:
        if (size := _integer(value)) < 0:
            raise OverflowError(f"a size or pitch is {size}; pass one that is not negative")
        return size

    def to_kind(self, value: Any) -> int:
        return value if type(value) is int else _integer(value)

    def from_kind(self, kind: int) -> object:
        return kind

    def call_native(self, name: str, *arguments: object) -> int:
        if _runtime.is_hip and name in _MISSING_ON_HIP:
            _call_hip(_hip_name(name), *arguments)
        else:
            self.originals[name](*arguments)
        return Status.SUCCESS

    def review(self, name: str, arguments: Mapping[str, int]) -> Review:
        if self.on_cuda:
            return Review(None, {}, None)
        review = _rules().review(_hip_name(name), arguments)
        _runtime.check_status(review.status or Status.SUCCESS)
        return review

    def fail(self, status: int, cause: Exception) -> int:
        raise _runtime.CUDARuntimeError(int(status)) from cause

    def dead_stream_status(self, call: Call) -> int:
        return Status.INVALID_HANDLE


def memcpy(dst: int, src: int, size: int, kind: int) -> None:
    """Copies `size` bytes, and waits until they are there."""
    if not copy_if_plain(_fail, dst, size, src, size, size, 1, kind):
        _BINDING.copy("memcpy", dst, src, size, kind)


def memcpyAsync(dst: int, src: int, size: int, kind: int, stream: int) -> None:
    """Copies `size` bytes on `stream`."""
    if not copy_if_plain(_fail, dst, size, src, size, size, 1, kind, stream):
        _BINDING.copy("memcpyAsync", dst, src, size, kind, stream)


def memcpy2D(dst: int, dpitch: int, src: int, spitch: int, width: int, height: int, kind: int) -> None:
    """Copies `height` rows of `width` bytes, and waits until they are there."""
    if not copy_if_plain(_fail, dst, dpitch, src, spitch, width, height, kind):
        _BINDING.copy2d("memcpy2D", dst, dpitch, src, spitch, width, height, kind)


def memcpy2DAsync(
    dst: int, dpitch: int, src: int, spitch: int, width: int, height: int, kind: int, stream: int
) -> None:
    """Copies `height` rows of `width` bytes on `stream`."""
    if not copy_if_plain(_fail, dst, dpitch, src, spitch, width, height, kind, stream):
        _BINDING.copy2d("memcpy2DAsync", dst, dpitch, src, spitch, width, height, kind, stream)


def memcpy3D(Memcpy3DParmsPtr: int) -> None:
    """Copies the box described at this address, and waits until it is there."""
    _BINDING.copy3d("memcpy3D", Memcpy3DParmsPtr)


def memcpy3DAsync(Memcpy3DParmsPtr: int, stream: int) -> None:
    """Copies the box described at this address on `stream`."""
    _BINDING.copy3d("memcpy3DAsync", Memcpy3DParmsPtr, stream)


_BINDING = _CuPy(_runtime, (memcpy, memcpyAsync, memcpy2D, memcpy2DAsync, memcpy3D, memcpy3DAsync))
_fail = _BINDING.fail

__all__ = _BINDING.public_names()


def __getattr__(name: str) -> Any:
    return getattr(_runtime, name)


def __dir__() -> list[str]:
    return dir(_runtime)
