"""The values that the public functions take and return."""

import enum
from dataclasses import dataclass
from typing import Literal


class MemoryType(enum.Enum):
    """What an address refers to. The same answer on every release. PINNED includes registered memory.

    Example:
        >>> memkind.classify(np.zeros(4)).type is memkind.MemoryType.PAGEABLE
        True
    """

    PAGEABLE = 0
    PINNED = 1
    DEVICE = 2
    MANAGED = 3


class MemcpyKind(enum.IntEnum):
    """The explicit values of `hipMemcpyKind` and `cudaMemcpyKind`.

    Example:
        >>> int(memkind.MemcpyKind.DEVICE_TO_HOST)
        2
    """

    HOST_TO_HOST = 0
    HOST_TO_DEVICE = 1
    DEVICE_TO_HOST = 2
    DEVICE_TO_DEVICE = 3


@dataclass(frozen=True, slots=True)
class PointerInfo:
    """An address as the runtime knows it, from `classify`. A field is None where it is unknown or absent.

    Attributes:
        type: The kind of memory.
        device: The GPU that owns it, or under which it was pinned.
        base, size: Where its allocation or registration starts, and its bytes.
        host_address, device_address: Where the CPU finds this byte, and where a kernel does.

    Example:
        >>> array = np.zeros(4)
        >>> memkind.classify(array).host_address == array.ctypes.data
        True
    """

    type: MemoryType
    device: int | None
    base: int | None
    size: int | None
    host_address: int | None
    device_address: int | None


@dataclass(frozen=True, slots=True)
class Plan:
    """What a copy would do, from `plan`.

    Attributes:
        kind: The direction.
        route: How the bytes travel.
        device: The GPU that runs the copy, or None for the CPU.
        calls: How many runtime copies and kernel launches it takes.
        reason: Why that route was chosen.
        waits: Whether the call returns only after waiting for the GPU, even with `blocking=False`.

    Example:
        >>> print(memkind.plan(np.zeros(4), np.ones(4)))
        host HOST_TO_HOST on the CPU, 0 runtime calls: ...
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
    """The runtime in use, from `runtime`.

    Attributes:
        platform: "hip" or "cuda".
        version: On ROCm this is HIP's (major, minor, build), which can differ from ROCm's own number.
        path: The runtime's library.
        device_count: How many GPUs it sees.

    Example:
        >>> memkind.runtime().device_count > 0
        True
    """

    platform: Literal["hip", "cuda"]
    version: tuple[int, ...]
    path: str
    device_count: int
