"""Each kind of bug, planted in a user's function, is caught, shrunk and reported."""

from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import emulated
import fuzz_reports
import pytest

from memkind.fuzz import Copy, Memory, Mode, Operand, case_from_json
from memkind.fuzz.judging.search import open_search
from memkind.fuzz.running.runner import Target

RELEASE = emulated.quickest()
CASES = 120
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
    "right": set(),
}


@pytest.fixture(scope="module")
def result(fuzz):
    subjects = [f"planted:{name}" for name in SYMPTOMS]
    return fuzz(f"--cases={CASES}", "--timeout=2", emulate=[RELEASE], subjects=subjects)


def only_finding(result, name):
    (finding,) = result.findings(subject=f"planted:{name}").values()
    return finding


def test_each_has_its_symptom(result):
    findings = {name: result.findings(subject=f"planted:{name}").values() for name in SYMPTOMS}
    assert {name: {finding["symptom"] for finding in findings[name]} for name in SYMPTOMS} == SYMPTOMS


def test_the_run_outlives_its_findings(result):
    assert (result.status, result.run()["cases"]) == (1, CASES)
    assert result.run()["tested"]["planted:crashes_in_3d"] > CASES / 8


def test_many_failures_make_one_smallest_case(result):
    finding = only_finding(result, "drops_the_last_row")
    assert finding["failures"]["planted:drops_the_last_row"] > 1
    assert (finding["known"], finding["shrunk"]) == (False, True)
    assert finding["cause"] == "wrong bytes in planted:drops_the_last_row: several axes"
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
    ("name", "memory", "symptom"),
    [
        ("crashes_once", Memory.REGISTERED_PARTS, "crash"),
        ("returns_early_once", Memory.DEVICE, "early return"),
    ],
)
def test_what_does_not_repeat_is_not_known(fuzz, tmp_path, name, memory, symptom):
    """Each case has the traits of a listed quirk."""
    side = Operand(memory, 8, 0, (1,))
    (finding,) = findings_of(fuzz, tmp_path, name, Copy(side, side, (8,)))
    assert finding["cause"] == f"{symptom} in planted:{name} that a fresh process does not repeat"
    assert (finding["known"], finding["shrunk"]) == (False, False)


def examined(tmp_path, monkeypatch, name, case, on_hardware):
    emulated.require(RELEASE)
    monkeypatch.chdir(Path(__file__).parent)
    monkeypatch.setenv("PLANTED_SIGNS", str(tmp_path / "signs"))
    with open_search(Target.emulated(RELEASE), [f"planted:{name}"], 20) as search:
        search.run.runtime = replace(search.run.runtime, emulated=not on_hardware)
        search.examine(case)
    (finding,) = search.run.findings
    return finding


@pytest.mark.parametrize(
    ("on_hardware", "memory", "is_known"),
    [(True, Memory.DEVICE, True), (True, Memory.PINNED, False), (False, Memory.DEVICE, False)],
)
def test_only_a_listed_race_on_hardware_need_not_repeat(tmp_path, monkeypatch, on_hardware, memory, is_known):
    case = Copy(Operand(Memory.DEVICE, 64, 0, (1,)), Operand(memory, 64, 0, (1,)), (8,))
    finding = examined(tmp_path, monkeypatch, "returns_early_once", case, on_hardware)
    assert (finding.known, finding.shrunk) == (is_known, False)


def test_a_failure_that_repeats_in_another_way_repeats(fuzz, tmp_path):
    side = Operand(Memory.PAGEABLE, 64, 0, (1,))
    (finding,) = findings_of(fuzz, tmp_path, "crashes_and_then_refuses", Copy(side, side, (8,)))
    assert finding["cause"] == "false refusal in planted:crashes_and_then_refuses: the plainest copy"


def test_a_slow_start_is_no_hang_even_where_a_quirk_lists_one(fuzz, tmp_path):
    side = Operand(Memory.DEVICE, 64, 0, (1,))
    assert findings_of(fuzz, tmp_path, "starts_slowly", Copy(side, side, (0,), Mode.CAPTURE)) == []


def findings_of(fuzz, tmp_path, name, case):
    path = fuzz_reports.write(tmp_path, fuzz_reports.run({"any": case}))
    options = {
        "emulate": [RELEASE],
        "subjects": [f"planted:{name}"],
        "env": {"PLANTED_SIGNS": tmp_path / "signs"},
    }
    return list(fuzz("--replay", path, "--timeout=2", **options).findings().values())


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
