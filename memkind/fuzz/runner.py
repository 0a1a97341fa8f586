"""Starts workers on a runtime, and gives them cases."""

import contextlib
import json
import math
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from typing import Any

from memkind._core.errors import MemkindError
from memkind._driver import Memory
from memkind._text import counted, dotted, printable
from memkind.fuzz.cases import Case, Copy, to_json
from memkind.fuzz.oracle import Symptom
from memkind.guard.launch import guarded

_IMPATIENCE = 0.25
_ROWS_A_TIMEOUT = 50_000  # a tall copy may be one transfer a row
_PROBE_SECONDS = 60


class CouldNotRunError(MemkindError):
    """A runtime, a subject or a report is unusable."""


@dataclass(frozen=True)
class Target:
    """A runtime, and how to start Python on it."""

    name: str
    python: tuple[str, ...]
    environment: dict[str, str]

    @classmethod
    def local(cls, hip_library: str | None = None) -> "Target":
        chosen = {"MEMKIND_HIP_LIBRARY": hip_library} if hip_library else {}
        name = hip_library or os.environ.get("MEMKIND_EMULATED_RELEASE", "this machine")
        return cls(name, (sys.executable,), {**os.environ, **chosen})

    @classmethod
    def emulated(cls, release: str) -> "Target":
        from memkind.emulator import prepare

        launch = prepare(release)
        return cls(release, launch.python, launch.env)


@dataclass(frozen=True)
class Runtime:
    """What a worker found on its target."""

    platform: str
    version: tuple[int, ...]
    gpus: int
    emulated: bool
    unavailable: dict[Memory, str]
    missing_calls: tuple[str, ...] = ()

    @property
    def memories(self) -> list[Memory]:
        return [memory for memory in Memory if memory not in self.unavailable]

    def __str__(self) -> str:
        gpus = counted(self.gpus, "emulated GPU" if self.emulated else "GPU")
        return f"{self.platform.upper()} {dotted(self.version)}, {gpus}"


@dataclass(frozen=True)
class Outcome:
    """A failure if it has a symptom, else not tested if it has a reason, else a pass."""

    symptom: Symptom | None = None
    detail: str = ""
    picture: str = ""
    untested: str = ""
    blocked: bool = False  # it should have been tested, so no verdict can be given


class Worker:
    """One subject on one target. Subjects share no process, so that none suffers for another's wild write."""

    def __init__(self, target: Target, subject: str, timeout: float) -> None:
        self.subject = subject
        self.unavailable: dict[Memory, str] = {}  # it is told, so that it need not probe
        self._target = target
        self._timeout = timeout
        environment = guarded(target.environment, quiet=True) if subject == "guard" else target.environment
        self._process = subprocess.Popen(
            [*target.python, "-P", "-m", "memkind.fuzz.worker", subject],
            env={"OPENBLAS_NUM_THREADS": "1", **environment},  # the worker forks
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,  # out of the reach of Ctrl-C, which would look like a crash
        )
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        self._requests, self._replies = self._process.stdin, self._process.stdout

    def await_start(self) -> Runtime:
        reply = self._read()
        unavailable = {Memory(name): reason for name, reason in reply["unavailable"].items()}
        tuples = {name: tuple(reply[name]) for name in ("version", "missing_calls")}
        return Runtime(**{**reply, **tuples, "unavailable": unavailable})

    def submit(self, case: Case, patient: bool = False, idle: bool = False) -> None:
        """Unless `patient`, a hang is only a suspicion. If `idle`, the subject is not called."""
        rows = math.prod(case.shape[:-1]) if isinstance(case, Copy) else 0
        timeout = self._timeout * (1 + rows / _ROWS_A_TIMEOUT) * (1 if patient else _IMPATIENCE)
        self._write(
            to_json({"case": case, "timeout": timeout, "unavailable": self.unavailable, "idle": idle})
        )

    def collect(self) -> Outcome:
        reply = self._read()
        reply |= {name: printable(reply[name]) for name in ("detail", "untested") if name in reply}
        return Outcome(**{**reply, "symptom": Symptom(reply["symptom"]) if "symptom" in reply else None})

    def run(self, case: Case, patient: bool = False, idle: bool = False) -> Outcome:
        self.submit(case, patient, idle)
        return self.collect()

    def probe(self, memory: Memory, rounds: int) -> Outcome:
        """Allocates and frees. Restart the worker before it runs a case."""
        self._write({"memory": memory.value, "rounds": rounds, "timeout": _PROBE_SECONDS})
        return self.collect()

    def restart(self) -> None:
        self._write({})
        self._read()

    def close(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._replies.close()
        with contextlib.suppress(BrokenPipeError):
            self._requests.close()

    def _write(self, request: object) -> None:
        with contextlib.suppress(BrokenPipeError):  # the next read reports it
            print(json.dumps(request), file=self._requests, flush=True)

    def _read(self) -> dict[str, Any]:
        line = self._replies.readline()
        reply: dict[str, Any] = json.loads(line) if line else {"error": "its worker process ended"}
        if "error" in reply:
            raise CouldNotRunError(f"cannot test {self.subject} on {self._target.name}: {reply['error']}")
        return reply
