"""Says which records could explain a failure. It finds no fault, and only labels what has gone wrong."""

from memkind._quirks import RECORDS, Cover, Quirk, Record, Symptom, Way
from memkind.fuzz.cases import Case, Copy, Scenario, is_memset
from memkind.fuzz.cases.traits import traits
from memkind.fuzz.judging.rules import COPY_RULES, MEMSET_RULES, NARROWER_RULES, QUERY_RULES
from memkind.fuzz.subjects import way_of

_ONLY_WITH_DEFAULT_KIND = (Quirk.DEFAULT_KIND_OFFSET, Quirk.DEFAULT_KIND_OFFSET_TRIPLED)


def suspects(case: Case, subject: str, symptom: Symptom, version: tuple[int, ...]) -> list[Record]:
    """The faults, of any release, that fit a failure. The likeliest comes first."""
    if isinstance(case, Scenario):
        found = [one for one in RECORDS.values() if case.name in (each.scenario for each in one.witnesses)]
    elif symptom is Symptom.MISCLASSIFICATION:
        found = [record for record, rule in QUERY_RULES.items() if rule(traits(case))]
    else:
        copies = [case] if isinstance(case, Copy) else case.copies()
        found = [
            record
            for record, rule in (MEMSET_RULES if is_memset(case) else COPY_RULES).items()
            if (symptom in record.effects or symptom is Symptom.FALSE_REFUSAL)
            and any(map(NARROWER_RULES.get((record, symptom), rule), copies))
        ]
    return [record for record in found if may_show(record, case, subject, symptom, version)]


def may_show(record: Record, case: Case, subject: str, symptom: Symptom, version: tuple[int, ...]) -> bool:
    """A way of using memkind is excused only for what the record says that it leaves. The engine never is."""
    way = way_of(subject, case)
    if subject == "explicit" and record in _ONLY_WITH_DEFAULT_KIND:
        return False
    if way is None or way is Way.ENGINE:
        return way is None and symptom in record.effects
    measured = record if record.witnesses else RECORDS.get(record.part_of, record)
    cover = measured.cover_of_case(way, version, traits(case))
    if cover is Cover.REFUSED:
        return symptom is Symptom.FALSE_REFUSAL
    # A call that may crash is left as it is, and so HIP may refuse it for another fault.
    keeps_refusal = symptom is Symptom.FALSE_REFUSAL and Symptom.CRASH in record.effects
    return cover is not Cover.AVOIDED and (symptom in record.effects or keeps_refusal)
