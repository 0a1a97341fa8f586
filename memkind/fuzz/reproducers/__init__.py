"""Programs that show a finding, and a report to file with them."""

import json
import textwrap

from memkind._text import printable
from memkind.fuzz.cases import to_json
from memkind.fuzz.report import Finding
from memkind.fuzz.reproducers.bug_report import bug_report
from memkind.fuzz.reproducers.languages import CPP, PYTHON
from memkind.fuzz.reproducers.program import statements
from memkind.fuzz.runner import Runtime
from memkind.fuzz.subjects import RAW_SUBJECTS

_COMMENT_WIDTH = 110

# Python would obey an encoding that a finding's text named in the first two lines.
_THROUGH_THE_ORACLE = """\
# Run: {command} this.py
# It exits with 0 only if the fault is absent.
{heading}

import json

from memkind.fuzz import case_from_json, check
from memkind.fuzz.subjects import load_subject

subject = load_subject({subject!r})
case = case_from_json(json.loads({case!r}))
check(case, subject.copy, subject.classify)
"""


def reproducers(finding: Finding, runtime: Runtime) -> dict[str, str]:
    """Text by file suffix. A program for a raw HIP call needs neither memkind nor ROCm's headers."""
    programs = _programs(finding, runtime)
    return {**programs, "md": bug_report(finding, runtime, list(programs))}


def _programs(finding: Finding, runtime: Runtime) -> dict[str, str]:
    heading = textwrap.wrap(printable(f"{finding.title}. Seen on {runtime}."), _COMMENT_WIDTH)
    if runtime.platform == "hip" and finding.subject in RAW_SUBJECTS:
        body = statements(
            finding.case, finding.symptom, finding.subject == "explicit", runtime.version < (6,)
        )
        return {language.suffix: language.source(heading, body) for language in (CPP, PYTHON)}
    source = _THROUGH_THE_ORACLE.format(
        command="memkind guard python" if finding.subject == "guard" else "python",
        heading=PYTHON.comments([*heading, *str(finding.case).splitlines()]),
        subject=finding.subject,
        case=json.dumps(to_json(finding.case)),
    )
    return {"py": source}
