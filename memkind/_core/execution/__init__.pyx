# cython: cdivision=True
"""Runs plans, and owns what they use: streams, events, staging memory, registrations, threads and kernels.

The GIL is the lock on this step's state, or else the critical section of runtimes/exclusion.pxi. Other
threads, signal handlers and finalizers can run, and call memkind, wherever it is released, a container is
made or a reference is dropped. So each resource is given to its owner at once, and the owner frees it when
the last reference goes.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from cpython.pylifecycle cimport Py_IsInitialized
from cpython.pythread cimport PyThread_get_thread_ident
from libc.stdint cimport INT64_MAX, int64_t, uint64_t
from libc.stdlib cimport free, llabs, malloc
from libc.string cimport memcmp, memcpy, memset
from posix cimport mman
from posix.signal cimport SIG_SETMASK, sigfillset, sigset_t
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec
from posix.unistd cimport usleep

from memkind._core.operands cimport (
    DST, MOST_AXES, SRC, Axis, Layout, Operand, block_request, entries_from, entry_request, indices_from,
    integer, numbers_in, payload, pools_from, refuse_repeats, separate_runs, span, stream_handle, table_from)
from memkind._core.planning cimport (
    CPU_COPY, CYCLE_BYTES, FILL, ITEMS, KERNEL, KERNEL_LANES, KERNEL_PARTS, KERNELS, LIST, LISTED_BLOCKS, NO,
    QUEUED_CPU_COPY, RUNTIME_COPY, TILES, TILES_IN_WORDS, WAIT, YES, Answer, Boxes, Buffer, Conditions, Entry,
    FillArguments, Launch, ListLaunch, Pair, Plan, Step, Table, Transfer, add_to_list, assign, blocks_in,
    box_at, can_share_launch, describe, find_boxes, find_fill, find_launch, find_shared_launch, finish_list,
    halve, has_stand_ins, is_foreign, is_in_parts, is_on_stream, is_stand_in, make_plan, most_stacked, narrow,
    next_blocks, next_run, plan_transfer, pop_blocks, real_start, refuse_collisions, refuse_shared_bytes,
    select_field, share_a_byte, shared_word, simplify, stack_blocks, start_list, step_layout, tuning,
    write_shifts)
from memkind._core.planning cimport TILE_BYTES as KERNEL_TILE_BYTES
from memkind._core.runtimes cimport (
    ALONE, ALREADY_REGISTERED, ANY_CONTEXT, DEVICE, LEGACY_STREAM, MAY_FAIL, NO_DEVICE, NOT_READY,
    NULL_STREAM, PAGEABLE, PER_THREAD_STREAM, PINNED, RELAXED, TO_DEVICE, WAITING, WITH_GIL, WITHOUT_GIL, Box,
    Function, Memory, Runtime, Word, default_runtime, engine, is_writable, locate, locate_range,
    lock_pinning, runtime_in_use, stream_owner, unlock_pinning)

cdef object DeadStreamError, InvalidCopyError, KernelError, RuntimeCallError, UncapturableError
cdef object Counter, bisect_right, kernel_image, np, warn, weak_reference

import logging
from bisect import bisect_right
from collections import Counter
from warnings import warn
from weakref import ref as weak_reference

import numpy as np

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
include "pending.pxi"
include "tables.pxi"
include "lists.pxi"
include "fills.pxi"
include "log.pxi"
include "jobs.pxi"
include "groups.pxi"
include "bundles.pxi"
include "batches.pxi"
include "entries.pxi"
include "pools.pxi"


cdef object perform(Request request, object stream, bint blocking):
    """Returns the Pending, unless it is `blocking`."""
    cdef Transfer transfer
    cdef Pending pending = None if blocking else Pending.__new__(Pending)
    if request.empty:
        return pending
    cdef Job job = _new_job(request, stream)
    job.prepare(&transfer, blocking)
    _run_alone(job, &transfer, pending)
    return pending


cdef int _run_alone(Job job, Transfer* transfer, Pending pending) except -1:
    cdef bint blocking = job.plan.conditions.blocking
    if job.request.dst.note_write is not None:
        job.request.dst.note_write((job.request.dst.owner,))
    if not blocking:  # before, since this copy cannot be done yet
        reap(False)
    try:
        job.run(transfer)
        if not blocking:
            hand_over(&job.order, &job.spans, job.stream, job.what_to_keep(),
                      [job.dst_reliance, job.src_reliance] if _registrations else None, pending)
    finally:  # after an error or an interrupt too, since the operands may be freed next
        wait_for_own_work(&job.order)
    if blocking:
        reap(True)
    count_bytes(payload(&job.request.layout))
    return log_copy([job], payload(&job.request.layout)) if is_logging() else 0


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
    return _run_alone(job, &transfer, None)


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
    job.dst_reliance = locate_side(&job.plan.dst, &job.spans.of[DST], &request.layout, request.dst, DST)
    if request.item is None:
        job.src_reliance = locate_side(&job.plan.src, &job.spans.of[SRC], &request.layout, request.src, SRC)
    else:  # a fill reads only what it has written
        job.plan.src, job.spans.of[SRC] = job.plan.dst, job.spans.of[DST]
        request.layout.start[SRC] = request.layout.start[DST]
    find_order(&job.order, request, &job.plan.dst, &job.plan.src, stream)
    return job
