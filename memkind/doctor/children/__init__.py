"""Work that needs a runtime. It runs in a child, so the diagnosed process loads nothing and cannot crash."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from memkind.doctor.errors import DoctorError

TIMEOUT_SECONDS = 60
_LAST_WORDS = 300


class ChildError(Exception):
    """A child crashed, hung or failed. The message continues "It ..."."""


def ask(module: str, environment: Mapping[str, str], **arguments: object) -> Any:
    """Runs a module of this package in a new process, and returns its answer."""
    command = [sys.executable, "-P", "-m", f"{__name__}.{module}", json.dumps(arguments)]
    try:
        child = subprocess.run(
            command,
            env={**environment, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise ChildError(f"gave no answer in {TIMEOUT_SECONDS} s") from None
    except OSError as error:
        raise DoctorError(f"cannot start {sys.executable!r} to inspect the runtimes: {error}") from error
    if child.returncode == 0 and child.stdout:
        return json.loads(child.stdout.splitlines()[-1])  # start-up hooks may have printed before it
    status = child.returncode
    ending = f"crashed ({signal.strsignal(-status)})" if status < 0 else f"exited with status {status}"
    last_line = child.stderr.strip().rpartition("\n")[2][-_LAST_WORDS:]
    raise ChildError(f"{ending}: {last_line}" if last_line else ending)


def answer(work: Callable[..., object]) -> NoReturn:
    """The child's side of `ask`."""
    with os.fdopen(os.dup(sys.stdout.fileno()), "w") as channel:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # runtimes log to stdout too
        print(f"\n{json.dumps(work(**json.loads(sys.argv[1])))}", file=channel)
    os._exit(0)  # a runtime that fails while shutting down has still answered
