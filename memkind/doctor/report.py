"""What the checks found, as a page and as data."""

import copy
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from memkind._text import counted, printable

_FORMAT = 1
_WIDTH = 110
_INDENT = "  "


@dataclass(frozen=True)
class Problem:
    """Something wrong, the check that found it, and what to do."""

    check: str
    message: str
    remedy: str


@dataclass
class Section:
    """One check's findings: `facts` for programs, and `lines` for people."""

    check: str
    title: str
    facts: dict[str, Any] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def complain(self, message: str, remedy: str) -> None:
        self.problems.append(Problem(self.check, message, remedy))


class Report:
    """The result of `diagnose`. Printing it gives the page that `memkind doctor` shows."""

    def __init__(self, sections: Iterable[Section]) -> None:
        self._sections = tuple(sections)

    @property
    def problems(self) -> tuple[Problem, ...]:
        return tuple(problem for section in self._sections for problem in section.problems)

    @property
    def healthy(self) -> bool:
        return not self.problems

    def to_dict(self) -> dict[str, Any]:
        """What `memkind doctor --json` prints."""
        return {
            "format": _FORMAT,
            "healthy": self.healthy,
            "problems": [asdict(problem) for problem in self.problems],
            "checks": {section.check: copy.deepcopy(section.facts) for section in self._sections},
        }

    def __repr__(self) -> str:
        return f"<memkind.doctor.Report: {counted(len(self.problems), 'problem')}>"

    def __str__(self) -> str:
        return "\n".join(self._page())

    def _page(self) -> Iterator[str]:
        for section in self._sections:
            if section.lines:
                yield section.title
                yield from (_wrap(line, _INDENT) for line in section.lines)
                yield ""
        yield counted(len(self.problems), "problem") if self.problems else "No problems found."
        for number, problem in enumerate(self.problems, 1):
            label = f"{_INDENT}{number}. "
            yield _wrap(problem.message, label, hanging=0)
            yield _wrap(f"Remedy: {problem.remedy}", " " * len(label), hanging=0)


def _wrap(text: str, first: str, hanging: int = 2 * len(_INDENT)) -> str:
    """Never breaks a word, so that paths and settings can be copied."""
    rest = " " * (len(first) + hanging)
    return textwrap.fill(
        printable(text),
        _WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )
