"""The values that the public functions take and return."""

import enum
import operator
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal, SupportsIndex

from memkind._core.errors import InvalidCopyError

LARGEST = 2**63 - 1


class MemoryType(enum.Enum):
    """What an address refers to. The same answer on every release."""

    PAGEABLE = 0
    PINNED = 1
    DEVICE = 2
    MANAGED = 3


class MemcpyKind(enum.IntEnum):
    """The explicit values of `hipMemcpyKind` and `cudaMemcpyKind`."""

    HOST_TO_HOST = 0
    HOST_TO_DEVICE = 1
    DEVICE_TO_HOST = 2
    DEVICE_TO_DEVICE = 3


@dataclass(frozen=True, slots=True)
class PointerInfo:
    """An address as the runtime knows it. A field is None where it is unknown or absent."""

    type: MemoryType
    device: int | None
    base: int | None
    size: int | None
    host_address: int | None
    device_address: int | None


@dataclass(frozen=True, slots=True)
class Plan:
    """What a copy would do. `calls` counts the runtime's copy calls."""

    kind: MemcpyKind
    route: Literal["empty", "host", "linear", "pitched", "staged", "relayed"]
    device: int | None
    calls: int
    reason: str

    def __str__(self) -> str:
        where = "the CPU" if self.device is None else f"GPU {self.device}"
        calls = f"{self.calls} runtime call{'' if self.calls == 1 else 's'}"
        return f"{self.route} {self.kind.name} on {where}, {calls}: {self.reason}"


@dataclass(frozen=True, slots=True)
class RuntimeInfo:
    """The runtime in use. On ROCm, `version` is HIP's (major, minor, build), not ROCm's."""

    platform: Literal["hip", "cuda"]
    version: tuple[int, ...]
    path: str
    device_count: int


def integer(name: str, value: object, least: int = 0) -> int:
    """`value` as an int, or an error that names the argument."""
    if isinstance(value, bool) or not isinstance(value, SupportsIndex):
        raise TypeError(f"{name}={value!r} is a {type(value).__name__}; pass an integer")
    number = operator.index(value)
    if not least <= number <= LARGEST:
        raise InvalidCopyError(f"{name}={number} is out of range; pass a value from {least} to 2**63 - 1")
    return number


@dataclass(frozen=True, slots=True)
class View:
    """An array operand from raw parts. Strides are in bytes; `owner` is kept alive while a copy runs."""

    address: int
    shape: Sequence[int]
    strides: Sequence[int]
    itemsize: int
    _: KW_ONLY
    owner: object = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        checked = {
            "address": integer("address", self.address),
            "shape": tuple(integer("shape", length) for length in self.shape),
            "strides": tuple(integer("strides", stride, -LARGEST) for stride in self.strides),
            "itemsize": integer("itemsize", self.itemsize, 1),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if len(self.shape) != len(self.strides):
            raise InvalidCopyError(f"shape={self.shape} and strides={self.strides}; give one stride an axis")
