"""Runs the drop-ins' tests with the real packages on real releases."""

from pathlib import Path

import packages
import pytest
import skips
from emulated import PYTEST
from packages import CUPY, CUPY_RELEASE, HIP_PYTHON_7, HIP_PYTHON_10

from memkind.emulator import RELEASES

TESTS = Path(__file__).parents[1]
INSIDE = TESTS / "compat" / "inside"
PROGRAM = (INSIDE / "program.py").read_text()


@pytest.mark.parametrize(
    ("package", "release"),
    [*((HIP_PYTHON_10, release) for release in RELEASES), (HIP_PYTHON_7, "6.0.2"), (HIP_PYTHON_7, "7.2.4")],
    ids=str,
)
def test_hip_python(package, release):
    files = INSIDE / "drop_in.py", INSIDE / "other_calls.py", INSIDE / "operands.py"
    skips.check(packages.run(package, release, [*PYTEST, "-p", "runtime.conftest", *files]), release)


@pytest.mark.parametrize("file", ["test_compat_cupy.py", "test_cupy_transfers.py"])
def test_cupy(file):
    tests = TESTS / "runtime" / file
    skips.check(packages.run(CUPY, CUPY_RELEASE, [*PYTEST, tests]), CUPY_RELEASE)


@pytest.mark.parametrize("package", [HIP_PYTHON_7, HIP_PYTHON_10], ids=str)
@pytest.mark.parametrize(
    ("program", "verdict"),
    [
        (PROGRAM, "wrong"),
        (PROGRAM.replace("from hip import hip", "from memkind.compat import hip"), "right"),
        (f"import memkind.compat; memkind.compat.install()\n{PROGRAM}", "right"),
    ],
    ids=["as it is", "with another import", "after install"],
)
def test_a_program_that_is_wrong_on_6_0_becomes_right(package, program, verdict):
    assert packages.run(package, "6.0.2", ["-c", program]).split() == ["hipSuccess", verdict]
