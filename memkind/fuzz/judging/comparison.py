"""The rule that no way of using memkind does worse than raw HIP, whatever a record excuses."""

from collections.abc import Sequence
from dataclasses import replace

from memkind._driver import Memory
from memkind._quirks import Symptom, Way
from memkind._quirks.records import GUARDED
from memkind.fuzz.cases import Case, Copy, Mode, Variant
from memkind.fuzz.running.oracle import DECLINED_PITCH
from memkind.fuzz.running.runner import Crew, Outcome
from memkind.fuzz.subjects import RAW_SUBJECTS, WAYS

_RIGHT, _REFUSED, _HARMFUL = range(3)
_ROUNDS = 2

# The header makes the call with the explicit kind, and the guard and the drop-in are given both kinds. The
# engine has no excuses, and its arguments are not HIP's.
_RAW_PEERS = {Way.HEADER: ("explicit",), **dict.fromkeys(GUARDED, RAW_SUBJECTS)}


def _harm(outcome: Outcome) -> int | None:
    """None if the case was not tested."""
    if outcome.untested:
        return _REFUSED if outcome.untested == DECLINED_PITCH else None
    if outcome.symptom is Symptom.FALSE_REFUSAL and not outcome.picture:
        return _REFUSED
    if outcome.symptom is Symptom.EARLY_RETURN:  # HIP's own way with many calls, had it not refused
        return _REFUSED
    return _HARMFUL if outcome.symptom else _RIGHT


def _raw_does_better(crew: Crew, peers: Sequence[str], case: Case, outcome: Outcome) -> bool:
    harm = _harm(outcome) or _RIGHT
    if peers == _RAW_PEERS[Way.HEADER] and isinstance(case, Copy):  # to it, managed memory is the host's
        case = replace(case, variants=case.variants - {Variant.MANAGED_AS_DEVICE})
    raws = (_harm(crew.run({peer: case})[peer]) for peer in peers)
    return harm > _RIGHT and all(raw is not None and raw < harm for raw in raws)


def is_worse_than_raw(crew: Crew, subject: str, case: Case, outcome: Outcome) -> bool:
    """Whether raw HIP is right where the subject is not, or refuses cleanly where the subject does harm.

    Fresh processes must agree, since HIP grants access as it goes, and a wild access may pass by luck.
    """
    peers = _RAW_PEERS.get(WAYS.get(subject, Way.ENGINE))
    if (
        not peers
        or _is_meant_refusal(subject, case, outcome)
        or not _raw_does_better(crew, peers, case, outcome)
    ):
        return False
    for _ in range(_ROUNDS):
        for worker in crew.workers([subject, *peers]):
            worker.restart()
        if not _raw_does_better(crew, peers, case, crew.run({subject: case})[subject]):
            return False
    return True


def _is_meant_refusal(subject: str, case: Case, outcome: Outcome) -> bool:
    """To run past a registration is an overrun, although HIP 7 copies on to the end of its last page.

    The strict guard refuses what may go wrong in another graph than this case's.
    """
    sides = case.operands if isinstance(case, Copy) else ()
    is_refused = outcome.symptom is Symptom.FALSE_REFUSAL and not outcome.picture
    is_doubted = WAYS[subject] is Way.STRICT_GUARD and isinstance(case, Copy) and case.mode is Mode.CAPTURE
    return is_refused and (is_doubted or any(side.memory is Memory.PARTLY_REGISTERED for side in sides))
