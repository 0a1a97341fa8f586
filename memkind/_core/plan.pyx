# cython: cdivision=True
"""Chooses the route of a copy from its layout, its memory and the quirks. It calls no runtime."""

cimport cython

from memkind._core.backend cimport DEVICE, PAGEABLE, PINNED
from memkind._core.calls cimport Calls, calls_between
from memkind._core.layout cimport DST, SRC, assign, payload, simplify, split_at
from memkind._core.tuning cimport tuning


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Transfer:
    """A layout, led by DST, and its route.

    `owner` is the device operand whose GPU runs it; for RELAYED, the one whose GPU holds the temporary.
    `spread`: STAGED data crosses the link dense, and is spread or gathered on the GPU.
    `waits`: the CPU or the runtime touches memory out of stream order, so the call waits before and after.
    """

    cdef Transfer take(self, Route route, str reason, Memory owner):
        self.route, self.reason, self.owner = route, reason, owner
        self.waits |= route != DIRECT
        return self


cdef Transfer choose(const Layout* layout, Memory dst, Memory src, Runtime runtime, Conditions conditions):
    """`layout` is simplified, led by DST. `runtime` is that of the copy's stream, if it has one."""
    cdef Transfer transfer = Transfer.__new__(Transfer)
    assign(&transfer.layout, layout)
    transfer.dst, transfer.src, transfer.nbytes = dst, src, payload(layout)
    transfer.waits = dst.type == PAGEABLE or src.type == PAGEABLE or dst.foreign or src.foreign
    if conditions.overlapping:
        transfer.overlapping = True
        return transfer.take(RELAYED, "the sides overlap, so the source is read first",
                             src if src.type == DEVICE else None)
    if dst.type == DEVICE and src.type == DEVICE:
        return _between_devices(transfer, conditions)
    if dst.type == DEVICE:
        return _across_the_link(transfer, dst, src, conditions)
    if src.type == DEVICE:
        return _across_the_link(transfer, src, dst, conditions)
    return _on_the_host(transfer, runtime, conditions)


cdef Transfer _on_the_host(Transfer transfer, Runtime runtime, Conditions conditions):
    if not (_is_tracked(transfer.dst, runtime) and _is_tracked(transfer.src, runtime)):
        return transfer.take(ON_CPU, "both sides are on the host, and one is not wholly pinned", None)
    if conditions.blocking and transfer.dst.type == transfer.src.type == PINNED:
        return transfer.take(ON_CPU, "both sides are on the host, and the caller waits", None)
    if _takes_too_many_calls(transfer, conditions):
        return transfer.take(ON_CPU, "the layout would take too many runtime calls", None)
    return transfer.take(DIRECT, "the GPU reaches both sides", None)


cdef Transfer _between_devices(Transfer transfer, Conditions conditions):
    cdef Memory dst = transfer.dst, src = transfer.src
    if dst.runtime is not src.runtime:
        return transfer.take(RELAYED, "the sides belong to different runtimes", None)
    if dst.device != src.device:
        if not conditions.peers:
            return transfer.take(RELAYED, "the two GPUs cannot reach each other", None)
        if not (_can_cross(&transfer.layout, SRC, src) and _can_cross(&transfer.layout, DST, dst)):
            return transfer.take(RELAYED, "only linear copies of ordinary memory cross between GPUs",
                                 dst if _can_cross(&transfer.layout, SRC, src) else src)
        return transfer.take(DIRECT, "the two GPUs are peers", src)
    if dst.foreign and src.foreign:
        return transfer.take(RELAYED, "HIP would copy HSA's memory with the CPU", src)
    if _takes_too_many_calls(transfer, conditions):
        return transfer.take(RELAYED, "the layout would take too many runtime calls", None)
    return transfer.take(DIRECT, "both sides are on one GPU", src)


cdef Transfer _across_the_link(Transfer transfer, Memory device, Memory host, Conditions conditions):
    cdef Layout* layout = &transfer.layout
    cdef int side = DST if device is transfer.dst else SRC
    cdef int64_t rows = transfer.nbytes // layout.width
    cdef str reason = None
    if device.foreign:
        reason = "HIP would copy HSA's memory with the CPU"
    elif host.type != PAGEABLE and not _is_tracked(host, device.runtime) or host.cpu_only:
        reason = "the host side is not wholly known to the GPU's runtime"
    elif host.type != PAGEABLE and device.secluded and host.device != device.device:
        reason = "HIP would copy virtual memory on the GPU that the host side was allocated under"
    elif host.type == PAGEABLE and not _is_small(transfer, rows, side):
        reason = "pageable memory is packed into pinned buffers"
    elif host.type != PAGEABLE and _takes_too_many_calls(transfer, conditions):  # a small one is one call
        reason = "the layout would take too many runtime calls"
    elif conditions.capturing:
        pass  # slow shapes are still right, and a graph cannot hold the staged route
    elif conditions.blocking and _is_odd(layout, rows, device.runtime):  # else interleaved, without a wait
        reason = "this release makes one transfer a row when a pitch is no multiple of 4"
    elif host.type == PINNED and _repays_packing(layout, rows, side):
        reason = "narrow rows cross the link slowly"
    if reason is None:
        return transfer.take(DIRECT, "the runtime copies this layout well", device)

    cdef Layout half
    _device_half(&half, layout, side)
    rows = payload(&half) // half.width
    transfer.spread = (device.foreign or _is_odd(&half, rows, device.runtime) or _crawls(&half, rows, side)
                       or half.ndim and half.width <= tuning.wide_row_bytes and rows >= tuning.spread_rows)
    return transfer.take(STAGED, reason, device)


cdef inline bint _is_tracked(Memory memory, Runtime runtime) noexcept:
    return memory.type != PAGEABLE and not memory.cpu_only and memory.runtime is runtime


cdef bint _is_small(Transfer transfer, int64_t rows, int side) except -1:
    """Only ever one call, since a second might start inside a registration in the array's middle."""
    if transfer.nbytes > (tuning.direct_upload_bytes if side == DST else tuning.direct_download_bytes):
        return False
    if rows > tuning.few_rows and transfer.layout.width < tuning.wide_row_bytes:
        return False
    return _calls(transfer) == 1


cdef inline bint _crawls(const Layout* layout, int64_t rows, int side) noexcept:
    """Uploaded rows of less than a word are ten times slower again than narrow ones."""
    return side == DST and layout.ndim and layout.width < 4 and rows > tuning.few_rows


cdef bint _repays_packing(const Layout* layout, int64_t rows, int side) noexcept:
    return _crawls(layout, rows, side) or (
        layout.ndim and layout.width <= tuning.narrow_row_bytes and rows >= tuning.many_narrow_rows
        and layout.axes[0].stride[1 - side] < tuning.sparse_pitch)


cdef bint _is_odd(const Layout* layout, int64_t rows, Runtime runtime) noexcept:
    if runtime.odd_pitch_slow and rows > tuning.many_odd_rows and layout.width < tuning.bytes_per_call:
        for axis in range(layout.ndim):
            if layout.axes[axis].stride[DST] % 4 or layout.axes[axis].stride[SRC] % 4:
                return True
    return False


cdef bint _can_cross(const Layout* layout, int side, Memory memory) noexcept:
    """Whether a side is dense and fit for a copy between GPUs: Quirk.WRONG_GPU_RUNS_COPY."""
    cdef int64_t nbytes = layout.width
    for axis in range(layout.ndim):
        if layout.axes[axis].stride[side] != nbytes:
            return False
        nbytes *= layout.axes[axis].length
    return not (memory.foreign or memory.secluded)


cdef int64_t _calls(Transfer transfer) except -1:
    return calls_between(transfer.dst, transfer.src, None).make(&transfer.layout)


cdef void _device_half(Layout* half, const Layout* layout, int side) noexcept:
    """The copy between the device `side` and a buffer that is dense in that side's order."""
    cdef Layout sorted_layout, other
    assign(&sorted_layout, layout)
    simplify(&sorted_layout, side)
    if side == DST:
        split_at(0, &sorted_layout, &other, half, False)
    else:
        split_at(0, &sorted_layout, half, &other, True)
    simplify(half, DST)


cdef bint _takes_too_many_calls(Transfer transfer, Conditions conditions) except -1:
    """Whether a detour through the host, where the CPU can follow any layout, would be quicker."""
    cdef Layout half
    if transfer.layout.ndim == 0:
        return False
    cdef int64_t calls = _calls(transfer)
    if conditions.capturing:
        return calls > tuning.most_captured_calls
    calls -= tuning.few_calls + transfer.nbytes // tuning.bytes_per_call
    for side in range(2):
        if calls > 0 and (transfer.dst if side == DST else transfer.src).type == DEVICE:
            _device_half(&half, &transfer.layout, side)
            calls -= Calls().make(&half)
    return calls > 0
