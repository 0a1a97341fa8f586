"""hip-python and CuPy as subjects, with the real packages."""

import packages
import pytest


@pytest.fixture
def fuzz_package(fuzz, monkeypatch):
    def fuzz_package(package, subject, release, cases):
        for name, value in packages.environment(package).items():
            monkeypatch.setenv(name, value)
        return fuzz(f"--cases={cases}", emulate=[release], subjects=[subject])

    return fuzz_package


def test_hip_python_has_the_offset_bug(fuzz_package):
    result = fuzz_package(packages.HIP_PYTHON_10, "hip-python", "6.0.2", cases=70)
    assert "DEFAULT_KIND_OFFSET" in result.findings(subject="hip-python")
    assert result.run()["tested"]["hip-python"] > 20


def test_cupy_misclassifies_host_memory(fuzz_package):
    result = fuzz_package(packages.CUPY, "cupy", packages.CUPY_RELEASE, cases=170)
    assert "misclassification" in {finding["symptom"] for finding in result.findings().values()}
