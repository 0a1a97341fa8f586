"""Several GPUs. tests/test_releases.py also runs these without peer access."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from mirrors import copy_both, copy_tile

import memkind
from memkind import InvalidCopyError
from memkind._driver import Memory

LAYOUTS = {
    "linear": (lambda a: a[7:3000], lambda a: a[9:3002]),
    "pitched": (lambda a: a.reshape(64, 64)[2:40, 3:30], lambda a: a.reshape(64, 64)[5:43, 9:36]),
    "into rows": (lambda a: a.reshape(64, 64)[:32, :16], lambda a: a[:512].reshape(32, 16)),
    "transposed": (lambda a: a.reshape(64, 64), lambda a: a.reshape(64, 64).T),
}


@pytest.mark.parametrize("other", [Memory.PAGEABLE, Memory.PINNED, Memory.REGISTERED, Memory.DEVICE])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("upload", [True, False])
def test_only_the_owner_works(control, driver, mirror, other, layout, upload):
    sides = mirror(Memory.DEVICE, device=1), mirror(other, device=1 if other.on_device else 0)
    dst, src = sides if upload else sides[::-1]
    parts = LAYOUTS[layout][0](dst.expected), LAYOUTS[layout][1](src.expected)
    assert memkind.plan(dst.view(parts[0]), src.view(parts[1])).device == 1
    memkind.release_staging()
    control.reset_counters()
    copy_both(dst, parts[0], src, parts[1])
    idle = control.counters(0)
    assert (idle.operations, idle.allocations, idle.queues) == (0, 0, 0)
    assert driver.get_device() == 0
    assert dst.is_right()


def test_a_new_thread_keeps_its_current_device(driver, mirror):
    dst, src = mirror(Memory.DEVICE, device=1), mirror(Memory.PAGEABLE)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(copy_tile, dst, src).result()
        assert thread.submit(driver.get_device).result() == 0
    assert dst.is_right()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("stream_gpu", [None, 0, 1])
@pytest.mark.parametrize("blocking", [True, False])
def test_between_two_gpus(driver, mirror, layout, stream_gpu, blocking):
    dst, src = mirror(Memory.DEVICE), mirror(Memory.DEVICE, device=1)
    parts = LAYOUTS[layout][0](dst.expected), LAYOUTS[layout][1](src.expected)
    with driver.stream(stream_gpu or 0) as stream, driver.delay(stream):
        stream = None if stream_gpu is None else stream
        copy_both(dst, parts[0], src, parts[1], stream=stream, blocking=blocking)
        if not blocking:
            memkind.synchronize()
        assert dst.is_right()
    assert driver.get_device() == 0


def test_peers_do_not_go_through_the_host(control, mirror):
    dst, src = mirror(Memory.DEVICE), mirror(Memory.DEVICE, device=1)
    plan = memkind.plan(dst.address, src.address, nbytes=4096)
    assert plan.route == ("linear" if control.machine().peer_access else "relayed")


def test_peer_copies_can_be_turned_off(mirror):
    dst, src = mirror(Memory.DEVICE), mirror(Memory.DEVICE, device=1)
    memkind.configure(peer_copies=False)
    try:
        plan = memkind.plan(dst.address, src.address, nbytes=4096)
        copy_tile(dst, src)
    finally:
        memkind.configure(peer_copies=True)
    assert (plan.route, plan.reason, plan.waits) == ("relayed", "peer copies are off", True)
    assert dst.is_right()


@pytest.mark.parametrize("blocking", [True, False])
def test_another_gpus_stream_orders_the_copy(driver, mirror, stream, blocking):
    far, near, pinned = mirror(Memory.DEVICE, device=1), mirror(Memory.DEVICE), mirror(Memory.PINNED)
    with driver.delay(stream):
        memkind.copy(pinned.address, near.address, nbytes=4096, stream=stream, blocking=False)
        pinned.expected[:] = near.expected
        copy_tile(far, pinned, stream=stream, blocking=blocking)
        driver.memset_async(pinned.address, 0, 4096, stream)
        driver.synchronize_stream(stream)
        assert far.is_right()


def test_a_peers_memory_has_no_device_address_until_access_is_enabled(control, driver):
    if not control.machine().peer_access:
        pytest.skip("needs peer access")
    with driver.allocate(Memory.VMM if Memory.VMM in driver.memories() else Memory.DEVICE, 64, 1) as block:
        assert memkind.device_address(block.address, 1) == block.address
        with pytest.raises(InvalidCopyError, match="GPU 0 cannot reach the device memory"):
            memkind.device_address(block.address)
    assert driver.lib.hipDeviceEnablePeerAccess(1, 0) == 0
    try:
        with driver.allocate(Memory.DEVICE, 64, 1) as block:
            assert memkind.device_address(block.address + 8) == block.address + 8
    finally:
        driver.lib.hipDeviceDisablePeerAccess(1)


@pytest.mark.parametrize("other", [Memory.PAGEABLE, Memory.PINNED, Memory.MANAGED, Memory.DEVICE, Memory.VMM])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_virtual_memory_is_touched_only_by_its_owner(mirror, tuning, other, layout):
    virtual, other = mirror(Memory.VMM_CHUNKS, device=1), mirror(other)
    copy_tile(mirror(Memory.DEVICE), mirror(Memory.PAGEABLE))  # staging memory is made under GPU 0
    for dst, src in [(virtual, other), (other, virtual)]:
        copy_both(dst, LAYOUTS[layout][0](dst.expected), src, LAYOUTS[layout][1](src.expected))
        assert dst.is_right()


@pytest.mark.parametrize("other", [Memory.PAGEABLE, Memory.PINNED, Memory.DEVICE, Memory.IPC])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_shared_memory_that_was_opened_on_the_second_gpu(mirror, other, layout):
    shared, other = mirror(Memory.IPC, device=1), mirror(other)
    info = memkind.classify(shared.address + 8)
    assert (info.device, info.base, info.size) == (1, shared.address, 4096)
    for dst, src in [(shared, other), (other, shared)]:
        copy_both(dst, LAYOUTS[layout][0](dst.expected), src, LAYOUTS[layout][1](src.expected))
        assert dst.is_right()


@pytest.mark.parametrize("other", [Memory.DEVICE, Memory.POOL, Memory.VMM])
@pytest.mark.parametrize("memory", [Memory.POOL, Memory.VMM])
def test_enabling_peer_access_does_not_map_virtual_memory(driver, mirror, memory, other):
    driver.set_peer_access(True)
    try:
        far, near = mirror(memory, device=1), mirror(other)
        for dst, src in [(far, near), (near, far)]:
            copy_both(dst, dst.expected[:1000], src, src.expected[1000:2000])
            assert dst.is_right()
    finally:
        driver.set_peer_access(False)
