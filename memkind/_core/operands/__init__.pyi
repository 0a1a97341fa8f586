import ctypes
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from types import EllipsisType
from typing import Any, Protocol, SupportsIndex, TypeAlias, overload

import numpy as np
from typing_extensions import Buffer

class _HasArray(Protocol):
    def __array__(self, /) -> Any: ...

class _HasArrayInterface(Protocol):
    @property
    def __array_interface__(self) -> object: ...

class _HasCudaArrayInterface(Protocol):
    @property
    def __cuda_array_interface__(self) -> object: ...

class _HasDLPack(Protocol):
    def __dlpack_device__(self, /) -> object: ...

class _HasCudaStream(Protocol):
    @property
    def __cuda_stream__(self) -> object: ...

class _TorchStream(Protocol):
    @property
    def cuda_stream(self) -> int: ...

class _CupyHandle(Protocol):
    @property
    def ptr(self) -> int: ...

class _HipHandle(Protocol):
    def as_c_void_p(self) -> object: ...

class _CudaHandle(Protocol):
    def getPtr(self) -> object: ...

_Handle: TypeAlias = (
    int | np.integer[Any] | ctypes._PointerLike | ctypes._CArgObject | _CupyHandle | _HipHandle | _CudaHandle
)
_Array: TypeAlias = View | Buffer | _HasArrayInterface | _HasCudaArrayInterface | _HasDLPack
_Operand: TypeAlias = _Array | _Handle
_Source: TypeAlias = _Operand | _HasArray
_Stream: TypeAlias = _Handle | SupportsIndex | _HasCudaStream | _TorchStream
_Table: TypeAlias = _HasArray | _HasDLPack | Buffer
_Integers: TypeAlias = Sequence[SupportsIndex] | _Table
_Index: TypeAlias = SupportsIndex | slice | EllipsisType | None

@dataclass(frozen=True, init=False)
class View:
    """An array operand made of raw parts. It can be sliced and transposed as a NumPy array can.

    Parameters:
        address: Of the first element.
        shape: The length of each axis.
        strides: In bytes, and possibly zero or negative. None means C order.
        itemsize: In bytes. A View made in this way has no dtype, and matches any of that size.
        owner: Any object, to be kept alive while a copy of the View runs.

    Raises:
        InvalidCopyError: A number is out of range, or there is not one stride for each axis.
        TypeError: A number is no integer.

    Example:
        >>> memkind.View(0x1000, (4, 6), None, 8)[1:, ::2].T
        View(address=4144, shape=(3, 3), strides=(16, 48), itemsize=8)
    """

    address: int
    shape: Sequence[int]
    strides: Sequence[int]
    itemsize: int
    _: KW_ONLY
    owner: object = None
    def __init__(
        self,
        address: SupportsIndex,
        shape: Iterable[SupportsIndex],
        strides: Iterable[SupportsIndex] | None,
        itemsize: SupportsIndex,
        *,
        owner: object = None,
    ) -> None: ...
    def __post_init__(self) -> None: ...
    def __getitem__(self, index: _Index | tuple[_Index, ...]) -> View:
        """NumPy's basic indexing: integers, slices, `...` and None. Anything else raises IndexError."""
    @overload
    def transpose(self, *axes: SupportsIndex) -> View:
        """The same elements with the axes in the given order, or by default reversed."""
    @overload
    def transpose(self, axes: Sequence[SupportsIndex] | None, /) -> View: ...
    @property
    def T(self) -> View:
        """The same elements with the axes reversed."""

def integer(name: str, value: object, least: int = 0) -> int: ...
