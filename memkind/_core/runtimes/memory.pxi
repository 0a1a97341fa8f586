# What memory an address refers to, and whether a range stays inside it.

cdef PyThread_type_lock _pinning_lock = PyThread_allocate_lock()
cdef unsigned long _pinning_thread = 0
cdef Address _pinning_low = 0, _pinning_high = 0


cdef bint lock_pinning(Address low, Address high) noexcept:
    """Call before registering or unregistering a range, as a query beside that can crash the runtime.

    The result is for `unlock_pinning`. A thread waits neither for itself, nor for those that exit stopped.
    """
    global _pinning_thread, _pinning_low, _pinning_high
    if _pinning_thread == <unsigned long>PyThread_get_thread_ident() or not Py_IsInitialized():
        _pinning_low, _pinning_high = min(low, _pinning_low), max(high, _pinning_high)
        return False
    with nogil:
        PyThread_acquire_lock(_pinning_lock, WAIT_LOCK)
    _pinning_thread, _pinning_low, _pinning_high = PyThread_get_thread_ident(), low, high
    return True


cdef void unlock_pinning(bint locked) noexcept:
    global _pinning_thread, _pinning_high
    if locked:
        _pinning_thread = _pinning_high = 0
        PyThread_release_lock(_pinning_lock)


cdef int locate(Memory* memory, Address address, bint may_start) except -1:
    """Asks each runtime. Without `may_start` none is loaded or initialised, since none need exist."""
    if may_start and not _runtimes:
        default_runtime()
    cdef Py_ssize_t asked = len(_runtimes)
    while not _ask_runtimes(memory, address, may_start):
        if not have_arrived(&asked):
            return _ask_below(memory, address)
    return 0


cdef bint _ask_runtimes(Memory* memory, Address address, bint may_start) except -1:
    memset(memory, 0, sizeof(Memory))
    memory.device, memory.host_address = NO_DEVICE, address
    for runtime in _runtimes:
        if address and (<Backend>runtime).is_usable(may_start):
            if _pinning_low <= address < _pinning_high:
                unlock_pinning(lock_pinning(address, address))
            if (<Backend>runtime).query(address, memory):
                return _set_owner(memory, <Runtime>runtime)
    return False


cdef bint _ask_below(Memory* memory, Address address) except -1:
    cdef Backend runtime
    for runtime in _runtimes:
        if address and runtime.is_usable(False) and runtime.query_below(address, memory):
            return _set_owner(memory, runtime)
    return False


cdef inline bint _set_owner(Memory* memory, Runtime runtime) noexcept:
    memory.runtime, memory.needs = <void*>runtime, &runtime.needs
    memory.gpu_only = memory.type == DEVICE or memory.type == MANAGED and runtime.managed_is_gpu_only
    if memory.type == DEVICE:
        memory.host_address = 0
    return True


cdef list locate_range(Memory* memory, str name, Address low, Address high, bint is_bare, bint is_host_array):
    """Locates the bytes `low` to `high` of the operand `name`, which must all be in one memory.

    Returns the list that `memory.seams` points to, for the caller to keep, or None.
    """
    locate(memory, low, is_bare)
    seams = _check_bounds(memory, name, low, high, is_bare, is_host_array)
    if not memory.is_virtual:
        return seams
    if memory.user == NO_DEVICE:
        raise InvalidCopyError(
            f"{name} is virtual memory at {low:#x} that no GPU may use; call hipMemSetAccess for it")
    if memory.user != memory.device or memory.needs_kernel:
        memory.device, memory.is_lent, memory.from_hsa = memory.user, True, True
    return _find_pool_seams(memory, low, high) if seams is None else seams


cdef list _find_pool_seams(Memory* memory, Address low, Address high):
    """A call that starts past one seam of a pool must not cross the next: Quirk.POOL_CHUNK_REPORTED.

    If the range crosses none, `memory` shrinks to the part between two, since a batch reuses it.
    """
    cdef Memory last
    cdef Address end = memory.base + memory.size, seam
    if memory.size <= MEMKIND_POOL_CHUNK_:
        return None
    locate(&last, end - 1, False)
    if not last.pool_seam:
        return None
    seam = low + (last.pool_seam - low - 1) % MEMKIND_POOL_CHUNK_ + 1
    if seam >= high:
        memory.base = max(memory.base, seam - MEMKIND_POOL_CHUNK_)
        memory.size = min(seam, end) - memory.base
        return None
    seams = list(range(seam, high, MEMKIND_POOL_CHUNK_))
    memory.seams = <void*>seams
    return seams


cdef list _check_bounds(Memory* memory, str name, Address low, Address high, bint is_bare,
                        bint is_host_array):
    cdef Memory whole
    if memory.from_hsa and not memory.size:  # HSA gives no bounds of virtual memory
        locate(&whole, high - 1, False)
        if not (whole.from_hsa and not whole.size and whole.user == memory.user):
            raise InvalidCopyError(
                f"{name} covers {high - low} bytes from {low:#x}, which runs past its mapping; reduce the "
                "sizes, pitches or offset")
    elif memory.type != PAGEABLE and high > memory.base + memory.size:
        whole = memory[0]
        seams = _extend(&whole, low, high)
        if high <= whole.base + whole.size:
            memory[0] = whole
            memory.seams = <void*>seams if memory.registered or memory.needs.splits_at_seams else NULL
            return seams
        if is_bare or not memory.registered or memory.host_address != low:
            what = "registration" if memory.registered else "allocation"
            raise InvalidCopyError(
                f"{name} covers {high - low} bytes from {low:#x}, which runs "
                f"{high - whole.base - whole.size} bytes past its {MemoryType(memory.type).name.lower()} "
                f"{what} ({whole.size} bytes at {whole.base:#x}); reduce the sizes, pitches or offset")
        memory.cpu_only = True
    # HSA's host memory too, since HSA can name the CPU as the owner of another process's device memory.
    if (memory.type == PAGEABLE or memory.cpu_only) and not is_host_array:
        _check_host_range(name, low, high)
    return None


cdef int _check_host_range(str name, Address low, Address high) except -1:
    """Only the two ends can be checked: nothing records where pageable allocations lie."""
    cdef Memory end
    if not _ask_runtimes(&end, high - 1, False):
        _ask_below(&end, high - 1)
    if end.gpu_only or not (is_readable(low) and is_readable(high - 1)):
        raise InvalidCopyError(
            f"{name} covers {high - low} bytes from {low:#x}, which is neither GPU memory nor all readable "
            "host memory; check the address and sizes, and that it has not been freed")
    return 0


cdef list _extend(Memory* memory, Address low, Address high):
    """Grows `memory` towards `high`, over adjacent VMM chunks or registrations. Returns where they meet."""
    cdef Memory following, last = memory[0]
    cdef Backend runtime = <Backend>memory.runtime
    cdef list seams = []
    while last.base + last.size < high and not memory.from_hsa:
        locate(&following, last.base + last.size, True)
        if following.runtime != memory.runtime or following.type != memory.type or not (
                runtime.are_chunks(&last, &following) if memory.type == DEVICE
                else memory.host_address == low and following.host_address == following.base
                and (seams or runtime.is_registration(&last)) and runtime.is_registration(&following)):
            break
        seams.append(following.base)
        memory.read_only, following.user = memory.read_only or following.read_only, memory.user
        memory.size, last = following.base + following.size - memory.base, following
        if memory.type == PINNED and following.device != memory.device:
            memory.device = NO_DEVICE
    return seams
