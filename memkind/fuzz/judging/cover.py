"""Measures what each way of using memkind makes of a case that has gone wrong without it."""

from collections.abc import Collection, Iterable

from memkind._quirks import Cover, Symptom, Way
from memkind.fuzz.cases import Case
from memkind.fuzz.running.runner import Crew
from memkind.fuzz.subjects import DECLINED_CAPTURE, SUBJECT_OF, as_taken_by


def measure_cover(crew: Crew, ways: Iterable[Way], case: Case, raw: Collection[Symptom]) -> dict[Way, Cover]:
    """`raw` is how it went wrong. An error is a gain only if it replaces something worse."""
    covers = dict.fromkeys(ways, Cover.REMAINS)
    cases = {SUBJECT_OF[way]: taken for way in covers if (taken := as_taken_by(SUBJECT_OF[way], case))}
    outcomes = crew.run(cases, patient=True)
    for way in covers:
        if not (outcome := outcomes.get(SUBJECT_OF[way])):
            continue
        if outcome.untested:
            covers[way] = Cover.REFUSED if outcome.untested == DECLINED_CAPTURE else Cover.UNMEASURED
        elif not outcome.symptom:
            covers[way] = Cover.AVOIDED
        elif outcome.symptom is Symptom.FALSE_REFUSAL and not (outcome.picture or outcome.symptom in raw):
            covers[way] = Cover.REFUSED
    return covers
