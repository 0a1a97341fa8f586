"""Turns one subject's failures into findings: confirms, shrinks and groups them."""

import collections
from dataclasses import dataclass, field, replace

from memkind._driver import Memory
from memkind._quirks import Record, Symptom
from memkind.fuzz.cases import Case, Copy
from memkind.fuzz.cases.calls import function_for
from memkind.fuzz.cases.shrink import shrink, with_side
from memkind.fuzz.cases.traits import summarise, traits
from memkind.fuzz.judging.causes import may_show, suspects
from memkind.fuzz.judging.findings import Finding, Run
from memkind.fuzz.running.oracle import DECLINED_PITCH
from memkind.fuzz.running.runner import Outcome, Worker
from memkind.fuzz.subjects import RAW_SUBJECTS, WAYS

# Effort is counted, not timed, so that a seed gives the same findings on every machine.
_LISTED_EFFORT = 1200  # for shrinking a fault that the quirk table already explains
_UNLISTED_EFFORT = 24_000
_REPETITION_EFFORT = 600  # what further crashes or hangs of one cause may cost before it is avoided
_COSTS = {Symptom.CRASH: 300, Symptom.HANG: 600}  # any other attempt costs 1
_CONFIRMATIONS = 3


@dataclass(frozen=True)
class Signature:
    """Recognises further failures of a cause that is not in the quirk table."""

    symptom: Symptom
    traits: frozenset[str]
    cause: str


@dataclass
class Experience:
    """What a search has learnt of its causes. The raw subjects share theirs, since they fail alike."""

    signatures: set[Signature] = field(default_factory=set)
    fatal_costs: collections.Counter[str] = field(default_factory=collections.Counter)


class _Investigation:
    """Experiments on one failure. `case` and `outcome` are the smallest so far."""

    def __init__(self, triage: "Triage", case: Case, symptom: Symptom, outcome: Outcome) -> None:
        self._triage = triage
        self.symptom = symptom
        self._is_listed = bool(triage.known_rules(case, symptom))
        self._effort = _LISTED_EFFORT if self._is_listed else _UNLISTED_EFFORT
        self._is_steady = True
        self.case = case
        self.outcome = outcome
        self.repeats = False
        self.shrunk = False

    def confirm(self, run: Run) -> None:
        """Tries it in a process that no earlier case can have damaged."""
        if self.symptom is Symptom.HANG and not self._is_listed:
            self.repeats = True  # rule_out_other_causes has repeated it
            return
        if not self.symptom.fatal:
            self._triage.worker.restart()
        for attempt in range(_CONFIRMATIONS):
            outcome = self._run(self.case)
            # A wild write is wrong bytes in one process and a crash in the next. A slow start is neither.
            if outcome.symptom and (outcome.symptom is self.symptom or outcome.symptom is not Symptom.HANG):
                self.repeats, self._is_steady = True, attempt == 0 and outcome.symptom is self.symptom
                self.symptom, self.outcome = outcome.symptom, outcome
                return
        if run.is_race(self.symptom) and self._is_listed:  # a GPU is mostly done in time
            self.repeats, self._effort = True, 0

    def shrink(self) -> None:
        """If it fails only now and then, a simpler case may pass by luck."""
        shrink(self.case, self._adopt_if_it_fails)
        self.shrunk = self._is_steady and self._effort > 0

    def in_other_memories(self, case: Copy, index: int, memories: list[Memory]) -> dict[Memory, Copy]:
        """What the destination (index 0) or the source (index 1) can be, and the case still fail."""
        side = case.operands[index]
        if self.symptom.fatal:
            return {side.memory: case}
        self._effort = _LISTED_EFFORT
        variations = {memory: with_side(case, index, replace(side, memory=memory)) for memory in memories}
        return {memory: variation for memory, variation in variations.items() if self._fails(variation)}

    def _adopt_if_it_fails(self, candidate: Case) -> bool:
        if outcome := self._fails(candidate):
            self.case, self.outcome = candidate, outcome
        return outcome is not None

    def _fails(self, candidate: Case) -> Outcome | None:
        """The failure, provided that it is the same one and has not slipped into a known fault."""
        if self._effort <= 0 or self._suspects(candidate) - self._suspects(self.case):
            return None
        outcome = self._run(candidate)
        return outcome if outcome.symptom is self.symptom else None

    def _run(self, case: Case) -> Outcome:
        outcome = self._triage.worker.run(case)
        self._effort -= _COSTS.get(outcome.symptom, 1) if outcome.symptom else 1
        return outcome

    def _suspects(self, case: Case) -> set[Record]:
        """The known faults that could give this symptom, or cost a process."""
        return {one for symptom in (self.symptom, *_COSTS) for one in self._triage.known_rules(case, symptom)}


class Triage:
    def __init__(self, worker: Worker, run: Run, experience: Experience) -> None:
        self.worker, subject = worker, worker.subject
        self._is_raw = subject in RAW_SUBJECTS
        self._owner = "" if self._is_raw else f" in {subject}"
        self._run = run
        self._quirks = set(run.runtime.quirks)
        self._signatures = experience.signatures
        self._fatal_costs = experience.fatal_costs

    def known_rules(self, case: Case, symptom: Symptom) -> list[Record]:
        """The faults of this release that fit a failure."""
        if self._run.runtime.platform == "cuda":
            return [record for record in self._lookalikes(case, symptom) if record.on_cuda is symptom]
        return [record for record in self._lookalikes(case, symptom) if record in self._quirks]

    def _lookalikes(self, case: Case, symptom: Symptom) -> list[Record]:
        return suspects(case, self.worker.subject, symptom, self._run.runtime.version)

    def avoids(self, case: Case) -> bool:
        """Whether a case is likely to repeat a crash or hang, which would only waste the search's time."""
        spent = {cause for cause, cost in self._fatal_costs.items() if cost >= _REPETITION_EFFORT}
        return bool(spent) and any(spent.intersection(self._causes(case, symptom)) for symptom in _COSTS)

    def rule_out_other_causes(self, case: Case, outcome: Outcome) -> Outcome:
        """A slow start is no hang, and a crash in the oracle's own calls is none of the subject's."""
        symptom = outcome.symptom
        if (
            not symptom
            or not symptom.fatal
            or (self._causes if self._is_raw else self._recognise)(case, symptom)
        ):
            return outcome
        if symptom is Symptom.HANG:
            outcome = self.worker.run(case, patient=True)
        if self._is_raw or not outcome.symptom:
            return outcome
        control = self.worker.run(case, patient=True, idle=True)
        self.worker.restart()
        if control.symptom and control.symptom.fatal:
            return Outcome(untested=f"cases that fail before any copy ({control.detail})", blocked=True)
        return outcome

    def accept_witness(self, record: Record, case: Case, outcome: Outcome) -> Finding | None:
        """A witness that fails as its record says needs neither confirming nor shrinking.

        Only HIP and memkind's own ways get this trust: a user's function may have a bug of the same effect.
        """
        symptom, subject, version = outcome.symptom, self.worker.subject, self._run.runtime.version
        is_trusted = record in self._quirks and (self._is_raw or subject in WAYS)
        if symptom and is_trusted and may_show(record, case, subject, symptom, version):
            return self._count(self._add(record.name, record.summary, record, case, outcome), case, symptom)
        return None

    def has_excuse(self, case: Case, outcome: Outcome) -> bool:
        """Whether an outcome that is no success would be held against nobody but the runtime."""
        if outcome.symptom:
            return bool(self.known_rules(case, outcome.symptom))
        return outcome.untested == DECLINED_PITCH

    def accept_regression(self, case: Case, outcome: Outcome) -> Finding:
        """Counts a case in which raw HIP does better. It is not shrunk: each step could cost a crash."""
        symptom = outcome.symptom or Symptom.FALSE_REFUSAL
        outcome = replace(outcome, symptom=symptom, detail=outcome.detail or outcome.untested)
        cause = f"{symptom.value}{self._owner}, where raw HIP does better"
        return self._count(self._add(cause, _sentence(cause), None, case, outcome, False), case, symptom)

    def explain(self, case: Case, symptom: Symptom, outcome: Outcome) -> Finding:
        """Count a failure towards its finding, which is made if it is the first of its cause."""
        if finding := self._recognise(case, symptom):
            return self._count(finding, case, symptom)
        investigation = _Investigation(self, case, symptom, outcome)
        try:
            investigation.confirm(self._run)
            if investigation.repeats:
                investigation.shrink()
        finally:  # after Ctrl-C, the smallest case so far
            finding = self._count(self._file(investigation), case, symptom)
        if investigation.repeats and finding.case is investigation.case:
            self._survey_memories(investigation, finding)
        return finding

    def _count(self, finding: Finding, case: Case, symptom: Symptom) -> Finding:
        finding.failures[self.worker.subject] += 1
        if self._is_raw and self._run.runtime.platform == "hip" and isinstance(case, Copy):
            finding.calls[str(function_for(case))] += 1
        self._fatal_costs[finding.cause] += _COSTS.get(symptom, 0)
        return finding

    def _causes(self, case: Case, symptom: Symptom) -> list[str]:
        causes = [record.name for record in self.known_rules(case, symptom)]
        signatures = [signature for signature in self._signatures if signature.symptom is symptom]
        present = traits(case) if signatures else frozenset()
        return causes + sorted(signature.cause for signature in signatures if signature.traits <= present)

    def _recognise(self, case: Case, symptom: Symptom) -> Finding | None:
        findings = filter(None, map(self._run.finding, self._causes(case, symptom)))
        return next((one for one in findings if self._is_raw or self.worker.subject in one.failures), None)

    def _survey_memories(self, investigation: _Investigation, finding: Finding) -> None:
        """Lists the affected memories, whose failures then count towards this finding too."""
        if not isinstance(finding.case, Copy):
            return
        sides = (
            [finding.destinations] if finding.case.form.is_memset else [finding.destinations, finding.sources]
        )
        for index, affected in enumerate(sides):
            failing = investigation.in_other_memories(finding.case, index, self._run.runtime.memories)
            affected.extend(failing)
            if not finding.known:
                self._signatures.update(
                    Signature(finding.symptom, traits(case), finding.cause) for case in failing.values()
                )

    def _file(self, investigation: _Investigation) -> Finding:
        case, symptom = investigation.case, investigation.symptom
        record = next(iter(self.known_rules(case, symptom)), None) if investigation.repeats else None
        if record:
            cause, title = record.name, record.summary
        elif investigation.repeats:
            cause, title = self._name_new_cause(case, symptom)
        else:
            cause = f"{symptom.value}{self._owner} that a fresh process does not repeat"
            title = _sentence(cause)
        return self._add(cause, title, record, case, investigation.outcome, investigation.shrunk)

    def _add(
        self, cause: str, title: str, record: Record | None, case: Case, outcome: Outcome, shrunk: bool = True
    ) -> Finding:
        """The first finding of a cause stands, so that a witness's is the same in every run."""
        if not (finding := self._run.finding(cause)):
            assert outcome.symptom
            facts = self.worker.subject, case, outcome.symptom, outcome.detail, outcome.picture
            workaround = record.workaround if record else None
            finding = Finding(cause, title, bool(record), workaround, *facts, shrunk=shrunk)
            self._run.findings.append(finding)
        return finding

    def _name_new_cause(self, case: Case, symptom: Symptom) -> tuple[str, str]:
        cause = f"{symptom.value}{self._owner}: {summarise(traits(case))}"
        self._signatures.add(Signature(symptom, traits(case), cause))
        title = _sentence(cause)
        lookalikes = [record for record in self._lookalikes(case, symptom) if record.versions]
        if lookalikes and self._is_raw and self._run.runtime.platform == "hip":
            title += f" (resembles {lookalikes[0].name}, which is not listed for this version)"
        return cause, title


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:]
