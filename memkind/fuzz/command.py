"""`memkind fuzz`: its arguments, the order of its work and its exit status."""

import argparse
import contextlib
import functools
import math
import os
import random
import re
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from hypothesis.configuration import set_hypothesis_home_dir
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from memkind._command import COULD_NOT_RUN, complain, new_parser
from memkind._core.errors import MemkindError
from memkind._text import printable
from memkind.fuzz.cases.generate import generate
from memkind.fuzz.judging.baseline import compare
from memkind.fuzz.judging.findings import Lead, Report, Run
from memkind.fuzz.judging.search import Search, open_search
from memkind.fuzz.judging.stored import read_report
from memkind.fuzz.reporting.publish import new_console, publish
from memkind.fuzz.running.runner import Target
from memkind.fuzz.subjects import BUILT_IN, DEFAULT_SUBJECTS, WAYS

_DEFAULT_SECONDS = 60
_DEFAULT_TIMEOUT = 5
_SEEDS = 2**32
_OURS = frozenset(WAYS)


def main(argv: Sequence[str]) -> int:
    options = _parse(argv)
    report = Report(random.randrange(_SEEDS) if options.seed is None else options.seed)
    with _recording_errors(report), _recording_interruption(report):
        _run_all(options, report)
    try:
        publish(report, options)
    except OSError as error:
        report.errors.append(f"cannot write {error.filename}: {error.strerror}")
    problems = report.errors + [
        f"{run.target} is incomplete: {run.incomplete[0]}" for run in report.runs if run.incomplete
    ]
    for message in problems:
        complain("fuzz", message)
    if not problems and report.fails(options.fail_on):
        return 1
    return COULD_NOT_RUN if problems or report.interrupted else 0


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = new_parser(
        "fuzz",
        "Search a GPU runtime, by default this machine's, for copies that it gets wrong.",
        epilog="Exit status: 2 if it could not run or is incomplete, 1 for a finding that counts, else 0.",
    )
    add, repeat = parser.add_argument, functools.partial(parser.add_argument, action="append", default=[])
    repeat(
        "--hip-library", metavar="PATH", help="this machine's GPU with another libamdhip64; may be repeated"
    )
    repeat("--emulate", metavar="RELEASE", help="a release or a path, with no GPU; repeat it to compare")
    subjects = f"{', '.join(BUILT_IN)} or module:function; may be repeated (default: the first three)"
    repeat("--subject", type=_subject, help=subjects)
    work = parser.add_mutually_exclusive_group().add_argument
    work(
        "--seconds", type=_positive(float), help=f"time to search each runtime (default: {_DEFAULT_SECONDS})"
    )
    work("--cases", type=_positive(int), metavar="N", help="number of cases for each runtime")
    work("--replay", type=Path, metavar="REPORT", help="run only the findings of a report that --json wrote")
    add(
        "--baseline",
        type=Path,
        metavar="REPORT",
        help="compare with a report that --json wrote; only what is newly broken, or memkind's, then counts",
    )
    add("--verbose", action="store_true", help="also show the evidence for each finding")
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
    if options.baseline and options.replay:
        parser.error("--baseline replays its own report; leave out --replay")
    if options.fail_on == "memkind" and not _OURS & {*options.subject}:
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


@contextlib.contextmanager
def _recording_interruption(report: Report) -> Iterator[None]:
    """Python drops an interrupt that lands in a finalizer, and Hypothesis runs many."""

    def note(dropped: "sys.UnraisableHookArgs") -> None:
        if dropped.exc_type is KeyboardInterrupt:
            report.interrupted = True
        else:
            hook(dropped)

    hook, sys.unraisablehook = sys.unraisablehook, note
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)  # a job's time limit gets a report
    try:
        yield
    except KeyboardInterrupt:
        report.interrupted = True
    finally:
        signal.signal(signal.SIGTERM, handler)
        sys.unraisablehook = hook


def _run_all(options: argparse.Namespace, report: Report) -> None:
    source = options.replay or options.baseline
    stored = read_report(source) if source else []
    tried = [lead for old in stored for lead in old.leads]
    finished: list[tuple[Target, Run]] = []
    try:
        for target in _targets(options, report):
            with _recording_errors(report), open_search(target, options.subject, options.timeout) as search:
                report.runs.append(search.run)
                if not options.replay:
                    search.try_witnesses()
                search.replay(tried)
                if not options.replay:
                    _search(search, options, report)
                _require_tests(search.run, options)
                finished.append((target, search.run))
        _cross_check(finished, set(tried), options, report)
    finally:
        for run in report.runs if options.baseline else ():
            compare(run, stored)


def _cross_check(
    finished: list[tuple[Target, Run]], tried: set[Lead], options: argparse.Namespace, report: Report
) -> None:
    """A fault that one search missed by chance must not look like a difference between releases."""
    leads = [finding.lead() for run in report.runs for finding in run.findings]
    for target, run in finished:
        settled = {*run.witnessed, *(finding.cause for finding in run.findings)}
        if unseen := [lead for lead in leads if lead.cause not in settled and lead not in tried]:
            with (
                _recording_errors(report),
                open_search(target, options.subject, options.timeout, run) as search,
            ):
                search.replay(unseen)


def _require_tests(run: Run, options: argparse.Namespace) -> None:
    """A replay need not suit every subject, but it must suit one that can fail."""
    untested = [subject for subject in run.subjects if not run.tested[subject]]
    counted = _OURS.intersection(run.subjects) if options.fail_on == "memkind" else set(run.subjects)
    if untested and (not options.replay or counted.issubset(untested)):
        run.leave_incomplete(f"no case could be tested on {', '.join(untested)}")


def _search(search: Search, options: argparse.Namespace, report: Report) -> None:
    run, console, started = search.run, new_console(stderr=True), time.monotonic()
    seconds = options.seconds or _DEFAULT_SECONDS
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with (
        tempfile.TemporaryDirectory() as scratch,
        Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress,
    ):
        set_hypothesis_home_dir(scratch)  # or it would leave a folder in the working directory
        task = progress.add_task(printable(run.target), total=1)
        for number, case in enumerate(generate(run.runtime, report.seed), 1):
            if report.interrupted:
                raise KeyboardInterrupt
            search.examine(case)
            run.searched = number
            done = number / options.cases if options.cases else (time.monotonic() - started) / seconds
            description = f"{printable(run.target)}: {number} cases, {len(run.findings)} findings"
            progress.update(task, completed=done, description=description)
            if done >= 1:
                break
