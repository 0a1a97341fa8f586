"""Runs the checks."""

import os
from collections.abc import Iterable
from pathlib import Path

from memkind.doctor import checks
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
    files = checks.binaries.read([Path(path) for path in binaries], list(packages))
    imported, loaded_by = checks.imports.check(list(imports))
    system = survey(loaded_by)
    return Report(
        [
            imported,
            checks.runtimes.check(system),
            checks.gpus.check(system),
            checks.visibility.check(system),
            checks.xnack.check(system),
            checks.driver.check(system),
            checks.bindings.check(system),
            checks.quirks.check(system),
            checks.binaries.check(system, files),
            checks.copying.check(system, self_test),
        ]
    )
