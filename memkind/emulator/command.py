"""`memkind emulate`."""

import argparse
import dataclasses
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from memkind._command import complain, new_parser
from memkind._core.errors import MemkindError
from memkind.emulator import cache
from memkind.emulator.installation import is_elf
from memkind.emulator.launch import prepare
from memkind.emulator.machine import DEFAULT_ARCHITECTURE, MAX_GPUS, Machine
from memkind.emulator.releases import CATALOGUE
from memkind.guard.launch import become, guarded


def _gpus(text: str) -> tuple[str, ...]:
    if text.isdecimal():
        if int(text) > MAX_GPUS:
            raise argparse.ArgumentTypeError(f"{text} is too many; give at most {MAX_GPUS}")
        return (DEFAULT_ARCHITECTURE,) * int(text)
    try:
        return Machine(tuple(text.split(","))).gpus
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _parser() -> argparse.ArgumentParser:
    parser = new_parser(
        "emulate",
        "Run Python or a native executable on an unmodified ROCm runtime, with no GPU.",
        usage="%(prog)s [options] RELEASE [python arguments | EXECUTABLE [arguments]]",
    )
    add = parser.add_argument
    add("--list", action="store_true", help="show the releases and exit")
    add(
        "--gpus",
        type=_gpus,
        default=Machine().gpus,
        metavar="ARCH,ARCH|N",
        help=f"each GPU's architecture, or a number of {DEFAULT_ARCHITECTURE} (default: 2)",
    )
    add("--no-peer-access", dest="peer_access", action="store_false", help="GPUs cannot reach each other")
    add("--no-hmm", dest="hmm", action="store_false", help="no heterogeneous memory management")
    add("--xnack", action="store_true", help="GPUs retry page faults, and so reach pageable memory")
    add("--large-bar", action="store_true", help="the CPU can reach device memory")
    add("--svm", action="store_true", help="registered memory keeps its host address on the GPUs")
    add("--partitions", action="store_true", help="the GPUs are partitions of one card, as on an MI300")
    add("--hold", action="store_true", help="run queued work only when it is waited for")
    add("--trace", action="store_true", help="log allocations, transfers and kernels to stderr")
    add("--interpret", action="store_true", help="run HIP's own kernels as machine code too, not as models")
    add("--guard", action="store_true", help="correct the program's copies, as `memkind guard` does")
    add(
        "command",
        nargs=argparse.REMAINDER,
        metavar="RELEASE ...",
        help="a version from --list, or the path of a ROCm install or libamdhip64; then what to run",
    )
    return parser


def _state(entry: Path) -> str:
    try:
        return "cached" if cache.has(entry) else "not fetched"
    except OSError as error:
        return f"unreadable ({error.strerror})"


def _print_releases() -> None:
    for release in CATALOGUE.values():
        source = f"{release.source} (rolling)" if release.rolling else release.source
        print(f"{release.version}  {source:30} {_state(release.folder)}")
    print(f"\nCache: {cache.root()}")


def _native_path(argument: str) -> str | None:
    """The path of the executable that the argument names, here or on PATH. None if it is for Python."""
    path = argument if os.path.exists(argument) else shutil.which(argument)
    return os.path.abspath(path) if path and os.path.isfile(path) and is_elf(Path(path)) else None


def _start(options: argparse.Namespace) -> NoReturn:
    release, *arguments = options.command
    machine = Machine(**{field.name: getattr(options, field.name) for field in dataclasses.fields(Machine)})
    launch = prepare(release, machine)
    native = _native_path(arguments[0]) if arguments else None
    command = [*launch.native, native, *arguments[1:]] if native else [*launch.python, *arguments]
    become(command, guarded(launch.env) if options.guard else launch.env)


def main(argv: Sequence[str]) -> int:
    """Becomes the emulated program, so signals and the exit status are its own."""
    parser = _parser()
    options = parser.parse_args(argv)
    if not (options.list or options.command):
        parser.error("give a RELEASE; --list shows them")
    if options.svm and not options.hmm:
        parser.error("--svm needs heterogeneous memory management; leave out --no-hmm")
    try:
        if options.list:
            _print_releases()
            return 0
        _start(options)
    except (MemkindError, OSError) as error:
        return complain("emulate", error)
