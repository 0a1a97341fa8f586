"""The answer that a run gives, in a few words and a sentence."""

from memkind._quirks import Cover, Way
from memkind._text import counted
from memkind.fuzz.judging.findings import ENOUGH_CASES, SHOWN_WAYS, Change, Finding, Run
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
    answer, text = _against_baseline(run) if run.baseline else _alone(run)
    if run.searched is not None and run.searched < ENOUGH_CASES:
        text += f" A search of {counted(run.searched, 'case')} is too thin to rule out unknown faults."
    return answer, text


def _alone(run: Run) -> tuple[str, str]:
    if not run.findings:
        return "no fault found", f"All {counted(sum(run.tested.values()), 'test')} passed."
    unlisted = sum(not finding.known for finding in run.findings)
    share = f"{unlisted} not" if unlisted else "all"
    text = f"{counted(len(run.findings), 'fault')}, {share} in the quirk table. {_coverage(run.findings)}."
    is_usable = all(_is_accounted_for(finding, run) for finding in run.findings)
    return "usable with memkind" if is_usable else "faulty", text


def _is_accounted_for(finding: Finding, run: Run) -> bool:
    """It is the runtime's, and either memkind avoids it or its record says that the engine does not."""
    if finding.record and finding.record.cover(Way.ENGINE, run.runtime.version) is Cover.REMAINS:
        return True
    return (finding.known or finding.subject in RAW_SUBJECTS) and finding.cover_by(Way.ENGINE).is_safe


def _against_baseline(run: Run) -> tuple[str, str]:
    changes, always = list(run.changes.values()), (Change.NEWLY_BROKEN, Change.FIXED, Change.UNCHANGED)
    counts = ", ".join(f"{changes.count(one)} {one.value}" for one in Change if one in (*always, *changes))
    if broken := [finding for finding in run.findings if run.changes[finding.cause] is Change.NEWLY_BROKEN]:
        return "worse", f"Since {run.baseline}: {counts}. {_coverage(broken, ' newly broken')}."
    return "no worse", f"Since {run.baseline}: {counts}."


def _coverage(findings: list[Finding], kind: str = "") -> str:
    engine, guard, strict = (sum(finding.cover_by(way).is_safe for finding in findings) for way in SHOWN_WAYS)
    text = f"memkind covers {engine} of the {len(findings)}{kind}"
    if any(Way.GUARD in finding.covers for finding in findings):
        text += f", the guard {guard}, and the strict guard {strict}"
    return text
