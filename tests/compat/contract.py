"""What both drop-ins promise.

A subclass supplies `api` and `native_api`: its drop-in and its library, behind the raw driver's methods.
"""

import contextlib
import dataclasses
import itertools
import random

import pytest
from numpy.testing import assert_array_equal

from compat.boxes import BOXES, BRICK, LINE, NBYTES, TILE, Box, random_box, right_kind, scramble
from memkind._driver import DriverError, Kind, Memory, Pitched
from memkind._quirks import Quirk, quirks_for

INVALID_VALUE, INVALID_PITCH, INVALID_DIRECTION = 1, 12, 21
CAPTURE_INVALIDATED, CAPTURE_IMPLICIT = 901, 906
NO_COMPUTE_UNITS = 1024
LEGACY_STREAM, PER_THREAD_STREAM = 1, 2
MEMORIES = (Memory.PAGEABLE, Memory.PINNED, Memory.REGISTERED, Memory.MANAGED, Memory.DEVICE)
RANDOM_CALLS = 1500
DENSE = Box(2, Pitched(40, 20, 0), Pitched(24, 20, 0), (20, 5, 1))
PARTIAL_SLICE = Box(3, Pitched(0, 8, 0), Pitched(0, 1000, 8, xsize=1000), (8, 2, 1))

each_box = pytest.mark.parametrize("box", BOXES, ids=str)


@dataclasses.dataclass
class At:
    """Stands for a block, at any address."""

    address: int


class Contract:
    @pytest.fixture
    def pairs(self, allocate):
        """Every (dst, src) of the common kinds of memory."""
        dsts, srcs = ([allocate(memory, NBYTES) for memory in MEMORIES] for _ in range(2))
        return list(itertools.product(dsts, srcs))

    @pytest.fixture
    def native_pairs(self, driver, pairs):
        """The pairs that the runtime itself survives."""
        if driver.platform == "hip" and Quirk.HOST_COPY_CRASHES in quirks_for(driver.version):
            return [(dst, src) for dst, src in pairs if dst.memory.on_device or src.memory.on_device]
        return pairs

    @pytest.fixture
    def upload(self, allocate):
        return allocate(Memory.DEVICE, NBYTES), allocate(Memory.PINNED, NBYTES)

    @each_box
    def test_blocking_calls_finish_whatever_the_kind(self, api, driver, pairs, box):
        for (dst, src), kind in itertools.product(pairs, (*Kind, NO_COMPUTE_UNITS)):
            expected = box.expected(*scramble(dst, src))
            with driver.delay(0):
                assert box.send(api, dst, src, kind) == 0
                assert_array_equal(dst.read(), expected, f"{dst} from {src}, kind {kind}")

    @each_box
    def test_adjacent_registrations_are_one_range(self, api, driver, allocate, box):
        host, device = allocate(Memory.PAGEABLE, NBYTES), allocate(Memory.DEVICE, NBYTES)
        with contextlib.ExitStack() as registrations:
            for start, stop in itertools.pairwise([0, *range(50, 200, 7), NBYTES]):
                driver.register(host.address + start, stop - start)
                registrations.callback(driver.unregister, host.address + start)
            for dst, src in itertools.permutations((host, device)):
                expected = box.expected(*scramble(dst, src))
                assert box.send(api, dst, src, Kind.DEFAULT) == 0
                assert_array_equal(dst.read(), expected)

    @each_box
    def test_asynchronous_calls_follow_their_stream(self, api, driver, pairs, stream, box):
        for dst, src in pairs:
            before, source = scramble(dst, src)
            with driver.delay(stream):
                if src.memory is not Memory.PAGEABLE:
                    source[:] = 7
                    driver.memset_async(src.address, 7, NBYTES, stream)
                assert box.send(api, dst, src, Kind.DEFAULT, stream) == 0
                driver.synchronize_stream(stream)
                assert_array_equal(dst.read(), box.expected(before, source), f"{dst} from {src}")

    @each_box
    def test_asynchronous_calls_wait_wherever_the_native_one_does(
        self, api, driver, control, native_pairs, stream, box
    ):
        def waits(caller, dst, src, kind):
            with control.held():
                status = box.send(caller, dst, src, kind, stream)
                done = not control.pending()
                driver.synchronize_stream(stream)
            return status == 0 and done

        for dst, src in native_pairs:
            for kind in (right_kind(dst, src), Kind.HOST_TO_HOST, Kind.DEVICE_TO_DEVICE):
                assert waits(api, dst, src, kind) >= waits(driver, dst, src, kind), (dst, src, kind)

    @each_box
    def test_an_asynchronous_call_between_host_sides_waits(self, api, driver, pairs, stream, box):
        for dst, src in pairs:
            if right_kind(dst, src) is Kind.HOST_TO_HOST:
                expected = box.expected(*scramble(dst, src))
                with driver.delay(stream):
                    assert box.send(api, dst, src, Kind.DEFAULT, stream) == 0
                    assert_array_equal(dst.read(), expected, f"{dst} from {src}")

    @each_box
    @pytest.mark.parametrize("handle", [None, 0, LEGACY_STREAM, PER_THREAD_STREAM])
    def test_an_asynchronous_upload_does_not_wait(self, api, driver, control, upload, stream, box, handle):
        dst, src = upload
        before, source = scramble(dst, src)
        with control.held():
            assert box.send(api, dst, src, Kind.DEFAULT, stream if handle is None else handle) == 0
            assert_array_equal(dst.read(), before)
            driver.synchronize_stream({None: stream, LEGACY_STREAM: 0}.get(handle, handle))
            assert_array_equal(dst.read(), box.expected(before, source))

    @pytest.mark.parametrize("handle", [None, 0], ids=["blocking", "null stream"])
    @pytest.mark.parametrize("memory", [Memory.PAGEABLE, Memory.PINNED, Memory.DEVICE])
    @pytest.mark.parametrize("owner", [0, 1])
    def test_calls_are_ordered_on_the_current_gpu(self, api, driver, allocate, handle, memory, owner):
        """Even if another GPU owns the destination, and so runs the copy."""
        dst, src = allocate(memory, NBYTES, owner), allocate(Memory.PINNED, NBYTES)
        before, source = scramble(dst, src)
        source[:] = 7
        with driver.stream(non_blocking=False) as producer, driver.delay(producer):
            driver.memset_async(src.address, 7, NBYTES, producer)
            assert TILE.send(api, dst, src, Kind.DEFAULT, handle) == 0
            if handle is not None:
                driver.synchronize_stream(handle)
            assert_array_equal(dst.read(), TILE.expected(before, source))
        assert driver.get_device() == 0

    def test_random_calls_fare_no_worse_than_natively(self, api, native_api, driver, native_pairs):
        rng = random.Random(3)
        outcomes = set()
        for _ in range(RANDOM_CALLS):
            box, (dst, src) = random_box(rng), rng.choice(native_pairs)
            before, source = scramble(dst, src)
            native = box.send(native_api, dst, src, right_kind(dst, src))
            driver.clear_error()
            driver.synchronize_stream(0)
            # The model is HIP's, and CUDA reads a pitch or ysize of 0 otherwise.
            cuda_result = dst.read() if driver.platform == "cuda" and native == 0 else None
            dst.write(before)
            status = box.send(api, dst, src, Kind.DEFAULT)
            driver.synchronize_stream(0)
            case = f"{box!r}: {dst} from {src}"
            assert status in (0, native), case
            expected = before if status else box.expected(before, source)
            assert_array_equal(dst.read(), expected if cuda_result is None else cuda_result, case)
            outcomes.add(status)
        assert outcomes >= {0, INVALID_VALUE, INVALID_PITCH}

    @pytest.mark.parametrize(
        "box",
        [
            Box(3, Pitched(8, 0, 0), Pitched(8, 0, 5), (6, 3, 2)),
            Box(3, Pitched(8, 16, 0, (1, 0, 1)), Pitched(8, 8, 0), (6, 3, 2)),
            Box(3, Pitched(0, 2, 1, (1, 0, 0)), Pitched(0, 2, 1, (1, 0, 0)), (1, 1, 1)),
            Box(3, Pitched(0, 1024, 3, xsize=1024), Pitched(0, 1024, 3, xsize=1024), (1024, 1, 2)),
            PARTIAL_SLICE,
            Box(2, Pitched(NBYTES - 8, 2**40, 0), Pitched(0, 2**40, 0), (8, 1, 1)),
        ],
        ids=["pitch 0", "ysize 0", "position equals span", "last byte", "partial slice", "one row"],
    )
    def test_valid_calls_that_some_releases_refuse(self, api, upload, box):
        dst, src = upload
        expected = box.expected(*scramble(dst, src))
        assert box.send(api, dst, src, Kind.DEFAULT) == 0
        assert_array_equal(dst.read(), expected)

    def test_a_box_that_leaves_its_slice_is_complete_if_the_runtime_takes_it(self, api, driver, allocate):
        dst, src = allocate(Memory.DEVICE, NBYTES), allocate(Memory.DEVICE, NBYTES)
        before, source = scramble(dst, src)
        box = Box(3, Pitched(0, 16, 4, (0, 3, 0)), Pitched(0, 16, 4), (8, 2, 2))
        with driver.delay(0):
            status = box.send(api, dst, src, Kind.DEVICE_TO_DEVICE)
            assert_array_equal(dst.read(), before if status else box.expected(before, source))
        assert status == 0 or driver.platform == "cuda"

    @each_box
    @pytest.mark.parametrize("memory", [Memory.PAGEABLE, Memory.PINNED, Memory.DEVICE])
    def test_overlap_reads_the_source_first(self, api, allocate, box, memory):
        block = allocate(memory, NBYTES)
        (before,) = scramble(block)
        box = dataclasses.replace(box, dst=box.src._replace(address=box.src.address + 3))
        assert box.send(api, block, block, Kind.DEFAULT) == 0
        assert_array_equal(block.read(), box.expected(before, before))

    @pytest.mark.parametrize("handle", [None, 0])
    def test_empty_copies_succeed_whatever_the_pointers(self, api, handle):
        assert api.memcpy(0, 0, 0, Kind.DEFAULT, handle) == 0
        assert api.memcpy2d(0, 0, 0, 0, 0, 4, Kind.DEFAULT, handle) == 0
        assert api.memcpy2d(0, 0, 0, 0, 4, 0, Kind.DEFAULT, handle) == 0
        assert api.memcpy3d(Pitched(8, 0, 0), Pitched(8, 0, 0), 4, 4, 0, Kind.DEFAULT, handle) == 0

    @each_box
    @pytest.mark.parametrize("capturing", [False, True])
    def test_null_and_overruns_are_refused(self, api, driver, allocate, stream, box, capturing):
        # CUDA's driver knows allocations only to a granule, so these fill theirs.
        dst, src = (allocate(memory, 2 << 20) for memory in (Memory.DEVICE, Memory.PINNED))
        before, _ = scramble(dst, src)
        null_dst, null_src = At(-box.dst.address), At(-box.src.address)
        last_dst, last_src = (At(block.address + block.nbytes - 64) for block in (dst, src))
        if box is BRICK:  # or its positions would put the start outside
            last_dst.address, last_src.address = last_dst.address - 400, last_src.address - 700
        with driver.capture(stream) if capturing else contextlib.nullcontext():
            for to, fro in ((null_dst, src), (dst, null_src), (last_dst, src), (dst, last_src)):
                assert box.send(api, to, fro, Kind.DEFAULT, stream) == INVALID_VALUE
        driver.synchronize()
        assert_array_equal(dst.read(), before)

    def test_a_position_cannot_leave_the_allocation(self, api, upload):
        dst, src = upload
        for x in (0, 30):  # at 30 the box also leaves its row, which only some releases refuse
            box = Box(3, Pitched(0, 32, 8, (x, 0, 2**50)), Pitched(0, 32, 8), (4, 2, 1))
            assert box.send(api, dst, src, Kind.DEFAULT) == INVALID_VALUE

    @pytest.mark.parametrize("handle", [None, LEGACY_STREAM])
    def test_a_pitch_below_the_width_is_refused(self, api, upload, handle):
        dst, src = upload
        before, _ = scramble(dst, src)
        for dst_pitch, src_pitch in ((7, 8), (8, 7), (0, 8)):
            status = api.memcpy2d(dst.address, dst_pitch, src.address, src_pitch, 8, 2, Kind.DEFAULT, handle)
            assert status == INVALID_PITCH
        assert_array_equal(dst.read(), before)

    def test_an_unknown_kind_is_refused(self, api, upload):
        dst, src = upload
        before, _ = scramble(dst, src)
        assert BRICK.send(api, dst, src, 9) == INVALID_DIRECTION
        assert_array_equal(dst.read(), before)

    @each_box
    def test_what_is_no_stream_is_refused(self, api, upload, box):
        dst, src = upload
        before, _ = scramble(dst, src)
        assert box.send(api, dst, src, Kind.DEFAULT, 12345) == api.dead_stream_code(box.ndim)
        assert_array_equal(dst.read(), before)

    def test_a_runtime_failure_keeps_its_code(self, api, driver, upload):
        if driver.platform == "hip" and driver.version < (6, 4):
            pytest.skip("copies do not fail on a broken capture here")
        # The error ends both blocks, so that the spoilt stream is not lent again.
        with contextlib.suppress(DriverError), driver.stream() as stream, driver.capture(stream):
            driver.status("stream_synchronize", stream)
            status = LINE.send(api, *upload, Kind.DEFAULT, stream)
        assert status == CAPTURE_INVALIDATED

    @pytest.mark.parametrize(
        "box", [*BOXES, DENSE, PARTIAL_SLICE], ids=[*map(str, BOXES), "dense", "partial"]
    )
    def test_a_captured_copy_runs_at_each_launch(self, api, driver, pairs, stream, box):
        for dst, src in pairs:
            memories = {dst.memory, src.memory}
            if Memory.PAGEABLE in memories and driver.platform == "cuda":
                continue  # left to CUDA, which has its own rules
            if memories == {Memory.PAGEABLE} and driver.version < (5, 7):
                continue  # no such graph can be launched
            before, _ = scramble(dst, src)
            with driver.capture(stream) as graph:
                assert box.send(api, dst, src, Kind.DEFAULT, stream) == 0, (dst, src)
            assert_array_equal(dst.read(), before)
            for _ in range(2):
                expected = box.expected(*scramble(dst, src))
                graph.launch(stream)
                driver.synchronize_stream(stream)
                assert_array_equal(dst.read(), expected, f"{dst} from {src}")
            graph.destroy()

    @each_box
    def test_an_overlapping_copy_is_still_captured(self, api, driver, allocate, stream, box):
        block = allocate(Memory.DEVICE, NBYTES)
        (before,) = scramble(block)
        box = dataclasses.replace(box, dst=box.src._replace(address=box.src.address + box.extent[0] - 1))
        with driver.capture(stream) as graph:
            assert box.send(api, block, block, Kind.DEFAULT, stream) == 0
        assert_array_equal(block.read(), before)
        graph.launch(stream)
        driver.synchronize_stream(stream)
        # The runtime may read the one shared byte of each row late.
        assert (block.read() != box.expected(before, before)).sum() <= box.extent[1] * box.extent[2]
        graph.destroy()

    def test_a_blocking_call_that_would_break_a_capture_fails(self, api, driver, upload):
        if driver.platform == "hip" and driver.version < (5, 7):
            pytest.skip("here the null stream does not break a capture")
        dst, src = upload
        before, _ = scramble(dst, src)
        with (
            contextlib.suppress(DriverError),
            driver.stream(non_blocking=False) as captured,
            driver.capture(captured),
        ):
            status = LINE.send(api, dst, src, Kind.DEFAULT)
        assert status == CAPTURE_IMPLICIT
        assert_array_equal(dst.read(), before)

    def test_a_blocking_call_leaves_an_unrelated_capture_valid(self, api, driver, upload, stream):
        dst, src = upload
        expected = TILE.expected(*scramble(dst, src))
        with driver.capture(stream):
            assert TILE.send(api, dst, src, Kind.DEFAULT) == 0
        assert_array_equal(dst.read(), expected)
