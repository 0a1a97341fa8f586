import ctypes

import numpy as np
import pytest

import memkind
from memkind import MemcpyKind, MemoryType
from memkind._driver import Kind, Memory
from memkind.guard import rules

TYPES = {
    Memory.PAGEABLE: MemoryType.PAGEABLE,
    Memory.PINNED: MemoryType.PINNED,
    Memory.REGISTERED: MemoryType.PINNED,
    Memory.REGISTERED_ALIAS: MemoryType.PINNED,
    Memory.PARTLY_REGISTERED: MemoryType.PAGEABLE,
    Memory.REGISTERED_PARTS: MemoryType.PINNED,
    Memory.UNCACHED: MemoryType.PINNED,
    Memory.MANAGED: MemoryType.MANAGED,
} | {memory: MemoryType.DEVICE for memory in Memory if memory.on_device}


@pytest.mark.parametrize("memory", Memory)
def test_an_interior_pointer(allocate, driver, memory):
    block = allocate(memory, 4096)
    info = memkind.classify(block.address + 100)
    assert info.type is TYPES[memory]
    assert driver.platform != "hip" or rules.classify(block.address + 100) == info
    assert driver.clear_error() == 0
    assert info.host_address == (None if memory.on_device else block.array().ctypes.data + 100)
    if info.type is MemoryType.PAGEABLE:
        assert (info.device, info.base, info.size, info.device_address) == (None,) * 4
    elif memory.is_virtual or memory in (Memory.PITCHED, Memory.POOL, Memory.REGISTERED_PARTS):
        assert info.base <= block.address < block.address + 2048 <= info.base + info.size
    else:
        assert (info.device, info.base, info.size) == (0, block.address, 4096)
    if memory.on_device or memory is Memory.REGISTERED_ALIAS:
        assert info.device_address == block.address + 100


@pytest.mark.parametrize("dst", [Memory.PAGEABLE, Memory.PINNED, Memory.MANAGED, Memory.DEVICE])
@pytest.mark.parametrize("src", [Memory.PAGEABLE, Memory.PINNED, Memory.MANAGED, Memory.DEVICE])
def test_only_device_memory_is_the_device_side(allocate, dst, src):
    name = f"{'DEVICE' if src.on_device else 'HOST'}_TO_{'DEVICE' if dst.on_device else 'HOST'}"
    assert memkind.resolve_kind(allocate(dst, 64).address, allocate(src, 64).address) is MemcpyKind[name]


@pytest.mark.parametrize(
    "wrap",
    [
        np.uint64,
        np.intp,
        ctypes.c_void_p,
        ctypes.c_char_p,
        ctypes.c_wchar_p,
        ctypes.CFUNCTYPE(None),
        lambda a: ctypes.cast(a, ctypes.POINTER(ctypes.c_float)),
    ],
)
def test_pointer_types_stand_for_their_value(allocate, wrap):
    address = allocate(Memory.DEVICE, 64).address
    assert memkind.classify(wrap(address)).device_address == address


def test_a_buffer_over_device_memory_is_device_memory(mirror):
    device = mirror(Memory.DEVICE, 64)
    disguised = np.frombuffer((ctypes.c_ubyte * 64).from_address(device.address), np.uint8)
    host = np.zeros(64, np.uint8)
    memkind.copy(host, disguised)
    assert np.array_equal(host, device.expected)


def test_an_address_is_classified_afresh_each_time(driver):
    host = np.zeros(8192, np.uint8)
    driver.register(host.ctypes.data, host.nbytes)
    assert memkind.classify(host).type is MemoryType.PINNED
    driver.unregister(host.ctypes.data)
    assert memkind.classify(host).type is MemoryType.PAGEABLE


def test_null_is_pageable_and_a_negative_address_is_refused():
    assert memkind.classify(0).type is MemoryType.PAGEABLE
    with pytest.raises(memkind.InvalidCopyError, match="out of range"):
        memkind.classify(-8)


def test_the_runtime_is_the_loaded_one(driver):
    info = memkind.runtime()
    assert (info.platform, info.path, info.device_count) == (
        driver.platform,
        driver.path,
        driver.device_count,
    )
    assert info.version[:2] == driver.version[:2]


def test_a_pending_error_is_kept_where_the_runtime_allows(driver, mirror, stream):
    if driver.platform != "hip" or driver.version < (7,):
        pytest.skip("every call erases the pending error here")
    device, pinned, pageable = mirror(Memory.DEVICE), mirror(Memory.PINNED), np.zeros(4096, np.uint8)
    status = driver.memcpy2d(device.address, 1, pinned.address, 1, 8, 8, Kind.HOST_TO_DEVICE)
    memkind.copy(pageable, device.address, nbytes=4096)
    with driver.delay(stream):
        memkind.copy(device.view(device.expected), pinned.block.array(), stream=stream, blocking=False)
    memkind.synchronize()
    assert driver.clear_error() == status != 0
