"""The environment in which a program, and its children, are guarded. native/launcher.c makes it."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from memkind._core.errors import MemkindError

LAUNCHER = Path(__file__).with_name("memkind-guard")


def built_library(name: str) -> Path:
    library = LAUNCHER.with_name(f"libmemkind-{name}.so")
    if not library.exists():
        raise MemkindError("the guard is not built. Install memkind again, with a C compiler at hand.")
    return library


def parse_environment(block: bytes) -> dict[str, str]:
    entries = os.fsdecode(block).split("\0")
    return dict(entry.partition("=")[::2] for entry in entries if "=" in entry[1:])


def guarded(environment: Mapping[str, str], quiet: bool = False, **settings: str) -> dict[str, str]:
    """`environment` with the guard after the user's own preloads. `settings` may be MODE, AS and LOG."""
    variables = {**environment, **{f"MEMKIND_GUARD_{name}": value for name, value in settings.items()}}
    command = [str(LAUNCHER), *(["--quiet"] if quiet else []), "/usr/bin/env", "-0"]
    result = subprocess.run(command, env=variables, capture_output=True, check=False)
    if not result.stdout:  # where SIGCHLD is ignored, every status reads as 0
        raise MemkindError(os.fsdecode(result.stderr).strip().removeprefix("memkind guard: "))
    return parse_environment(result.stdout)


def become(command: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    """Replaces this process, so that the exit status and the signals are the program's."""
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvpe(command[0], list(command), environment)
