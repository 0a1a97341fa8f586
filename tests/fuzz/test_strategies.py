"""The strategies keep their promises, and so does the shrinker. No runtime is needed."""

import itertools
import json
import mmap

import numpy as np
import pytest
from hypothesis import HealthCheck, find, given, settings
from hypothesis import strategies as st

from memkind.fuzz import Copy, Memory, Mode, Operand, Sequence, case_from_json, strategies
from memkind.fuzz.cases import Action, Flaw, Step, generate, to_json
from memkind.fuzz.cases.runtime import Runtime
from memkind.fuzz.cases.shrink import shrink

EVERY = list(Memory)
SEEDED = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
GEOMETRY = strategies.copies(dst=EVERY, src=EVERY, gpus=2, modes=list(Mode), plain=False)
STRIDED = strategies.strided_copies(dst=EVERY, src=EVERY, gpus=2)
EXTREME = strategies.extreme_copies(memories=EVERY, gpus=2)
INVALID = strategies.invalid_copies(memories=EVERY, gpus=2, emulated=False)
LARGE = strategies.large_copies(memories=EVERY, gpus=2)
UNUSUAL = generate._unusual_copies(Runtime("hip", (7, 2), 2, True, {}), list(Mode))
SEQUENCES = strategies.sequences(memories=EVERY, gpus=2)


def assert_valid(case):
    assert case.flaw is None
    if case.shared:
        assert (case.dst.memory, case.dst.nbytes) == (case.src.memory, case.src.nbytes)
    dst = case.dst
    if case.moves_bytes and dst.nbytes < 2**20:
        written = np.zeros(dst.nbytes, bool)
        view = np.ndarray((*case.shape, case.itemsize), bool, written, dst.offset, (*dst.strides, 1))
        view[...] = True
        assert np.count_nonzero(written) == view.size, "the destination overlaps itself"


@SEEDED
@given(st.one_of(GEOMETRY, STRIDED, EXTREME, LARGE))
def test_valid_copies_are_valid(case):
    assert_valid(case)


@settings(SEEDED, max_examples=25)
@given(st.one_of(GEOMETRY, STRIDED))
def test_valid_copies_stay_valid_as_they_shrink(case):
    attempts = itertools.count(1)

    def fails_now_and_then(candidate):
        assert_valid(candidate)
        return next(attempts) % 13 == 0 and candidate.ndim == case.ndim and candidate.dst.offset > 0

    assert_valid(shrink(case, fails_now_and_then))


@SEEDED
@given(INVALID)
def test_on_hardware_an_overrun_stays_in_the_fuzzers_own_page(case):
    assert case.flaw
    for side in case.operands:
        if case.span(side).stop > side.nbytes:
            assert side.memory is Memory.REGISTERED
            assert side.offset < side.nbytes
            assert case.span(side).stop <= -(-side.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE


@SEEDED
@given(st.one_of(GEOMETRY, STRIDED, INVALID, UNUSUAL, SEQUENCES))
def test_cases_survive_json(case):
    assert case_from_json(json.loads(json.dumps(to_json(case)))) == case


@pytest.mark.parametrize(
    ("strategy", "condition"),
    [
        (GEOMETRY, lambda case: case.empty and case.dst.null),
        (GEOMETRY, lambda case: case.ndim == 3 and not case.plain and not case.shared),
        (GEOMETRY, lambda case: case.dst.offset and case.span(case.dst).stop == case.dst.nbytes),
        (GEOMETRY, lambda case: len(case.gpus) == 2 and case.mode is Mode.CAPTURE),
        (STRIDED, lambda case: case.shared and min(case.dst.strides, default=0) < 0),
        (STRIDED, lambda case: 0 in case.src.strides),
        (EXTREME, lambda case: case.dst.strides[0] > 2**32),
        (EXTREME, lambda case: case.shape[0] > 2**16),
        (LARGE, lambda case: case.shape == (2**20,)),
        (LARGE, lambda case: case.shape == (2**20 + 1,)),
        (LARGE, lambda case: case.dst.memory is Memory.POOL and case.dst.offset > 2**25),
        (UNUSUAL, lambda case: case.stream_handle == 2),
        *((INVALID | UNUSUAL, lambda case, flaw=flaw: case.flaw is flaw) for flaw in Flaw),
        (SEQUENCES, lambda case: any(step.action is Action.REGISTER for step, _ in case.resolved())),
    ],
)
def test_reaches(strategy, condition):
    """The search ends at the first hit. The rarest is one in 150, so the limit leaves nothing to luck."""
    unshrunk = settings(SEEDED, max_examples=50_000, phases=["generate"])
    assert condition(find(strategy, condition, settings=unshrunk))


def test_a_sequence_shrinks_to_the_steps_that_matter():
    def classifies_registered_memory(case):
        steps = case.resolved() if isinstance(case, Sequence) else []
        return any(
            step.action is Action.CLASSIFY and held.memory is Memory.REGISTERED for step, held in steps
        )

    needed = Step(Action.ALLOCATE, 0), Step(Action.REGISTER, 0), Step(Action.CLASSIFY, 0)
    noise = Step(Action.ALLOCATE, 1, Memory.POOL), Step(Action.COPY, 1, offset=9), Step(Action.FREE, 1)
    mixed = Sequence(tuple(step for pair in zip(needed, noise, strict=True) for step in pair))
    assert shrink(mixed, classifies_registered_memory) == Sequence(needed)


@pytest.mark.parametrize(
    ("offset", "strides", "shape", "message"),
    [
        (-1, (1,), (4,), "offset=-1"),
        (0, (1,), (-4,), "shape=-4"),
        (0, (1,), (2, 4), "do not fit shape"),
        (0, (-8, 1), (2, 4), "do not fit shape"),
        (0, (8, 2), (2, 4), "strided=True"),
    ],
)
def test_a_malformed_case_is_refused(offset, strides, shape, message):
    with pytest.raises(ValueError, match=message):
        Copy(*[Operand(Memory.PINNED, 64, offset, strides)] * 2, shape)
