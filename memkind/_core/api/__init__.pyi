from collections.abc import Callable, Iterable, Sequence
from typing import Generic, Literal, SupportsIndex, TypeAlias, TypeVar, final, overload

import numpy as np

from memkind._core.execution import Pending
from memkind._core.model import MemcpyKind, Plan, PointerInfo, RuntimeInfo
from memkind._core.operands import View, _Array, _HasArray, _Integers, _Operand, _Source, _Stream, _Table

_Pinned = TypeVar("_Pinned", bound=_Array)
_Function = TypeVar("_Function", bound=Callable[..., object])
_Pool: TypeAlias = _Array | _HasArray
_Size: TypeAlias = SupportsIndex | None
_Value: TypeAlias = complex | str | bytes | bytearray | memoryview | np.generic | tuple[object, ...]

@final
class PinnedBlock(Generic[_Pinned]):
    def __enter__(self) -> _Pinned: ...
    def __exit__(self, _type: object, _error: object, _traceback: object) -> None: ...
    def __call__(self, function: _Function) -> _Function: ...

def pinned(host_array: _Pinned) -> PinnedBlock[_Pinned]: ...
def synchronize() -> None: ...
def classify(x: _Source | None) -> PointerInfo: ...
def device_address(x: _Operand, device: SupportsIndex | None = None) -> int: ...
def runtime() -> RuntimeInfo: ...
def configure(
    *,
    threads: int | None = None,
    staging_bytes: int | None = None,
    kernels: bool | None = None,
    peer_copies: bool | None = None,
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
def check_range(name: str, low: int, high: int, in_one_call: bool) -> None: ...
def wait_for(stream: int) -> None: ...
def count_in(buffer: object) -> None: ...
def kernel_state(device: int) -> tuple[str, str | None]: ...
def resolve_kind(dst: _Operand, src: _Source) -> MemcpyKind: ...
def view(x: _Array | _HasArray) -> View: ...

# fmt: off
def plan(
    dst: _Operand, src: _Source, *, nbytes: _Size = None, width: _Size = None, height: _Size = None,
    depth: _Size = None, dst_pitch: _Size = None, src_pitch: _Size = None, dst_slice_pitch: _Size = None,
    src_slice_pitch: _Size = None, dst_offset: SupportsIndex = 0, src_offset: SupportsIndex = 0,
    stream: _Stream | None = None, blocking: bool = True,
) -> Plan: ...
@overload
def copy(
    dst: _Operand, src: _Source, *, nbytes: _Size = None, dst_offset: SupportsIndex = 0,
    src_offset: SupportsIndex = 0, stream: _Stream | None = None, blocking: Literal[True] = True,
) -> None: ...
@overload
def copy(
    dst: _Operand, src: _Source, *, nbytes: _Size = None, dst_offset: SupportsIndex = 0,
    src_offset: SupportsIndex = 0, stream: _Stream | None = None, blocking: Literal[False],
) -> Pending: ...
@overload
def copy(
    dst: _Operand, src: _Source, *, nbytes: _Size = None, dst_offset: SupportsIndex = 0,
    src_offset: SupportsIndex = 0, stream: _Stream | None = None, blocking: bool,
) -> Pending | None: ...
@overload
def copy2d(
    dst: _Operand, src: _Source, *, width: _Size = None, height: _Size = None, dst_pitch: _Size = None,
    src_pitch: _Size = None, dst_offset: SupportsIndex = 0, src_offset: SupportsIndex = 0,
    stream: _Stream | None = None, blocking: Literal[True] = True,
) -> None: ...
@overload
def copy2d(
    dst: _Operand, src: _Source, *, width: _Size = None, height: _Size = None, dst_pitch: _Size = None,
    src_pitch: _Size = None, dst_offset: SupportsIndex = 0, src_offset: SupportsIndex = 0,
    stream: _Stream | None = None, blocking: Literal[False],
) -> Pending: ...
@overload
def copy2d(
    dst: _Operand, src: _Source, *, width: _Size = None, height: _Size = None, dst_pitch: _Size = None,
    src_pitch: _Size = None, dst_offset: SupportsIndex = 0, src_offset: SupportsIndex = 0,
    stream: _Stream | None = None, blocking: bool,
) -> Pending | None: ...
@overload
def copy3d(
    dst: _Operand, src: _Source, *, width: _Size = None, height: _Size = None, depth: _Size = None,
    dst_pitch: _Size = None, src_pitch: _Size = None, dst_slice_pitch: _Size = None,
    src_slice_pitch: _Size = None, dst_offset: SupportsIndex = 0, src_offset: SupportsIndex = 0,
    stream: _Stream | None = None, blocking: Literal[True] = True,
) -> None: ...
@overload
def copy3d(
    dst: _Operand, src: _Source, *, width: _Size = None, height: _Size = None, depth: _Size = None,
    dst_pitch: _Size = None, src_pitch: _Size = None, dst_slice_pitch: _Size = None,
    src_slice_pitch: _Size = None, dst_offset: SupportsIndex = 0, src_offset: SupportsIndex = 0,
    stream: _Stream | None = None, blocking: Literal[False],
) -> Pending: ...
@overload
def copy3d(
    dst: _Operand, src: _Source, *, width: _Size = None, height: _Size = None, depth: _Size = None,
    dst_pitch: _Size = None, src_pitch: _Size = None, dst_slice_pitch: _Size = None,
    src_slice_pitch: _Size = None, dst_offset: SupportsIndex = 0, src_offset: SupportsIndex = 0,
    stream: _Stream | None = None, blocking: bool,
) -> Pending | None: ...
@overload
def copy_blocks(
    dst: _Array | Sequence[_Array], src: _Pool | Sequence[_Pool], *, dst_index: _Integers | None = None,
    src_index: _Integers | None = None, stream: _Stream | None = None, blocking: Literal[True] = True,
) -> None: ...
@overload
def copy_blocks(
    dst: _Array | Sequence[_Array], src: _Pool | Sequence[_Pool], *, dst_index: _Integers | None = None,
    src_index: _Integers | None = None, stream: _Stream | None = None, blocking: Literal[False],
) -> Pending: ...
@overload
def copy_blocks(
    dst: _Array | Sequence[_Array], src: _Pool | Sequence[_Pool], *, dst_index: _Integers | None = None,
    src_index: _Integers | None = None, stream: _Stream | None = None, blocking: bool,
) -> Pending | None: ...
@overload
def copy_many(
    dsts: Iterable[_Operand] | _Table, srcs: Iterable[_Source] | _Table, *,
    nbytes: _Size | _Integers = None, stream: _Stream | None = None, blocking: Literal[True] = True,
) -> None: ...
@overload
def copy_many(
    dsts: Iterable[_Operand] | _Table, srcs: Iterable[_Source] | _Table, *,
    nbytes: _Size | _Integers = None, stream: _Stream | None = None, blocking: Literal[False],
) -> Pending: ...
@overload
def copy_many(
    dsts: Iterable[_Operand] | _Table, srcs: Iterable[_Source] | _Table, *,
    nbytes: _Size | _Integers = None, stream: _Stream | None = None, blocking: bool,
) -> Pending | None: ...
@overload
def fill(
    dst: _Array, value: _Value, *, stream: _Stream | None = None, blocking: Literal[True] = True,
) -> None: ...
@overload
def fill(
    dst: _Array, value: _Value, *, stream: _Stream | None = None, blocking: Literal[False],
) -> Pending: ...
@overload
def fill(dst: _Array, value: _Value, *, stream: _Stream | None = None, blocking: bool) -> Pending | None: ...
# fmt: on
