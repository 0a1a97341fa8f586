"""A finding in Markdown, as an issue tracker wants it."""

import re
import textwrap

from memkind._quirks import NEWEST_READ, Symptom
from memkind._quirks.model import bounds
from memkind._text import dotted, printable
from memkind.fuzz.cases import Copy, Scenario
from memkind.fuzz.cases.runtime import Runtime
from memkind.fuzz.judging.findings import Finding

_MARKUP = re.compile(r"[\\`*_<>\[\]&~#]")
_EMULATED = "The runtime was unmodified, and ran on a software stand-in for the HSA layer, not on a GPU."
_LEGEND = "A number is a source byte, and a dot is a destination byte that was left alone."


def bug_report(finding: Finding, runtime: Runtime, suffixes: list[str]) -> str:
    calls = ", ".join(f"`{name}`" for name in sorted(finding.calls))
    programs = " or ".join(f"`.{suffix}`" for suffix in suffixes)
    paragraphs = [
        f"# {_escaped(finding.title)}",
        f"**Version:** {_escaped(str(runtime))}. {_EMULATED * runtime.emulated}".rstrip(),
        f"**{'Smallest case' if finding.shrunk else 'Case, not shrunk'}:**",
        _verbatim(str(finding.case)),
        f"**Expected:** {_expectation(finding)}",
        f"**Got:** {finding.symptom.value}. {_LEGEND * bool(finding.picture)}".rstrip(),
        _verbatim(f"{finding.detail}\n{finding.picture}"),
        *[f"**Calls that failed:** {calls}."] * bool(calls),
        f"**Upstream fix:** {_upstream_fix(finding, runtime)}",
        f"**To reproduce:** run the {programs} file of the same name. Its first lines say how.",
    ]
    return "\n\n".join(paragraphs) + "\n"


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))


def _verbatim(text: str) -> str:
    """Indented, since the text could close a fence."""
    return textwrap.indent("\n".join(map(printable, text.splitlines())), "    ")


def _expectation(finding: Finding) -> str:
    if isinstance(finding.case, Scenario):
        return "no crash, no needless error, and no effect beyond the call."
    if isinstance(finding.case, Copy) and finding.case.flaw:
        return f"an error for {finding.case.flaw.value}, and no byte written."
    if finding.symptom is Symptom.MISCLASSIFICATION:
        return "the pointer query gives the memory's type and its GPU."
    if finding.symptom is Symptom.EARLY_RETURN:
        return "the copy is complete when the call, or the wait for its stream, returns."
    return "every call succeeds, and writes just the bytes that it was asked to."


def _upstream_fix(finding: Finding, runtime: Runtime) -> str:
    record = finding.record
    if runtime.platform != "hip" or not record or not record.affects(runtime.version):
        return "none is known."
    if (last := bounds(record.versions)[1]) == NEWEST_READ:
        return "none is known."
    return f"{record.fix or 'the commit is not known'}. The fault is known up to HIP {dotted(last)}."
