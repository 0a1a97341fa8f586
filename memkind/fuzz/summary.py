"""The report for people: the verdict, a line for each finding, and what was left out."""

from collections.abc import Iterator
from pathlib import Path

from rich.text import Text

from memkind._text import counted, printable
from memkind.fuzz.causes import quirk_named
from memkind.fuzz.report import FAILED, NOT_TESTED, PASSED, Change, Cover, Finding, Report, Run
from memkind.fuzz.verdict import INCOMPLETE, verdict

_ROWS_A_RUN = 38  # which keeps one release within 50 lines
_REPLAYS = {PASSED: "ok", FAILED: "other", NOT_TESTED: "untried"}
_STYLES = {
    "FAULT": "yellow",
    Change.NEWLY_BROKEN.value: "red",
    Cover.NONE.value: "red",
    "ok": "green",
    Change.FIXED.value: "green",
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
    rows = [["effect", "memkind", *(run.target for run in compared), "finding"]]
    for cause in causes[: _ROWS_A_RUN * len(runs)]:
        findings = report.findings(cause)
        effect = findings[0].effect if findings else ""
        cover = max((finding.cover for finding in findings), key=list(Cover).index).value if findings else ""
        rows.append([effect, cover, *(_status(run, cause) for run in compared), _title(cause, findings)])
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)][:-1]
    for row in rows:
        cells = ((cell.ljust(width), _STYLES.get(cell, "")) for cell, width in zip(row, widths, strict=False))
        yield Text.assemble(*cells, row[-1], style="bold" * (row is rows[0]))
    if hidden := len(causes) - len(rows) + 1:
        yield Text(f"And {hidden} more, which --verbose and --json list.")
    if any(cell in _REPLAYS.values() for row in rows for cell in row):
        yield Text("ok: the smallest case passes. other: it fails for another cause. untried: it cannot run.")
    yield Text()


def _status(run: Run, cause: str) -> str:
    if cause in run.changes:
        return run.changes[cause].value
    return "FAULT" if run.finding(cause) else _REPLAYS[run.replayed.get(cause, NOT_TESTED)]


def _title(cause: str, findings: list[Finding]) -> str:
    if quirk := quirk_named(cause):
        return f"{cause}{_unshrunk(findings)}: {quirk.summary}"
    return f"[new]{_unshrunk(findings)} {findings[0].title}" if findings else cause


def _unshrunk(findings: list[Finding]) -> str:
    return "" if all(finding.shrunk for finding in findings) else " (not shrunk)"


def _totals(run: Run) -> Iterator[str]:
    scores = "; ".join(_score(run, subject) for subject in run.subjects)
    yield f"{run.target} is {run.runtime}. {counted(run.cases, 'case')} in {run.seconds:g} s: {scores}."
    skipped = run.not_tested.total()
    gaps = [reason.partition(":")[0] for reason, count in run.not_tested.items() if not count]
    yield f"  Not tested: {'; '.join([f'{skipped} of {skipped + run.tested.total()} tests', *gaps])}."


def _score(run: Run, subject: str) -> str:
    if not run.tested[subject]:
        return f"{subject} not tested"
    labels = [finding.label for finding in run.findings if subject in finding.failures]
    counts = [f"{labels.count(label)} {label}" for label in ("known", "new") if label in labels]
    return f"{subject} {' and '.join(counts) or 'right in ' + counted(run.tested[subject], 'case')}"
