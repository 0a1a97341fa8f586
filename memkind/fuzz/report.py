"""What a search found, and its stored form."""

import collections
import json
from dataclasses import dataclass, field
from pathlib import Path

from memkind import __version__
from memkind._driver import Memory
from memkind.fuzz.cases import Case, case_from_json, to_json
from memkind.fuzz.oracle import Symptom
from memkind.fuzz.runner import CouldNotRunError, Runtime
from memkind.fuzz.subjects import COMPILED_SUBJECTS

FORMAT = 1  # raise it when a field changes its meaning, and keep reading the older ones
PASSED, FAILED, NOT_TESTED = "passed", "failed", "not tested"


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

    @property
    def label(self) -> str:
        return "known" if self.known else "new"

    def fails(self, subject: str, policy: str) -> bool:
        """Whether `--fail-on policy` counts this finding against a subject."""
        is_ours = subject == "memkind" or (subject in COMPILED_SUBJECTS and not self.known)
        counted = {"any": True, "new": not self.known, "memkind": is_ours}[policy]
        return counted and subject in self.failures


@dataclass
class Run:
    """The search of one runtime."""

    target: str
    runtime: Runtime
    subjects: list[str]
    cases: int = 0
    seconds: float = 0
    tested: collections.Counter[str] = field(default_factory=collections.Counter)  # by subject
    findings: list[Finding] = field(default_factory=list)
    not_tested: collections.Counter[str] = field(default_factory=collections.Counter)  # by reason
    replayed: dict[str, str] = field(default_factory=dict)  # by cause: PASSED, FAILED or NOT_TESTED
    # By subject, source and destination: how many copies passed, and how many failed for each cause.
    pairs: dict[str, dict[Memory, dict[Memory, collections.Counter[str]]]] = field(default_factory=dict)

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
        findings = (finding for run in self.runs for finding in run.findings)
        return any(finding.fails(subject, policy) for finding in findings for subject in finding.failures)

    def as_json(self) -> str:
        return json.dumps({"format": FORMAT, "memkind": __version__, **to_json(self)}, indent=1) + "\n"


def stored_cases(path: Path) -> dict[str, Case]:
    """The smallest case of each cause in a stored report."""
    try:
        report = json.loads(path.read_text())
        if report["format"] > FORMAT:
            raise CouldNotRunError(
                f"--replay {path} has format {report['format']}, newer than {FORMAT}; upgrade memkind"
            )
        findings = [finding for run in report["runs"] for finding in run["findings"]]
        return {str(finding["cause"]): case_from_json(finding["case"]) for finding in findings}
    except OSError as error:
        raise CouldNotRunError(f"--replay {path} cannot be read: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise CouldNotRunError(
            f"--replay {path} is not a report ({type(error).__name__}: {error}); give one that --json wrote"
        ) from None
