"""The copies that are timed."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import isqrt, prod
from typing import Literal

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
SIZES = (4 * KIB, 64 * KIB, MIB, 16 * MIB, 128 * MIB, GIB)
ROW_BYTES = (1, 8, 64, KIB, 16 * KIB, 64 * KIB)
LAYOUTS_AT_1_GIB = ("dense", "8 B rows", "1 KiB rows")  # the peers need minutes for the rest
CUBE_SIDES = (64, 512)

Direction = Literal["up", "down", "device"]
Host = Literal["pageable", "pinned", "device"]
Numbers = tuple[int, ...]


@dataclass(frozen=True)
class Case:
    """A copy between a `near` side (the host, or for "device" the source) and a `far` side on the GPU."""

    layout: str
    host: Host
    direction: Direction
    shape: Numbers
    itemsize: int
    near_strides: Numbers
    far_strides: Numbers

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.itemsize

    @property
    def size(self) -> int:
        """The nearest of the nominal sizes, which three channels cannot meet exactly."""
        return next((size for size in SIZES if 0.98 * size < self.nbytes <= size), self.nbytes)

    @property
    def is_pitched(self) -> bool:
        return self.near_strides[-1] == self.far_strides[-1] == self.itemsize

    @property
    def is_permuted(self) -> bool:
        return not self.is_pitched and min(self.near_strides) > 0

    @property
    def width(self) -> int:
        return self.shape[-1] * self.itemsize

    @property
    def span(self) -> int:
        """The bytes that the wider side covers."""
        return self.itemsize + max(
            sum((length - 1) * abs(stride) for length, stride in zip(self.shape, strides, strict=True))
            for strides in (self.near_strides, self.far_strides)
        )

    def offset(self, strides: Numbers) -> int:
        """Of a side's first element, from its lowest byte."""
        return sum((1 - length) * min(stride, 0) for length, stride in zip(self.shape, strides, strict=True))

    @property
    def name(self) -> str:
        return f"{self.host} {self.direction} {self.layout} {size_name(self.size)}"


def size_name(nbytes: int) -> str:
    unit, name = next(
        pair for pair in ((GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB"), (1, "B")) if nbytes >= pair[0]
    )
    return f"{nbytes / unit:.4g} {name}"


_Layout = tuple[str, Numbers, int, Numbers, Numbers]


def _permuted(name: str, shape: Numbers, item: int, near_order: Numbers) -> _Layout:
    """Both sides are dense. The far one is in C order, and the near one has its axes in `near_order`."""

    def strides(order: Numbers) -> Numbers:
        axes = range(len(shape))
        return tuple(item * prod(shape[inner] for inner in order[order.index(axis) + 1 :]) for axis in axes)

    return f"{name} {item} B", shape, item, strides(near_order), strides(tuple(sorted(near_order)))


def _layouts(nbytes: int) -> Iterator[_Layout]:
    """Items are as wide as the rows allow, which favours the peers."""
    yield "dense", (1, nbytes // 8), 8, (nbytes, 8), (nbytes, 8)
    for width in ROW_BYTES:
        if width < nbytes:
            item = min(width, 8)
            strides = (2 * width, item)
            yield f"{size_name(width)} rows", (nbytes // width, width // item), item, strides, strides
    yield "odd pitch", (nbytes // KIB, KIB // 2), 2, (1042, 2), (1042, 2)
    yield "reversed", (1, nbytes // 4), 4, (nbytes, -4), (nbytes, 4)
    for item in (1, 2, 4, 8):
        rows = 1 << isqrt(nbytes // item).bit_length() - 1
        yield _permuted("transposed", (rows, nbytes // item // rows), item, (1, 0))
    for item in (1, 2, 4):
        images = max(1, nbytes // (8 * MIB))
        pixels = nbytes // images // item // 3 // 16 * 16
        yield _permuted("HWC/CHW", (images, 3, pixels), item, (0, 2, 1))
        yield _permuted("CHW/HWC", (images, pixels, 3), item, (0, 2, 1))
    pixels = min(nbytes // 128, 64 * 64)
    yield _permuted("NCHW/NHWC", (nbytes // 128 // pixels, pixels, 64), 2, (0, 2, 1))


def _faces(side: int) -> Iterator[_Layout]:
    row, plane = (4 * side, 4), (4 * side * side, 4)
    yield f"x face of {side}^3", (side * side, 1), 4, row, row
    yield f"y face of {side}^3", (side, side), 4, plane, plane
    yield f"z face of {side}^3", (side, side), 4, row, row


def all_cases() -> Iterator[Case]:
    layouts = [
        layout for size in SIZES for layout in _layouts(size) if size < GIB or layout[0] in LAYOUTS_AT_1_GIB
    ]
    layouts += [layout for side in CUBE_SIDES for layout in _faces(side)]
    routes: tuple[tuple[Host, Direction], ...] = (
        ("device", "device"),
        ("pinned", "up"),
        ("pinned", "down"),
        ("pageable", "up"),
        ("pageable", "down"),
    )
    for host, direction in routes:
        for name, *geometry in layouts:
            yield Case(name, host, direction, *geometry)
