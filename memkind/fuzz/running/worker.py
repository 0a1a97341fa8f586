"""The process that runs one subject's cases: `python -m memkind.fuzz.running.worker SUBJECT`.

It loads the runtime but never initialises it. A forked child does that and runs the cases, so that
replacing one that has crashed or hung costs little. Requests and replies are lines of JSON.
"""

import contextlib
import fcntl
import json
import multiprocessing
import os
import re
import resource
import signal
import sys
from multiprocessing.connection import Connection
from typing import Any

from memkind._core.errors import NoRuntimeError
from memkind._core.runtimes.loader import find_runtime
from memkind._driver import DriverError, Memory, open_driver
from memkind._quirks import Symptom
from memkind.emulator.errors import NOT_MODELLED_STATUS
from memkind.fuzz.cases import case_from_json, to_json
from memkind.fuzz.cases.calls import every_call
from memkind.fuzz.running.oracle import Call, Failure
from memkind.fuzz.running.patience import is_ready_in_time
from memkind.fuzz.subjects import Subject, load_subject

Message = dict[str, Any]

_START_SECONDS = 300  # the first start may have to compile the runtime's kernels
_EXIT_SECONDS = 10
_LAST_WORDS_BYTES = 2000
_STDOUT, _STDERR = 1, 2
_ADDRESS = re.compile(r"0x[0-9a-f]{6,}")


def _failed(symptom: Symptom, detail: str, picture: str = "") -> Message:
    """Addresses are left out, so that two runs give the same report."""
    return {"symptom": symptom.value, "detail": _ADDRESS.sub("0x...", detail), "picture": picture}


def _describe_runtime() -> Message:
    driver = open_driver()
    calls = {function for *_, function in every_call()} if driver.platform == "hip" else ()
    return {
        "path": driver.path,
        "platform": driver.platform,
        "version": driver.version,
        "gpus": driver.device_count,
        "emulated": driver.emulated,
        "unavailable": to_json(driver.unsupported() | driver.harmful()),
        "missing_calls": sorted(function for function in calls if not hasattr(driver.lib, function)),
        "features": driver.features(),
    }


def _probe(memory: str, rounds: int) -> Message:
    driver = open_driver()
    reason = driver.unsupported().get(Memory(memory)) or driver.probe(Memory(memory), rounds)
    return {"untested": reason} if reason else {}


def _decline(_: Call) -> None:
    raise NotImplementedError


def _run_case(subject: Subject, case: Message, unavailable: dict[str, str], idle: bool) -> Message:
    open_driver().unavailable = {Memory(name): reason for name, reason in unavailable.items()}
    subject = Subject(_decline) if idle else subject
    try:
        subject.check(case_from_json(case))
    except Failure as failure:
        return _failed(failure.symptom, failure.detail, failure.picture)
    except NotImplementedError as reason:
        return {"untested": str(reason) or "cases that the subject does not implement"}
    except DriverError as error:
        return _failed(Symptom.CRASH, f"the runtime stopped working: {error}")
    except Exception as error:  # the subject's own have been judged as refusals
        return {"untested": f"the fuzzer failed with {type(error).__name__}: {error}", "blocked": True}
    return {}


def _answer(subject: Subject, request: Message) -> Message:
    if "wake" in request:
        return _wake(request["wake"])
    return _probe(**request) if "memory" in request else _run_case(subject, **request)


def _wake(need: int | str) -> Message:
    """Starts a GPU, or the process that exports memory. That must not count as the subject's time."""
    if isinstance(need, str):
        open_driver().probe(Memory(need))
    elif need < open_driver().device_count:
        open_driver().service_stream(need)  # the first compiles the runtime's kernels
    return {}


def _needs_of(case: Message) -> set[int | str]:
    parts = case["steps"] if "steps" in case else [case, case["dst"], case["src"]]
    shared = (part["memory"] for part in parts if part.get("memory") == Memory.IPC.value)
    return {*shared, *(part["device"] for part in parts)}


def _serve(name: str, pipe: Connection, supervisor_end: Connection, log: int) -> None:
    supervisor_end.close()
    os.dup2(log, _STDOUT)
    os.dup2(log, _STDERR)
    try:
        runtime, subject = _describe_runtime(), load_subject(name)
        _wake(0)
    except Exception as error:
        _send(pipe, {"error": f"{type(error).__name__}: {error}"})
        return
    _send(pipe, runtime)
    with contextlib.suppress(EOFError):
        while True:
            _send(pipe, _answer(subject, pipe.recv()))


def _send(pipe: Connection, reply: Message) -> None:
    pipe.send_bytes(json.dumps(reply).encode())


def _is_outcome(reply: object) -> bool:
    """After a wild write, a child may answer with anything."""
    match reply:
        case {"symptom": str(symptom), "detail": str(), "picture": str(), **rest}:
            return not rest and any(symptom == known.value for known in Symptom)
        case {"untested": str(), **rest}:
            return rest in ({}, {"blocked": True})
    return reply == {}


class _Child:
    def __init__(self, name: str) -> None:
        self._log = os.memfd_create("output")
        fcntl.fcntl(self._log, fcntl.F_SETFL, os.O_APPEND)
        self._pipe, far_end = multiprocessing.Pipe()
        arguments = (name, far_end, self._pipe, self._log)
        self._process = multiprocessing.get_context("fork").Process(target=_serve, args=arguments)
        self._process.start()
        far_end.close()
        self._greeting: Message | None = None
        self._awake: set[int | str] = {0}
        self.usable = True

    def greeting(self) -> Message:
        """The runtime's description, or an error."""
        if self._greeting is None:
            reply = self._receive(_START_SECONDS)
            self._greeting = reply if self.usable else {"error": reply.get("detail") or reply["untested"]}
        return self._greeting

    def run(self, timeout: float, **request: Any) -> Message:
        if "error" in self.greeting():
            return self.greeting()
        os.ftruncate(self._log, 0)
        for need in _needs_of(request["case"]) - self._awake if "case" in request else ():
            self._awake.add(need)
            if failure := self._ask({"wake": need}, _START_SECONDS):
                return failure
        reply = self._ask(request, timeout)
        self.usable &= reply.get("symptom") != Symptom.CRASH.value
        return reply

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()
        os.close(self._log)

    def _ask(self, request: Message, timeout: float) -> Message:
        with contextlib.suppress(ConnectionError):  # its death is reported in place of a reply
            self._pipe.send(request)
        with contextlib.suppress(ValueError):
            if _is_outcome(reply := self._receive(timeout)):
                return reply
        self.usable = False
        return _failed(Symptom.CRASH, "the process was damaged, and its answer was garbled")

    def _receive(self, timeout: float) -> Message:
        with contextlib.suppress(EOFError, ConnectionError):
            if is_ready_in_time(self._pipe, self._process.pid or 0, timeout):
                reply: Message = json.loads(self._pipe.recv_bytes())
                return reply
            self.usable = False
            return _failed(Symptom.HANG, "the case did not end")
        self.usable = False
        if is_ready_in_time(self._process.sentinel, self._process.pid or 0, _EXIT_SECONDS):
            self._process.join()
        return self._obituary(self._process.exitcode or 0)

    def _obituary(self, status: int) -> Message:
        start = max(0, os.fstat(self._log).st_size - _LAST_WORDS_BYTES)
        lines = os.pread(self._log, _LAST_WORDS_BYTES, start).decode(errors="replace").strip().splitlines()
        last_words = lines[-1] if lines else ""
        if status == NOT_MODELLED_STATUS and "MEMKIND_EMULATED_RELEASE" in os.environ:
            return {"untested": last_words, "blocked": True}
        ending = signal.strsignal(-status) if status < 0 else f"Exit status {status}"
        return _failed(Symptom.CRASH, f"{ending}: {last_words}".removesuffix(": "))


def main(name: str) -> None:
    """Replies once unasked, with the greeting. An empty request asks for a fresh child."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    sys.path.insert(0, os.getcwd())  # for the user's module; memkind itself is already imported
    with contextlib.suppress(NoRuntimeError):  # the child meets it again, and reports it
        find_runtime()
    child = _Child(name)
    try:
        print(json.dumps(child.greeting()), flush=True)
        for request in map(json.loads, sys.stdin):
            print(json.dumps(child.run(**request) if request else {}), flush=True)
            if not (request and child.usable):
                child.stop()
                child = _Child(name)
    finally:
        child.stop()


if __name__ == "__main__":
    main(sys.argv[1])
