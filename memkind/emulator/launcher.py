"""Writes the scripts that start a program on a release.

A launcher is a folder in the cache, laid out as a virtual environment so that `sys.executable` can be a
script in it: Python's children then start the same way. It borrows the real environment's packages.

    bin/pythonX.Y   starts Python through the release's loader, with the agent preloaded
    bin/run         does the same for any executable
    lib/            the agent, any stand-ins, and the release's libamdhip64 under its plain name
"""

import hashlib
import os
import shlex
import site
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from memkind.emulator import cache, stand_ins
from memkind.emulator.errors import EmulatorError
from memkind.emulator.installation import HIP_NAME, Installation

AGENT_NAME = "libhsa-runtime64.so.1"
SECOND_AGENT_NAME = "libhsa-runtime64.so.2"  # for a second runtime that brings its own HSA library
_STAND_INS_NAME = "libmemkind-stand-ins.so"
_DIGEST_LENGTH = 16
_EXECUTABLE = 0o755

_RUN_SCRIPT = """\
#!/bin/sh
exec {loader} --library-path {folders}"${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}" --preload {preload} "$@"
"""
_PYTHON_SCRIPT = _RUN_SCRIPT.replace('"$@"', '--argv0 {script} {python} "$@"')


@dataclass(frozen=True)
class Launcher:
    folder: Path

    @property
    def python(self) -> Path:
        return self.folder / "bin" / _real_python().name

    @property
    def run(self) -> Path:
        return self.folder / "bin" / "run"

    @property
    def agent(self) -> Path:
        return self.folder / "lib" / AGENT_NAME


def _real_python() -> Path:
    return Path(getattr(sys, "_base_executable", sys.executable)).resolve()


def _built_agent() -> Path:
    agent = Path(__file__).with_name("libmemkind-agent.so")
    if not agent.exists():
        raise EmulatorError("the HSA agent is not built. Install memkind again, with a C++ compiler at hand.")
    return agent


def _borrow_environment() -> str:
    """A .pth file that gives the launcher this environment's prefix and packages."""
    sites = {*site.getsitepackages([sys.prefix, sys.base_prefix]), site.getusersitepackages()}
    lines = [f"import sys; sys.prefix, sys.exec_prefix = {sys.prefix!a}, {sys.exec_prefix!a}"]
    lines += [f"import site; site.addsitedir({path!a})" for path in dict.fromkeys(sys.path) if path in sites]
    return "".join(f"{line}\n" for line in lines)


def _text_files(launcher: Launcher, installation: Installation, preload: list[str]) -> dict[Path, str]:
    folders = (launcher.agent.parent, *installation.folders)
    for folder in folders:
        if {":", ";", "$"} & set(str(folder)):
            raise EmulatorError(f"the loader cannot search {folder}; use a path without ':', ';' or '$'")
    words = {
        "loader": installation.loader,
        "folders": ":".join(map(str, folders)),
        "preload": ":".join(preload),
        "script": launcher.python,
        "python": _real_python(),
    }
    quoted = {name: shlex.quote(str(word)) for name, word in words.items()}
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(launcher.folder)}))
    return {
        launcher.run: _RUN_SCRIPT.format(**quoted),
        launcher.python: _PYTHON_SCRIPT.format(**quoted),
        launcher.folder / "pyvenv.cfg": (
            f"home = {_real_python().parent}\ninclude-system-site-packages = false\n"
        ),
        packages / "environment.pth": _borrow_environment(),
    }


def _write(draft: Launcher, final: Launcher, installation: Installation, agent: bytes) -> None:
    """Fills `draft` with files that will work once it has become `final`."""
    libraries = draft.agent.parent
    libraries.mkdir()
    draft.agent.write_bytes(agent)
    draft.agent.with_suffix("").symlink_to(AGENT_NAME)
    # A link here would move the library's $ORIGIN, so its own folder answers to the name if it can.
    if os.path.realpath(installation.library.with_name(HIP_NAME)) != str(installation.library):
        (libraries / HIP_NAME).symlink_to(installation.library)
    preload = [AGENT_NAME]
    if stand_ins.build(installation.library, draft.agent, libraries / _STAND_INS_NAME):
        preload.append(_STAND_INS_NAME)
    for final_path, text in _text_files(final, installation, preload).items():
        path = draft.folder / final_path.relative_to(final.folder)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.fsencode(text))
    draft.python.chmod(_EXECUTABLE)
    draft.run.chmod(_EXECUTABLE)


def create(installation: Installation) -> Launcher:
    """The launcher for this Python environment, this build of the agent and `installation`."""
    agent = _built_agent().read_bytes()
    launchers = cache.root() / "launchers"
    library = installation.library.stat()
    recipe = (
        installation,
        library.st_size,
        library.st_mtime_ns,
        _text_files(Launcher(launchers), installation, []),
    )
    digest = hashlib.sha256(agent + os.fsencode(repr(recipe))).hexdigest()[:_DIGEST_LENGTH]
    launcher = Launcher(launchers / digest)
    cache.ensure(launcher.folder, lambda folder, _: _write(Launcher(folder), launcher, installation, agent))
    return launcher
