"""CUDA's contexts: a user's own, green ones, and ones that end. Each test has a process of its own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]
PRELUDE = """
import contextlib, ctypes, numpy as np, memkind
from memkind._driver import Memory, open_driver
from mirrors import Mirror, copy_tile
driver = open_driver()
def call(name, *arguments):
    words = [ctypes.c_void_p(value) if isinstance(value, int) else value for value in arguments]
    assert getattr(driver.lib, name)(*words) == 0, name
def new(name, *arguments):
    result = ctypes.c_size_t()
    call(name, ctypes.byref(result), *arguments)
    return result.value
def download(address):
    host = np.empty(1 << 20, np.uint8)
    memkind.copy(host, address, nbytes=host.nbytes)
    return host
rows = np.ones((65536, 4), np.uint8)
def reverse(dst, src, **options):
    memkind.copy(memkind.View(dst, (999,), (1,), 1), memkind.View(src + 998, (999,), (-1,), 1), **options)
"""
PROGRAMS = {
    "destroyed with staging memory and events": """
        for _ in range(4):
            context = new("cuCtxCreate_v2", 0, 0)
            device, others = new("cuMemAlloc_v2", 1 << 20), [new("cuMemAlloc_v2", 8 << 20) for _ in range(3)]
            for other in others:
                call("cuMemsetD8_v2", other, 0, 8 << 20)
            memkind.copy(memkind.View(device, rows.shape, (16, 1), 1), rows)
            assert download(device)[::16].all() and not any(download(other).any() for other in others)
            memkind.copy(device, others[0], nbytes=64, blocking=False)
            block = memkind.pinned(np.zeros(4096))
            block.__enter__()
            call("cuCtxDestroy_v2", context)
            block.__exit__(None, None, None)
        memkind.release_staging()
    """,
    "another one's memory, which a kernel cannot reach": """
        driver.set_device(0)
        pattern, stream = np.arange(1 << 20).astype(np.uint8), new("cuStreamCreate", 1)
        context = new("cuCtxCreate_v2", 0, 0)
        device = new("cuMemAlloc_v2", 1 << 20)
        memkind.copy(device, pattern, nbytes=pattern.nbytes)
        reverse(device + 2000, device, stream=stream)
        assert (download(device)[2000:2999] == pattern[998::-1]).all()
    """,
    "a read-only registration, on which a kernel would fault": """
        driver.set_device(0)
        device, host, read_only = new("cuMemAlloc_v2", 1 << 20), np.zeros(1 << 20, np.uint8), 8
        if not driver.lib.cuMemHostRegister_v2(host.ctypes, ctypes.c_size_t(host.nbytes), read_only):
            with contextlib.suppress(memkind.MemkindError):
                reverse(host.ctypes.data, device)
        call("cuCtxSynchronize")
    """,
    "the pointer's own, which is not current": """
        context = new("cuCtxCreate_v2", 0, 0)
        device = new("cuMemAlloc_v2", 1 << 20)
        for value, current in enumerate([0, new("cuDevicePrimaryCtxRetain", 0)], 1):
            call("cuCtxSetCurrent", context)
            call("cuLaunchHostFunc", 0, ctypes.CDLL(None).usleep, 300_000)
            call("cuMemsetD8Async", device, value, 1 << 20, 0)
            call("cuCtxSetCurrent", current)
            assert set(download(device)) == {value}
            assert new("cuCtxGetCurrent") == current
    """,
    "green": """
        dst, src = Mirror(driver.allocate(Memory.DEVICE, 4096)), Mirror(driver.allocate(Memory.PINNED, 4096))
        resource, primary = (ctypes.c_char * 1024)(), new("cuCtxGetCurrent")
        call("cuDeviceGetDevResource", 0, resource, 1)
        green = new("cuGreenCtxCreate", new("cuDevResourceGenerateDesc", resource, 1), 0, 1)
        stream = new("cuGreenCtxStreamCreate", green, 1, 0)
        copy_tile(dst, src, stream=stream, blocking=False)
        reverse(dst.address + 1000, src.address, stream=stream)
        call("cuCtxSetCurrent", new("cuCtxFromGreenCtx", green))
        reverse(dst.address + 1000, src.address)
        dst.expected[1000:1999] = src.expected[998::-1]
        copy_tile(dst, src, offset=2000, blocking=False)
        memkind.synchronize()
        call("cuCtxSetCurrent", primary)
        call("cuStreamDestroy_v2", stream)
        call("cuGreenCtxDestroy", green)
        copy_tile(dst, src, offset=3000, blocking=False)
        memkind.synchronize()
        assert dst.is_right()
    """,
}


@pytest.fixture(autouse=True)
def _on_cuda(driver):
    if driver.platform != "cuda":
        pytest.skip("needs CUDA")


def run(*arguments):
    path = os.pathsep.join(filter(None, [str(TESTS), os.environ.get("PYTHONPATH")]))
    subprocess.run([sys.executable, *arguments], env=os.environ | {"PYTHONPATH": path}, check=True)


@pytest.mark.parametrize("context", PROGRAMS)
def test_a_context(driver, context):
    if context == "green" and driver.version < (12, 5):
        pytest.skip("green contexts have streams from CUDA 12.5")
    run("-c", PRELUDE + textwrap.dedent(PROGRAMS[context]))


def test_every_call_interleaved():
    """tests/test_lifecycle.py runs this on the emulated releases."""
    run(TESTS / "programs" / "stateful.py")
