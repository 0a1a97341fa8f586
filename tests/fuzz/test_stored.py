"""Stored reports: every format, as editors save it, and damaged."""

import json
from dataclasses import replace

import fuzz_reports
import pytest

from memkind.cli import main
from memkind.fuzz import Copy, Memory, Operand, Sequence
from memkind.fuzz.cases import Action, Scenario, Step, case_from_json, to_json
from memkind.fuzz.judging.findings import FORMAT
from memkind.fuzz.judging.stored import read_report
from memkind.fuzz.running.runner import CouldNotRunError

SIDE = Operand(Memory.DEVICE, 64, 0, (8, 1))
CASE = Copy(SIDE, SIDE, (2, 4))


def holding(case, count=1, **changes):
    findings = [{"cause": "any", "case": {**to_json(case), **changes}}] * count
    return json.dumps({"format": 1, "runs": [{"findings": findings}]})


def is_within(stored, read):
    """A later format may add fields, at any depth."""
    if isinstance(stored, dict):
        return all(name in read and is_within(value, read[name]) for name, value in stored.items())
    return stored == read


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_every_format_opens_whole(number):
    written = json.loads(fuzz_reports.STORED[number].read_text())
    assert written["format"] == number
    for run, stored in zip(written["runs"], read_report(fuzz_reports.STORED[number]), strict=True):
        assert (stored.target, list(stored.version)) == (run["target"], run["runtime"]["version"])
        for finding, lead in zip(run["findings"], stored.leads, strict=True):
            assert (lead.cause, lead.symptom.value) == (finding["cause"], finding["symptom"])
            assert is_within(finding["case"], to_json(lead.case))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
def test_a_report_that_an_editor_saved(tmp_path, encoding):
    path = tmp_path / "report.json"
    path.write_text(fuzz_reports.STORED[1].read_text(), encoding, newline="\r\n")
    assert read_report(path) == read_report(fuzz_reports.STORED[1])


BAD_REPORTS = {
    "missing": (None, "cannot be read"),
    "cut short": ("[", "is not a report"),
    "a list": ("[]", "is not a report"),
    "newer": ('{"format": 99}', "upgrade memkind"),
    "no runs": ('{"format": 1, "runs": []}', "it has no runs"),
    "no shape": (holding(CASE, shape=1), "is not a report"),
    "items without strides": (holding(CASE, itemsize=2), "only a strided case can have an itemsize"),
    "a list for a flag": (holding(CASE, shared=[]), "not true or false"),
    "text for a flag": (holding(CASE, dst={**to_json(SIDE), "null": "no"}), "not true or false"),
    "deep": ("[" * 40 + "]" * 40, "more than 32 levels of nesting"),
    "deeper than Python goes": ("[" * 10**6, "more than 32 levels of nesting"),
    "many findings": (holding(CASE, count=10_001), "more than 10,000 findings"),
    "many steps": (holding(Sequence((Step(Action.ALLOCATE, 0),) * 1001)), "more than 1,000 steps"),
    "many empty rows": (holding(CASE, shape=[2**62, 0]), "bytes in a copy"),
    "a huge block": (holding(replace(CASE, dst=replace(SIDE, nbytes=2**60))), "bytes in an operand"),
}


@pytest.mark.parametrize("name", BAD_REPORTS)
def test_a_bad_report_is_refused_and_kept(tmp_path, capsys, name):
    content, message = BAD_REPORTS[name]
    path = tmp_path / "report.json"
    if content:
        path.write_text(content)
    for option in ("--replay", "--baseline"):
        assert main(["fuzz", f"{option}={path}", f"--json={path}"]) == 2
        assert message in capsys.readouterr().err
    assert (path.read_text() if path.exists() else None) == content


def places(value):
    """Each container within `value`, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize("case", [CASE, Sequence((Step(Action.ALLOCATE, 0),)), Scenario(name="any")])
def test_no_damage_to_one_field_gives_a_traceback(tmp_path, case):
    """What is not refused must be fit to replay."""
    run = fuzz_reports.run({"any": case}, "6.0.2") | {"subjects": ["default"], "witnessed": {"any": "passed"}}
    run["findings"][0] |= {"subject": "default", "symptom": "crash"}
    report, path, refused = {"format": FORMAT, "runs": [run]}, tmp_path / "report.json", 0
    for holder, key in list(places(report)):
        kept = holder[key]
        for holder[key] in ([], [[]], {}, {"a": []}, None, "", "a", -1, 0.5, 1e400, True):
            path.write_text(json.dumps(report))
            try:
                leads = {lead for stored in read_report(path) for lead in stored.leads}
            except CouldNotRunError:
                refused += 1
                continue
            for lead in leads:
                assert case_from_json(json.loads(json.dumps(to_json(lead.case)))) == lead.case
                assert str(lead.case)
        holder[key] = kept
    assert refused > 50


def test_an_endless_file_is_refused(capsys):
    assert main(["fuzz", "--replay=/dev/zero"]) == 2
    assert "more than 67,108,864 bytes" in capsys.readouterr().err
