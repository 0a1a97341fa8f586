"""Graph capture: a copy is recorded rightly or refused, and memkind never invalidates a capture."""

import contextlib

import numpy as np
import pytest
from mirrors import copy_both, copy_tile

import memkind
from memkind import InvalidCopyError
from memkind._driver import Memory

CAPTURABLE = [Memory.PINNED, Memory.REGISTERED, Memory.MANAGED, Memory.DEVICE]
SHAPES = {
    "linear": lambda block: block[5:900],
    "tile": lambda block: block.reshape(64, 64)[3:20, 5:22],
    "odd pitch": lambda block: block[:4000].reshape(160, 25)[1:, 2:9],
    "box": lambda block: block.reshape(16, 16, 16)[1:9, 2:7, 3:12],
}


def launch(driver, graph, stream):
    graph.launch(stream)
    driver.synchronize_stream(stream)
    graph.destroy()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dst", CAPTURABLE)
@pytest.mark.parametrize("src", CAPTURABLE)
def test_a_captured_copy_runs_at_launch_and_not_before(driver, mirror, stream, dst, src, shape):
    dst, src = mirror(dst), mirror(src)
    dst_part, src_part = SHAPES[shape](dst.expected), SHAPES[shape](src.expected)
    with driver.capture(stream) as graph:
        memkind.copy(dst.view(dst_part), src.view(src_part), stream=stream, blocking=False)
    driver.synchronize()
    assert dst.is_right()
    src.expected += 1
    src.block.write(src.expected)
    launch(driver, graph, stream)
    dst_part[...] = src_part
    assert dst.is_right()


@pytest.mark.parametrize("why", ["blocking", "pageable", "both pageable", "partly registered", "overlap"])
def test_a_refusal_leaves_the_capture_valid(driver, mirror, stream, why):
    device, pinned = mirror(Memory.DEVICE), mirror(Memory.PINNED)
    whole, partly = device.view(device.expected), mirror(Memory.PARTLY_REGISTERED).block.array()
    dst, src = {
        "blocking": (whole, pinned.block.array()),
        "pageable": (whole, np.zeros(4096, np.uint8)),
        "both pageable": (np.zeros(8), np.zeros(8)),
        "partly registered": (device.view(device.expected[2000:]), partly[2000:]),
        "overlap": (device.view(device.expected[1:]), device.view(device.expected[:-1])),
    }[why]
    with driver.capture(stream) as graph:
        with pytest.raises(InvalidCopyError, match="being captured"):
            memkind.copy(dst, src, stream=stream, blocking=why == "blocking")
        copy_tile(device, pinned, stream=stream, blocking=False)
    launch(driver, graph, stream)
    assert device.is_right()


def test_a_halo_within_one_array_is_capturable(driver, mirror, stream):
    device = mirror(Memory.DEVICE)
    grid = device.expected.view(np.float32).reshape(32, 32)
    with driver.capture(stream) as graph:
        copy_both(device, grid[:, 0], device, grid[:, -2], stream=stream, blocking=False)
    launch(driver, graph, stream)
    assert device.is_right()


def test_another_gpus_stream_is_refused(driver, mirror, stream):
    far, near, pinned = mirror(Memory.DEVICE, device=1), mirror(Memory.DEVICE), mirror(Memory.PINNED)
    with driver.capture(stream) as graph:
        with pytest.raises(InvalidCopyError, match="capture on a stream of its owner"):
            copy_tile(far, pinned, stream=stream, blocking=False)
        copy_tile(near, pinned, stream=stream, blocking=False)
    launch(driver, graph, stream)
    assert far.is_right()
    assert near.is_right()


@pytest.mark.parametrize("bare", [True, False])
@pytest.mark.parametrize("same_stream", [True, False])
def test_work_beside_a_capture_with_copies_in_flight(driver, mirror, stream, tuning, bare, same_stream):
    earlier, captured, beside = (mirror(Memory.DEVICE) for _ in range(3))
    pinned, pageable = mirror(Memory.PINNED), mirror(Memory.PAGEABLE)
    with driver.stream() as other, contextlib.ExitStack() as held:
        first = stream if same_stream else other
        held.enter_context(driver.delay(first))
        if bare:
            memkind.copy(earlier.address, pinned.address, nbytes=4096, stream=first, blocking=False)
        else:
            memkind.copy(earlier.view(earlier.expected), pinned.block.array(), stream=first, blocking=False)
        earlier.expected[:] = pinned.expected
        with driver.capture(stream) as graph:
            memkind.copy(captured.address, pinned.address, nbytes=4096, stream=stream, blocking=False)
            copy_tile(beside, pageable, stream=other)
            memkind.copy(beside.address, pinned.address, nbytes=8, stream=other, blocking=False)
            beside.expected[:8] = pinned.expected[:8]
            memkind.synchronize()
            if driver.emulated:  # on hardware, reading them would itself disturb the capture
                assert earlier.is_right()
                assert beside.is_right()
        held.close()
    assert earlier.is_right()
    assert beside.is_right()
    launch(driver, graph, stream)
    assert np.array_equal(captured.block.read(), pinned.expected)


def test_the_null_stream_does_not_break_a_blocking_streams_capture(driver, mirror):
    dst, src = mirror(Memory.DEVICE), mirror(Memory.PINNED)
    with driver.stream(non_blocking=False) as stream:
        with driver.capture(stream) as graph:
            copy_tile(dst, src, stream=stream, blocking=False)
            allowed = driver.platform == "hip" and driver.version < (5, 5)
            with (
                contextlib.nullcontext() if allowed else pytest.raises(InvalidCopyError, match="null stream")
            ):
                copy_tile(dst, src, offset=2000)
        launch(driver, graph, stream)
    assert dst.is_right()


def test_pinning_and_releasing_beside_a_capture(driver, mirror, stream):
    dst, src, array = mirror(Memory.DEVICE), mirror(Memory.PINNED), np.zeros(4096, np.uint8)
    copy_tile(dst, mirror(Memory.PAGEABLE), offset=2000)
    with driver.capture(stream) as graph:
        copy_tile(dst, src, stream=stream, blocking=False)
        with memkind.pinned(array):
            assert memkind.classify(array).type is memkind.MemoryType.PINNED
        assert memkind.classify(array).type is memkind.MemoryType.PAGEABLE
        memkind.release_staging()
    launch(driver, graph, stream)
    assert dst.is_right()
