"""Writes a report to the terminal and to its files."""

import argparse
import re
import tempfile
from pathlib import Path

from rich.console import Console

from memkind.fuzz.judging.findings import Report
from memkind.fuzz.judging.verdict import verdict
from memkind.fuzz.reporting.detail import Files, print_detail
from memkind.fuzz.reporting.junit import as_junit
from memkind.fuzz.reporting.reproducers import reproducers
from memkind.fuzz.reporting.summary import summary

_FILE_NAME_LENGTH = 60


def new_console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def publish(report: Report, options: argparse.Namespace) -> None:
    """A file that cannot be written does not lose the rest."""
    for run in report.runs:
        run.verdict, _ = verdict(run, report.interrupted)
        for finding in run.findings:
            finding.reproducers = reproducers(finding, run.runtime)
    folder: Path | None = None
    files: Files = {}
    try:
        if options.json and report.runs:  # an empty report must not replace a stored one
            options.json.write_text(report.as_json())
        if any(run.findings for run in report.runs):
            folder = options.reproducers or Path(tempfile.mkdtemp(prefix="memkind-fuzz-"))
            _write_reproducers(report, folder, files)
    finally:
        if report.runs:
            _print(report, folder if files else None, files, options.verbose)
        if options.junit:
            options.junit.write_text(as_junit(report, files, options.fail_on), "utf-8")


def _print(report: Report, folder: Path | None, files: Files, verbose: bool) -> None:
    console = new_console()
    for line in summary(report, folder, console.width if console.is_terminal else None):
        console.print(line, soft_wrap=True)
    if verbose:
        print_detail(report, files, console)


def _write_reproducers(report: Report, folder: Path, files: Files) -> None:
    """A cause has the same number in every run, and targets with similar names get a folder each."""
    numbers = {cause: number for number, cause in enumerate(report.causes(), 1)}
    names: list[str] = []
    for run in report.runs:
        names.append(name := _file_name(run.target))
        subfolder = folder / (name if names.count(name) == 1 else f"{name}-{len(names)}")
        for finding in run.findings:
            subfolder.mkdir(parents=True, exist_ok=True)
            for suffix, text in finding.reproducers.items():
                path = subfolder / f"{numbers[finding.cause]:02}-{_file_name(finding.cause)}.{suffix}"
                path.write_text(text, "utf-8")
                files.setdefault((run.target, finding.cause), []).append(path)


def _file_name(text: str) -> str:
    return re.sub(r"[^a-z0-9.]+", "-", text.lower()).strip("-.")[:_FILE_NAME_LENGTH]
