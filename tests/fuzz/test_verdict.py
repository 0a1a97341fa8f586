"""What a report says of its findings, alone and against a baseline."""

import collections
from dataclasses import replace

import fuzz_reports
import pytest

from memkind._driver import Memory
from memkind._quirks import RECORDS, Cover, Way
from memkind.fuzz.cases import Copy, Form, Operand
from memkind.fuzz.cases.runtime import Runtime
from memkind.fuzz.judging.baseline import compare
from memkind.fuzz.judging.findings import FAILED, NOT_TESTED, PASSED, Change, Finding, Report, Run
from memkind.fuzz.judging.stored import StoredRun, read_report
from memkind.fuzz.judging.verdict import verdict
from memkind.fuzz.reporting.summary import summary
from memkind.fuzz.running.oracle import Symptom

SIDE = Operand(Memory.DEVICE, 64, 0, (8, 1))
COPY = Copy(SIDE, SIDE, (2, 4))
MEMSET = replace(COPY, form=Form.MEMSET)


def finding(cause, symptom=Symptom.WRONG_BYTES, subject="default", case=COPY, cover=Cover.AVOIDED, **fields):
    facts = cause, cause, cause in RECORDS, None, subject, case, symptom, "", ""
    fields = {"covers": dict.fromkeys([Way.ENGINE, Way.GUARD], cover), **fields}
    return Finding(*facts, collections.Counter([subject]), **fields)


def run(*findings, version=(7, 2, 4), unavailable=(), **fields):
    runtime = Runtime("hip", version, 2, True, dict(unavailable))
    subjects = ["default", "explicit", "memkind"]
    tested = collections.Counter(subjects)
    return Run(".".join(map(str, version)), runtime, subjects, 1, 1, tested, list(findings), **fields)


def baseline(*findings, version=(6, 0, 2), **fields):
    leads = tuple(one.lead() for one in findings)
    return StoredRun(".".join(map(str, version)), "hip", version, frozenset(), leads, **fields)


def lines(*runs):
    return [line.plain for line in summary(Report(1, list(runs)), None, None)]


@pytest.mark.parametrize(
    ("findings", "answer"),
    [
        ([], "no fault found"),
        ([finding("OVERRUN_ACCEPTED"), finding("unheard of")], "usable with memkind"),
        ([finding("VMM_COPIES_LOST", cover=Cover.REMAINS)], "usable with memkind"),
        ([finding("unheard of", case=MEMSET, cover=Cover.REMAINS)], "faulty"),
        ([finding("OVERRUN_ACCEPTED", cover=Cover.REMAINS)], "faulty"),
        ([finding("OVERRUN_ACCEPTED", cover=Cover.UNMEASURED)], "faulty"),
        ([finding("unheard of", subject="mine:copy")], "faulty"),
        ([finding("unheard of", subject="memkind")], "memkind is at fault"),
        ([finding("unheard of", subject="guard")], "memkind is at fault"),
    ],
)
def test_verdicts(findings, answer):
    assert lines(run(*findings))[0].startswith(f"Verdict on 7.2.4: {answer}. ")


def test_a_run_that_did_not_finish_its_tests_is_incomplete():
    assert verdict(run(incomplete=["kernels"]), False) == ("incomplete", "Could not test: kernels.")
    assert verdict(run(), True)[0] == "incomplete"


def test_the_worst_comes_first_and_what_cuda_shares_last():
    ordered = [
        finding("PITCH_TRUNCATED"),
        finding("OVERRUN_ACCEPTED", Symptom.MISSED_REFUSAL),
        finding("HOST_COPY_CRASHES", Symptom.CRASH),
        finding("CAPTURED_EMPTY_MISHANDLED", Symptom.HANG),
        finding("VOLUME_MISCHECKED", Symptom.FALSE_REFUSAL),
        finding("DEVICE_COPY_RETURNS_EARLY", Symptom.EARLY_RETURN),
    ]
    rows = [line for line in lines(run(*reversed(ordered))) if " avoided " in line]
    assert all(f" {one.cause}: " in row for one, row in zip(ordered, rows, strict=True))
    assert rows[-1].startswith("as on CUDA")


def test_one_release_takes_at_most_fifty_lines():
    many = run(*(finding(f"fault {number}") for number in range(200)), replayed={"a": PASSED})
    assert len(lines(many)) <= 50
    assert any(line.startswith("And 163 more") for line in lines(many))


def test_a_finding_that_was_not_shrunk_says_so():
    text = "\n".join(lines(run(finding("OVERRUN_ACCEPTED", shrunk=False), finding("PITCH_TRUNCATED"))))
    assert "OVERRUN_ACCEPTED (not shrunk): " in text
    assert "PITCH_TRUNCATED: " in text


def test_changes_since_a_baseline():
    old = [finding(cause) for cause in ("DEFAULT_KIND_OFFSET", "unlisted", "VMM_CHUNK_BOUNDS")]
    found = [finding(cause) for cause in ("OVERRUN_ACCEPTED", "VOLUME_MISCHECKED", "unlisted")]
    replayed = {"DEFAULT_KIND_OFFSET": PASSED, "unlisted": FAILED, "VMM_CHUNK_BOUNDS": NOT_TESTED}
    new = run(*found, replayed=replayed)
    compare(new, [baseline(*old)])
    assert new.changes == {
        "OVERRUN_ACCEPTED": Change.NEWLY_BROKEN,
        "VOLUME_MISCHECKED": Change.UNCHANGED,  # listed for 6.0, although that search missed it
        "unlisted": Change.UNCHANGED,
        "DEFAULT_KIND_OFFSET": Change.FIXED,
        "VMM_CHUNK_BOUNDS": Change.NOT_RETESTED,
    }
    assert "worse. Since 6.0.2: 1 newly broken, 1 fixed, 2 unchanged, 1 not retested." in lines(new)[0]


@pytest.mark.parametrize(
    ("found", "was_there", "fails"),
    [
        (finding("VOLUME_MISCHECKED"), False, False),
        (finding("OVERRUN_ACCEPTED"), False, True),
        (finding("unlisted"), True, False),
        (finding("unlisted"), False, True),
        (finding("unlisted", subject="memkind"), True, True),
    ],
)
def test_a_baseline_excuses_only_what_is_old_and_not_memkinds(found, was_there, fails):
    new = run(found)
    compare(new, [baseline(*[found] * was_there)])
    assert Report(1, [new]).fails("any") == fails


def test_a_run_is_held_against_the_newest_release_before_it():
    new = run(version=(6, 4, 3))
    compare(new, [baseline(version=version) for version in ((7, 2, 4), (6, 3, 3), (5, 7, 1))])
    assert new.baseline == "6.3.3"


def test_memory_that_only_the_baseline_had_leaves_a_run_incomplete():
    new = run(unavailable={Memory.POOL: "hipMallocAsync failed"})
    compare(new, [baseline()])
    assert verdict(new, False)[0] == "incomplete"


def test_one_case_that_passes_does_not_clear_a_quirk():
    old = [finding(cause) for cause in ("DEFAULT_KIND_OFFSET", "VMM_CHUNK_BOUNDS", "TALL_COPY_FAILS")]
    witnessed = {"DEFAULT_KIND_OFFSET": PASSED, "VMM_CHUNK_BOUNDS": NOT_TESTED}
    new = run(replayed={one.cause: PASSED for one in old}, witnessed=witnessed)
    compare(new, [baseline(*old)])
    assert [new.changes[one.cause] for one in old] == [Change.FIXED, Change.NOT_RETESTED, Change.NOT_RETESTED]


def test_a_fault_that_the_baselines_search_missed_is_fixed_all_the_same():
    new = run(witnessed={"DEFAULT_KIND_OFFSET": PASSED, "PITCH_TRUNCATED": PASSED})
    compare(new, [baseline()])
    assert new.changes == {"DEFAULT_KIND_OFFSET": Change.FIXED}


def test_a_fault_that_returns_under_another_name_is_neither_fixed_nor_new():
    new = run(finding("MEMSET_FILLS_ONE_ROW_AGAIN"), version=(6, 3, 3))
    compare(new, [baseline(finding("MEMSET_FILLS_ONE_ROW"), version=(5, 7, 1))])
    assert new.changes == {"MEMSET_FILLS_ONE_ROW_AGAIN": Change.UNCHANGED}


def test_what_the_baselines_witnesses_saw_outranks_the_records():
    new = run(finding("VOLUME_MISCHECKED"))
    compare(new, [baseline(subjects=frozenset({"default"}), absent=frozenset({"VOLUME_MISCHECKED"}))])
    assert new.changes == {"VOLUME_MISCHECKED": Change.NEWLY_BROKEN}


@pytest.mark.parametrize(("ran", "change"), [("default", Change.NOT_COMPARED), ("cupy", Change.NEWLY_BROKEN)])
def test_a_subject_that_the_baseline_did_not_run_is_not_newly_broken(ran, change):
    new = run(finding("unlisted", subject="cupy"))
    compare(new, [baseline(subjects=frozenset({ran}))])
    assert new.changes == {"unlisted": change}
    assert f"1 {change.value}" in lines(new)[0]
    assert Report(1, [new]).fails("any") == (change is Change.NEWLY_BROKEN)


def test_the_verdict_counts_the_guard_apart():
    guard = {
        "OVERRUN_ACCEPTED": Cover.PARTLY,
        "PEER_COPY_IGNORES_STREAM": Cover.REMAINS,
        "other": Cover.REFUSED,
    }
    covers = {name: {**dict.fromkeys(Way, Cover.AVOIDED), Way.GUARD: guard[name]} for name in guard}
    covers["OVERRUN_ACCEPTED"][Way.STRICT_GUARD] = Cover.PARTLY
    new = run(*(finding(name, covers=covers[name]) for name in guard))
    compare(new, [baseline()])
    assert "memkind covers 3 of the 3 newly broken, the guard 1, and the strict guard 2." in lines(new)[0]


@pytest.mark.parametrize(("searched", "is_thin"), [(5, True), (5000, False), (None, False)])
def test_a_thin_search_says_so(searched, is_thin):
    assert ("too thin" in lines(run(searched=searched))[0]) == is_thin


def test_a_listed_fault_that_its_witnesses_do_not_show_is_named():
    new = run(witnessed={"OVERRUN_ACCEPTED": PASSED, "DEFAULT_KIND_OFFSET": PASSED})
    assert any(line.endswith("Not seen: OVERRUN_ACCEPTED") for line in lines(new))


@pytest.mark.parametrize("number", fuzz_reports.STORED)
def test_every_format_serves_as_a_baseline(number):
    found = [finding(cause) for cause in ("DRIVER_3D_NOT_CAPTURED", "OVERRUN_ACCEPTED")]
    new = run(*found, witnessed={"DEFAULT_KIND_OFFSET": PASSED})
    compare(new, read_report(fuzz_reports.STORED[number]))
    changes = [new.changes[cause] for cause in ("DEFAULT_KIND_OFFSET", *(one.cause for one in found))]
    assert changes == [Change.FIXED, Change.UNCHANGED, Change.NEWLY_BROKEN]
