"""The kernel route: its bytes for any layout, and that it neither waits nor breaks a capture."""

import contextlib
import ctypes
import itertools
import math
import os

import numpy as np
import pytest
from layouts import random_view
from mirrors import copy_both
from routes import FORCED, tuned

import memkind
from memkind._driver import Memory

pytestmark = pytest.mark.skipif(os.environ.get("MEMKIND_KERNELS") == "0", reason="kernels are off")

ROUNDS = int(os.environ.get("MEMKIND_TEST_EXAMPLES", "30"))
ROOM = 1 << 19
NOT_READY = 600
PARTNERS = [Memory.DEVICE, Memory.PINNED, Memory.REGISTERED, Memory.MANAGED]


def cube(block, dtype, *shape):
    return block[: math.prod(shape) * np.dtype(dtype).itemsize].view(dtype).reshape(shape)


# name: (the destination, the source), each from a block of bytes
LAYOUTS = {
    "transposed": (lambda b: cube(b, "u4", 70, 90), lambda b: cube(b, "u4", 90, 70).T),
    "HWC to CHW": (lambda b: cube(b, "u1", 3, 6000), lambda b: cube(b, "u1", 6000, 3).T),
    "reversed": (lambda b: b[:5000], lambda b: b[5000:0:-1]),
    "broadcast": (lambda b: cube(b, "u2", 90, 70), lambda b: np.broadcast_to(cube(b, "u2", 90, 1), (90, 70))),
    "narrow rows": (lambda b: b[:140_000:2], lambda b: b[:210_000:3]),
    "many axes": (lambda b: cube(b, "u8", *[2] * 13), lambda b: cube(b, "u8", *[2] * 13).T),
    "pixels": (lambda b: cube(b, "V3", 40, 50), lambda b: cube(b, "V3", 50, 40).T),
}


def parts(layout, dst, src):
    return [take(side.expected) for take, side in zip(LAYOUTS[layout], (dst, src), strict=True)]


def is_busy(driver, stream):
    status = driver.lib["hipStreamQuery" if driver.platform == "hip" else "cuStreamQuery"](
        ctypes.c_void_p(stream)
    )
    driver.clear_error()
    return status == NOT_READY


@pytest.fixture(autouse=True)
def _loaded(allocate):
    """The first use may wait."""
    block = allocate(Memory.DEVICE, 4096)
    views = [memkind.View(block.address + 2000, (99,), (stride,), 1) for stride in (-1, 1)]
    memkind.copy(*views)


@pytest.mark.parametrize("item", [1, 2, 3, 4, 8, 16])
def test_permutations_that_fill_tiles(mirror, item):
    """The other property tests draw arrays too small for a tile."""
    random = np.random.default_rng(item)
    blocks = [mirror(memory, ROOM) for memory in (Memory.DEVICE, Memory.DEVICE, Memory.REGISTERED)]
    lengths, done = [1, 2, 3, 4, 5, 20, 32, 33, 64, 100, 128, 132, 260, 1028, 6000], 0
    while done < ROUNDS:
        shape = tuple(random.choice(lengths, random.integers(2, 5)))
        dst, src = random.permutation(blocks)[:2]
        unit = random.choice([item, item, math.lcm(item, 4), 1])
        if not 500 < math.prod(shape) < 50_000:
            continue
        views = [random_view(random, side.expected, shape, item, unit) for side in (dst, src)]
        if not any(view is None for view in views):
            with tuned(most_launch_bytes=int(random.choice([20_000, 1 << 30]))):
                copy_both(dst, views[0], src, views[1], blocking=False)
                memkind.synchronize()
            assert dst.is_right(), [(view.shape, view.strides) for view in views]
            done += 1


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("partner", PARTNERS)
@pytest.mark.parametrize("upload", [True, False])
def test_no_layout_waits_or_refuses_a_capture(driver, mirror, stream, layout, partner, upload):
    dst, src = (mirror(Memory.DEVICE, ROOM), mirror(partner, ROOM))[:: 1 if upload else -1]
    dst_part, src_part = parts(layout, dst, src)
    views = dst.view(dst_part), src.view(src_part)
    plan = memkind.plan(*views, stream=stream, blocking=False)
    assert (plan.route, plan.calls, plan.device, plan.waits) == ("kernel", 1, 0, False)
    with driver.delay(stream):
        memkind.copy(*views, stream=stream, blocking=False)
        assert is_busy(driver, stream)
    driver.synchronize_stream(stream)
    dst_part[...] = src_part
    assert dst.is_right()
    if driver.platform == "hip" and driver.version < (5, 3):
        return
    with driver.capture(stream) as graph:
        memkind.copy(*views, stream=stream, blocking=False)
    for _ in range(2):
        src.expected += 1
        src.block.write(src.expected)
        assert dst.is_right()
        graph.launch(stream)
        driver.synchronize_stream(stream)
        dst_part[...] = src_part
    graph.destroy()
    assert dst.is_right()


def test_a_capture_holds_no_kernel_where_it_would_run_at_once(driver, mirror, stream):
    dst, src = mirror(Memory.DEVICE, ROOM), mirror(Memory.DEVICE, ROOM)
    dst_part, src_part = parts("narrow rows", dst, src)
    with driver.capture(stream) as graph:
        plan = memkind.plan(dst.view(dst_part), src.view(src_part), stream=stream, blocking=False)
        memkind.copy(dst.view(dst_part), src.view(src_part), stream=stream, blocking=False)
    driver.synchronize()
    graph.destroy()
    assert plan.route == ("pitched" if driver.platform == "hip" and driver.version < (5, 3) else "kernel")
    assert dst.is_right()


@pytest.mark.parametrize("side", [255, 256])
@pytest.mark.parametrize("upload", [True, False])
def test_the_face_of_a_cube_does_not_wait(allocate, side, upload):
    face = memkind.View(allocate(Memory.DEVICE, 4 * side**3).address, (side**2,), (4 * side,), 4)
    packed = memkind.View(allocate(Memory.PINNED, 4 * side**2).address, (side**2,), (4,), 4)
    assert not memkind.plan(*((face, packed) if upload else (packed, face)), blocking=False).waits


OVERLAPS = {
    "shifted": lambda block: (block[1:200_001], block[:200_000]),
    "shifted rows": lambda block: (
        cube(block, "u4", 200, 300)[:-1, 1:],
        cube(block, "u4", 200, 300)[1:, :-1],
    ),
    "transposed": lambda block: (cube(block, "u4", 100, 100), cube(block, "u4", 100, 100).T),
    "reversed": lambda block: (block[:50_000], block[49_999::-1]),
}


@pytest.mark.parametrize("overlap", OVERLAPS)
def test_an_overlap_that_fits_the_scratch_or_is_a_shift_does_not_wait(driver, mirror, stream, overlap):
    device = mirror(Memory.DEVICE, ROOM)
    dst_part, src_part = OVERLAPS[overlap](device.expected)
    with tuned(least_chunk_bytes=65536, most_chunk_bytes=65536):
        copy_both(device, dst_part, device, src_part, stream=stream)  # allocates the scratch
        assert not memkind.plan(device.view(dst_part), device.view(src_part), blocking=False).waits
        with driver.delay(stream):
            for _ in range(3):
                copy_both(device, dst_part, device, src_part, stream=stream, blocking=False)
            assert is_busy(driver, stream)
    driver.synchronize_stream(stream)
    assert device.is_right()


@pytest.mark.parametrize("refused", [False, True])
def test_a_larger_overlap_waits_and_stays_on_the_gpu_if_it_can(control, mirror, stream, refused):
    device = mirror(Memory.DEVICE, ROOM)
    dst_part, src_part = OVERLAPS["transposed"](device.expected)
    copy_both(device, dst_part[0], device, dst_part[1], stream=stream)  # the stream's own first allocations
    with tuned(least_chunk_bytes=8192, most_chunk_bytes=8192), control.held():
        assert memkind.plan(device.view(dst_part), device.view(src_part), blocking=False).waits
        control.reset_counters()
        with control.fail_allocations("device", count=1) if refused else contextlib.nullcontext():
            copy_both(device, dst_part, device, src_part, stream=stream, blocking=False)
        assert device.is_right()
        assert (control.counters().operations > 2) == refused


def test_a_scratch_in_flight_serves_only_its_own_stream(control, driver, mirror):
    first, second = mirror(Memory.DEVICE), mirror(Memory.DEVICE)

    def shift(device, stream):
        copy_both(device, device.expected[1:], device, device.expected[:-1], stream=stream, blocking=False)

    with driver.stream() as held, driver.stream() as other:
        shift(first, held), shift(second, other)
        memkind.release_staging()
        with control.held():
            control.reset_counters()
            for _ in range(5):
                shift(first, held), shift(second, other)
            assert control.counters().allocations == 2
            driver.synchronize_stream(other)
            assert (first.is_right(), second.is_right()) == (False, True)
            memkind.release_staging()  # must not free what the first stream has yet to use
            assert first.is_right()


@pytest.mark.parametrize("upload", [True, False])
def test_reversed_pinned_bytes_cross_dense_without_a_wait(driver, mirror, stream, upload):
    dst, src = (mirror(Memory.DEVICE, ROOM), mirror(Memory.PINNED, ROOM))[:: 1 if upload else -1]
    dst_part, src_part = parts("reversed", dst, src)
    with tuned(**FORCED["kernel in chunks"]):
        plan = memkind.plan(dst.view(dst_part), src.view(src_part), blocking=False)
        assert (plan.route, plan.calls, plan.waits) == ("kernel", 10, False)
        copy_both(dst, dst_part, src, src_part, stream=stream, blocking=False)
        memkind.synchronize()
    assert dst.is_right()


@pytest.mark.parametrize("upload", [True, False])
def test_a_permuted_pageable_array_is_reordered_on_the_gpu(control, mirror, upload):
    dst, src = (mirror(Memory.DEVICE, ROOM), mirror(Memory.PAGEABLE, ROOM))[:: 1 if upload else -1]
    dst_part, src_part = cube(dst.expected, "u1", 512, 512), cube(src.expected, "u1", 512, 512).T
    plan = memkind.plan(dst.view(dst_part), src.view(src_part), blocking=False)
    assert (plan.route, plan.calls, plan.waits) == ("staged", 1, True)
    control.reset_counters()
    copy_both(dst, dst_part, src, src_part)
    assert (control.counters().kernels, control.counters().dma) == (1, 0)
    assert dst.is_right()


@pytest.mark.parametrize("upload", [True, False])
@pytest.mark.parametrize("host", [Memory.PAGEABLE, Memory.PINNED])
def test_a_small_box_of_many_axes_takes_no_call_for_each_plane(control, mirror, host, upload):
    dst, src = (mirror(Memory.DEVICE, ROOM), mirror(host, ROOM))[:: 1 if upload else -1]
    parts = [cube(side.expected, "u2", 12, 12, 12, 12)[1::2, :9:2, ::3, ::2] for side in (dst, src)]
    control.reset_counters()
    copy_both(dst, parts[0], src, parts[1].swapaxes(0, 3))
    assert control.counters().operations == 1
    assert dst.is_right()


@pytest.mark.parametrize("upload", [True, False])
def test_the_cpu_packs_short_pinned_runs_only_for_a_caller_who_waits(mirror, upload):
    gpu, host = mirror(Memory.DEVICE, ROOM), mirror(Memory.PINNED, ROOM)
    far, near = cube(gpu.expected, "u1", 3, 80000).T, cube(host.expected, "u1", 80000, 4)[:, :3]
    views = (gpu.view(far), host.view(near))[:: 1 if upload else -1]
    assert [memkind.plan(*views, blocking=waits).route for waits in (True, False)] == ["staged", "kernel"]
    copy_both(*((gpu, far, host, near) if upload else (host, near, gpu, far)))
    assert gpu.is_right()
    assert host.is_right()


def test_each_gpu_runs_its_own_kernels_on_any_pinned_memory(driver, mirror):
    for host, device, owner in itertools.product(PARTNERS[1:], *[range(min(2, driver.device_count))] * 2):
        dst, src = mirror(Memory.DEVICE, ROOM, device), mirror(host, ROOM, owner)
        dst_part, src_part = parts("transposed", dst, src)
        plan = memkind.plan(dst.view(dst_part), src.view(src_part))
        assert (plan.route, plan.device) == ("kernel", device)
        copy_both(dst, dst_part, src, src_part)
        assert dst.is_right()


def test_more_than_2_to_the_32_items(driver, allocate):
    """The emulator would take minutes, so it only plans this; `most_launch_bytes` tests the cutting there."""
    rows, columns = 70_001, 65_537
    dst, src = allocate(Memory.DEVICE, rows * columns), allocate(Memory.DEVICE, rows + columns)
    pattern = np.random.default_rng(0).integers(0, 256, rows + columns, np.uint8)
    src.write(pattern)
    views = (
        memkind.View(dst.address, (rows, columns), (columns, 1), 1),
        memkind.View(src.address + columns, (rows, columns), (1, -1), 1),
    )
    plan = memkind.plan(*views)
    assert (plan.route, plan.calls) == ("kernel", 8)
    if not driver.emulated:
        memkind.copy(*views)
        for row in [*range(0, rows, 997), rows - 1]:
            assert np.array_equal(dst.read(row * columns, columns), pattern[row + columns : row : -1])


def test_kernels_can_be_turned_off(mirror):
    dst, src = mirror(Memory.DEVICE, ROOM), mirror(Memory.DEVICE, ROOM)
    dst_part, src_part = parts("transposed", dst, src)
    with tuned(kernels=True):
        memkind.configure(kernels=False)
        memkind.configure(threads=None)
        plan = memkind.plan(dst.view(dst_part), src.view(src_part), blocking=False)
        assert (plan.route, plan.waits) == ("relayed", True)
        copy_both(dst, dst_part, src, src_part)
        memkind.configure(kernels=True)
        assert memkind.plan(dst.view(dst_part), src.view(src_part)).route == "kernel"
    assert dst.is_right()
