"""Runs witnesses and other cases on every subject of one runtime, and keeps the score."""

import contextlib
import time
from collections.abc import Iterable, Iterator

from memkind._quirks import RECORDS, Cover, Record, Symptom, Way
from memkind.fuzz.cases import Case, Copy
from memkind.fuzz.cases.traits import traits
from memkind.fuzz.cases.witnesses import case_of
from memkind.fuzz.judging.comparison import is_worse_than_raw
from memkind.fuzz.judging.cover import measure_cover
from memkind.fuzz.judging.findings import FAILED, NOT_TESTED, PASSED, SHOWN_WAYS, Finding, Lead, Run
from memkind.fuzz.judging.probe import new_run
from memkind.fuzz.judging.triage import Experience, Triage
from memkind.fuzz.running.runner import CouldNotRunError, Crew, Outcome, Target
from memkind.fuzz.subjects import RAW_SUBJECTS, WAYS, as_taken_by

_WORST_FIRST = (FAILED, NOT_TESTED, PASSED)
_RACE_ROUNDS = 50

Result = tuple[str, Finding | None]


class Search:
    def __init__(self, crew: Crew, run: Run) -> None:
        self.run = run
        self._crew = crew
        raw = Experience()
        self._triages = {
            worker.subject: Triage(worker, run, raw if worker.subject in RAW_SUBJECTS else Experience())
            for worker in crew.workers(run.subjects)
        }
        self._evidence: dict[str, dict[Case, set[Symptom]]] = {}  # by cause: the witnesses that showed it

    def try_witnesses(self) -> None:
        """This release's go first, so that one which they break by the way is recognised at once."""
        runtime = self.run.runtime
        others = [record for record in RECORDS.values() if runtime.platform == "hip" and record.versions]
        for record in dict.fromkeys(runtime.quirks + others):
            witnesses = record.witnesses_on(runtime.version, runtime.features)
            seen = {self._try_witness(record, case_of(witness)) for witness in witnesses}
            if record.witnesses:
                result = PASSED if PASSED in seen else NOT_TESTED
                self.run.witnessed[record.name] = FAILED if FAILED in seen else result

    def _try_witness(self, record: Record, case: Case) -> str:
        """One that fails for another known cause says nothing of its own, and nor does a race that passes."""
        cases = self._for_each_subject(case)
        if record.cover(Way.ENGINE) is Cover.REMAINS:  # and so a failure would be no fault of memkind's
            cases.pop("memkind", None)
        is_race = self.run.is_race(record.effects[0]) and record in self.run.runtime.quirks
        for _ in range(_RACE_ROUNDS if is_race else 1):
            results = self._score(cases, record).values()
            if any(one and (one.cause == record.name or not one.known) for _, one in results):
                return FAILED
        seen = {result for result, _ in results}
        return PASSED if PASSED in seen and FAILED not in seen and not is_race else NOT_TESTED

    def examine(self, case: Case) -> None:
        cases = self._for_each_subject(case)
        for subject in [name for name in cases if self._triages[name].avoids(cases[name])]:
            self.run.not_tested[f"{subject}: cases like a crash or hang already found"] += 1
            del cases[subject]
        self._score(cases)
        self.run.cases += 1

    def replay(self, leads: Iterable[Lead]) -> None:
        """Tries the smallest cases of other runs. A cause passes only if all of its cases do."""
        for lead in dict.fromkeys(leads):
            record = RECORDS.get(lead.cause)
            record = record if record and lead.case in map(case_of, record.witnesses) else None
            if record and record.name in self.run.witnessed:
                continue
            cases = self._for_each_subject(lead.case)
            results = self._score(cases, record)
            self.run.cases += 1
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
        """Gives each finding's witnesses, or else its smallest case, to memkind and to the guard."""
        ways = SHOWN_WAYS if self.run.runtime.platform == "hip" else [Way.ENGINE]
        for finding in (finding for finding in self.run.findings if not finding.covers):
            evidence = self._evidence.get(finding.cause) or {finding.case: {finding.symptom}}
            covers = [measure_cover(self._crew, ways, case, symptoms) for case, symptoms in evidence.items()]
            finding.set_covers({way: Cover.overall(each[way] for each in covers) for way in ways})

    def _for_each_subject(self, case: Case) -> dict[str, Case]:
        return {subject: taken for subject in self._triages if (taken := as_taken_by(subject, case))}

    def _score(self, cases: dict[str, Case], witness_of: Record | None = None) -> dict[str, Result]:
        outcomes = self._crew.run(cases)
        return {name: self._record(name, case, outcomes[name], witness_of) for name, case in cases.items()}

    def _record(self, subject: str, case: Case, outcome: Outcome, witness_of: Record | None) -> Result:
        triage = self._triages[subject]
        finding: Finding | None
        if triage.has_excuse(case, outcome) and is_worse_than_raw(self._crew, subject, case, outcome):
            finding, outcome = triage.accept_regression(case, outcome), Outcome()
        elif witness_of and outcome.symptom and (finding := triage.accept_witness(witness_of, case, outcome)):
            symptoms = self._evidence.setdefault(finding.cause, {}).setdefault(case, set())
            way, version = WAYS.get(subject), self.run.runtime.version
            if not way or witness_of.cover_of_case(way, version, traits(case)) is not Cover.REFUSED:
                symptoms.add(outcome.symptom)  # a way's own refusal is no symptom of the fault
        else:
            outcome = triage.rule_out_other_causes(case, outcome)
            finding = triage.explain(case, outcome.symptom, outcome) if outcome.symptom else None
        if outcome.untested:
            self.run.not_tested[f"{subject}: {outcome.untested}"] += 1
            if outcome.blocked:
                self.run.leave_incomplete(outcome.untested)
            return NOT_TESTED, None
        self.run.tested[subject] += 1
        if isinstance(case, Copy) and not case.form.is_memset:
            counts = self.run.pair(subject, case.src.memory, case.dst.memory)
            counts[finding.cause if finding else PASSED] += 1
        return FAILED if finding else PASSED, finding


def _is_renamed(lead: Lead, finding: Finding) -> bool:
    """The same case fails in the same way, and the records do not tell the two causes apart."""
    is_alike = lead.cause != finding.cause and lead.symptom is finding.symptom
    return is_alike and not (finding.known and lead.cause in RECORDS)


@contextlib.contextmanager
def open_search(
    target: Target, subjects: list[str], timeout: float, run: Run | None = None
) -> Iterator[Search]:
    """Start a worker for each subject, to begin a run or to add to one."""
    started = time.monotonic()
    with contextlib.closing(Crew(target, subjects, timeout)) as crew:
        runtime = crew.await_start()
        run = run or new_run(target.name, runtime, crew)
        crew.unavailable.update(run.runtime.unavailable)
        try:
            search = Search(crew, run)
            yield search
            search.check_cover()
        except CouldNotRunError as error:
            run.leave_incomplete(str(error))
        finally:
            run.seconds = round(run.seconds + time.monotonic() - started, 1)
