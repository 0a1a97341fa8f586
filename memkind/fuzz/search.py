"""Runs cases on every subject of one runtime, and keeps the score."""

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator

from memkind.fuzz.cases import Case, Copy, is_memset
from memkind.fuzz.causes import quirk_named
from memkind.fuzz.probe import probe_memories
from memkind.fuzz.report import FAILED, NOT_TESTED, PASSED, Cover, Finding, Lead, Run
from memkind.fuzz.runner import CouldNotRunError, Outcome, Runtime, Target, Worker
from memkind.fuzz.subjects import DECLINED_CAPTURE, RAW_SUBJECTS, as_taken_by
from memkind.fuzz.triage import Experience, Triage

_WORST_FIRST = (FAILED, NOT_TESTED, PASSED)

Result = tuple[str, Finding | None]


class Search:
    def __init__(self, start_worker: Callable[[str], Worker], workers: list[Worker], run: Run) -> None:
        self.run = run
        self._start_worker = start_worker
        self._workers = {worker.subject: worker for worker in workers}
        raw = Experience()
        self._triages = {
            worker.subject: Triage(
                worker, workers, run, raw if worker.subject in RAW_SUBJECTS else Experience()
            )
            for worker in workers
        }

    def examine(self, case: Case) -> None:
        cases = self._for_each_subject(case)
        for subject in [name for name in cases if self._triages[name].avoids(cases[name])]:
            self.run.not_tested[f"{subject}: cases like a crash or hang already found"] += 1
            del cases[subject]
        self._score(cases)

    def replay(self, leads: Iterable[Lead]) -> None:
        """Tries the smallest cases of other runs. A cause passes only if all of its cases do."""
        for lead in dict.fromkeys(leads):
            cases = self._for_each_subject(lead.case)
            results = self._score(cases)
            own, finding = results.get(lead.subject, (PASSED, None))
            seen = [result for result, _ in results.values()]
            result = FAILED if FAILED in seen else own if PASSED in seen else NOT_TESTED
            earlier = self.run.replayed.get(lead.cause, PASSED)
            self.run.replayed[lead.cause] = min(result, earlier, key=_WORST_FIRST.index)
            if not cases:
                self.run.not_tested["stored cases that none of these subjects takes"] += 1
            if finding and _is_renamed(lead, finding):
                self.run.renamed[lead.cause] = finding.cause

    def check_cover(self) -> None:
        """Gives each finding's smallest case to memkind or, if it is a memset, to the guard."""
        for finding in self.run.findings:
            if finding.cover is Cover.UNCHECKED:
                with contextlib.suppress(CouldNotRunError):
                    finding.cover = Cover.NONE if "memkind" in finding.failures else self._cover(finding.case)

    def _cover(self, case: Case) -> Cover:
        subject = "guard" if is_memset(case) else "memkind"
        taken = as_taken_by(subject, case)
        if taken is None:
            return Cover.NONE
        if subject not in self._workers:
            self._workers[subject] = self._start_worker(subject)
        outcome = self._workers[subject].run(taken, patient=True)
        if outcome.symptom and subject in self._triages:
            self._record(subject, taken, outcome)
        if outcome.untested:
            return Cover.REFUSED if outcome.untested == DECLINED_CAPTURE else Cover.UNCHECKED
        return Cover.NONE if outcome.symptom else Cover.GUARD if subject == "guard" else Cover.RIGHT

    def _for_each_subject(self, case: Case) -> dict[str, Case]:
        return {subject: taken for subject in self._triages if (taken := as_taken_by(subject, case))}

    def _score(self, cases: dict[str, Case]) -> dict[str, Result]:
        for subject, case in cases.items():
            self._workers[subject].submit(case)
        outcomes = {subject: self._workers[subject].collect() for subject in cases}
        self.run.cases += 1
        return {subject: self._record(subject, case, outcomes[subject]) for subject, case in cases.items()}

    def _record(self, subject: str, case: Case, outcome: Outcome) -> Result:
        triage = self._triages[subject]
        outcome = triage.rule_out_other_causes(case, outcome)
        if outcome.untested:
            self.run.not_tested[f"{subject}: {outcome.untested}"] += 1
            if outcome.blocked:
                self.run.leave_incomplete(outcome.untested)
            return NOT_TESTED, None
        self.run.tested[subject] += 1
        finding = triage.explain(case, outcome.symptom, outcome) if outcome.symptom else None
        if isinstance(case, Copy) and not case.form.is_memset:
            self.run.pair(subject, case.src.memory, case.dst.memory)[
                finding.cause if finding else PASSED
            ] += 1
        return FAILED if finding else PASSED, finding


def _is_renamed(lead: Lead, finding: Finding) -> bool:
    """The same case fails in the same way, and the quirk table does not tell the two causes apart."""
    is_alike = lead.cause != finding.cause and lead.symptom is finding.symptom
    return is_alike and not (finding.known and quirk_named(lead.cause))


@contextlib.contextmanager
def open_search(
    target: Target, subjects: list[str], timeout: float, run: Run | None = None
) -> Iterator[Search]:
    """Start a worker for each subject, to begin a run or to add to one."""
    started = time.monotonic()
    with contextlib.ExitStack() as stack:

        def launch(subject: str) -> Worker:
            return stack.enter_context(contextlib.closing(Worker(target, subject, timeout)))

        def start_another(subject: str) -> Worker:
            worker = launch(subject)
            worker.await_start()
            worker.unavailable = workers[0].unavailable
            return worker

        workers = list(map(launch, subjects))
        runtimes = [worker.await_start() for worker in workers]
        run = run or _new_run(target, runtimes[0], workers)
        for worker in workers:
            worker.unavailable = run.runtime.unavailable
        try:
            search = Search(start_another, workers, run)
            yield search
            search.check_cover()
        except CouldNotRunError as error:
            run.leave_incomplete(str(error))
        finally:
            run.seconds = round(run.seconds + time.monotonic() - started, 1)


def _new_run(target: Target, runtime: Runtime, workers: list[Worker]) -> Run:
    run = Run(target.name, runtime, [worker.subject for worker in workers])
    probe_memories(workers[0], run)
    gaps = [f"{memory.value} memory: {reason}" for memory, reason in run.runtime.unavailable.items()]
    if runtime.missing_calls:
        gaps.append(f"calls that this runtime lacks: {', '.join(runtime.missing_calls)}")
    if runtime.gpus < 2:
        gaps.append("copies between GPUs: there is only one")
    if runtime.emulated:
        gaps.append("the hardware, its driver and their timing: the GPUs are emulated")
    else:
        gaps.append("overruns of anything but registered memory: they could harm what lies beyond")
    run.not_tested.update(dict.fromkeys(gaps, 0))
    return run
