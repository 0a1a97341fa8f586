from collections.abc import Callable, Sequence
from typing import Any, final

import numpy as np

@final
class Operand:
    readonly: bool
    host_array: bool
    must_complete: bool
    shape_may_be_reversed: bool
    current_stream: Callable[[int], tuple[object, int] | None] | None
    refusal: str | None
    on_write: Callable[[], object] | None
    def __init__(
        self,
        name: str,
        owner: object,
        address: int,
        shape: Sequence[int],
        strides: Sequence[int] | None,
        itemsize: int,
        dtype: np.dtype[Any] | str | None,
        stride_unit: int = 1,
    ) -> None: ...
    @property
    def name(self) -> str: ...
    @property
    def owner(self) -> object: ...
    @property
    def dtype(self) -> np.dtype[Any] | str | None: ...
    @property
    def address(self) -> int: ...
    @property
    def itemsize(self) -> int: ...
    @property
    def ndim(self) -> int: ...
    @property
    def bare(self) -> bool: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    def extent(self) -> tuple[int, int]: ...
    def reshape(self, shape: Sequence[int]) -> None: ...

def bare_address(name: str, address: int, owner: object) -> Operand: ...
def numpy_array(name: str, array: np.ndarray[Any, Any]) -> Operand: ...
