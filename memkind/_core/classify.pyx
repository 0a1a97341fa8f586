"""What memory an address refers to, and whether a range stays inside it."""

from memkind._core.backend cimport DEVICE, PAGEABLE, PINNED, Memory, Runtime
from memkind._core.linker cimport is_readable
from memkind._core.runtimes cimport default_runtime, is_usable, known_runtimes, rescan

from memkind._core.errors import InvalidCopyError
from memkind._core.model import MemoryType
from memkind._core.quirks import Quirk


cpdef Memory locate(int64_t address, bint wake):
    """Asks each runtime. Without `wake` none is loaded or initialised, since none need exist."""
    cdef Memory memory = Memory.__new__(Memory)
    cdef Runtime runtime
    if wake and not known_runtimes():
        default_runtime()
    while address:
        for runtime in known_runtimes():
            if is_usable(runtime, wake) and runtime.query(address, memory):
                memory.runtime = runtime
                return memory
        if rescan():  # it may belong to a runtime that has just arrived
            continue
        for runtime in known_runtimes():
            if runtime.started and is_usable(runtime, False) and runtime.query_foreign(address, memory):
                memory.runtime = runtime
                memory.cpu_only = memory.type == PINNED
                return memory
        break
    memory.host_address = address
    return memory


cpdef Memory locate_operand(Operand operand):
    """The memory of an operand's first element."""
    if operand.address < 0:
        raise InvalidCopyError(f"{operand.name} is out of range for an address; pass one from 0 to 2**63 - 1")
    return locate(operand.address, operand.bare)


cpdef Memory locate_range(Operand operand, int64_t low, int64_t high):
    """The memory of an operand's bytes `low` to `high`, which must all be inside it."""
    cdef Memory memory = locate(low, operand.bare)
    if memory.type == PAGEABLE:
        _check_pageable(operand, memory, low, high)
    elif high > memory.base + memory.size:
        if memory.registered and not operand.bare and memory.host_address == low:
            _check_pageable(operand, memory, low, high)
            memory.cpu_only = True
        elif not _extend_over_chunks(memory, high):
            what = "registration" if memory.registered else "allocation"
            raise InvalidCopyError(
                f"{operand.name} covers {high - low} bytes from {low:#x}, which runs "
                f"{high - memory.base - memory.size} bytes past its {MemoryType(memory.type).name.lower()} "
                f"{what} ({memory.size} bytes at {memory.base:#x}); reduce the sizes, pitches or offset")
    return memory


cdef int _check_pageable(Operand operand, Memory memory, int64_t low, int64_t high) except -1:
    """Only the two ends can be checked: nothing records where pageable allocations lie."""
    cdef Memory end = locate(high - 1, operand.bare)
    memory.cpu_only = end.type != PAGEABLE
    if end.type == DEVICE or not (operand.host_array or is_readable(low) and is_readable(high - 1)):
        raise InvalidCopyError(
            f"{operand.name} covers {high - low} bytes from {low:#x}, which is neither GPU memory nor all "
            "readable host memory; check the address and sizes, and that it has not been freed")
    return 0


cdef bint _extend_over_chunks(Memory memory, int64_t high) except -1:
    """Grows `memory` over adjacent VMM chunks until it reaches `high`, and notes the seams."""
    cdef Memory following
    memory.seams = []
    while memory.type == DEVICE and not memory.foreign and memory.base + memory.size < high:
        following = locate(memory.base + memory.size, True)
        if (following.runtime is not memory.runtime or following.type != DEVICE
                or not memory.runtime.are_chunks(memory, following)):
            break
        if Quirk.VMM_CHUNK_BOUNDS in memory.runtime.quirks:
            memory.seams.append(memory.base + memory.size)
        memory.size = following.base + following.size - memory.base
    return high <= memory.base + memory.size
