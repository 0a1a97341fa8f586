"""How failures are labelled, where no emulated run can show it."""

import pytest

from memkind._driver import Memory
from memkind._quirks import Quirk
from memkind.fuzz.cases import Copy, Form, Mode, Operand
from memkind.fuzz.cases.witnesses import case_of
from memkind.fuzz.judging.causes import suspects
from memkind.fuzz.running.oracle import Symptom


def known(case, subject, symptom, version):
    return [one.name for one in suspects(case, subject, symptom, version) if one.affects(version)]


@pytest.mark.parametrize(
    ("src", "mode", "subject", "causes"),
    [
        (Memory.PAGEABLE, Mode.BLOCKING, "explicit", ["PAGEABLE_UPLOAD_RETURNS_EARLY"]),
        (Memory.DEVICE, Mode.BLOCKING, "explicit", ["DEVICE_COPY_RETURNS_EARLY"]),
        (Memory.PINNED, Mode.BLOCKING, "explicit", []),
        (Memory.PAGEABLE, Mode.STREAM, "explicit", []),
        (Memory.PAGEABLE, Mode.BLOCKING, "memkind", []),
    ],
)
def test_only_the_early_returns_that_cuda_documents_are_known(src, mode, subject, causes):
    case = Copy(Operand(Memory.DEVICE, 1, 0, (1,)), Operand(src, 1, 0, (1,)), (1,), mode)
    assert [one.name for one in suspects(case, subject, Symptom.EARLY_RETURN, ()) if one.on_cuda] == causes


@pytest.mark.parametrize(("subject", "is_excused"), [("default", True), ("header", False), ("guard", False)])
def test_a_fault_that_the_header_avoids_does_not_excuse_it(subject, is_excused):
    case = Copy(Operand(Memory.DEVICE, 8, 0, (4, 1)), Operand(Memory.PINNED, 64, 4, (4, 1)), (2, 4))
    assert bool(known(case, subject, Symptom.WRONG_BYTES, (6, 0))) == is_excused


@pytest.mark.parametrize(
    ("version", "causes"), [((5, 6, 1), ["DEFAULT_KIND_OFFSET_TRIPLED"]), ((5, 7, 1), [])]
)
def test_only_a_tripled_offset_leaves_this_block(version, causes):
    case = Copy(Operand(Memory.PINNED, 12_289, 4096, (4096, 1)), Operand(Memory.DEVICE, 2, 0, (1, 1)), (2, 1))
    assert known(case, "default", Symptom.CRASH, version) == causes
    assert known(case, "guard", Symptom.CRASH, version) == []


@pytest.mark.parametrize(("gpu", "causes"), [(0, []), (1, ["WRONG_GPU_RUNS_COPY"])])
def test_a_refusal_is_the_wrong_gpus_only_if_another_owns_the_memory(gpu, causes):
    case = Copy(Operand(Memory.DEVICE, 1, 0, (1, 1), gpu), Operand(Memory.PINNED, 1, 0, (1, 1)), (1, 1))
    assert known(case, "explicit", Symptom.FALSE_REFUSAL, (6, 2)) == causes


@pytest.mark.parametrize(("form", "is_excused"), [(Form.PLAIN, False), (Form.NODE, True)])
def test_a_limit_excuses_the_guard_only_within_it(form, is_excused):
    side = Operand(Memory.PAGEABLE, 64, 0, (16, 8, 1))
    case = Copy(side, side, (1, 2, 4), Mode.CAPTURE, form=form)
    assert bool(known(case, "guard", Symptom.FALSE_REFUSAL, (6, 3))) == is_excused
    assert not known(case, "guard", Symptom.WRONG_BYTES, (6, 3))


@pytest.mark.parametrize("symptom", [Symptom.CRASH, Symptom.HANG])
@pytest.mark.parametrize("record", [Quirk.CAPTURED_OVERRUN_CRASHES, Quirk.CAPTURED_EMPTY_MISHANDLED])
def test_a_node_with_an_uninitialised_command_may_end_either_way(record, symptom):
    """HIP then locks whatever the pointer finds, which now and then looks like a held lock."""
    assert record.name in known(case_of(record.witnesses[0]), "default", symptom, (6, 1))
