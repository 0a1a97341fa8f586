"""Staging memory: pinned blocks on the host and scratch blocks on GPUs, made on first use and kept."""

import contextlib
import mmap
import os
import threading
from collections import defaultdict

import numpy as np

from memkind._core import tuning
from memkind._core.backend import Runtime
from memkind._core.classify import locate
from memkind._core.errors import RuntimeCallError

_settings = tuning.current()

_Shelf = tuple[Runtime, int, bool]  # whose blocks, made under which GPU, and whether on the host


class Buffer:
    """Memory for one copy at a time. This plain kind is pageable, and is not kept."""

    def __init__(self, nbytes: int) -> None:
        self._array = np.empty(nbytes, np.uint8)
        self.address: int = self._array.ctypes.data
        self.memory = locate(self.address, wake=False)

    def give_back(self) -> None:
        """Call only when no runtime uses the buffer any more."""


class _Block(Buffer):
    def __init__(self, runtime: Runtime, device: int, nbytes: int, on_host: bool) -> None:
        self._runtime, self._device = runtime, device
        self._shelf = _pool.shelves[runtime, device, on_host]
        self._pool, self._generation = _pool, _pool.generation
        self._mapping = None
        if on_host:  # registered rather than allocated by the runtime: Quirk.PINNED_FREE_RACES
            self._mapping = mmap.mmap(-1, nbytes, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
            for advice in (mmap.MADV_HUGEPAGE, mmap.MADV_DONTFORK):
                with contextlib.suppress(OSError):
                    self._mapping.madvise(advice)
            self.address = np.frombuffer(self._mapping, np.uint8).ctypes.data
            runtime.register(device, self.address, nbytes)
        else:
            self.address = runtime.allocate(device, nbytes)
        self.memory = locate(self.address, wake=True)

    def give_back(self) -> None:
        with self._pool.lock:
            if self._generation == self._pool.generation:
                self._shelf.append(self)
                return
        self.free()

    def free(self) -> None:
        if self._mapping is None:
            self._runtime.deallocate(self._device, self.address)
            return
        self._runtime.unregister(self._device, self.address)
        self._pool.reserve(-len(self._mapping))
        self._mapping.close()


class _Pool:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.shelves: defaultdict[_Shelf, list[_Block]] = defaultdict(list)
        self.pinned_bytes = 0
        self.generation = 0  # blocks of an earlier one are freed when they come back

    def take(self, shelf: _Shelf) -> _Block | None:
        try:
            return self.shelves[shelf].pop()
        except IndexError:
            return None

    def reserve(self, nbytes: int) -> bool:
        with self.lock:
            fits = nbytes < 0 or self.pinned_bytes + nbytes <= _settings.staging_bytes
            self.pinned_bytes += nbytes if fits else 0
            return fits


_pool = _Pool()
_inherited: list[_Pool] = []


def host_buffer(runtime: Runtime, device: int, nbytes: int, secluded: bool) -> Buffer:
    """A pinned block if there is or can be one, else pageable memory, which is slower but as right.

    GPUs share their pinned blocks, except for `secluded` memory.
    """
    size = _settings.block_bytes()
    if nbytes <= size:
        if block := _pool.take((runtime, device, True)):
            return block
        for maker in range(0 if secluded else runtime.device_count):
            if block := _pool.take((runtime, maker, True)):
                return block
        if _pool.reserve(size):
            try:
                return _Block(runtime, device, size, on_host=True)
            except (RuntimeCallError, OSError):
                _pool.reserve(-size)
    return Buffer(nbytes)


def device_buffer(runtime: Runtime, device: int, nbytes: int) -> Buffer | None:
    size = _settings.block_bytes()
    if nbytes <= size:
        if block := _pool.take((runtime, device, False)):
            return block
        with contextlib.suppress(RuntimeCallError):
            return _Block(runtime, device, size, on_host=False)
    return None


def release() -> None:
    """Frees the idle blocks now, and those in use when their copy ends."""
    with _pool.lock:
        _pool.generation += 1
        shelves, _pool.shelves = _pool.shelves, defaultdict(list)
    for shelf in list(shelves.values()):
        while shelf:
            shelf.pop().free()


def _after_fork() -> None:
    """The parent's blocks are not mapped here, and unmapping them could hit a later allocation."""
    global _pool
    _inherited.append(_pool)
    _pool = _Pool()


os.register_at_fork(after_in_child=_after_fork)
