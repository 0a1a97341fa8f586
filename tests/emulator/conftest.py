import subprocess
import sys
import textwrap
from pathlib import Path

import emulated
import pytest

INSIDE = Path(__file__).parent / "inside"
PRELUDE = "from calls import *\nfrom memkind.emulator import control\n"


@pytest.fixture
def inside():
    """The environment in which a child can import from inside/."""
    return {"PYTHONPATH": str(INSIDE)}


@pytest.fixture
def program(inside):
    """Runs source code that uses inside/calls.py."""

    def run(source, release="6.3.3", env=None, **options):
        arguments = ["-c", PRELUDE + textwrap.dedent(source)]
        return emulated.run(release, arguments, env={**inside, **(env or {})}, timeout=120, **options)

    return run


@pytest.fixture
def succeeds(program):
    def run(source, *arguments, **options):
        result = program(source, *arguments, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


@pytest.fixture
def emulate():
    """Runs the command as a user would."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "memkind", "emulate", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)

    return run
