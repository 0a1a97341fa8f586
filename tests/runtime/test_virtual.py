"""Virtual memory that is not simply mapped for its owner, and the pools that HIP 7 makes of it."""

import contextlib
import ctypes
import os

import numpy as np
import pytest
from mirrors import Mirror, copy_both, copy_tile

import memkind
from memkind import InvalidCopyError, MemcpyKind, MemoryType
from memkind._driver import Block, Kind, Memory, hsa
from memkind.guard import rules

MIB, INVALID_VALUE = 1 << 20, 1
NO_ACCESS, READ, READ_WRITE = 0, 1, 3


def words(*values):
    return [ctypes.c_uint64(value) for value in values]


def header_copy(dst, src, width=8, height=2, dst_pitch=16):
    return rules.copy(
        2, True, dst=dst, src=src, width=width, height=height, dst_pitch=dst_pitch, src_pitch=16
    )


def set_access(driver, block, access, gpu=0):
    """Through HSA, since not every HIP takes access away again."""
    info, agent = memkind.classify(block.address), hsa_gpus(driver)[gpu]
    rule = (ctypes.c_uint64 * 2)(access, agent)
    assert driver.lib.hsa_amd_vmem_set_access(*words(info.base, info.size), rule, *words(1)) == 0


def hsa_gpus(driver):
    return [agent.value for agent in hsa._select(driver.lib, hsa._AGENTS, hsa._GPU)]


@pytest.mark.parametrize(
    "other", [Memory.PAGEABLE, Memory.PINNED, Memory.DEVICE, Memory.VMM, Memory.VMM_OF_PEER]
)
@pytest.mark.parametrize("other_gpu", [0, 1])
def test_memory_that_is_mapped_only_for_a_peer(mirror, tuning, other, other_gpu):
    lent, other = mirror(Memory.VMM_OF_PEER, device=1), mirror(other, device=other_gpu)
    assert memkind.classify(lent.address).device == 0
    for dst, src in [(lent, other), (other, lent)]:
        copy_tile(dst, src)
        copy_both(dst, dst.expected[2000:3000], src, src.expected[:1000])
        assert dst.is_right()


def test_unmapped_memory_is_refused(control, driver, allocate, mirror):
    allocate(Memory.VMM, 1)
    with driver.allocate(Memory.VMM, 4096) as gone:
        pass
    for other in (mirror(Memory.PAGEABLE), mirror(Memory.PINNED), mirror(Memory.DEVICE)):
        for dst, src in [(gone, other), (other, gone)]:
            with pytest.raises(InvalidCopyError, match="neither GPU memory nor all readable"):
                memkind.copy(dst.address, src.address, nbytes=64)
            assert header_copy(dst.address, src.address) == driver.clear_error() == INVALID_VALUE
        assert other.is_right()
    assert memkind.resolve_kind(np.zeros(4), gone.address) is MemcpyKind.DEVICE_TO_HOST


def test_the_header_refuses_to_download_freed_memory(control, driver):
    host = np.zeros(64, np.uint8)
    with driver.allocate(Memory.DEVICE, 256 * MIB) as freed:
        pass
    assert header_copy(host.ctypes.data, freed.address + 128 * MIB) == driver.clear_error() == INVALID_VALUE


@pytest.mark.parametrize(("access", "message"), [(READ, "read-only"), (NO_ACCESS, "no GPU may use")])
@pytest.mark.parametrize("other", [Memory.PAGEABLE, Memory.PINNED, Memory.DEVICE])
def test_a_mapping_must_allow_the_copy(control, driver, mirror, access, message, other):
    virtual, other = mirror(Memory.VMM), mirror(other)
    set_access(driver, virtual.block, access)
    with pytest.raises(InvalidCopyError, match=message):
        copy_tile(virtual, other)
    assert header_copy(virtual.address, other.address) == driver.clear_error() == INVALID_VALUE
    if access == READ:
        copy_tile(other, virtual)
        addresses = [other.address + 1000, virtual.address], [virtual.address + 1000, other.address]
        with pytest.raises(InvalidCopyError, match=message):
            memkind.copy_many(*addresses, nbytes=8)
    assert virtual.is_right()
    assert other.is_right()


@pytest.fixture
def mapped_by_hsa(control, driver, allocate):
    """Two chunks of GPU 1 with an unmapped one after them. HIP knows none of it."""
    allocate(Memory.VMM, 1)
    lib, base, handle, gpu = driver.lib, ctypes.c_uint64(), ctypes.c_uint64(), hsa_gpus(driver)[1]
    pool = hsa._select(lib, hsa._POOLS, hsa._GLOBAL_SEGMENT, ctypes.c_uint64(gpu))[0]
    assert lib.hsa_amd_vmem_address_reserve(ctypes.byref(base), *words(3 * 8192, 0, 0)) == 0
    for start in (base.value, base.value + 8192):
        assert lib.hsa_amd_vmem_handle_create(pool, *words(8192, 0, 0), ctypes.byref(handle)) == 0
        assert lib.hsa_amd_vmem_map(*words(start, 8192, 0), handle, *words(0)) == 0
    rule = (ctypes.c_uint64 * 2)(READ_WRITE, gpu)
    assert lib.hsa_amd_vmem_set_access(base, *words(2 * 8192), rule, *words(1)) == 0
    block = Block(driver, Memory.VMM, 2 * 8192, 1)
    block.address = base.value
    return Mirror(block)


@pytest.mark.parametrize("other", [Memory.PAGEABLE, Memory.PINNED, Memory.DEVICE])
@pytest.mark.parametrize("other_gpu", [0, 1])
def test_memory_that_was_mapped_through_hsa(driver, mapped_by_hsa, mirror, other, other_gpu):
    virtual, other = mapped_by_hsa, mirror(other, 2 * 8192, other_gpu)
    info = memkind.classify(virtual.address + 100)
    assert (info.type, info.device, info.base, info.size) == (MemoryType.DEVICE, 1, None, None)
    assert rules.classify(virtual.address + 100) == info
    can_copy = driver.version >= (7, 2) or os.environ.get("MEMKIND_KERNELS") != "0"
    for dst, src in [(virtual, other), (other, virtual)]:
        with contextlib.nullcontext() if can_copy else pytest.raises(InvalidCopyError, match="only a kernel"):
            copy_both(dst, dst.expected[5000:], src, src.expected[:-5000])
            copy_tile(dst, src)
        assert dst.is_right()
    with contextlib.nullcontext() if can_copy else pytest.raises(InvalidCopyError, match="only a kernel"):
        memkind.fill(virtual.view(virtual.expected[8000:8300].view("V3")), b"abc")
        virtual.expected[8000:8300] = list(b"abc") * 100
    assert virtual.is_right()
    with pytest.raises(InvalidCopyError, match="runs past its mapping"):
        memkind.copy(virtual.address + 2 * 8192 - 100, other.address, nbytes=101)


@pytest.mark.parametrize("gpu", [0, 1])
def test_a_pool_allocation_past_its_seams(control, driver, allocate, gpu):
    block, following = allocate(Memory.POOL, 100 * MIB, gpu), allocate(Memory.POOL, 100 * MIB, gpu)
    for offset in (40 * MIB, 100 * MIB - 1, 70 * MIB):
        info = memkind.classify(block.address + offset)
        assert (info.device, info.base, info.size) == (gpu, block.address, 100 * MIB)
        assert rules.classify(block.address + offset) == info
    pinned = allocate(Memory.PINNED, 8192)
    pinned.write(np.arange(8192).astype(np.uint8))
    following.write(bytes(8192))
    end = block.address + 100 * MIB - 100
    with pytest.raises(InvalidCopyError, match="bytes past its device allocation"):
        memkind.copy(end, pinned.address, nbytes=8192)
    assert header_copy(end, pinned.address, dst_pitch=4096) == driver.clear_error() == INVALID_VALUE
    assert not following.read(0, 8192).any()

    rows = {"width": 8, "height": 3, "dst_pitch": 30 * MIB}
    memkind.copy2d(block.address + 35 * MIB, pinned.address, src_pitch=16, **rows)
    assert header_copy(block.address + 36 * MIB, pinned.address, **rows) == 0
    tile = memkind.View(pinned.address, (3, 8), (16, 1), 1)
    near, far = (
        memkind.View(block.address + start * MIB, (3, 8), (pitch, 1), 1)
        for start, pitch in ((1, 16), (37, 30 * MIB))
    )
    memkind.copy_many([near, far], [tile, tile])
    for start in (35, 36, 37):
        firsts = [block.read((start + 30 * row) * MIB, 1)[0] for row in range(3)]
        assert firsts == [0, 16, 32]
    memkind.fill(far[:, :1], 9)
    assert [block.read((37 + 30 * row) * MIB, 1)[0] for row in range(3)] == [9, 9, 9]


def test_memory_that_a_graph_will_allocate_is_no_unmapped_memory(control, driver, allocate, stream):
    """Nothing is mapped there until the launch."""
    allocate(Memory.VMM, 1)
    source, result = allocate(Memory.PINNED, 64), allocate(Memory.PINNED, 64)
    source.write(bytes(range(64)))
    with driver.capture(stream) as graph:
        address = driver.create("allocate_async", 64, stream)
        assert rules.copy(1, False, dst=address, src=source.address, width=64, stream=stream) == 0
        assert driver.memcpy(result.address, address, 64, Kind.DEVICE_TO_HOST, stream) == 0
        driver.call("free_async", address, stream)
    graph.launch(stream)
    driver.synchronize_stream(stream)
    graph.destroy()
    assert bytes(result.read()) == bytes(range(64))
