"""ROCm's own faults get the same labels in every run, and none is held against memkind.

tests/test_witnesses.py holds each record to the runtimes. benchmarks/fuzz_power.py measures the search.
"""

import itertools
import re

import fuzz_reports
import pytest

from memkind._quirks import quirks_for
from memkind.fuzz import Copy, Memory, Mode, Operand
from memkind.fuzz.cases import ITEM_BYTES, SETTERS, Form, in_form
from memkind.fuzz.cases.calls import every_call, function_for, unknown_calls
from memkind.fuzz.cases.generate import generate
from memkind.fuzz.cases.runtime import Runtime
from memkind.fuzz.judging.findings import SHOWN_WAYS


def side(memory, offset=0, strides=(8, 1), nbytes=64):
    return Operand(memory, nbytes, offset, strides)


def plane(dst, src, form=Form.PLAIN, mode=Mode.BLOCKING, **fields):
    return in_form(Copy(dst, src, (2, 4), mode, **fields), form)


DEVICE = side(Memory.DEVICE)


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
    assert re.search(r"^wrong bytes +(avoided +){3}FAULT +ok +DEFAULT_KIND_OFFSET: ", comparison.output, re.M)
    assert comparison.status == 1


def test_the_report_says_where_it_ran_and_what_it_left_out(comparison):
    assert comparison.run()["runtime"]["emulated"]
    assert "emulator" in comparison.output
    assert "vmm memory" in comparison.output.partition("Not tested")[2]


def test_verbose_gives_the_evidence(comparison):
    assert "smallest case: 2D copy, width 1, height 1 (blocking)" in comparison.output
    assert "from \\ to" in comparison.output


def labels(result):
    return {cause: (one["known"], one["symptom"], one["covers"]) for cause, one in result.findings().items()}


def test_known_faults_are_labelled_as_recorded_whatever_the_seed_or_length(fuzz):
    subjects = ["default", "explicit", "memkind", "header", "guard"]
    short = fuzz("--cases=1", "--fail-on=new", emulate=["7.2.4"], subjects=subjects)
    longer = fuzz("--cases=40", "--seed=2", emulate=["7.2.4"])
    known = {cause: label for cause, label in labels(longer).items() if label[0]}
    assert labels(short) == known
    assert {cause: covers for cause, (*_, covers) in known.items()} == {
        record.name: {way.value: record.cover(way, (7, 2)).value for way in SHOWN_WAYS}
        for record in quirks_for((7, 2))
        if record.witnesses_on((7, 2), ["emulator"])
    }
    assert short.status == 0, short.output
    assert "A search of 1 case is too thin" in short.output.splitlines()[0]
    assert len(short.output.splitlines()) <= 50
    assert re.search(r"^early return +avoided +REMAINS +avoided +PAGEABLE_SOURCE_READ", short.output, re.M)
    assert re.search(r"Not tested: .*does not know: .*hipMemcpyHtoA", short.output)
    assert "hipMemcpyHtoAAsync" in short.run()["runtime"]["unknown_calls"]


def test_a_call_that_a_release_adds_is_noticed():
    exported = ["hipMemcpy2D", "hipMemcpyHtoDAsync", "hipMemcpy4D", "hipMemFillAsync", "hipMemSetAccess"]
    exported += ["hipGraphMemcpyNodeGetParams", "hipStreamCopyAttributes", "memcpy"]
    assert unknown_calls(exported) == ("hipMemFillAsync", "hipMemcpy4D")


def test_the_guard_refuses_a_narrow_pitch_that_hip_never_reads(fuzz, tmp_path):
    case = plane(side(Memory.DEVICE, 0, (2, 1)), DEVICE, Form.DRIVER, Mode.CAPTURE)
    result = replay(fuzz, tmp_path, {"narrow": case}, emulate=["6.0.2"], subjects=["explicit", "guard"])
    failing = {cause: list(finding["failures"]) for cause, finding in result.findings().items()}
    assert failing == {"CAPTURED_DRIVER_PITCH_WRONG": ["explicit"]}
    assert result.run()["tested"]["guard"] == 1


def test_the_guard_is_not_blamed_for_what_it_leaves_to_hip(fuzz, tmp_path):
    cases = {
        "MEMSET_CHUNK_BOUNDS": plane(
            side(Memory.VMM_CHUNKS, nbytes=12), DEVICE, Form.MEMSET_NODE, Mode.CAPTURE
        )
    }
    result = replay(fuzz, tmp_path, cases, "--fail-on=memkind", emulate=["7.2.4"], subjects=["guard"])
    assert (set(result.findings()), result.status) == (set(cases), 0)


def easy_cases():
    """For each function in each mode, a case that few faults touch."""
    extras = [(), *([variant] for variant in (*ITEM_BYTES, *SETTERS))]
    pairs = (Memory.PINNED, Memory.DEVICE), (Memory.DEVICE, Memory.PINNED), (Memory.DEVICE, Memory.DEVICE)
    cases = {}
    for (form, ndim, mode, name), variants, memories in itertools.product(every_call(), extras, pairs):
        sides = (side(memory, 0, (256, 128, 1)[-ndim:], 1024) for memory in memories)
        case = in_form(Copy(*sides, (2, 2, 64)[-ndim:], mode), form, variants)
        if function_for(case) == name and not (form.is_memset and memories[0] is Memory.PINNED):
            cases.setdefault(f"{name} {form.value} {ndim} {mode.value}", case)
    assert len(cases) == len(set(every_call()))
    return cases


@pytest.mark.parametrize(
    ("release", "faulty"),
    [
        ("5.7.1", "Memset2DAsync Memset3DAsync DrvMemcpy3DAsync MemcpyPeerAsync MemcpyDtoD"),
        ("6.4.3", "DrvMemcpy3DAsync MemcpyPeerAsync MemcpyDtoD GraphNodeSetParams GraphExecNodeSetParams"),
        ("7.2.4", "DrvMemcpy3DAsync MemcpyPeerAsync MemcpyDtoD GraphNodeSetParams GraphExecNodeSetParams "
         "Memcpy3DPeerAsync MemcpyBatchAsync Memcpy3DBatchAsync MemsetD2D16Async MemsetD2D32Async"),
    ],
)  # fmt: skip
def test_every_call_is_made_as_hip_expects(fuzz, tmp_path, release, faulty):
    """A wrong argument or field would look like a fault of the runtime's."""
    cases, faulty = easy_cases(), {f"hip{name}" for name in [*faulty.split(), "GraphMemsetNodeSetParams"]}
    result = replay(fuzz, tmp_path, cases, "--fail-on=new", emulate=[release], subjects=["explicit"])
    missing = result.run()["runtime"]["missing_calls"]
    others = {name.split()[0] for name, outcome in result.run()["replayed"].items() if outcome != "passed"}
    assert {name.removesuffix("_spt") for name in others.difference(missing)} == faulty
    assert result.status == 0, result.output


def test_the_search_reaches_every_call_that_a_release_has():
    runtime = Runtime("hip", (7, 2, 0), 2, True, {}, missing_calls=("hipMemcpyPeer",))
    wanted = {call for call in every_call() if call[-1] != "hipMemcpyPeer"}
    for case in itertools.islice(generate(runtime, 1), 20_000):
        if isinstance(case, Copy) and function_for(case):
            assert function_for(case) != "hipMemcpyPeer"
            wanted.discard((case.form, case.ndim, case.mode, function_for(case)))
        if not wanted:
            break
    assert not wanted
