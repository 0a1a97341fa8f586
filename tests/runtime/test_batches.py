"""What batches cost the GPU, and tables of addresses. test_properties.py checks the bytes of any batch."""

import ctypes
import functools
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
PER_LAUNCH = 200  # blocks, where there is no table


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


@pytest.mark.parametrize("upload", [True, False])
@pytest.mark.parametrize(
    "others",
    [[Memory.PINNED] * 8, [Memory.PAGEABLE] * 8, [Memory.DEVICE, Memory.REGISTERED_PARTS, Memory.PAGEABLE]],
)
def test_the_layers_of_a_cache_share_a_launch(control, mirror, has_kernels, others, upload):
    layers = [[mirror(memory, 50 * SIZE) for memory in (Memory.DEVICE, other)] for other in others]
    dsts, srcs = list(zip(*layers, strict=True))[:: 1 if upload else -1]
    to, at = [40, 3, -1, 17], [0, 9, 9, 31]
    control.reset_counters()
    pools = ([side.view(side.expected.reshape(-1, SIZE)) for side in sides] for sides in (dsts, srcs))
    memkind.copy_blocks(*pools, dst_index=to, src_index=at)
    assert control.counters().operations <= HANDFUL or not has_kernels or len(set(others)) > 1
    for dst, src in zip(dsts, srcs, strict=True):
        dst.expected.reshape(-1, SIZE)[to] = src.expected.reshape(-1, SIZE)[at]
        assert dst.is_right()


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


@pytest.mark.parametrize("staging_bytes", [0, 4096, 65536])
@pytest.mark.parametrize("batches", [1, 5])
def test_without_room_for_tables_a_launch_still_takes_many_blocks_and_never_waits(
    control, mirror, stream, has_kernels, staging_bytes, batches
):
    count = BLOCKS if has_kernels else 5
    src, dsts = (
        mirror(Memory.PINNED, count * SIZE),
        [mirror(Memory.DEVICE, count * SIZE) for _ in range(batches)],
    )
    with tuned(staging_bytes=staging_bytes), control.held():
        control.reset_counters()
        for dst in dsts:
            scatter(dst, src, *shuffled(count), stream=stream, blocking=False)
        assert control.counters().bytes == 0
        memkind.synchronize()
        assert control.counters().operations <= batches * (count // PER_LAUNCH if has_kernels else count)
    assert all(dst.is_right() for dst in dsts)


def test_a_table_on_the_gpu_is_never_so_large_that_it_must_be_freed(control, mirror, stream, has_kernels):
    count = BLOCKS if has_kernels else 5
    dst, src = (mirror(Memory.DEVICE, count * SIZE) for _ in range(2))
    with tuned(staging_bytes=65536, uploaded_table_bytes=0), control.held():
        control.reset_counters()
        scatter(dst, src, *shuffled(count), stream=stream, blocking=False)
        assert control.counters().bytes == 0
        memkind.synchronize()
    assert dst.is_right()


def test_staged_copies_leave_the_block_for_tables_alone(control, mirror, has_kernels):
    """If they took it in turns with the tables, they could have it just when a batch needs it."""
    dst, src, pageable = (mirror(each, 50 * SIZE) for each in (Memory.DEVICE, Memory.PINNED, Memory.PAGEABLE))
    with tuned(staging_bytes=1 << 20):
        scatter(dst, src, *shuffled(50))
        before = control.host_bytes()
        scatter(dst, src, *shuffled(50))
        assert control.host_bytes() <= before
        with control.fail_allocations("host", count=1) as failures:
            memkind.copy(dst.view(dst.expected), pageable.view(pageable.expected))
        assert failures.count == 1
    assert np.array_equal(dst.block.read(), pageable.expected)


def captured_nodes(driver, stream, copy, dsts):
    """Captures a call, checks that nothing has run, and launches the graph twice. Returns its size."""
    before, nodes = [dst.block.read() for dst in dsts], ctypes.c_size_t()
    with driver.capture(stream) as graph:
        copy(stream=stream, blocking=False)
    count_nodes = driver.lib["hipGraphGetNodes" if driver.platform == "hip" else "cuGraphGetNodes"]
    assert not count_nodes(ctypes.c_void_p(graph.handle), None, ctypes.byref(nodes))
    driver.synchronize()
    assert all(np.array_equal(dst.block.read(), old) for dst, old in zip(dsts, before, strict=True))
    for _ in range(2):
        for dst, old in zip(dsts, before, strict=True):
            dst.block.write(old)
        graph.launch(stream)
        driver.synchronize_stream(stream)
        assert all(dst.is_right() for dst in dsts)
    graph.destroy()
    return nodes.value


def capture_many(driver, stream, entries):
    """Each entry is a mirror and a part of it, for the destination and then the source."""
    dsts, srcs = [dst.view(to) for dst, to, _, _ in entries], [src.view(at) for _, _, src, at in entries]
    for _, to, _, at in entries:
        to[...] = at
    copy = functools.partial(memkind.copy_many, dsts, srcs)
    return captured_nodes(driver, stream, copy, list({entry[0]: None for entry in entries}))


@pytest.fixture
def per_node(driver, has_kernels):
    """The blocks that a node of a graph should hold at least."""
    return PER_LAUNCH if has_kernels and not (driver.platform == "hip" and driver.version < (5, 3)) else 1


@pytest.mark.parametrize("block", [np.s_[:, 0], np.s_[:, :, 4:12], np.s_[:, ::-1, ::3]])
@pytest.mark.parametrize("other", [Memory.DEVICE, Memory.PINNED, Memory.REGISTERED])
def test_captured_blocks_share_nodes(driver, mirror, stream, per_node, other, block):
    is_flat = len(block) == 2
    count = 30 if per_node == 1 else 5000 if is_flat else 500
    dst, src = mirror(other, count * SIZE), mirror(Memory.DEVICE, count * SIZE)
    to, at = (side.expected.reshape(count, 3, 16)[block] for side in (dst, src))
    dst_index, src_index = shuffled(count)
    to[dst_index] = at[src_index]
    indices = {"dst_index": dst_index, "src_index": src_index}
    copy = functools.partial(memkind.copy_blocks, dst.view(to), src.view(at), **indices)
    calls_per_block = 3 if per_node == 1 and not is_flat else 1
    assert captured_nodes(driver, stream, copy, [dst]) <= -(-count // per_node) * calls_per_block


@pytest.mark.parametrize("other", [Memory.DEVICE, Memory.PINNED, Memory.MANAGED])
def test_captured_entries_of_any_sizes_share_nodes(driver, mirror, stream, per_node, other):
    random, count = np.random.default_rng(0), 400
    sizes = (2 ** random.uniform(0, 9, count)).astype(int)
    sizes[:3] = 40_000, 33_001, 5000
    dst, src = (mirror(memory, int(sizes.sum()) + 16 * count) for memory in (Memory.DEVICE, other))
    places = zip(np.cumsum(sizes + 16) - sizes, random.integers(0, 9999, count), sizes, strict=True)
    entries = [(dst, dst.expected[to:][:size], src, src.expected[at:][:size]) for to, at, size in places]
    assert capture_many(driver, stream, entries) <= count // per_node


@pytest.mark.parametrize("part", [np.s_[0], np.s_[:, 4:12]])
def test_captured_entries_in_registrations_of_their_own_share_nodes(driver, mirror, stream, per_node, part):
    src, dsts = mirror(Memory.DEVICE, SIZE), [mirror(Memory.REGISTERED, SIZE) for _ in range(20)]
    at = src.expected.reshape(3, 16)[part]
    entries = [(dst, dst.expected.reshape(3, 16)[part], src, at) for dst in dsts]
    assert capture_many(driver, stream, entries) == -(-len(dsts) // per_node)


def test_captured_entries_that_are_each_worth_a_call_share_a_node(driver, mirror, stream, per_node):
    dst, src = mirror(Memory.DEVICE, 1 << 16), mirror(Memory.PINNED, 1 << 16)
    parts = [
        np.s_[start : start + size] for start, size in ((0, 5000), (9000, 5000), (20_000, 300), (1 << 15, 7))
    ]
    entries = [(dst, dst.expected[part], src, src.expected[part]) for part in parts]
    with tuned(shared_launch_bytes=0, bytes_per_link_call=1):
        assert capture_many(driver, stream, entries) == -(-3 // per_node)


def test_any_captured_entries_are_right(driver, mirror, stream, tuning):
    random = np.random.default_rng(list(tuning.encode()))
    kinds = [Memory.DEVICE, Memory.PINNED, Memory.MANAGED, Memory.REGISTERED, Memory.REGISTERED_PARTS]
    shapes = [np.s_[0, :64], np.s_[0, 3:90], np.s_[1, 2:4], np.s_[:, 8:24], np.s_[::-1, 5], np.s_[:, 40:0:-8]]
    for _ in range(int(os.environ.get("MEMKIND_TEST_EXAMPLES", "30")) // 10):
        dsts, srcs = ([mirror(each, 30 * 4 * 96) for each in random.choice(kinds, 3)] for _ in range(2))
        entries, drawn = [], random.permutation(len(shapes))[: random.integers(1, 4)]
        for dst, place in itertools.product(dsts, random.permutation(30)[: random.choice([1, 2, 9, 30])]):
            src, shape = random.choice(srcs), shapes[random.choice(drawn)]
            to, at = (side.expected.reshape(30, 4, 96) for side in (dst, src))
            entries.append((dst, to[place][shape], src, at[random.integers(30)][shape]))
        capture_many(driver, stream, entries)


def test_a_refusal_late_among_many_shapes_adds_nothing_to_a_graph(driver, mirror, stream):
    dst, src, count = mirror(Memory.DEVICE), mirror(Memory.PINNED), 600
    dsts = [dst.view(dst.expected[2 * place :][:2]) for place in range(count + 1)]
    srcs = [src.view(src.expected[:: place + 2][:2]) for place in range(count)]
    with driver.capture(stream) as graph:
        with pytest.raises(UncapturableError, match=f"entry {count}: "):
            memkind.copy_many(dsts, [*srcs, np.ones(2, np.uint8)], stream=stream, blocking=False)
        memkind.copy(dst.address + 4000, src.address, nbytes=8, stream=stream, blocking=False)
    graph.launch(stream)
    driver.synchronize_stream(stream)
    graph.destroy()
    dst.expected[4000:4008] = src.expected[:8]
    assert dst.is_right()
    memkind.copy_many(dsts[:count], srcs, stream=stream, blocking=False).wait()
    dst.expected[: 2 * count : 2], dst.expected[1 : 2 * count : 2] = (
        src.expected[0],
        src.expected[2 : count + 2],
    )
    assert dst.is_right()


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


@pytest.mark.parametrize(
    ("other", "count", "advice"), [(Memory.PINNED, 5000, "at most 4096"), (Memory.PAGEABLE, 3, "pageable")]
)
def test_a_batch_that_no_graph_can_hold_adds_nothing_to_it(driver, mirror, stream, other, count, advice):
    dst, src, first = mirror(Memory.DEVICE, count * SIZE), mirror(other, count * SIZE), mirror(Memory.DEVICE)
    to, at = (side.address + index * SIZE for side, index in zip((dst, src), shuffled(count), strict=True))
    tables, options = ([first.address, *to], [first.address + 99, *at]), {"stream": stream, "blocking": False}
    with tuned(kernels=False), driver.capture(stream) as graph:
        with pytest.raises(UncapturableError, match=f"entry 1: the stream is being captured.*{advice}"):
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
