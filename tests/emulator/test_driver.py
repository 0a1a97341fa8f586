"""The ways in which real drivers differ, and what each release's ROCr says of an address."""

import pytest

from memkind.emulator import Machine

PRELUDE = """
import ctypes, memkind
from memkind._driver import Memory, open_driver
driver = open_driver()
def described(address):
    "The type, the base that a GPU uses, and the size."
    info = (ctypes.c_uint64 * 7)(56)
    assert driver.lib.hsa_amd_pointer_info(ctypes.c_void_p(address), info, None, None, None) == 0
    return info[0] >> 32, info[1], info[3]
"""
UNKNOWN, LOCKED, SHARED, RESERVED, MAPPED = 0, 2, 4, 5, 6


@pytest.mark.parametrize("release", ["5.2.3", "6.0.2", "7.2.4"])
def test_two_processes_share_the_bytes_of_an_ipc_handle(succeeds, release):
    child = """
from memkind._driver.exporter import Handle
import sys
handle = Handle.from_buffer_copy(sys.stdin.buffer.read())
address = driver.create("ipc_open", handle, int(driver.version >= (6,)))
assert described(address + 9) == (4, address, 8192)
assert driver.memcpy(address + 5000, address, 3, 3) == 0
driver.synchronize()
driver.call("ipc_close", address)
"""
    parent = f"""
import subprocess, sys
from memkind._driver.exporter import Handle
block, handle = driver.allocate(Memory.DEVICE, 8192, 1), Handle()
block.write(b"abc")
driver.call("ipc_export", ctypes.byref(handle), block.address)
subprocess.run([sys.executable, "-c", {PRELUDE + child!r}], input=bytes(handle), check=True)
print(bytes(block.read(5000, 3)))
"""
    assert succeeds(PRELUDE + parent, release) == "b'abc'\n"


@pytest.mark.parametrize(
    ("release", "svm", "expected"),
    [
        ("6.3.3", False, f"False {LOCKED}"),
        ("6.3.3", True, f"True {UNKNOWN}"),
        ("5.2.3", True, f"False {LOCKED}"),
    ],
)
def test_with_svm_registered_memory_keeps_its_address(succeeds, release, svm, expected):
    source = """
block, gpu = driver.allocate(Memory.REGISTERED_ALIAS, 64), driver.allocate(Memory.DEVICE, 64)
gpu.write(b"x" * 64)
assert driver.memcpy2d(block.address, 8, gpu.address, 8, 8, 8, 2) == 0 and bytes(block.read()) == b"x" * 64
print(block.address == block.array().ctypes.data, described(block.address)[0])
"""
    assert succeeds(PRELUDE + source, release, svm=svm).strip() == expected


def test_with_svm_registrations_do_not_use_up_host_memory(succeeds):
    source = """
from memkind.emulator import control
driver.allocate(Memory.REGISTERED, 4096, 0)
before = control.host_bytes()
block = driver.allocate(Memory.REGISTERED, 2**20, 0)
print(control.host_bytes() - before)
"""
    assert succeeds(PRELUDE + source, "6.0.2", svm=True) == "0\n"


def test_svm_needs_hmm(emulate):
    with pytest.raises(ValueError, match="svm needs hmm"):
        Machine(svm=True, hmm=False)
    result = emulate("--svm", "--no-hmm", "6.3.3")
    assert (result.returncode, "leave out --no-hmm" in result.stderr) == (2, True)


@pytest.mark.parametrize(("release", "last_digits"), [("6.1.0", "00"), ("6.3.3", "01")])
def test_partitions_share_a_card(succeeds, release, last_digits):
    output = succeeds(PRELUDE + "print(*driver.bus_ids())", release, partitions=True)
    assert output.split() == [f"0000:01:00.{digit}" for digit in last_digits]


@pytest.mark.parametrize(
    ("release", "mapped", "unmapped"),
    [
        ("6.4.3", f"({RESERVED}, block.address, 16384)", f"({RESERVED}, block.address, 16384)"),
        ("7.2.4", f"({MAPPED}, block.address + 100, 8192)", f"({RESERVED}, 0, 16384)"),
    ],
)
def test_virtual_memory_is_described_as_that_releases_rocr_does(succeeds, release, mapped, unmapped):
    source = f"""
with driver.allocate(Memory.VMM_CHUNKS, 16384) as block:
    assert described(block.address + 100) == {mapped}
assert described(block.address + 100) == {unmapped}
"""
    succeeds(PRELUDE + source, release)


def test_uncached_host_memory(succeeds):
    source = """
allocated, registered = driver.allocate(Memory.UNCACHED, 64), driver.allocate(Memory.PAGEABLE, 64)
driver.call("register", registered.address, 64, 0x80000000)  # hipExtHostRegisterUncached
allocated.write(b"x" * 64)
assert driver.memcpy(registered.address, allocated.address, 64, 4) == 0
print(memkind.classify(registered.address).type.name, bytes(registered.read(60)))
"""
    assert succeeds(PRELUDE + source, "7.2.4") == "PINNED b'xxxx'\n"
