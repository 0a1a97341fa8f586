"""Finds out which kinds of memory a runtime has, in processes that then judge nothing."""

from dataclasses import replace

from memkind._driver import Memory
from memkind.fuzz.cases import PIECED_MEMORIES, Action, Sequence, Step
from memkind.fuzz.causes import ALLOCATION_QUIRKS, listed_quirks
from memkind.fuzz.report import Cover, Finding, Run
from memkind.fuzz.runner import Outcome, Worker
from memkind.fuzz.subjects import RAW_SUBJECTS

HARMFUL = "allocating it ends in a"
_ROUNDS = 64  # a damaged heap shows only after several
_OPTIONAL = (Memory.POOL, Memory.VMM, Memory.VMM_CHUNKS)


def probe_memories(worker: Worker, run: Run) -> None:
    """Notes in `run` the memory that cannot be had, and any whose allocation does harm."""
    outcomes = {memory: worker.probe(memory, _ROUNDS) for memory in Memory}
    if any(outcome.symptom for outcome in outcomes.values()):
        outcomes = {memory: _probe_alone(worker, memory) for memory in Memory}  # harm may show late
        if not any(outcome.symptom for outcome in outcomes.values()):
            run.leave_incomplete("allocating memory crashed, and a fresh process did not repeat that")
    worker.restart()
    unavailable = dict(run.runtime.unavailable)
    for memory, outcome in outcomes.items():
        if outcome.symptom:
            unavailable[memory] = f"{HARMFUL} {outcome.symptom.value}"
            _file_harm(run, memory, outcome)
        elif outcome.untested:
            unavailable[memory] = outcome.untested
        if memory in unavailable and (outcome.blocked or memory not in _OPTIONAL):
            run.leave_incomplete(f"{memory.value} memory: {unavailable[memory]}")
    run.runtime = replace(run.runtime, unavailable=unavailable)


def _probe_alone(worker: Worker, memory: Memory) -> Outcome:
    worker.restart()
    return worker.probe(memory, _ROUNDS)


def _file_harm(run: Run, memory: Memory, outcome: Outcome) -> None:
    """It is a fault of the runtime's, and so is held against a raw subject only."""
    subject = next((name for name in run.subjects if name in RAW_SUBJECTS), None)
    if not subject or not outcome.symptom or memory in PIECED_MEMORIES:
        return
    case = Sequence((Step(Action.ALLOCATE, 0, memory),) * _ROUNDS)
    cause = f"{outcome.symptom.value}: allocating {memory.value} memory"
    finding = Finding(
        cause, cause.capitalize(), False, None, subject, case, outcome.symptom, outcome.detail, ""
    )
    if (quirk := ALLOCATION_QUIRKS.get(memory)) and quirk in listed_quirks(
        run.runtime.platform, run.runtime.version
    ):
        finding = replace(
            finding, cause=quirk.name, title=quirk.summary, known=True, workaround=quirk.workaround
        )
    finding.failures[subject], finding.cover = 1, Cover.NONE
    run.findings.append(finding)
