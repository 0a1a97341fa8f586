"""No record excuses a way of using memkind in a case where raw HIP does better."""

import contextlib
import dataclasses

import emulated
import pytest

from memkind._quirks import Symptom
from memkind.emulator import Machine, prepare
from memkind.fuzz import Copy, Memory, Mode, Operand
from memkind.fuzz.cases import Form, Variant, in_form
from memkind.fuzz.judging.search import open_search
from memkind.fuzz.running.oracle import DECLINED_PITCH
from memkind.fuzz.running.runner import Crew, Outcome, Target

RELEASE = emulated.quickest()
CRASH, WRONG = Outcome(Symptom.CRASH, "planted"), Outcome(Symptom.WRONG_BYTES, "planted")


def memset(memory, strides, shape, device=0, form=Form.MEMSET):
    side = Operand(memory, 1024, 0, strides, device)
    return Copy(side, side, shape, Mode.CAPTURE, variants=frozenset({Variant.ITEMS_32}), form=form)


def upwards(memory):
    return Copy(Operand(memory, 64, 16, (-16, 1)), Operand(memory, 64, 0, (16, 1)), (2, 4))


@pytest.mark.parametrize(
    ("case", "outcome", "is_worse"),
    [
        (memset(Memory.DEVICE, (1,), (4,), 1), CRASH, True),  # MEMSET_ON_WRONG_GPU fits, but HIP is right
        (
            memset(Memory.PITCHED, (512, 1), (2, 4), form=Form.MEMSET_NODE),
            WRONG,
            False,
        ),  # WIDE_MEMSET_OVERRUNS
        (upwards(Memory.DEVICE), Outcome(untested=DECLINED_PITCH), False),
    ],
)
def test_an_excused_failure_is_held_against_raw_hip(case, outcome, is_worse):
    """The guard's worker is made to report `outcome`. Raw HIP really runs the case."""
    emulated.require(RELEASE)
    with open_search(Target.emulated(RELEASE), ["guard"], timeout=5) as search:
        (worker,) = search._crew.workers(["guard"])
        collect = worker.collect
        worker.collect = lambda: (collect(), outcome)[1]
        search.examine(case)
    worse = [one for one in search.run.findings if "where raw HIP does better" in one.cause]
    assert [one.known for one in worse] == [False] * is_worse
    assert search.run.tested["guard"] == (not outcome.untested)


def linear(dst, src, width, current=0):
    sides = (Operand(memory, nbytes, offset, (1,), gpu) for memory, nbytes, offset, gpu in (dst, src))
    return Copy(*sides, (width,), Mode.BLOCKING, current)


def captured(case):
    return dataclasses.replace(case, mode=Mode.CAPTURE)


MIB, PARTS, PARTLY = 1 << 20, Memory.REGISTERED_PARTS, Memory.PARTLY_REGISTERED
FAR_APART = Operand(Memory.DEVICE, 2**31 + 18, 0, (2**31 + 17, 1), 1)
UNMAPPED = Operand(Memory.DEVICE, 8, 0, (8, 1), unmapped=True)
ROWS = Operand(Memory.PINNED, 40, 0, (80, 16, 1))
SLICES, SEAM = Operand(Memory.DEVICE, 12, 0, (8, 4, 1), 1), Operand(Memory.VMM_CHUNKS, 2, 0, (1,))
BRIEF = Operand(Memory.DEVICE, 16, 3, (1,))
DOWNWARDS = Copy(
    Operand(Memory.PAGEABLE, 2, 0, (2, 1, 1)), Operand(Memory.PAGEABLE, 2, 1, (-2, -1, 1)), (1, 2, 1)
)
HARD_CASES = {
    "a piece enters a registration":
        ("6.0.2", linear((PARTS, 1035, 11, 0), (PARTLY, 1628, 348, 0), 1024)),
    "a piece leaves a registration again":
        ("6.0.2", linear((PARTLY, 16458, 10, 0), (PARTS, 20216, 3826, 0), 16384)),
    "a captured piece enters another GPU's registration":
        ("7.2.4", captured(linear((PARTLY, 3829, 0, 0), (PARTS, 3834, 4, 1), 3827))),
    "captured pieces are a peer's":
        ("6.4.3", captured(linear((PARTS, 64, 0, 0), (Memory.DEVICE, 64, 0, 1), 64))),
    "a piece is small enough to be staged":
        ("7.2.4", Copy(Operand(Memory.DEVICE, 2, 0, (1, 1)), FAR_APART, (2, 1))),
    "an upload to IPC memory from another GPU":
        ("6.0.2", linear((Memory.IPC, 1, 0, 0), (Memory.PINNED, 1, 0, 0), 1, current=1)),
    "captured pieces are out of reach":
        ("7.2.4", captured(linear((PARTS, MIB, 0, 1), (Memory.DEVICE, MIB + 2, 2, 1), MIB))),
    "a negative pitch in 32 bits": ("5.7.1", in_form(captured(DOWNWARDS), Form.DRIVER)),
    "a captured negative pitch": ("6.1.0", in_form(captured(upwards(Memory.PAGEABLE)), Form.DRIVER)),
    "a node's negative pitch": ("7.2.4", in_form(captured(DOWNWARDS), Form.DRIVER_NODE)),
    "a memset of unmapped memory": ("6.3.3", in_form(Copy(UNMAPPED, UNMAPPED, (1, 1)), Form.MEMSET)),
    "captured rows of a memset are lost":
        ("6.4.3", captured(in_form(Copy(ROWS, ROWS, (1, 3, 4)), Form.MEMSET))),
    "a captured 1D upload becomes a 2D one":
        ("6.0.2", captured(linear((Memory.DEVICE, 1, 0, 0), (Memory.PINNED, 2, 1, 0), 1, current=1))),
    "slices on another GPU become rows": ("6.3.3", in_form(Copy(SLICES, SLICES, (2, 1, 4)), Form.MEMSET)),
    "a short memset is a peer's": ("5.2.3", in_form(Copy(BRIEF, BRIEF, (1,), Mode.BLOCKING, 1), Form.MEMSET)),
    "an item lies across a seam":
        ("7.2.4", Copy(SEAM, SEAM, (2,), variants=frozenset({Variant.ITEMS_16}), form=Form.DRIVER_MEMSET)),
}  # fmt: skip


@pytest.mark.parametrize("name", HARD_CASES)
def test_the_header_and_the_guard_do_no_harm(name):
    release, case = HARD_CASES[name]
    emulated.require(release)
    launch = prepare(release, Machine(peer_access=release != "7.2.4"))
    subjects = ["guard", "header"] if case.form is Form.PLAIN else ["guard"]
    with contextlib.closing(Crew(Target(release, launch.python, launch.env), subjects, 20)) as crew:
        crew.await_start()
        outcomes = crew.run(dict.fromkeys(subjects, case))
    for subject, outcome in outcomes.items():
        assert outcome.symptom in (None, Symptom.FALSE_REFUSAL), (subject, outcome.detail)
        assert not outcome.picture, f"{subject} wrote bytes, and then refused"
        assert outcome.untested in (None, "", DECLINED_PITCH)


def test_the_guard_leaves_a_negative_pitch_that_hip_follows():
    emulated.require("6.3.3")
    slices = Operand(Memory.DEVICE, 20, 16, (-8, -8, 1))
    case = in_form(Copy(Operand(Memory.PINNED, 20, 0, (8, 8, 1)), slices, (3, 1, 4)), Form.DRIVER)
    with contextlib.closing(Crew(Target.emulated("6.3.3"), ["guard"], 20)) as crew:
        crew.await_start()
        assert crew.run({"guard": case}) == {"guard": Outcome()}


BOX = Operand(Memory.DEVICE, 64, 0, (32, 8, 1))
PEERS_SYMBOL = linear((Memory.DEVICE, 8, 0, 1), (Memory.VMM_OF_PEER, 8, 0, 1), 8, current=1)
RIGHT_CASES = {
    "a symbol is the second GPU's": ("6.4.3", True, in_form(PEERS_SYMBOL, Form.SYMBOL)),
    "a 1D memset crosses chunks": ("6.3.3", True, in_form(Copy(SEAM, SEAM, (2,)), Form.MEMSET)),
    "a node of a few unaligned items":
        ("7.2.4", True, Copy(BRIEF, BRIEF, (12,), Mode.CAPTURE, variants=frozenset({Variant.ITEMS_32}),
                             form=Form.MEMSET_NODE)),
    "a node between GPUs that are no peers":
        ("7.2.4", False, Copy(dataclasses.replace(BOX, device=1), BOX, (2, 2, 4), Mode.CAPTURE,
                              form=Form.NODE)),
}  # fmt: skip


@pytest.mark.parametrize("name", RIGHT_CASES)
def test_the_strict_guard_refuses_nothing_that_can_be_right(name):
    release, peer_access, case = RIGHT_CASES[name]
    emulated.require(release)
    launch = prepare(release, Machine(peer_access=peer_access))
    with contextlib.closing(Crew(Target(release, launch.python, launch.env), ["strict-guard"], 20)) as crew:
        crew.await_start()
        assert crew.run({"strict-guard": case}) == {"strict-guard": Outcome()}
