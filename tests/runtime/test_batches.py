"""What batches cost the GPU, and tables of addresses. test_properties.py checks the bytes of any batch."""

import itertools
import os

import numpy as np
import pytest
from routes import tuned

import memkind
from memkind import InvalidCopyError, UncapturableError
from memkind._core.api import kernel_state
from memkind._driver import Memory

BLOCKS, SIZE = 2000, 48
HANDFUL = 4


@pytest.fixture
def has_kernels():
    """The first use launches some, and may wait."""
    return kernel_state(0)[0] == "ready"


def scatter(dst, src, dst_index, src_index, *, by_address=False, **options):
    """Copies with memkind, and does the same to the mirrors."""
    pools = [side.expected.reshape(-1, SIZE) for side in (dst, src)]
    if by_address:
        tables = dst.address + np.array(dst_index) * SIZE, src.address + np.array(src_index) * SIZE
        pending = memkind.copy_many(*tables, nbytes=SIZE, **options)
    else:
        views = dst.view(pools[0]), src.view(pools[1])
        pending = memkind.copy_blocks(*views, dst_index=dst_index, src_index=src_index, **options)
    pools[0][dst_index] = pools[1][src_index]
    return pending


def shuffled(count=BLOCKS):
    random = np.random.default_rng(count)
    return random.permutation(count), random.integers(0, count, count)


@pytest.mark.parametrize("by_address", [False, True])
@pytest.mark.parametrize("upload", [True, False])
@pytest.mark.parametrize("other", [Memory.PAGEABLE, Memory.PINNED, Memory.REGISTERED_PARTS, Memory.DEVICE])
def test_scattered_blocks_take_a_handful_of_operations(
    control, mirror, has_kernels, other, upload, by_address
):
    count = BLOCKS if has_kernels else 50
    dst, src = (mirror(Memory.DEVICE, count * SIZE), mirror(other, count * SIZE))[:: 1 if upload else -1]
    control.reset_counters()
    scatter(dst, src, *shuffled(count), by_address=by_address)
    assert control.counters().operations <= (HANDFUL if has_kernels else count)
    assert dst.is_right()


@pytest.mark.parametrize("by_address", [False, True])
def test_adjacent_blocks_merge(control, mirror, stream, has_kernels, by_address):
    dst, src = mirror(Memory.DEVICE, BLOCKS * SIZE), mirror(Memory.PINNED, BLOCKS * SIZE)
    index = np.arange(BLOCKS)
    control.reset_counters()
    with control.held():
        options = {"by_address": by_address, "stream": stream, "blocking": False}
        scatter(dst, src, np.roll(index, 700), np.roll(index, 100), **options)
        assert control.counters().bytes == 0
    memkind.synchronize()
    assert control.counters().operations == (1 if has_kernels else 3)
    assert dst.is_right()


def test_blocks_in_allocations_of_their_own_share_a_launch(control, mirror, has_kernels):
    dsts, srcs = ([mirror(memory, SIZE) for _ in range(20)] for memory in (Memory.DEVICE, Memory.PINNED))
    control.reset_counters()
    memkind.copy_many(*([side.address for side in sides] for sides in (dsts, srcs)), nbytes=SIZE)
    assert control.counters().operations == (1 if has_kernels else 20)
    assert all(np.array_equal(dst.block.read(), src.expected) for dst, src in zip(dsts, srcs, strict=True))


@pytest.mark.parametrize("other", [Memory.DEVICE, Memory.REGISTERED])
def test_the_six_faces_of_a_cube_share_a_launch(control, mirror, has_kernels, other):
    dst, src = mirror(other, 6 * 144 * 4), mirror(Memory.DEVICE, 12**3 * 4)
    cube, buffers = src.expected.view("u4").reshape(12, 12, 12), dst.expected.view("u4").reshape(6, 12, 12)
    faces = [cube[(slice(None),) * axis + (end,)] for axis in range(3) for end in (0, -1)]
    control.reset_counters()
    memkind.copy_many(list(map(dst.view, buffers)), list(map(src.view, faces)))
    assert control.counters().operations == 1 or not has_kernels
    buffers[...] = faces
    assert dst.is_right()


def test_tables_in_flight_are_their_own(driver, mirror, stream, has_kernels):
    """The caller reuses its indices at once, and the tables together outgrow one block of staging memory."""
    src, dsts = mirror(Memory.PINNED, 40 * SIZE), [mirror(Memory.DEVICE, 40 * SIZE) for _ in range(30)]
    index, random = np.arange(40), np.random.default_rng(0)
    with tuned(staging_bytes=4 * 4096), driver.delay(stream):
        for dst in dsts:
            random.shuffle(index)
            scatter(dst, src, index, index[::-1], stream=stream, blocking=False)
        memkind.synchronize()
    assert all(dst.is_right() for dst in dsts)


@pytest.mark.parametrize("by_address", [False, True])
def test_a_captured_batch_is_right_at_every_launch(driver, mirror, stream, by_address):
    dst, src = mirror(Memory.DEVICE, 30 * SIZE), mirror(Memory.PINNED, 30 * SIZE)
    dst_index, src_index = shuffled(30)
    with driver.capture(stream) as graph:
        scatter(dst, src, dst_index, src_index, by_address=by_address, stream=stream, blocking=False)
    for _ in range(2):
        scatter(dst, src, np.argsort(dst_index), dst_index)
        memkind.release_staging()
        src.expected += 1
        src.block.write(src.expected)
        graph.launch(stream)
        driver.synchronize_stream(stream)
        dst.expected.reshape(-1, SIZE)[dst_index] = src.expected.reshape(-1, SIZE)[src_index]
        assert dst.is_right()
    graph.destroy()


@pytest.mark.parametrize(("other", "count"), [(Memory.PINNED, 5000), (Memory.PAGEABLE, 3)])
def test_a_batch_that_no_graph_can_hold_adds_nothing_to_it(driver, mirror, stream, other, count):
    dst, src, first = mirror(Memory.DEVICE, count * SIZE), mirror(other, count * SIZE), mirror(Memory.DEVICE)
    to, at = (side.address + index * SIZE for side, index in zip((dst, src), shuffled(count), strict=True))
    tables, options = ([first.address, *to], [first.address + 99, *at]), {"stream": stream, "blocking": False}
    with driver.capture(stream) as graph:
        with pytest.raises(UncapturableError, match="entry 1: the stream is being captured"):
            memkind.copy_many(*tables, nbytes=SIZE, **options)
        memkind.copy(first.address + 500, first.address + 600, nbytes=8, **options)
    graph.launch(stream)
    driver.synchronize_stream(stream)
    graph.destroy()
    first.expected[500:508] = first.expected[600:608]
    assert first.is_right()


@pytest.mark.parametrize(
    ("address", "nbytes", "message"),
    [
        (lambda base: base + 4090, 8, "entry 2: dst covers 8 bytes .* past its device allocation"),
        (lambda base: base + 64, 2**63 - 1, "entry 2: dst .*overflows"),
        (lambda base: 0, 8, "entry 2: dst is null"),
        (lambda base: -base, 8, "entry 2: dst is out of range"),
        (lambda base: 4096, 8, "entry 2: dst covers 8 bytes .* neither GPU memory"),
        (lambda base: base + 64, -8, "entry 2: nbytes=-8"),
        (lambda base: base + 15, 8, "entry 2 writes bytes that entry 1 writes too"),
    ],
)
def test_a_bad_address_stops_the_whole_table(mirror, address, nbytes, message):
    dst, src = mirror(Memory.DEVICE), mirror(Memory.PINNED)
    dsts = np.array([dst.address, dst.address + 8, address(dst.address)])
    with pytest.raises(InvalidCopyError, match=message):
        memkind.copy_many(dsts, [src.address] * 3, nbytes=np.array([8, 8, nbytes]))
    assert dst.is_right()


def test_an_alias_collides_with_its_host_address(mirror):
    alias, src = mirror(Memory.REGISTERED_ALIAS), mirror(Memory.DEVICE)
    with pytest.raises(InvalidCopyError, match="entry 1 writes bytes that entry 0 writes too"):
        memkind.copy_many([alias.address, alias.block.array().ctypes.data + 7], [src.address] * 2, nbytes=8)
    assert alias.is_right()


def test_indices_on_the_gpu_are_refused(mirror):
    device = mirror(Memory.DEVICE)
    pool = np.zeros((4, 4))
    with pytest.raises(InvalidCopyError, match="src_index is on the GPU"):
        memkind.copy_blocks(pool, pool + 1, src_index=device.view(device.expected.view("i8")[:4]))
    assert not pool.any()


def test_alike_entries_across_many_allocations(driver, mirror, tuning):
    """The strategies draw few allocations, whose entries seldom share a group."""
    random, kinds = np.random.default_rng(list(tuning.encode())), driver.memories()
    shapes = [np.s_[0, :64], np.s_[0, 3:90], np.s_[:, 8:24], np.s_[::-1, 5]]
    for _ in range(int(os.environ.get("MEMKIND_TEST_EXAMPLES", "30")) // 10):
        count, memories = random.choice([2, 3, 9]), random.choice(kinds, 2)
        dsts, srcs = ([mirror(memory, 3 * 4 * 96) for _ in range(count)] for memory in memories)
        entries = []
        for dst, place in itertools.product(dsts, range(random.integers(1, 4))):
            src, shape = random.choice(srcs), shapes[random.integers(len(shapes))]
            to, at = (side.expected.reshape(3, 4, 96)[place][shape] for side in (dst, src))
            entries.append((dst.view(to), src.view(at)))
            to[...] = at
        memkind.copy_many(*zip(*entries, strict=True), blocking=False).wait()
        assert all(dst.is_right() for dst in dsts), memories
