"""What memkind does to its process: imports, threads, fork and exit."""

import os
import subprocess
import sys
import textwrap

import pytest

PRELUDE = """
import contextlib, os, sys, pathlib, time, numpy as np, memkind
def threads():
    return [p.read_text() for p in pathlib.Path("/proc/self/task").glob("*/comm")].count("memkind-pack\\n")
def threads_once_joined():  # a joined thread lingers in /proc, and one that was not joined stays
    for _ in range(2000):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if not threads():
                break
        time.sleep(0.01)
    return threads()
def big_copy():
    dst, src = np.zeros(1 << 20), np.arange(2 << 20, dtype=float)[::2]
    memkind.copy(dst, src)
    assert np.array_equal(dst, src)
"""
two_cpus = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")


def output(code):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=60).stdout.split()


def test_host_copies_load_no_runtime_and_import_no_library():
    assert output("""
        big_copy()
        host = np.zeros(2)
        memkind.copy(memkind.View(host.ctypes.data, (2,), (8,), 8), np.ones(2))
        assert host.all()
        print(memkind.classify(np.zeros(1)).type.name)
        print(*(name for name in ("amdhip", "libcuda") if name in open("/proc/self/maps").read()))
        print(*{"cupy", "torch", "jax", "numba", "hip", "hypothesis", "rich"} & set(sys.modules))
        print(*{name.split(".")[1] for name in sys.modules if name[:8] == "memkind."} - {"_core", "_quirks"})
    """) == ["PAGEABLE"]


@two_cpus
def test_threads_follow_the_size_the_settings_and_the_affinity():
    assert output("""
        memkind.configure(threads=2)
        memkind.copy(np.zeros(1000), np.ones(1000)); print(threads())
        big_copy(); print(threads())
        memkind.configure(threads=1)
        big_copy(); print(threads_once_joined())
        memkind.configure(threads=64)
        big_copy(); print(threads() == min(64, len(os.sched_getaffinity(0))) - 1)
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        big_copy(); print(threads_once_joined())
    """) == ["0", "1", "0", "True", "0"]


@two_cpus
def test_a_new_affinity_is_seen_while_the_threads_still_spin():
    assert (
        output("""
        dst, src, cpus = np.zeros(1 << 17), np.ones(1 << 17), sorted(os.sched_getaffinity(0))
        for cpu in cpus[:2] * 10:
            os.sched_setaffinity(0, cpus)
            for _ in range(20):
                memkind.copy(dst, src)
            os.sched_setaffinity(0, [cpu])
            memkind.copy(dst, src)
            print(threads_once_joined())
    """)
        == ["0"] * 20
    )


@two_cpus
def test_a_forked_child_starts_its_own_threads():
    assert output("""
        memkind.configure(threads=2)
        big_copy()
        if child := os.fork():
            print(os.waitpid(child, 0)[1])
            big_copy()
        else:
            big_copy(); print(threads(), flush=True)
    """) == ["1", "0"]


def test_the_interpreter_exits_while_a_daemon_thread_copies():
    assert output("""
        import threading
        def forever():
            while True:
                big_copy()
        threading.Thread(target=forever, daemon=True).start()
        time.sleep(0.1); print("leaving")
    """) == ["leaving"]


def test_the_raw_driver_keeps_its_old_names():
    assert output("""
        from memkind.fuzz.driver.hip import HipDriver
        from memkind.fuzz.driver import Driver, memory
        print(issubclass(HipDriver, Driver), memory.Memory is memkind.fuzz.Memory)
    """) == ["True", "True"]


def test_the_fuzzers_public_imports_survive_its_folders():
    assert output("""
        from memkind.fuzz import strategies
        from memkind.fuzz.batches import Batch
        from memkind.fuzz.cases import Copy, Variant
        from memkind.fuzz.oracle import Symptom, check
        from memkind.fuzz.subjects import load_subject
        print(all(one is getattr(memkind.fuzz, one.__name__) for one in (Batch, Copy, Symptom, check)))
    """) == ["True"]
