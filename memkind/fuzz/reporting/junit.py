"""A report for CI servers."""

from xml.etree import ElementTree

from memkind._text import printable
from memkind.fuzz.judging.findings import Change, Report, Run
from memkind.fuzz.reporting.detail import Files, describe

_COUNTS = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}


def as_junit(report: Report, files: Files, policy: str) -> str:
    """A suite for each runtime. A finding is a failure if it gives exit status 1, and else skipped."""
    root = ElementTree.Element("testsuites", name="memkind fuzz")
    for run in report.runs:
        _add_run(root, run, files, policy)
    for error in [*report.errors, *["interrupted"] * report.interrupted]:
        _add(
            _test(_add(root, "testsuite", name="could not run"), "memkind fuzz", "start"),
            "error",
            message=error,
        )
    for suite in root:
        suite.attrib.update({name: str(len(suite.findall(path))) for name, path in _COUNTS.items()})
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode", xml_declaration=True) + "\n"


def _add_run(root: ElementTree.Element, run: Run, files: Files, policy: str) -> None:
    suite = _add(root, "testsuite", name=f"{run.target}: {run.runtime}", time=str(run.seconds))
    for subject in run.subjects:
        findings = [finding for finding in run.findings if subject in finding.failures]
        if run.tested[subject] and not findings and not run.incomplete:
            _test(suite, subject, "every case is right")
        for finding in findings:
            tag = "failure" if run.fails(finding, subject, policy) else "skipped"
            label = run.changes[finding.cause].value if finding.cause in run.changes else finding.label
            result = _add(_test(suite, subject, finding.cause), tag, message=f"[{label}] {finding.title}")
            result.text = describe(finding, files.get((run.target, finding.cause), []))
    for cause, change in run.changes.items():
        if change is Change.FIXED:
            _test(suite, change.value, cause)
    for reason in run.incomplete:
        _add(_test(suite, "incomplete", reason), "error", message=reason)
    for reason in run.not_tested:
        _add(_test(suite, "not tested", reason), "skipped")


def _test(suite: ElementTree.Element, group: str, name: str) -> ElementTree.Element:
    return _add(suite, "testcase", classname=group, name=name)


def _add(parent: ElementTree.Element, tag: str, **attributes: str) -> ElementTree.Element:
    return ElementTree.SubElement(parent, tag, {name: printable(text) for name, text in attributes.items()})
