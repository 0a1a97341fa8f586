"""Times layouts drawn at random beside PyTorch's `copy_`, and checks their bytes. Exits with 1 on a miss."""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from statistics import median
from typing import Any

import numpy as np
from cases import KIB, MIB, size_name
from subjects import torch
from timing import side_by_side

import memkind

SMALLEST, LARGEST = 4 * KIB, 64 * MIB
POOL_BYTES = 8 * LARGEST  # that a side with its gaps must fit in
ROUTES = ("device", "pinned up", "pinned down", "pageable up", "pageable down")
LEAST_MEDIAN_ON_DEVICE, LEAST_ACROSS_LINK = 1.0, 0.8
ROUNDS = 7


@dataclass(frozen=True)
class Side:
    """In items."""

    strides: tuple[int, ...]
    offset: int


@dataclass(frozen=True)
class Layout:
    route: str
    shape: tuple[int, ...]
    itemsize: int
    dst: Side
    src: Side

    def __str__(self) -> str:
        size = size_name(prod(self.shape) * self.itemsize)
        strides = f"{self.dst.strides} from {self.src.strides}"
        return f"{self.route}, {size}: {self.shape} of {self.itemsize} B, {strides}"


def _draw_side(random: np.random.Generator, shape: tuple[int, ...], itemsize: int) -> Side:
    """A slice, with steps and margins, of an array whose axes lie in any order."""
    while True:
        strides, offset, span = [0] * len(shape), 0, 1
        for axis in random.permutation(len(shape)):
            step, margin = int(random.choice([1, 1, 1, 2, 3])), int(random.choice([0, 0, 1, 2]))
            strides[axis], offset = span * step, offset + span * margin
            span *= shape[axis] * step + margin
        if span * itemsize <= POOL_BYTES:
            return Side(tuple(strides), offset)


def draw(seed: int, count: int) -> Iterator[Layout]:
    random = np.random.default_rng(seed)
    while count:
        itemsize = int(random.choice([1, 2, 4, 8]))
        items = SMALLEST * (LARGEST / SMALLEST) ** random.random() / itemsize
        shape = tuple(max(2, round(items**share)) for share in random.dirichlet([1] * random.integers(2, 6)))
        if SMALLEST <= prod(shape) * itemsize <= LARGEST:
            count -= 1
            route = str(random.choice(ROUTES, p=[0.36] + [0.16] * 4))
            yield Layout(route, shape, itemsize, *(_draw_side(random, shape, itemsize) for _ in range(2)))


class Pools:
    def __init__(self) -> None:
        noise = torch.randint(0, 256, (2, POOL_BYTES), dtype=torch.uint8, device="cuda")
        self.far, self.noise = noise[0], noise[1]
        self.near = {"device": self.noise.clone(), "pageable": self.noise.cpu()}
        self.near["pinned"] = self.near["pageable"].pin_memory()

    def sides(self, layout: Layout) -> tuple[Any, Any]:
        pools = (self.far, self.near[layout.route.split()[0]])[:: -1 if "down" in layout.route else 1]
        dtype = getattr(torch, f"int{8 * layout.itemsize}")
        dst, src = (
            pool.view(dtype).as_strided(layout.shape, side.strides, side.offset + pool.storage_offset())
            for pool, side in zip(pools, (layout.dst, layout.src), strict=True)
        )
        return dst, src


def speed(layout: Layout, pools: Pools) -> tuple[float, float]:
    """memkind's seconds and PyTorch's. Neither waits for a copy on the device, but its last is waited for."""
    dst, src = pools.sides(layout)
    dst.zero_()
    memkind.copy(dst, src)
    if not torch.equal(dst.cuda(), src.cuda()):
        raise SystemExit(f"wrong bytes in: {layout}")
    waits = layout.route != "device"
    subjects = {"memkind": lambda: memkind.copy(dst, src, blocking=waits), "PyTorch": lambda: dst.copy_(src)}
    seconds = side_by_side(subjects, ROUNDS, finish=torch.cuda.synchronize)
    dst.copy_(pools.noise.view(dst.dtype)[: dst.numel()].view(dst.shape))  # so that no source is all zeros
    return seconds["memkind"], seconds["PyTorch"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=300, help="of layouts")
    options = parser.parse_args()
    if not torch:
        parser.error("this needs PyTorch and a GPU")
    pools, on_device, across = Pools(), [], []
    for layout in draw(options.seed, options.count):
        ours, theirs = speed(layout, pools)
        (on_device if layout.route == "device" else across).append(theirs / ours)
        route = memkind.plan(*pools.sides(layout)).route
        print(f"{theirs / ours:6.2f} {ours * 1e6:8.1f} us {route:7} {layout}", flush=True)
    print(f"{torch.cuda.get_device_name()}, seed {options.seed}. Speed as a multiple of PyTorch's:")
    for name, ratios in (("on the device", on_device), ("across the link", across)):
        if ratios:
            slow = sum(ratio < LEAST_ACROSS_LINK for ratio in ratios)
            print(
                f"{len(ratios)} layouts {name}: median {median(ratios):.2f}, least {min(ratios):.2f}, "
                f"{slow} below {LEAST_ACROSS_LINK}"
            )
    return median(on_device or [1]) < LEAST_MEDIAN_ON_DEVICE or min(across, default=1) < LEAST_ACROSS_LINK


if __name__ == "__main__":
    raise SystemExit(main())
