"""What the fuzzer's cases cannot see of fills, peer copies, batches and updates. Runs as other_calls.py."""

import ctypes
import re
from pathlib import Path

import numpy as np
import pytest
from compiled import entry_points
from compiled.entry_points import Request, call

from memkind._driver import Kind, Memory
from memkind._driver.base import Graph
from memkind.emulator import control
from memkind.emulator.stand_ins import dynamic_symbols
from memkind.fuzz.cases.calls import every_call
from memkind.guard.rules import GUARDED_CALLS

NBYTES, INVALID_VALUE = 4096, 1
SOURCE = np.arange(NBYTES).astype(np.uint8) % 251


def words(*values):
    return (ctypes.c_size_t * len(values))(*values)


def new(driver, name, *arguments):
    """The status, and the handle."""
    handle = ctypes.c_size_t()
    status = call(driver, name, ctypes.byref(handle), *arguments)
    driver.clear_error()
    return status, handle.value


def node_count(driver, graph):
    count = ctypes.c_size_t()
    driver.call("graph_nodes", graph.handle, 0, ctypes.byref(count))
    return count.value


def test_every_exported_copy_and_fill_of_linear_memory_is_guarded_and_fuzzed(driver):
    exported = dynamic_symbols(Path(driver.path), imported=False)
    pattern = (
        r"hip(?!.*(GetParams|Array|[HDA]toA|Ato[HD]))(.*Memcpy|.*Memset|Graph(AddNode|(Exec)?NodeSetParams))"
    )
    linear = {name for name in exported if re.match(pattern, name)}
    assert len(linear) > 50
    assert linear - set(GUARDED_CALLS) == linear - {name for *_, name in every_call()} == set()


def test_a_tall_captured_fill_takes_few_nodes(driver, allocate, stream):
    rows = 50_000
    block, expected = allocate(Memory.DEVICE, rows * 8 - 5), np.zeros((rows, 8), np.uint8)
    block.write(bytes(block.nbytes))
    with driver.capture(stream) as graph:
        assert call(driver, "hipMemset2DAsync", block.address, 8, 7, 3, rows, stream) == 0
    graph.launch(stream)
    driver.synchronize()
    expected[:, :3] = 7
    assert np.array_equal(block.read(), expected.ravel()[:-5])
    assert node_count(driver, graph) <= 17


@pytest.mark.parametrize(
    ("value", "width", "is_pitched", "is_added"),
    [(0xFFFFFFFF, 3, False, True), (0x01020102, 8, False, True), (42, 3, True, True), (42, 3, False, False)],
)
def test_a_node_of_wide_rows_is_refused_only_if_it_must_do_harm(
    driver, stream, value, width, is_pitched, is_added
):
    size = (ctypes.byref(ctypes.c_size_t()), 4 * width, 2) if is_pitched else (512,)
    address = new(driver, "hipMallocPitch" if is_pitched else "hipMalloc", *size)[1]
    control.write(address, bytes(512))
    handle, graph = driver.create("graph_create", 0), Graph(driver)
    status, _ = new(driver, "hipGraphAddMemsetNode", handle, 0, 0, words(address, 4, 2, 256, value, width))
    assert (status == 0) == (is_added and driver.version >= (5, 3))
    if not status:
        graph.instantiate(handle)
        graph.launch(stream)
        driver.synchronize()
        rows = np.frombuffer(control.read(address, 512), np.uint32).reshape(2, 64)
        assert (rows[:, :width] == value).all()
        assert is_pitched or not rows[:, width:].any()


def test_a_peer_copy_is_ordered_on_both_gpus_and_adds_no_wait(driver, allocate):
    dst, src, later = (allocate(Memory.DEVICE, 64, gpu) for gpu in (1, 0, 1))
    with control.held():
        driver.memset_async(src.address, 7, 64, 0)
        with driver.on_device(1):
            assert call(driver, "hipMemcpyPeer", dst.address, 1, src.address, 0, 64) == 0
            assert driver.get_device() == 1
            driver.memcpy(later.address, dst.address, 64, Kind.DEVICE_TO_DEVICE, 0)
        assert driver.version < (5, 6) or not (dst.read() == 7).all()
        driver.memset_async(src.address, 9, 64, 0)
        driver.synchronize()
    assert (later.read() == 7).all()
    assert call(driver, "hipMemcpyPeer", dst.address, 2, src.address, 0, 64) == driver.clear_error() == 101


def test_a_batch_is_checked_whole_and_says_which_entry_fails(driver, allocate, stream):
    if not hasattr(driver.lib, "hipMemcpyBatchAsync"):
        pytest.skip("HIP has no batches")
    dst, src, failed = allocate(Memory.DEVICE, NBYTES), allocate(Memory.REGISTERED_PARTS, NBYTES), words(9)
    dst.write(bytes(NBYTES))
    src.write(SOURCE)

    def send(*sizes, attributes=0):
        tables = (words(block.address, block.address + 8, block.address + 4000) for block in (dst, src))
        status = call(
            driver, "hipMemcpyBatchAsync", *tables, words(*sizes), 3, 0, 0, attributes, failed, stream
        )
        driver.synchronize()
        assert driver.clear_error() == status
        return status, failed[0]

    assert send(8, 3992, 97) == (INVALID_VALUE, 2)
    assert send(8, 3992, 96, attributes=1)[0] == 801  # as HIP itself answers
    assert not dst.read().any()
    assert send(8, 3992, 96) == (0, 2**64 - 1)
    assert np.array_equal(dst.read(), SOURCE)
    assert send(8, 0, 96) == (INVALID_VALUE, 1)


def test_an_update_may_keep_its_kind_and_never_change_it(driver, allocate, stream):
    gpu, other, pinned = (
        allocate(memory, NBYTES) for memory in (Memory.DEVICE, Memory.DEVICE, Memory.PINNED)
    )
    gpu.write(SOURCE)

    def update(first, second):
        """Whether HIP takes the second destination and kind, and then copies."""
        (before,), (after,) = (
            entry_points.NODES["hipGraphAddMemcpyNode"](Request(dst.address, gpu.address, kind, False))
            for dst, kind in (first, second)
        )
        handle, graph = driver.create("graph_create", 0), Graph(driver)
        _, node = new(driver, "hipGraphAddMemcpyNode", handle, 0, 0, before)
        graph.instantiate(handle)
        if call(driver, "hipGraphExecMemcpyNodeSetParams", graph.executable, node, after):
            driver.clear_error()
            return False
        driver.synchronize()
        second[0].write(bytes(NBYTES))
        graph.launch(stream)
        driver.synchronize()
        assert np.array_equal(second[0].read(0, 8), SOURCE[:8])
        return True

    download, as_device = (pinned, Kind.DEVICE_TO_HOST), (pinned, Kind.DEVICE_TO_DEVICE)
    assert update(as_device, as_device)
    assert update(as_device, (other, Kind.DEVICE_TO_DEVICE))
    assert update(download, as_device) == update(as_device, download) == (driver.version < (6, 2))
