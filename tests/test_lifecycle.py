"""Forks, resets and the interpreter's exit, each in an emulated process of its own."""

import itertools
import textwrap

import emulated
import pytest

from memkind.emulator import RELEASES

RELEASE = "6.0.2"
RAW = """
import ctypes, os, sys
hip = ctypes.CDLL(os.environ["MEMKIND_HIP_LIBRARY"])
def malloc(nbytes):
    address = ctypes.c_void_p()
    assert hip.hipMalloc(ctypes.byref(address), ctypes.c_size_t(nbytes)) == 0
    return address.value
"""
IMPORTS = "import numpy as np, pytest, memkind\n"


def run(*parts, release=RELEASE, **options):
    result = emulated.run(release, ["-c", RAW + "".join(map(textwrap.dedent, parts))], timeout=120, **options)
    assert result.returncode == 0, result.stdout + result.stderr[-4000:]
    return result


@pytest.mark.parametrize(("release", "gpus"), [*zip(RELEASES, itertools.cycle([2, 1])), (RELEASES[-1], 1)])
def test_every_call_interleaved(release, gpus):
    program = emulated.TESTS / "programs" / "stateful.py"
    result = emulated.run(release, ["-X", "faulthandler", program], gpus=("gfx90a",) * gpus, timeout=300)
    assert (result.returncode, result.stdout) == (0, "1 runs held\n"), result.stderr[-8000:]


def test_a_fill_without_kernels_outlives_a_lack_of_memory_and_a_reset():
    """Its table is made at the first use, which may be under capture."""
    program = """
        from memkind._driver import open_driver
        from memkind.emulator import control
        driver = open_driver()
        for value in (b"abc", b"def"):
            dst = memkind.View(malloc(300), (100,), None, 3)
            with driver.stream() as stream:
                with control.fail_allocations("host", count=1) as refused:
                    memkind.fill(dst, value[::-1], stream=stream)
                assert (refused.count, control.read(dst.address, 300)) == (1, value[::-1] * 100)
                with driver.capture(stream) as graph:
                    memkind.fill(dst, value, stream=stream, blocking=False)
                graph.launch(stream)
            assert control.read(dst.address, 300) == value * 100
            graph.destroy()
            resets.reset(driver)
    """
    imports = f"sys.path.append({str(emulated.TESTS)!r}); import resets\n{IMPORTS}"
    run(imports, program, gpus=("gfx90a",), env={"MEMKIND_KERNELS": 0})


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", IMPORTS),
        (IMPORTS, ""),
        (
            IMPORTS + "held = np.ones(4096, np.uint8); block = memkind.pinned(held); block.__enter__()\n"
            "memkind.copy(device, np.ones(512), nbytes=4096)\n"
            "memkind.copy(device, held, nbytes=8, blocking=False)\n",
            "block.__exit__(None, None, None)\n",
        ),
    ],
    ids=["imported in the child", "imported but unused", "in use"],
)
def test_a_forked_child_never_calls_its_parents_runtime(before, after):
    """The runtime logs each call. A call from the child hangs only now and then."""
    fork = """
        if child := os.fork():
            os._exit(os.waitpid(child, 0)[1] != 0)
        os.write(2, b"forked")
    """
    child = """
        dst, src = np.zeros(1 << 17), np.ones(1 << 17)
        memkind.copy(dst, src, stream=0)
        memkind.copy(dst.ctypes.data, src.ctypes.data, nbytes=8)
        assert dst.all() and memkind.classify(device).type is memkind.MemoryType.PAGEABLE
        with pytest.raises(memkind.InvalidCopyError, match="neither GPU memory"):
            memkind.copy(device, src, nbytes=8)
        for call in (memkind.pinned(src).__enter__, lambda: memkind.device_address(src)):
            with pytest.raises(memkind.NoRuntimeError, match="was forked"):
                call()
        memkind.synchronize(), memkind.release_staging()
        os._exit(0)
    """
    variables = {"AMD_LOG_LEVEL": 3, "OPENBLAS_NUM_THREADS": 1}
    log = run("device = malloc(4096)\n", before, fork, after, child, env=variables).stderr
    parent_log, _, child_log = log.partition("forked")
    assert "hipMalloc" in parent_log
    assert "hip" not in child_log


@pytest.mark.parametrize("imported", ["before the fork", "after the start"])
def test_a_child_may_start_a_runtime_that_its_parent_only_loaded(imported):
    fork = """
        if child := os.fork():
            os._exit(os.waitpid(child, 0)[1] != 0)
        device = malloc(64)
    """
    parts = (IMPORTS, fork) if imported == "before the fork" else (fork, IMPORTS)
    assert run(*parts, "print(memkind.classify(device).type.name)").stdout == "DEVICE\n"


@pytest.mark.parametrize("keeper", ["globals()", "vars(sys)"], ids=["early", "after modules are emptied"])
def test_a_finalizer_may_copy_at_exit(keeper):
    program = f"""
        class Checkpoint:
            def __init__(self):
                self.device, self.src, self.dst = malloc(4096), np.ones(512), np.zeros(1024)
                self.copy, self.write = memkind.copy, os.write
                memkind.classify(self.device)
                self.view = memkind.View(self.device, (512,), (8,), 8)
            def __del__(self):
                self.copy(self.view, self.src)
                self.copy(self.dst[::2], self.view)
                self.copy(self.dst[1:], self.dst[:-1])
                self.write(1, b"%d" % self.dst.tolist().count(1))
        {keeper}["checkpoint"] = Checkpoint()
    """
    assert run(IMPORTS, program).stdout == "513"


@pytest.mark.parametrize("gpus", [1, 2])
@pytest.mark.parametrize("release", RELEASES)
def test_memory_from_before_a_reset_is_not_used_after_it(release, gpus):
    program = """
        from memkind.emulator import control
        rows = np.ones((65536, 4), np.uint8)
        for _ in range(2):
            device, others = malloc(1 << 20), [malloc(8 << 20) for _ in range(3)]
            for other in others:
                control.write(other, bytes(8 << 20))
            memkind.copy(memkind.View(device, rows.shape, (16, 1), 1), rows)
            assert control.read(device, 1 << 20)[::16] == b"\\1" * 65536
            assert [control.read(other, 8 << 20).count(1) for other in others] == [0, 0, 0]
            memkind.copy(device, others[0], nbytes=64, blocking=False)
            assert hip.hipDeviceSynchronize() == hip.hipDeviceReset() == 0
        memkind.synchronize(), memkind.release_staging()
        assert hip.hipGetLastError() == 0
    """
    run(IMPORTS, program, release=release, gpus=("gfx90a",) * gpus)


def test_a_collection_during_the_first_scan_does_not_double_the_runtime():
    program = """
        import gc, warnings
        warnings.simplefilter("error")
        device, types = malloc(64), []
        gc.callbacks.append(lambda *_: types.append(memkind.classify(device).type.name))
        gc.set_threshold(1)
        memkind.classify(device), memkind.classify(np.zeros(1)), gc.collect()
        gc.callbacks.clear()
        print(*set(types))
    """
    result = run(IMPORTS, program)
    assert (result.stdout, result.stderr) == ("DEVICE\n", "")
