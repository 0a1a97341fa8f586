"""Reads a report that `--json` wrote, in any format so far. It may have been edited or damaged since."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memkind._core.operands import integer
from memkind._quirks import Symptom
from memkind.fuzz.cases import Case, Copy, Sequence, case_from_json
from memkind.fuzz.judging.findings import FORMAT, PASSED, Lead
from memkind.fuzz.running.mirror import SPARSE_BYTES
from memkind.fuzz.running.runner import CouldNotRunError

# Each is far beyond what the fuzzer writes, and keeps a damaged report from taking time or memory.
_MOST_BYTES = 2**26
_MOST_NESTING = 32
_MOST_FINDINGS = 10_000
_MOST_STEPS = 1000
_MOST_AXES = 16
_MOST_ALLOCATED = 2**34
_MOST_COPIED = 2**28
_MOST_SPARSE_ROWS = 2**12


@dataclass(frozen=True)
class StoredRun:
    target: str
    platform: str
    version: tuple[int, ...]  # empty if the report does not say
    unavailable: frozenset[str]
    leads: tuple[Lead, ...]
    subjects: frozenset[str] = frozenset()  # empty if the report does not say
    absent: frozenset[str] = frozenset()  # the quirks whose witnesses passed


class _LimitError(ValueError):
    def __init__(self, limit: int, what: str) -> None:
        super().__init__(f"more than {limit:,} {what}")


def read_report(path: Path) -> list[StoredRun]:
    try:
        report = _parse(path)
        if integer("format", report["format"], least=1) > FORMAT:
            raise CouldNotRunError(
                f"{path} has format {report['format']}, newer than {FORMAT}; upgrade memkind"
            )
        _limit(sum(len(run["findings"]) for run in report["runs"]), _MOST_FINDINGS, "findings")
        if not report["runs"]:
            raise ValueError("it has no runs")
        return [_run(run, path) for run in report["runs"]]
    except OSError as error:
        raise CouldNotRunError(f"{path} cannot be read: {error.strerror}") from None
    except _LimitError as error:
        raise CouldNotRunError(f"{path} has {error}, which is the limit for a report") from None
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
        raise CouldNotRunError(
            f"{path} is not a report ({type(error).__name__}: {error}); give one that --json wrote"
        ) from None


def _limit(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise _LimitError(limit, what)


def _parse(path: Path) -> Any:
    with path.open("rb") as file:
        data = file.read(_MOST_BYTES + 1)
    _limit(len(data), _MOST_BYTES, "bytes")
    try:
        report = json.loads(data)
    except RecursionError:
        raise _LimitError(_MOST_NESTING, "levels of nesting") from None
    _limit(_depth(report), _MOST_NESTING, "levels of nesting")
    return report


def _depth(value: object) -> int:
    depth, level = 0, [value]
    while containers := [item for item in level if isinstance(item, list | dict)]:
        depth += 1
        level = [item for one in containers for item in (one.values() if isinstance(one, dict) else one)]
    return depth


def _run(run: dict[str, Any], path: Path) -> StoredRun:
    runtime = run.get("runtime", {})
    return StoredRun(
        str(run.get("target", path.name)),
        str(runtime.get("platform", "")),
        tuple(integer("version", part) for part in runtime.get("version", ())),
        frozenset(map(str, runtime.get("unavailable", ()))),
        tuple(map(_lead, run["findings"])),
        frozenset(map(str, run.get("subjects", ()))),
        frozenset(name for name, result in run.get("witnessed", {}).items() if result == PASSED),
    )


def _lead(finding: dict[str, Any]) -> Lead:
    case = case_from_json(finding["case"])
    _check_case(case)
    symptom = Symptom(finding["symptom"]) if "symptom" in finding else None
    return Lead(str(finding["cause"]), case, str(finding.get("subject", "")), symptom)


def _check_case(case: Case) -> None:
    if isinstance(case, Sequence):
        _limit(len(case.steps), _MOST_STEPS, "steps in a sequence")
        return
    _limit(case.ndim, _MOST_AXES, "axes in a copy")
    _limit(
        math.prod(max(1, length) for length in case.shape) * case.itemsize, _MOST_COPIED, "bytes in a copy"
    )
    for side in case.operands:
        _limit(max(side.nbytes, side.offset, *map(abs, side.strides)), _MOST_ALLOCATED, "bytes in an operand")
        if side.nbytes >= SPARSE_BYTES:
            _limit(math.prod(case.shape[:-1]), _MOST_SPARSE_ROWS, "rows in a huge allocation")
    if flaw := _inconsistency(case):
        raise ValueError(flaw)


def _inconsistency(case: Copy) -> str:
    """What the oracle would take for a fault of the subject's."""
    if not all(type(stride) is int for side in case.operands for stride in side.strides):
        return "strides must be whole numbers"
    if case.itemsize > 1 and not case.strided:
        return "only a strided case can have an itemsize"
    if case.shared and len({(side.memory, side.nbytes, side.device) for side in case.operands}) > 1:
        return "the operands of a shared case must describe one allocation"
    if not case.plain and max(side.nbytes for side in case.operands) >= SPARSE_BYTES:
        return "only a plain copy can have a huge allocation"
    return ""
