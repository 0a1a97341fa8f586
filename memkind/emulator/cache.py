"""The cache. An entry appears by one rename, so a folder that exists is complete."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from memkind.emulator.errors import EmulatorError

CACHE_VARIABLE = "MEMKIND_CACHE_DIR"
_REMEDY = f"Set {CACHE_VARIABLE} to a writable folder with free space."
_SILENT_WAIT_SECONDS = 2


def root() -> Path:
    from platformdirs import user_cache_path

    try:
        return Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("memkind")).absolute()
    except (OSError, RuntimeError) as error:  # the working folder is gone, or the user has no home
        raise EmulatorError(
            f"cannot find the cache: {error}. Set {CACHE_VARIABLE} to an absolute path."
        ) from error


def has(entry: Path) -> bool:
    """Whether `entry` is there. Raises `OSError` if it, or the way to it, cannot be read."""
    try:
        os.listdir(entry)
    except FileNotFoundError:
        return False
    return True


def ensure(entry: Path, fill: Callable[[Path, Path], None]) -> Path:
    """Returns `entry`. If it is missing, one process runs `fill(folder, scratch)` while others wait."""
    try:
        if has(entry):
            return entry
    except OSError as error:
        raise EmulatorError(f"cannot read {entry}: {error.strerror}. {_REMEDY}") from error
    try:
        _create(entry, fill)
    except OSError as error:
        raise EmulatorError(f"cannot create {entry}: {error}. {_REMEDY}") from error
    return entry


@contextmanager
def _locked(entry: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock = FileLock(entry.with_name(f".{entry.name}.lock"))
    try:
        lock.acquire(timeout=_SILENT_WAIT_SECONDS)
    except Timeout:
        print(f"Waiting for another process to finish {entry}", file=sys.stderr)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _create(entry: Path, fill: Callable[[Path, Path], None]) -> None:
    entry.parent.mkdir(parents=True, exist_ok=True)
    partial = f".{entry.name}.partial-"
    with _locked(entry):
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
