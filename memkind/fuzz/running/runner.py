"""Starts workers on a runtime, and gives them cases."""

import contextlib
import functools
import json
import math
import os
import signal
import subprocess
import sys
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memkind._core.errors import MemkindError
from memkind._driver import Memory
from memkind._quirks import Symptom
from memkind._text import printable
from memkind.emulator import prepare
from memkind.emulator.stand_ins import dynamic_symbols
from memkind.fuzz.cases import Case, Copy, to_json
from memkind.fuzz.cases.calls import unknown_calls
from memkind.fuzz.cases.runtime import Runtime
from memkind.guard.launch import guarded

GUARD_MODES = {"guard": "correct", "strict-guard": "strict"}  # by subject
_IMPATIENCE = 0.25
_ROWS_A_TIMEOUT = 50_000  # a tall copy may be one transfer a row
_BYTES_A_TIMEOUT = 2**24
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
        launch = prepare(release)
        return cls(release, launch.python, launch.env)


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

    def __init__(self, target: Target, subject: str, timeout: float, unavailable: dict[Memory, str]) -> None:
        self.subject = subject
        self._unavailable = unavailable  # it is told, so that it need not probe
        self._target = target
        self._timeout = timeout
        environment = target.environment
        if subject in GUARD_MODES:
            environment = guarded(environment, quiet=True, MODE=GUARD_MODES[subject], AS="")
        self._process = subprocess.Popen(
            [*target.python, "-P", "-m", "memkind.fuzz.running.worker", subject],
            env={"OPENBLAS_NUM_THREADS": "1", **environment},  # the worker forks
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,  # out of the reach of Ctrl-C, which would look like a crash
        )
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        self._requests, self._replies = self._process.stdin, self._process.stdout

    @functools.cached_property
    def greeting(self) -> dict[str, Any]:
        return self._read()

    def submit(self, case: Case, patient: bool = False, idle: bool = False) -> None:
        """Unless `patient`, a hang is only a suspicion. If `idle`, the subject is not called."""
        shape = case.shape if isinstance(case, Copy) else (0, 0)
        extra = math.prod(shape[:-1]) / _ROWS_A_TIMEOUT + math.prod(shape) / _BYTES_A_TIMEOUT
        timeout = self._timeout * (1 + extra) * (1 if patient else _IMPATIENCE)
        self._write(
            to_json({"case": case, "timeout": timeout, "unavailable": self._unavailable, "idle": idle})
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


class Crew:
    """The workers on one target. Any beyond `subjects` starts when it is first needed."""

    def __init__(self, target: Target, subjects: list[str], timeout: float) -> None:
        self.subjects = subjects
        self.unavailable: dict[Memory, str] = {}
        self._launch = functools.partial(Worker, target, timeout=timeout, unavailable=self.unavailable)
        self._workers: dict[str, Worker] = {}

    def await_start(self) -> Runtime:
        facts = dict(self.workers(self.subjects)[0].greeting)
        facts |= {name: tuple(facts[name]) for name in ("version", "missing_calls", "features")}
        facts["unavailable"] = {Memory(name): reason for name, reason in facts["unavailable"].items()}
        exported = dynamic_symbols(Path(facts.pop("path")), imported=False)
        return Runtime(unknown_calls=unknown_calls(exported), **facts)

    def workers(self, subjects: Collection[str]) -> list[Worker]:
        """Once all of them are ready."""
        for name in subjects:
            if name not in self._workers:
                self._workers[name] = self._launch(name)
        return [self._workers[name] for name in subjects if self._workers[name].greeting]

    def run(self, cases: dict[str, Case], patient: bool = False) -> dict[str, Outcome]:
        """By subject, all at once."""
        workers = self.workers(cases)
        for worker in workers:
            worker.submit(cases[worker.subject], patient)
        return {worker.subject: worker.collect() for worker in workers}

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()
