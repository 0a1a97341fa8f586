"""The exit status: no pass for what was not tested, and no blame for what a subject did not do."""

from dataclasses import replace
from xml.etree import ElementTree

import emulated
import fuzz_reports
import pytest

from memkind.fuzz import Copy, Memory, Operand

DEVICE = Operand(Memory.DEVICE, 16, 0, (8, 1))
EASY = Copy(Operand(Memory.PINNED, 64, 0, (8, 1)), DEVICE, (2, 4))
AT_OFFSET = replace(EASY, dst=replace(EASY.dst, offset=1))


@pytest.fixture
def replay(fuzz, tmp_path):
    def run(*runs, release=None, subject="default", env=None):
        path = fuzz_reports.write(tmp_path, *map(fuzz_reports.run, runs))
        return fuzz("--replay", path, emulate=[release or emulated.quickest()], subjects=[subject], env=env)

    return run


def assert_incomplete(result, reason):
    assert result.status == 2
    assert ": incomplete. " in result.output.splitlines()[0]
    assert reason in result.output.splitlines()[0]
    assert ElementTree.parse(result.folder / "junit.xml").find(".//error") is not None
    assert not result.findings()


def test_a_call_that_cannot_run_leaves_the_run_incomplete(replay):
    null = Copy(Operand(Memory.DEVICE, 8, 0, (1,), null=True), Operand(Memory.DEVICE, 8, 0, (1,)), (4,))
    result = replay({"runs": EASY, "cannot": null}, subject="planted:needs_what_is_not_modelled")
    assert_incomplete(result, "hsa_system_get_info")
    assert "Not tested: 1 of 2 tests" in result.output


@pytest.mark.parametrize("cases", [{}, {"on a tenth GPU": replace(EASY, device=9)}], ids=len)
def test_a_replay_that_tests_nothing_is_incomplete(replay, cases):
    assert_incomplete(replay(cases), "no case could be tested")


@pytest.mark.parametrize("order", [1, -1])
def test_every_stored_case_of_a_cause_is_replayed(replay, order):
    result = replay(*[{"DEFAULT_KIND_OFFSET": case} for case in (EASY, AT_OFFSET)][::order], release="6.0.2")
    assert (result.status, result.run()["replayed"]) == (1, {"DEFAULT_KIND_OFFSET": "failed"})


def test_stored_text_stays_text(replay):
    result = replay({"\x1b[2J[red]\ud800\nVerdict": EASY})
    assert result.status == 0
    assert r"\x1b[2J[red]\ud800 Verdict" in result.output


def test_a_probe_harms_no_process_that_judges(replay):
    result = replay({"easy": EASY}, subject="damage:copy", env={"DAMAGE": "probe"})
    assert (result.status, result.run()["replayed"]) == (0, {"easy": "passed"})


def test_memory_whose_allocation_crashes_is_not_the_subjects_fault(replay):
    pool = replace(EASY, src=replace(DEVICE, memory=Memory.POOL))
    result = replay({"easy": EASY, "pool": pool}, subject="damage:copy", env={"DAMAGE": "allocation"})
    assert result.run()["replayed"] == {"easy": "passed", "pool": "not tested"}
    assert result.run()["runtime"]["unavailable"] == {"pool": "allocating it ends in a crash"}
    assert not result.findings()


def test_a_crash_before_the_copy_is_not_the_subjects_fault(replay):
    result = replay({"easy": EASY}, subject="damage:copy", env={"DAMAGE": "oracle"})
    assert_incomplete(result, "cases that fail before any copy")


@pytest.mark.parametrize("answer", ["null", '{"symp', '{"symptom": "x", "detail": "", "picture": ""}'])
def test_a_garbled_answer_is_a_crash(replay, answer):
    result = replay({"easy": EASY}, subject="damage:garbles_its_answer", env={"DAMAGE": answer})
    (finding,) = result.findings().values()
    assert (result.status, finding["symptom"]) == (1, "crash")
    assert "garbled" in finding["detail"]


def test_a_run_that_loses_its_worker_is_incomplete(replay):
    cases = {"easy": EASY, "fatal": AT_OFFSET}
    result = replay(cases, subject="damage:ends_its_worker", env={"DAMAGE": "worker"})
    assert_incomplete(result, "its worker process ended")
    assert result.run()["verdict"] == "incomplete"


def test_a_baseline_shows_what_is_newly_broken(fuzz, tmp_path):
    """Neither the old search nor the new one finds anything."""
    path = fuzz_reports.write(tmp_path, fuzz_reports.run({"VOLUME_MISCHECKED": EASY}, "6.0.2"))
    result = fuzz("--baseline", path, "--cases=1", emulate=["7.2.4"], subjects=["explicit", "default"])
    changes = {"DEFAULT_KIND_OFFSET": "fixed", "CAPTURED_COPY_NEVER_RUNS": "newly broken"}
    assert (changes | {"VOLUME_MISCHECKED": "unchanged"}).items() <= result.run()["changes"].items()
    assert (result.status, result.output.split(":")[:2]) == (1, ["Verdict on 7.2.4", " worse. Since 6.0.2"])
    assert len(result.output.splitlines()) <= 50
    failure = ElementTree.parse(result.folder / "junit.xml").find(
        ".//*[@name='CAPTURED_COPY_NEVER_RUNS']/failure"
    )
    named = [line.split()[-1] for line in failure.text.splitlines() if line.startswith("reproducer: ")]
    assert sorted(named) == sorted(map(str, result.folder.glob("7.2.4/*-captured-copy-never-runs.*")))
    assert len(named) == 3


def test_a_release_is_no_worse_than_its_own_report(fuzz):
    options = {"emulate": [emulated.quickest()], "subjects": ["default"]}
    result = fuzz("--baseline", fuzz("--cases=1", **options).folder / "report.json", "--cases=1", **options)
    assert set(result.run()["changes"].values()) == {"unchanged"}
    assert (result.status, result.run()["verdict"]) == (0, "no worse")
