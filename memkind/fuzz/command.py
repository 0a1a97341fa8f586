"""`memkind fuzz`: its arguments, its progress bar and its files."""

import argparse
import contextlib
import functools
import math
import os
import random
import re
import signal
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from hypothesis.configuration import set_hypothesis_home_dir
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from memkind._core.errors import MemkindError
from memkind.cli import COULD_NOT_RUN
from memkind.fuzz.cases import Case
from memkind.fuzz.generate import generate
from memkind.fuzz.junit import as_junit
from memkind.fuzz.render import Files, render
from memkind.fuzz.report import Report, Run, stored_cases
from memkind.fuzz.runner import CouldNotRunError, Target
from memkind.fuzz.search import Search, open_search
from memkind.fuzz.subjects import BUILT_IN, COMPILED_SUBJECTS, DEFAULT_SUBJECTS

_DEFAULT_SECONDS = 60
_DEFAULT_TIMEOUT = 5
_SEEDS = 2**32
_FILE_NAME_LENGTH = 60


def main(argv: Sequence[str]) -> int:
    options = _parse(argv)
    report = Report(random.randrange(_SEEDS) if options.seed is None else options.seed)
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)  # a job's time limit gets a report
    try:
        _run_all(options, report)
    except KeyboardInterrupt:
        report.interrupted = True
    except CouldNotRunError as error:
        report.errors.append(str(error))
    finally:
        signal.signal(signal.SIGTERM, handler)
    try:
        _publish(options, report)
    except OSError as error:
        report.errors.append(f"cannot write {error.filename}: {error.strerror}")
    for message in report.errors:
        _console(stderr=True).print(f"memkind fuzz: {message}", soft_wrap=True)
    return COULD_NOT_RUN if report.errors or not report.runs else int(report.fails(options.fail_on))


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="memkind fuzz",
        description="Search a GPU runtime, by default this machine's, for copies that it gets wrong.",
        epilog="Exit status: 1 for a finding that --fail-on counts, 2 if it could not run, else 0.",
        allow_abbrev=False,
    )
    add, repeat = parser.add_argument, functools.partial(parser.add_argument, action="append", default=[])
    repeat(
        "--hip-library", metavar="PATH", help="this machine's GPU with another libamdhip64; may be repeated"
    )
    repeat("--emulate", metavar="RELEASE", help="a release or a path, with no GPU; repeat it to compare")
    subjects = f"{', '.join(BUILT_IN)} or module:function; may be repeated (default: the first three)"
    repeat("--subject", type=_subject, help=subjects)
    work = parser.add_mutually_exclusive_group().add_argument
    work("--seconds", type=_positive(float), help=f"time for each runtime (default: {_DEFAULT_SECONDS})")
    work("--cases", type=_positive(int), metavar="N", help="number of cases for each runtime")
    work("--replay", type=Path, metavar="REPORT", help="run only the findings of a report that --json wrote")
    add("--seed", type=int, help="with the same number of cases, gives the same findings (default: random)")
    add(
        "--timeout",
        type=_positive(float),
        default=_DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="a small copy that takes longer is a hang (default: %(default)s)",
    )
    add("--json", type=_writable, metavar="FILE", help="write the report as JSON")
    add("--junit", type=_writable, metavar="FILE", help="write the report as JUnit XML")
    add("--reproducers", type=Path, metavar="FOLDER", help="where they go (default: a new temporary folder)")
    add(
        "--fail-on",
        choices=("memkind", "new", "any"),
        default="any",
        help="which findings give exit status 1",
    )
    options = parser.parse_args(argv)
    options.subject = list(dict.fromkeys(options.subject or DEFAULT_SUBJECTS))
    if options.fail_on == "memkind" and not {"memkind", *COMPILED_SUBJECTS} & {*options.subject}:
        parser.error("--fail-on memkind could never fail; add --subject memkind")
    return options


def _subject(name: str) -> str:
    if name not in BUILT_IN and not re.fullmatch(r"[\w.]+:\w+", name):
        raise argparse.ArgumentTypeError(
            f"{name!r} is unknown; give {', '.join(BUILT_IN)} or module:function"
        )
    return name


def _positive(number_type: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < (value := number_type(text)) < math.inf:
            raise argparse.ArgumentTypeError(f"{text} is out of range; give a finite number above 0")
        return value

    return number


def _writable(text: str) -> Path:
    """Checked at once, so that a long search is not lost at its end."""
    path = Path(text)
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise argparse.ArgumentTypeError(f"{text} cannot be written; give a file in an existing folder")
    return path


def _console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def _targets(options: argparse.Namespace, report: Report) -> list[Target]:
    """A release that cannot be had is an error, but does not stop the others."""
    if not options.hip_library and not options.emulate:
        return [Target.local()]
    targets = [Target.local(path) for path in dict.fromkeys(options.hip_library)]
    for release in dict.fromkeys(options.emulate):
        with _recording_errors(report):
            targets.append(Target.emulated(release))
    return targets


@contextlib.contextmanager
def _recording_errors(report: Report) -> Iterator[None]:
    try:
        yield
    except MemkindError as error:
        report.errors.append(str(error))


def _run_all(options: argparse.Namespace, report: Report) -> None:
    stored = stored_cases(options.replay) if options.replay else None
    finished: list[tuple[Target, Run]] = []
    for target in _targets(options, report):
        started = time.monotonic()
        with _recording_errors(report), open_search(target, options.subject, options.timeout) as search:
            report.runs.append(search.run)
            if stored is None:
                _search(search, options, report.seed, started)
            else:
                search.replay(stored)
            finished.append((target, search.run))

    # A fault that one search missed by chance must not look like a difference between releases.
    found: dict[str, Case] = {finding.cause: finding.case for run in report.runs for finding in run.findings}
    for target, run in finished:
        if unseen := {
            cause: found[cause] for cause in found if not run.finding(cause) and cause not in run.replayed
        }:
            with (
                _recording_errors(report),
                open_search(target, options.subject, options.timeout, run) as search,
            ):
                search.replay(unseen)


def _search(search: Search, options: argparse.Namespace, seed: int, started: float) -> None:
    run, console = search.run, _console(stderr=True)
    seconds = options.seconds or _DEFAULT_SECONDS
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with (
        tempfile.TemporaryDirectory() as scratch,
        Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress,
    ):
        set_hypothesis_home_dir(scratch)  # or it would leave a folder in the working directory
        task = progress.add_task(run.target, total=1)
        for case in generate(run.runtime, seed):
            search.examine(case)
            done = run.cases / options.cases if options.cases else (time.monotonic() - started) / seconds
            description = f"{run.target}: {run.cases} cases, {len(run.findings)} findings"
            progress.update(task, completed=done, description=description)
            if done >= 1:
                break
    if untested := [subject for subject in run.subjects if not run.tested[subject]]:
        raise CouldNotRunError(f"no case could be tested on {', '.join(untested)} with {run.target}")


def _publish(options: argparse.Namespace, report: Report) -> None:
    """An empty report must not replace a stored one."""
    if options.json and report.runs:
        options.json.write_text(report.as_json())
    if options.junit:
        options.junit.write_text(as_junit(report, options.fail_on))
    if report.runs:
        files: Files = {}
        try:
            _write_reproducers(report, options.reproducers, files)
        finally:
            render(report, files, _console())


def _write_reproducers(report: Report, folder: Path | None, files: Files) -> None:
    for run in report.runs:
        for number, finding in enumerate(run.findings, 1):
            folder = folder or Path(tempfile.mkdtemp(prefix="memkind-fuzz-"))
            stem = folder / _file_name(run.target) / f"{number:02}-{_file_name(finding.cause)}"
            stem.parent.mkdir(parents=True, exist_ok=True)
            for suffix, text in finding.reproducers.items():
                path = stem.with_name(f"{stem.name}.{suffix}")
                path.write_text(text)
                files.setdefault((run.target, finding.cause), []).append(path)


def _file_name(text: str) -> str:
    return re.sub(r"[^a-z0-9.]+", "-", text.lower()).strip("-.")[:_FILE_NAME_LENGTH]
