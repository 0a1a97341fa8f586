"""A native 1D, 2D or 3D copy call, once it has been read. HIP and CUDA agree on these numbers."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from memkind import MemcpyKind

DEFAULT_KIND = 4
_NO_COMPUTE_UNITS_KIND = 1024  # hipMemcpyDeviceToDeviceNoCU
KINDS = frozenset({*MemcpyKind, DEFAULT_KIND, _NO_COMPUTE_UNITS_KIND})

NULL_STREAM = 0


class Status(enum.IntEnum):
    SUCCESS = 0
    INVALID_VALUE = 1
    INVALID_DIRECTION = 21
    INVALID_HANDLE = 400
    CONTEXT_DESTROYED = 709


class Form(enum.Enum):
    """How the runtimes judge a call's arguments, before they look at the memory."""

    VALID = enum.auto()
    DISPUTED = enum.auto()  # runtimes differ on whether it is valid, or on what it means
    MALFORMED = enum.auto()  # a pitch is below the width


class Pointer(NamedTuple):
    """`end` is where its buffer ends, if Python knows. `holder` keeps it valid during the call."""

    address: int
    end: int | None = None
    holder: object = None


@dataclass(slots=True)
class Side:
    """`address` is that of the first byte copied."""

    address: int
    pitch: int
    slice_pitch: int
    end: int | None = None


@dataclass(slots=True)
class Call:
    """`stream` is None in the calls that take none. `blocking` calls promise completion."""

    ndim: int
    dst: Side
    src: Side
    width: int
    height: int
    depth: int
    kind: int
    stream: int | None
    blocking: bool
    form: Form

    @property
    def empty(self) -> bool:
        return not (self.width and self.height and self.depth)

    def stop(self, side: Side) -> int:
        """One past the last byte that is copied on a side."""
        return (
            side.address + (self.depth - 1) * side.slice_pitch + (self.height - 1) * side.pitch + self.width
        )


def pitched(ndim: int, dst: Side, src: Side, extent: Sequence[int], kind: int, stream: int | None) -> Call:
    width, height, depth = extent
    form = Form.MALFORMED if min(dst.pitch, src.pitch) < width else Form.VALID
    return Call(ndim, dst, src, width, height, depth, kind, stream, stream is None, form)
