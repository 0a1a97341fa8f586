"""`memkind guard`, which hands over to memkind-guard."""

import sys
from collections.abc import Sequence
from pathlib import Path

from memkind._command import complain
from memkind.guard.launch import LAUNCHER, become, parse_environment


def _environment_at_start() -> dict[str, str]:
    """In the C locale, Python has changed LC_CTYPE since."""
    return parse_environment(Path("/proc/self/environ").read_bytes())


def main(argv: Sequence[str]) -> int:
    try:
        become([str(LAUNCHER), *argv], {**_environment_at_start(), "MEMKIND_GUARD_PYTHON": sys.executable})
    except OSError as error:
        return complain("guard", f"cannot run {LAUNCHER}: {error.strerror}. Install memkind again.")
