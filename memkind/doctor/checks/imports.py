"""Imports modules, and notes which runtime each brings into the process."""

import importlib
from collections.abc import Sequence

from memkind.doctor.errors import DoctorError
from memkind.doctor.report import Section
from memkind.doctor.survey import loaded_paths


def check(modules: Sequence[str]) -> tuple[Section, dict[str, str]]:
    """The section, and the module that loaded each runtime."""
    section = Section("imports", "Imports", {"modules": list(modules)})
    loaded_by: dict[str, str] = {}
    for module in modules:
        if not all(part.isidentifier() for part in module.split(".")):
            raise DoctorError(f"{module!r} is not a module's name. Give the name that `import` takes.")
        before = loaded_paths()
        try:
            importlib.import_module(module)
        except (Exception, SystemExit) as error:
            if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
                raise DoctorError(
                    f"No module {module!r} is installed. Install it, or leave it out."
                ) from None
            section.complain(
                f"`import {module}` failed with {type(error).__name__}: {error}",
                f"If the error names a ROCm library, install the build of {module} for your ROCm release, "
                "or add that library's folder to LD_LIBRARY_PATH.",
            )
        loaded_by |= {path: module for path in loaded_paths() if path not in before}
    return section, loaded_by
