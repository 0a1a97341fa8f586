"""What `--verbose` adds: the evidence for each finding, and the results for each pair of memories."""

import itertools
import string
import textwrap
from collections.abc import Mapping
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from memkind._driver import Memory
from memkind._text import printable
from memkind.fuzz.judging.findings import Finding, Report, Run

_INDENT = "   "
_COLOURS = {"known": "yellow", "new": "red"}
_SHORT_NAMES = {
    Memory.PAGEABLE: "page", Memory.PINNED: "pin", Memory.REGISTERED: "reg", Memory.REGISTERED_ALIAS: "alias",
    Memory.PARTLY_REGISTERED: "part", Memory.REGISTERED_PARTS: "reg2", Memory.MANAGED: "mngd",
    Memory.DEVICE: "dev", Memory.PITCHED: "pitch", Memory.POOL: "pool", Memory.VMM: "vmm",
    Memory.VMM_CHUNKS: "vmm2", Memory.VMM_OF_PEER: "peer", Memory.IPC: "ipc", Memory.UNCACHED: "unc",
}  # fmt: skip

Files = dict[tuple[str, str], list[Path]]  # the reproducers, by target and cause


def print_detail(report: Report, files: Files, console: Console) -> None:
    alphabet = string.ascii_uppercase + string.ascii_lowercase
    letters = dict(zip(report.causes(), itertools.chain(alphabet, itertools.repeat("*")), strict=False))
    for run in report.runs:
        _print_run(run, letters, files, console)


def describe(finding: Finding, reproducers: list[Path]) -> str:
    """The evidence, in plain text."""
    lines = [f"fails: {_counts(finding.failures)}"]
    lines += [f"calls: {_counts(finding.calls)}"] * bool(finding.calls)
    lines += f"{'smallest case' if finding.shrunk else 'case, not shrunk'}: {finding.case}".splitlines()
    lines += [f"{finding.symptom.value}: {finding.detail}"]
    lines += [f"  {line}" for line in finding.picture.splitlines()]
    for role, memories in (("source", finding.sources), ("destination", finding.destinations)):
        if len(memories) > 1:
            lines.append(f"seen with {role}: {', '.join(memory.value for memory in memories)}")
    covers = ", ".join(f"{way.value}: {cover.value}" for way, cover in finding.covers.items())
    lines.append(". ".join(filter(None, (covers, finding.workaround))) or "cover: unmeasured")
    lines += [f"reproducer: {path}" for path in reproducers]
    return "\n".join(map(printable, lines))


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} ({count})" for name, count in counts.items())


def _print_run(run: Run, letters: dict[str, str], files: Files, console: Console) -> None:
    console.print()
    console.rule(Text(printable(f"{run.target}: {run.runtime}")), align="left")
    for finding in sorted(run.findings, key=lambda finding: finding.rank):
        heading = printable(f"{letters[finding.cause]}. [{finding.label}] {finding.title}")
        console.print(heading, style=f"bold {_COLOURS[finding.label]}", soft_wrap=True)
        evidence = describe(finding, files.get((run.target, finding.cause), []))
        console.print(textwrap.indent(evidence, _INDENT), end="\n\n", soft_wrap=True)
    console.print(
        f"Results by memory, with one mark for each of {', '.join(run.subjects)}. A dot: every copy was "
        "right. A letter: the commonest finding. A dash: not tried."
    )
    console.print(_pair_table(run, letters))
    console.print("Not tested", style="bold")
    for reason, count in run.not_tested.items():
        console.print(printable(f"{_INDENT}{reason}{f' ({count})' if count else ''}"), soft_wrap=True)


def _pair_table(run: Run, letters: dict[str, str]) -> Table:
    memories = run.runtime.memories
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
