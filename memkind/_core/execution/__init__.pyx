# cython: cdivision=True
"""Runs plans, and owns what they use: streams, events, staging memory, registrations, threads and kernels.

The GIL is the lock on this step's state. Other threads, signal handlers and finalizers can run, and call
memkind, wherever it is released, a container is made or a reference is dropped. So each resource is given to
its owner at once, and the owner frees it when the last reference goes.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.pylifecycle cimport Py_IsInitialized
from cpython.pythread cimport PyThread_get_thread_ident
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport llabs
from libc.string cimport memcmp, memcpy
from posix cimport mman
from posix.signal cimport SIG_SETMASK, sigfillset, sigset_t
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec
from posix.unistd cimport usleep

from memkind._core.operands cimport DST, SRC, Axis, Layout, Operand, payload, span, stream_handle
from memkind._core.planning cimport (
    CPU_COPY, ITEMS, KERNEL, KERNEL_LANES, KERNELS, RUNTIME_COPY, TILES, TILES_IN_WORDS, WAIT, Boxes, Buffer,
    Conditions, Launch, Plan, Step, Transfer, assign, box_at, describe, find_boxes, find_launch, halve,
    is_on_stream, make_plan, narrow, plan_transfer, step_layout, tuning)
from memkind._core.planning cimport TILE_BYTES as KERNEL_TILE_BYTES
from memkind._core.runtimes cimport (
    DEVICE, LEGACY_STREAM, NO_DEVICE, NOT_READY, NULL_STREAM, PAGEABLE, PER_THREAD_STREAM, PINNED, Box,
    Memory, Runtime, Visit, default_runtime, is_writable, locate, locate_range, lock_pinning, runtime_in_use,
    stream_owner, unlock_pinning)

cdef object DeadStreamError, InvalidCopyError, KernelError, RuntimeCallError, UncapturableError
cdef object kernel_image, warn

from warnings import warn

from memkind._core.errors import (
    DeadStreamError, InvalidCopyError, KernelError, RuntimeCallError, UncapturableError)
from memkind._core.kernels import image as kernel_image

include "workers.pxi"
include "pack.pxi"
include "streams.pxi"
include "ordering.pxi"
include "blocks.pxi"
include "kernels.pxi"
include "registrations.pxi"
include "completions.pxi"


cdef int perform(Request request, object stream, bint blocking) except -1:
    cdef Transfer transfer
    if request.empty:
        return 0
    cdef Job job = _new_job(request, stream)
    job.prepare(&transfer, blocking)
    return job.run(&transfer)


cdef int perform_as_native(Request request, object stream, bint waits) except -1:
    """Waits wherever a runtime's own copy call would. `stream` is None for the calls that take none."""
    cdef Transfer transfer
    if request.empty:
        return 0
    cdef Job job = _new_job(request, NULL_STREAM if stream is None else stream)
    cdef Handle handle = job.order.streams[0].handle
    # A native call means the current GPU's default stream, and memkind the owner's: so honour both.
    if handle <= PER_THREAD_STREAM and (_is_on_other_gpu(&job.plan.dst) or _is_on_other_gpu(&job.plan.src)):
        wait_for_stream(handle)
        waits = True
    waits |= job.plan.dst.type != DEVICE and job.plan.src.type != DEVICE
    job.prepare(&transfer, stream is None or waits and not job.order.capturing)
    return job.run(&transfer)


cdef inline bint _is_on_other_gpu(const Memory* memory) noexcept:
    return memory.type == DEVICE and memory.device != (<Runtime>memory.runtime).current_device()


cdef object explain(Request request, object stream, bint blocking):
    cdef Transfer transfer
    cdef Job job = _new_job(request, stream)
    job.only_plans = True
    job.prepare(&transfer, blocking)
    return describe(&job.plan, request, job.plan.conditions.blocking or job.would_load)


cdef Job _new_job(Request request, object stream):
    cdef Job job = Job.__new__(Job)
    job.request, job.stream = request, stream
    job.dst_reliance = _locate_side(&job.plan.dst, &request.layout, request.dst, DST)
    job.src_reliance = _locate_side(&job.plan.src, &request.layout, request.src, SRC)
    find_order(&job.order, request, &job.plan.dst, &job.plan.src, stream)
    return job


cdef object _locate_side(Memory* memory, Layout* layout, Operand operand, int side):
    """Returns what must be held while `memory` is in use. An alias becomes its host address."""
    cdef Address low = 0, high = 0
    if not span(layout, side, &low, &high):
        raise InvalidCopyError(
            f"{operand.name} starts at {layout.start[side]:#x} and reaches null or overflows the address "
            "space; check its address, sizes and strides")
    seams = locate_range(memory, operand.name, low, high, operand.is_bare, operand.is_host_array)
    use = None
    if memory.type == PINNED:
        layout.start[side] += memory.host_address - low
        use = rely_on_registration(memory, low)
    if (side == DST and (memory.type == PAGEABLE or memory.cpu_only) and not operand.is_known_writable
            and not (is_writable(low) and is_writable(high - 1))):
        raise InvalidCopyError(
            f"dst covers {high - low} bytes from {low:#x}, which is read-only memory; pass writable memory")
    return seams if use is None else use


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Job:
    """One call, and all that it holds. `slots` are the blocks of the transfer that is running."""

    cdef Request request
    cdef object stream, dst_reliance, src_reliance
    cdef Block snapshot
    cdef list slots
    cdef Order order
    cdef Plan plan
    cdef Address[2] alias_offsets  # from each operand's address to the one that a kernel uses
    cdef bint only_plans, would_load

    def __cinit__(self):
        self.plan.conditions.kernels = tuning.kernels

    cdef int prepare(self, Transfer* first, bint blocking) except -1:
        """After this, everything that can be refused has been, and no byte has moved."""
        cdef Transfer later
        cdef Conditions* conditions = &self.plan.conditions
        conditions.blocking = blocking or self.request.dst.must_complete or self.request.src.must_complete
        conditions.capturing = self.order.capturing
        conditions.peers = _are_peers(&self.plan.dst, &self.plan.src)
        conditions.stream_runtime = self.order.streams[0].runtime
        conditions.stream_device = self.order.streams[0].device
        if self.order.capturing and not (<Runtime>conditions.stream_runtime).needs.captures_kernels:
            conditions.kernels = False
        make_plan(&self.plan, first, self.request)
        for index in range(self.plan.transfer_count):
            if index:
                plan_transfer(&later, &self.plan, self.request, index)
            admit(&self.order, &later if index else first, conditions.blocking)
            if not self.has_kernels(&later if index else first):
                return self.prepare(first, blocking)
        return 0

    cdef bint has_kernels(self, const Transfer* transfer) except -1:
        """Readies those that a transfer uses. If that fails, the job does without from then on."""
        cdef const Step* step
        for number in range(transfer.step_count):
            step = &transfer.steps[number]
            if step.action == KERNEL and not self.can_launch(step, stream_on(&self.order, step.gpu)):
                self.plan.conditions.kernels = False
                return False
        return True

    cdef bint can_launch(self, const Step* step, const Stream* stream) except -1:
        if (step.dst == &self.plan.dst and not self.find_alias(step.dst, DST, stream)
                or step.src == &self.plan.src and not self.find_alias(step.src, SRC, stream)):
            return False
        if not self.only_plans:
            return kernels_are_ready(stream, self.order.capturing)
        state = context_of(stream).kernels.state
        self.would_load |= state in (UNTRIED, LOADING)
        return state != FAILED

    cdef bint find_alias(self, const Memory* memory, int side, const Stream* stream) except -1:
        """Both ends must be in reach, since virtual memory grants access chunk by chunk."""
        cdef Address low = 0, high = 0
        cdef Runtime runtime = <Runtime>stream.runtime
        if memory.type == DEVICE and memory.context == stream.context:
            return True
        span(&self.request.layout, side, &low, &high)
        cdef Address alias = runtime.kernel_address(stream.context, low, memory.type, side == DST)
        self.alias_offsets[side] = alias - low
        return alias and (
            memory.type != DEVICE or runtime.kernel_address(stream.context, high - 1, DEVICE, side == DST))

    cdef int run(self, Transfer* transfer) except -1:
        cdef bint blocking = self.plan.conditions.blocking
        if self.request.dst.note_write is not None:
            self.request.dst.note_write(self.request.dst.owner)
        while self.plan.snapshot.nbytes and self.snapshot is None:
            self.snapshot = take_block(&self.plan.snapshot, &self.order, &self.plan.conditions)
            if self.snapshot is None:
                self.prepare(transfer, blocking)
        if not blocking:  # before, since this copy cannot be done yet
            reap(False)
        try:
            for index in range(self.plan.transfer_count):
                if index:
                    PyErr_CheckSignals()
                    self.plan_again(transfer, index)
                while not self.take_slots(transfer):
                    self.plan_again(transfer, index)
                self.run_transfer(transfer)
            if self.snapshot is not None:
                keep_blocks([self.snapshot])
            if not blocking:
                hand_over(&self.order, self.stream, self.what_to_keep())
        finally:  # after an error or an interrupt too, since the operands may be freed next
            wait_for_own_work(&self.order)
        return reap(True) if blocking else 0

    cdef int plan_again(self, Transfer* transfer, Py_ssize_t index) except -1:
        plan_transfer(transfer, &self.plan, self.request, index)
        return 0 if self.has_kernels(transfer) else plan_transfer(transfer, &self.plan, self.request, index)

    cdef object what_to_keep(self):
        cdef Operand dst = self.request.dst, src = self.request.src
        if dst.owner is src.owner is self.dst_reliance is self.src_reliance is None:
            return None
        return (dst.owner, dst.export, dst.stream, self.dst_reliance,
                src.owner, src.export, src.stream, self.src_reliance)

    cdef bint take_slots(self, const Transfer* transfer) except -1:
        """If a block cannot be had, the plan's conditions then say why."""
        if transfer.buffer_count:
            self.slots = []
        for number in range(transfer.buffer_count):
            for _ in range(transfer.buffers[number].slots):
                block = take_block(&transfer.buffers[number], &self.order, &self.plan.conditions)
                if block is None:
                    keep_blocks(self.slots)
                    return False
                self.slots.append(block)
        return True

    cdef int run_transfer(self, const Transfer* transfer) except -1:
        """Should the last wait fail, the blocks are not kept but freed with the job."""
        cdef int64_t turn, chunk
        if transfer.waits_first:
            wait_for_earlier_work(&self.order)
        try:
            for turn in range(transfer.chunks.count + transfer.lag):
                if turn:
                    PyErr_CheckSignals()
                for number in range(transfer.step_count):
                    chunk = turn - transfer.steps[number].lag
                    if 0 <= chunk < transfer.chunks.count:
                        self.run_step(transfer, &transfer.steps[number], chunk)
        finally:
            if transfer.waits:
                wait_for_own_work(&self.order)
            keep_blocks(self.slots)
        return 0

    cdef int run_step(self, const Transfer* transfer, const Step* step, int64_t chunk) except -1:
        cdef Layout layout
        cdef Block dst = self.block_at(step.dst, transfer.dst, chunk)
        if step.action == WAIT:
            return dst.wait_for_user()
        cdef Block src = self.block_at(step.src, transfer.src, chunk)
        step_layout(&layout, transfer, step, chunk)
        layout.start[DST] += 0 if dst is None else dst.address
        layout.start[SRC] += 0 if src is None else src.address
        if step.action == CPU_COPY:
            copy_on_cpu(&layout, step.bypasses_cache)
            return 0
        cdef Stream* stream = stream_on(&self.order, step.gpu)
        if not is_on_stream(step.action):
            return _make_calls(&layout, step, stream)
        if step.action == KERNEL:
            layout.start[DST] += self.alias_offsets[DST] if dst is None else dst.alias_offset(stream)
            layout.start[SRC] += self.alias_offsets[SRC] if src is None else src.alias_offset(stream)
        join(&self.order, stream)
        locked = self.plan.conditions.refusals and lock_pinning(0, 0)  # Quirk.UPLOAD_WITHOUT_MEMORY_ABORTS
        try:
            _make_calls(&layout, step, stream)
        finally:
            unlock_pinning(locked)
        if dst is not None:
            dst.note_user(stream, (<Buffer*>step.dst).slots > 1)
        if src is not None:
            src.note_user(stream, (<Buffer*>step.src).slots > 1)
        return 0

    cdef inline Block block_at(self, const Memory* place, const Memory* side, int64_t chunk):
        """The block that a step's addresses count from; None for an operand."""
        if place == side:
            return self.snapshot if place == &self.plan.snapshot.memory else None
        return self.slots[(<Buffer*>place).first_slot + chunk % (<Buffer*>place).slots]


cdef int _make_calls(Layout* layout, const Step* step, const Stream* stream) except -1:
    cdef Layout rest
    cdef Boxes boxes
    cdef Box box
    while halve(layout, &rest, step):
        _make_calls(&rest, step, stream)
    if step.action == KERNEL:
        return context_of(stream).kernels.launch(stream, layout, step.lead)
    find_boxes(&boxes, layout, step)
    for index in range(boxes.count):
        if index:
            PyErr_CheckSignals()
        box_at(&box, &boxes, index)
        if step.action == RUNTIME_COPY:
            (<Runtime>stream.runtime).copy(stream.context, stream.handle, &box, step.kind)
        else:
            (<Runtime>stream.runtime).copy_through_hsa(&box)
    return 0


cdef bint _are_peers(const Memory* dst, const Memory* src) except -1:
    cdef Visit visit
    cdef int possible = 0
    if dst.gpu_only and src.gpu_only and dst.runtime == src.runtime and dst.device != src.device:
        runtime = <Runtime>src.runtime
        runtime.enter(&visit, runtime.context_of(src.device, src.context), False)
        status = runtime.api.can_access_peer(&possible, src.device, dst.device)
        runtime.check(runtime.leave(&visit, status), runtime.api.can_access_peer)
    return possible != 0
