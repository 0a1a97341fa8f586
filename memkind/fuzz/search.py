"""Runs cases on every subject of one runtime, and keeps the score."""

import contextlib
import time
from collections.abc import Iterator, Mapping

from memkind.fuzz.cases import Case, Copy
from memkind.fuzz.report import FAILED, NOT_TESTED, PASSED, Run
from memkind.fuzz.runner import Outcome, Runtime, Target, Worker
from memkind.fuzz.subjects import RAW_SUBJECTS
from memkind.fuzz.triage import Signature, Triage


class Search:
    def __init__(self, workers: list[Worker], run: Run) -> None:
        self.run = run
        raw: set[Signature] = set()  # the raw subjects share their causes; any other has its own
        self._triages = [
            Triage(worker, run, raw if worker.subject in RAW_SUBJECTS else set()) for worker in workers
        ]

    def examine(self, case: Case) -> None:
        triages = []
        for triage in self._able_to_run(case):
            if triage.avoids(case):
                self.run.not_tested[f"{triage.worker.subject}: cases like a crash or hang already found"] += 1
            else:
                triages.append(triage)
        self._score(case, triages)

    def replay(self, cases: Mapping[str, Case]) -> None:
        """Try the smallest cases of other runs, by cause."""
        for cause, case in cases.items():
            self.run.replayed[cause] = self._score(case, self._able_to_run(case))

    def _able_to_run(self, case: Case) -> list[Triage]:
        """Only memkind promises NumPy's result for views and overlap."""
        plain = not isinstance(case, Copy) or case.plain
        return [triage for triage in self._triages if plain or triage.worker.subject == "memkind"]

    def _score(self, case: Case, triages: list[Triage]) -> str:
        for triage in triages:
            triage.worker.submit(case)
        outcomes = [triage.worker.collect() for triage in triages]
        self.run.cases += 1
        results = [self._record(case, *pair) for pair in zip(triages, outcomes, strict=True)]
        return next((result for result in (FAILED, PASSED) if result in results), NOT_TESTED)

    def _record(self, case: Case, triage: Triage, outcome: Outcome) -> str:
        subject, outcome = triage.worker.subject, triage.rule_out_slowness(case, outcome)
        if outcome.untested:
            self.run.not_tested[f"{subject}: {outcome.untested}"] += 1
            return NOT_TESTED
        self.run.tested[subject] += 1
        result = triage.explain(case, outcome.symptom, outcome).cause if outcome.symptom else PASSED
        if isinstance(case, Copy):
            self.run.pair(subject, case.src.memory, case.dst.memory)[result] += 1
        return FAILED if outcome.symptom else PASSED


@contextlib.contextmanager
def open_search(
    target: Target, subjects: list[str], timeout: float, run: Run | None = None
) -> Iterator[Search]:
    """Start a worker for each subject, to begin a run or to add to one."""
    started = time.monotonic()
    with contextlib.ExitStack() as stack:
        workers = [
            stack.enter_context(contextlib.closing(Worker(target, name, timeout))) for name in subjects
        ]
        runtimes = [worker.await_start() for worker in workers]
        run = run or _new_run(target, runtimes[0], subjects)
        try:
            yield Search(workers, run)
        finally:
            run.seconds = round(run.seconds + time.monotonic() - started, 1)


def _new_run(target: Target, runtime: Runtime, subjects: list[str]) -> Run:
    gaps = [f"{memory.value} memory: {reason}" for memory, reason in runtime.unavailable.items()]
    if runtime.gpus < 2:
        gaps.append("copies between GPUs: there is only one")
    if runtime.emulated:
        gaps.append("the hardware, its driver and their timing: the GPUs are emulated")
    else:
        gaps.append("overruns of anything but registered memory: they could harm what lies beyond")
    run = Run(target.name, runtime, subjects)
    run.not_tested.update(dict.fromkeys(gaps, 0))
    return run
