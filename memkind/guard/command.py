"""`memkind guard`."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from memkind._command import complain, new_parser
from memkind._core.errors import MemkindError
from memkind.guard.launch import become, guarded

_NOT_EXECUTABLE, _NOT_FOUND = 126, 127  # as a shell has them
_MODES = {
    "strict": "also wait where HIP does not, and refuse a call that only may give wrong bytes",
    "observe": "change no call, and report the faults that the calls run into",
}


def _environment_at_start() -> dict[str, str]:
    """In the C locale, Python has changed LC_CTYPE since."""
    entries = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
    return dict(entry.partition("=")[::2] for entry in entries if "=" in entry[1:])


def main(argv: Sequence[str]) -> int:
    parser = new_parser(
        "guard",
        "Run a program and its children, and correct the HIP copies and fills that their ROCm gets wrong.",
        usage="%(prog)s [--strict | --observe [--as VERSION]] [--log FILE] [--quiet] PROGRAM [ARGUMENTS]",
    )
    add, modes = parser.add_argument, parser.add_mutually_exclusive_group()
    for mode, text in _MODES.items():
        modes.add_argument(f"--{mode}", action="store_const", const=mode, dest="MODE", help=text)
    add(
        "--as", dest="AS", metavar="VERSION", help="with --observe, judge by that version of HIP, such as 7.2"
    )
    add(
        "--log",
        dest="LOG",
        metavar="FILE",
        help="append the report there; %%h is the host, and %%p the process",
    )
    add("--quiet", action="store_true", help="keep the report off stderr")
    add(
        "command",
        nargs=argparse.REMAINDER,
        metavar="PROGRAM ...",
        help="any executable, such as ./solver or python, or a .py file; then its arguments",
    )
    options = parser.parse_args(argv)
    command = options.command[1:] if options.command[:1] == ["--"] else options.command
    if not (command and command[0]):
        parser.error("give a PROGRAM")
    if command[0].endswith(".py") and os.path.isfile(command[0]) and not os.access(command[0], os.X_OK):
        command = [sys.executable, *command]
    settings = {name: value for name, value in vars(options).items() if name.isupper() and value is not None}
    if "" in settings.values():
        parser.error("--as and --log need a value")
    try:
        become(command, guarded(_environment_at_start(), options.quiet, **settings))
    except MemkindError as error:
        return complain("guard", error)
    except OSError as error:
        complain("guard", f"cannot run {command[0]!r}: {error.strerror}")
        return _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_EXECUTABLE
