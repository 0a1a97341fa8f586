"""Spells a program in C++ or Python.

A template is a series of sections, each under a line `@@ name`. A program gets `head`, `main`, and
those others whose names it uses.
"""

import abc
import itertools
import re
import textwrap
from collections.abc import Iterable, Iterator
from importlib import resources

from memkind.fuzz.reporting.reproducers.program import Checked, Expression, Loop, Note, Statement

from ...cases.arguments import Argument, Constant, Invocation, Result, Structure, Value, Variable, is_int

_WIDTH = 110
_INDENT = "    "
_UNBREAKABLE_SPACE = "\0"


def _wrapped(opening: str, items: Iterable[str], closing: str = "") -> list[str]:
    """A list with commas, which is broken only between its items."""
    *items, closing = (part.replace(" ", _UNBREAKABLE_SPACE) for part in (*items, closing))
    text = opening + ", ".join(items) + closing
    lines = textwrap.wrap(text, _WIDTH, subsequent_indent=_INDENT, break_long_words=False)
    return [line.replace(_UNBREAKABLE_SPACE, " ") for line in lines]


def _indented(lines: Iterable[str]) -> list[str]:
    return [_INDENT + line for line in lines]


def _flattened(body: list[Statement]) -> Iterator[Statement]:
    for statement in body:
        yield from _flattened(statement.body) if isinstance(statement, Loop) else [statement]


def _calls(body: list[Statement]) -> list[Invocation]:
    return [statement.call for statement in _flattened(body) if isinstance(statement, Checked)]


def _arguments(body: list[Statement]) -> Iterator[Argument]:
    """With the fields of each structure."""
    for call in _calls(body):
        for argument in call.arguments:
            yield argument
            yield from argument.fields.values() if isinstance(argument, Structure) else ()


def _constants(body: list[Statement]) -> list[Constant]:
    return list(dict.fromkeys(one for one in _arguments(body) if isinstance(one, Constant)))


def _value(value: Value) -> str:
    return value.name if isinstance(value, Constant) else str(value)


class Language(abc.ABC):
    suffix: str
    comment: str

    def comments(self, lines: list[str]) -> str:
        return "\n".join(f"{self.comment} {line}" for line in lines)

    def source(self, heading: list[str], body: list[Statement]) -> str:
        template = resources.files(__package__).joinpath(f"reproducer.{self.suffix}.tmpl").read_text()
        _, *parts = re.split(r"^@@ (\w+)\n", template, flags=re.MULTILINE)
        sections = dict(zip(parts[::2], parts[1::2], strict=True))
        head, code = sections.pop("head"), sections.pop("main").replace("BODY", "\n".join(self._main(body)))
        code = code.replace("DECLARATIONS", "\n".join(self._declarations(body)))
        for name, section in reversed(sections.items()):  # a section uses only those above it
            if re.search(rf"\b{name}\b", code):
                code = section + code
        return head.replace("HEADING", self.comments(heading)) + code

    def _lines(self, body: list[Statement]) -> Iterator[str]:
        for statement in body:
            match statement:
                case Note(text):
                    yield f"{self.comment} {text}"
                case Expression(code, variable):
                    yield self._terminated(f"{variable} = {code}" if variable else code)
                case Checked(call, is_valid):
                    yield from self._call(call, is_valid)
                case Loop(counter, count, inner):
                    yield from self._loop(counter, count, list(self._lines(inner)))

    @abc.abstractmethod
    def _declarations(self, body: list[Statement]) -> Iterator[str]: ...

    @abc.abstractmethod
    def _main(self, body: list[Statement]) -> Iterable[str]: ...

    @abc.abstractmethod
    def _terminated(self, code: str) -> str: ...

    @abc.abstractmethod
    def _call(self, call: Invocation, is_valid: bool) -> Iterator[str]: ...

    @abc.abstractmethod
    def _loop(self, counter: str, count: int, lines: list[str]) -> list[str]: ...


class _Cpp(Language):
    suffix, comment = "cpp", "//"

    def _declarations(self, body: list[Statement]) -> Iterator[str]:
        for name, record in {one.name: one for one in _arguments(body) if isinstance(one, Structure)}.items():
            runs = itertools.groupby(record.fields, lambda field: self._type(record.fields[field]))  # noqa: B023
            members = (
                " ".join(f"void* {field};" for field in fields)
                if kind == "void*"
                else f"{kind} {', '.join(fields)};"
                for kind, fields in runs
            )
            text = f"struct {name} {{ {' '.join(members)} }};"
            yield from textwrap.wrap(text, _WIDTH, subsequent_indent=_INDENT)
        types = {call.function: ", ".join(map(self._type, call.arguments)) for call in _calls(body)}
        if types:
            yield from _wrapped('extern "C" int ', (f"{name}({text})" for name, text in types.items()), ";")
        if constants := _constants(body):
            yield from _wrapped("const int ", map(self._definition, constants), ";")

    def _definition(self, constant: Constant) -> str:
        choice = "" if constant.before_6 is None else f"before_6() ? {constant.before_6} : "
        return f"{constant.name} = {choice}{constant.value}"

    def _type(self, argument: Argument) -> str:
        if isinstance(argument, Structure):
            return argument.name + "*" * (not argument.by_value)
        if isinstance(argument, Variable | Result):
            return "void*"
        return "int" if is_int(argument) else "size_t"

    def _main(self, body: list[Statement]) -> Iterable[str]:
        results = {one.name: one.is_number for one in _arguments(body) if isinstance(one, Result)}
        assigned = [one.variable for one in _flattened(body) if isinstance(one, Expression) and one.variable]
        pointers = dict.fromkeys([*(name for name, is_number in results.items() if not is_number), *assigned])
        lines = _wrapped("Byte ", (f"*{name}" for name in pointers), ";") if pointers else []
        lines += [f"size_t {name};" for name, is_number in results.items() if is_number]
        return _indented([*lines, *self._lines(body)])

    def _terminated(self, code: str) -> str:
        return f"{code};"

    def _call(self, call: Invocation, is_valid: bool) -> Iterator[str]:
        arguments = []
        for index, argument in enumerate(call.arguments):
            if isinstance(argument, Structure):
                given = ((name, _value(value)) for name, value in argument.fields.items())
                fields = (f".{name} = {text}" for name, text in given if text not in ("0", "NULL"))
                yield from _wrapped(f"{argument.name} argument{index}{{", fields, "};")
                arguments.append(f"{'&' * (not argument.by_value)}argument{index}")
            else:
                arguments.append(f"&{argument.name}" if isinstance(argument, Result) else _value(argument))
        yield f"{'CHECK' if is_valid else 'CHECK_FAILS'}({call.function}({', '.join(arguments)}));"

    def _loop(self, counter: str, count: int, lines: list[str]) -> list[str]:
        head = f"for (size_t {counter} = 0; {counter} < {count}; ++{counter})"
        return [head, *_indented(lines)] if len(lines) == 1 else [f"{head} {{", *_indented(lines), "}"]


class _Python(Language):
    suffix, comment = "py", "#"

    def _declarations(self, body: list[Statement]) -> Iterator[str]:
        for constant in _constants(body):
            choice = "" if constant.before_6 is None else f"{constant.before_6} if before_6() else "
            yield f"{constant.name} = {choice}{constant.value}"

    def _main(self, body: list[Statement]) -> Iterable[str]:
        return self._lines(body)

    def _terminated(self, code: str) -> str:
        return code

    def _call(self, call: Invocation, is_valid: bool) -> Iterator[str]:
        target, arguments = "", [f'"{call.function}"']
        for index, argument in enumerate(call.arguments):
            if isinstance(argument, Structure):
                fields = (
                    f"{name}=c_int({_value(value)})" if is_int(value) else f"{name}={_value(value)}"
                    for name, value in argument.fields.items()
                )
                yield from _wrapped(f"argument{index} = record(", fields, f")  # {argument.name}")
                arguments.append(f"argument{index}" if argument.by_value else f"byref(argument{index})")
            elif isinstance(argument, Result):
                target += f"{argument.name} = " * (not argument.is_number)
                arguments.append("byref(c_size_t())" if argument.is_number else "RESULT")
            else:
                arguments.append(_value(argument))
        yield f"{target}call({', '.join(arguments + ['is_valid=False'] * (not is_valid))})"

    def _loop(self, counter: str, count: int, lines: list[str]) -> list[str]:
        return [f"for {counter} in range({count}):", *_indented(lines)]


CPP, PYTHON = _Cpp(), _Python()
