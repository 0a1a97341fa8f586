"""Pins host arrays for a while."""

import contextlib
import mmap
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

from memkind._core import protocols
from memkind._core.backend import Runtime
from memkind._core.classify import locate, locate_range
from memkind._core.errors import InvalidCopyError, RuntimeCallError
from memkind._core.inflight import synchronize
from memkind._core.model import MemoryType
from memkind._core.runtimes import default_runtime

Array = TypeVar("Array")

_ALREADY_REGISTERED = 712


@dataclass
class _Registration:
    runtime: Runtime
    device: int
    start: int
    owner: object
    users: int = 0


_registrations: dict[int, _Registration] = {}  # memkind's own, by first byte
_lock = threading.RLock()


@contextlib.contextmanager
def pinned(host_array: Array) -> Iterator[Array]:
    """Registers the parts of an array that are not pinned yet, yields the array, and unregisters them.

    Leaving the block waits for memkind's copies in flight.
    """
    operand = protocols.read("host_array", host_array, False)
    if operand.bare:
        raise TypeError("host_array is an address, which has no length; wrap it in memkind.View")
    low, high = operand.extent()
    held: list[_Registration] = []
    try:
        if low < high:
            if MemoryType(locate_range(operand, low, high).type) is MemoryType.DEVICE:
                raise InvalidCopyError(f"host_array, at {low:#x}, is device memory; pass a host array")
            with _lock:
                _hold(low, high, operand.owner, held)
        yield host_array
    finally:
        try:
            synchronize()
        finally:
            with _lock:
                _let_go(held)


def _hold(low: int, high: int, owner: object, held: list[_Registration]) -> None:
    """Walks the range, sharing the registrations that are ours and filling the gaps between all."""
    runtime = default_runtime()
    while low < high:
        memory = locate(low, wake=True)
        if memory.runtime is None:
            end = min([high, *(start for start in _registrations if start > low)])
            device = runtime.current_device()
            end = _register_gap(runtime, device, low, end)
            _registrations[low] = _Registration(runtime, device, low, owner)
            start = low
        else:
            start, end = memory.base, memory.base + memory.size
        if registration := _registrations.get(start):
            registration.users += 1
            held.append(registration)
        low = end


def _register_gap(runtime: Runtime, device: int, low: int, high: int) -> int:
    """Registers from `low` up to the first of other people's registrations, and returns where that is."""
    while (tail := locate(high - 1, wake=True)).runtime is not None:
        high = tail.base
    # No call lists registrations, and looking page by page is slow, so first assume there is none inside.
    try:
        runtime.register(device, low, high - low)
        if locate(high - 1, wake=True).base == low:
            return high
        runtime.unregister(device, low)  # HIP accepts it, but then loses sight of all after the inner one
    except RuntimeCallError as error:
        if error.code != _ALREADY_REGISTERED:
            raise
    pages = (locate(address, wake=True) for address in range(low, high, mmap.PAGESIZE))
    inner = next((page.base for page in pages if page.runtime is not None), None)
    if inner is None:
        raise InvalidCopyError(
            f"host_array holds someone else's registration of less than a page, between {low:#x} and "
            f"{high:#x}; unregister that first"
        )
    return _register_gap(runtime, device, low, inner)


def _let_go(held: list[_Registration]) -> None:
    for registration in held:
        registration.users -= 1
        if not registration.users:
            del _registrations[registration.start]
            registration.runtime.unregister(registration.device, registration.start)
