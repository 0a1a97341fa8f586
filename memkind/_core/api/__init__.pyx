"""The public functions, and the few that the tools use."""

cimport cython
from libc.stdint cimport INT64_MAX

from memkind._core.runtimes cimport (
    DEVICE, MANAGED, PAGEABLE, PINNED, WITH_GIL, Address, Memory, Runtime, Word, default_runtime, engine,
    kind_between, locate, locate_range)
from memkind._core.execution cimport (
    count_bytes_in, count_open_pins, end_uses, explain, kernel_failure, perform, perform_as_native,
    perform_blocks, perform_many, pin, release_blocks, stop_threads, wait_for_copies, wait_for_stream)
from memkind._core.operands cimport Operand, fill_request, integer, operand_from, request_from, view_of
from memkind._core.planning cimport is_in_parts, tuning

cdef object InvalidCopyError, MemoryType, PointerInfo

import atexit
import functools

from memkind._core.errors import InvalidCopyError, NoRuntimeError, RuntimeCallError
from memkind._core.model import MemcpyKind, MemoryType, Plan, PointerInfo, RuntimeInfo

include "copies.pxi"
include "queries.pxi"
include "pinning.pxi"
include "settings.pxi"
include "private.pxi"
