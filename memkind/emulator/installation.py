"""Finds the parts of a ROCm installation that a process needs."""

import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from memkind._text import dotted
from memkind.emulator.errors import EmulatorError

HIP_NAME = "libamdhip64.so"
# Where a Debian release keeps its C and C++ libraries, apart, since the host's may be newer.
BASE_FOLDER = "base"

_HOST_LOADER = Path("/lib64/ld-linux-x86-64.so.2")
_OLDEST_GLIBC = (2, 33)  # its loader was the first to take --argv0
_MULTIARCH_FOLDERS = ("usr/lib/x86_64-linux-gnu", "lib/x86_64-linux-gnu")
_LIBRARY_FOLDERS = (".", "lib", "lib64", *_MULTIARCH_FOLDERS)
_ELF_MAGIC = b"\x7fELF"


@dataclass(frozen=True)
class Installation:
    library: Path
    """libamdhip64, with links resolved."""
    loader: Path
    folders: tuple[Path, ...]
    """Where the library's dependencies are."""


def _glibc_version(loader: Path) -> tuple[int, ...]:
    """Asks the loader, since this process may itself be running on a release's glibc."""
    try:
        banner = subprocess.run([loader, "--version"], capture_output=True, text=True, check=False).stdout
    except OSError:
        return ()
    match = re.search(r"version (\d+)\.(\d+)", banner)
    return tuple(map(int, match.groups())) if match else ()


def is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_ELF_MAGIC)) == _ELF_MAGIC


def _libraries_in(folder: Path) -> list[Path]:
    """Does not use `glob`, which takes an unreadable folder for an empty one."""
    try:
        return sorted(file for file in folder.iterdir() if file.name.startswith(HIP_NAME))
    except (FileNotFoundError, NotADirectoryError):
        return []


def find_library(path: Path) -> Path:
    """The libamdhip64 that `path` is, or has in one of the usual folders."""
    candidates: Iterable[Path] = [path]
    if path.is_dir():
        candidates = (file for part in _LIBRARY_FOLDERS for file in _libraries_in(path / part))
    library = next(filter(Path.is_file, candidates), None)
    if library is None:
        raise EmulatorError(
            f"{path} has no {HIP_NAME} in {', '.join(_LIBRARY_FOLDERS)}. Give the library's own path."
        )
    if not is_elf(library):
        raise EmulatorError(f"{library} is not a shared library. Give the path of a libamdhip64.")
    return library.resolve()


def inspect(path: Path) -> Installation:
    """The installation at `path`, which is its top folder or its libamdhip64."""
    library = find_library(path)
    loader, glibc = _HOST_LOADER, _glibc_version(_HOST_LOADER)
    folders = [library.parent]
    for top in library.parents:
        if library.parent == top / _MULTIARCH_FOLDERS[0] and (top / BASE_FOLDER).is_dir():
            folders.append(top / _MULTIARCH_FOLDERS[1])  # Debian 12 keeps some libraries outside /usr
            base = [top / BASE_FOLDER / part for part in _MULTIARCH_FOLDERS]
            for own_loader in filter(Path.exists, (folder / _HOST_LOADER.name for folder in base)):
                if (own_glibc := _glibc_version(own_loader)) > glibc:
                    loader, glibc = own_loader, own_glibc
                    folders += base
    if glibc < _OLDEST_GLIBC:
        oldest = dotted(_OLDEST_GLIBC)
        raise EmulatorError(f"the emulator needs x86-64 Linux with glibc {oldest} or later")
    return Installation(library, loader, tuple(filter(Path.is_dir, folders)))
