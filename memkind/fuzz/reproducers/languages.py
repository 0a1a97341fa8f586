"""Spells a program in C++ or Python.

A template is a series of sections, each under a line `@@ name`. A program gets `head`, `main`, and
those others whose names it uses.
"""

import re
from dataclasses import dataclass
from importlib import resources

from memkind.fuzz.reproducers.program import Statement

_INDENT = "    "
_HIP_FUNCTION = re.compile(r"\b(hip[A-Z]\w*)\(")


@dataclass(frozen=True)
class Language:
    suffix: str
    comment: str
    declaration: str  # precedes a new variable
    terminator: str
    null: str

    def comments(self, lines: list[str]) -> str:
        return "\n".join(f"{self.comment} {line}" for line in lines)

    def source(self, heading: list[str], body: list[Statement]) -> str:
        sections = self._sections()
        code = sections.pop("main").replace("BODY", "\n".join(map(self._line, body)))
        head = sections.pop("head")
        for name, section in reversed(sections.items()):  # a section uses only those above it
            if re.search(rf"\b{name}\b", code):
                code = section + code
        bindings = (f'{name} = bind("{name}")' for name in sorted(set(_HIP_FUNCTION.findall(code))))
        return f"{self.comments(heading)}\n{head.replace('BINDINGS', chr(10).join(bindings))}{code}"

    def _line(self, statement: Statement) -> str:
        if not statement.code:
            return f"\n{_INDENT}{self.comment} {statement.note}"
        target = f"{self.declaration}{statement.variable} = " if statement.variable else ""
        return f"{_INDENT}{target}{statement.code.replace('NULL', self.null)}{self.terminator}"

    def _sections(self) -> dict[str, str]:
        template = resources.files(__package__).joinpath(f"reproducer.{self.suffix}.tmpl").read_text()
        _, *parts = re.split(r"^@@ (\w+)\n", template, flags=re.MULTILINE)
        return dict(zip(parts[::2], parts[1::2], strict=True))


CPP = Language("cpp", comment="//", declaration="auto ", terminator=";", null="nullptr")
PYTHON = Language("py", comment="#", declaration="", terminator="", null="0")
