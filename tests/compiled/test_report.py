"""What the guard says, when and where it says it, and its modes."""

import os
import signal
import socket
import sys

import emulated
import pytest
from guard_lines import counts, faults, findings

from compiled.test_guard import PRELUDE, RELEASE, memkind, python

FAULT = "DEFAULT_KIND_OFFSET"
# A strided upload from a pageable buffer that is reused at once, as BLAS libraries' callers do.
REUSED_SOURCE = """
from memkind.emulator import control
driver = open_driver()
gpu, host = driver.allocate(Memory.DEVICE, 8), driver.allocate(Memory.PAGEABLE, 256)
host.write(bytes(range(256)))
with driver.stream() as stream, control.held():
    driver.memcpy2d(gpu.address, 4, host.address + 20, 16, 4, 2, 1, stream)
    host.write(bytes(256))
print("right" if gpu.read()[0] == 20 else "wrong")
"""


def settings(**values):
    return {f"MEMKIND_GUARD_{name}": value for name, value in values.items()}


def test_a_finding_survives_a_kill():
    result = python("upload(times=2); os.kill(os.getpid(), 9)")
    assert result.returncode == -signal.SIGKILL
    assert [(*line[:3], line.fault) for line in findings(result.stderr)] == [
        ("correcting", None, "hipMemcpy2D", FAULT)
    ]


def test_a_fault_that_needs_a_wait_is_named_or_closed():
    default, strict = (python(REUSED_SOURCE, "7.2.4", env=settings(MODE=mode)) for mode in ("", "strict"))
    assert (default.stdout, strict.stdout) == ("wrong\n", "right\n")
    assert counts(default.stderr) == [("LEFT", 1, "hipMemcpy2DAsync", "PAGEABLE_SOURCE_READ_LATE")]
    assert findings(default.stderr)[0].rest.endswith("WRONG BYTES with no error. Run with --strict.")
    assert counts(strict.stderr) == [("corrected", 1, "hipMemcpy2DAsync", "PAGEABLE_SOURCE_READ_LATE")]


def test_an_observer_predicts_another_version(tmp_path):
    emulated.require("6.3.3")
    (tmp_path / "job.py").write_text(PRELUDE + REUSED_SOURCE + "upload()")
    job = sys.executable, "-m", "memkind", "emulate", "6.3.3", "job.py"
    now, later, earlier = (
        memkind("guard", "--observe", *version, *job, cwd=tmp_path)
        for version in ((), ("--as", "7.2.4"), ("--as", "5.7"))
    )
    assert now.stdout == later.stdout == earlier.stdout == "right\nright\n"
    assert now.stderr == ""
    assert counts(later.stderr) == [("saw", 1, "hipMemcpy2DAsync", "PAGEABLE_SOURCE_READ_LATE")]
    assert "on HIP 7.2 (not on the HIP in use)" in later.stderr
    assert counts(earlier.stderr) == [("saw", 1, "hipMemcpy2D", FAULT)]


def test_an_unknown_mode_changes_no_call():
    script = """
os.environ["MEMKIND_GUARD_MODE"] = "obsrve"
os.execv(sys.executable, [sys.executable, "-c", sys.argv[1]])
"""
    result = emulated.run(RELEASE, ["-c", PRELUDE + script, PRELUDE + "upload()"], guard=True)
    assert (result.stdout, faults(result.stderr, "saw")) == ("wrong\n", {FAULT})
    assert "only observing, since MEMKIND_GUARD_MODE" in result.stderr
    refusal = memkind("guard", "true", env=os.environ | settings(MODE="obsrve"))
    assert (refusal.returncode, "give correct, strict or observe" in refusal.stderr) == (2, True)


def test_the_log_names_hosts_processes_and_ranks(tmp_path):
    emulated.require(RELEASE)
    script = """
import subprocess
os.chdir("/")
subprocess.run([sys.executable, "-c", "pass"])
open_driver()
print(os.getpid())
"""
    (folder := tmp_path / "100%p").mkdir()
    job = sys.executable, "-m", "memkind", "emulate", RELEASE, "-c", PRELUDE + script + "upload()"
    options = {"cwd": folder, "env": os.environ | {"PMIX_RANK": "3\x1b", "SLURM_PROCID": "0"}}
    result = memkind("guard", "--quiet", "--log", "%h-%p-%%.log", *job, **options)
    process, host = result.stdout.split()[0], socket.gethostname()
    (log,) = folder.iterdir()  # a process that loads no HIP leaves none
    assert (log.name, result.stderr) == (f"{host}-{process}-%.log", "")
    lines = log.read_text().splitlines()
    assert [line.split()[2] for line in lines] == ["guarding", "correcting", "corrected"]
    assert all(line.endswith(f" [{host}, process {process}, rank 3?]") for line in lines)


def test_the_log_is_appended_to_and_notes_a_clean_process_and_a_forked_one(tmp_path):
    (log := tmp_path / "log").write_text("earlier\n")
    script = """
ctypes.CDLL(os.environ["MEMKIND_HIP_LIBRARY"])
if not os.fork():
    upload()
    os._exit(0)
os.wait()
"""
    assert python(script, env=settings(LOG=log)).stderr == ""
    first, parent, child, *rest = log.read_text().splitlines()
    assert (first, parent.split()[2], child.split()[2], len(rest)) == ("earlier", "guarding", "guarding", 2)
    assert parent != child
    assert findings(rest[0])[0].process in child


@pytest.mark.parametrize("name", ["no/folder", ".", "/dev/full", "pipe", "x" * 5000, "limited"])
def test_an_unwritable_log_is_one_warning(name, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    script = """
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
driver = open_driver()
driver.allocate(Memory.DEVICE, 8).free(), driver.service_stream(0), driver.synchronize()
resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))
"""
    result = python(script * (name == "limited") + "upload()", env=settings(LOG=tmp_path / name))
    assert (result.returncode, result.stdout) == (0, "right\n"), result.stderr
    assert result.stderr.count("cannot write the log") == 1
    assert counts(result.stderr) == [("corrected", 1, "hipMemcpy2D", FAULT)]


@pytest.mark.parametrize("script", ["upload(); reuse()", "reuse(); upload()"])
def test_nothing_lands_in_a_file_that_took_descriptor_2(script, tmp_path):
    reuse = """
def reuse():
    os.close(2)
    assert os.open("data", os.O_WRONLY | os.O_CREAT) == 2
    os.write(2, b"DATA")
"""
    assert python(reuse + script, cwd=tmp_path).stdout == "right\n"
    assert (tmp_path / "data").read_bytes() == b"DATA"


def test_many_callers_hide_no_fault():
    """Each stub is code of its own that calls HIP, as a JIT compiler would write it."""
    script = """
import mmap, struct
driver = open_driver()
gpu = driver.allocate(Memory.DEVICE, 8).address
code = mmap.mmap(-1, 300 * 32, prot=7)
target = struct.pack("<Q", ctypes.cast(driver.lib.hipMemset, ctypes.c_void_p).value)
for index in range(300):
    code.write((b"\\x50\\x48\\xb8" + target + b"\\xff\\xd0\\x59\\xc3").ljust(32))
    address = ctypes.addressof(ctypes.c_char.from_buffer(code, 32 * index))
    assert ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_size_t] * 3)(address)(gpu, 0, 9) == 1
upload()
"""
    result = python(script)
    assert counts(result.stderr) == [
        ("refused", 256, "hipMemset", "an overrun"),
        ("corrected", 1, "hipMemcpy2D", FAULT),
    ]
    assert "found those faults 44 more times" in result.stderr
    assert len(result.stderr.splitlines()) < 15
