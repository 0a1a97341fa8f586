"""Holds a run against the stored run of an earlier release."""

from memkind.fuzz.causes import listed_quirks, matching_rules, rows_of
from memkind.fuzz.probe import HARMFUL
from memkind.fuzz.report import PASSED, Change, Finding, Lead, Run
from memkind.fuzz.stored import StoredRun


def compare(run: Run, stored: list[StoredRun]) -> None:
    old = _predecessor(run, stored)
    run.baseline = old.target if old.target != run.target else f"{old.target} in the baseline"
    causes = {lead.cause for lead in old.leads}
    renamed = {cause: run.renamed[cause] for cause in causes & run.renamed.keys()}
    for finding in run.findings:
        is_old = finding.cause in {*causes, *renamed.values()} or _is_listed(run, finding, old)
        run.changes[finding.cause] = Change.UNCHANGED if is_old else Change.NEWLY_BROKEN
    for lead in old.leads:
        if lead.cause not in renamed:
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


def _is_listed(run: Run, finding: Finding, old: StoredRun) -> bool:
    quirks = listed_quirks(old.platform, old.version)
    if not finding.known and run.is_race(finding.symptom):  # it may be too rare to confirm
        rules = matching_rules(finding.case, finding.subject, finding.symptom)
        return any(rule.row in quirks for rule in rules)
    return bool(rows_of(finding.cause, quirks))


def _is_gone(run: Run, lead: Lead) -> bool:
    """One pass says nothing of a subject that did not run, nor of a race."""
    has_passed = run.replayed.get(lead.cause) == PASSED and lead.subject in ("", *run.subjects)
    return has_passed and not run.is_race(lead.symptom)
