"""`memkind run`. It becomes a new interpreter, so that the program starts just as under `python`."""

import fcntl
import itertools
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from memkind._command import new_parser

_OWN_OPTIONS = ("--quiet", "-h", "--help")
_FIRST_SPARE_DESCRIPTOR = 100  # the program gets the low ones, as it would alone
_COUNT_BYTES = 8


def main(argv: Sequence[str]) -> int:
    parser = new_parser(
        "run",
        "Run a Python program and its workers, with CuPy's and PyTorch's transfers made by memkind.",
        usage="%(prog)s [--quiet] SCRIPT|-m MODULE [ARGUMENTS]",
    )
    parser.add_argument("--quiet", action="store_true", help="do not end with the number of bytes")
    own = list(itertools.takewhile(_OWN_OPTIONS.__contains__, argv))
    options, program = parser.parse_args(own), argv[len(own) :]
    if not program or (program[0].startswith("-") and (program[0] not in ("-m", "--") or len(program) < 2)):
        parser.error("give a SCRIPT, or -m and a MODULE")
    search_path = filter(None, [str(Path(__file__).parent / "site"), os.environ.get("PYTHONPATH")])
    settings = {"PYTHONPATH": os.pathsep.join(search_path), "MEMKIND_RUN_PREFIX": sys.prefix}
    if not options.quiet:
        settings["MEMKIND_RUN_COUNT"] = _new_count()
    os.execve(sys.executable, [sys.executable, *program], os.environ | settings)


def _new_count() -> str:
    """Says where the processes find it. The file has no name, so nothing remains however they end."""
    with tempfile.TemporaryFile() as file:
        file.truncate(_COUNT_BYTES)
        descriptor = fcntl.fcntl(file, fcntl.F_DUPFD, _FIRST_SPARE_DESCRIPTOR)
    return f"{os.getpid()}:{descriptor}:{os.fstat(descriptor).st_ino}"
