"""Many copies in one call, beside the flat copy and the loops that a user would write."""

import ctypes
import functools
import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from cases import KIB, MIB
from numpy.typing import NDArray
from subjects import Copy, Raw, cupy, torch
from timing import side_by_side

import memkind
from memkind._driver import Kind, Memory

ROUNDS = 15
POOL_BYTES = 128 * MIB
SIZES = ((16384, 512), (8192, 4 * KIB), (2048, 32 * KIB), (64, MIB))  # blocks, and the bytes of each
MANY = 1 << 20
CUBE = 128
LAYERS, LAYER_BLOCKS, MOVED_BLOCKS, QUEUED_CALLS = 32, 256, 4, 10
OWN_SHAPES = 1 << 15
IN_STREAM_ORDER = 1


@dataclass(frozen=True)
class Speed:
    """`least` is the target: memkind's speed as a multiple of its peer's. None means that there is none."""

    least: float | None
    peer_name: str
    nbytes: int
    seconds: float
    peer_seconds: float

    @property
    def times(self) -> tuple[float, float]:
        return self.seconds, self.peer_seconds

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds


@dataclass(frozen=True)
class Batch:
    """`peers` maps each name to its target and its copy. `is_right` makes memkind's copy and checks it."""

    name: str
    nbytes: int
    memkind: Copy
    peers: dict[str, tuple[float | None, Copy]]
    is_right: Callable[[Copy], bool]


def measure(raw: Raw, pattern: str) -> dict[str, Speed]:
    found = {}
    for batch in itertools.chain(Pools(raw).batches(), _faces(raw), _layers(raw), [_own_shapes()]):
        if re.search(pattern, batch.name):
            if not batch.is_right(batch.memkind):
                raise SystemExit(f"wrong bytes in: {batch.name}")
            peers = {name: copy for name, (_, copy) in batch.peers.items()}
            seconds = side_by_side({"memkind": batch.memkind, **peers}, ROUNDS)
            for name, (least, _) in batch.peers.items():
                speed = Speed(least, name, batch.nbytes, seconds["memkind"], seconds[name])
                found[f"{batch.name}, over {name}"] = speed
    return found


class Pools:
    """Blocks that are scattered on both sides."""

    def __init__(self, raw: Raw) -> None:
        self.raw, self.random = raw, np.random.default_rng(0)
        self.far = raw.driver.allocate(Memory.DEVICE, POOL_BYTES)
        self.near = {
            "pinned": raw.driver.allocate(Memory.PINNED, POOL_BYTES),
            "pageable": raw.driver.allocate(Memory.PAGEABLE, POOL_BYTES),
            "device": raw.driver.allocate(Memory.DEVICE, POOL_BYTES),
        }
        self.stream = raw.driver.service_stream(0)

    def batches(self) -> Iterator[Batch]:
        for count, size in SIZES:
            for host in self.near:
                for direction in ("up",) if host == "device" else ("up", "down"):
                    yield from self._scattered(count, size, host, direction)
        yield from self._scattered(MANY, POOL_BYTES // MANY, "pinned", "up")

    def _scattered(self, count: int, size: int, host: str, direction: str) -> Iterator[Batch]:
        turn = 1 if direction == "up" else -1
        dst, src = (self.far, self.near[host])[::turn]
        to, at = (self.random.permutation(POOL_BYTES // size)[:count] for _ in range(2))
        kind = Kind.HOST_TO_DEVICE if direction == "up" else Kind.DEVICE_TO_HOST
        kind = Kind.DEVICE_TO_DEVICE if host == "device" else kind
        name = f"{host} {direction}, {count} blocks of {size} B".replace("device up", "device")

        def is_right(copy: Copy) -> bool:
            before, noise = self.random.integers(0, 2**63, (2, POOL_BYTES // 8)).view(np.uint8)
            dst.write(before)
            src.write(noise)
            copy()
            before.reshape(-1, size)[to] = noise.reshape(-1, size)[at]
            return np.array_equal(dst.read(), before)

        pools = [memkind.View(side.address, (POOL_BYTES // size, size), None, 1) for side in (dst, src)]
        ends = (self.far.address, self.near["device" if host == "device" else "pinned"].address)[::turn]
        targets = {"pinned": 0.8, "pageable": 0.4} if size > 512 else {"pinned": 0.5 if size == 512 else None}
        copy = functools.partial(memkind.copy_blocks, *pools, dst_index=to, src_index=at, stream=self.stream)
        flat = {"the flat copy": (targets.get(host), self._loop([ends], count * size, kind))}
        yield Batch(f"copy_blocks, {name}", count * size, copy, flat, is_right)
        tables = dst.address + to * size, src.address + at * size
        many = functools.partial(memkind.copy_many, nbytes=size, stream=self.stream)
        if count == MANY:
            parts = list(zip(*(np.split(table, 16) for table in tables), strict=True))
            in_parts = {"16 calls": (0.5, lambda: [many(*part) for part in parts])}
            yield Batch(f"copy_many, {name}", count * size, lambda: many(*tables), in_parts, is_right)
        elif host == "pinned" and size == 4 * KIB:
            peers = {"the raw loop": (10.0, self._loop(np.transpose(tables).tolist(), size, kind))}
            if self.raw.driver.platform == "cuda" and self.raw.driver.version >= (13, 0):
                peers["cuMemcpyBatchAsync"] = 1, self._cuda_batch(*tables, size)
            yield Batch(f"copy_many, {name}", count * size, lambda: many(*tables), peers, is_right)

    def _loop(self, pairs: list[Any], size: int, kind: Kind) -> Copy:
        call, number, stream = self.raw.memcpy, int(kind), self.stream

        def copy() -> None:
            for dst, src in pairs:
                call(dst, src, size, number, stream)
            self.raw.wait(stream)

        return copy

    def _cuda_batch(self, dsts: NDArray[np.int64], srcs: NDArray[np.int64], size: int) -> Copy:
        """Through ctypes, which unlike cuda.bindings spends no time on converting the tables."""
        sizes, attributes = np.full(len(dsts), size), (ctypes.c_int * 6)(IN_STREAM_ORDER)
        count, first, one, stream = map(ctypes.c_size_t, (len(dsts), 0, 1, self.stream))
        arguments = (
            dsts.ctypes,
            srcs.ctypes,
            sizes.ctypes,
            count,
            attributes,
            ctypes.byref(first),
            one,
            stream,
        )

        def copy() -> None:
            if status := self.raw.driver.lib.cuMemcpyBatchAsync_v2(*arguments):
                raise SystemExit(f"cuMemcpyBatchAsync returned {status}")
            self.raw.wait(self.stream)

        return copy


def _faces(raw: Raw) -> Iterator[Batch]:
    """Both subjects get their faces ready sliced, as a solver that sends them at each step would."""
    if not (cupy and torch):
        return
    cube = torch.rand((CUBE,) * 3, dtype=torch.float64, device="cuda")
    indices = [(slice(None),) * axis + (end,) for axis in range(3) for end in (1, -2)]
    faces, buffers = [cube[index] for index in indices], [torch.empty_like(cube[0]) for _ in indices]
    views = [memkind.view(cube)[index] for index in indices]

    def six_copies() -> None:
        for buffer, face in zip(buffers, faces, strict=True):
            buffer.copy_(face)
        raw.wait(0)

    def is_right(copy: Copy) -> bool:
        cube.uniform_()
        copy()
        return all(map(torch.equal, buffers, faces))

    forms = {
        "tensors": (buffers, faces),
        "views of a tensor": (buffers, views),
        "Views of addresses": [list(map(_without_array, sides)) for sides in (buffers, faces)],
    }
    for form, sides in forms.items():
        name, copy = f"copy_many, six faces as {form}", functools.partial(memkind.copy_many, *sides)
        yield Batch(name, 6 * buffers[0].nbytes, copy, {"six PyTorch copies": (2, six_copies)}, is_right)


def _layers(raw: Raw) -> Iterator[Batch]:
    """A cache with a tensor for each layer, as a server of language models has. A block is 16 tokens."""
    for heads in (8, 16, 32) if cupy and torch else ():
        shape = (LAYER_BLOCKS, 16, heads, 128)
        far = [torch.empty(shape, dtype=torch.half, device="cuda") for _ in range(LAYERS)]
        near = [torch.empty(shape, dtype=torch.half, pin_memory=True) for _ in range(LAYERS)]
        yield from _layer_batches(raw, "up", far, near)
        yield from _layer_batches(raw, "down", near, far)


def _layer_batches(raw: Raw, direction: str, dsts: list[Any], srcs: list[Any]) -> Iterator[Batch]:
    to, at = (np.random.default_rng(seed).permutation(LAYER_BLOCKS)[:MOVED_BLOCKS] for seed in range(2))
    size = dsts[0][0].nbytes
    nbytes = LAYERS * MOVED_BLOCKS * size

    def is_right(copy: Copy) -> bool:
        for dst, src in zip(dsts, srcs, strict=True):
            dst.zero_()
            src[at] = torch.rand_like(src[at])
        copy()
        return all(
            torch.equal(dst[to].cpu(), src[at].cpu()) and dst.count_nonzero() == dst[to].count_nonzero()
            for dst, src in zip(dsts, srcs, strict=True)
        )

    ends = [torch.empty(nbytes, dtype=torch.uint8, device=side[0].device) for side in (dsts, srcs)]
    ends = [end if end.is_cuda else end.pin_memory() for end in ends]
    kind = int(Kind.HOST_TO_DEVICE if direction == "up" else Kind.DEVICE_TO_HOST)

    def flat(times: int = 1) -> None:
        for _ in range(times):
            raw.memcpy(ends[0].data_ptr(), ends[1].data_ptr(), nbytes, kind, 0)
        raw.wait(0)

    name = f"copy_blocks, pinned {direction}, {MOVED_BLOCKS} blocks of {size} B in each of {LAYERS} layers"
    copy = functools.partial(memkind.copy_blocks, dsts, srcs, dst_index=to, src_index=at)

    def by_layer() -> None:
        for dst, src in zip(dsts, srcs, strict=True):
            memkind.copy_blocks(dst, src, dst_index=to, src_index=at, blocking=False)
        memkind.synchronize()

    def queued() -> None:
        for _ in range(QUEUED_CALLS):
            copy(blocking=False)
        memkind.synchronize()

    peers = {"the flat copy": (0.7, flat), "a call a layer": (None, by_layer)}
    yield Batch(name, nbytes, copy, peers, is_right)
    peers = {"the flat copy": (0.7, functools.partial(flat, QUEUED_CALLS))}
    yield Batch(f"{name}, {QUEUED_CALLS} calls queued", QUEUED_CALLS * nbytes, queued, peers, is_right)


def _own_shapes() -> Batch:
    """On the host. An entry should cost about as much in a large batch as in a small one."""
    grid, values = np.zeros((2, OWN_SHAPES), np.uint16), np.arange(OWN_SHAPES + 2, dtype=np.uint16)
    dsts, srcs = list(grid.T), [values[:: column + 2][:2] for column in range(OWN_SHAPES)]

    def is_right(copy: Copy) -> bool:
        copy()
        return np.array_equal(grid.T, srcs)

    def in_parts(step: int) -> None:
        for first in range(0, OWN_SHAPES, step):
            memkind.copy_many(dsts[first : first + step], srcs[first : first + step])

    name = f"copy_many, {OWN_SHAPES} columns with strides of their own"
    whole, sixteenths = (functools.partial(in_parts, OWN_SHAPES // calls) for calls in (1, 16))
    return Batch(name, grid.nbytes, whole, {"16 calls": (0.5, sixteenths)}, is_right)


def _without_array(tensor: Any) -> memkind.View:
    view = memkind.view(tensor)
    return memkind.View(view.address, view.shape, view.strides, view.itemsize)
