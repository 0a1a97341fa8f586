"""A metadata provider that adds py-rattler to the `emulator` extra, unless Python is free-threaded.

py-rattler has no wheel for such a Python, and no environment marker tells one from the other.
"""

import sysconfig


def dynamic_metadata(settings: object, project: object) -> dict[str, dict[str, list[str]]]:
    requirements = [] if sysconfig.get_config_var("Py_GIL_DISABLED") else ["py-rattler>=0.30"]
    return {"optional-dependencies": {"emulator": requirements}}


def dynamic_wheel(settings: object) -> dict[str, bool]:
    """An installer must not take an sdist's requirements for those of its wheel."""
    return {"optional-dependencies": True}
