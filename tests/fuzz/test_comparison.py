"""No record excuses a way of using memkind in a case where raw HIP does better."""

import contextlib
import dataclasses

import emulated
import pytest

from memkind._quirks import Symptom
from memkind.emulator import Machine, prepare
from memkind.fuzz import Copy, Memory, Mode, Operand
from memkind.fuzz.cases import Form, in_form
from memkind.fuzz.judging.search import open_search
from memkind.fuzz.running.oracle import DECLINED_PITCH
from memkind.fuzz.running.runner import Crew, Outcome, Target

RELEASE = emulated.quickest()
CRASH, WRONG = Outcome(Symptom.CRASH, "planted"), Outcome(Symptom.WRONG_BYTES, "planted")


def memset(memory, strides, shape, device=0):
    side = Operand(memory, 256, 0, strides, device)
    return in_form(Copy(side, side, shape), Form.MEMSET)


def upwards(memory):
    return Copy(Operand(memory, 64, 16, (-16, 1)), Operand(memory, 64, 0, (16, 1)), (2, 4))


@pytest.mark.parametrize(
    ("case", "outcome", "is_worse"),
    [
        (memset(Memory.DEVICE, (8, 1), (0, 4), 1), CRASH, True),  # MEMSET_ON_WRONG_GPU fits, but it is empty
        (memset(Memory.DEVICE, (16, 4, 1), (2, 2, 4)), WRONG, False),  # MEMSET_IGNORES_SLICE_PITCH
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
