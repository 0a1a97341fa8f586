"""No record excuses a way of using memkind in a case where raw HIP does better."""

import emulated
import pytest

from memkind._quirks import Symptom
from memkind.fuzz import Copy, Memory, Operand
from memkind.fuzz.cases import Form, in_form
from memkind.fuzz.judging.search import open_search
from memkind.fuzz.running.oracle import DECLINED_PITCH
from memkind.fuzz.running.runner import Outcome, Target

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
