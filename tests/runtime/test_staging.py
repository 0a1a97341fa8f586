"""Plans, AMD's slow shapes, and the limits of the staged route."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pytest
from mirrors import copy_both, copy_tile
from routes import FORCED, tuned

import memkind
from memkind import MemcpyKind
from memkind._core.runtimes import default_runtime
from memkind._driver import Memory

HOSTS = [Memory.PAGEABLE, Memory.PINNED]
MIB = 1 << 20


@pytest.fixture(autouse=True)
def _no_staging_left():
    memkind.release_staging()


@pytest.mark.parametrize(
    ("part", "route"),
    [
        (lambda cube: cube, "linear"),
        (lambda cube: cube.T, "linear"),
        (lambda cube: cube[::-1, None, :, ::-1], "linear"),
        (lambda cube: cube[:8, :, 4:12], "pitched"),
        (lambda cube: cube[2:9, 1:7, 4:12], "pitched"),
    ],
)
def test_axes_merge_into_one_call(mirror, part, route):
    dst, src = mirror(Memory.DEVICE), mirror(Memory.PINNED)
    views = [side.view(part(side.expected.reshape(16, 16, 16))) for side in (dst, src)]
    plan = memkind.plan(*views)
    assert (plan.route, plan.calls, plan.kind, plan.device) == (route, 1, MemcpyKind.HOST_TO_DEVICE, 0)
    assert plan.reason in str(plan)
    assert dst.is_right()


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("upload", [True, False])
def test_a_forced_route_is_taken(driver, mirror, tuning, host, upload):
    """With the tile that most tests copy. Pageable memory has no direct route."""
    sides = mirror(Memory.DEVICE), mirror(host)
    dst, src = sides if upload else sides[::-1]
    direct = host is Memory.PINNED
    by_kernel = "kernel" if upload else "pitched"
    expected = {
        "default": ("pitched" if direct else "staged", 1),
        "direct": ("pitched" if direct else "staged", 2),  # at five rows a call
        "staged": ("staged", 4),
        "scratch": ("staged", 8),
        "unpinned": ("staged", 4),
        "kernel": (by_kernel if direct else "staged", 1),
        "kernel in chunks": (by_kernel, 1) if direct else ("staged", 4),
        "kernel, unpinned": (by_kernel, 1) if direct else ("staged", 4),
    }[tuning]
    plan = memkind.plan(dst.view(dst.tile(8, 24, 40)), src.view(src.tile(8, 24, 40)))
    assert (plan.route, plan.calls) == expected


@pytest.mark.parametrize(
    ("route", "pins", "operations"), [("direct", False, 2), ("staged", True, 4), ("scratch", True, 8)]
)
def test_a_copy_does_what_its_plan_says(control, pinned_bytes, mirror, route, pins, operations):
    dst, src = mirror(Memory.DEVICE), mirror(Memory.PINNED)
    copy_tile(dst, src, offset=2000)  # the runtime makes its own first allocations
    with tuned(**FORCED[route]):
        before = pinned_bytes()
        control.reset_counters()
        copy_tile(dst, src)
        assert (pinned_bytes() > before, control.counters().operations) == (pins, operations)
    assert dst.is_right()


@pytest.mark.parametrize("upload", [True, False])
def test_the_gaps_of_a_pageable_array_are_not_pinned(control, mirror, upload):
    """While every request for memory is refused, the runtime's attempts to pin can be counted."""
    device, column = mirror(Memory.DEVICE), np.zeros((64, MIB), np.uint8)[:, 8:16]
    sides = device.view(device.expected[:512].reshape(64, 8)), column
    memkind.copy(*sides)
    with control.fail_allocations("host") as failures:
        memkind.copy(*(sides if upload else sides[::-1]))
    assert failures.count == 0


def test_padded_structures_in_a_subarray_are_an_axis(mirror):
    dtype = np.dtype([("particles", np.dtype([("id", "u1"), ("x", "f8")], align=True), (10_000,))])
    device, host = mirror(Memory.DEVICE, dtype.itemsize), np.ones(1, dtype)
    view = memkind.View(device.address, (1,), (dtype.itemsize,), dtype.itemsize)
    assert memkind.plan(view, host).calls <= 4
    memkind.copy(view, host)
    written = [0, *range(8, 16)]
    device.expected.reshape(-1, 16)[:, written] = host.view(np.uint8).reshape(-1, 16)[:, written]
    assert device.is_right()


@pytest.mark.parametrize("other", [Memory.PAGEABLE, Memory.PINNED, Memory.MANAGED, Memory.DEVICE])
def test_the_cpu_keeps_off_managed_memory_where_it_must(monkeypatch, driver, mirror, other):
    """As on WSL2. Each managed side must then be copied by a runtime call."""
    monkeypatch.setattr(default_runtime(), "managed_is_gpu_only", True)
    managed, other = mirror(Memory.MANAGED), mirror(other)
    for dst, src in [(managed, other), (other, managed), (managed, managed)]:
        parts = dst.expected.reshape(64, 64), src.expected.reshape(64, 64).T
        plan = memkind.plan(dst.view(parts[0]), src.view(parts[1]))
        assert plan.route != "host"
        assert plan.calls >= sum(side.block.memory in (Memory.MANAGED, Memory.DEVICE) for side in (dst, src))
        if driver.platform == "cuda":  # HIP's routes never have this setting
            copy_both(dst, parts[0], src, parts[1])
            assert dst.is_right()


def test_tall_copies_are_merged_or_split(allocate):
    dst, src = allocate(Memory.DEVICE, 32_000_000).address, allocate(Memory.DEVICE, 32_000_000).address
    assert memkind.plan(dst, src, width=12, height=2_000_000).calls == 1
    with tuned(kernels=False):
        assert 2 <= memkind.plan(dst, src, width=12, height=2_000_000, src_pitch=16).calls < 10


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("upload", [True, False])
@pytest.mark.parametrize(
    ("rows", "width", "pitch", "most"), [(4096, 1000, 1042, 4), (1_000_000, 1, 3, 3), (1_100_000, 4, 8, 6)]
)
def test_slow_shapes_take_few_operations(control, mirror, host, upload, rows, width, pitch, most):
    sides = mirror(Memory.DEVICE, rows * pitch), mirror(host, rows * pitch)
    dst, src = sides if upload else sides[::-1]
    control.reset_counters()
    copy_tile(dst, src, rows, width, pitch, 0)
    assert 0 < control.counters().operations <= most
    assert dst.is_right()


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("upload", [True, False])
def test_the_faces_of_a_cube_take_a_handful_of_operations(control, mirror, host, upload):
    sides = mirror(Memory.DEVICE, MIB), mirror(host, MIB)
    dst, src = sides if upload else sides[::-1]
    dst_cube, src_cube = (side.expected.view(np.float32).reshape(64, 64, 64) for side in (dst, src))
    for face in [(*[slice(None)] * axis, end) for axis in range(3) for end in (0, -1)]:
        control.reset_counters()
        copy_both(dst, dst_cube[face], src, src_cube[face])
        assert 0 < control.counters().operations <= 4
    assert dst.is_right()


def test_a_transposed_source_is_not_sent_item_by_item(mirror):
    dst, src = mirror(Memory.DEVICE, MIB), mirror(Memory.DEVICE, MIB)
    parts = dst.expected.view("u4").reshape(512, 512), src.expected.view("u4").reshape(512, 512).T
    assert memkind.plan(dst.view(parts[0]), src.view(parts[1])).calls < 10
    copy_both(dst, parts[0], src, parts[1])
    assert dst.is_right()


def test_pinned_memory_is_bounded_reused_and_released(pinned_bytes, mirror):
    dst, src = mirror(Memory.DEVICE, 8 * MIB), mirror(Memory.PAGEABLE, 8 * MIB)
    with tuned(staging_bytes=MIB):  # the runtime pins memory of its own for the first call of each kind
        copy_both(dst, dst.expected, src, src.expected)
        copy_both(src, src.expected[::-1], dst, dst.expected)
    before = pinned_bytes()
    with tuned(staging_bytes=MIB):
        assert pinned_bytes() == before
        copy_both(dst, dst.expected, src, src.expected)
        used = pinned_bytes()
        assert before < used <= before + MIB
        copy_both(src, src.expected[::-1], dst, dst.expected)
        assert pinned_bytes() == used
        memkind.release_staging()
        assert pinned_bytes() == before
    assert dst.is_right()
    assert src.is_right()


@pytest.mark.parametrize("upload", [True, False])
@pytest.mark.parametrize("missing", ["host", "device"])
def test_a_copy_is_right_without_staging_memory(control, driver, mirror, upload, missing):
    sides = mirror(Memory.DEVICE), mirror(Memory.PINNED)
    dst, src = sides if upload else sides[::-1]
    with tuned(**FORCED["scratch"]):
        copy_tile(dst, src, offset=2000)  # the runtime makes its own first allocations
        memkind.release_staging()
        with control.fail_allocations(missing, count=1) as failures:
            copy_tile(dst, src, rows=30)
    assert failures.count == 1
    assert dst.is_right()
    assert driver.clear_error() == 0


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("upload", [True, False])
@pytest.mark.parametrize("pitch", [1000, 1042])
def test_nothing_can_be_allocated(control, driver, mirror, stream, host, upload, pitch):
    sides = mirror(Memory.DEVICE, MIB), mirror(host, MIB)
    dst, src = sides if upload else sides[::-1]
    copy_tile(dst, src, 100, 1000, pitch, 500_000, stream=stream)  # the runtime's own first allocations
    memkind.release_staging()
    unsafe = host is Memory.PAGEABLE and driver.version[:2] == (6, 3)  # Quirk.UPLOAD_WITHOUT_MEMORY_ABORTS
    with pytest.raises(memkind.RuntimeCallError) if unsafe else nullcontext(), control.fail_allocations():
        copy_tile(dst, src, 100, 1000, pitch, 0, stream=stream)
    assert dst.is_right()
    assert driver.clear_error() == 0


def test_an_interrupt_leaves_the_library_usable(mirror):
    def interrupt(*_):
        raise KeyboardInterrupt

    dst, src = mirror(Memory.DEVICE, 8 * MIB), mirror(Memory.PAGEABLE, 8 * MIB)
    with tuned(least_chunk_bytes=64, most_chunk_bytes=64):  # seconds of work
        previous = signal.signal(signal.SIGVTALRM, interrupt)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.03)
        try:
            with pytest.raises(KeyboardInterrupt):
                memkind.copy(dst.view(dst.expected), src.block.array())
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            signal.signal(signal.SIGVTALRM, previous)
        assert np.array_equal(dst.block.read(8 * MIB - 64), dst.expected[-64:])
        copy_tile(dst, src)
    copy_both(dst, dst.expected, src, src.expected)
    assert dst.is_right()


def test_concurrent_callers_share_a_small_budget(mirror):
    def round_trips(sides):
        device, host = sides
        for step in range(10):
            copy_tile(device, host, rows=300, offset=step)
            copy_both(host, host.expected[step::3], device, device.expected[step::3][::-1])
            if step == 5:
                memkind.release_staging()
        return device.is_right() and host.is_right()

    pairs = [(mirror(Memory.DEVICE, 16384), mirror(host, 16384)) for host in HOSTS * 3]
    with tuned(**FORCED["scratch"] | {"staging_bytes": 8192}), ThreadPoolExecutor(len(pairs)) as threads:
        assert all(threads.map(round_trips, pairs))


@pytest.mark.parametrize("rows", [1, 3, 50])
def test_a_host_copy_of_registered_memory(mirror, rows):
    dst, src = mirror(Memory.MANAGED), mirror(Memory.REGISTERED)
    copy_tile(dst, src, rows, width=1, pitch=7)
    assert dst.is_right()


@pytest.mark.parametrize("dst", [Memory.DEVICE, Memory.REGISTERED])
@pytest.mark.parametrize("pitch", [41, 42])
def test_an_asynchronous_copy_at_an_odd_pitch_is_not_staged(driver, mirror, stream, dst, pitch):
    dst, src = mirror(dst), mirror(Memory.REGISTERED)
    views = [side.view(side.tile(90, 24, pitch)) for side in (dst, src)]
    plan = memkind.plan(*views, stream=stream, blocking=False)
    assert plan.route in ("pitched", "kernel")
    assert plan.calls <= 4
    copy_tile(dst, src, 90, 24, pitch, 0, stream=stream, blocking=False)
    driver.synchronize_stream(stream)
    assert dst.is_right()
