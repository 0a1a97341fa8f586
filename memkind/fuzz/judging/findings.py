"""What a search found, and its JSON."""

import collections
import enum
import json
from dataclasses import dataclass, field

from memkind import __version__
from memkind._driver import Memory
from memkind._quirks import RECORDS, Cover, Record, Symptom, Way
from memkind.fuzz.cases import Case, to_json
from memkind.fuzz.cases.runtime import Runtime
from memkind.fuzz.subjects import SUBJECT_OF, WAYS

FORMAT = 5  # raise it when an older memkind would misread a report, and keep reading the older ones
PASSED, FAILED, NOT_TESTED = "passed", "failed", "not tested"
SHOWN_WAYS = (Way.ENGINE, Way.GUARD, Way.STRICT_GUARD)
ENOUGH_CASES = 1000  # without witnesses, a search of this length finds little over half the known faults
_COVER_WORDS = {Cover.AVOIDED: "covered", Cover.REFUSED: "refused safely", Cover.UNMEASURED: "unchecked"}


class Change(enum.Enum):
    """A cause, held against a baseline."""

    NEWLY_BROKEN = "newly broken"
    FIXED = "fixed"
    UNCHANGED = "unchanged"
    NOT_RETESTED = "not retested"
    NOT_COMPARED = "not compared"  # the baseline did not run the subjects that it fails


@dataclass(frozen=True)
class Lead:
    """A finding of another run, which is worth trying here."""

    cause: str
    case: Case
    subject: str
    symptom: Symptom | None


@dataclass
class Finding:
    """All the failures that have one cause, and the smallest of them."""

    cause: str  # the name of a quirk, or else the symptom and the traits of the smallest case
    title: str
    known: bool
    workaround: str | None
    subject: str  # the one that the smallest case was run on
    case: Case
    symptom: Symptom
    detail: str
    picture: str
    failures: collections.Counter[str] = field(default_factory=collections.Counter)  # by subject
    destinations: list[Memory] = field(default_factory=list)
    sources: list[Memory] = field(default_factory=list)
    reproducers: dict[str, str] = field(default_factory=dict)  # by file suffix
    calls: collections.Counter[str] = field(default_factory=collections.Counter)  # failures by HIP function
    shrunk: bool = True  # if not, `case` may have traits that do not matter
    covers: dict[Way, Cover] = field(default_factory=dict)
    cover: str = "unchecked"  # the engine's in one word, as format 2 has it

    def set_covers(self, covers: dict[Way, Cover]) -> None:
        self.covers = covers | {way: Cover.REMAINS for way in covers if self.is_ours_in(SUBJECT_OF[way])}
        self.cover = _COVER_WORDS.get(self.cover_by(Way.ENGINE), "NOT COVERED")

    def cover_by(self, way: Way) -> Cover:
        return self.covers.get(way, Cover.UNMEASURED)

    @property
    def record(self) -> Record | None:
        return RECORDS.get(self.cause)

    @property
    def label(self) -> str:
        return "known" if self.known else "new"

    @property
    def is_as_on_cuda(self) -> bool:
        return self.record is not None and self.record.on_cuda is self.symptom

    @property
    def rank(self) -> int:
        """The worst is 0, and what CUDA does too is last."""
        return len(Symptom) if self.is_as_on_cuda else list(Symptom).index(self.symptom)

    @property
    def is_ours(self) -> bool:
        return any(map(self.is_ours_in, self.failures))

    def is_ours_in(self, subject: str) -> bool:
        return subject in self.failures and not self.known and subject in WAYS

    def lead(self) -> Lead:
        return Lead(self.cause, self.case, self.subject, self.symptom)


@dataclass
class Run:
    """The search of one runtime."""

    target: str
    runtime: Runtime
    subjects: list[str]
    cases: int = 0  # drawn or replayed; witnesses are not counted
    seconds: float = 0
    tested: collections.Counter[str] = field(default_factory=collections.Counter)  # by subject
    findings: list[Finding] = field(default_factory=list)
    not_tested: collections.Counter[str] = field(default_factory=collections.Counter)  # by reason
    replayed: dict[str, str] = field(default_factory=dict)  # by cause: PASSED, FAILED or NOT_TESTED
    # By subject, source and destination: how many copies passed, and how many failed for each cause.
    pairs: dict[str, dict[Memory, dict[Memory, collections.Counter[str]]]] = field(default_factory=dict)
    incomplete: list[str] = field(default_factory=list)  # what should have been tested, and could not be
    baseline: str = ""
    changes: dict[str, Change] = field(default_factory=dict)  # by cause, since the baseline
    renamed: dict[str, str] = field(default_factory=dict)  # replayed causes that have another name here
    verdict: str = ""
    witnessed: dict[str, str] = field(default_factory=dict)  # by quirk: FAILED if its witnesses showed it
    searched: int | None = None  # how many cases were drawn; None in a replay

    def leave_incomplete(self, reason: str) -> None:
        if reason not in self.incomplete:
            self.incomplete.append(reason)

    def fails(self, finding: Finding, subject: str, policy: str) -> bool:
        """Whether `--fail-on policy` counts a finding against one of the subjects that it failed."""
        is_news = self.changes.get(finding.cause, Change.NEWLY_BROKEN) is Change.NEWLY_BROKEN
        counted = {"any": is_news, "new": is_news and not finding.known, "memkind": False}[policy]
        return counted or finding.is_ours_in(subject)

    def is_race(self, symptom: Symptom | None) -> bool:
        """The emulator holds work back until it is waited for, but a GPU often finishes in time."""
        return symptom is Symptom.EARLY_RETURN and not self.runtime.emulated

    def finding(self, cause: str) -> Finding | None:
        return next((finding for finding in self.findings if finding.cause == cause), None)

    def pair(self, subject: str, src: Memory, dst: Memory) -> collections.Counter[str]:
        return self.pairs.setdefault(subject, {}).setdefault(src, {}).setdefault(dst, collections.Counter())


@dataclass
class Report:
    seed: int
    runs: list[Run] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    interrupted: bool = False

    def fails(self, policy: str) -> bool:
        return any(
            run.fails(finding, subject, policy)
            for run in self.runs
            for finding in run.findings
            for subject in finding.failures
        )

    def findings(self, cause: str) -> list[Finding]:
        """Those of all runs, worst first."""
        return sorted(filter(None, (run.finding(cause) for run in self.runs)), key=lambda one: one.rank)

    def causes(self) -> list[str]:
        """Worst first, except that what is newly broken leads and what was not found here follows."""

        def order(cause: str) -> tuple[bool, bool, list[int], str]:
            is_news = any(run.changes.get(cause) is Change.NEWLY_BROKEN for run in self.runs)
            findings = self.findings(cause)
            return not findings, not is_news, [finding.rank for finding in findings[:1]], cause

        found = {finding.cause for run in self.runs for finding in run.findings}
        for run in self.runs:
            found |= run.changes.keys() if run.baseline else run.replayed.keys() - run.renamed.keys()
        return sorted(found, key=order)

    def as_json(self) -> str:
        return json.dumps({"format": FORMAT, "memkind": __version__, **to_json(self)}, indent=1) + "\n"
