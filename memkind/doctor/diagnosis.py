"""Runs the checks."""

import os
from collections.abc import Iterable
from pathlib import Path

from memkind.doctor.checks import binaries as fat_binaries
from memkind.doctor.checks import bindings, copying, driver, gpus, quirks, runtimes, visibility, xnack
from memkind.doctor.checks import imports as modules
from memkind.doctor.report import Report
from memkind.doctor.survey import survey


def diagnose(
    *,
    imports: Iterable[str] = (),
    binaries: Iterable[str | os.PathLike[str]] = (),
    packages: Iterable[str] = (),
    self_test: bool = True,
) -> Report:
    """What `memkind doctor` reports, for this process.

    Loads and initialises no runtime here, beyond what importing `imports` does. Raises DoctorError if a
    module or package is not installed, or a binary cannot be read.
    """
    for name, value in {"imports": imports, "binaries": binaries, "packages": packages}.items():
        if isinstance(value, str | bytes | os.PathLike):
            raise TypeError(f"{name}={value!r} is one item; pass a list")
    files = fat_binaries.read([Path(path) for path in binaries], list(packages))
    imported, loaded_by = modules.check(list(imports))
    system = survey(loaded_by)
    machine = [each.check(system) for each in (runtimes, gpus, visibility, xnack, driver, bindings, quirks)]
    return Report([imported, *machine, fat_binaries.check(system, files), copying.check(system, self_test)])
