"""The rule that no way of using memkind does worse than raw HIP, whatever a record excuses."""

from memkind._quirks import Symptom, Way
from memkind.fuzz.cases import Case
from memkind.fuzz.running.oracle import DECLINED_PITCH
from memkind.fuzz.running.runner import Crew, Outcome
from memkind.fuzz.subjects import RAW_SUBJECTS, WAYS

_RIGHT, _REFUSED, _HARMFUL = range(3)
_ROUNDS = 3  # a wild access may be harmless by luck

# The header makes the call with the explicit kind, and the guard and the drop-in are given both kinds. The
# engine has no excuses, and its arguments are not HIP's.
_RAW_PEERS = {Way.HEADER: ("explicit",), Way.GUARD: RAW_SUBJECTS, Way.DROP_IN: RAW_SUBJECTS}


def _harm(outcome: Outcome) -> int | None:
    """None if the case was not tested."""
    if outcome.untested:
        return _REFUSED if outcome.untested == DECLINED_PITCH else None
    if outcome.symptom is Symptom.FALSE_REFUSAL and not outcome.picture:
        return _REFUSED
    return _HARMFUL if outcome.symptom else _RIGHT


def is_worse_than_raw(crew: Crew, subject: str, case: Case, outcome: Outcome) -> bool:
    """Whether raw HIP is right where the subject is not, or refuses cleanly where the subject does harm."""
    harm = _harm(outcome)
    if not harm or subject not in WAYS or WAYS[subject] not in _RAW_PEERS:
        return False
    runs = (crew.run({peer: case})[peer] for _ in range(_ROUNDS) for peer in _RAW_PEERS[WAYS[subject]])
    return all(raw is not None and raw < harm for raw in map(_harm, runs))
