"""Has memkind make a native call's copy, waiting wherever the native call would."""

from memkind import InvalidCopyError, MemcpyKind
from memkind._core.api import check_range, copy_as_native
from memkind.compat._calls import Call

_ADDRESS_LIMIT = 2**63


def check_buffers(call: Call) -> None:
    """Refuses null, and a copy that leaves the address space or a Python buffer whose end is known."""
    for name, side in (("dst", call.dst), ("src", call.src)):
        stop = call.stop(side)
        if side.address <= 0 or stop >= _ADDRESS_LIMIT:
            raise InvalidCopyError(f"{name} is null or leaves the address space; check it, and the sizes")
        if side.end is not None and stop > side.end:
            raise InvalidCopyError(
                f"{name} has {side.end - side.address} bytes left in its buffer, but the copy covers "
                f"{stop - side.address}; reduce the sizes or pitches"
            )


def check_allocations(call: Call) -> None:
    """The bounds check for a copy that is left to the runtime."""
    for name, side in (("dst", call.dst), ("src", call.src)):
        check_range(name, side.address, call.stop(side))


def perform(call: Call) -> None:
    """Copies, or raises as memkind does. The call is valid in form, and has passed `check_buffers`."""
    dst, src = call.dst, call.src
    has_rows, has_slices = call.height > 1, call.depth > 1  # a pitch that is never stepped may be anything
    pitches = (dst.pitch, src.pitch) if has_rows else (None, None)
    slice_pitches = (dst.slice_pitch, src.slice_pitch) if has_slices else (None, None)
    box = call.width, call.height, call.depth, *pitches, *slice_pitches
    waits = call.blocking or call.kind == MemcpyKind.HOST_TO_HOST
    copy_as_native(dst.address, src.address, box, call.stream, waits)
