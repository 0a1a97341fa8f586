"""Turns a release and a machine into a command and an environment."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from memkind.emulator import cache, installation, launcher, releases
from memkind.emulator.errors import EmulatorError
from memkind.emulator.machine import Machine, to_environment

# HIP shares four hardware queues among its streams, and a wait on one would release its neighbours' work.
_HARDWARE_QUEUES = 64
_DEFAULT_MACHINE = Machine()


@dataclass(frozen=True)
class Launch:
    """Use as `subprocess.run([*launch.python, "script.py"], env=launch.env)`."""

    python: tuple[str, ...]
    """Starts this environment's Python."""
    native: tuple[str, ...]
    """Starts the executable whose path follows."""
    env: dict[str, str]
    """The whole environment: this process's, with the emulator's variables."""
    library: Path
    """The release's libamdhip64."""


def _locate(release: str) -> tuple[str, Path]:
    """A name that means the release from any folder, and where it is."""
    if known := releases.named(release):
        return release, known.fetch()
    with suppress(FileNotFoundError, NotADirectoryError):
        os.stat(release)  # unlike a test for existence, this tells a missing path from a forbidden one
        return os.path.abspath(release), Path(release).absolute()
    raise EmulatorError(
        f"{release!r} is neither a release nor an existing path. "
        f"Give one of {', '.join(releases.RELEASES)}, or the path of a ROCm install or a libamdhip64."
    )


def prepare(release: str | os.PathLike[str], machine: Machine = _DEFAULT_MACHINE) -> Launch:
    """How to start a process on `release`, which is fetched first if it is not in the cache."""
    try:
        name, path = _locate(os.fspath(release))
        found = installation.inspect(path)
        scripts = launcher.create(found)
    except OSError as error:
        raise EmulatorError(f"cannot read {error.filename or release}: {error.strerror}") from error
    environment = {
        "GPU_MAX_HW_QUEUES": str(_HARDWARE_QUEUES),
        **_allowing_preloads(os.environ),
        **to_environment(machine),
        "AMD_COMGR_CACHE_DIR": str(cache.root() / "comgr"),
        "MEMKIND_EMULATED_RELEASE": name,
        "MEMKIND_EMULATED_VERSION": found.library.name.partition(".so.")[2],
        "MEMKIND_HIP_LIBRARY": str(found.library),
    }
    return Launch((str(scripts.python),), (str(scripts.run),), environment, found.library)


def _allowing_preloads(environment: Mapping[str, str]) -> dict[str, str]:
    """AddressSanitizer stops if any library comes before its own, in case that replaces malloc."""
    options = [*filter(None, environment.get("ASAN_OPTIONS", "").split(":")), "verify_asan_link_order=0"]
    return {**environment, "ASAN_OPTIONS": ":".join(options)}
