"""Which runtime memkind binds to, and when."""

import textwrap

import emulated
import pytest

import memkind
from memkind._core.runtimes import loader
from memkind.emulator import prepare

RELEASE = "6.0.2"
UNSET = dict.fromkeys(["MEMKIND_HIP_LIBRARY", "ROCM_PATH", "HIP_PATH", "CONDA_PREFIX"])


@pytest.fixture
def library():
    emulated.require(RELEASE)
    return prepare(RELEASE).library


@pytest.fixture
def other():
    return emulated.second_runtime(RELEASE, shared_hsa=True)


def output(code, **env):
    prelude = "import ctypes, os, numpy as np, memkind\n"
    result = emulated.run(RELEASE, ["-c", prelude + textwrap.dedent(code)], env=UNSET | env)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


def install(library, root):
    (root / "lib").mkdir(parents=True)
    (root / "lib" / "libamdhip64.so.6").symlink_to(library)
    return str(root / "lib" / "libamdhip64.so.6")


def test_the_loaded_runtime_beats_the_variable(library, other):
    code = f"ctypes.CDLL('{other}'); print(memkind.runtime().path, open('/proc/self/maps').read())"
    path, *maps = output(code, MEMKIND_HIP_LIBRARY=library)
    assert path == str(other)
    assert str(library.resolve()) not in maps


def test_the_order_of_installed_runtimes(other, tmp_path):
    places = {"PYTHONPATH": "_rocm_sdk_core", "ROCM_PATH": "", "HIP_PATH": "", "CONDA_PREFIX": ""}
    paths = {name: install(other, tmp_path / name / folder) for name, folder in places.items()}
    env = {"MEMKIND_HIP_LIBRARY": other} | {name: tmp_path / name for name in places}
    for name, path in ({"MEMKIND_HIP_LIBRARY": str(other)} | paths).items():
        assert output("print(memkind.runtime().path)", **env) == [path]
        del env[name]


def test_a_bad_variable_is_an_error_and_not_a_fallback(library, tmp_path):
    code = """
        try:
            memkind.copy(np.zeros(1), 4096, nbytes=1)
        except memkind.NoRuntimeError as error:
            print(error)
    """
    assert f"MEMKIND_HIP_LIBRARY={tmp_path}" in output(code, MEMKIND_HIP_LIBRARY=tmp_path)


def test_the_error_lists_where_it_looked(monkeypatch, tmp_path):
    monkeypatch.delenv("MEMKIND_HIP_LIBRARY", raising=False)
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    monkeypatch.setattr(loader, "loaded_runtimes", list)
    monkeypatch.setattr(loader, "HIP_NAME", "libabsent.so")
    monkeypatch.setattr(loader, "CUDA_NAME", "libabsent_too.so")
    with pytest.raises(memkind.NoRuntimeError) as raised:
        loader.find_runtime()
    for place in (f"{tmp_path}/lib/libabsent.so", "/opt/rocm/lib/", "libabsent.so.6", "libabsent_too.so"):
        assert place in str(raised.value)


def test_a_runtime_that_arrives_after_host_copies_is_found(library):
    assert output(f"""
        memkind.copy(np.zeros(4), np.ones(4))
        hip, address = ctypes.CDLL("{library}"), ctypes.c_void_p()
        hip.hipHostMalloc(ctypes.byref(address), 64, 0)
        print(memkind.classify((ctypes.c_char * 64).from_address(address.value)).type.name)
    """) == ["PINNED"]


def test_host_copies_do_not_initialise_a_loaded_runtime(library):
    assert output(f"""
        hip = ctypes.CDLL("{library}")
        memkind.copy(np.zeros(4), np.ones(4), stream=0)
        print(hip.hsa_system_get_info(0, ctypes.byref(ctypes.c_int())) == 0)
        memkind.runtime()
        print(hip.hsa_system_get_info(0, ctypes.byref(ctypes.c_int())) == 0)
    """) == ["False", "True"]


def test_a_child_forked_after_staged_copies_can_copy_host_arrays(library):
    code = """
        from memkind._driver import Memory, open_driver
        device, src = open_driver().allocate(Memory.DEVICE, 8 << 20), np.arange(1 << 20)
        memkind.copy(device.address, src, nbytes=src.nbytes)
        memkind.copy(device.address, device.address + 8, nbytes=8, blocking=False)
        child, dst = os.fork(), np.zeros_like(src)
        memkind.copy(dst, src)
        memkind.synchronize()
        memkind.release_staging()
        right = np.array_equal(dst, src)
        print(right, os.waitpid(child, 0)[1]) if child else os._exit(not right)
    """
    assert output(code, MEMKIND_HIP_LIBRARY=library) == ["True", "0"]


def test_the_fuzzer_passes_over_a_runtime_with_no_gpu_unless_it_is_named(library):
    """As on an NVIDIA machine that also has a libamdhip64."""
    second = emulated.second_runtime(RELEASE, shared_hsa=False)
    code = f"""
        from memkind._driver import DriverError, open_driver
        os.environ["HIP_VISIBLE_DEVICES"] = "-1"
        ctypes.CDLL("{library}").hipInit(0)
        del os.environ["HIP_VISIBLE_DEVICES"]
        ctypes.CDLL("{second}")
        try:
            print(open_driver().path)
        except DriverError:
            print("refused")
    """
    assert output(code) == [str(second)]
    assert output(code, MEMKIND_HIP_LIBRARY=library) == ["refused"]


def test_threads_whose_first_calls_coincide_all_find_the_runtime():
    """Each child starts with no runtime known. A thread must ask again if another's scan found one."""
    program = """if True:
        import ctypes, os, sys, threading
        import memkind, numpy
        from concurrent.futures import ThreadPoolExecutor

        def trial():
            hip, host = ctypes.CDLL(os.environ["MEMKIND_HIP_LIBRARY"]), numpy.zeros(4096, "u1")
            assert hip.hipHostRegister(ctypes.c_void_p(host.ctypes.data), ctypes.c_size_t(4096), 0) == 0
            barrier = threading.Barrier(8)
            first_call = lambda _: (barrier.wait(), memkind.classify(host).type.name)[1]
            return set(ThreadPoolExecutor(8).map(first_call, range(8)))

        for _ in range(40):
            if not os.fork():
                os._exit(trial() != {"PINNED"})
            print(os.wait()[1])
    """
    result = emulated.run(emulated.quickest(), ["-c", program])
    assert result.stdout.split() == ["0"] * 40, result.stderr
