"""Interleaves every public call with threads, interrupts, collections, forks, resets and failed allocations.

    memkind emulate 6.0.2 tests/programs/stateful.py [SECONDS [THREADS]]

With no time it makes one short, seeded run. It has a process to itself, since a reset frees all memory.
"""

import contextlib
import gc
import itertools
import os
import queue
import signal
import sys
import sysconfig
import threading
import time
from pathlib import Path

import numpy as np
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

sys.path.insert(0, str(Path(__file__).parents[1]))

from interruptions import interrupting, raise_interrupt
from mirrors import Mirror, copy_both, copy_tile
from pinning import settled_host_bytes
from resets import reset
from routes import FORCED, tuned

import memkind
from memkind import MemoryType
from memkind._driver import Kind, Memory, open_driver
from memkind.emulator import control

NBYTES = 16384
MEMORIES = [Memory.PAGEABLE, Memory.PAGEABLE, Memory.PINNED, Memory.MANAGED, Memory.DEVICE, Memory.DEVICE]
PARTS = {  # (dst, src) within blocks of 128 by 128 bytes
    "linear": lambda dst, src: (dst.ravel()[7:9000], src.ravel()[300:9293]),
    "tile": lambda dst, src: (dst[3:99, 5:37], src[9:105, 20:52]),
    "odd pitch": lambda dst, src: (dst.ravel()[:12700].reshape(100, 127)[:, :9], src[:100, 3:12]),
    "transposed": lambda dst, src: (dst[:64, :96], src[:96, 32:96].T),
    "box": lambda dst, src: (
        dst.reshape(8, 16, 128)[1:, 2:9, :50],
        src.reshape(8, 16, 128)[::-1][1:, :7, 8:58],
    ),
}
PINNED_PARTS = [slice(None), slice(0, 5000), slice(4000, 12000)]
BLOCK_BYTES = 8 << 20  # at least, so that a leaked block stands out from what the runtime pins for itself
BUDGETS = [0, 8 * BLOCK_BYTES, 16 * BLOCK_BYTES]
SECONDS, THREADS = map(int, [*sys.argv[1:], *["0", "3"][len(sys.argv) - 1 :]])  # the main thread included

driver = open_driver()
blocks = st.integers(0, len(MEMORIES) - 1)
copies = st.fixed_dictionaries(
    {"dst": blocks, "src": blocks, "part": st.sampled_from(list(PARTS)), "blocking": st.booleans()}
)


class World:
    """The GPUs' memory and streams, which last until a reset."""

    def __init__(self):
        last = driver.device_count - 1
        self.mirrors = [
            Mirror(driver.allocate(memory, NBYTES, last * (index % 2)))
            for index, memory in enumerate(MEMORIES)
        ]
        self.private = [Mirror(driver.allocate(Memory.DEVICE, NBYTES)) for _ in range(THREADS)]
        self.streams = [0, *(driver._new_stream(0, non_blocking=True) for _ in range(3))]
        self.constant = Mirror(driver.allocate(Memory.PAGEABLE, NBYTES))  # every thread reads it
        # The runtime makes its own first allocations, which it may not survive the failure of.
        for stream, dst, src in itertools.product(self.streams, self.mirrors[2:], self.mirrors[2:]):
            copy_tile(dst, src, offset=8 * (dst is src), stream=stream)


class Garbage:
    """Its finalizer runs wherever the next collection falls."""

    def __init__(self, action):
        self.cycle, self.action = self, action

    def __del__(self):
        self.action()


class Machine(RuleBasedStateMachine):
    world = World()
    pinned_bytes = control.host_bytes() if driver.emulated else 0
    memory_may_fail = False

    def __init__(self):
        super().__init__()
        self.tuning, self.pins, self.threads, self.failures = contextlib.ExitStack(), [], [], []
        self.last_stream, self.stopping = None, threading.Event()
        self.handles = queue.SimpleQueue()
        self.handles.put(memkind.copy(bytearray(), b"", blocking=False))
        self.tuning.enter_context(tuned(staging_bytes=BUDGETS[-1], threads=2))

    def sides(self, dst, src, part):
        dst, src = self.world.mirrors[dst], self.world.mirrors[src]
        dst_part, src_part = PARTS[part](*(side.expected.reshape(128, 128) for side in (dst, src)))
        return dst, dst_part, src, src_part

    def stream(self, number):
        """Work on two streams is not ordered, so the model waits in between."""
        if number != self.last_stream:
            memkind.synchronize()
        self.last_stream = number
        return self.world.streams[number]

    def meddle(self):
        """What a signal handler or a finalizer does, wherever it has landed."""
        with self.noting_failures():
            with memkind.pinned(self.world.constant.block.array()[100:]):
                copy_tile(self.world.private[-1], self.world.constant, stream=self.world.streams[3])
            memkind.release_staging()

    @contextlib.contextmanager
    def noting_failures(self):
        try:
            yield
        except memkind.RuntimeCallError as error:
            if error.code not in (1, 2) or not self.memory_may_fail:  # as the releases say "no memory"
                self.failures.append(error)
        except Exception as error:
            self.failures.append(error)

    @rule(copy=copies, stream=st.integers(0, 1))
    def copy(self, copy, stream):
        sides, stream = self.sides(copy["dst"], copy["src"], copy["part"]), self.stream(stream)
        views = sides[0].view(sides[1]), sides[2].view(sides[3])
        assert memkind.plan(*views, stream=stream).kind is memkind.resolve_kind(*views)
        copy_both(*sides, stream=stream, blocking=copy["blocking"])

    @rule(dst=blocks, src=blocks, depth=st.integers(0, 3), blocking=st.booleans())
    def copy_by_geometry(self, dst, src, depth, blocking):
        dst, src = self.world.mirrors[dst], self.world.mirrors[src]
        whole = [side.view(side.expected) for side in (dst, src)]
        options = {"width": 24, "height": 8, "dst_pitch": 40, "src_pitch": 40, "dst_offset": 12}
        options |= {"stream": self.stream(0), "blocking": blocking}
        memkind.copy3d(*whole, depth=depth, **options) if depth else memkind.copy2d(*whole, **options)
        dst.tile(8 * max(depth, 1), 24, 40, 12)[...] = src.tile(8 * max(depth, 1), 24, 40).copy()

    @rule(copy=copies)
    def copy_with_a_handler(self, copy):
        with interrupting(self.stream(1), self.meddle) as stream:
            copy_both(*self.sides(copy["dst"], copy["src"], copy["part"]), stream=stream)

    @rule(copy=copies, microseconds=st.none() | st.integers(1, 300))
    def copy_interrupted(self, copy, microseconds):
        """At the copy's first check, or on a timer. Only the destination region is then unspecified."""
        gc.collect()
        dst, dst_part, src, src_part = self.sides(copy["dst"], copy["src"], copy["part"])
        views, handle = (dst.view(dst_part), src.view(src_part)), self.stream(1)
        with interrupting(handle, raise_interrupt) as stream, contextlib.suppress(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, (microseconds or 0) * 1e-6)
            for _ in range(200):  # Python drops an interrupt that lands in a finalizer
                with memkind.pinned(self.world.constant.block.array()[:3000]):
                    memkind.copy(*views, stream=handle if microseconds else stream, blocking=copy["blocking"])
                memkind.release_staging()
            signal.setitimer(signal.ITIMER_REAL, 0)
        self.forget_region(dst, dst_part)

    def forget_region(self, dst, part):
        memkind.synchronize()
        part[...] = np.ndarray(
            part.shape, np.uint8, dst.block.read(), dst.view(part).address - dst.address, part.strides
        )

    @precondition(lambda _: driver.emulated)
    @rule(copy=copies, memory=st.sampled_from(["any", "host", "device"]), after=st.integers(0, 3))
    def copy_without_memory(self, copy, memory, after):
        sides, stream = self.sides(copy["dst"], copy["src"], copy["part"]), self.stream(1)
        memkind.configure(staging_bytes=4 * BUDGETS[-1])  # over the budget, a copy never learns of the lack
        memkind.release_staging()
        self.memory_may_fail = True  # for other threads, and for `pinned`
        try:
            with control.fail_allocations(memory, after=after):
                copy_both(*sides, stream=stream, blocking=copy["blocking"])
        except memkind.RuntimeCallError:
            assert driver.version[:2] == (6, 3)  # Quirk.UPLOAD_WITHOUT_MEMORY_ABORTS

    @rule(block=st.integers(0, 2), part=st.sampled_from(PINNED_PARTS))
    def pin(self, block, part):
        array = [*self.world.mirrors[:2], self.world.constant][block].block.array()[part]
        self.pins.append(memkind.pinned(array))
        self.pins[-1].__enter__()
        assert memkind.classify(array).type is memkind.classify(array[-1:]).type is MemoryType.PINNED
        assert memkind.device_address(array[:1])

    @precondition(lambda self: self.pins)
    @rule(which=st.integers(0, 9), dropped=st.booleans())
    def unpin(self, which, dropped):
        block = self.pins.pop(which % len(self.pins))
        if not dropped:
            block.__exit__(None, None, None)

    @rule(route=st.sampled_from(list(FORCED)))
    def force_a_route(self, route):
        self.tuning.enter_context(tuned(**FORCED[route] | {"most_chunk_bytes": 2 * BLOCK_BYTES}))

    @rule(threads=st.integers(1, 3), budget=st.sampled_from(BUDGETS))
    def configure(self, threads, budget):
        memkind.configure(threads=threads, staging_bytes=budget)

    @rule(threshold=st.integers(1, 50))
    def leave_garbage(self, threshold):
        gc.collect(0)
        gc.set_threshold(threshold)
        Garbage(self.meddle)

    @precondition(lambda self: len(self.threads) < THREADS - 1)
    @rule(pins=st.booleans(), is_alone=st.booleans())
    def start_threads(self, pins, is_alone):
        for number in range(len(self.threads), len(self.threads) + 1 if is_alone else THREADS - 1):
            self.threads.append(threading.Thread(target=self.work, args=(number, pins), daemon=True))
            self.threads[-1].start()

    def work(self, number, pins):
        """Each thread waits for, and drops, the handles that others have made."""
        device, constant, stream = self.world.private[number], self.world.constant, self.world.streams[2]
        views = [side.view(side.tile(64, 24, 40, 12)) for side in (device, constant)]
        options = {"dst_index": [9, 2, 40], "src_index": [9, 2, 40], "stream": stream}
        for turn in itertools.takewhile(lambda _: not self.stopping.is_set(), itertools.count()):
            block = memkind.pinned(constant.block.array()[turn % 3 :]) if pins else contextlib.nullcontext()
            with self.noting_failures(), block:
                copy_tile(device, constant, rows=64, stream=stream, blocking=turn % 2)
                self.handles.put(memkind.copy_blocks(*views, **options, blocking=False))
                self.handles.get().wait()
                if turn % 16 == 0:
                    memkind.release_staging()

    def stop_threads(self):
        self.stopping.set()
        while self.threads:
            self.threads.pop().join()
        self.stopping.clear()
        gc.set_threshold(700)
        gc.collect()

    @precondition(lambda _: driver.emulated)
    @rule()
    def fork(self):
        gc.disable()  # or the child would run finalizers that use the parent's GPU
        if not (child := os.fork()):
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(20)
            dst = np.zeros(NBYTES, np.uint8)
            memkind.copy(dst, self.world.constant.block.array(), stream=0)
            self.pins.clear()
            memkind.synchronize()
            memkind.release_staging()
            os._exit(not np.array_equal(dst, self.world.constant.expected))
        gc.enable()
        assert os.waitpid(child, 0)[1] == 0

    @rule(copy=copies)
    def reset(self, copy):
        """With staging memory kept, a copy in flight and, where the runtime survives it, arrays pinned."""
        self.stop_threads()
        if driver.platform == "hip" and driver.device_count == 1:  # Quirk.RESET_FREES_TWICE
            self.pins.clear()
        self.check()
        self.copy(copy | {"blocking": False}, 1)
        driver.synchronize()
        old, self.last_stream = self.world, None
        for mirror in old.mirrors[2:4]:
            mirror.block.free()
        reset(driver)
        Machine.world = World()
        if driver.emulated and driver.device_count == 1:  # the reset took the blocks, or leaked them
            Machine.pinned_bytes = settled_host_bytes()
        self.world.mirrors[:2], self.world.constant = old.mirrors[:2], old.constant

    @rule()
    def check(self):
        memkind.synchronize()
        assert not self.failures
        assert memkind.runtime().device_count == driver.device_count
        assert [mirror.is_right() for mirror in self.world.mirrors] == [True] * len(MEMORIES)

    def teardown(self):
        self.stop_threads()
        self.pins.clear()
        self.check()
        self.tuning.close()
        assert all(mirror.is_right() for mirror in self.world.private)
        for mirror in (*self.world.mirrors[:2], self.world.constant):
            types = {memkind.classify(mirror.address + offset).type for offset in range(0, NBYTES, 500)}
            assert types == {MemoryType.PAGEABLE}
        if driver.emulated:
            self.check_that_no_block_stays_pinned()

    def check_that_no_block_stays_pinned(self):
        """HIP unpins memory only once each stream that used it has moved on, so they are made to."""
        spare, limit = self.world.private[0].address + NBYTES // 2, self.pinned_bytes + BLOCK_BYTES
        for _ in range(100):
            if settled_host_bytes() < limit:
                break
            for stream in self.world.streams:
                driver.memcpy(spare, spare, 64, Kind.DEVICE_TO_DEVICE, stream)
            driver.synchronize()
        Machine.pinned_bytes = control.host_bytes()
        assert self.pinned_bytes < limit


def _ignore_dropped_interrupts(unraisable):
    """Any other error in a finalizer, memkind's included, fails the run."""
    if unraisable.exc_type is not KeyboardInterrupt:
        sys.__unraisablehook__(unraisable)
        os._exit(1)


def main():
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    sys.unraisablehook = _ignore_dropped_interrupts
    sys.setswitchinterval(1e-5)
    options = settings(
        max_examples=12,
        stateful_step_count=40,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    stop = time.monotonic() + SECONDS
    for number in itertools.count():
        run_state_machine_as_test(seed(number)(lambda: Machine()), settings=options)
        if time.monotonic() >= stop:
            break
    assert not (sysconfig.get_config_var("Py_GIL_DISABLED") and sys._is_gil_enabled())
    print(f"{number + 1} runs held")


if __name__ == "__main__":
    main()
