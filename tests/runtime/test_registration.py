"""`pinned` and `device_address`."""

import concurrent.futures
import contextlib
import time

import numpy as np
import pytest
from mirrors import copy_tile

import memkind
from memkind import InvalidCopyError, MemoryType
from memkind._driver import Memory
from memkind._driver.memory import fresh_pages

PAGE = 4096


def type_of(array):
    return memkind.classify(array).type


def test_pinned_registers_for_the_block_and_nests():
    array = np.zeros(10_000, np.uint8)
    with memkind.pinned(array) as same:
        assert same is array
        with memkind.pinned(array), memkind.pinned(array[100:200]):
            assert type_of(array[-1:]) is MemoryType.PINNED
        assert type_of(array[150:]) is MemoryType.PINNED
    assert type_of(array) is MemoryType.PAGEABLE


def test_pinned_is_also_a_decorator():
    array = np.zeros(100)
    ask = memkind.pinned(host_array=array)(type_of)
    assert [ask(array), type_of(array), ask(array)] == [
        MemoryType.PINNED,
        MemoryType.PAGEABLE,
        MemoryType.PINNED,
    ]


def test_a_block_that_is_dropped_unpins():
    array = np.zeros(100)
    block = memkind.pinned(array)
    assert type_of(block.__enter__()) is MemoryType.PINNED
    del block
    assert type_of(array) is MemoryType.PAGEABLE


def test_an_exception_unpins():
    array = np.zeros(100)
    with pytest.raises(ZeroDivisionError), memkind.pinned(array[::-1]):
        raise ZeroDivisionError(type_of(array))
    assert type_of(array) is MemoryType.PAGEABLE


@pytest.mark.parametrize("second", [slice(100, 200), slice(50, 150), slice(0, 300)])
def test_arrays_that_share_a_page_or_bytes_end_in_any_order(mirror, second):
    page, device = np.arange(300, dtype=np.uint16), mirror(Memory.DEVICE)
    first_block, second_block = memkind.pinned(page[20:100]), memkind.pinned(page[second])
    first_block.__enter__()
    with second_block as part:
        first_block.__exit__(None, None, None)
        assert {type_of(part[index:]) for index in range(len(part))} == {MemoryType.PINNED}
        memkind.copy(device.address, part, nbytes=part.nbytes)
        assert np.array_equal(device.block.read(0, part.nbytes).view(np.uint16), part)
    assert {type_of(page[index:]) for index in range(len(page))} == {MemoryType.PAGEABLE}


@pytest.mark.parametrize("memory", [Memory.PINNED, Memory.REGISTERED, Memory.MANAGED])
def test_memory_that_is_already_reachable_is_left_alone(allocate, memory):
    array = allocate(memory, 4096).array()
    before = memkind.classify(array)
    with memkind.pinned(array):
        assert memkind.classify(array) == before
    assert memkind.classify(array) == before


def test_someone_elses_registration_inside_the_array_survives(allocate):
    array = allocate(Memory.PARTLY_REGISTERED, 65536).array()
    before = memkind.classify(array[32768:])
    with memkind.pinned(array):
        assert {type_of(array[at:]) for at in (0, 32768, 65535)} == {MemoryType.PINNED}
    assert memkind.classify(array[32768:]) == before
    assert type_of(array) is type_of(array[-1:]) is MemoryType.PAGEABLE


def test_a_block_is_registered_around_small_ones_that_are_open():
    array = np.zeros(3 * PAGE, np.uint8)
    with contextlib.ExitStack() as blocks:
        for start in (9000, 100, 5000, 4000):
            blocks.enter_context(memkind.pinned(array[start : start + 50]))
        with memkind.pinned(array[6000:6050]):
            pass
        with memkind.pinned(array):
            assert {type_of(array[start:]) for start in range(0, len(array), 25)} == {MemoryType.PINNED}
        pinned = [start for start in range(0, len(array), 50) if type_of(array[start:]) is MemoryType.PINNED]
        assert pinned == [100, 4000, 5000, 9000]


def test_device_memory_and_addresses_cannot_be_pinned(mirror):
    device = mirror(Memory.DEVICE)
    with (
        pytest.raises(InvalidCopyError, match="is device memory"),
        memkind.pinned(device.view(device.expected)),
    ):
        pass
    with pytest.raises(TypeError, match="no length"), memkind.pinned(device.address):
        pass


def test_leaving_waits_for_copies_in_flight(driver, mirror, stream):
    device, host = mirror(Memory.DEVICE), mirror(Memory.PAGEABLE)
    with driver.delay(stream):
        with memkind.pinned(host.block.array()):
            copy_tile(host, device, stream=stream, blocking=False)
        assert host.is_right()


@pytest.mark.parametrize("memory", [Memory.PINNED, Memory.REGISTERED, Memory.MANAGED, Memory.DEVICE])
def test_the_device_address_reaches_the_same_bytes(driver, mirror, memory):
    block = mirror(memory)
    for device in range(1 if memory.on_device else driver.device_count):
        address = memkind.device_address(block.view(block.expected[100:]), device)
        assert address == memkind.device_address(block.address, device) + 100
        with driver.on_device(device), driver.stream(device) as stream:
            driver.memset_async(address, device + 1, 8, stream)
        block.expected[100:108] = device + 1
        assert block.is_right()
    assert driver.get_device() == 0


def test_registered_memory_has_another_address_on_the_gpu_without_svm(control, driver):
    array = np.zeros(4096, np.uint8)
    alias = driver.register(array.ctypes.data, array.nbytes)
    try:
        assert memkind.device_address(array[7:]) == alias + 7
        assert (alias == array.ctypes.data) == (control.machine().svm and driver.version >= (5, 5))
    finally:
        driver.unregister(array.ctypes.data)


def test_pageable_memory_is_reachable_only_with_xnack(control):
    array = np.zeros(64)
    if control.machine().xnack:
        assert memkind.device_address(array) == array.ctypes.data
    else:
        with pytest.raises(InvalidCopyError, match=r"cannot reach the pageable memory .* memkind\.pinned"):
            memkind.device_address(array)


def test_a_partly_registered_array_has_no_device_address(allocate):
    with pytest.raises(InvalidCopyError, match="only partly registered"):
        memkind.device_address(allocate(Memory.PARTLY_REGISTERED, 4096).array()[2000:])


def test_a_gpu_that_does_not_exist(driver, allocate):
    with pytest.raises(InvalidCopyError, match=f"device={driver.device_count}, but"):
        memkind.device_address(allocate(Memory.PINNED, 8).address, driver.device_count)


@pytest.fixture
def in_parts(driver):
    """An array with a registration for each of its first five pages but the fourth."""
    array = fresh_pages(6 * PAGE)
    starts = [array.ctypes.data + page * PAGE for page in (0, 1, 2, 4)]
    for start in starts:
        driver.register(start, PAGE)
    yield array
    memkind.synchronize()
    for start in starts:
        driver.unregister(start)


def test_adjacent_registrations_are_one_range(in_parts, mirror, stream):
    device, nbytes = mirror(Memory.DEVICE, 3 * PAGE), 3 * PAGE - 7
    arguments = {"nbytes": nbytes, "dst_offset": 7, "stream": stream, "blocking": False}
    plan = memkind.plan(in_parts.ctypes.data, device.address, **arguments)
    assert (plan.route, plan.calls, plan.waits) == ("linear", 3, False)
    memkind.copy(in_parts.ctypes.data, device.address, **arguments).wait()
    assert np.array_equal(in_parts[7 : 3 * PAGE], device.expected[:nbytes])
    with pytest.raises(InvalidCopyError, match="in parts"):
        memkind.device_address(in_parts[: 3 * PAGE])


def test_a_gap_between_registrations_ends_the_range(in_parts, mirror):
    with pytest.raises(InvalidCopyError, match=f"{2 * PAGE} bytes past its pinned registration"):
        memkind.copy(in_parts.ctypes.data, mirror(Memory.DEVICE, 5 * PAGE).address, nbytes=5 * PAGE)
    assert not in_parts.any()


@pytest.mark.parametrize("nbytes", [PAGE, 2 << 20])
def test_adjacent_allocations_are_not_one_range(allocate, nbytes):
    """CUDA puts them side by side, and reports them as it does registrations."""
    for block in [allocate(Memory.PINNED, nbytes) for _ in range(4)]:
        with pytest.raises(InvalidCopyError, match="1 bytes past its pinned"):
            memkind.copy(np.zeros(2, np.uint8), block.address + nbytes - 1, nbytes=2)


def test_a_copy_keeps_each_of_memkinds_registrations(driver, mirror, stream):
    array, device = fresh_pages(2 * PAGE), mirror(Memory.DEVICE, 2 * PAGE)
    blocks = [memkind.pinned(half) for half in array.reshape(2, -1)]
    for block in blocks:
        block.__enter__()
    with driver.delay(stream):
        options = {"nbytes": array.nbytes, "stream": stream, "blocking": False}
        pending = memkind.copy(array.ctypes.data, device.address, **options)
        del block, blocks
        assert type_of(array) is type_of(array[-1:]) is MemoryType.PINNED
        pending.wait()
    assert np.array_equal(array, device.expected)
    assert type_of(array) is type_of(array[-1:]) is MemoryType.PAGEABLE


def test_an_idle_thread_does_not_keep_an_array_pinned(allocate):
    """With no GIL, Python leaves an object to be freed by the thread that made it."""
    host, device = np.zeros(4096, np.uint8), allocate(Memory.DEVICE, 4096).address
    with concurrent.futures.ThreadPoolExecutor(1) as worker:
        with memkind.pinned(host):
            worker.submit(lambda: not memkind.copy(device, host, nbytes=4096, blocking=False)).result()
            time.sleep(0.05)  # only makes it likelier that the worker sleeps
        assert memkind.classify(host).type is MemoryType.PAGEABLE
