"""Reads what the guard wrote."""

import re
from typing import NamedTuple

_LINE = re.compile(
    r"memkind guard: (\w+)(?: (\d+) calls? of)? (hip\w+) from (.*?): ([A-Z_0-9]+|an overrun)(.*) "
    r"\[.*, process (\d+).*\]"
)


class Line(NamedTuple):
    verb: str
    count: str | None  # None for a finding's first line
    call: str
    caller: str
    fault: str
    rest: str
    process: str


def findings(text):
    return [Line(*match.groups()) for match in map(_LINE.fullmatch, text.splitlines()) if match]


def faults(text, *verbs):
    return {line.fault for line in findings(text) if line.verb in verbs}


def counts(text):
    return [(line.verb, int(line.count), line.call, line.fault) for line in findings(text) if line.count]
