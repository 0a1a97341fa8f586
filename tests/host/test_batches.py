"""What copy_blocks and copy_many accept and refuse. tests/runtime has them on each kind of memory."""

import array
import collections
import collections.abc
import ctypes
import itertools
import signal
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest

import memkind
from memkind import InvalidCopyError, copy_blocks, copy_many


@pytest.fixture
def src():
    return np.arange(1, 25).reshape(6, 4)


@pytest.fixture
def dst():
    return np.zeros((5, 4), int)


INDEX_FORMS = [
    list,
    tuple,
    collections.deque,
    np.array,
    lambda values: np.array(values, ">i2"),
    lambda values: np.array(values, np.uint64),
    lambda values: np.repeat(values, 2)[::2],
    lambda values: [np.int8(value) for value in values],
    lambda values: array.array("h", values),
    lambda values: memoryview(array.array("q", values)),
    lambda values: range(values[0], values[-1] - 1, -2),
]


@pytest.mark.parametrize("form", INDEX_FORMS)
def test_indices_are_any_host_integers(dst, src, form):
    index = form([4, 2, 0])
    copy_blocks(dst, src, dst_index=index, src_index=[-1, 1, 1])
    assert dst[:, 0].tolist() == [5, 0, 5, 0, 21]
    assert list(index) == [4, 2, 0]


def test_an_index_left_out_means_every_block(dst, src):
    negative = np.array([-1, -2, -3, 0, 0])
    copy_blocks(dst, src, src_index=negative)
    assert np.array_equal(dst, src[[-1, -2, -3, 0, 0]])
    copy_blocks(src, dst, dst_index=[5, 0, 1, 2, 3])
    assert np.array_equal(src[[5, 0, 1, 2, 3]], dst)
    copy_blocks(dst, src[1:])
    assert np.array_equal(dst, src[1:])


def test_nothing_to_copy(dst, src):
    copy_blocks(dst, src, dst_index=[], src_index=np.array([]))
    copy_blocks(dst[:, :0], src[:, :0], dst_index=[1], src_index=[2])
    copy_many([], [])
    copy_many([dst[:0]], [src[:0]])
    assert copy_many([0, 0], [0, 0], nbytes=0, blocking=False).done()
    assert not dst.any()


ON_GPU = SimpleNamespace(__cuda_array_interface__={"typestr": "<i8", "shape": (2,), "data": (4096, False)})


@pytest.mark.parametrize(
    ("dst_index", "src_index", "error", "message"),
    [
        ([0, 5], [0, 1], InvalidCopyError, r"entry 1: dst_index\[1\]=5 is out of range for the 5 blocks"),
        ([0, 1], [0, -7], InvalidCopyError, r"entry 1: src_index\[1\]=-7"),
        ([0, 1], [0, -(2**63)], InvalidCopyError, r"src_index\[1\]"),
        ([0, 1], [0, 2**63], InvalidCopyError, r"src_index\[1\]"),
        ([0, 1], np.array([0, 2**64 - 1], np.uint64), InvalidCopyError, r"src_index\[1\]"),
        ([4, 1, -1], [0, 1, 2], InvalidCopyError, "entry 2 writes block 4, which entry 0 writes too"),
        ([0, 1], [0], InvalidCopyError, "1 blocks would be read, but 2 written"),
        (None, None, InvalidCopyError, "6 blocks would be read, but 5 written"),
        ([0, 1], np.zeros((2, 1), int), InvalidCopyError, "one axis"),
        ([0, 1], ON_GPU, InvalidCopyError, "src_index is on the GPU"),
        ([0, 1], np.ma.array([0, 1], mask=[0, 1]), InvalidCopyError, "masked"),
        ([0, 1], [0, 1.0], TypeError, r"src_index\[1\]=1.0 is a float"),
        ([0, 1], [True, False], TypeError, "is a bool"),
        ([0, 1], np.array([True, False]), TypeError, "holds bool"),
        ([0, 1], "01", TypeError, "is a str"),
        ([0, 1], {0, 1}, TypeError, "is a set"),
        (0, 1, TypeError, "dst_index is a int"),
    ],
)
def test_bad_indices(dst, src, dst_index, src_index, error, message):
    with pytest.raises(error, match=message):
        copy_blocks(dst, src, dst_index=dst_index, src_index=src_index)
    assert not dst.any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda a: a[:, :3], "after the first axis"),
        (np.float64, "nothing is cast"),
        (lambda a: a[0, 0, ...], "no axes"),
    ],
)
def test_pools_must_agree(dst, src, change, message):
    with pytest.raises(InvalidCopyError, match=message):
        copy_blocks(dst, change(src), dst_index=[0], src_index=[0])


@pytest.mark.parametrize("strides", [(0, 8), (32, 0), (8, 8)])
def test_a_destination_may_not_overlap_itself(dst, src, strides):
    folded, repeated = (np.lib.stride_tricks.as_strided(array, (3, 4), strides) for array in (dst, src))
    for call in (copy_blocks, lambda to, at: copy_many([to], [at])):
        with pytest.raises(InvalidCopyError, match="elements that share bytes"):
            call(folded, repeated)
    assert not dst.any()


def test_a_slice_whose_shape_is_in_doubt_has_no_blocks_and_no_view(dst, src):
    interface = {**src.__array_interface__, "shape": src.shape[::-1]}
    sliced = type("NDBuffer", (), {"__cuda_array_interface__": interface})()
    for call in (memkind.view, lambda x: copy_blocks(dst.reshape(-1)[:6].reshape(1, 6), x, src_index=[1])):
        with pytest.raises(InvalidCopyError, match="reports its shape backwards"):
            call(sliced)


def test_blocks_move_within_one_pool_unless_one_is_written_and_read(src):
    copy_blocks(src, src, dst_index=[0, 5], src_index=[2, 3])
    assert src[:, 0].tolist() == [9, 5, 9, 13, 17, 13]
    with pytest.raises(InvalidCopyError, match="entry 0 writes bytes that entry 1 reads"):
        copy_blocks(src, src[1:], dst_index=[1, 2], src_index=[3, 0])
    with pytest.raises(InvalidCopyError, match="overlaps"):
        copy_blocks(src[1:], src[:-1])
    assert src[:, 0].tolist() == [9, 5, 9, 13, 17, 13]


@pytest.mark.parametrize("copy", [copy_blocks, lambda dst, src: copy_many([*dst], [*src])])
def test_hidden_fields_are_left_alone(copy):
    dst, src = (np.full((3, 2), value, "i1,i2,i4") for value in (0, 7))
    copy(dst[["f0", "f2"]], src[["f0", "f2"]])
    assert dst.ravel().tolist() == [(7, 0, 7)] * 6


def test_entries_of_every_size_and_shape():
    random = np.random.default_rng(0)
    srcs = [random.integers(1, 99, size, np.uint8) for size in random.integers(0, 5000, 300)]
    srcs += [random.integers(1, 99, size, np.uint8) for size in (40_001, 65_000, 2**20, 2**20 + 1)]
    srcs += [random.random((size, 3)).T for size in range(20)] + [np.array(1.5), b"text"]
    rooms = [np.zeros(len(memoryview(src).tobytes()) + 2, np.uint8) for src in srcs]
    srcs[-1] = np.frombuffer(srcs[-1], np.uint8)
    dsts = [room[1:-1].view(src.dtype).reshape(src.shape) for room, src in zip(rooms, srcs, strict=True)]
    copy_many(iter(dsts), tuple(srcs))
    assert all(map(np.array_equal, dsts, srcs))
    assert not any(room[0] or room[-1] for room in rooms)


def test_sizes_count_bytes_of_contiguous_arrays(dst, src):
    copy_many([dst[0], dst[2:]], [src[5], src], nbytes=[8, 40])
    assert dst[[0, 2, 3]].tolist() == [[21, 0, 0, 0], [1, 2, 3, 4], [5, 0, 0, 0]]


@pytest.mark.parametrize(
    ("last", "options", "error", "message"),
    [
        (lambda d, s: (d[1], s[1, :2]), {}, InvalidCopyError, "entry 1: dst has shape"),
        (lambda d, s: (b"x", b"y"), {}, InvalidCopyError, "entry 1: dst is a read-only"),
        (lambda d, s: (d[1], "text"), {}, TypeError, "entry 1: src is a str"),
        (lambda d, s: (4096, s[1]), {}, TypeError, "entry 1: dst is an address"),
        (lambda d, s: (d[:, 3], s[:5, 0]), {}, InvalidCopyError, "entry 1 writes bytes that entry 0 writes"),
        (lambda d, s: (d[1], d[0]), {}, InvalidCopyError, "entry 0 writes bytes that entry 1 reads"),
        (lambda d, s: (d[1, 1:], d[1, :3]), {}, InvalidCopyError, "entry 1 writes bytes that entry 1 reads"),
        (lambda d, s: (d[1], s[1]), {"nbytes": [8, 33]}, InvalidCopyError, "entry 1: dst has 32 bytes"),
        (lambda d, s: (d[1], s[1]), {"nbytes": [8, -1]}, InvalidCopyError, "entry 1: nbytes=-1"),
        (lambda d, s: (d[1], s[1]), {"nbytes": [8]}, InvalidCopyError, "dsts has 2 entries and nbytes 1"),
        (lambda d, s: (d[1], s[1]), {"stream": "s"}, TypeError, "stream is a str"),
    ],
)
def test_a_bad_entry_stops_all(dst, src, last, options, error, message):
    dsts, srcs = zip((dst[0], src[0]), last(dst, src), strict=True)
    with pytest.raises(error, match=message):
        copy_many(dsts, srcs, **options)
    assert not dst.any()


def copy_unless_they_collide(cells, dsts, srcs):
    """Each of the cells holds its own index. Returns whether the batch had to be refused."""
    written, read = (np.concatenate([view.ravel() for view in side]).tolist() for side in (dsts, srcs))
    collides = len(set(written)) < len(written) or bool(set(written) & set(read))
    expected = cells.copy()
    if collides:
        with pytest.raises(InvalidCopyError, match=r"^entry \d+ writes bytes that entry \d+"):
            copy_many(dsts, srcs)
    else:
        copy_many(dsts, srcs)
        expected.flat[written] = read
    assert np.array_equal(cells, expected)
    return collides


@pytest.mark.parametrize("count", [3, 40])
def test_interleaved_entries_collide_exactly_when_they_share_a_byte(count):
    random, verdicts = np.random.default_rng(count), set()
    for _ in range(200):
        grid = np.arange(count * 2 * 6, dtype=np.uint16).reshape(6, -1)
        columns = random.permutation(2 * count)
        places = [np.s_[:: random.integers(1, 4), column] for column in columns]
        places[random.integers(2 * count)] = np.s_[random.integers(2) :: 2, random.choice(columns)]
        dsts, srcs = ([grid[place][:2] for place in half] for half in (places[:count], places[count:]))
        verdicts.add(copy_unless_they_collide(grid, dsts, srcs))
    assert verdicts == {True, False}


def test_more_blocks_than_one_table_holds():
    count = 1_100_000
    dst, src, index = np.zeros(count, np.int32), np.arange(count, dtype=np.int32), np.arange(count)
    np.random.default_rng(0).shuffle(index)
    memkind.copy_blocks(dst, src, src_index=index)
    assert np.array_equal(dst, index)


def test_tall_even_and_odd_columns_do_not_collide():
    grid = np.zeros((250_000, 7), np.uint8)
    even, odd = grid[::2, 0::2], grid[:, 1::2]
    copy_many([even, odd], [np.ones_like(even), np.ones_like(odd)])
    assert grid[:2].tolist() == [[1] * 7, [0, 1] * 3 + [0]]
    assert grid.sum() == even.size + odd.size


def test_a_collision_that_cannot_be_decided_is_not_stated_as_a_fact():
    """Whether these meet is a subset-sum problem. Their memory is not there, and is never touched."""
    strides, room = np.random.default_rng(0).integers(1 << 40, 1 << 41, 40), np.zeros(2, np.uint8)
    folded = np.lib.stride_tricks.as_strided(room, (2,) * 30, strides[:30])
    with pytest.raises(InvalidCopyError, match="could not tell whether the elements of dst"):
        memkind.plan(folded, np.broadcast_to(room[0], folded.shape))
    src = np.lib.stride_tricks.as_strided(room[1:], (2,) * 20, strides[:20])
    dst = np.lib.stride_tricks.as_strided(room, src.shape, [(1 << 24 + k) + 3**k for k in range(20)])
    assert "could not tell" in memkind.plan(dst, src).reason
    with pytest.raises(InvalidCopyError, match="could not tell whether entry 0 writes bytes that entry 0"):
        copy_many([dst], [src], stream=-1)  # which would stop the copy


@pytest.mark.parametrize("second", [("u1", 8), (np.dtype([("low", "u1"), ("high", "u2")], align=True), 2)])
def test_fields_that_overlap_do_not_collide(second):
    padded = np.dtype({"names": ["byte"], "formats": ["u1"], "itemsize": 3})
    union = np.dtype(
        {"names": ["a", "b"], "formats": [(padded, 4), second], "offsets": [0, 0], "itemsize": 13}
    )
    src, expected = (np.full(4 * 13, value, np.uint8).view(union) for value in (7, 0))
    memkind.copy(expected[:2], src[:2])
    dst = np.zeros(4 * 13, np.uint8).view(union)
    copy_many([dst[:1], dst[1:2]], [src[:1], src[1:2]])
    assert dst.view(np.uint8).tolist() == expected.view(np.uint8).tolist()
    copy_blocks(dst, dst, dst_index=[3, 2], src_index=[0, 1])
    assert dst.view(np.uint8).tolist() == expected[:2].view(np.uint8).tolist() * 2
    with pytest.raises(InvalidCopyError, match="entry 1 writes bytes that entry 0 writes too"):
        copy_many([dst[:1], dst[:1]], [src[:1], src[1:2]])


def test_whole_pools_that_share_only_hidden_fields_do_not_collide():
    first = np.dtype({"names": ["a"], "formats": ["u1"], "itemsize": 2})
    room = np.arange(9, dtype=np.uint8)
    copy_blocks(room[:8].view(first), room[1:].view(first))
    assert room.tolist() == [1, 1, 3, 3, 5, 5, 7, 7, 8]


def columns(random, cells, count):
    return [cells.reshape(-1, 101)[:: random.integers(1, 3), column][:5] for column in range(count)]


def columns_across_the_pitch(random, cells, count):
    start = random.integers(303)
    return [cells[start + 3 * column :][: 303 * 5].reshape(5, -1)[:, :3] for column in range(count)]


def pencils(random, cells, count):
    cube = cells[: 9 * 7 * 101].reshape(9, 7, 101)
    return [
        cube[:: random.integers(1, 3), :: random.choice([-1, 2]), column][:3, :2] for column in range(count)
    ]


def unrelated_strides(random, cells, count):
    taken, found = set(), []
    while len(found) < count:
        part = cells[random.integers(3000) :: random.integers(3000, 5000)][:3]
        if taken.isdisjoint(part):
            taken.update(part)
            found.append(part)
    return found


@pytest.mark.parametrize("draw", [columns, columns_across_the_pitch, pencils, unrelated_strides])
def test_many_interleaved_entries_collide_exactly_when_they_share_a_byte(draw):
    random, verdicts = np.random.default_rng(0), set()
    for _ in range(60):
        cells = np.arange(101 * 150, dtype=np.uint16)
        views = draw(random, cells, 100)
        moved = views[place := random.integers(100)]
        start = max(0, moved.flat[0] + random.integers(-2, 3) * random.choice([1, 101]))
        if moved.min() == moved.flat[0] or start >= moved.flat[0]:
            views[place] = np.lib.stride_tricks.as_strided(cells[start:], moved.shape, moved.strides)
        dsts, srcs = views[0::2], views[1::2]
        if random.integers(2):  # few writers among many readers, as the rest write to the far end
            dsts[5:] = cells[-45 * moved.size :].reshape(45, *moved.shape)
        verdicts.add(copy_unless_they_collide(cells, dsts, srcs))
    assert verdicts == {True, False}


def test_any_two_layouts_collide_exactly_when_they_share_a_byte():
    random, cells, verdicts = np.random.default_rng(0), np.arange(4000, dtype=np.uint16), set()
    for _ in range(3000):
        shape = random.integers(1, 14, 2)
        inner = random.integers(1, 7)
        strides = [inner * shape[1] + random.integers(9), inner], random.choice([2, 3, 4, 6, 12, 21, 42], 2)
        dst, src = (
            np.lib.stride_tricks.as_strided(cells[random.integers(60) :], shape, np.multiply(each, 2))
            for each in strides
        )
        verdicts.add(collides := bool(np.isin(dst, src).any()))
        assert (memkind.plan(dst, src).route == "relayed") == collides
    assert verdicts == {True, False}


def test_an_entry_with_a_shape_of_its_own_costs_little_memory():
    count = 5000
    dst, src = np.zeros((count, 2), np.uint16), np.arange(count + 2, dtype=np.uint16)
    dsts, srcs = list(dst), [src[:: place + 2][:2] for place in range(count)]
    tracemalloc.start()
    try:
        copy_many(dsts, srcs)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1500 * count
    assert np.array_equal(dst, srcs)


class Endless(collections.abc.Sequence):
    """Its iteration ignores its length."""

    def __init__(self, value, length):
        self.value, self.length = value, length

    def __len__(self):
        return self.length

    def __getitem__(self, _):
        return self.value


HUGE = range(10**12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d, s: copy_many([d], itertools.repeat(s)), "dsts has 1 entries and srcs more"),
        (lambda d, s: copy_many(itertools.repeat(d), [s]), "srcs has 1 entries and dsts more"),
        (lambda d, s: copy_many(itertools.repeat(d), (x for x in [s])), "srcs has 1 entries and dsts more"),
        (lambda d, s: copy_many((x for x in [d]), itertools.repeat(s)), "dsts has 1 entries and srcs more"),
        (lambda d, s: copy_many(itertools.repeat(d), itertools.repeat(s)), "may never end"),
        (lambda d, s: copy_many(itertools.count(), itertools.count(), nbytes=[8]), "nbytes has 1 entries"),
        (lambda d, s: copy_many([d], [s], nbytes=HUGE), "dsts has 1 entries and nbytes 1000000000000"),
        (lambda d, s: copy_many(HUGE, [s], nbytes=8), "dsts has 1000000000000 entries and srcs 1"),
        (lambda d, s: copy_many([d], Endless(s, 10**12)), "dsts has 1 entries and srcs 1000000000000"),
        (lambda d, s: copy_blocks(d, s, src_index=HUGE), "1000000000000 blocks would be read"),
        (lambda d, s: copy_blocks(d, s, src_index=np.broadcast_to(0, 10**12)), "would be read"),
        (lambda d, s: copy_blocks(d, s, dst_index=HUGE, src_index=HUGE), r"dst_index\[5\]=5 is out of range"),
        (lambda d, s: copy_blocks(d, s, dst_index=Endless(0, 10**12), src_index=HUGE), "out of range"),
        (lambda d, s: memkind.View(8, itertools.repeat(1), None, 1), "shape has more than 64"),
        (lambda d, s: memkind.View(8, (1,), itertools.repeat(1), 1), "strides has more than 64"),
        (lambda d, s: memkind.copy(d, described(shape=itertools.repeat(1))), "at most 64 axes"),
        (lambda d, s: memkind.copy(d, described(strides=itertools.repeat(1))), "at most 64 axes"),
    ],
)
def test_an_endless_argument_is_refused(dst, src, call, message):
    with pytest.raises(InvalidCopyError, match=message):
        call(dst, src[:5])
    assert not dst.any()


def described(**changes):
    return SimpleNamespace(__cuda_array_interface__=ON_GPU.__cuda_array_interface__ | changes)


def test_endless_axes_are_no_permutation(src):
    with pytest.raises(ValueError, match="no permutation"):
        memkind.view(src).transpose(HUGE)


def test_finite_iterables_of_every_kind_are_read(dst, src):
    copy_many((row for row in dst[:2]), (row for row in src[:2]))
    copy_many([dst[2]], Endless(src[2], 1))
    copy_many(iter([dst[3]]), iter([src[3]]), nbytes=range(32, 33))
    copy_many(collections.deque([dst[4]]), map(np.array, [src[4]]))
    assert np.array_equal(dst, src[:5])


@pytest.mark.parametrize("other", [itertools.repeat(0), range(10**6)])
def test_ctrl_c_stops_the_reading_of_an_iterator(other):
    """No Python code runs in this iterator, so only memkind can notice the signal."""
    counter, kill = itertools.count(), ctypes.CDLL(None)["raise"]
    entries = itertools.chain(map(kill, [signal.SIGUSR1]), counter)
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            copy_many(entries, other, nbytes=0)
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert next(counter) == 0


@pytest.mark.parametrize(("dst_index", "src_index"), [([-1, 0], [1, 1]), (None, [0, -1, 2]), (None, None)])
@pytest.mark.parametrize("kind", ["alike", "unlike", "interleaved", "many"])
def test_lists_of_pools_move_under_the_same_indices(kind, dst_index, src_index):
    srcs = list(np.arange(300 * 3 * 4).reshape(300, 3, 4)[: None if kind == "many" else 3])
    if kind == "unlike":
        srcs[1:] = np.ones((3, 0)), np.arange(1, 4 + 2 * bool(src_index), dtype="u1")
    whole = np.zeros((3, 3, 4), int)
    dsts = [np.zeros_like(src[: None if dst_index else 3]) for src in srcs]
    dsts = tuple(whole.transpose(1, 0, 2)) if kind == "interleaved" else dsts
    expected = [dst.copy() for dst in dsts]
    for dst, src in zip(expected, srcs, strict=True):
        dst[dst_index or ...] = src[src_index or ...]
    copy_blocks(dsts, srcs, dst_index=dst_index, src_index=src_index)
    assert all(map(np.array_equal, dsts, expected))


@pytest.mark.parametrize(
    ("sides", "error", "message"),
    [
        (lambda a, b, c: ([a, b], [c]), InvalidCopyError, "dst has 2 arrays and src 1"),
        (lambda a, b, c: ([a], c), TypeError, "two arrays, or two lists"),
        (lambda a, b, c: ([a, b[:2]], [c, c]), InvalidCopyError, r"pair 1: entry 1: dst_index\[1\]=2 is out"),
        (lambda a, b, c: ([a, b], [c, c.view(int)]), InvalidCopyError, "pair 1: dst has dtype"),
        (lambda a, b, c: ([a, "b"], [c, c]), TypeError, "pair 1: dst is a str"),
        (lambda a, b, c: ([a, a], [c, c]), InvalidCopyError, "entry 2 writes bytes that entry 0 writes"),
        (lambda a, b, c: ([a, b], [c, a]), InvalidCopyError, "entry 0 writes bytes that entry 2 reads"),
    ],
)
def test_a_fault_in_any_pair_changes_no_byte(sides, error, message):
    a, b, c = np.zeros((3, 2)), np.zeros((3, 2)), np.ones((3, 2))
    with pytest.raises(error, match=message):
        copy_blocks(*sides(a, b, c), dst_index=[0, 2], src_index=[0, 1])
    assert not a.any()
    assert not b.any()


def test_an_index_can_repeat_in_a_later_pair_alone():
    first, second = np.zeros((4, 2)), np.zeros((3, 2))
    with pytest.raises(InvalidCopyError, match="pair 1: entry 1 writes block 2"):
        copy_blocks([first, second], [np.ones((2, 2))] * 2, dst_index=[2, -1])
    assert not first.any()
    assert copy_blocks([], [], dst_index=[0], src_index=[0], blocking=False).done()
