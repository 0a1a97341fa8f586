"""How failures are labelled, where no emulated run can show it."""

import pytest

from memkind._driver import Memory
from memkind.fuzz.cases import Copy, Mode, Operand
from memkind.fuzz.causes import CUDA_QUIRKS, listed_quirks, matching_rules
from memkind.fuzz.oracle import Symptom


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
    rules = matching_rules(case, subject, Symptom.EARLY_RETURN)
    assert [rule.quirk.name for rule in rules if rule.quirk in CUDA_QUIRKS] == causes


@pytest.mark.parametrize(("subject", "is_excused"), [("default", True), ("header", False), ("guard", False)])
def test_a_fault_that_the_header_avoids_does_not_excuse_it(subject, is_excused):
    case = Copy(Operand(Memory.DEVICE, 8, 0, (4, 1)), Operand(Memory.PINNED, 64, 4, (4, 1)), (2, 4))
    assert bool(list(matching_rules(case, subject, Symptom.WRONG_BYTES))) == is_excused


@pytest.mark.parametrize(("version", "causes"), [((5, 6, 1), {"DEFAULT_KIND_OFFSET"}), ((5, 7, 1), set())])
def test_only_a_tripled_offset_leaves_this_block(version, causes):
    case = Copy(Operand(Memory.PINNED, 12_289, 4096, (4096, 1)), Operand(Memory.DEVICE, 2, 0, (1, 1)), (2, 1))
    rules = matching_rules(case, "default", Symptom.CRASH)
    assert {rule.quirk.name for rule in rules if rule.row in listed_quirks("hip", version)} == causes


@pytest.mark.parametrize(("gpu", "causes"), [(0, []), (1, ["WRONG_GPU_RUNS_COPY"])])
def test_a_refusal_is_the_wrong_gpus_only_if_another_owns_the_memory(gpu, causes):
    case = Copy(Operand(Memory.DEVICE, 1, 0, (1, 1), gpu), Operand(Memory.PINNED, 1, 0, (1, 1)), (1, 1))
    assert [rule.quirk.name for rule in matching_rules(case, "explicit", Symptom.FALSE_REFUSAL)] == causes
