"""A report for CI servers."""

import re
from xml.etree import ElementTree

from memkind.fuzz.render import describe
from memkind.fuzz.report import Report, Run

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_COUNTS = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}


def as_junit(report: Report, policy: str) -> str:
    """A suite for each runtime. A finding is a failure if `--fail-on policy` counts it, and else skipped."""
    root = ElementTree.Element("testsuites", name="memkind fuzz")
    for run in report.runs:
        _add_run(root, run, policy)
    for error in report.errors:
        suite = ElementTree.SubElement(root, "testsuite", name="could not run")
        ElementTree.SubElement(_test(suite, "memkind fuzz", "start"), "error", message=error)
    for suite in root:
        suite.attrib.update({name: str(len(suite.findall(path))) for name, path in _COUNTS.items()})
    ElementTree.indent(root)
    return _NOT_IN_XML.sub("?", ElementTree.tostring(root, "unicode", xml_declaration=True)) + "\n"


def _add_run(root: ElementTree.Element, run: Run, policy: str) -> None:
    suite = ElementTree.SubElement(
        root, "testsuite", name=f"{run.target}: {run.runtime}", time=str(run.seconds)
    )
    for subject in run.subjects:
        findings = [finding for finding in run.findings if subject in finding.failures]
        if run.tested[subject] and not findings:
            _test(suite, subject, "every case is right")
        for finding in findings:
            tag = "failure" if finding.fails(subject, policy) else "skipped"
            message = f"[{finding.label}] {finding.title}"
            ElementTree.SubElement(
                _test(suite, subject, finding.cause), tag, message=message
            ).text = describe(finding)
    for reason in run.not_tested:
        ElementTree.SubElement(_test(suite, "not tested", reason), "skipped")


def _test(suite: ElementTree.Element, group: str, name: str) -> ElementTree.Element:
    return ElementTree.SubElement(suite, "testcase", classname=group, name=name)
