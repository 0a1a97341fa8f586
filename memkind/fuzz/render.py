"""A report for people."""

import string
import textwrap
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from memkind._driver import Memory
from memkind.fuzz.report import FAILED, NOT_TESTED, PASSED, Finding, Report, Run

_INDENT = "   "
_COLOURS = {"known": "yellow", "new": "red"}
_SHORT_NAMES = {
    Memory.PAGEABLE: "page",
    Memory.PINNED: "pin",
    Memory.REGISTERED: "reg",
    Memory.REGISTERED_ALIAS: "alias",
    Memory.PARTLY_REGISTERED: "part",
    Memory.REGISTERED_PARTS: "reg2",
    Memory.MANAGED: "mngd",
    Memory.DEVICE: "dev",
    Memory.PITCHED: "pitch",
    Memory.POOL: "pool",
    Memory.VMM: "vmm",
    Memory.VMM_CHUNKS: "vmm2",
}

Files = dict[tuple[str, str], list[Path]]  # the reproducers, by target and cause


def render(report: Report, files: Files, console: Console) -> None:
    for run in report.runs:
        _render_run(run, files, console)
    if len(report.runs) > 1 or any(run.replayed for run in report.runs):
        console.rule("Comparison", align="left")
        console.print(_comparison(report))
        console.print(
            "FAULT: found. ok: its smallest case passes. other: that case fails for another cause.\n"
        )
    for run in report.runs:
        console.print(f"{run.target}: {'; '.join(_verdict(run, subject) for subject in run.subjects)}")
    console.print(f"Seed {report.seed}.{' Interrupted: this is the report so far.' * report.interrupted}")


def describe(finding: Finding) -> str:
    """The evidence, in plain text."""
    lines = [f"fails: {', '.join(f'{name} ({count})' for name, count in finding.failures.items())}"]
    lines += [f"smallest case: {finding.case}", f"{finding.symptom.value}: {finding.detail}"]
    lines += [f"  {line}" for line in finding.picture.splitlines()]
    for role, memories in (("source", finding.sources), ("destination", finding.destinations)):
        if len(memories) > 1:
            lines.append(f"seen with {role}: {', '.join(memory.value for memory in memories)}")
    if finding.workaround:
        lines.append(f"memkind: {finding.workaround}")
    return "\n".join(lines)


def _letters(run: Run) -> dict[str, str]:
    alphabet = string.ascii_uppercase + string.ascii_lowercase
    return {
        finding.cause: alphabet[index] if index < len(alphabet) else "*"
        for index, finding in enumerate(run.findings)
    }


def _render_run(run: Run, files: Files, console: Console) -> None:
    console.rule(Text(f"{run.target}: {run.runtime}"), align="left")
    where = " The real runtime ran in the emulator, not on a GPU." * run.runtime.emulated
    console.print(f"{run.cases} cases in {run.seconds:g} s.{where}")
    console.print(_pair_table(run))
    console.print(
        f"One mark for each of {', '.join(run.subjects)}. A dot: every copy was right. "
        "A letter: the commonest finding. A dash: not tried.\n"
    )
    letters = _letters(run)
    for finding in run.findings:
        heading = f"{letters[finding.cause]}. [{finding.label}] {finding.title}"
        console.print(heading, style=f"bold {_COLOURS[finding.label]}")
        console.print(textwrap.indent(describe(finding), _INDENT), soft_wrap=True)
        for path in files.get((run.target, finding.cause), ()):
            console.print(f"{_INDENT}reproducer: {path}", soft_wrap=True)
        console.print()
    console.print("Not tested", style="bold")
    for reason, count in run.not_tested.items():
        console.print(f"{_INDENT}{reason}{f' ({count})' if count else ''}", soft_wrap=True)
    console.print()


def _pair_table(run: Run) -> Table:
    memories, letters = run.runtime.memories, _letters(run)
    table = Table("from \\ to", *map(_SHORT_NAMES.__getitem__, memories), box=box.SIMPLE_HEAD, padding=0)
    for src in memories:
        cells = (
            Text.assemble(*(_mark(run, letters, subject, src, dst) for subject in run.subjects))
            for dst in memories
        )
        table.add_row(src.value, *cells)
    return table


def _mark(run: Run, letters: dict[str, str], subject: str, src: Memory, dst: Memory) -> tuple[str, str]:
    results = run.pairs.get(subject, {}).get(src, {}).get(dst)
    if not results:
        return "-", "dim"
    finding = next(filter(None, (run.finding(cause) for cause, _ in results.most_common())), None)
    return (letters[finding.cause], _COLOURS[finding.label]) if finding else (".", "green")


def _comparison(report: Report) -> Table:
    table = Table(box=box.SIMPLE_HEAD, padding=0)
    for heading in ("cause", *(run.target for run in report.runs)):
        table.add_column(Text(heading), overflow="fold")
    causes = [finding.cause for run in report.runs for finding in run.findings]
    for cause in sorted({*causes, *(cause for run in report.runs for cause in run.replayed)}):
        table.add_row(Text(cause), *(_status(run, cause) for run in report.runs))
    return table


def _status(run: Run, cause: str) -> Text:
    if finding := run.finding(cause):
        return Text("FAULT", _COLOURS[finding.label])
    words = {PASSED: Text("ok", "green"), FAILED: Text("other"), NOT_TESTED: Text("untried", "dim")}
    return words[run.replayed.get(cause, NOT_TESTED)]


def _verdict(run: Run, subject: str) -> str:
    if not run.tested[subject]:
        return f"{subject} not tested"
    labels = [finding.label for finding in run.findings if subject in finding.failures]
    counts = [f"{labels.count(label)} {label}" for label in _COLOURS if label in labels]
    return f"{subject} {' and '.join(counts) or f'right in {run.tested[subject]} cases'}"
