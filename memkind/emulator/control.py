"""Looks into and steers the emulated machine, from inside an emulated process."""

import ctypes
import functools
import operator
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from memkind.emulator.errors import EmulatorError
from memkind.emulator.launcher import AGENT_NAME, SECOND_AGENT_NAME
from memkind.emulator.machine import Machine, from_environment

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

__all__ = [
    "Counters",
    "Failures",
    "active",
    "counters",
    "fail_allocations",
    "fail_copies",
    "held",
    "host_bytes",
    "machine",
    "pending",
    "read",
    "reset_counters",
    "write",
]

# These mirror agent/ledger.hpp.
_DEVICE_ALLOCATION, _HOST_ALLOCATION, _HOST_LOCK, _DMA_TRANSFER = 1, 2, 4, 8
_ALLOCATIONS = {
    "device": _DEVICE_ALLOCATION,
    "host": _HOST_ALLOCATION | _HOST_LOCK,
    "any": _DEVICE_ALLOCATION | _HOST_ALLOCATION | _HOST_LOCK,
}
_COUNTED = ("dma", "kernels", "bytes", "allocations", "queues", "link_bytes")
_LARGEST = 2**64 - 1


class _FailurePlan(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_uint64) for name in ("requests", "after", "count", "failed"))


@dataclass(frozen=True)
class Counters:
    """What GPUs were given to do since the start, or since `reset_counters`."""

    dma: int
    """Transfers submitted to the copy engines."""
    kernels: int
    """Kernels launched."""
    bytes: int
    """Bytes written by those of both that have run."""
    allocations: int
    """Allocations of device memory."""
    queues: int
    """Command queues created."""
    link_bytes: int
    """Bytes of host memory that were read or written, apart from the arguments of kernels."""

    @property
    def operations(self) -> int:
        return self.dma + self.kernels


class Failures:
    """What `fail_allocations` and `fail_copies` yield."""

    def __init__(self, plan: _FailurePlan) -> None:
        self._plan = plan

    @property
    def count(self) -> int:
        """How many requests have been refused."""
        return int(self._plan.failed)


@functools.cache
def _open(name: str) -> ctypes.CDLL:
    """Raises, and so caches nothing, unless `name` is loaded and is the agent."""
    agent = ctypes.CDLL(name, mode=os.RTLD_NOLOAD)
    agent.memkind_agent_copy.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint64)
    agent.memkind_agent_copy.restype = ctypes.c_bool
    agent.memkind_agent_pending.restype = ctypes.c_uint64
    agent.memkind_agent_host_bytes.restype = ctypes.c_uint64
    return agent


def _loaded(name: str) -> ctypes.CDLL | None:
    try:
        return _open(name)
    except (OSError, AttributeError):
        return None


def _first_agent() -> ctypes.CDLL:
    if agent := _loaded(AGENT_NAME):
        return agent
    raise EmulatorError("this process is not emulated. Start it with `memkind emulate RELEASE`.")


def _agents() -> Iterator[ctypes.CDLL]:
    """A second HIP runtime may bring an agent of its own."""
    yield _first_agent()
    if second := _loaded(SECOND_AGENT_NAME):
        yield second


def _unsigned(name: str, value: int) -> int:
    number = operator.index(value)
    if not 0 <= number <= _LARGEST:
        raise ValueError(f"{name}={number} is out of range; give an integer from 0 to 2**64 - 1")
    return number


def _no_memory(address: int, nbytes: int) -> ValueError:
    return ValueError(f"address={address:#x} does not have {nbytes} bytes of live memory")


def active() -> bool:
    """Whether this process is emulated."""
    return _loaded(AGENT_NAME) is not None


def machine() -> Machine:
    """The machine that this process was started on."""
    _first_agent()
    return from_environment(os.environ)


def read(address: int, nbytes: int) -> bytes:
    """The bytes at any address, device memory included. Runs no queued work and counts as nothing.

    Like `write`, it raises ValueError if the range is not live memory.
    """
    address, nbytes = _unsigned("address", address), _unsigned("nbytes", nbytes)
    buffer = (ctypes.c_char * nbytes)()
    if not any(agent.memkind_agent_copy(buffer, address, nbytes) for agent in _agents()):
        raise _no_memory(address, nbytes)
    return buffer.raw


def write(address: int, data: "ReadableBuffer") -> None:
    """Stores `data` at any address, device memory included. Runs no queued work and counts as nothing."""
    address, content = _unsigned("address", address), memoryview(data).tobytes()
    if not any(agent.memkind_agent_copy(address, content, len(content)) for agent in _agents()):
        raise _no_memory(address, len(content))


@contextmanager
def held() -> Iterator[None]:
    """Queued work runs only when something waits for it, so a missing wait fails every time.

    The rest runs when the outermost block ends. HIP's own waits count: it waits when it stages pageable
    memory, and when a queue's 4096 slots are full.
    """
    with ExitStack() as stack:
        for agent in _agents():
            agent.memkind_agent_begin_hold()
            stack.callback(agent.memkind_agent_end_hold)
        yield


def pending() -> int:
    """How many transfers and kernels are queued and have not run."""
    return sum(agent.memkind_agent_pending() for agent in _agents())


def counters(gpu: int | None = None) -> Counters:
    """The counters of `machine().gpus[gpu]`, or their sum over all GPUs."""
    gpus = range(len(machine().gpus))
    if gpu is not None and gpu not in gpus:
        raise ValueError(f"gpu={gpu!r} does not exist; the machine has {len(gpus)}, numbered from 0")
    totals = (ctypes.c_uint64 * len(_COUNTED))()
    for agent in _agents():
        for index in gpus if gpu is None else [operator.index(gpu)]:
            agent.memkind_agent_add_counters(index, totals)
    return Counters(**dict(zip(_COUNTED, totals, strict=True)))


def reset_counters() -> None:
    for agent in _agents():
        agent.memkind_agent_reset_counters()


def host_bytes() -> int:
    """Host memory that is pinned now, by allocation or by locking. The runtime's own is included.

    HIP may unpin memory a little after it is asked to, and 5.2 never unpins what a graph has copied.
    With `Machine.svm`, registering memory pins nothing.
    """
    return sum(agent.memkind_agent_host_bytes() for agent in _agents())


@contextmanager
def _failing(requests: int, after: int, count: int | None) -> Iterator[Failures]:
    plan = _FailurePlan(
        requests, _unsigned("after", after), _LARGEST if count is None else _unsigned("count", count)
    )
    with ExitStack() as stack:
        for agent in _agents():
            agent.memkind_agent_add_failure_plan(ctypes.byref(plan))
            stack.callback(agent.memkind_agent_remove_failure_plan, ctypes.byref(plan))
        yield Failures(plan)


def fail_allocations(
    memory: Literal["any", "device", "host"] = "any", *, after: int = 0, count: int | None = None
) -> AbstractContextManager[Failures]:
    """Inside the block, `after` allocations succeed, then `count` (by default, all) run out of memory.

    Locking host memory counts as a host allocation.
    """
    if memory not in _ALLOCATIONS:
        raise ValueError(f"memory={memory!r} is unknown; give one of {', '.join(map(repr, _ALLOCATIONS))}")
    return _failing(_ALLOCATIONS[memory], after, count)


def fail_copies(*, after: int = 0, count: int | None = None) -> AbstractContextManager[Failures]:
    """Inside the block, the copy engines accept `after` transfers, then refuse `count` (by default, all).

    Kernels cannot be refused. HIP returns success all the same, and either copies another way or loses the
    data. In `hipMemcpy` and `hipMemcpyAsync`, 5.2 loses everything, and 5.7 to 6.3 lose copies of up to
    1 MiB of pageable memory. 6.4 and 7.2 lose nothing, nor does `hipMemcpy2D` of rows with gaps.
    """
    return _failing(_DMA_TRANSFER, after, count)
