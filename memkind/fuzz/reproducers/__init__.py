"""Programs that show a finding."""

import json
import textwrap

from memkind.fuzz.cases import to_json
from memkind.fuzz.report import Finding
from memkind.fuzz.reproducers.languages import CPP, PYTHON
from memkind.fuzz.reproducers.program import statements
from memkind.fuzz.runner import Runtime
from memkind.fuzz.subjects import RAW_SUBJECTS

_COMMENT_WIDTH = 100

_THROUGH_THE_ORACLE = """\
{heading}

import json

from memkind.fuzz import case_from_json, check
from memkind.fuzz.subjects import load_subject

subject = load_subject({subject!r})
case = case_from_json(json.loads({case!r}))
check(case, subject.copy, subject.classify)
"""


def reproducers(finding: Finding, runtime: Runtime) -> dict[str, str]:
    """Source code by file suffix. That for a raw HIP call needs neither memkind nor ROCm's headers."""
    seen = f"Seen on {runtime}: {finding.symptom.value} ({finding.detail})."
    heading = [
        *textwrap.wrap(f"{finding.title}.", _COMMENT_WIDTH),
        *textwrap.wrap(seen, _COMMENT_WIDTH),
        *str(finding.case).splitlines(),
        "The exit status is 0 only if the fault is absent.",
    ]
    if finding.subject == "guard":
        heading.append("Run it with `memkind guard`, or `memkind emulate --guard`.")
    if runtime.platform == "hip" and finding.subject in RAW_SUBJECTS:
        body = statements(finding.case, finding.symptom, explicit=finding.subject == "explicit")
        return {language.suffix: language.source(heading, body) for language in (CPP, PYTHON)}
    case = json.dumps(to_json(finding.case))
    return {
        "py": _THROUGH_THE_ORACLE.format(heading=PYTHON.comments(heading), subject=finding.subject, case=case)
    }
