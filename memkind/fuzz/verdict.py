"""The answer that a run gives, in a few words and a sentence."""

from memkind._text import counted
from memkind.fuzz.cases import is_memset
from memkind.fuzz.report import Change, Cover, Finding, Run
from memkind.fuzz.subjects import RAW_SUBJECTS

INCOMPLETE = "incomplete"


def verdict(run: Run, interrupted: bool) -> tuple[str, str]:
    if run.incomplete:
        more = f", and {len(run.incomplete) - 1} more" * (len(run.incomplete) > 1)
        return INCOMPLETE, f"Could not test: {run.incomplete[0].rstrip('.')}{more}."
    if ours := [finding for finding in run.findings if finding.is_ours]:
        return "memkind is at fault", f"It has {counted(len(ours), 'fault')} of its own. Please report that."
    if interrupted:
        return INCOMPLETE, "Interrupted: this is the report so far."
    if run.baseline:
        return _against_baseline(run)
    if not run.findings:
        return "no fault found", f"All {counted(sum(run.tested.values()), 'test')} passed."
    unlisted = sum(not finding.known for finding in run.findings)
    share = f"{unlisted} not" if unlisted else "all"
    text = f"{counted(len(run.findings), 'fault')}, {share} in the quirk table. {_coverage(run.findings)}."
    uncovered = _uncovered(run.findings)
    is_runtimes = all(finding.known or finding.subject in RAW_SUBJECTS for finding in run.findings)
    if not is_runtimes or not all(finding.known and is_memset(finding.case) for finding in uncovered):
        return "faulty", text
    return "usable with memkind", text + " The rest are in memsets, which it does not make." * bool(uncovered)


def _against_baseline(run: Run) -> tuple[str, str]:
    changes = list(run.changes.values())
    counts = ", ".join(
        f"{changes.count(change)} {change.value}"
        for change in Change
        if change in changes or change is not Change.NOT_RETESTED
    )
    if broken := [finding for finding in run.findings if run.changes[finding.cause] is Change.NEWLY_BROKEN]:
        return "worse", f"Since {run.baseline}: {counts}. {_coverage(broken)} newly broken."
    return "no worse", f"Since {run.baseline}: {counts}."


def _uncovered(findings: list[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.cover in (Cover.NONE, Cover.UNCHECKED)]


def _coverage(findings: list[Finding]) -> str:
    return f"memkind covers {len(findings) - len(_uncovered(findings))} of the {len(findings)}"
