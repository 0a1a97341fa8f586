"""memkind.h, as a C, C++ or Cython library uses it."""

import itertools
import subprocess
import sys
import sysconfig

import emulated
import pytest

import memkind
from compiled.building import EXAMPLES, PROGRAMS, amd_headers
from memkind import MemoryType
from memkind._quirks import quirks_for
from memkind.emulator import RELEASES, prepare

VERSIONS = [*itertools.product((5, 6), range(10)), *((7, minor) for minor in range(20)), (12, 0)]
SANITIZED = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-static-libasan", "-O1")


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def native(release, *command, **options):
    result = emulated.run(release, command, native=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def compiled_table(build):
    """The names that the C code knows, and by version its quirks and its reading of each memory type."""
    program = build("quirks", "quirks.c")
    names, *lines = output(program, *(str(100 * major + minor) for major, minor in VERSIONS)).split("\n")
    rows = zip(VERSIONS, lines[::2], lines[1::2], strict=True)
    return set(names.split()), {
        version: (set(quirks.split()), types.split()) for version, quirks, types in rows
    }


def test_the_version_ranges_are_the_quirk_tables(compiled_table):
    names, by_version = compiled_table
    assert names == set().union(*(quirks for quirks, _ in by_version.values()))
    for version, (quirks, _) in by_version.items():
        assert quirks == names & {quirk.name for quirk in quirks_for(version)}, version


@pytest.mark.parametrize(
    ("version", "number", "is_managed", "expected"),
    [
        ((5, 3), 0, False, MemoryType.PINNED),
        ((5, 4), 1, False, MemoryType.DEVICE),
        ((5, 6), 0, True, MemoryType.MANAGED),
        ((5, 7), 0, True, MemoryType.MANAGED),  # 5.7.0 and 5.7.1 have one version number, and differ here
        ((5, 7), 4, True, MemoryType.MANAGED),
        ((6, 0), 0, False, MemoryType.PAGEABLE),
        ((6, 0), 1, False, MemoryType.PINNED),
        ((7, 15), 2, False, MemoryType.DEVICE),
        ((12, 0), 3, True, MemoryType.MANAGED),
        ((5, 7), 2, False, None),
        ((6, 0), 4, False, None),
        ((7, 2), 11, True, None),
    ],
)
def test_memory_types(compiled_table, version, number, is_managed, expected):
    _, types = compiled_table[1][version]
    assert int(types[number].split(",")[is_managed]) == (expected.value if expected else -1)


@pytest.fixture(scope="module")
def boxes(build):
    return build("boxes", *SANITIZED, "boxes.c", "errors.c", "fills.c", *build.link_hip)


@pytest.mark.parametrize("release", RELEASES)
def test_one_sanitized_binary_is_right_on_every_release(boxes, release):
    """The runtimes leak at exit, mix new with free, and replace the signal stack."""
    options = "detect_leaks=0:alloc_dealloc_mismatch=0:new_delete_type_mismatch=0:use_sigaltstack=0"
    assert native(release, boxes, env={"ASAN_OPTIONS": options}) == "right\n"


def test_it_loads_no_runtime_and_finds_one_that_arrives_later(build):
    program = build("unlinked", "-O2", "unlinked.c")
    assert native("6.0.2", program) == "3\n3\n\n"
    assert native("6.0.2", program, prepare("6.0.2").library) == "3\n0\nabc\n"


def test_lacpy_with_amds_headers(build):
    program = build("lacpy", "-O2", *amd_headers(), EXAMPLES / "lacpy.cpp", *build.link_hip, cpp=True)
    for release in ("5.7.1", "6.0.2", "6.3.3"):
        assert native(release, program) == "pinned: right\nmanaged: right\n"


def test_it_follows_the_per_thread_default_stream(build):
    emulated.require("5.7.1")
    hip = prepare("5.7.1").library, "-Wl,--allow-shlib-undefined"
    options = "-DHIP_API_PER_THREAD_DEFAULT_STREAM", *amd_headers()
    assert native("5.7.1", build("per_thread", *options, "per_thread.cpp", *hip, cpp=True)) == "1\n"


USE_EXTENSION = """
import extension
from memkind._driver import Memory, open_driver
gpu, pinned = (open_driver().allocate(memory, 256) for memory in (Memory.DEVICE, Memory.PINNED))
pinned.write(bytes(range(256)))
print(extension.upload(gpu.address, pinned.address + 20), *gpu.read(0, 8))
"""


def test_a_cython_extension_copies_without_the_gil(build):
    source = build.folder / "extension.c"
    cython = sys.executable, "-m", "cython", "-3", f"-I{memkind.get_include()}"
    output(*cython, PROGRAMS / "extension.pyx", "-o", source)
    build("extension.so", "-w", "-shared", "-fPIC", f"-I{sysconfig.get_path('include')}", source)
    result = emulated.run("6.0.2", ["-c", USE_EXTENSION], env={"PYTHONPATH": build.folder}, timeout=60)
    assert result.stdout == "0 20 21 22 23 36 37 38 39\n", result.stderr


def preprocessed(text, *options):
    command = ["cc", "-E", "-P", f"-I{memkind.get_include()}", *options, "-"]
    return subprocess.run(command, input=f"#include <memkind.h>\n{text}", capture_output=True, text=True)


def test_it_has_the_packages_version():
    number = int(preprocessed("MEMKIND_VERSION").stdout.split()[-1])
    assert f"{number // 10000}.{number // 100 % 100}.{number % 100}" == memkind.__version__


@pytest.mark.parametrize("platform", ["NVIDIA", "NVCC", "AMD"])
def test_it_refuses_hips_nvidia_platform(platform):
    result = preprocessed("", f"-D__HIP_PLATFORM_{platform}__")
    assert (result.returncode != 0) == ("NVIDIA platform" in result.stderr) == (platform != "AMD")


def test_the_command_prints_the_compiler_flag():
    assert output(sys.executable, "-m", "memkind", "--includes") == f"-I{memkind.get_include()}\n"
