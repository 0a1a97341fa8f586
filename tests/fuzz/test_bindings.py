"""hip-python and CuPy as subjects, with the real packages."""

import fuzz_reports
import packages

from memkind.fuzz import Copy, Memory, Mode, Operand, Sequence
from memkind.fuzz.cases import Action, Step


def copy(shape, strides, mode=Mode.BLOCKING):
    return Copy(Operand(Memory.DEVICE, 64, 0, strides), Operand(Memory.PINNED, 64, 4, strides), shape, mode)


def query(memory):
    return Sequence((Step(Action.ALLOCATE, 0, memory), Step(Action.CLASSIFY, 0)))


def replay(fuzz, folder, cases, **options):
    return fuzz("--replay", fuzz_reports.write(folder, fuzz_reports.run(cases)), **options)


def test_hip_python_has_the_offset_bug(fuzz, tmp_path):
    cases = {
        "1D": copy((8,), (1,), Mode.STREAM),
        "2D": copy((2, 4), (8, 1)),
        "3D": copy((2, 2, 4), (16, 8, 1)),
    }
    environment = packages.environment(packages.HIP_PYTHON_10)
    result = replay(fuzz, tmp_path, cases, emulate=["6.0.2"], subjects=["hip-python"], env=environment)
    assert result.run()["replayed"] == {"1D": "passed", "2D": "failed", "3D": "not tested"}
    assert list(result.findings()) == ["DEFAULT_KIND_OFFSET"]


def test_cupy_misclassifies_pinned_memory(fuzz, tmp_path):
    cases = {"1D": copy((8,), (1,)), "device": query(Memory.DEVICE), "pinned": query(Memory.PINNED)}
    environment = packages.environment(packages.CUPY)
    result = replay(
        fuzz, tmp_path, cases, emulate=[packages.CUPY_RELEASE], subjects=["cupy"], env=environment
    )
    assert result.run()["replayed"] == {"1D": "passed", "device": "passed", "pinned": "failed"}
    assert [finding["symptom"] for finding in result.findings().values()] == ["misclassification"]
