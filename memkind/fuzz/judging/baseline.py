"""Holds a run against the stored run of an earlier release."""

from memkind._quirks import RECORDS, quirks_for
from memkind.fuzz.judging.findings import PASSED, Change, Finding, Lead, Run
from memkind.fuzz.judging.probe import HARMFUL
from memkind.fuzz.judging.stored import StoredRun
from memkind.fuzz.subjects import RAW_SUBJECTS


def compare(run: Run, stored: list[StoredRun]) -> None:
    old = _predecessor(run, stored)
    run.baseline = old.target if old.target != run.target else f"{old.target} in the baseline"
    causes = {lead.cause for lead in old.leads}
    renamed = {cause: run.renamed[cause] for cause in causes & run.renamed.keys()}
    for finding in run.findings:
        if finding.cause in {*causes, *renamed.values()} or _is_listed(finding, old):
            run.changes[finding.cause] = Change.UNCHANGED
        elif old.subjects and old.subjects.isdisjoint(finding.failures):
            run.changes[finding.cause] = Change.NOT_COMPARED
        else:
            run.changes[finding.cause] = Change.NEWLY_BROKEN
    lingering = {*renamed, *(finding.record.part_of for finding in run.findings if finding.record)}
    for record in quirks_for(old.version, old.platform):  # which an old search may have missed
        is_gone = run.witnessed.get(record.name) == PASSED and record not in run.runtime.quirks
        if is_gone and record.name not in {*old.absent, *lingering} and {*RAW_SUBJECTS} <= {*run.subjects}:
            run.changes.setdefault(record.name, Change.FIXED)
    for lead in old.leads:
        if lead.cause not in lingering:
            run.changes.setdefault(lead.cause, Change.FIXED if _is_gone(run, lead) else Change.NOT_RETESTED)
    if old.platform == run.runtime.platform and old.version <= run.runtime.version:
        for memory, reason in run.runtime.unavailable.items():
            if old.version and memory.value not in old.unavailable and not reason.startswith(HARMFUL):
                run.leave_incomplete(f"{memory.value} memory, which the baseline had: {reason}")


def _predecessor(run: Run, stored: list[StoredRun]) -> StoredRun:
    """The newest that is no newer than `run`, or else the oldest. Of equals, the one with its name."""
    alike = [old for old in stored if old.platform == run.runtime.platform] or stored
    earlier = [old for old in alike if old.version <= run.runtime.version]
    if earlier:
        return max(earlier, key=lambda old: (old.version, old.target == run.target))
    return min(alike, key=lambda old: old.version)


def _is_listed(finding: Finding, old: StoredRun) -> bool:
    """What the baseline's own witnesses saw counts for more than the records."""
    absent = old.absent if old.subjects.issuperset(finding.failures) else ()
    listed = {record.name for record in quirks_for(old.version, old.platform)}.difference(absent)
    return finding.record is not None and not listed.isdisjoint({finding.cause, finding.record.part_of})


def _is_gone(run: Run, lead: Lead) -> bool:
    """A pass says nothing of a subject that did not run, nor of a race. One case cannot clear a quirk."""
    if lead.subject not in ("", *run.subjects) or run.is_race(lead.symptom):
        return False
    if lead.cause in run.witnessed:
        return run.witnessed[lead.cause] == PASSED
    return run.replayed.get(lead.cause) == PASSED and RECORDS.get(lead.cause) not in run.runtime.quirks
