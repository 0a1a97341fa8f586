"""Has memkind make a native call's copy, waiting wherever the native call would."""

import numpy as np

import memkind
from memkind import InvalidCopyError, MemcpyKind, MemoryType
from memkind._core.classify import locate, locate_range
from memkind._core.errors import UncapturableError
from memkind._core.model import LARGEST
from memkind._core.operand import bare_address
from memkind.compat._calls import DEFAULT_KIND, NULL_STREAM, PER_THREAD_STREAM, Call

_DEVICE = MemoryType.DEVICE.value
_SCRATCH = np.zeros(1, np.uint8), np.zeros(1, np.uint8)


class DeadStreamError(InvalidCopyError):
    """The call's stream is no live stream."""


def check_buffers(call: Call) -> None:
    """Refuses null, and a copy that leaves the address space or a Python buffer whose end is known."""
    for name, side in (("dst", call.dst), ("src", call.src)):
        stop = call.stop(side)
        if side.address <= 0 or stop > LARGEST:
            raise InvalidCopyError(f"{name} is null or leaves the address space; check it, and the sizes")
        if side.end is not None and stop > side.end:
            raise InvalidCopyError(
                f"{name} has {side.end - side.address} bytes left in its buffer, but the copy covers "
                f"{stop - side.address}; reduce the sizes or pitches"
            )


def check_allocations(call: Call) -> None:
    """The bounds check that memkind makes of every copy of its own."""
    for name, side in (("dst", call.dst), ("src", call.src)):
        locate_range(bare_address(name, side.address, None), side.address, call.stop(side))


def perform(call: Call) -> None:
    """Copies, or raises as memkind does. The call is valid in form, and has passed `check_buffers`."""
    stream = call.stream or NULL_STREAM
    dst, src = locate(call.dst.address, False), locate(call.src.address, False)
    # Asynchronous calls also wait between two host sides, be they so in fact or only by their label.
    waits = call.blocking or call.kind == MemcpyKind.HOST_TO_HOST or dst.type != _DEVICE != src.type
    # A native call means the current GPU's default stream, and memkind the owner's: so honour both.
    if stream <= PER_THREAD_STREAM:
        for memory in (dst, src):
            if memory.type == _DEVICE and memory.runtime and memory.device != memory.runtime.current_device():
                wait_for(stream)
                waits = True
    try:
        _copy(call, stream, waits)
    except UncapturableError:
        if call.stream is None or not waits:
            raise
        _copy(call, stream, blocking=False)  # under capture, no call that takes a stream waits
    except InvalidCopyError as error:
        check_allocations(call)
        raise DeadStreamError(*error.args) from None


def native_kind(call: Call) -> int:
    """The kind for a call that is left to the runtime: the resolved one, unless that would do worse."""
    kind = memkind.resolve_kind(call.dst.address, call.src.address)
    if kind is MemcpyKind.DEVICE_TO_DEVICE:
        return call.kind  # no label misplaces device memory, and this one would stop the call waiting
    if kind is MemcpyKind.HOST_TO_HOST and call.ndim == 1:
        return DEFAULT_KIND  # Quirk.CAPTURED_HOST_LINEAR; in 1D, the default kind is safe
    return kind


def loses_pitches(call: Call) -> bool:
    """Whether a graph would run the call as one flat copy: Quirk.CAPTURED_PAGEABLE_WRONG."""
    types = {memkind.classify(side.address).type for side in (call.dst, call.src)}
    return call.ndim > 1 and call.stream is not None and types == {MemoryType.PAGEABLE}


def wait_for(stream: int) -> None:
    """Waits for a stream; a default one is the current GPU's. Raises UncapturableError if it is captured.

    It does so by a copy on the host, which unlike the runtime's own wait leaves every capture valid.
    """
    memkind.copy(*_SCRATCH, stream=stream)


def _copy(call: Call, stream: int, blocking: bool) -> None:
    dst, src = call.dst, call.src
    has_rows, has_slices = call.height > 1, call.depth > 1  # a pitch that is never stepped may be anything
    memkind.copy3d(
        dst.address,
        src.address,
        width=call.width,
        height=call.height,
        depth=call.depth,
        dst_pitch=dst.pitch if has_rows else None,
        src_pitch=src.pitch if has_rows else None,
        dst_slice_pitch=dst.slice_pitch if has_slices else None,
        src_slice_pitch=src.slice_pitch if has_slices else None,
        stream=stream,
        blocking=blocking,
    )
