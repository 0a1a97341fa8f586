"""The cache. An entry appears by one rename, so a folder that exists is complete."""

import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from memkind.emulator.errors import EmulatorError

CACHE_VARIABLE = "MEMKIND_CACHE_DIR"


def root() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("memkind")).absolute()


def ensure(entry: Path, fill: Callable[[Path, Path], None]) -> Path:
    """Returns `entry`. If it is missing, one process runs `fill(folder, scratch)` while others wait."""
    if not entry.is_dir():
        try:
            _create(entry, fill)
        except OSError as error:
            raise EmulatorError(
                f"cannot create {entry}: {error}. Set {CACHE_VARIABLE} to a writable folder with free space."
            ) from error
    return entry


def _create(entry: Path, fill: Callable[[Path, Path], None]) -> None:
    from filelock import FileLock

    entry.parent.mkdir(parents=True, exist_ok=True)
    partial = f".{entry.name}.partial-"
    with FileLock(entry.with_name(f".{entry.name}.lock")):
        if entry.is_dir():
            return
        for abandoned in entry.parent.glob(f"{partial}*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        # A fresh name each time: a killed fetch can leave a downloader writing to the old one.
        with tempfile.TemporaryDirectory(
            prefix=partial, dir=entry.parent, ignore_cleanup_errors=True
        ) as work:
            folder, scratch = Path(work, "entry"), Path(work, "scratch")
            folder.mkdir()
            scratch.mkdir()
            fill(folder, scratch)
            folder.rename(entry)
