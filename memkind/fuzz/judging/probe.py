"""Finds out what a runtime lets the fuzzer test. Memory is tried in processes that then judge nothing."""

from dataclasses import replace

from memkind._driver import Memory
from memkind._quirks import Cover, Quirk
from memkind.fuzz.cases import PIECED_MEMORIES, Action, Sequence, Step
from memkind.fuzz.cases.runtime import Runtime
from memkind.fuzz.judging.findings import SHOWN_WAYS, Finding, Run
from memkind.fuzz.running.runner import Crew, Outcome, Worker
from memkind.fuzz.subjects import RAW_SUBJECTS

HARMFUL = "allocating it ends in a"
UNKNOWN_CALLS = "calls that the fuzzer does not know"
_ROUNDS = 64  # a damaged heap shows only after several
_OPTIONAL = (Memory.POOL, Memory.IPC, Memory.UNCACHED, *(memory for memory in Memory if memory.is_virtual))


def new_run(target: str, runtime: Runtime, crew: Crew) -> Run:
    run = Run(target, runtime, crew.subjects)
    _probe_memories(crew.workers(crew.subjects)[0], run)
    gaps = [f"{memory.value} memory: {reason}" for memory, reason in run.runtime.unavailable.items()]
    if runtime.missing_calls:
        gaps.append(f"calls that this runtime lacks: {', '.join(runtime.missing_calls)}")
    if runtime.unknown_calls:
        gaps.append(f"{UNKNOWN_CALLS}: {', '.join(runtime.unknown_calls)}")
    if runtime.gpus < 2:
        gaps.append("copies between GPUs: there is only one")
    if runtime.emulated:
        gaps.append("the hardware, its driver and their timing: the GPUs are emulated")
    else:
        gaps.append("overruns of anything but registered memory: they could harm what lies beyond")
    run.not_tested.update(dict.fromkeys(gaps, 0))
    return run


def _probe_memories(worker: Worker, run: Run) -> None:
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
    names: tuple[str, str, bool, str | None] = cause, cause.capitalize(), False, None
    if memory is Memory.VMM and (known := Quirk.VMM_MAP_OVERFLOWS) in run.runtime.quirks:
        names = known.name, known.summary, True, known.workaround
    finding = Finding(*names, subject, case, outcome.symptom, outcome.detail, "")
    finding.failures[subject] = 1
    finding.set_covers(dict.fromkeys(SHOWN_WAYS, Cover.REMAINS))
    run.findings.append(finding)
