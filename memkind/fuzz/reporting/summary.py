"""The report for people: the verdict, a line for each finding, and what was left out."""

from collections.abc import Iterator
from pathlib import Path

from rich.text import Text

from memkind._quirks import RECORDS, Cover
from memkind._text import counted, printable, tabulated
from memkind.fuzz.judging.findings import FAILED, NOT_TESTED, PASSED, SHOWN_WAYS, Change, Finding, Report, Run
from memkind.fuzz.judging.probe import UNKNOWN_CALLS
from memkind.fuzz.judging.verdict import INCOMPLETE, verdict
from memkind.fuzz.subjects import RAW_SUBJECTS

_ROWS_A_RUN = 38  # which keeps one release within 50 lines
_REPLAYS = {PASSED: "ok", FAILED: "other", NOT_TESTED: "untried"}
_COVERS = {cover: cover.value for cover in Cover} | {Cover.REMAINS: "REMAINS", Cover.PARTLY: "PARTLY"}
_STYLES = {
    **dict.fromkeys(("FAULT", "PARTLY"), "yellow"),
    **dict.fromkeys((Change.NEWLY_BROKEN.value, "REMAINS"), "red"),
    **dict.fromkeys((Change.FIXED.value, "ok"), "green"),
}


def summary(report: Report, folder: Path | None, width: int | None) -> Iterator[Text]:
    """`folder` holds the reproducers. With a `width`, the table's lines are cut to it."""
    for error in report.errors:
        yield _line(f"Verdict: {INCOMPLETE}. {error}", "bold")
    for run in report.runs:
        yield _line("Verdict on {}: {}. {}".format(run.target, *verdict(run, report.interrupted)), "bold")
    yield Text()
    for line in _table(report):
        line.truncate(width or len(line), overflow="ellipsis")
        yield line
    for run in report.runs:
        yield from map(_line, _totals(run))
    if any(run.runtime.emulated for run in report.runs):
        yield Text("An emulated GPU means that the real runtime ran in the emulator, on a CPU.")
    yield _line(f"Seed {report.seed}.{f' Reproducers and bug reports: {folder}' if folder else ''}")


def _line(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def _table(report: Report) -> Iterator[Text]:
    runs = report.runs
    causes = report.causes()
    if not causes:
        return
    compared = runs if len(runs) > 1 or runs[0].replayed or runs[0].baseline else []
    rows = [["effect", "memkind", "guard", "strict", *(run.target for run in compared), "finding"]]
    for cause in causes[: _ROWS_A_RUN * len(runs)]:
        findings = report.findings(cause)
        rows.append([*_facts(findings), *(_status(run, cause) for run in compared), _title(cause, findings)])
    for number, row in enumerate(tabulated([list(map(printable, row)) for row in rows])):
        cells = ((cell, _STYLES.get(cell.strip(), "")) for cell in row[:-1])
        yield Text.assemble(*cells, row[-1], style="" if number else "bold")
    if hidden := len(causes) - len(rows) + 1:
        yield Text(f"And {hidden} more, which --verbose and --json list.")
    if any(cell in _REPLAYS.values() for row in rows for cell in row):
        yield Text("ok: the smallest case passes. other: it fails for another cause. untried: it cannot run.")
    yield Text()


def _facts(findings: list[Finding]) -> list[str]:
    """The effect, and the cover of each way."""
    if not findings:
        return [""] * (1 + len(SHOWN_WAYS))
    covers = (_COVERS[Cover.overall(finding.cover_by(way) for finding in findings)] for way in SHOWN_WAYS)
    return ["as on CUDA" if findings[0].is_as_on_cuda else findings[0].symptom.value, *covers]


def _status(run: Run, cause: str) -> str:
    if cause in run.changes:
        return run.changes[cause].value
    return "FAULT" if run.finding(cause) else _REPLAYS[(run.replayed | run.witnessed).get(cause, NOT_TESTED)]


def _title(cause: str, findings: list[Finding]) -> str:
    if cause in RECORDS:
        return f"{cause}{_unshrunk(findings)}: {RECORDS[cause].summary}"
    return f"[new]{_unshrunk(findings)} {findings[0].title}" if findings else cause


def _unshrunk(findings: list[Finding]) -> str:
    return "" if all(finding.shrunk for finding in findings) else " (not shrunk)"


def _totals(run: Run) -> Iterator[str]:
    scores = "; ".join(_score(run, subject) for subject in run.subjects)
    yield f"{run.target} is {run.runtime}. {counted(run.cases, 'case')} in {run.seconds:g} s: {scores}."
    if run.witnessed and {*RAW_SUBJECTS} <= {*run.subjects}:
        yield _confirmation(run)
    skipped = run.not_tested.total()
    gaps = [reason.partition(":")[0] for reason, count in run.not_tested.items() if not count]
    gaps = sorted(gaps, key=UNKNOWN_CALLS.__eq__)
    text = "; ".join([f"{skipped} of {skipped + run.tested.total()} tests", *gaps])
    yield f"  Not tested: {text}{_abridged(run.runtime.unknown_calls)}."


def _confirmation(run: Run) -> str:
    """How the records fared."""
    listed = {record.name: run.witnessed.get(record.name, NOT_TESTED) for record in run.runtime.quirks}
    results = list(listed.values())
    absent = [name for name in listed if listed[name] == PASSED]
    return (
        f"  Of its {len(listed)} listed quirks, witnesses showed {results.count(FAILED)}, and "
        f"{results.count(NOT_TESTED)} have none for here.{' Not seen: ' * bool(absent)}{', '.join(absent)}"
    )


def _abridged(calls: tuple[str, ...]) -> str:
    variants = {name + suffix for name in calls for suffix in ("Async", "_spt", "Async_spt")}
    stems = [name for name in calls if name not in variants]
    forms = ", with their Async and _spt forms" * (len(stems) < len(calls))
    return f": {', '.join(stems)}{forms}" if calls else ""


def _score(run: Run, subject: str) -> str:
    if not run.tested[subject]:
        return f"{subject} not tested"
    labels = [finding.label for finding in run.findings if subject in finding.failures]
    counts = [f"{labels.count(label)} {label}" for label in ("known", "new") if label in labels]
    return f"{subject} {' and '.join(counts) or 'right in ' + counted(run.tested[subject], 'case')}"
