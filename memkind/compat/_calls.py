"""A native 1D, 2D or 3D copy call, and how memkind makes it. HIP and CUDA agree on these numbers."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from memkind import InvalidCopyError, MemcpyKind
from memkind._core.api import check_range, copy_as_native

DEFAULT_KIND = 4
_NO_COMPUTE_UNITS_KIND = 1024  # hipMemcpyDeviceToDeviceNoCU
KINDS = frozenset({*MemcpyKind, DEFAULT_KIND, _NO_COMPUTE_UNITS_KIND})

NULL_STREAM = 0
_ADDRESS_LIMIT = 2**63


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
    MALFORMED = enum.auto()  # a pitch is below the width, or is a negative number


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
    is_negative = max(dst.pitch, src.pitch) >= _ADDRESS_LIMIT and height * depth > 1
    form = Form.MALFORMED if min(dst.pitch, src.pitch) < width or is_negative else Form.VALID
    return Call(ndim, dst, src, width, height, depth, kind, stream, stream is None, form)


def check_buffers(call: Call) -> None:
    """Refuses null, and a copy that leaves the address space or a Python buffer whose end is known."""
    for name, side in (("dst", call.dst), ("src", call.src)):
        stop = call.stop(side)
        if side.address <= 0 or stop >= _ADDRESS_LIMIT:
            raise InvalidCopyError(f"{name} is null or leaves the address space; check it, and the sizes")
        if side.end is not None and stop > side.end:
            raise InvalidCopyError(
                f"{name} has {side.end - side.address} bytes left in its buffer, but the copy covers "
                f"{stop - side.address}; reduce the sizes or pitches"
            )


def check_allocations(call: Call, in_one_call: bool) -> None:
    """The bounds check for a copy that is left to the runtime."""
    for name, side in (("dst", call.dst), ("src", call.src)):
        check_range(name, side.address, call.stop(side), in_one_call)


def perform(call: Call) -> None:
    """Copies, or raises as memkind does. The call is valid in form, and has passed `check_buffers`."""
    dst, src = call.dst, call.src
    has_rows, has_slices = call.height > 1, call.depth > 1  # a pitch that is never stepped may be anything
    pitches = (dst.pitch, src.pitch) if has_rows else (None, None)
    slice_pitches = (dst.slice_pitch, src.slice_pitch) if has_slices else (None, None)
    box = call.width, call.height, call.depth, *pitches, *slice_pitches
    waits = call.blocking or call.kind == MemcpyKind.HOST_TO_HOST
    copy_as_native(dst.address, src.address, box, call.stream, waits)
