"""The values that the public functions take and return."""

import enum
from dataclasses import dataclass
from typing import Literal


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
    """What a copy would do. `calls` counts the runtime's copy calls and kernel launches.

    `waits` says whether the call returns only after waiting for the GPU, even with `blocking=False`.
    """

    kind: MemcpyKind
    route: Literal["empty", "host", "linear", "pitched", "kernel", "staged", "relayed"]
    device: int | None
    calls: int
    reason: str
    waits: bool = False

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
