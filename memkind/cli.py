"""The `memkind` command. Each subcommand parses its own arguments and imports its own extra."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from importlib import metadata

COULD_NOT_RUN = 2

# command: (subpackage and extra, summary)
_COMMANDS = {
    "emulate": ("emulator", "run Python on a real ROCm runtime, with no GPU"),
    "fuzz": ("fuzz", "search a runtime for copies that it gets wrong"),
    "doctor": ("doctor", "check this machine's runtimes, GPUs and binaries"),
}


def installed_version() -> str:
    try:
        return metadata.version("memkind")
    except metadata.PackageNotFoundError:
        return "(built in place, not installed)"


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="memkind", description="Safe GPU memory copies on ROCm and CUDA.")
    parser.add_argument("--version", action="version", version=f"memkind {installed_version()}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (_, summary) in _COMMANDS.items():
        commands.add_parser(name, help=summary, add_help=False)
    command = parser.parse_args(arguments[:1]).command
    extra = _COMMANDS[command][0]
    try:
        status: int = importlib.import_module(f"memkind.{extra}.command").main(arguments[1:])
    except ModuleNotFoundError as error:
        if (error.name or "").startswith("memkind"):
            raise
        print(
            f"memkind {command} needs the module {error.name}. "
            f"In memkind's source folder, run: pip install '.[emulator,fuzz,doctor]'",
            file=sys.stderr,
        )
        return COULD_NOT_RUN
    return status
