"""Programs that show a finding, and a report to file with them."""

import json
import textwrap

from memkind._text import printable
from memkind.fuzz.cases import to_json
from memkind.fuzz.cases.runtime import Runtime
from memkind.fuzz.judging.findings import Finding
from memkind.fuzz.reporting.reproducers.bug_report import bug_report
from memkind.fuzz.reporting.reproducers.languages import CPP, PYTHON
from memkind.fuzz.reporting.reproducers.program import can_stand_alone, statements
from memkind.fuzz.subjects import RAW_SUBJECTS

_COMMENT_WIDTH = 110
_COMMANDS = {"guard": "memkind guard python", "strict-guard": "memkind guard --strict python"}

# Python would obey an encoding that a finding's text named in the first two lines.
_THROUGH_THE_ORACLE = """\
# Run: {command} this.py
# It exits with 0 only if the fault is absent.
{heading}

import json

from memkind.fuzz import case_from_json
from memkind.fuzz.subjects import load_subject

load_subject({subject!r}).check(case_from_json(json.loads({case!r})))
"""


def reproducers(finding: Finding, runtime: Runtime) -> dict[str, str]:
    """Text by file suffix. A program for a raw HIP call needs neither memkind nor ROCm's headers."""
    programs = _programs(finding, runtime)
    return {**programs, "md": bug_report(finding, runtime, list(programs))}


def _programs(finding: Finding, runtime: Runtime) -> dict[str, str]:
    heading = textwrap.wrap(printable(f"{finding.title}. Seen on {runtime}."), _COMMENT_WIDTH)
    if runtime.platform == "hip" and finding.subject in RAW_SUBJECTS and can_stand_alone(finding.case):
        body = statements(finding.case, finding.symptom, finding.subject == "explicit", runtime.version)
        return {language.suffix: language.source(heading, body) for language in (CPP, PYTHON)}
    source = _THROUGH_THE_ORACLE.format(
        command=_COMMANDS.get(finding.subject, "python"),
        heading=PYTHON.comments([*heading, *str(finding.case).splitlines()]),
        subject=finding.subject,
        case=json.dumps(to_json(finding.case)),
    )
    return {"py": source}
