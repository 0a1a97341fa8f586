"""`memkind doctor`."""

import argparse
import contextlib
import ctypes
import json
import os
import sys
import traceback
from collections.abc import Iterator, Sequence

from memkind._command import COULD_NOT_RUN, complain, new_parser
from memkind.doctor.diagnosis import diagnose
from memkind.doctor.errors import DoctorError

_HEALTHY, _PROBLEMS = 0, 1
_STDOUT, _STDERR = 1, 2


def _parser() -> argparse.ArgumentParser:
    parser = new_parser(
        "doctor",
        "Check this machine's runtimes, GPUs and binaries.",
        epilog="Exit status: 0 when healthy, 1 with problems, 2 when it could not run.",
    )
    for flag, dest, metavar, summary in (
        ("--import", "imports", "MODULE", "import this first, to see which runtime it loads"),
        ("--binary", "binaries", "FILE", "compare the code in this fat binary with the GPUs"),
        ("--package", "packages", "NAME", "do the same for every library of this Python package"),
    ):
        parser.add_argument(
            flag, dest=dest, metavar=metavar, action="append", default=[], help=f"{summary} (repeatable)"
        )
    parser.add_argument("--no-self-test", action="store_true", help="make no test copies")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    return parser


@contextlib.contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Keeps what imported modules print, from Python or C, out of the report."""
    sys.stdout.flush()
    saved = os.dup(_STDOUT)
    os.dup2(_STDERR, _STDOUT)
    try:
        yield
    finally:
        sys.stdout.flush()
        ctypes.CDLL(None).fflush(None)
        os.dup2(saved, _STDOUT)
        os.close(saved)


def main(argv: Sequence[str]) -> int:
    options = _parser().parse_args(argv)
    try:
        with _stdout_to_stderr():
            report = diagnose(
                imports=options.imports,
                binaries=options.binaries,
                packages=options.packages,
                self_test=not options.no_self_test,
            )
    except DoctorError as error:
        return complain("doctor", error)
    except Exception:  # Python's own status for this would read as "problems found"
        traceback.print_exc()
        return COULD_NOT_RUN
    text = json.dumps(report.to_dict(), indent=2) if options.json else str(report)
    encoding = sys.stdout.encoding
    print(text.encode(encoding, "backslashreplace").decode(encoding))  # paths need not be text
    return _HEALTHY if report.healthy else _PROBLEMS
