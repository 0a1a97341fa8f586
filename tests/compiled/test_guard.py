"""`memkind guard`: whom it reaches, and what it leaves alone."""

import io
import os
import re
import struct
import subprocess
import sys

import emulated
import packages
import pytest
from elftools.elf.elffile import ELFFile
from guard_lines import counts, findings

from compiled.building import EXAMPLES
from memkind.emulator import prepare

RELEASE = "6.0.2"
SHARED = ("-shared", "-fPIC")
# Defines upload(), which copies from an offset in pinned memory and says whether that went right.
PRELUDE = """
import ctypes, os, sys
from memkind._driver import HipDriver, Memory, open_driver
def upload(driver=None, times=1):
    driver = driver or open_driver()
    gpu, pinned = driver.allocate(Memory.DEVICE, 8), driver.allocate(Memory.PINNED, 256)
    pinned.write(bytes(range(256)))
    statuses = {driver.memcpy2d(gpu.address, 4, pinned.address + 20, 16, 4, 2, 4) for _ in range(times)}
    print("right" if statuses == {0} and gpu.read()[0] == 20 else "wrong", flush=True)
"""


def memkind(*arguments, **options):
    command = [sys.executable, "-m", "memkind", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def python(script, release=RELEASE, **options):
    return emulated.run(release, ["-c", PRELUDE + script], guard=True, timeout=120, **options)


def check_mended(*command, caller, times=1, **options):
    """It is wrong as it is, and right under the guard, which names the caller."""
    raw, guarded = (
        emulated.run(RELEASE, command, native=True, guard=on, timeout=120, **options) for on in (0, 1)
    )
    assert (raw.stdout, raw.stderr) == ("wrong\n" * times, "")
    assert (guarded.returncode, guarded.stdout) == (0, "right\n" * times), guarded.stderr
    finding = rf"hipMemcpy2D from \S*/{caller}: DEFAULT_KIND_OFFSET.*WRONG BYTES.*\n"
    lines = rf"memkind guard: correcting {finding}memkind guard: corrected {times} calls? of {finding}"
    assert re.fullmatch(lines, guarded.stderr)


@pytest.mark.parametrize(
    "options",
    [
        "-Wl,-z,lazy",
        "-Wl,-z,now,-z,relro",
        "-fno-plt",
        "-DTHROUGH_POINTER",
        "-DTHROUGH_POINTER -fno-pie -no-pie",
        "-pg",
    ],
)
def test_a_linked_program(build, options, tmp_path):
    program = build("linked", *options.split(), "caller.c", *build.link_hip)
    check_mended(program, caller="linked", cwd=tmp_path)


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ("-Wl,-z,lazy", os.RTLD_LAZY),
        ("-fno-plt", os.RTLD_NOW | os.RTLD_GLOBAL),
        ("-DTHROUGH_POINTER", os.RTLD_NOW | os.RTLD_DEEPBIND),
        ("-DIN_CONSTRUCTOR", os.RTLD_NOW),
    ],
)
def test_a_library_that_is_loaded_later(build, options, flags):
    """The loader finds it only through its own $ORIGIN, which a wrapper of dlopen would lose."""
    build("libcaller.so", *SHARED, options, "caller.c", *build.link_hip)
    loader = build("loader", "loader.c", "-Wl,--enable-new-dtags,-rpath,$ORIGIN")
    times = 1 + ("CONSTRUCTOR" in options)
    check_mended(loader, "libcaller.so", str(flags), caller="libcaller.so", times=times)


def test_an_extension_that_holds_the_gil_and_arrives_after_hip(build):
    library = build("libcaller.so", *SHARED, "-DON_A_THREAD", "caller.c", *build.link_hip)
    assert python(f"upload(); ctypes.PyDLL({str(library)!r}).try_copy()").stdout == "right\nright\n"


def test_hip_get_proc_address():
    script = """
driver, found = open_driver(), ctypes.c_void_p()
driver.lib.hipGetProcAddress(b"hipMemcpy2D", ctypes.byref(found), 700, ctypes.c_uint64(0), None)
copy = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_size_t] * 7)(found.value)
gpu = driver.allocate(Memory.DEVICE, 64).address
print(copy(gpu + 40, 16, gpu, 16, 16, 2, 4))
"""
    result = python(script, "7.2.4")
    assert result.stdout == "1\n"
    assert counts(result.stderr) == [("refused", 1, "hipMemcpy2D", "an overrun")]


def test_hip_python():
    program = emulated.TESTS / "compat" / "inside" / "program.py"
    assert packages.run(packages.HIP_PYTHON_10, RELEASE, [program], guard=True).split() == [
        "hipSuccess",
        "right",
    ]


def test_the_cupy_wheel():
    """Its own compiled calls come through the guard: the last one overruns, and is named."""
    script = """
import cupy, numpy
host = numpy.arange(1000, dtype="u1")
gpu = cupy.asarray(host)
print((gpu.get() == host).all())
try:
    cupy.cuda.runtime.memcpy(gpu.data.ptr, host.ctypes.data, 2**30, 4)
except cupy.cuda.runtime.CUDARuntimeError as error:
    print(error.status)
"""
    result = python(script, packages.CUPY_RELEASE, env=packages.environment(packages.CUPY))
    assert result.stdout == "True\n1\n", result.stderr
    assert counts(result.stderr) == [("refused", 1, "hipMemcpy", "an overrun")]
    assert "cupy_backends" in findings(result.stderr)[0].caller


@pytest.mark.parametrize("shared_hsa", [True, False])
def test_each_call_goes_to_its_own_runtime(shared_hsa):
    second = str(emulated.second_runtime(RELEASE, shared_hsa=shared_hsa))
    script = f"""
drivers = open_driver(), HipDriver(ctypes.CDLL({second!r}), {second!r})
for driver in drivers:
    upload(driver)
drivers[1].memcpy(0, 0, 1, 4)
print(*(driver.clear_error() for driver in drivers))
"""
    assert python(script).stdout == "right\nright\n0 1\n"


def _without_gnu_hash(elf, image):
    """As `--hash-style=sysv` leaves it. This release has both tables."""
    section, debug_tag = elf.get_section_by_name(".dynamic"), 21
    index = [tag["d_tag"] for tag in section.iter_tags()].index("DT_GNU_HASH")
    struct.pack_into("<Q", image, section["sh_offset"] + index * section["sh_entsize"], debug_tag)


def _with_unusable_lazy_import(elf, image):
    """mold's unbound slots work only from the library's own stubs. This release binds lazily."""
    name = elf.get_section_by_name(".dynsym").get_symbol
    calls = elf.get_section_by_name(".rela.plt").iter_relocations()
    slot = next(call for call in calls if name(call["r_info_sym"]).name == "hsa_amd_pointer_info")
    struct.pack_into("<Q", image, next(elf.address_offsets(slot["r_offset"])), 0)


@pytest.mark.parametrize(
    ("release", "relink"), [("6.0.2", _without_gnu_hash), ("5.2.3", _with_unusable_lazy_import)]
)
def test_a_runtime_that_was_linked_another_way(release, relink, tmp_path):
    emulated.require(release)
    library = prepare(release).library
    image = bytearray(library.read_bytes())
    relink(ELFFile(io.BytesIO(image)), image)
    (relinked := tmp_path / library.name).write_bytes(image)
    script = f"""
dlopen = ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_char_p, ctypes.c_int)(("dlopen", ctypes.pythonapi))
driver = HipDriver(ctypes.CDLL("", handle=dlopen({bytes(relinked)!r}, os.RTLD_LAZY)), "")
gpu, host = driver.allocate(Memory.DEVICE, 64), driver.allocate(Memory.PAGEABLE, 64)
print(driver.memcpy(gpu.address, host.address, 64, 4), driver.memcpy(gpu.address, host.address, 65, 4))
"""
    result = python(script, release)
    assert result.stdout == "0 1\n", result.stderr
    assert "refused 1 call of hipMemcpy" in result.stderr


def test_the_users_own_preload_comes_first(build):
    tracer = build("libtracer.so", *SHARED, "tracer.c")
    program = build("linked", "caller.c", *build.link_hip)
    result = emulated.run(RELEASE, [program], native=True, guard=True, env={"LD_PRELOAD": tracer})
    assert result.stdout == "traced 4\nright\n"


def test_children_are_guarded_and_count_for_themselves():
    script = """
import subprocess
subprocess.run([sys.executable, "-c", sys.argv[1] + "upload(times=2)"])
upload(times=3)
if not os.fork():
    os._exit(0)
os.wait()
os._exit(5)
"""
    result = emulated.run(RELEASE, ["-c", PRELUDE + script, PRELUDE], guard=True)
    assert (result.returncode, result.stdout) == (5, "right\nright\n")
    assert re.findall(r"corrected (\d+) calls", result.stderr) == ["2", "3"]


def test_a_failed_spawn_leaves_the_report_to_the_parent():
    script = """
import contextlib, subprocess
upload()
with contextlib.suppress(OSError):
    subprocess.run(["/no/such/program"])
upload()
"""
    assert re.findall(r"corrected (\d+) call", python(script).stderr) == ["2"]


def test_the_commands_and_quiet(build):
    program = build("tile\x1b[2J\nupload", EXAMPLES / "tile_upload.c", *build.link_hip)
    emulated.require(RELEASE)
    emulate = sys.executable, "-m", "memkind", "emulate", RELEASE, program
    raw, loud, quiet = (
        memkind(*emulate[3:]),
        memkind("emulate", "--guard", RELEASE, program),
        memkind("guard", "--quiet", *emulate),
    )
    assert [(each.returncode, each.stdout.split()[-1]) for each in (raw, loud, quiet)] == [
        (1, "WRONG."),
        (0, "right."),
        (0, "right."),
    ]
    assert "/tile?[2J?upload: " in loud.stderr
    assert quiet.stderr == ""


def test_a_closed_pipe_does_not_change_the_status(build):
    program = build("linked", "caller.c", *build.link_hip)
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as closed:
        result = emulated.run(
            RELEASE, [program], native=True, guard=True, capture_output=False, stderr=closed
        )
    assert result.returncode == 0


def test_a_program_without_hip_runs_as_before():
    script = """
        echo "$0 $1"; cat; grep -c -e amdhip -e libstdc /proc/self/maps; grep SigIgn /proc/self/status; exit 7
    """
    command = "sh", "-c", script, "--quiet", "a b"
    before = subprocess.run(command, input="text\n", capture_output=True, text=True)
    after = memkind("guard", *command, input="text\n")
    assert after.stdout.startswith("--quiet a b\ntext\n0\n")
    assert (after.returncode, after.stdout, after.stderr) == (7, before.stdout, "")


@pytest.mark.parametrize("command", ["guard", "emulate 6.0.2", "emulate --guard 6.0.2"])
def test_a_program_with_address_sanitizer(build, command):
    emulated.require(RELEASE)
    program = build("sanitized", "-fsanitize=address", "unlinked.c")
    result = memkind(*command.split(), program, env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"})
    assert (result.returncode, result.stderr) == (0, "")


def test_a_runtime_that_cannot_be_judged_is_named(tmp_path):
    packages.Stub("libamdhip64.so.4", functions=("hipMemcpy",)).build(tmp_path, tmp_path)
    script = f"import ctypes; ctypes.CDLL({str(tmp_path / 'libamdhip64.so.4')!r}).hipMemcpy(0, 0, 0, 0)"
    result = memkind("guard", "--quiet", sys.executable, "-c", script)
    assert result.returncode == 0
    assert "libamdhip64.so.4 are NOT guarded: it lacks hipRuntimeGetVersion" in result.stderr


def test_unloaded_runtimes_do_not_count_towards_the_limit(tmp_path):
    for number in range(5):
        packages.Stub(f"libamdhip64.so.{number}", functions=("hipMemcpy",)).build(tmp_path, tmp_path)
    script = """
import _ctypes, sys
for number in [4] * 9:
    _ctypes.dlclose(_ctypes.dlopen(f"./libamdhip64.so.{number}"))
print("five at once", file=sys.stderr)
for number in range(5):
    _ctypes.dlopen(f"./libamdhip64.so.{number}")
_ctypes.dlopen("libresolv.so.2")
"""
    first, *rest = memkind("guard", sys.executable, "-c", script, cwd=tmp_path).stderr.splitlines()
    assert first == "five at once"
    assert [line.partition(" [")[0] for line in rest] == [
        "memkind guard: calls to ./libamdhip64.so.4 are NOT guarded: "
        "the process has more than four HIP runtimes"
    ]


def test_with_no_gpu_a_copy_gets_hips_own_error():
    script = """
hip = ctypes.CDLL(os.environ["MEMKIND_HIP_LIBRARY"])
print(hip.hipMemcpy(ctypes.create_string_buffer(1), b"a", ctypes.c_size_t(1), 4))
"""
    raw = emulated.run("6.3.3", ["-c", PRELUDE + script], gpus=())
    guarded = python(script, "6.3.3", gpus=())
    assert (guarded.stdout, guarded.stderr) == (raw.stdout, "") == ("100\n", "")
