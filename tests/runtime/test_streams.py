"""Completion, ordering and lifetime, with work really pending."""

import gc
import time
import weakref

import numpy as np
import pytest
from mirrors import copy_both, copy_tile

import memkind
from memkind._driver import Memory

MAIN = [Memory.PAGEABLE, Memory.PINNED, Memory.MANAGED, Memory.DEVICE]


class Exported:
    """An array of another library, whose work is on `stream`."""

    def __init__(self, mirror, stream):
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": (mirror.block.nbytes,),
            "typestr": "|u1",
            "data": (mirror.address, False),
            "stream": stream,
        }


class Token:
    pass


def fill_later(driver, mirror, value, stream):
    driver.memset_async(mirror.address, value, mirror.block.nbytes, stream)
    mirror.expected[:] = value


@pytest.mark.parametrize("dst", MAIN)
@pytest.mark.parametrize("src", MAIN[1:])
def test_a_blocking_copy_follows_its_stream_and_completes(driver, mirror, stream, tuning, dst, src):
    dst, src, earlier = mirror(dst), mirror(src), mirror(Memory.DEVICE)
    with driver.delay(stream):
        assert driver.memcpy(src.address, earlier.address, 4096, 4, stream) == 0
        src.expected[:] = earlier.expected
        copy_tile(dst, src, stream=stream)
        assert dst.is_right()


@pytest.mark.parametrize("dst", MAIN[1:])
@pytest.mark.parametrize("src", MAIN[1:])
def test_later_work_on_the_stream_follows_an_asynchronous_copy(driver, mirror, stream, dst, src):
    dst, src = mirror(dst), mirror(src)
    with driver.delay(stream):
        copy_tile(dst, src, stream=stream, blocking=False)
        fill_later(driver, src, 7, stream)
        driver.synchronize_stream(stream)
    assert dst.is_right()
    assert src.is_right()


@pytest.mark.parametrize(("dst", "src"), [(Memory.DEVICE, Memory.PINNED), (Memory.DEVICE, Memory.DEVICE)])
def test_an_asynchronous_copy_does_not_wait_but_synchronize_does(control, mirror, stream, dst, src):
    dst, src = mirror(dst), mirror(src)
    copy_tile(dst, src, offset=0, stream=stream)  # the runtime's first use of a stream may wait
    with control.held():
        memkind.copy(dst.address, src.address, nbytes=4096, stream=stream, blocking=False)
        dst.expected[:] = src.expected
        assert not dst.is_right()
        memkind.synchronize()
        assert dst.is_right()


def test_a_pageable_source_may_be_reused_at_once(driver, mirror, stream, tuning):
    dst, src = mirror(Memory.DEVICE), mirror(Memory.PAGEABLE)
    with driver.delay(stream):
        copy_tile(dst, src, stream=stream, blocking=False)
        src.block.array()[:] = 0
        driver.synchronize_stream(stream)
    assert dst.is_right()


@pytest.mark.parametrize("handle", [0, 1, 2])
@pytest.mark.parametrize("blocking", [True, False])
def test_the_default_streams(mirror, handle, blocking):
    dst, src = mirror(Memory.DEVICE), mirror(Memory.PINNED)
    copy_tile(dst, src, stream=handle, blocking=blocking)
    memkind.synchronize()
    assert dst.is_right()


def test_the_stream_protocol(driver, mirror, stream):
    class Stream:
        def __cuda_stream__(self):
            return 0, stream

    dst, src = mirror(Memory.PINNED), mirror(Memory.DEVICE)
    with driver.delay(stream):
        fill_later(driver, src, 9, stream)
        copy_tile(dst, src, stream=Stream())
        assert dst.is_right()


@pytest.mark.parametrize("blocking", [True, False])
@pytest.mark.parametrize("busy", ["dst", "src"])
def test_without_a_stream_both_operands_streams_are_joined(driver, mirror, blocking, busy):
    dst, src, after = mirror(Memory.DEVICE), mirror(Memory.DEVICE), mirror(Memory.PINNED)
    with driver.stream() as dst_stream, driver.stream() as src_stream:
        with driver.delay(dst_stream if busy == "dst" else src_stream):
            fill_later(driver, dst, 1, dst_stream)
            fill_later(driver, src, 2, src_stream)
            memkind.copy(Exported(dst, dst_stream), Exported(src, src_stream), blocking=blocking)
            fill_later(driver, src, 3, src_stream)
            memkind.copy(after.address, dst.address, nbytes=4096, stream=dst_stream)
        assert set(after.block.read()) == {2}


@pytest.mark.parametrize("role", ["dst", "src"])
@pytest.mark.parametrize("named", [True, False])
def test_a_gpu_array_in_ordinary_memory_has_a_stream(control, driver, mirror, stream, role, named):
    """As it can with XNACK. The device's copy stands for a kernel that uses the array."""
    array, busy, other = mirror(Memory.PAGEABLE), mirror(Memory.DEVICE), mirror(Memory.DEVICE)
    sides = dict.fromkeys(["dst", "src"], np.zeros(4096, np.uint8))
    with control.held():
        driver.memcpy(busy.address, other.address, 4096, 3, stream if named else 0)
        assert control.pending()
        memkind.copy(**sides | {role: Exported(array, stream if named else None)})
        assert not control.pending()


def test_many_copies_in_flight_are_all_waited_for(driver, mirror):
    """Those that follow closely on one stream share an event."""
    dst, src, owners = mirror(Memory.DEVICE), mirror(Memory.PINNED), weakref.WeakSet()
    with driver.stream() as first, driver.stream() as second, driver.delay(first), driver.delay(second):
        for index in range(256):
            owners.add(owner := Token())
            view = memkind.View(src.address + 16 * index, (16,), (1,), 1, owner=owner)
            stream = second if index % 5 else first
            memkind.copy(dst.address + 16 * index, view, nbytes=16, stream=stream, blocking=False)
        del owner, view
        memkind.synchronize()
        assert np.array_equal(dst.block.read(), src.expected)
        assert not owners


def test_a_later_asynchronous_copy_lets_go_too(driver, mirror, stream):
    dst, src, owner = mirror(Memory.DEVICE), mirror(Memory.PINNED), Token()
    alive = weakref.ref(owner)
    view = memkind.View(src.address, (4096,), (1,), 1, owner=owner)
    memkind.copy(dst.view(dst.expected), view, stream=stream, blocking=False)
    del owner, view
    driver.synchronize_stream(stream)
    time.sleep(0.001)
    copy_tile(dst, src, stream=stream, blocking=False)
    assert alive() is None


def test_pinned_arrays_follow_the_null_stream(driver, mirror):
    dst, src, device = mirror(Memory.PINNED), mirror(Memory.PINNED), mirror(Memory.DEVICE)
    with driver.delay(0):
        memkind.copy(src.block.array(), device.view(device.expected), blocking=False)
        memkind.copy(dst.block.array(), src.block.array())
        assert np.array_equal(dst.block.read(), device.expected)


def test_operands_live_until_the_copy_is_done(driver, mirror, stream):
    dst, src, owner = mirror(Memory.DEVICE), mirror(Memory.PINNED), Token()
    copy_tile(dst, src, stream=stream)
    alive = weakref.ref(owner)
    with driver.delay(stream):
        view = memkind.View(src.address, (4096,), (1,), 1, owner=owner)
        memkind.copy(dst.view(dst.expected), view, stream=stream, blocking=False)
        del owner, view
        gc.collect()
        assert alive() is not None
        memkind.synchronize()
    assert alive() is None
    assert np.array_equal(dst.block.read(), src.expected)


def test_a_later_copy_lets_go_of_finished_operands(driver, mirror, stream):
    dst, src, owner = mirror(Memory.DEVICE), mirror(Memory.PINNED), Token()
    alive = weakref.ref(owner)
    view = memkind.View(src.address, (4096,), (1,), 1, owner=owner)
    memkind.copy(dst.view(dst.expected), view, stream=stream, blocking=False)
    del owner, view
    copy_tile(dst, src, stream=stream)
    assert alive() is None


def test_a_stream_may_be_destroyed_with_a_copy_in_flight(driver, mirror):
    if driver.platform == "hip" and driver.version < (5, 3):
        pytest.skip("hipStreamDestroy hangs once a memory pool has been used")
    dst, src = mirror(Memory.DEVICE), mirror(Memory.PINNED)
    stream = driver.create("stream_create", 1)
    with driver.delay(stream):
        copy_tile(dst, src, stream=stream, blocking=False)
    driver.call("stream_destroy", stream)
    memkind.synchronize()
    assert dst.is_right()


def test_a_layout_for_a_kernel_on_the_per_thread_stream(driver, mirror):
    dst, src = mirror(Memory.DEVICE), mirror(Memory.DEVICE)
    copy_both(
        dst, dst.expected.reshape(64, 64), src, src.expected.reshape(64, 64).T, stream=2, blocking=False
    )
    driver.synchronize_stream(2)
    assert dst.is_right()
