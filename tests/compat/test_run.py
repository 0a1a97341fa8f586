"""`memkind run`, beside `python`."""

import os
import subprocess
import sys

import emulated
import packages
import pytest
from packages import CUPY, CUPY_RELEASE

RUN = ["-m", "memkind", "run"]
SURROUNDINGS = """
import os, sys
print(sys.argv, sys.path, __name__, __file__, __spec__ and __spec__.name, os.open(__file__, 0), input())
print(sorted({"numpy", "memkind", "torch", "cupy"} & sys.modules.keys()), getattr(sys, "customised", None))
"""
WORKERS = """
import multiprocessing, sys
import cupy, numpy as np

def work():
    host = np.arange(1 << 18, dtype=float)
    assert (cupy.asarray(host).get() == host).all()

if __name__ == "__main__":
    for method in ("fork", "forkserver", "spawn"):
        worker = multiprocessing.get_context(method).Process(target=work)
        worker.start()
        worker.join()
        assert worker.exitcode == 0
    work()
"""


def python(*arguments, cwd=None, **variables):
    options = {"cwd": cwd, "env": os.environ | variables, "input": "typed", "text": True}
    result = subprocess.run([sys.executable, *arguments], capture_output=True, **options)
    return result.returncode, result.stdout, result.stderr


@pytest.mark.parametrize(
    "ending", ["", "sys.exit(3)", "sys.exit('no')", "1 / 0", "os.kill(os.getpid(), 15)", "not Python at all"]
)
@pytest.mark.parametrize("program", [["folder/program.py"], ["-m", "folder.program"], ["missing.py"]])
def test_a_program_cannot_tell(tmp_path, program, ending):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "program.py").write_text(SURROUNDINGS + ending)
    arguments = *program, "--quiet", "-h", "two words"
    assert python(*RUN, "--quiet", *arguments, cwd=tmp_path) == python(*arguments, cwd=tmp_path)


def test_the_users_own_sitecustomize_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.customised = True")
    (program := tmp_path / "program.py").write_text(SURROUNDINGS)
    _, output, errors = python(*RUN, program, PYTHONPATH=str(tmp_path))
    assert output == python(program, PYTHONPATH=str(tmp_path))[1]
    assert output.endswith("[] True\n")
    assert errors == "memkind run: 0 bytes went through memkind\n"


def test_the_line_comes_once_and_last_and_counts_a_programs_own_calls(tmp_path):
    (program := tmp_path / "program.py").write_text("""if True:
        import atexit, os, sys, memkind
        if not os.fork():
            sys.exit(memkind.copy(bytearray(1000), bytes(1000)))
        os.wait()
        atexit.register(memkind.copy_many, [bytearray(24)], [bytes(24)])
        sys.exit("failed")""")
    assert python(*RUN, program) == (1, "", "failed\nmemkind run: 1,024 bytes went through memkind\n")


def test_a_file_that_takes_the_counts_descriptor_is_not_written(tmp_path):
    (program := tmp_path / "program.py").write_text("""if True:
        import os
        os.dup2(os.open("data", os.O_RDWR), int(os.environ["MEMKIND_RUN_COUNT"].split(":")[1]))
        import memkind
        memkind.copy(bytearray(8), bytes(8))""")
    (tmp_path / "data").write_bytes(bytes(8))
    assert python(*RUN, program, cwd=tmp_path) == (0, "", "")
    assert (tmp_path / "data").read_bytes() == bytes(8)


@pytest.mark.parametrize("arguments", [[], ["--quiet"], ["-m"], ["-I", "program.py"]])
def test_it_needs_a_program(arguments):
    status, _, errors = python(*RUN, *arguments)
    assert status == 2
    assert "give a SCRIPT, or -m and a MODULE" in errors


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="with one core, CuPy keeps its transfers")
def test_it_reaches_cupy_in_every_kind_of_worker(tmp_path):
    (program := tmp_path / "program.py").write_text(WORKERS)
    output = emulated.run(CUPY_RELEASE, [*RUN, program], env=packages.environment(CUPY))
    assert (output.returncode, output.stderr) == (0, "memkind run: 16,777,216 bytes went through memkind\n")


def test_it_patches_hip_python_and_lets_a_program_import_the_drop_in(tmp_path):
    source = (emulated.TESTS / "compat" / "inside" / "program.py").read_text()
    for text in (source, source.replace("from hip import hip", "from memkind.compat import hip")):
        (program := tmp_path / "program.py").write_text(text)
        assert packages.run(packages.HIP_PYTHON_10, "6.0.2", [*RUN, program]).split() == [
            "hipSuccess",
            "right",
        ]
