"""Each kind of bug, planted in a user's function, is caught, shrunk and reported."""

import json
from xml.etree import ElementTree

import emulated
import pytest

from memkind.fuzz import Copy, Memory, Mode, Operand, case_from_json
from memkind.fuzz.cases import to_json

RELEASE = "6.3.3"
CASES = 250
SYMPTOMS = {
    "drops_the_last_row": {"wrong bytes"},
    "writes_past_the_end": {"wrong bytes"},
    "changes_the_source": {"wrong bytes"},
    "does_not_wait": {"early return"},
    "ignores_the_stream": {"wrong bytes"},
    "refuses_odd_widths": {"false refusal"},
    "swallows_errors": {"missed refusal"},
    "crashes_in_3d": {"crash"},
    "hangs_on_managed_memory": {"hang"},
    "wears_out": {"crash"},
    "needs_what_is_not_modelled": set(),
    "right": set(),
}


@pytest.fixture(scope="module")
def result(fuzz):
    subjects = [f"planted:{name}" for name in SYMPTOMS]
    return fuzz(f"--cases={CASES}", "--timeout=4", emulate=[RELEASE], subjects=subjects)


def only_finding(result, name):
    (finding,) = result.findings(subject=f"planted:{name}").values()
    return finding


@pytest.mark.parametrize("name", SYMPTOMS)
def test_symptom(result, name):
    findings = result.findings(subject=f"planted:{name}").values()
    assert {finding["symptom"] for finding in findings} == SYMPTOMS[name]


def test_the_run_outlives_its_findings(result):
    assert (result.status, result.run()["cases"]) == (1, CASES)
    assert result.run()["tested"]["planted:crashes_in_3d"] > CASES / 8


def test_many_failures_make_one_smallest_case(result):
    finding = only_finding(result, "drops_the_last_row")
    assert finding["failures"]["planted:drops_the_last_row"] > 5
    assert not finding["known"]
    case = case_from_json(finding["case"])
    assert (case.shape, case.dst.nbytes, case.src.nbytes) == ((3, 1), 3, 3)
    assert finding["picture"].split("\n") == [
        "offset    0 1 2",
        "expected  0 1 2",
        "found     0 1 .",
        "              ^",
    ]


def test_crashes_and_hangs_are_shrunk(result):
    crash, hang = only_finding(result, "crashes_in_3d"), only_finding(result, "hangs_on_managed_memory")
    assert (crash["case"]["shape"], crash["detail"]) == ([1, 1, 1], "Segmentation fault")
    assert case_from_json(hang["case"]).src.memory is Memory.MANAGED
    assert hang["case"]["shape"] == [1]


def test_a_failure_that_needs_a_history_is_not_dropped(result):
    assert "a fresh process does not repeat" in only_finding(result, "wears_out")["title"]


@pytest.mark.parametrize(
    ("name", "memory", "cause"),
    [
        (
            "crashes_once",
            Memory.REGISTERED,
            "crash in planted:crashes_once that a fresh process does not repeat",
        ),
        ("returns_early_once", Memory.DEVICE, "DEVICE_COPY_RETURNS_EARLY"),
    ],
)
def test_only_an_early_return_is_known_without_repeating(fuzz, tmp_path, name, memory, cause):
    """On 6.0.2, each case has the traits of a listed quirk."""
    side = Operand(memory, 64, 0, (1,))
    assert causes_of(fuzz, tmp_path, name, Copy(side, side, (8,))) == [cause]


def test_a_slow_start_is_no_hang_even_where_a_quirk_lists_one(fuzz, tmp_path):
    side = Operand(Memory.DEVICE, 64, 0, (1,))
    assert causes_of(fuzz, tmp_path, "starts_slowly", Copy(side, side, (0,), Mode.CAPTURE)) == []


def causes_of(fuzz, tmp_path, name, case):
    findings = [{"cause": "any", "case": to_json(case)}]
    (tmp_path / "old.json").write_text(json.dumps({"format": 1, "runs": [{"findings": findings}]}))
    options = {
        "emulate": ["6.0.2"],
        "subjects": [f"planted:{name}"],
        "env": {"PLANTED_SIGNS": tmp_path / "signs"},
    }
    return list(fuzz("--replay", tmp_path / "old.json", **options).findings())


def test_an_unmodelled_call_is_not_tested(result):
    assert any("hsa_system_get_info" in reason for reason in result.run()["not_tested"])


def test_the_reproducer_of_a_users_function_fails(result, request):
    source = only_finding(result, "drops_the_last_row")["reproducers"]["py"]
    done = emulated.run(RELEASE, ["-c", source], cwd=request.path.parent)
    assert "Failure: wrong bytes" in done.stderr


def test_junit(result):
    (suite,) = ElementTree.parse(result.folder / "junit.xml").getroot()
    failed = [test.get("classname") for test in suite if test.find("failure") is not None]
    assert set(failed) == {f"planted:{name}" for name, symptoms in SYMPTOMS.items() if symptoms}
    assert suite.get("failures") == str(len(failed))
    assert len(suite.find("testcase[@classname='planted:right']")) == 0
