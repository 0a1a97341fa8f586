"""Fills of every memory: their bytes, their order, their graphs, and what crosses the link."""

import contextlib
import os

import numpy as np
import pytest
from layouts import random_view
from mirrors import Mirror

import memkind
from memkind import InvalidCopyError, UncapturableError
from memkind._core.planning import current_tuning
from memkind._driver import Memory

ROUNDS = int(os.environ.get("MEMKIND_TEST_EXAMPLES", "6"))
ON_THE_CPU_ONLY = (Memory.PAGEABLE, Memory.PARTLY_REGISTERED)
ITEMS = [1, 2, 4, 8, 16, 3, 24]


def fill_both(dst, part, value, **options):
    """Only an array can vouch for the bytes beyond a registration."""
    view = dst.view(part)
    if dst.block.memory is Memory.PARTLY_REGISTERED:
        view = np.ndarray(part.shape, part.dtype, dst.block.array(), view.address - dst.address, part.strides)
    pending = memkind.fill(view, value, **options)
    part[...] = np.frombuffer(value, part.dtype)[0]
    return pending


def fill_at_random(random, dst, **options):
    part = None
    while part is None:
        item, shape = int(random.choice(ITEMS)), random.choice([1, 2, 3, 7, 21, 1100], random.integers(4))
        part = random_view(random, dst.expected, tuple(shape), item, random.choice([1, item]))
    fill_both(dst, part, random.bytes(item) if random.random() < 0.8 else random.bytes(1) * item, **options)
    return part.shape, part.strides, item


def launch(driver, graph, stream):
    graph.launch(stream)
    driver.synchronize_stream(stream)


@pytest.mark.parametrize("memory", Memory)
def test_any_layout_gives_numpys_bytes(driver, mirror, memory):
    random = np.random.default_rng(list(memory.value.encode()))
    for gpu in range(min(2, driver.device_count)):
        dst = mirror(memory, 6000, gpu)
        for turn in range(ROUNDS):
            case = fill_at_random(random, dst, blocking=bool(turn % 2))
            memkind.synchronize()
            assert dst.is_right(), case
        fill_both(dst, dst.expected[1:-2].view("V3"), b"abc")  # across any seam
        fill_both(dst, dst.expected[2001:4001].view("V2"), b"de")
        assert dst.is_right()


@pytest.mark.parametrize("memory", [Memory.DEVICE, Memory.MANAGED, Memory.PINNED])
def test_each_route_and_long_items(mirror, stream, tuning, memory):
    random, dst = np.random.default_rng(1), mirror(memory, 16_000)
    fill_both(dst, dst.expected[:15_005].view("V3001")[::-2], random.bytes(3001), stream=stream)
    fill_both(dst, dst.expected[3002:6002].view("V4"), b"wxyz", stream=stream)
    for _ in range(ROUNDS // 3):
        assert dst.is_right()
        fill_at_random(random, dst, stream=stream)
    assert dst.is_right()


@pytest.mark.parametrize("memory", [memory for memory in Memory if memory not in ON_THE_CPU_ONLY])
def test_a_graph_holds_the_value(driver, mirror, stream, memory):
    random, dst = np.random.default_rng(list(memory.value.encode())), mirror(memory, 6000)
    before = dst.expected.copy()
    if memory is Memory.VMM_OF_PEER and os.environ.get("MEMKIND_KERNELS") == "0":
        with driver.capture(stream), pytest.raises(UncapturableError):
            fill_at_random(random, dst, stream=stream, blocking=False)
        return
    with driver.capture(stream) as graph:
        fill_both(dst, dst.expected[2700:3300].view("V50"), random.bytes(50), stream=stream, blocking=False)
        cases = [fill_at_random(random, dst, stream=stream, blocking=False) for _ in range(ROUNDS // 2)]
    driver.synchronize()
    assert np.array_equal(dst.block.read(), before)
    for _ in range(2):
        memkind.fill(memkind.View(dst.address, (2000,), None, 3), b"new")
        memkind.release_staging()
        dst.block.write(before)
        launch(driver, graph, stream)
        assert dst.is_right(), cases
    graph.destroy()


def test_a_graph_fills_memory_that_was_pinned_under_another_gpu(driver, mirror, stream):
    dst = mirror(Memory.PINNED, device=1)
    needs_kernels = driver.platform == "hip" and driver.version >= (6, 4) and not current_tuning().kernels
    refusal = pytest.raises(UncapturableError) if needs_kernels else contextlib.nullcontext()
    with driver.capture(stream) as graph, refusal:
        fill_both(dst, dst.expected[:600].view("V3"), b"abc", stream=stream, blocking=False)
    with driver.delay(stream):
        launch(driver, graph, stream)
    graph.destroy()
    assert dst.is_right()


def test_a_refusal_leaves_the_capture_valid(driver, mirror, stream):
    dst, pageable = mirror(Memory.DEVICE, 70_000), np.zeros(8)
    whole, long_item = dst.view(dst.expected), dst.view(dst.expected.view("V70000"))
    with driver.capture(stream) as graph:
        for view, value, blocking in [(whole, 1, True), (pageable, 1, False), (long_item, 1, False)]:
            with pytest.raises(UncapturableError, match="being captured"):
                memkind.fill(view, value, stream=stream, blocking=blocking)
        fill_both(dst, dst.expected[:9], b"x", stream=stream, blocking=False)
    launch(driver, graph, stream)
    graph.destroy()
    assert dst.is_right()
    assert not pageable.any()


@pytest.mark.parametrize("item", [b"ab", b"abc"])
@pytest.mark.parametrize("memory", [Memory.DEVICE, Memory.MANAGED, Memory.PINNED, Memory.REGISTERED])
@pytest.mark.parametrize("per_thread", [False, True])
def test_it_keeps_its_place_in_the_stream(driver, mirror, stream, memory, item, per_thread):
    dst, earlier, later = mirror(memory), mirror(Memory.DEVICE), mirror(Memory.DEVICE)
    options = {"stream": 2 if per_thread else stream, "blocking": False}
    part = dst.expected[:600].view(f"V{len(item)}")
    fill_both(dst, part, item[::-1])  # the first use may wait
    with driver.delay(options["stream"]):
        memkind.copy(dst.address, earlier.address, nbytes=4096, **options)
        dst.expected[:] = earlier.expected
        pending = fill_both(dst, part, item, **options)
        memkind.copy(later.address, dst.address, nbytes=4096, **options)
        pending.wait()
        assert dst.is_right()
    memkind.synchronize()
    assert np.array_equal(later.block.read(), dst.expected)


@pytest.mark.parametrize("item", [b"ab", b"abc"])
@pytest.mark.parametrize("memory", [Memory.DEVICE, Memory.PINNED])
def test_it_does_not_wait(control, mirror, stream, memory, item):
    dst, other = mirror(memory), mirror(Memory.DEVICE)
    part = dst.expected[:600].view(f"V{len(item)}")
    fill_both(dst, part, item[::-1])
    with control.held():
        memkind.copy(other.address, other.address + 8, nbytes=8, stream=stream, blocking=False)
        fill_both(dst, part, item, stream=stream, blocking=False)
        assert control.pending()
        assert not dst.is_right()
    memkind.synchronize()
    assert dst.is_right()


@pytest.mark.parametrize("blocking", [True, False])
@pytest.mark.parametrize("memory", [Memory.PAGEABLE, Memory.PINNED, Memory.REGISTERED, Memory.DEVICE])
def test_at_most_one_item_crosses_the_link(control, mirror, stream, memory, blocking):
    dst = mirror(memory, 11 * 12 * 13 * 24)
    fill_both(dst, dst.expected[:1], b"a")  # the kernels are checked in host memory
    for item in (1, 3, 24):
        cube = dst.expected[: 11 * 12 * 13 * item].view(f"V{item}").reshape(11, 12, 13)
        for part in (cube, cube[::2, ::-2, ::2]):  # a copy of the second would go through the host
            control.reset_counters()
            fill_both(dst, part, dst.expected[-item:].tobytes(), stream=stream, blocking=blocking)
            memkind.synchronize()
            assert control.counters().link_bytes <= (item if memory.on_device else 0)
            assert dst.is_right()


def test_a_large_fill_of_pinned_memory_uses_the_threads_in_its_turn(driver, mirror, stream):
    dst = mirror(Memory.PINNED, 600_000)
    with driver.delay(stream):
        fill_both(dst, dst.expected.view("V3"), b"abc", stream=stream, blocking=False)
        fill_both(dst, dst.expected[::2], b"d", stream=stream, blocking=False).wait()
        assert dst.is_right()


def test_padding_is_not_written(mirror):
    dst, dtype = mirror(Memory.DEVICE), np.dtype([("a", "u1"), ("b", "i4"), ("c", "S3")], align=True)
    interface = {"data": (dst.address, False), "shape": (99,), "typestr": "|V12", "descr": dtype.descr}
    memkind.fill(type("Array", (), {"__cuda_array_interface__": interface})(), (1, -2, b"xyz"))
    records = dst.expected[: 99 * 12].view(dtype)
    records["a"], records["b"], records["c"] = 1, -2, b"xyz"
    assert dst.is_right()


@pytest.mark.parametrize("memory", [Memory.DEVICE, Memory.PINNED, Memory.MANAGED, Memory.REGISTERED])
def test_an_overrun_is_refused(mirror, memory):
    dst = mirror(memory)
    with pytest.raises(InvalidCopyError, match=r"bytes past its|nor all readable"):
        memkind.fill(memkind.View(dst.address + 1, (2, 4), (2**40, 1), 1), 7)
    assert dst.is_right()


def test_memory_of_hsa(control, driver):
    from hsa_memory import HsaBlock

    for device in (None, 1):
        dst = Mirror(HsaBlock(driver.lib, 4096, device))
        part = dst.expected[:3000].view("V3").reshape(10, 100)[::3, 1:]
        memkind.fill(dst.view(part), b"abc")
        part[...] = np.void(b"abc")
        assert dst.is_right()
        dst.block.free()
