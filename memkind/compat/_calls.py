"""What a native 1D, 2D or 3D copy call means. HIP and CUDA agree on these numbers and layouts."""

import ctypes
import enum
from dataclasses import dataclass
from typing import NamedTuple, Self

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


def linear(dst: Pointer, src: Pointer, nbytes: int, kind: int, stream: int | None, blocking: bool) -> Call:
    dst_side, src_side = Side(dst.address, 0, 0, dst.end), Side(src.address, 0, 0, src.end)
    return Call(1, dst_side, src_side, nbytes, 1, 1, kind, stream, blocking, Form.VALID)


def pitched(
    dst: Pointer,
    dst_pitch: int,
    src: Pointer,
    src_pitch: int,
    width: int,
    height: int,
    kind: int,
    stream: int | None,
) -> Call:
    dst_side, src_side = Side(dst.address, dst_pitch, 0, dst.end), Side(src.address, src_pitch, 0, src.end)
    form = Form.MALFORMED if min(dst_pitch, src_pitch) < width else Form.VALID
    return Call(2, dst_side, src_side, width, height, 1, kind, stream, stream is None, form)


class _Side3D(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_size_t) for name in ("array", "x", "y", "z", "pointer", "pitch", "xsize", "ysize")
    )

    def resolve(self, width: int, height: int) -> Side:
        """A pitch or ysize of 0 means tightly packed."""
        pitch = self.pitch or width
        slice_pitch = self.pitch * self.ysize or pitch * height
        return Side(self.pointer + self.z * slice_pitch + self.y * pitch + self.x, pitch, slice_pitch)

    def is_disputed(self, width: int, height: int) -> bool:
        """Whether the box or the declared width leaves its row, or the box its slice."""
        leaves_row = self.x + width > (self.pitch or width) or self.xsize > self.pitch
        return bool(leaves_row or 0 < self.ysize < self.y + height)

    @property
    def skips_unsized_slices(self) -> bool:
        """CUDA takes this in a box of one slice, but starts elsewhere than HIP does."""
        return bool(self.z and not (self.pitch and self.ysize))


class Parameters3D(ctypes.Structure):
    """hipMemcpy3DParms and cudaMemcpy3DParms."""

    _fields_ = (
        ("src", _Side3D),
        ("dst", _Side3D),
        *((name, ctypes.c_size_t) for name in ("width", "height", "depth")),
        ("kind", ctypes.c_int),
    )

    @classmethod
    def read(cls, address: int) -> Self:
        """A copy, so that the caller's structure is never changed."""
        return cls.from_buffer_copy(cls.from_address(address))

    @property
    def has_texture_array(self) -> bool:
        return bool(self.dst.array or self.src.array)

    def call(self, stream: int | None, on_cuda: bool) -> Call:
        width, height = self.width, self.height
        dst, src = self.dst.resolve(width, height), self.src.resolve(width, height)
        sides = self.dst, self.src
        ambiguous = on_cuda and self.depth == 1 and any(side.skips_unsized_slices for side in sides)
        if min(dst.pitch, src.pitch) < width:
            form = Form.MALFORMED
        elif ambiguous or any(side.is_disputed(width, height) for side in sides):
            form = Form.DISPUTED
        else:
            form = Form.VALID
        return Call(3, dst, src, width, height, self.depth, self.kind, stream, stream is None, form)

    def restate(self, call: Call, kind: int) -> None:
        """Sets the kind, and spells out the pitches of a valid call: some runtimes refuse a pitch of 0."""
        self.kind = kind
        if call.form is Form.VALID:
            self.dst, self.src = (
                _Side3D(pointer=side.address, pitch=side.pitch, ysize=side.slice_pitch // side.pitch)
                for side in (call.dst, call.src)
            )
