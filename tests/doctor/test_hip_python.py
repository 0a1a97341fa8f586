"""The doctor objects to the real hip-python only where that really goes wrong."""

import packages
import pytest

from memkind.doctor.checks import bindings

from .doctoring import system

PRINT_TYPE_OF_DEVICE_MEMORY = """
from hip import hip
print(hip.hipPointerGetAttributes(hip.hipMalloc(8)[1])[1].type.name)
"""


@pytest.mark.parametrize(("release", "works"), [("5.7.1", False), ("6.0.2", True)])
def test_the_doctor_and_hip_python_agree(release, works, monkeypatch):
    printed = packages.run(packages.HIP_PYTHON_10, release, ["-c", PRINT_TYPE_OF_DEVICE_MEMORY])
    assert (printed.strip() == "hipMemoryTypeDevice") == works

    folder, everywhere = packages.require(packages.HIP_PYTHON_10), bindings.metadata.distributions
    monkeypatch.setattr(bindings.metadata, "distributions", lambda: everywhere(path=[str(folder)]))
    section = bindings.check(system(version=tuple(map(int, release.split(".")))))
    assert [each["built_for"] for each in section.facts["packages"]] == [[7, 15]]
    assert (not section.problems) == works
