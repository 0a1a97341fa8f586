"""The environment in which a program, and its children, are guarded."""

import importlib.util
import os
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from memkind._core.errors import MemkindError
from memkind._quirks.model import VERSION

_QUIET_VARIABLE = "MEMKIND_GUARD_QUIET"


def built_library(name: str) -> Path:
    spec = importlib.util.find_spec(f"memkind.guard.{name}")
    if not (spec and spec.origin):
        raise MemkindError("the guard is not built. Install memkind again, with a C compiler at hand.")
    return Path(spec.origin)


def guarded(environment: Mapping[str, str], quiet: bool = False, **settings: str) -> dict[str, str]:
    """`environment` with the guard after the user's own preloads. `settings` may be MODE, AS and LOG."""
    library = built_library("_preload")
    result = {name: value for name, value in environment.items() if name != _QUIET_VARIABLE}
    result |= {f"MEMKIND_GUARD_{name}": value for name, value in settings.items()}
    mode, version, log = (result.get(f"MEMKIND_GUARD_{name}", "") for name in ("MODE", "AS", "LOG"))
    if mode not in ("", "correct", "strict", "observe"):
        raise MemkindError(f"MEMKIND_GUARD_MODE is {mode!r}; give correct, strict or observe")
    if version and mode != "observe":
        raise MemkindError("only an observer can judge by another version; add --observe")
    if version and not VERSION.fullmatch(version):
        raise MemkindError(f"{version!r} is no version; give one of HIP's, such as 6.3 or 7.2.4")
    if log and not os.path.isabs(log):  # a child may start in another folder
        result["MEMKIND_GUARD_LOG"] = os.path.join(os.getcwd().replace("%", "%%"), log)

    def append(name: str, value: object) -> None:
        result[name] = ":".join(filter(None, [result.get(name), str(value)]))

    if {":", ";", "$"} & set(str(library)):
        raise MemkindError(f"the loader cannot preload {library}; use a path without ':', ';' or '$'")
    if " " in str(library):  # a space ends a name in LD_PRELOAD, but not in the search path
        append("LD_LIBRARY_PATH", library.parent)
        library = Path(library.name)
    append("LD_PRELOAD", library)
    return allowing_preloads({**result, _QUIET_VARIABLE: "1"} if quiet else result)


def allowing_preloads(environment: Mapping[str, str]) -> dict[str, str]:
    """AddressSanitizer stops if any library comes before its own, in case that replaces malloc."""
    options = [*filter(None, environment.get("ASAN_OPTIONS", "").split(":")), "verify_asan_link_order=0"]
    return {**environment, "ASAN_OPTIONS": ":".join(options)}


def become(command: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    """Replaces this process, so that the exit status and the signals are the program's."""
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvpe(command[0], list(command), environment)
