"""ROCm's own faults are recognised on the releases that have them, and none is held against memkind.

The cases are fixed. benchmarks/fuzz_power.py measures how surely the search finds them by itself.
"""

import itertools
import re

import emulated
import fuzz_reports
import pytest

from memkind.emulator import RELEASES
from memkind.fuzz import Copy, Memory, Mode, Operand
from memkind.fuzz.calls import every_call, function_for
from memkind.fuzz.cases import Form, Variant, in_form
from memkind.fuzz.generate import generate
from memkind.fuzz.runner import Runtime


def side(memory, offset=0, strides=(8, 1), nbytes=64):
    return Operand(memory, nbytes, offset, strides)


def plane(dst, src, form=Form.PLAIN, mode=Mode.BLOCKING, **fields):
    return in_form(Copy(dst, src, (2, 4), mode, **fields), form)


def box(form, mode, dst=Memory.DEVICE, strides=(8, 4, 1)):
    return in_form(Copy(side(dst, 0, strides), side(Memory.DEVICE, 0, strides), (2, 2, 2), mode), form)


DEVICE, PINNED = side(Memory.DEVICE), side(Memory.PINNED)
AS_DEVICE = frozenset({Variant.MANAGED_AS_DEVICE})
FAULTS = {
    "5.2.3": {
        "UNALIGNED_MEMSET_OVERRUNS": in_form(
            Copy(side(Memory.DEVICE, 1, (2, 1)), DEVICE, (1, 1)), Form.MEMSET
        )
    },
    "5.7.1": {
        "PITCH_TRUNCATED": plane(side(Memory.DEVICE, 0, (2**32 + 64, 1), 2**32 + 128), PINNED),
        "MEMSET_FILLS_ONE_ROW": plane(side(Memory.PINNED, 4), DEVICE, Form.MEMSET),
        "CAPTURED_MEMSET_LOST": box(Form.MEMSET, Mode.CAPTURE),
    },
    "6.1.0": {
        "DRIVER_DOWNLOAD_MISPLACED": plane(PINNED, DEVICE, Form.DRIVER),
        "DRIVER_NODE_FAILS": box(Form.DRIVER_NODE, Mode.CAPTURE),
    },
    "7.2.4": {
        "OVERRUN_ACCEPTED": plane(side(Memory.PINNED, 56), DEVICE),
        "CAPTURED_COPY_NEVER_RUNS": plane(
            DEVICE, side(Memory.MANAGED), mode=Mode.CAPTURE, variants=AS_DEVICE
        ),
        "DEVICE_COPY_RETURNS_EARLY": plane(DEVICE, DEVICE),
        "PEER_COPY_IGNORES_STREAM": box(Form.PEER, Mode.STREAM),
        "MEMSET_IGNORES_SLICE_PITCH": box(Form.MEMSET, Mode.BLOCKING, strides=(8, 2, 1)),
    },
}
COVERS = {
    "UNALIGNED_MEMSET_OVERRUNS": "NOT COVERED",
    "MEMSET_FILLS_ONE_ROW": "covered by guard",
    "DRIVER_NODE_FAILS": "refused safely",
    "CAPTURED_MEMSET_LOST": "NOT COVERED",
    "MEMSET_IGNORES_SLICE_PITCH": "NOT COVERED",
}


def replay(fuzz, folder, cases, *arguments, **options):
    return fuzz("--replay", fuzz_reports.write(folder, fuzz_reports.run(cases)), *arguments, **options)


@pytest.fixture(scope="module")
def comparison(fuzz, tmp_path_factory):
    at_offset = side(Memory.PINNED, 4)
    cases = {form.value: plane(at_offset, DEVICE, form) for form in (Form.PLAIN, Form.DRIVER)}
    options = {"emulate": ["6.0.2", "6.1.0"], "subjects": ["default", "memkind"]}
    return replay(fuzz, tmp_path_factory.mktemp("old"), cases, "--verbose", **options)


def test_the_offset_bug_is_one_finding_with_its_memories_and_calls(comparison):
    (finding,) = comparison.findings("6.0.2").values()
    assert (finding["cause"], finding["known"], finding["shrunk"]) == ("DEFAULT_KIND_OFFSET", True, True)
    assert finding["calls"] == {"hipMemcpy2D": 1, "hipMemcpyParam2D": 1}
    assert {"pinned", "registered", "managed"} <= set(finding["destinations"])
    assert not {"pageable", "device"} & set(finding["destinations"])


def test_a_comparison_shows_what_changed(comparison):
    assert comparison.output.startswith("Verdict on 6.0.2: usable with memkind. 1 fault, all in the quirk")
    assert comparison.output.splitlines()[1].startswith("Verdict on 6.1.0: no fault found.")
    assert re.search(r"^wrong bytes +covered +FAULT +ok +DEFAULT_KIND_OFFSET: ", comparison.output, re.M)
    assert comparison.status == 1


def test_the_report_says_where_it_ran_and_what_it_left_out(comparison):
    assert comparison.run()["runtime"]["emulated"]
    assert "emulator" in comparison.output
    assert "vmm memory" in comparison.output.partition("Not tested")[2]


def test_verbose_gives_the_evidence(comparison):
    assert "smallest case: 2D copy, width 1, height 1 (blocking)" in comparison.output
    assert "from \\ to" in comparison.output


@pytest.mark.parametrize("release", FAULTS)
def test_faults_that_an_explicit_kind_does_not_cure(fuzz, tmp_path, release):
    options = {"emulate": [release], "subjects": ["explicit", "memkind"]}
    result = replay(fuzz, tmp_path, FAULTS[release], "--fail-on=new", **options)
    covers = {cause: finding["cover"] for cause, finding in result.findings().items()}
    assert covers == {cause: COVERS.get(cause, "covered") for cause in FAULTS[release]}
    assert result.status == 0, result.output


def test_the_guard_refuses_a_narrow_pitch_that_hip_never_reads(fuzz, tmp_path):
    case = plane(side(Memory.DEVICE, 0, (2, 1)), DEVICE, Form.DRIVER, Mode.CAPTURE)
    result = replay(fuzz, tmp_path, {"narrow": case}, emulate=["6.0.2"], subjects=["explicit", "guard"])
    failing = {cause: list(finding["failures"]) for cause, finding in result.findings().items()}
    assert failing == {"CAPTURED_DRIVER_PITCH_WRONG": ["explicit"]}
    assert result.run()["tested"]["guard"] == 1


def test_the_guard_is_not_blamed_for_memsets_that_it_leaves_to_hip(fuzz, tmp_path):
    cases = {**FAULTS["5.2.3"], "CAPTURED_MEMSET_REFUSED": box(Form.MEMSET, Mode.CAPTURE, Memory.PINNED)}
    result = replay(fuzz, tmp_path, cases, "--fail-on=memkind", emulate=["5.2.3"], subjects=["guard"])
    assert (set(result.findings()), result.status) == (set(cases), 0)


def easy_case(form, ndim, mode):
    memory = Memory.DEVICE if form is Form.PEER or form.is_memset else Memory.PINNED
    strides = (16, 4, 1)[-ndim:]
    return in_form(Copy(side(memory, 0, strides), side(Memory.DEVICE, 0, strides), (2,) * ndim, mode), form)


@pytest.mark.parametrize(
    ("release", "faulty"),
    [
        ("5.7.1", {"hipMemset2DAsync", "hipMemset3DAsync", "hipDrvMemcpy3DAsync", "hipMemcpyPeer"}),
        ("7.2.4", {"hipDrvMemcpy3DAsync", "hipMemcpy3DPeer", "hipMemcpy3DPeerAsync", "hipMemcpyPeer"}),
    ],
)
def test_every_call_is_made_as_hip_expects(fuzz, tmp_path, release, faulty):
    """A wrong argument or field would look like a fault of the runtime's."""
    cases = {f"{name} {mode.value}": easy_case(form, ndim, mode) for form, ndim, mode, name in every_call()}
    result = replay(fuzz, tmp_path, cases, "--fail-on=new", emulate=[release], subjects=["explicit"])
    missing = result.run()["runtime"]["missing_calls"]
    others = {name.split()[0] for name, outcome in result.run()["replayed"].items() if outcome != "passed"}
    assert {name.removesuffix("_spt") for name in others.difference(missing)} == faulty
    assert result.status == 0, result.output


def test_the_search_reaches_every_call_that_a_release_has():
    runtime = Runtime("hip", (7, 2, 0), 2, True, {}, missing_calls=("hipMemcpyPeer",))
    wanted = {(form, ndim, mode) for form, ndim, mode, name in every_call() if name != "hipMemcpyPeer"}
    for case in itertools.islice(generate(runtime, 1), 20_000):
        if isinstance(case, Copy) and function_for(case):
            assert function_for(case) != "hipMemcpyPeer"
            wanted.discard((case.form, case.ndim, case.mode))
        if not wanted:
            break
    assert not wanted


@pytest.mark.parametrize("release", RELEASES)
def test_memkind_the_header_and_the_guard_have_no_fault_of_their_own(fuzz, release):
    subjects = ["memkind", "header", "guard"]
    result = fuzz("--cases=40", "--fail-on=memkind", emulate=[release], subjects=subjects)
    assert result.status == 0, result.output
    assert min(result.run()["tested"][subject] for subject in subjects) > 0


@pytest.mark.parametrize(("release", "architecture"), emulated.TARGETS)
def test_the_kernels_are_right_on_every_target(release, architecture):
    arguments = ["-m", "memkind", "fuzz", "--seed=1", "--cases=100", "--subject=routes:by_kernel"]
    result = emulated.run(release, arguments, cwd=emulated.TESTS, gpus=(architecture,) * 2)
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(r"by_kernel right in [1-9]", result.stdout)
