"""The search finds ROCm's own faults on the releases that have them, and nothing against memkind.

benchmarks/fuzz_power.py repeats this over many seeds and all seven releases.
"""

import re

import emulated
import pytest

from memkind.emulator import RELEASES


@pytest.fixture(scope="module")
def comparison(fuzz):
    return fuzz("--cases=70", emulate=["6.0.2", "6.1.0"], subjects=["default", "memkind"])


def test_the_offset_bug_is_one_finding_with_its_memories(comparison):
    finding = comparison.findings("6.0.2")["DEFAULT_KIND_OFFSET"]
    assert finding["known"]
    assert finding["failures"]["default"] > 3
    affected = finding["sources" if finding["case"]["src"]["offset"] else "destinations"]
    assert {"pinned", "registered", "managed"} <= set(affected)
    assert not {"pageable", "device"} & set(affected)


def test_a_comparison_shows_what_changed(comparison):
    assert "DEFAULT_KIND_OFFSET" not in comparison.findings("6.1.0")
    assert ["DEFAULT_KIND_OFFSET", "FAULT", "ok"] in [line.split() for line in comparison.output.splitlines()]
    assert comparison.status == 1


def test_the_report_says_where_it_ran_and_what_it_left_out(comparison):
    assert comparison.run()["runtime"]["emulated"]
    assert "emulator" in comparison.output
    assert "vmm memory" in comparison.output.partition("Not tested")[2]


def test_memkind_is_right_on_both(comparison):
    for release in ("6.0.2", "6.1.0"):
        assert comparison.run(release)["tested"]["memkind"] > 50
        assert not comparison.findings(release, "memkind")


@pytest.mark.parametrize(
    ("release", "cases", "causes"),
    [
        ("5.7.1", 130, {"PITCH_TRUNCATED"}),
        ("7.2.4", 700, {"OVERRUN_ACCEPTED", "CAPTURED_COPY_NEVER_RUNS", "DEVICE_COPY_RETURNS_EARLY"}),
    ],
)
def test_faults_that_an_explicit_kind_does_not_cure(fuzz, release, cases, causes):
    result = fuzz(
        f"--cases={cases}", "--fail-on=memkind", emulate=[release], subjects=["explicit", "memkind"]
    )
    assert causes <= result.findings(subject="explicit").keys()
    assert result.status == 0, result.output


@pytest.mark.parametrize("release", RELEASES)
def test_the_header_and_the_guard_have_only_the_faults_that_they_leave_to_hip(fuzz, release):
    result = fuzz("--cases=40", "--fail-on=memkind", emulate=[release], subjects=["header", "guard"])
    assert result.status == 0, result.output
    assert min(result.run()["tested"][subject] for subject in ("header", "guard")) > 0


@pytest.mark.parametrize(("release", "architecture"), emulated.TARGETS)
def test_the_kernels_are_right_on_every_target(release, architecture):
    arguments = ["-m", "memkind", "fuzz", "--seed=1", "--cases=100", "--subject=routes:by_kernel"]
    result = emulated.run(release, arguments, cwd=emulated.TESTS, gpus=(architecture,) * 2)
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(r"by_kernel right in [1-9]", result.stdout)
