"""Turns one subject's failures into findings: confirms, shrinks and groups them."""

import collections
from dataclasses import dataclass, replace

from memkind._core.runtimes.quirks import quirks_for
from memkind._driver import Memory
from memkind.fuzz.cases import Case, Copy
from memkind.fuzz.causes import CUDA_QUIRKS, Rule, matching_rules, summarise, traits
from memkind.fuzz.oracle import Symptom
from memkind.fuzz.report import Finding, Run
from memkind.fuzz.reproducers import reproducers
from memkind.fuzz.runner import Outcome, Worker
from memkind.fuzz.shrink import shrink, with_side
from memkind.fuzz.subjects import RAW_SUBJECTS

# Effort is counted, not timed, so that a seed gives the same findings on every machine.
_SHRINKING_EFFORT = 1200
_REPETITION_EFFORT = 600  # what further crashes or hangs of one cause may cost before it is avoided
_COSTS = {Symptom.CRASH: 300, Symptom.HANG: 600}  # any other attempt costs 1
_CONFIRMATIONS = 3


@dataclass(frozen=True)
class Signature:
    """Recognises further failures of a cause that is not in the quirk table."""

    symptom: Symptom
    traits: frozenset[str]
    cause: str


class _Investigation:
    """Experiments on one failure. `case` and `outcome` are the smallest so far."""

    def __init__(self, triage: "Triage", case: Case, symptom: Symptom, outcome: Outcome) -> None:
        self._triage = triage
        self._symptom = symptom
        self._effort = _SHRINKING_EFFORT
        self.case = case
        self.outcome = outcome

    def confirm(self) -> bool:
        """Whether it also fails in a process that no earlier case can have damaged."""
        is_listed = bool(self._triage.known_rules(self.case, self._symptom))
        if self._symptom is Symptom.HANG and not is_listed:
            return True  # rule_out_slowness has repeated it
        if self._symptom is Symptom.EARLY_RETURN and is_listed:
            return True  # on hardware it is a race, which the copy mostly wins
        if not self._symptom.fatal:
            self._triage.worker.restart()
        return any(self._fails(self.case) for _ in range(_CONFIRMATIONS))

    def shrink(self) -> None:
        shrink(self.case, self._adopt_if_it_fails)

    def in_other_memories(self, case: Copy, index: int, memories: list[Memory]) -> dict[Memory, Copy]:
        """What the destination (index 0) or the source (index 1) can be, and the case still fail."""
        side = case.operands[index]
        if self._symptom.fatal:
            return {side.memory: case}
        self._effort = _SHRINKING_EFFORT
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
        outcome = self._triage.worker.run(candidate)
        self._effort -= _COSTS.get(outcome.symptom, 1) if outcome.symptom else 1
        return outcome if outcome.symptom is self._symptom else None

    def _suspects(self, case: Case) -> set[Rule]:
        """The known faults that could give this symptom, or cost a process."""
        return {
            rule for symptom in (self._symptom, *_COSTS) for rule in self._triage.known_rules(case, symptom)
        }


class Triage:
    def __init__(self, worker: Worker, run: Run, signatures: set[Signature]) -> None:
        self.worker = worker
        self._is_raw = worker.subject in RAW_SUBJECTS
        self._owner = "" if self._is_raw else f" in {worker.subject}"
        self._run = run
        self._quirks = quirks_for(run.runtime.version) if run.runtime.platform == "hip" else CUDA_QUIRKS
        self._signatures = signatures
        self._fatal_costs: collections.Counter[str] = collections.Counter()

    def known_rules(self, case: Case, symptom: Symptom) -> list[Rule]:
        rules = matching_rules(case, self.worker.subject, symptom)
        return [rule for rule in rules if rule.quirk in self._quirks]

    def avoids(self, case: Case) -> bool:
        """Whether a case is likely to repeat a crash or hang, which would only waste the search's time."""
        spent = {cause for cause, cost in self._fatal_costs.items() if cost >= _REPETITION_EFFORT}
        return bool(spent) and any(spent.intersection(self._causes(case, symptom)) for symptom in _COSTS)

    def rule_out_slowness(self, case: Case, outcome: Outcome) -> Outcome:
        """A hang gets a second, longer chance, unless it is expected. A GPU's first use alone can be slow."""
        if outcome.symptom is not Symptom.HANG:
            return outcome
        is_expected = (self._causes if self._is_raw else self._recognise)(case, Symptom.HANG)
        return outcome if is_expected else self.worker.run(case, patient=True)

    def explain(self, case: Case, symptom: Symptom, outcome: Outcome) -> Finding:
        """Count a failure towards its finding, which is made if it is the first of its cause."""
        if finding := self._recognise(case, symptom):
            finding.failures[self.worker.subject] += 1
        else:
            finding = self._investigate(case, symptom, outcome)
        self._fatal_costs[finding.cause] += _COSTS.get(symptom, 0)
        return finding

    def _causes(self, case: Case, symptom: Symptom) -> list[str]:
        causes = [rule.quirk.name for rule in self.known_rules(case, symptom)]
        signatures = [signature for signature in self._signatures if signature.symptom is symptom]
        present = traits(case) if signatures else frozenset()
        return causes + sorted(signature.cause for signature in signatures if signature.traits <= present)

    def _recognise(self, case: Case, symptom: Symptom) -> Finding | None:
        findings = filter(None, map(self._run.finding, self._causes(case, symptom)))
        finding = next((one for one in findings if self._is_raw or self.worker.subject in one.failures), None)
        rules = self.known_rules(case, symptom)
        if finding and len(rules) == 1 and _shows_better(symptom, finding, rules[0]):
            return None
        return finding

    def _investigate(self, case: Case, symptom: Symptom, outcome: Outcome) -> Finding:
        investigation = _Investigation(self, case, symptom, outcome)
        repeats = True
        try:
            repeats = investigation.confirm()
            if repeats:
                investigation.shrink()
        finally:  # after Ctrl-C, the smallest case so far
            finding = self._file(investigation, symptom, repeats)
            finding.failures[self.worker.subject] += 1
        if repeats and finding.case is investigation.case:
            self._survey_memories(investigation, finding)
        return finding

    def _survey_memories(self, investigation: _Investigation, finding: Finding) -> None:
        """Lists the affected memories, whose failures then count towards this finding too."""
        if not isinstance(finding.case, Copy):
            return
        for index, affected in enumerate((finding.destinations, finding.sources)):
            failing = investigation.in_other_memories(finding.case, index, self._run.runtime.memories)
            affected.extend(failing)
            if not finding.known:
                self._signatures.update(
                    Signature(finding.symptom, traits(case), finding.cause) for case in failing.values()
                )

    def _file(self, investigation: _Investigation, symptom: Symptom, repeats: bool) -> Finding:
        case, outcome, subject = investigation.case, investigation.outcome, self.worker.subject
        rule = next(iter(self.known_rules(case, symptom)), None) if repeats else None
        if rule:
            cause, title = rule.quirk.name, rule.quirk.summary
        elif repeats:
            cause, title = self._name_new_cause(case, symptom)
        else:
            cause = f"{symptom.value}{self._owner} that a fresh process does not repeat"
            title = _sentence(cause)
        workaround = rule.quirk.workaround if rule else None
        finding = Finding(
            cause, title, bool(rule), workaround, subject, case, symptom, outcome.detail, outcome.picture
        )
        finding.reproducers = reproducers(finding, self._run.runtime)
        earlier = self._run.finding(cause)
        if earlier is None:
            self._run.findings.append(finding)
        elif rule and _shows_better(symptom, earlier, rule):
            finding.failures = earlier.failures
            self._run.findings[self._run.findings.index(earlier)] = finding
        else:
            return earlier
        return finding

    def _name_new_cause(self, case: Case, symptom: Symptom) -> tuple[str, str]:
        cause = f"{symptom.value}{self._owner}: {summarise(traits(case))}"
        self._signatures.add(Signature(symptom, traits(case), cause))
        title = _sentence(cause)
        lookalike = next(matching_rules(case, self.worker.subject, symptom), None)
        if lookalike and self._is_raw and self._run.runtime.platform == "hip":
            title += f" (resembles {lookalike.quirk.name}, which is not listed for this version)"
        return cause, title


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:]


def _shows_better(symptom: Symptom, finding: Finding, rule: Rule) -> bool:
    if finding.cause != rule.quirk.name:
        return False
    return rule.symptoms.index(symptom) < rule.symptoms.index(finding.symptom)
