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


@dataclass(frozen=True)
class Case:
    """A copy between a `near` side (the host, or for "device" the GPU too) and a `far` side on the GPU."""

    layout: str
    host: Host
    direction: Direction
    shape: tuple[int, int]
    itemsize: int
    near_strides: tuple[int, int]
    far_strides: tuple[int, int]

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.itemsize

    @property
    def width(self) -> int:
        return self.shape[1] * self.itemsize

    @property
    def span(self) -> int:
        """The bytes that the wider side covers."""
        return self.itemsize + max(
            sum((length - 1) * stride for length, stride in zip(self.shape, strides, strict=True))
            for strides in (self.near_strides, self.far_strides)
        )

    @property
    def name(self) -> str:
        return f"{self.host} {self.direction} {self.layout} {size_name(self.nbytes)}"


def size_name(nbytes: int) -> str:
    unit, name = next(
        pair for pair in ((GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB"), (1, "B")) if nbytes >= pair[0]
    )
    return f"{nbytes / unit:.4g} {name}"


_Layout = tuple[str, tuple[int, int], int, tuple[int, int], tuple[int, int]]


def _layouts(nbytes: int) -> Iterator[_Layout]:
    """Items are as wide as the rows allow, which favours the peers."""
    yield "dense", (1, nbytes // 8), 8, (nbytes, 8), (nbytes, 8)
    for width in ROW_BYTES:
        if width < nbytes:
            item = min(width, 8)
            strides = (2 * width, item)
            yield f"{size_name(width)} rows", (nbytes // width, width // item), item, strides, strides
    yield "odd pitch", (nbytes // KIB, KIB // 2), 2, (1042, 2), (1042, 2)
    rows = 1 << isqrt(nbytes // 4).bit_length() - 1
    columns = nbytes // 4 // rows
    yield "transposed", (rows, columns), 4, (4, 4 * rows), (4 * columns, 4)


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
    hosts: tuple[Host, ...] = ("pageable", "pinned")
    directions: tuple[Direction, ...] = ("up", "down")
    for host in hosts:
        for direction in directions:
            for name, *geometry in layouts:
                yield Case(name, host, direction, *geometry)
    for name, *geometry in _layouts(128 * MIB):
        yield Case(name, "device", "device", *geometry)
