"""Carries a request out: classifies both sides, checks them, has a route chosen, and takes it."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t

from memkind._core.backend cimport DEVICE, DEVICE_TO_DEVICE, HOST_TO_HOST, PINNED, Memory
from memkind._core.calls cimport Calls, calls_between
from memkind._core.classify cimport locate_range
from memkind._core.inflight cimport reap, track
from memkind._core.layout cimport (
    DST, SRC, Layout, Pieces, assign, cut, payload, simplify, span, split_at, take)
from memkind._core.operand cimport Operand
from memkind._core.ordering cimport Order, order_for
from memkind._core.overlap cimport destination_overlaps_itself, is_shift, sides_overlap
from memkind._core.pack cimport copy_on_cpu
from memkind._core.plan cimport DIRECT, ON_CPU, RELAYED, STAGED, Conditions, Transfer, choose
from memkind._core.staging cimport stage
from memkind._core.streams cimport Stream
from memkind._core.tuning cimport tuning

from memkind._core import buffers
from memkind._core.errors import InvalidCopyError, UncapturableError
from memkind._core.model import MemcpyKind, Plan

cdef enum:
    INTERRUPTIBLE_BYTES = 64 << 20  # that the CPU copies between two looks for Ctrl-C
    UNUSED_ADDRESS = 4096  # stands for a temporary in a dry run


cdef object execute(Request request, object stream, bint blocking, bint dry):
    """Everything that can be refused is refused before the first transfer. A `dry` run returns the Plan."""
    cdef Layout layout
    cdef Transfer transfer
    if request.empty:
        return Plan(MemcpyKind.HOST_TO_HOST, "empty", None, 0, "there is nothing to copy") if dry else None
    cdef Memory dst = _place(request.dst, &request.layout, DST)
    cdef Memory src = _place(request.src, &request.layout, SRC)
    assign(&layout, &request.layout)
    simplify(&layout, DST)
    if payload(&layout) != payload(&request.layout) or destination_overlaps_itself(&layout):
        raise InvalidCopyError(
            f"dst, of shape {request.dst.shape}, has elements that share bytes; pass one whose strides "
            "keep them apart")

    cdef Run run = Run.__new__(Run)
    run.order, run.dry = order_for(request.dst, dst, request.src, src, stream), dry
    run.blocking = blocking or request.dst.must_complete or request.src.must_complete
    cdef bint overlapping = sides_overlap(&layout)
    cdef list transfers = (
        [run.plan(&layout, dst, src, overlapping)] if request.fields is None
        else run.plan_fields(request, dst, src, overlapping))
    if run.order.capturing:
        for transfer in transfers:
            run.check_capturable(transfer)
    if not dry and request.dst.on_write is not None:
        request.dst.on_write()
    if request.dst.owner is not None or request.src.owner is not None:
        run.operands = (request.dst.owner, request.src.owner)
    if not (dry or run.blocking):  # before, since this copy cannot be done yet
        reap()
    for transfer in transfers:
        run.perform(transfer)
    if dry:
        return run.describe(transfers[0], dst, src)
    if run.blocking:
        reap()


cdef Memory _place(Operand operand, Layout* layout, int side):
    """Classifies one side. An alias of pinned memory becomes its host address, which suits every route."""
    cdef int64_t low = 0, high = 0
    if not span(layout, side, &low, &high):
        raise InvalidCopyError(
            f"{operand.name} starts at {layout.start[side]:#x} and reaches null or overflows the address "
            "space; check its address, sizes and strides")
    cdef Memory memory = locate_range(operand, low, high)
    if memory.type == PINNED:
        layout.start[side] += memory.host_address - low
    return memory


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Run:
    """The state of one call."""

    cdef Order order
    cdef bint blocking, dry
    cdef object operands, snapshot
    cdef int64_t calls

    cdef Transfer plan(self, Layout* layout, Memory dst, Memory src, bint overlapping):
        cdef Conditions conditions = Conditions(self.blocking, self.order.capturing, overlapping, False)
        if dst.type == src.type == DEVICE and dst.runtime is src.runtime and dst.device != src.device:
            conditions.peers = src.runtime.are_peers(src.device, dst.device)
        if dst.device != src.device:
            dst.secluded = dst.type == DEVICE and dst.runtime.is_secluded(dst)
            src.secluded = src.type == DEVICE and src.runtime.is_secluded(src)
        simplify(layout, DST)
        return choose(layout, dst, src, None if self.order.first is None else self.order.first.runtime,
                      conditions)

    cdef list plan_fields(self, Request request, Memory dst, Memory src, bint overlapping):
        """One transfer for each run of fields. If the sides overlap, the whole source is read first."""
        cdef Layout items, fill, field
        cdef list transfers = []
        assign(&items, &request.layout)
        if overlapping:
            self.snapshot = buffers.Buffer(payload(&items))
            split_at(self.snapshot.address, &request.layout, &fill, &items, True)
            transfers.append(self.plan(&fill, self.snapshot.memory, src, False))
            src = self.snapshot.memory
        for offset, length in request.fields:
            assign(&field, &items)
            field.start[DST] += offset
            field.start[SRC] += offset
            field.width = length
            transfers.append(self.plan(&field, dst, src, False))
        return transfers

    cdef int check_capturable(self, Transfer transfer) except -1:
        cdef Stream stream = self.order.first
        cdef Memory memory
        if self.blocking:
            raise UncapturableError(
                "the stream is being captured, and a graph cannot wait; pass blocking=False")
        if transfer.waits:
            why = "it involves pageable or HSA memory" if transfer.route == DIRECT else transfer.reason
            raise UncapturableError(
                f"the stream is being captured, and a graph cannot hold this copy: {why}; copy between "
                "pinned or device arrays that do not overlap, or outside the capture")
        for memory in (transfer.dst, transfer.src):  # Quirk.CAPTURED_ON_OTHER_GPU
            if memory.type == DEVICE and (memory.runtime, memory.device) != (stream.runtime, stream.device):
                raise UncapturableError(
                    f"the stream being captured is GPU {stream.device}'s, but an operand is on GPU "
                    f"{memory.device} or in another runtime; capture on a stream of its owner")
        return 0

    cdef Stream stream_for(self, Transfer transfer):
        cdef Stream first = self.order.first
        cdef Memory owner = transfer.owner
        if owner is None or (
                transfer.dst.type == DEVICE and transfer.dst.device == first.device
                and transfer.dst.runtime is first.runtime):
            return first
        return self.order.on(owner.runtime, owner.device)

    cdef bint stream_keeps_order(self, Transfer transfer) except -1:
        """Whether it is a download on the only stream, and so writes nothing before that has got there."""
        return (transfer.owner is transfer.src and transfer.route != RELAYED and transfer.dst.type != DEVICE
                and not transfer.src.foreign and len(self.order.streams) == 1
                and self.stream_for(transfer) is self.order.first)

    cdef int perform(self, Transfer transfer) except -1:
        if transfer.waits and not self.dry and not self.stream_keeps_order(transfer):
            self.order.wait()
        if transfer.route == DIRECT:
            self.enqueue(transfer)
        elif transfer.route == STAGED:
            self.calls += stage(transfer, None if self.dry else self.stream_for(transfer))
        elif transfer.route == RELAYED:
            self.relay(transfer)
        elif not self.dry:
            _copy_on_host(&transfer.layout)
        return 0

    cdef int enqueue(self, Transfer transfer) except -1:
        cdef Stream other, stream = None if self.dry else self.stream_for(transfer)
        cdef Calls calls = calls_between(transfer.dst, transfer.src, stream)
        cdef bint capturing = self.order.capturing
        if calls.kind == HOST_TO_HOST and not capturing:  # Quirk.CAPTURED_COPY_NEVER_RUNS
            calls.kind = DEVICE_TO_DEVICE  # or HIP would wait
        if self.dry or capturing:
            self.calls += calls.make(&transfer.layout)
            return 0
        cdef bint pending = False
        for other in self.order.streams:
            if not transfer.waits and not other.is_same(stream):
                stream.follow(other)
        try:
            calls.make(&transfer.layout)
            if not (self.blocking or transfer.waits):
                for other in self.order.streams:
                    if not other.is_same(stream):
                        other.follow(stream)
                track(stream, self.operands)
                pending = True
        finally:
            if not pending:  # after an error too, since the operands may be freed next
                stream.wait()
        return 0

    cdef int relay(self, Transfer transfer) except -1:
        """Two copies through a temporary, a piece at a time unless an overlap forbids it."""
        cdef Layout* layout = &transfer.layout
        cdef Layout piece, fill, drain
        cdef int64_t index, nbytes = transfer.nbytes
        if not transfer.overlapping or is_shift(layout):
            nbytes = min(nbytes, tuning.block_bytes())
        cdef Pieces pieces = cut(layout, nbytes)
        cdef bint backwards = transfer.overlapping and layout.start[DST] > layout.start[SRC]
        cdef bint blocking = self.blocking
        cdef Memory between = _temporary_memory(transfer, nbytes)
        cdef int64_t address = UNUSED_ADDRESS
        temporary = None if self.dry else _borrow(between, nbytes)
        if temporary is not None:
            between, address = temporary.memory, temporary.address
        self.blocking = True
        try:
            for index in range(pieces.count):
                take(&piece, layout, pieces, pieces.count - 1 - index if backwards else index)
                split_at(address, &piece, &fill, &drain, between.type != DEVICE)
                self.perform(self.plan(&fill, between, transfer.src, False))
                self.perform(self.plan(&drain, transfer.dst, between, False))
                PyErr_CheckSignals()
        finally:
            self.blocking = blocking
            if temporary is not None:
                temporary.give_back()
        return 0

    cdef object describe(self, Transfer transfer, Memory dst, Memory src):
        if transfer.route == DIRECT:
            route = "pitched" if transfer.layout.ndim else "linear"
        else:
            route = {ON_CPU: "host", STAGED: "staged", RELAYED: "relayed"}[transfer.route]
        if transfer.route == DIRECT:
            device = self.stream_for(transfer).device
        else:
            device = src.device if src.type == DEVICE else dst.device if dst.type == DEVICE else None
        kind = MemcpyKind(calls_between(dst, src, None).kind)
        return Plan(kind, route, device, self.calls, transfer.reason)


cdef Memory _temporary_memory(Transfer transfer, int64_t nbytes):
    """The kind of memory that a relay asks for."""
    cdef Memory wanted = Memory()
    cdef Memory near = transfer.owner or (transfer.src if transfer.src.type == DEVICE else transfer.dst)
    if near.type == DEVICE and nbytes <= tuning.block_bytes():
        wanted.type = PINNED if transfer.owner is None else DEVICE
        wanted.runtime, wanted.device, wanted.secluded = near.runtime, near.device, near.secluded
    return wanted


cdef object _borrow(Memory wanted, int64_t nbytes):
    if wanted.runtime is None:
        return buffers.Buffer(nbytes)
    return (wanted.type == DEVICE and buffers.device_buffer(wanted.runtime, wanted.device, nbytes)
            or buffers.host_buffer(wanted.runtime, wanted.device, nbytes, wanted.secluded))


cdef int _copy_on_host(const Layout* layout) except -1:
    cdef Layout piece
    cdef Pieces pieces = cut(layout, INTERRUPTIBLE_BYTES)
    for index in range(pieces.count):
        take(&piece, layout, pieces, index)
        copy_on_cpu(&piece, payload(layout) >= tuning.streamed_host_bytes)
        PyErr_CheckSignals()
    return 0
