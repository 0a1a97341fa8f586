# cython: cdivision=True
"""Turns a layout, its memory, the quirks and the settings into a plan. It calls no runtime.

A plan is one transfer, or one for each run of fields. A transfer is a short list of steps, repeated for each
of its chunks. The steps carry a chunk from the source to the destination, directly or through dense buffers.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport INT64_MAX
from libc.stdlib cimport calloc, free, llabs, malloc
from libc.string cimport memcpy, memset
from posix.unistd cimport _SC_PAGESIZE, sysconf

from memkind._core.operands cimport DST, MOST_AXES, SRC, payload, span
from memkind._core.runtimes cimport (
    DEVICE, DEVICE_TO_DEVICE, FROM_DEVICE, HOST_TO_HOST, MANAGED, MOST_PITCH, MOST_ROWS, PAGEABLE, TO_DEVICE,
    kind_between)

cdef extern from * nogil:
    int leading_zeros "__builtin_clzll"(int64_t)
    int trailing_zeros "__builtin_ctzll"(int64_t)

cdef object bisect_right, InvalidCopyError

import os
from bisect import bisect_right

from memkind._core import model
from memkind._core.errors import InvalidCopyError

include "tuning.pxi"
include "layout.pxi"
include "overlap.pxi"
include "collisions.pxi"
include "comparisons.pxi"
include "tables.pxi"
include "boxes.pxi"
include "launches.pxi"
include "lists.pxi"
include "steps.pxi"
include "shapes.pxi"
include "routes.pxi"
include "fills.pxi"


cdef int make_plan(Plan* plan, Transfer* first, Request request) except -1:
    """Completes a plan whose memory and conditions are set, and plans its first transfer."""
    cdef Layout* layout = &first.layout
    assign(layout, &request.layout)
    simplify(layout, DST)
    if not request.is_part_of_batch:  # which has been checked as a whole
        refuse_shared_bytes(layout, payload(&request.layout), request)
    if request.item is not None:
        _plan_fill(plan, request)
        return plan_transfer(first, plan, request, 0)
    plan.overlapping = NO if request.is_part_of_batch else share_a_byte(layout, DST, layout, SRC)
    plan.snapshot.nbytes = 0
    plan.transfer_count = 1 if request.fields is None else len(request.fields)
    if request.fields is None and not (
            plan.overlapping and not is_shift(layout) and payload(layout) > tuning.block_bytes()):
        return _choose_route(first, &plan.dst, &plan.src, plan.overlapping, &plan.conditions)
    if plan.overlapping:
        plan.snapshot.nbytes = make_dense(layout, DST, &request.layout, SRC)
        plan.transfer_count += 1
        on_gpu = _allows_kernels(&plan.dst, &plan.src, &plan.conditions) and not plan.conditions.no_scratch
        _place(&plan.snapshot.memory, DEVICE if on_gpu and plan.src.type == DEVICE else PAGEABLE, &plan.src)
    return plan_transfer(first, plan, request, 0)


cdef int plan_transfer(Transfer* transfer, const Plan* plan, Request request, Py_ssize_t index) except -1:
    """Plans a later transfer; or any again, without what the conditions now say cannot be had."""
    cdef Layout* layout = &transfer.layout
    cdef const Memory* dst = &plan.dst
    cdef const Memory* src = &plan.src
    if request.item is not None:
        return _plan_stroke(transfer, plan, request.strokes[index])
    assign(layout, &request.layout)
    if plan.snapshot.nbytes:
        make_dense(layout, SRC if index else DST, &request.layout, SRC)
        dst, src = dst if index else &plan.snapshot.memory, &plan.snapshot.memory if index else src
        index -= 1
    if request.fields is not None and index >= 0:
        select_field(layout, request.fields[index])
    simplify(layout, DST)
    _choose_route(transfer, dst, src, NO if plan.snapshot.nbytes else plan.overlapping, &plan.conditions)
    if plan.snapshot.nbytes:
        transfer.route, transfer.reason = "relayed", OVERLAP if plan.overlapping == YES else POSSIBLE_OVERLAP
        transfer.borrows = True
        transfer.waits |= plan.snapshot.nbytes > tuning.block_bytes()  # so that it is freed at once
    return 0


cdef int select_field(Layout* layout, tuple run) except -1:
    """Narrows the items of a layout that is not yet simplified to one run of their fields."""
    offset, length, repeats = run
    narrow(layout, -1, offset, length)
    for count, stride in repeats:
        layout.axes[layout.ndim] = Axis(count, [stride, stride])
        layout.ndim += 1
    return 0


cdef object describe(const Plan* plan, Request request, bint waits):
    """The public account of a plan."""
    cdef Transfer transfer
    cdef Layout layout
    cdef int64_t chunk, calls = 0
    cdef Py_ssize_t index
    for index in reversed(range(plan.transfer_count)):
        plan_transfer(&transfer, plan, request, index)
        waits |= transfer.waits
        for step in transfer.steps[:transfer.step_count]:
            if step.action in (RUNTIME_COPY, KERNEL, HSA_COPY):
                for chunk in range(transfer.chunks.count):
                    step_layout(&layout, &transfer, &step, chunk)
                    calls += count_calls(&layout, &step)
    route, gpu = transfer.route.decode(), transfer.steps[0].gpu
    if route in ("linear", "pitched", "kernel"):
        device = gpu.device if gpu else plan.conditions.stream_device
    else:
        device = plan.src.device if plan.src.gpu_only else plan.dst.device if plan.dst.gpu_only else None
    kind = model.MemcpyKind(kind_between(plan.dst.type, plan.src.type))
    return model.Plan(kind, route, device, calls, transfer.reason.decode(), waits)
