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


MIB, PARTS = 1 << 20, Memory.REGISTERED_PARTS
UNMAPPED = Operand(Memory.DEVICE, 8, 0, (8, 1), unmapped=True)
ROWS = Operand(Memory.PINNED, 40, 0, (80, 16, 1))
DOWNWARDS = Copy(
    Operand(Memory.PAGEABLE, 2, 0, (2, 1, 1)), Operand(Memory.PAGEABLE, 2, 1, (-2, -1, 1)), (1, 2, 1)
)
HARD_CASES = {
    "a piece enters a registration":
        ("6.0.2", linear((PARTS, 1035, 11, 0), (Memory.PARTLY_REGISTERED, 1628, 348, 0), 1024)),
    "an upload to IPC memory from another GPU":
        ("6.0.2", linear((Memory.IPC, 1, 0, 0), (Memory.PINNED, 1, 0, 0), 1, current=1)),
    "captured pieces are out of reach":
        ("7.2.4", captured(linear((PARTS, MIB, 0, 1), (Memory.DEVICE, MIB + 2, 2, 1), MIB))),
    "a negative pitch in 32 bits": ("5.7.1", in_form(captured(DOWNWARDS), Form.DRIVER)),
    "a memset of unmapped memory": ("6.3.3", in_form(Copy(UNMAPPED, UNMAPPED, (1, 1)), Form.MEMSET)),
    "captured rows of a memset are lost":
        ("6.4.3", captured(in_form(Copy(ROWS, ROWS, (1, 3, 4)), Form.MEMSET))),
}  # fmt: skip


@pytest.mark.parametrize("name", HARD_CASES)
def test_the_guard_does_no_harm(name):
    release, case = HARD_CASES[name]
    emulated.require(release)
    launch = prepare(release, Machine(peer_access=release != "7.2.4"))
    with contextlib.closing(Crew(Target(release, launch.python, launch.env), ["guard"], 20)) as crew:
        crew.await_start()
        outcome = crew.run({"guard": case})["guard"]
    assert outcome.symptom in (None, Symptom.FALSE_REFUSAL), outcome.detail
    assert outcome.untested in (None, "", DECLINED_PITCH)
