"""The handle of an asynchronous copy, and what leaving a `pinned` block waits for."""

import contextlib
import ctypes
import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import memkind
from memkind import UncapturableError
from memkind._driver import Memory


@pytest.fixture
def gate(driver):
    """Stops a stream at this point, until the function that it returns is called or the test ends."""
    libc, opens = ctypes.CDLL(None), []

    def gate(stream):
        semaphore = ctypes.create_string_buffer(64)
        libc.sem_init(semaphore, 0, 0)
        opens.append(lambda: libc.sem_post(semaphore))
        if driver.platform == "cuda":
            driver.call("launch_host_function", stream, libc.sem_wait, semaphore)
        else:
            callback = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3)(lambda *_: libc.sem_wait(semaphore))
            opens[-1].keeps = callback
            driver.lib.hipStreamAddCallback(ctypes.c_void_p(stream), callback, None, 0)
        return opens[-1]

    yield gate
    for each in opens:
        each()
    driver.synchronize()


@pytest.fixture
def download(mirror):
    """Starts a copy, and returns its Pending with a function that says whether its bytes have arrived."""
    src = mirror(Memory.DEVICE)
    spare = [mirror(Memory.PINNED).block.array() for _ in range(3)]

    def download(stream, dst=None):
        dst = spare.pop() if dst is None else dst
        pending = memkind.copy(dst, src.address, nbytes=dst.nbytes, stream=stream, blocking=False)
        return pending, lambda: np.array_equal(dst, src.expected)

    return download


def test_it_waits_for_its_own_copy_only(stream, download, gate):
    open_first = gate(stream)
    first, first_arrived = download(stream)
    open_second = gate(stream)
    second, second_arrived = download(stream)
    assert not first.done()
    open_first()
    assert first.wait() is None
    assert (first.done(), first_arrived(), second.done(), second_arrived()) == (True, True, False, False)
    for timeout in (0, 0.01):
        with pytest.raises(TimeoutError):
            second.wait(timeout)
    open_second()
    second.wait(timeout=float("inf"))
    assert second_arrived()


def test_other_threads_run_and_may_wait_too(stream, download, gate):
    open_gate = gate(stream)
    pending, arrived = download(stream)
    with ThreadPoolExecutor(2) as threads:
        waiters = [threads.submit(lambda: pending.wait(60) or arrived()) for _ in range(2)]
        threading.Timer(0.02, open_gate).start()
        pending.wait(60)
    assert [waiter.result() for waiter in waiters] == [True, True]


def test_it_outlives_its_stream(driver, download):
    if driver.platform == "hip" and driver.version < (5, 3):
        pytest.skip("hipStreamDestroy hangs")
    stream = driver.create("stream_create", 1)
    with driver.delay(stream):
        pending, arrived = download(stream)
        destroy = driver.lib["hipStreamDestroy" if driver.platform == "hip" else "cuStreamDestroy_v2"]
        assert destroy(ctypes.c_void_p(stream)) == 0
        pending.wait()
        assert pending.done()
        assert arrived()


def test_it_keeps_no_operand_and_dropping_it_frees_none(mirror, stream, download, gate):
    open_gate = gate(stream)
    arrays = [mirror(Memory.PINNED).block.array()[:] for _ in range(2)]
    alive = list(map(weakref.ref, arrays))
    download(stream, arrays.pop(0))
    pending = download(stream, arrays.pop())[0]
    gc.collect()
    assert all(array() is not None for array in alive)
    open_gate()
    pending.wait()
    assert all(array() is None for array in alive)


def copy_one(dst, src, **options):
    return memkind.copy_many([dst], [src], **options)


@pytest.mark.parametrize("copy", [memkind.copy_blocks, copy_one])
def test_a_batch_keeps_both_operands(mirror, stream, gate, copy):
    owners = [np.empty(0), np.empty(0)]
    alive = list(map(weakref.ref, owners))
    views = [memkind.View(mirror(Memory.DEVICE).address, (8,), None, 1, owner=owner) for owner in owners]
    open_gate = gate(stream)
    pending = copy(*views, stream=stream, blocking=False)
    del owners, views
    assert [array() is None for array in alive] == [False, False]
    open_gate()
    pending.wait()
    assert [array() is None for array in alive] == [True, True]


def test_one_covers_every_stream_of_a_batch(driver, mirror, gate):
    far, host = mirror(Memory.DEVICE, device=1), mirror(Memory.PINNED)
    near = mirror(Memory.DEVICE)
    with driver.on_device(1):
        open_gate = gate(0)
    tables = [host.address, host.address + 8], [far.address, near.address]
    pending = memkind.copy_many(*tables, nbytes=8, blocking=False)
    with pytest.raises(TimeoutError):
        pending.wait(0.05)
    open_gate()
    pending.wait()
    host.expected[:16] = [*far.expected[:8], *near.expected[:8]]
    assert host.is_right()


def test_a_captured_copy_has_no_end(driver, stream, download):
    with driver.capture(stream) as graph:
        pending, _ = download(stream)
        with pytest.raises(UncapturableError, match="was captured"):
            pending.done()
    with pytest.raises(UncapturableError, match="was captured"):
        pending.wait()
    graph.destroy()


def test_asking_leaves_a_later_capture_valid(driver, stream, download):
    pending, arrived = download(stream)
    with driver.capture(stream) as graph:
        download(stream)
        pending.wait()
    assert arrived()
    graph.destroy()


@pytest.mark.parametrize("same_stream", [True, False])
def test_leaving_a_pinned_block_waits_for_its_own_copies_only(driver, stream, download, gate, same_stream):
    """The outer block spares the inner one the runtime's own wait in unregistering."""
    with contextlib.ExitStack() as stack:
        own = stack.enter_context(memkind.pinned(np.zeros(4096, np.uint8)))
        other = stream if same_stream else stack.enter_context(driver.stream())
        with memkind.pinned(own):
            open_own = gate(stream)
            arrived = download(stream, own)[1]
            open_other = gate(other)
            other_arrived = download(other)[1]
            threading.Timer(0.02, open_own).start()
            (rescue := threading.Timer(3, open_other)).start()
        rescue.cancel()
        seen = arrived(), other_arrived()
        open_other()
    assert seen == (True, False)
