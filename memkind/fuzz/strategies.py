"""Hypothesis strategies for the cases that `memkind.fuzz.check` runs.

`dst`, `src`, `memories` and `gpus` default to all that this process's runtime has. The first three are
collections of `Memory`, and `gpus` is a count. `modes` is a collection of `Mode`, by default `BLOCKING` and
`STREAM` but not `CAPTURE`.
"""

import math
import mmap
from collections.abc import Collection
from dataclasses import replace

from hypothesis import strategies as st

from memkind._driver import Memory, open_driver
from memkind._quirks.records import POOL_CHUNK
from memkind.fuzz.cases import (
    HUGE_BYTES,
    LAST_STEP_OFFSET,
    PIECED_MEMORIES,
    Action,
    Copy,
    Flaw,
    Mode,
    Operand,
    Sequence,
    Step,
    Variant,
    may_overrun,
    reach,
)
from memkind.fuzz.cases.batches import Batch, Blocks
from memkind.fuzz.cases.shrink import with_side

__all__ = [
    "batches",
    "copies",
    "extreme_copies",
    "invalid_copies",
    "large_copies",
    "sequences",
    "strided_copies",
]

Memories = Collection[Memory] | None

_ALL_NDIMS = (1, 2, 3)
_UNCAPTURED = (Mode.BLOCKING, Mode.STREAM)
_SLOTS = 3

# Runtimes and memkind choose their paths by alignment and by page, so lengths cluster round both.
_WIDTHS = st.one_of(st.integers(1, 16), st.sampled_from([4, 32, 64, 256, 1024, 4096]), st.integers(1, 5000))
_HEIGHTS = st.one_of(st.integers(1, 5), st.integers(1, 40))
_DEPTHS = st.integers(1, 4)
_GAPS = st.one_of(st.just(0), st.integers(1, 16), st.sampled_from([4, 64, 256, 4096]), st.integers(1, 5000))
_FEW = st.integers(0, 3)
_TALL_HEIGHTS = (257, 4097, 2**16 + 1, 2**20 + 1)
_ITEMSIZES = st.sampled_from([1, 2, 4, 8, 16, 3])
_STEPS = st.sampled_from([1, 1, -1, 2, -2, 3])
_SHAPES = st.lists(st.one_of(st.integers(1, 4), st.integers(0, 12)), max_size=4).map(tuple)
_BLOCK_SHAPES = st.lists(st.one_of(st.integers(1, 4), st.integers(1, 32)), max_size=2)

# The sizes at which HIP changes its path, each with how often it is drawn. They are from clr's
# rocsettings.cpp and flags.hpp.
_THRESHOLDS = {
    16 << 10: 24,  # GPU_FORCE_BLIT_COPY_SIZE: up to here a kernel copies, and not the DMA engine
    1 << 20: 64,  # pinnedMinXferSize_, stagedXferSize_ and ROC_P2P_SDMA_SIZE
    4 << 20: 12,  # kP2PStagingSize, between GPUs that are no peers
    32 << 20: 3,  # pinnedXferSize_ in 6.4, and a pool's chunk from 7.0
    128 << 20: 1,  # pinnedXferSize_ in 6.0
}
_MOST_MANAGED = 1 << 20  # migration is slow

# These cost nothing until they are touched, or at least no host memory.
_MAY_BE_HUGE = (Memory.DEVICE, Memory.PAGEABLE)


def _one_in(draw: st.DrawFn, count: int) -> bool:
    return draw(st.sampled_from([False] * (count - 1) + [True]))


def _pick(draw: st.DrawFn, memories: Memories) -> Memory:
    """Half of all operands are device memory, although fewer of the kinds may be."""
    choices = [memory for memory in Memory if memory in (memories or open_driver().memories())]
    on_device = draw(st.booleans())
    return draw(st.sampled_from([memory for memory in choices if memory.on_device == on_device] or choices))


def _gpus(draw: st.DrawFn, count: int | None) -> tuple[int, int, int]:
    """The current GPU, the destination's and the source's: mostly the same one."""
    gpu = st.integers(0, (count or open_driver().device_count) - 1)
    current = draw(gpu)
    return (current, draw(gpu), draw(gpu)) if draw(st.booleans()) else (current, current, current)


def _place(
    draw: st.DrawFn,
    shape: tuple[int, ...],
    strides: tuple[tuple[int, ...], tuple[int, ...]],
    memories: tuple[Memory, Memory],
    gpus: int | None,
    modes: Collection[Mode],
    itemsize: int = 1,
    strided: bool = False,
) -> Copy:
    """Put both layouts in allocations, with or without a guard zone on either end."""
    current, *devices = _gpus(draw, gpus)
    sides = []
    for memory, layout, device in zip(memories, strides, devices, strict=True):
        span = reach(shape, layout, itemsize)
        before, after = draw(_GAPS), draw(_GAPS)
        nbytes = before + max(len(span), 1) + after
        sides.append(Operand(memory, nbytes, before - span.start, layout, device))
    mode = draw(st.sampled_from([mode for mode in Mode if mode in modes]))
    variants = {Variant.EARLIER_WORK} if draw(st.booleans()) else set()
    if mode is Mode.STREAM and memories[1] is Memory.PAGEABLE and draw(st.booleans()):
        variants.add(Variant.SOURCE_REUSED)
    return Copy(sides[0], sides[1], shape, mode, current, itemsize, strided, variants=frozenset(variants))


def _share(case: Copy) -> Copy:
    """Move the source into the destination's allocation."""
    dst = replace(case.dst, nbytes=max(case.dst.nbytes, case.src.nbytes))
    return replace(
        case, dst=dst, src=replace(dst, offset=case.src.offset, strides=case.src.strides), shared=True
    )


def _pitched_strides(draw: st.DrawFn, shape: tuple[int, ...], whole_rows: bool) -> tuple[int, ...]:
    if len(shape) == 1:
        return (1,)
    pitch = max(shape[-1], 1) + draw(_GAPS)
    if len(shape) == 2:
        return pitch, 1
    return pitch * (max(shape[-2], 1) + draw(_FEW)) + (0 if whole_rows else draw(_FEW)), pitch, 1


def _raw_variants(draw: st.DrawFn, case: Copy) -> frozenset[Variant]:
    chosen = [variant for variant in (Variant.POSITION, Variant.XSIZE) if case.ndim == 3 and _one_in(draw, 3)]
    if any(side.memory is Memory.MANAGED for side in case.operands) and draw(st.booleans()):
        chosen.append(Variant.MANAGED_AS_DEVICE)
    return frozenset(chosen)


@st.composite
def copies(
    draw: st.DrawFn,
    *,
    dst: Memories = None,
    src: Memories = None,
    gpus: int | None = None,
    ndims: Collection[int] = _ALL_NDIMS,
    modes: Collection[Mode] = _UNCAPTURED,
    plain: bool = True,
) -> Copy:
    """Valid copies in the geometry form, a few of them empty.

    Unless `plain`, operands may overlap, and a slice pitch need not be a whole number of rows.
    """
    ndim = draw(st.sampled_from(sorted(ndims)))
    lengths = [draw(length) for length in (_DEPTHS, _HEIGHTS, _WIDTHS)[-ndim:]]
    if _one_in(draw, 16):
        lengths[draw(st.integers(0, ndim - 1))] = 0
    shape = tuple(lengths)
    strides = _pitched_strides(draw, shape, plain), _pitched_strides(draw, shape, plain)
    case = _place(draw, shape, strides, (_pick(draw, dst), _pick(draw, src)), gpus, modes)
    if case.empty and ndim < 3 and draw(st.booleans()):  # hipMemcpy3D is documented to want pointers
        return replace(case, dst=replace(case.dst, null=True), src=replace(case.src, null=True))
    if not plain and (not src or case.dst.memory in src) and _one_in(draw, 4):
        return _share(case)
    return replace(case, variants=case.variants | _raw_variants(draw, case))


@st.composite
def extreme_copies(
    draw: st.DrawFn,
    *,
    memories: Memories = None,
    gpus: int | None = None,
    modes: Collection[Mode] = _UNCAPTURED,
) -> Copy:
    """Valid copies of up to a million rows, or with a pitch above 2 or 4 GiB in as large an allocation."""
    kinds = [_pick(draw, memories), _pick(draw, memories)]
    sparse = [memory for memory in _MAY_BE_HUGE if not memories or memory in memories]
    if not sparse or _one_in(draw, 4):
        heights = _TALL_HEIGHTS[:-1] if Memory.MANAGED in kinds else _TALL_HEIGHTS  # migration is slow
        shape: tuple[int, ...] = (draw(st.sampled_from(heights)), draw(st.integers(1, 4)))
        pitches = st.sampled_from([4, 8])  # an odd pitch may cost a transfer a row
        return _place(
            draw, shape, ((draw(pitches), 1), (draw(pitches), 1)), (kinds[0], kinds[1]), gpus, modes
        )
    width, pitch = draw(st.integers(1, 64)), draw(st.sampled_from([64, 256, 67]))
    far = draw(st.sampled_from([2 * HUGE_BYTES, HUGE_BYTES])) + draw(st.sampled_from([1, 2, 0])) * pitch
    strides: list[tuple[int, ...]]
    if draw(st.booleans()):
        shape, strides = (2, 2, width), [(2 * pitch, pitch, 1), (-(-far // pitch) * pitch, pitch, 1)]
    else:
        shape, strides = (2, width), [(pitch, 1), (far, 1)]
    kinds[1] = draw(st.sampled_from(sparse))
    first, second = draw(st.permutations([0, 1]))
    return _place(draw, shape, (strides[first], strides[second]), (kinds[first], kinds[second]), gpus, modes)


@st.composite
def large_copies(
    draw: st.DrawFn,
    *,
    memories: Memories = None,
    gpus: int | None = None,
    modes: Collection[Mode] = _UNCAPTURED,
) -> Copy:
    """Valid copies on both sides of the sizes at which HIP changes its path, from 16 KiB to 128 MiB.

    Others are small, and lie far into an allocation of several times a pool's 32 MiB chunk.
    """
    kinds = _pick(draw, memories), _pick(draw, memories)
    sizes = [size for size in _THRESHOLDS if Memory.MANAGED not in kinds or size <= _MOST_MANAGED]
    if _one_in(draw, 3) and any(memory.on_device for memory in kinds):
        return _deep_copy(draw, kinds, gpus, modes)
    size = draw(st.sampled_from([size for size in sizes for _ in range(_THRESHOLDS[size])]))
    counts = draw(st.sampled_from([(), (), (), (1,), (2,), (64,), (1, 1), (2, 2)]))
    is_per_row = counts == (2,) and size <= _MOST_MANAGED and draw(st.booleans())
    shape = (*counts, size // (1 if is_per_row else math.prod(counts)) + draw(st.sampled_from([1, 0, -1, 4])))
    strides = _pitched_strides(draw, shape, True), _pitched_strides(draw, shape, True)
    return _place(draw, shape, strides, kinds, gpus, modes)


def _deep_copy(
    draw: st.DrawFn, kinds: tuple[Memory, Memory], gpus: int | None, modes: Collection[Mode]
) -> Copy:
    shape = (2, 2, draw(_WIDTHS))[-draw(st.sampled_from(_ALL_NDIMS)) :]
    strides = [_pitched_strides(draw, shape, True) for _ in kinds]
    index = draw(st.sampled_from([index for index, memory in enumerate(kinds) if memory.on_device]))
    if len(shape) > 1 and draw(st.booleans()):  # a chunk ends between two rows
        strides[index] = (2 * POOL_CHUNK, POOL_CHUNK, 1)[-len(shape) :]
    case = _place(draw, shape, (strides[0], strides[1]), kinds, gpus, modes)
    side, depth = case.operands[index], POOL_CHUNK * draw(st.integers(1, 2)) - draw(_GAPS)
    return with_side(case, index, replace(side, nbytes=side.nbytes + depth, offset=side.offset + depth))


@st.composite
def invalid_copies(
    draw: st.DrawFn,
    *,
    memories: Memories = None,
    gpus: int | None = None,
    ndims: Collection[int] = _ALL_NDIMS,
    modes: Collection[Mode] = _UNCAPTURED,
    emulated: bool | None = None,
) -> Copy:
    """Copies that must be refused: a null pointer, a pitch below the width, or an overrun.

    An overrun ends within its allocation's last page. Unless the runtime is `emulated`, that allocation
    is registered memory, whose whole last page belongs to the fuzzer.
    """
    valid = copies(dst=memories, src=memories, gpus=gpus, ndims=ndims, modes=modes)
    case = draw(valid.filter(lambda case: not case.empty and case.extent[0] > 1))
    name = draw(st.sampled_from(["dst", "src"]))
    side: Operand = getattr(case, name)
    if emulated is None:
        emulated = open_driver().emulated
    bounded = [memory for memory in may_overrun(emulated) if memory in (memories or open_driver().memories())]
    flaws = [Flaw.OVERRUN] * 3 * bool(bounded) + [Flaw.NARROW_PITCH] * (case.extent[1] > 1) + [Flaw.NULL]
    flaw = draw(st.sampled_from(flaws))
    if flaw is Flaw.NULL:
        side = replace(side, null=True)
    elif flaw is Flaw.NARROW_PITCH:
        pitch = draw(st.integers(1, case.extent[0] - 1))
        side = replace(side, strides=(pitch * case.extent[1], pitch, 1)[-case.ndim :])
    else:
        if case.span(side).stop % mmap.PAGESIZE == 1:  # the last page must keep a byte of the allocation
            side = replace(side, offset=side.offset + 1)
        span = case.span(side)
        excess = draw(st.integers(1, min(len(span) - 1, (span.stop - 1) % mmap.PAGESIZE)))
        side = replace(side, memory=draw(st.sampled_from(bounded)), nbytes=span.stop - excess)
    return replace(case, dst=side) if name == "dst" else replace(case, src=side)


def _view_strides(draw: st.DrawFn, shape: tuple[int, ...], itemsize: int, broadcast: bool) -> tuple[int, ...]:
    """The strides of a padded array after transposing, stepping, reversing and perhaps broadcasting."""
    axes = list(reversed(range(len(shape))))
    strides = [0] * len(shape)
    size = itemsize
    for axis in draw(st.permutations(axes)) if draw(st.booleans()) else axes:
        if broadcast and _one_in(draw, 8):
            continue
        strides[axis] = size * draw(_STEPS)
        size = abs(strides[axis]) * max(shape[axis], 1) + draw(st.sampled_from([0, itemsize, 1]))
    return tuple(strides)


@st.composite
def strided_copies(
    draw: st.DrawFn,
    *,
    dst: Memories = None,
    src: Memories = None,
    gpus: int | None = None,
    modes: Collection[Mode] = _UNCAPTURED,
) -> Copy:
    """Valid copies between views of 0 to 4 axes: steps, negative and zero strides, transposes, overlap."""
    shape, itemsize = draw(_SHAPES), draw(_ITEMSIZES)
    strides = (
        _view_strides(draw, shape, itemsize, broadcast=False),
        _view_strides(draw, shape, itemsize, broadcast=True),
    )
    case = _place(
        draw, shape, strides, (_pick(draw, dst), _pick(draw, src)), gpus, modes, itemsize, strided=True
    )
    return _share(case) if (not src or case.dst.memory in src) and _one_in(draw, 4) else case


def _indices(draw: st.DrawFn, length: int, count: int, repeats: bool) -> tuple[int, ...]:
    """Scattered, or in a few runs of adjacent blocks. Some count from the end."""
    order = list(range(length))
    if repeats and _one_in(draw, 4):
        order = draw(st.lists(st.sampled_from(order), min_size=count, max_size=count))
    elif draw(st.booleans()):
        order = draw(st.permutations(order))
    turn = draw(st.integers(0, len(order) - 1)) if order else 0
    chosen = (order[turn:] + order[:turn])[:count]
    return tuple(index - length * (index % 3 == turn % 5) for index in chosen)


def _blocks(draw: st.DrawFn, pools: Copy, valid: bool) -> Blocks:
    length = pools.shape[0]
    count = length - draw(st.integers(0, length))
    part = Blocks(pools, _indices(draw, length, count, not valid), _indices(draw, length, count, True))
    if not valid and _one_in(draw, 4):
        stray = draw(st.sampled_from([length, -length - 1]))
        return Blocks(pools, (*part.dst_index, 0), (*part.src_index, stray))
    while valid and part.flaw:
        part = Blocks(pools, part.dst_index[:-1], part.src_index[:-1])
    return part


@st.composite
def batches(
    draw: st.DrawFn,
    *,
    dst: Memories = None,
    src: Memories = None,
    gpus: int | None = None,
    modes: Collection[Mode] = _UNCAPTURED,
    parts: int = 3,
    valid: bool = True,
) -> Batch:
    """Batches of up to `parts` pairs of pools, whose blocks are contiguous, pitched or strided.

    With `parts=1` a batch is one call of `copy_blocks`. Unless `valid`, many must be refused.
    """
    found: list[Blocks] = []
    for _ in range(draw(st.integers(1, parts))):
        shape: tuple[int, ...] = (draw(_HEIGHTS), draw(_WIDTHS))
        itemsize, strides = 1, (_pitched_strides(draw, shape, True), _pitched_strides(draw, shape, True))
        if draw(st.booleans()):
            shape, itemsize = (draw(_HEIGHTS), *draw(_BLOCK_SHAPES)), draw(_ITEMSIZES)
            strides = _view_strides(draw, shape, itemsize, False), _view_strides(draw, shape, itemsize, True)
        memories = _pick(draw, dst), _pick(draw, src)
        pools = _place(draw, shape, strides, memories, gpus, modes, itemsize, strided=True)
        if found:
            pools = replace(pools, mode=found[0].pools.mode, device=found[0].pools.device)
        is_shared = (not src or pools.dst.memory in src) and _one_in(draw, 4)
        found.append(_blocks(draw, _share(pools) if is_shared else pools, valid))
    return Batch(tuple(found))


@st.composite
def sequences(draw: st.DrawFn, *, memories: Memories = None, gpus: int | None = None) -> Sequence:
    """Allocations, registrations, copies, queries and frees on a few slots, so that addresses are reused."""
    whole = [memory for memory in memories or open_driver().memories() if memory not in PIECED_MEMORIES]
    slots = st.integers(0, _SLOTS - 1)
    device = draw(st.integers(0, (gpus or open_driver().device_count) - 1))
    actions = st.sampled_from([*Action, Action.COPY, Action.CLASSIFY])
    opening = [(Action.ALLOCATE, slot) for slot in range(_SLOTS)]
    steps = []
    for action, slot in opening + draw(st.lists(st.tuples(actions, slots), min_size=4, max_size=12)):
        step = Step(action, slot)
        if action is Action.ALLOCATE:
            registrable = Memory.PAGEABLE in whole and _one_in(draw, 4)
            step = replace(step, memory=Memory.PAGEABLE if registrable else _pick(draw, whole), device=device)
        elif action in (Action.COPY, Action.CLASSIFY):
            step = replace(step, source=draw(slots), offset=draw(st.integers(0, LAST_STEP_OFFSET)))
        steps.append(step)
    return Sequence(tuple(steps))
