"""Copies between each kind of memory on each GPU, and compares whole allocations with NumPy's result."""

import ctypes
import itertools
import os
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

import memkind
from memkind._core.api import kernel_state
from memkind._driver import Driver, DriverError, Memory, open_driver
from memkind.doctor.children import answer

_SECONDS = 2.0
_MEMORIES = (Memory.DEVICE, Memory.PAGEABLE, Memory.PINNED, Memory.MANAGED)
_DST_OFFSET, _SRC_OFFSET = 192, 72  # not 0, where some releases hide their faults
_MARGIN = 1024


class _Layout(NamedTuple):
    name: str
    shape: tuple[int, ...]
    dst_strides: tuple[int, ...]
    src_strides: tuple[int, ...]

    def block_bytes(self, strides: tuple[int, ...]) -> int:
        return (
            sum((length - 1) * stride for length, stride in zip(self.shape, strides, strict=True)) + _MARGIN
        )


class _Place(NamedTuple):
    memory: Memory
    device: int

    def __str__(self) -> str:
        return f"GPU {self.device}" if self.memory.on_device else f"{self.memory.value} memory"


_LAYOUTS = (
    _Layout("2D", (24, 200), (256, 1), (512, 1)),
    _Layout("linear", (5000,), (1,), (1,)),
    _Layout("3D", (3, 10, 96), (2048, 128, 1), (3072, 256, 1)),
    _Layout("odd-pitch", (40, 101), (131, 1), (203, 1)),
    _Layout("transposed", (24, 32), (32, 1), (1, 24)),
    _Layout("large", (512, 2000), (2048, 1), (2304, 1)),
)


def _cases(count: int) -> Iterator[tuple[_Layout, _Place, _Place]]:
    """The GPU varies fastest, so that all have been tried if time runs out."""
    for layout in _LAYOUTS:
        for dst, src, device in itertools.product(_MEMORIES, _MEMORIES, range(count)):
            yield layout, _Place(dst, device), _Place(src, device)
        for first, second in itertools.permutations(range(count), 2):
            yield layout, _Place(Memory.DEVICE, first), _Place(Memory.DEVICE, second)


def _wrong_bytes(driver: Driver, layout: _Layout, dst: _Place, src: _Place) -> int:
    random = np.random.default_rng(0)
    expected = random.integers(256, size=layout.block_bytes(layout.dst_strides), dtype=np.uint8)
    source = random.integers(256, size=layout.block_bytes(layout.src_strides), dtype=np.uint8)
    with (
        driver.allocate(dst.memory, expected.size, dst.device) as dst_block,
        driver.allocate(src.memory, source.size, src.device) as src_block,
    ):
        dst_block.write(expected)
        src_block.write(source)
        memkind.copy(
            memkind.View(dst_block.address + _DST_OFFSET, layout.shape, layout.dst_strides, 1),
            memkind.View(src_block.address + _SRC_OFFSET, layout.shape, layout.src_strides, 1),
        )
        result = dst_block.read()
    tile = as_strided(source[_SRC_OFFSET:], layout.shape, layout.src_strides)
    as_strided(expected[_DST_OFFSET:], layout.shape, layout.dst_strides)[...] = tile
    return int(np.count_nonzero(result != expected))


def run(path: str) -> dict[str, object]:
    os.environ.pop("MEMKIND_HIP_LIBRARY", None)
    ctypes.CDLL(path)  # memkind and the driver both take the runtime that is loaded
    driver = open_driver()
    kernels = [kernel_state(device) for device in range(driver.device_count)]
    copies, failures, start = 0, [], time.monotonic()
    for layout, dst, src in _cases(driver.device_count):
        what = f"a {layout.name} copy from {src} to {dst}"
        try:
            if wrong := _wrong_bytes(driver, layout, dst, src):
                failures.append(f"{what} left {wrong} bytes wrong")
        except (memkind.MemkindError, DriverError) as error:
            failures.append(f"{what} failed: {error}")
        copies += 1
        # The first copy on a GPU can itself take seconds, while the runtime compiles its kernels.
        if copies <= driver.device_count:
            start = time.monotonic()
        elif time.monotonic() - start > _SECONDS:
            break
    return {
        "copies": copies,
        "failures": failures,
        "seconds": round(time.monotonic() - start, 2),
        "kernels": [{"state": state, "failure": failure} for state, failure in kernels],
    }


if __name__ == "__main__":
    answer(run)
