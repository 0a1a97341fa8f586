"""The command, and the process that it starts."""

import os
import shutil
import subprocess
import sys

import emulated
import pytest

from memkind.emulator import NOT_MODELLED_STATUS, RELEASES, EmulatorError, Machine, cache, prepare

RELEASE = "6.0.2"
WITH_OWN_GLIBC = "5.7.1"
HIP_VERSION = """\
import ctypes
version = ctypes.c_int()
ctypes.CDLL("libamdhip64.so").hipRuntimeGetVersion(ctypes.byref(version))
print(version.value // 100_000, flush=True)
"""


@pytest.fixture
def library():
    emulated.require(RELEASE)
    return prepare(RELEASE).library


def test_options_arguments_and_status_pass_through(emulate, library):
    source = (
        "import sys; from memkind.emulator import control; print(control.machine(), sys.argv[1:]); exit(7)"
    )
    flags = ["--gpus", "3", "--no-peer-access", "--no-hmm", "--xnack", "--large-bar", "--hold", "--trace"]
    result = emulate(*flags, RELEASE, "-c", source, "--list", "two words")
    machine = Machine(("gfx90a",) * 3, False, False, True, True, True, True)
    assert (result.returncode, result.stdout) == (7, f"{machine} ['--list', 'two words']\n")


def test_trace_logs_transfers(program):
    result = program(
        "gpu = agents()[1]; own = hsa_allocate(gpu, 64); dma(gpu, own, own + 32, 24)", trace=True
    )
    assert "GPU 0: DMA of 24 x 1 x 1 bytes" in result.stderr


def test_list_shows_what_is_cached(emulate, library, tmp_path):
    lines = emulate("--list").stdout.splitlines()
    assert tuple(line.split()[0] for line in lines[: len(RELEASES)]) == RELEASES
    assert lines[RELEASES.index(RELEASE)].split() == [RELEASE, "conda-forge", "cached"]
    empty = emulate("--list", env={**os.environ, "MEMKIND_CACHE_DIR": str(tmp_path)})
    assert empty.stdout.count("not fetched") == len(RELEASES)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give a RELEASE"),
        (["9.9.9"], "Give one of 5.2.3, "),
        (["--gpus", "mi250", RELEASE], "like gfx90a"),
        (["--gpus", "99", RELEASE], "at most 16"),
        ([__file__], "not a shared library"),
        ([os.path.dirname(__file__)], "has no libamdhip64.so"),
    ],
)
def test_bad_arguments_are_explained(emulate, arguments, message):
    result = emulate(*arguments)
    assert result.returncode == 2
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def test_children_are_emulated_in_the_same_environment(tmp_path):
    script = tmp_path / "parent.py"
    script.write_text(f"""\
import multiprocessing, subprocess, sys
if __name__ == "__main__":
    subprocess.run([sys.executable, "-I", "-c", "import numpy\\n" + {HIP_VERSION!r}], check=True)
    child = multiprocessing.get_context("spawn").Process(target=exec, args=({HIP_VERSION!r}, {{}}))
    child.start()
    child.join()
    subprocess.run(["sh", "-c", "echo other programs still run"], check=True)
    print(sys.prefix)
""")
    result = emulated.run(WITH_OWN_GLIBC, [script])
    assert result.stdout.splitlines() == ["507", "507", "other programs still run", sys.prefix], result.stderr


@pytest.mark.parametrize(
    ("outer", "inner", "version"), [(WITH_OWN_GLIBC, RELEASE, 600), (RELEASE, WITH_OWN_GLIBC, 507)]
)
def test_the_emulator_starts_from_an_emulated_process(outer, inner, version):
    emulated.require(inner)
    result = emulated.run(outer, ["-m", "memkind", "emulate", inner, "-c", HIP_VERSION])
    assert result.stdout == f"{version}\n", result.stderr


def test_a_native_program_runs_and_finds_the_callers_libraries(tmp_path):
    emulated.require(WITH_OWN_GLIBC)
    launch = prepare(WITH_OWN_GLIBC, Machine(("gfx90a",) * 3))
    (tmp_path / "extra.c").write_text("int extra(void) { return 40; }")
    (tmp_path / "main.c").write_text(
        "int extra(void), hipGetDeviceCount(int*);"
        "int main(void) { int gpus = 0; hipGetDeviceCount(&gpus); return extra() + gpus; }"
    )
    subprocess.run(["cc", "-shared", "-fPIC", "extra.c", "-o", "libextra.so"], cwd=tmp_path, check=True)
    link = ["-L.", "-lextra", launch.library, "-Wl,--allow-shlib-undefined"]
    subprocess.run(["cc", "main.c", *link, "-o", "main"], cwd=tmp_path, check=True, capture_output=True)
    environment = {**launch.env, "LD_LIBRARY_PATH": str(tmp_path)}
    assert subprocess.run([*launch.native, tmp_path / "main"], env=environment).returncode == 43


def test_an_install_is_found_by_its_folder_or_its_library(library, monkeypatch):
    monkeypatch.chdir(library.parents[1])
    for path in (".", "lib", library):
        launch = prepare(path)
        assert launch.library == library
        assert launch.env["MEMKIND_HIP_LIBRARY"] == str(library)
        assert launch.env["MEMKIND_EMULATED_RELEASE"] == os.path.abspath(path)


@pytest.fixture
def newer_release(library, tmp_path, monkeypatch):
    """Makes an install, in an awkward folder, whose runtime imports one HSA call by an unknown name."""
    monkeypatch.setenv("MEMKIND_CACHE_DIR", str(tmp_path / "a user's cache"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(library.parent))

    def make(call):
        folder = tmp_path / "new rocm" / "lib"
        folder.mkdir(parents=True, exist_ok=True)
        renamed = library.read_bytes().replace(f"{call}\0".encode(), f"{call[:-1]}X\0".encode())
        (folder / "libamdhip64.so.9").write_bytes(renamed)
        return folder.parent

    return make


def test_an_unknown_hsa_call_matters_only_when_it_is_made(emulate, newer_release):
    assert emulate(newer_release("hsa_amd_image_create"), "-c", HIP_VERSION).stdout == "600\n"
    result = emulate(newer_release("hsa_iterate_agents"), "-c", HIP_VERSION)
    assert result.returncode == NOT_MODELLED_STATUS
    assert "not modelled: the HSA call hsa_iterate_agentX" in result.stderr


def test_without_a_compiler_the_unknown_calls_are_named(newer_release, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.raises(EmulatorError, match=r"hsa_amd_image_creatX.*Install a C compiler"):
        prepare(newer_release("hsa_amd_image_create"))


def test_a_truncated_library_is_explained(library, tmp_path):
    os.truncate(shutil.copy(library, tmp_path), 100)
    with pytest.raises(EmulatorError, match="is damaged"):
        prepare(tmp_path)


def test_a_run_leaves_nothing_in_home_or_temporary_folders(succeeds, tmp_path):
    """ROCm 7's compiler keeps a cache of its own."""
    folders = {
        "HOME": tmp_path,
        "TMPDIR": tmp_path,
        "XDG_CACHE_HOME": None,
        "MEMKIND_CACHE_DIR": cache.root(),
    }
    succeeds("hip.hipMemset(device(PAGE), 0, PAGE)", "7.2.4", env=folders)
    assert list(tmp_path.iterdir()) == []
