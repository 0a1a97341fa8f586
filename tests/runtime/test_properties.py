"""memkind's copies against NumPy, over whole allocations. MEMKIND_TEST_EXAMPLES sets the effort."""

import contextlib
import functools
import itertools
import os
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, seed, settings

import memkind
from memkind.fuzz import Batch, Blocks, Copy, Failure, Memory, Mode, Operand, check, strategies
from memkind.fuzz.cases import Variant
from memkind.fuzz.subjects import memkind_classify, memkind_copy

RELEASE = os.environ.get("MEMKIND_EMULATED_RELEASE", "")
EXAMPLES = int(os.environ.get("MEMKIND_TEST_EXAMPLES", "12" if RELEASE else "30"))

check_memkind = functools.partial(check, copy=memkind_copy, classify=memkind_classify)


@pytest.fixture
def for_all(request):
    """Runs a function on drawn cases. The seed gives each route and each release other cases."""

    def for_all(strategy, test, share=1.0):
        @seed(RELEASE + request.node.name)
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


def copy_blocks(call):
    (part,), (pools,) = call.case.parts, call.pools
    indices = {"dst_index": part.dst_index, "src_index": np.array(part.src_index, np.int32)}
    memkind.copy_blocks(*pools, **indices, stream=call.stream, blocking=call.stream is None)


def copy_many(call):
    """By address wherever that can describe the entries."""
    entries, options = call.entries(), {"stream": call.stream, "blocking": call.stream is None}
    pools = [part.pools for part in call.case.parts]
    if all(
        case.ndim == 2 and side.strides[1] == case.itemsize and side.memory is not Memory.PARTLY_REGISTERED
        for case in pools
        for side in case.operands
    ):
        options["nbytes"] = [view.shape[0] * view.itemsize for view in entries[0]]
        entries = [np.array([view.address for view in views], np.uint64) for views in entries]
    memkind.copy_many(*entries, **options)


BATCH_CALLS = pytest.mark.parametrize(("copy", "parts"), [(copy_blocks, 1), (copy_many, 3)])


@BATCH_CALLS
def test_batches(for_all, tuning, copy, parts):
    for_all(strategies.batches(parts=parts), lambda case: check(case, copy), share=0.5)


@BATCH_CALLS
def test_invalid_batches_are_refused(for_all, copy, parts):
    def refuse_only_clearly(call):
        try:
            copy(call)
        except memkind.RuntimeCallError as error:
            pytest.fail(f"the runtime saw an invalid batch: {error}")

    for_all(strategies.batches(parts=parts, valid=False), lambda case: check(case, refuse_only_clearly))


@BATCH_CALLS
def test_captured_batches_are_right_or_declined(for_all, driver, copy, parts):
    def right_or_declined(case):
        try:
            check(case, copy)
        except Failure as failure:
            is_declined = isinstance(failure.__cause__, memkind.UncapturableError) and not failure.picture
            if not is_declined or must_be_capturable(case):
                raise

    staged = {Memory.PAGEABLE, *[Memory.VMM_OF_PEER] * (os.environ.get("MEMKIND_KERNELS") == "0")}
    known = [memory for memory in driver.memories() if memory not in staged]
    for dst, src in itertools.product(
        set(known) - {Memory.PARTLY_REGISTERED}, [Memory.DEVICE, Memory.PINNED]
    ):
        pools = Copy(Operand(dst, 700, 9, (131, 1)), Operand(src, 400, 33, (77, 1)), (4, 70), Mode.CAPTURE)
        check(Batch((Blocks(replace(pools, strided=True), (3, 0, 1), (2, 2, 3)),) * parts), copy)
    strategy = strategies.batches(dst=known, src=known, gpus=1, modes=[Mode.CAPTURE], parts=parts)
    for_all(strategy, right_or_declined, share=0.5)


def must_be_capturable(batch):
    """A graph can hold a few contiguous blocks of any memory that the runtime knows whole."""
    return all(
        not pools.shared
        and all(
            side.strides[1:] == (1,) and side.memory is not Memory.PARTLY_REGISTERED
            for side in pools.operands
        )
        for pools in batch.pools()
    )


def test_blocks_between_every_pair_of_memories(driver):
    for dst, src in itertools.product(driver.memories(), repeat=2):
        sides = Operand(dst, 1500, 101, (131, 1)), Operand(src, 800, 33, (77, 1))
        pools = Copy(*sides, (9, 70), Mode.STREAM, strided=True)
        check(Batch((Blocks(pools, (8, 0, 3, 4, 5, -3), (2, 2, 3, 4, 5, -1)),)), copy_blocks)
