"""Witnesses that need more than a copy's geometry. Each returns what went wrong, or lets `check` raise it."""

import contextlib
import ctypes
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from memkind import MemoryType
from memkind._driver import Block, Driver, DriverError, Memory, hsa
from memkind._quirks import Symptom
from memkind.fuzz.cases import Copy, Mode, Operand

Problem = tuple[Symptom, str] | None

_NBYTES, _LEGACY_STREAM, _NO_STREAM, _NO_SUCH_GPU = 64, 1, 4096, 9999
_UPLOAD = Copy(Operand(Memory.DEVICE, _NBYTES, 0, (1,)), Operand(Memory.PINNED, _NBYTES, 0, (1,)), (8,))
_QUEUED_UPLOAD = replace(_UPLOAD, mode=Mode.STREAM)


class Bench(NamedTuple):
    driver: Driver
    check: Callable[[Copy, Callable[[Any], object]], None]
    copy: Callable[[Any], object]
    classify: Callable[[int], tuple[str, int | None]]


def _query(bench: Bench, memory: Memory) -> tuple[int, int]:
    """The type's number and the pending error. The driver's own `classify` would correct both."""
    attributes = (ctypes.c_int * 8)()
    with bench.driver.allocate(memory, _NBYTES) as block:
        if bench.classify == bench.driver.classify:
            bench.driver.status("pointer_attributes", attributes, block.address)
        else:
            attributes[0] = MemoryType[bench.classify(block.address)[0].upper()].value
        return attributes[0], bench.driver.clear_error()


def number_device_memory(bench: Bench) -> Problem:
    number, _ = _query(bench, Memory.DEVICE)
    is_right = number == MemoryType.DEVICE.value
    return None if is_right else (Symptom.MISCLASSIFICATION, f"device memory has the type number {number}")


def query_pageable(bench: Bench) -> Problem:
    _, status = _query(bench, Memory.PAGEABLE)
    return (Symptom.SIDE_EFFECT, f"a query of pageable memory left error {status}") if status else None


def pending_error(bench: Bench) -> Problem:
    kept = []

    def copy(call: Any) -> None:
        status = bench.driver.status("set_device", _NO_SUCH_GPU)
        bench.copy(call)
        kept.append(bench.driver.clear_error() == status)

    bench.check(_UPLOAD, bench.copy)  # a subject's first call may make queries that fail
    bench.check(_UPLOAD, copy)
    return None if all(kept) else (Symptom.SIDE_EFFECT, "a copy erased the pending error")


def legacy_stream(bench: Bench) -> Problem:
    def copy(call: Any) -> None:
        bench.copy(replace(call, stream=_LEGACY_STREAM))
        bench.driver.synchronize_stream(0)

    bench.check(_QUEUED_UPLOAD, copy)
    return None


def false_stream(bench: Bench) -> Problem:
    """The copy is made again on a true stream, which shows that the refusal did no harm."""
    accepted = []

    def copy(call: Any) -> None:
        with contextlib.suppress(DriverError, ValueError):
            accepted.append(bench.copy(replace(call, stream=_NO_STREAM)))
        bench.copy(call)

    bench.check(_QUEUED_UPLOAD, copy)
    return (Symptom.MISSED_REFUSAL, "a handle that is no stream was accepted") if accepted else None


def copy_beside_capture(bench: Bench) -> Problem:
    """HIP may refuse the copy, as CUDA does, but the capture must survive."""
    errors = []

    def copy(call: Any) -> None:
        try:
            with bench.driver.stream() as other, bench.driver.capture(other) as graph:
                bench.driver.memset_async(call.dst, 0, 1, other)
                with contextlib.suppress(DriverError):
                    bench.copy(call)
            graph.destroy()
        except DriverError as error:
            errors.append(error)
        bench.copy(call)

    bench.check(_UPLOAD, copy)
    return (Symptom.SIDE_EFFECT, f"a copy broke another stream's capture: {errors[0]}") if errors else None


def upload_to_virtual_memory(bench: Bench) -> Problem:
    """The fuzzer's own cases leave out virtual memory where it is known to be broken."""
    if bench.driver.version < (6, 1):
        raise NotImplementedError("virtual memory, which HIP cannot map before 6.1")

    def copy(call: Any) -> None:
        with bench.driver.allocate(Memory.VMM, _NBYTES) as block:
            block.write(call.dst_block.read())
            bench.copy(replace(call, dst=block.address))
            call.dst_block.write(block.read())

    bench.check(_UPLOAD, copy)
    return None


@contextlib.contextmanager
def _hsa_memory(driver: Driver, device: int = 0) -> Iterator[Block]:
    block = Block(driver, Memory.DEVICE, _NBYTES, device)
    block.address = hsa.allocate(driver.lib, _NBYTES, device)
    try:
        yield block
    finally:
        hsa.free(driver.lib, block.address)


def download_from_hsa(bench: Bench) -> Problem:
    def copy(call: Any) -> None:
        block.write(call.src_block.read())
        bench.copy(replace(call, src=block.address))

    with _hsa_memory(bench.driver) as block:
        for memory in (Memory.PAGEABLE, Memory.PINNED):
            bench.check(replace(_UPLOAD, dst=replace(_UPLOAD.dst, memory=memory), src=_UPLOAD.dst), copy)
    return None


def classify_hsa(bench: Bench) -> Problem:
    with _hsa_memory(bench.driver) as block:
        name, _ = bench.classify(block.address)
    return None if name == "device" else (Symptom.MISCLASSIFICATION, f"HSA's device memory is called {name}")


def tell_partitions_apart(bench: Bench) -> Problem:
    """memkind goes by the PCI address to name the GPU of memory that HSA describes."""
    driver = bench.driver
    if bench.classify == driver.classify:
        is_right = len(set(driver.bus_ids())) == driver.device_count
    else:
        with driver.allocate(Memory.DEVICE, _NBYTES) as first, _hsa_memory(driver, 1) as second:
            is_right = [bench.classify(block.address)[1] for block in (first, second)] == [0, 1]
    return None if is_right else (Symptom.MISCLASSIFICATION, "two partitions are taken for one GPU")


SCENARIOS = {
    function.__name__: function
    for function in (number_device_memory, query_pageable, pending_error, legacy_stream, false_stream,
                     copy_beside_capture, upload_to_virtual_memory, download_from_hsa, classify_hsa,
                     tell_partitions_apart)
}  # fmt: skip
