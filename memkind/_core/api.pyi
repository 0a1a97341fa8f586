from collections.abc import Callable
from typing import Generic, SupportsIndex, TypeVar, final

from memkind._core.model import MemcpyKind, Plan, PointerInfo, RuntimeInfo

_Array = TypeVar("_Array")
_Function = TypeVar("_Function", bound=Callable[..., object])

@final
class PinnedBlock(Generic[_Array]):
    def __enter__(self) -> _Array: ...
    def __exit__(self, _type: object, _error: object, _traceback: object) -> None: ...
    def __call__(self, function: _Function) -> _Function: ...

def pinned(host_array: _Array) -> PinnedBlock[_Array]: ...
def synchronize() -> None: ...
def classify(x: object) -> PointerInfo: ...
def device_address(x: object, device: int | None = None) -> int: ...
def runtime() -> RuntimeInfo: ...
def configure(
    *, threads: int | None = None, staging_bytes: int | None = None, kernels: bool | None = None
) -> None: ...
def release_staging() -> None: ...
def copy_as_native(
    dst: int, src: int, box: tuple[int | None, ...], stream: int | None, waits: bool
) -> None: ...
def copy_if_plain(
    fail: Callable[[int, Exception], object],
    dst: int,
    dst_pitch: int,
    src: int,
    src_pitch: int,
    width: int,
    height: int,
    kind: int,
    stream: int = ...,
) -> bool: ...
def check_range(name: str, low: int, high: int) -> None: ...
def wait_for(stream: int) -> None: ...
def kernel_state(device: int) -> tuple[str, str | None]: ...
def resolve_kind(dst: object, src: object) -> MemcpyKind: ...
def copy(
    dst: object,
    src: object,
    *,
    nbytes: SupportsIndex | None = None,
    dst_offset: SupportsIndex = 0,
    src_offset: SupportsIndex = 0,
    stream: object = None,
    blocking: bool = True,
) -> None: ...
def copy2d(
    dst: object,
    src: object,
    *,
    width: SupportsIndex | None = None,
    height: SupportsIndex | None = None,
    dst_pitch: SupportsIndex | None = None,
    src_pitch: SupportsIndex | None = None,
    dst_offset: SupportsIndex = 0,
    src_offset: SupportsIndex = 0,
    stream: object = None,
    blocking: bool = True,
) -> None: ...
def copy3d(
    dst: object,
    src: object,
    *,
    width: SupportsIndex | None = None,
    height: SupportsIndex | None = None,
    depth: SupportsIndex | None = None,
    dst_pitch: SupportsIndex | None = None,
    src_pitch: SupportsIndex | None = None,
    dst_slice_pitch: SupportsIndex | None = None,
    src_slice_pitch: SupportsIndex | None = None,
    dst_offset: SupportsIndex = 0,
    src_offset: SupportsIndex = 0,
    stream: object = None,
    blocking: bool = True,
) -> None: ...
def plan(
    dst: object,
    src: object,
    *,
    nbytes: SupportsIndex | None = None,
    width: SupportsIndex | None = None,
    height: SupportsIndex | None = None,
    depth: SupportsIndex | None = None,
    dst_pitch: SupportsIndex | None = None,
    src_pitch: SupportsIndex | None = None,
    dst_slice_pitch: SupportsIndex | None = None,
    src_slice_pitch: SupportsIndex | None = None,
    dst_offset: SupportsIndex = 0,
    src_offset: SupportsIndex = 0,
    stream: object = None,
    blocking: bool = True,
) -> Plan: ...
