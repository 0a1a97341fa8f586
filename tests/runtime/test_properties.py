"""memkind's copies against NumPy, over whole allocations. MEMKIND_TEST_EXAMPLES sets the effort."""

import contextlib
import functools
import itertools
import os

import numpy as np
import pytest
from hypothesis import HealthCheck, given, seed, settings

import memkind
from memkind.fuzz import Copy, Mode, Operand, check, strategies
from memkind.fuzz.cases import Variant
from memkind.fuzz.subjects import memkind_classify, memkind_copy

EXAMPLES = int(os.environ.get("MEMKIND_TEST_EXAMPLES", "30"))

check_memkind = functools.partial(check, copy=memkind_copy, classify=memkind_classify)


@pytest.fixture
def for_all(request):
    """Runs a function on drawn cases. The test's name is the seed, so each route sees other cases."""

    def for_all(strategy, test, share=1.0):
        @seed(request.node.name)
        @settings(
            max_examples=max(1, int(EXAMPLES * share)),
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        )
        @given(strategy)
        def run(case):
            test(case)

        run()

    return for_all


@pytest.mark.parametrize("mode", [Mode.BLOCKING, Mode.STREAM], ids=lambda mode: mode.value)
def test_every_pair_of_memories(driver, tuning, mode):
    variants = frozenset({Variant.EARLIER_WORK, Variant.SOURCE_REUSED})
    for dst, src in itertools.product(driver.memories(), repeat=2):
        sides = Operand(dst, 9000, 4101, (131, 1)), Operand(src, 7000, 3003, (77, 1))
        check_memkind(Copy(*sides, (9, 33), mode, variants=variants))


def test_geometry(for_all, tuning):
    for_all(strategies.copies(plain=False), check_memkind)


def test_strided_views(for_all, tuning):
    for_all(strategies.strided_copies(), check_memkind)


def test_numpy_arrays(for_all, tuning):
    def operand(case, side, block, view):
        if side.memory.on_device:
            return view
        return np.ndarray(case.shape, f"V{case.itemsize}", block.array(), side.offset, side.strides)

    def copy(call):
        blocks = call.dst_block, call.src_block
        operands = map(functools.partial(operand, call.case), call.case.operands, blocks, call.views())
        memkind.copy(*operands, stream=call.stream, blocking=call.stream is None)

    for_all(strategies.strided_copies(), lambda case: check(case, copy), share=0.5)


def test_blocking_on_a_stream_is_complete_on_return(for_all, driver, tuning):
    def copy(call):
        memkind.copy(*call.views(), stream=call.stream)
        on_return = call.dst_block.read()
        driver.synchronize()
        np.testing.assert_array_equal(on_return, call.dst_block.read())

    for_all(strategies.strided_copies(modes=[Mode.STREAM]), lambda case: check(case, copy), share=0.3)


@pytest.mark.parametrize("strategy", [strategies.copies, strategies.strided_copies])
def test_captured_copies_are_right_or_declined(for_all, strategy):
    def right_or_declined(case):
        with contextlib.suppress(NotImplementedError):  # only for what memkind documents as uncapturable
            check_memkind(case)

    for_all(strategy(modes=[Mode.CAPTURE]), right_or_declined, share=2)


def test_tall_copies_and_huge_pitches(for_all):
    for_all(strategies.extreme_copies(), check_memkind, share=0.5)


def test_invalid_copies_are_refused(for_all):
    def copy(call):
        try:
            memkind_copy(call)
        except memkind.RuntimeCallError as error:
            pytest.fail(f"the runtime saw an invalid copy: {error}")

    for_all(strategies.invalid_copies(modes=list(Mode)), lambda case: check(case, copy), share=2)


def test_reused_addresses(for_all):
    for_all(strategies.sequences(), check_memkind)
