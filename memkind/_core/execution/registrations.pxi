# Users' arrays that memkind has registered. Each stays so while a `pinned` block or a copy relies on it.

cdef enum:
    SEARCH_STEP_BYTES = 4096

cdef dict _registrations = {}  # by first byte
cdef list _registered_starts = []  # its keys, sorted


@cython.final
@cython.no_gc
cdef class Registration:
    """`uses` counts all that rely on it, and `pins` those of them that are `pinned` blocks."""

    cdef Block block
    cdef object owner
    cdef int64_t uses, pins


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Use:
    """One reliance on a registration. The last to go ends it."""

    cdef Registration registration
    cdef bint is_pin

    def __dealloc__(self):
        with cython.critical_section(engine()):
            self.end()

    cdef void end(self) noexcept:
        cdef Registration registration = self.registration
        if registration is None:
            return
        self.registration = None
        registration.pins -= self.is_pin
        registration.uses -= 1
        if not registration.uses:
            _end_registration(registration)


cdef Use _new_use(Registration registration, bint is_pin):
    cdef Use use = Use.__new__(Use)
    use.registration, use.is_pin = registration, is_pin
    registration.pins += is_pin
    registration.uses += 1
    return use


cdef int share_uses(reliance, list uses) except -1:
    """Adds a new use for each one in `reliance`, which is what `locate_side` gives, or a list of those."""
    if type(reliance) is Use:
        uses.append(_new_use((<Use>reliance).registration, False))
    elif type(reliance) is list:
        for part in <list>reliance:
            share_uses(part, uses)
    return 0


cdef int end_uses(list uses) except -1:
    """To drop them is not enough: with no GIL, an object waits for the thread that made it to free it."""
    for use in uses:
        (<Use>use).end()
    return 0


cdef int _end_registration(Registration registration) except -1:
    cdef Block block = registration.block
    if block.runtime.is_inherited():  # and so may the lock be, held by a thread that is gone
        return 0
    locked = lock_pinning(block.address, block.address + block.nbytes)
    try:
        # Another thread may have pinned it again meanwhile. If it cannot be ended, its array must stay alive.
        if not (registration.uses or block.give_up()) and _registrations.get(block.address) is registration:
            del _registered_starts[bisect_right(_registered_starts, block.address) - 1]
            del _registrations[block.address]
    finally:
        unlock_pinning(locked)
    return 0


cdef Registration _registration_of(const Memory* memory, Address address):
    """memkind's registration at `address`, which `memory` describes, or None."""
    if not _registrations or memory.type != PINNED:
        return None
    cdef Registration found = _registrations.get(memory.base + memory.host_address - address)
    return found if found is not None and found.block.is_alive() else None


cdef Use rely_on_registration(Memory* memory, Address address):
    """Call straight after locating `memory`. A registration that only earlier copies keep is left to end."""
    cdef Registration registration = None if memory.cpu_only else _registration_of(memory, address)
    if registration is None:
        return None
    memory.cpu_only = not registration.pins
    return None if memory.cpu_only else _new_use(registration, False)


cdef list rely_on_parts(Memory* memory, Address low, list seams):
    """The same for a range that lies in several registrations. The result keeps `seams` too."""
    cdef Memory part
    cdef list uses = [seams]
    for start in [low, *seams] if _registrations else ():
        locate(&part, start, False)
        uses.append(rely_on_registration(&part, start))
        memory.cpu_only |= part.cpu_only or part.type != PINNED
    return uses


cdef int pin(Address low, Address high, object owner, list pins) except -1:
    """Shares memkind's registrations in a range, fills the gaps between all, and adds the uses to `pins`."""
    cdef Runtime runtime = default_runtime()
    cdef Registration registration
    cdef Memory memory
    runtime.require_own()
    locked = lock_pinning(low, high)
    try:
        while low < high:
            if not _is_pinned(&memory, low):
                registration = Registration.__new__(Registration)
                registration.owner, registration.block = owner, _register_gap(runtime, low, high)
                pins.append(_new_use(registration, True))
                if low not in _registrations:  # where one that a reset ended may remain
                    _registered_starts.insert(bisect_right(_registered_starts, low), low)
                _registrations[low] = registration
                low += registration.block.nbytes
            else:
                registration = _registration_of(&memory, low)
                if registration is not None:
                    pins.append(_new_use(registration, True))
                low = memory.base + memory.size
    finally:
        unlock_pinning(locked)
    return 0


cdef Block _register_gap(Runtime runtime, Address low, Address high):
    """Registers from `low` up to the first registration that there is already."""
    cdef Memory inner
    cdef Address start
    cdef Py_ssize_t place = bisect_right(_registered_starts, low)
    while place < len(_registered_starts) and (start := _registered_starts[place]) < high:
        if (<Registration>_registrations[start]).block.is_alive():
            high = start
        place += 1
    while _is_pinned(&inner, high - 1):
        high = inner.base
    # No call lists registrations, and looking page by page is slow, so first assume there is none inside.
    cdef Block block = _new_block(runtime, runtime.context_of(runtime.current_device(), 0), high - low)
    block.address = low
    cdef int status = block.obtain(REGISTRATION)
    if not status and _is_pinned(&inner, high - 1) and inner.base == low:
        return block
    block.give_up()  # HIP accepts it, but then loses sight of all after the inner one
    if status != ALREADY_REGISTERED:
        runtime.check(status, runtime.api.host_register)
    for start from low <= start < high by SEARCH_STEP_BYTES:
        if _is_pinned(&inner, start):
            return _register_gap(runtime, low, inner.base)
    raise InvalidCopyError(
        f"host_array holds someone else's registration of less than a page, between {low:#x} and {high:#x}; "
        "unregister that first")


cdef bint _is_pinned(Memory* memory, Address address) except -1:
    locate(memory, address, True)
    return memory.runtime != NULL
