"""The `memkind` command. Each subcommand parses its own arguments and imports its own extra."""

import argparse
import importlib
import signal
import sys
from collections.abc import Sequence

from memkind import __version__, get_include
from memkind._command import COULD_NOT_RUN

# command: (subpackage, summary)
_COMMANDS = {
    "run": ("run", "run a Python program with CuPy's and PyTorch's transfers made by memkind"),
    "guard": ("guard", "run a program with the HIP copies that ROCm gets wrong corrected"),
    "emulate": ("emulator", "run a program on a real ROCm runtime, with no GPU"),
    "fuzz": ("fuzz", "search a runtime for copies that it gets wrong"),
    "quirks": ("_quirks", "list the known faults of ROCm releases, and what memkind covers"),
    "doctor": ("doctor", "check this machine's runtimes, GPUs and binaries"),
}


class _PrintIncludes(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print(f"-I{get_include()}")
        parser.exit()


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="memkind", description="Safe GPU memory copies on ROCm and CUDA.")
    parser.add_argument("--version", action="version", version=f"memkind {__version__}")
    parser.add_argument(
        "--includes", action=_PrintIncludes, nargs=0, help="show the compiler flag for memkind.h and exit"
    )
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (_, summary) in _COMMANDS.items():
        commands.add_parser(name, help=summary, add_help=False)
    command = parser.parse_args(arguments[:1]).command
    subpackage = _COMMANDS[command][0]
    try:
        status: int = importlib.import_module(f"memkind.{subpackage}.command").main(arguments[1:])
        print(end="", flush=True)
    except ModuleNotFoundError as error:
        if (error.name or "").startswith("memkind"):
            raise
        remedy = "In memkind's source folder, run: pip install '.[emulator,fuzz,doctor]'"
        print(f"memkind {command} needs the module {error.name}. {remedy}", file=sys.stderr)
        return COULD_NOT_RUN
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # as under `| head`. Python would flush again at exit
        sys.stdout = None
        return 128 + signal.SIGPIPE
    return status
