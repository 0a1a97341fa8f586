"""Memory that HIP did not allocate."""

import pytest
from mirrors import Mirror, copy_both, copy_tile

import memkind
from memkind import InvalidCopyError, MemoryType
from memkind._driver import Memory
from memkind.guard import rules

HOST = None


@pytest.fixture
def from_hsa(control, driver):
    from hsa_memory import HsaBlock

    blocks = []

    def from_hsa(device):
        blocks.append(HsaBlock(driver.lib, 8192, device))
        return Mirror(blocks[-1])

    yield from_hsa
    for block in blocks:
        block.free()


@pytest.mark.parametrize("device", [HOST, 0, 1])
def test_it_is_classified_with_its_real_owner_and_bounds(driver, from_hsa, device):
    address = from_hsa(device).address
    info = memkind.classify(address + 10)
    assert info.type is (MemoryType.PINNED if device is HOST else MemoryType.DEVICE)
    assert (info.device, info.base, info.size) == (device, address, 8192)
    assert rules.classify(address + 10) == info
    assert driver.clear_error() == 0


@pytest.mark.parametrize("device", [HOST, 0, 1])
@pytest.mark.parametrize("other", ["pageable", "pinned", "managed", "gpu 0", "gpu 1", HOST, 0, 1])
def test_it_copies_both_ways(from_hsa, mirror, device, other):
    one = from_hsa(device)
    if isinstance(other, str):
        two = mirror(Memory.DEVICE, 8192, int(other[-1])) if "gpu" in other else mirror(Memory(other), 8192)
    else:
        two = from_hsa(other)
    for offset, (dst, src) in enumerate([(one, two), (two, one)]):
        copy_tile(dst, src, offset=1000 * offset + 3)
        copy_both(dst, dst.expected[5000:6000], src, src.expected[7000:8000])
        assert dst.is_right()
        assert src.is_right()


def test_it_may_overlap_itself(from_hsa):
    block = from_hsa(1)
    copy_both(block, block.expected[3:], block, block.expected[:-3])
    assert block.is_right()


def test_only_its_owner_works(control, from_hsa, mirror):
    dst, src = from_hsa(1), mirror(Memory.PAGEABLE)
    control.reset_counters()
    copy_tile(dst, src)
    copy_both(dst, dst.expected[:100], src, src.expected[:100])
    assert control.counters(0).operations == 0 < control.counters(1).operations


def test_it_is_copied_without_a_scratch_buffer(control, from_hsa, mirror):
    dst, src = from_hsa(0), mirror(Memory.PINNED)
    copy_tile(dst, src, offset=2000)
    memkind.release_staging()
    with control.fail_allocations("device"):
        copy_tile(dst, src)
    assert dst.is_right()


@pytest.mark.parametrize("device", [HOST, 1])
def test_its_bounds_are_checked(from_hsa, mirror, device):
    dst, src = from_hsa(device), mirror(Memory.PINNED)
    with pytest.raises(InvalidCopyError, match="1 bytes past"):
        memkind.copy(dst.address + 8093, src.address, nbytes=100)
    assert dst.is_right()


def test_only_its_owner_has_a_device_address_for_it(from_hsa):
    address = from_hsa(1).address
    assert memkind.device_address(address + 4, 1) == address + 4
    with pytest.raises(InvalidCopyError, match="GPU 0 cannot reach"):
        memkind.device_address(address, 0)
