# Memory that memkind allocates or registers, and the pool of blocks that it keeps for staging.

cdef enum Origin:
    NOT_THE_RUNTIMES, DEVICE_ALLOCATION, HOST_ALLOCATION, REGISTRATION

cdef enum:
    PORTABLE_AND_MAPPED = 3

cdef list _idle_blocks = []
cdef list _set_aside = []  # at most one idle block, which only the tables of batches may take
cdef int64_t _staging_bytes = 0  # pinned, whether idle or in use
cdef int64_t _pool_generation = 0  # blocks of an earlier one are freed when they come back


@cython.final
@cython.no_gc
cdef class Block:
    """The owner of an allocation, a registration or a mapping, or of a mapping and its registration."""

    cdef Runtime runtime
    cdef Handle context
    cdef Origin origin
    cdef Address address
    cdef int64_t nbytes, budgeted, generation
    cdef uint64_t identity
    cdef bint is_mapped
    cdef Stream* user  # the last, while a transfer has it
    cdef Event last_use
    cdef Stream lent_to  # while it is idle, but `last_use` may be to come

    def __dealloc__(self):
        with cython.critical_section(engine()):
            self.free()

    cdef void free(self) noexcept:
        global _staging_bytes
        _staging_bytes, self.budgeted = _staging_bytes - self.budgeted, 0
        # A child lacks its parent's pinned blocks, and may have put something else at their addresses.
        cdef bint inherited = self.origin != NOT_THE_RUNTIMES and self.runtime.is_inherited()
        if not self.give_up() and self.is_mapped and not inherited:
            mman.munmap(<void*>self.address, self.nbytes)
        self.origin, self.is_mapped = NOT_THE_RUNTIMES, False

    cdef bint is_alive(self) noexcept:
        """False once a reset has freed it, for its address may then be somebody else's."""
        return (self.origin != NOT_THE_RUNTIMES and not self.runtime.is_inherited()
                and self.runtime.allocation_id(self.address) == self.identity)

    cdef int map(self) except -1:
        cdef void* mapping = mman.mmap(
            NULL, self.nbytes, mman.PROT_READ | mman.PROT_WRITE, mman.MAP_PRIVATE | mman.MAP_ANONYMOUS, -1, 0)
        if mapping == mman.MAP_FAILED:
            raise MemoryError(f"no {self.nbytes} bytes can be had for a temporary")
        self.address, self.is_mapped = <Address>mapping, True
        mman.madvise(mapping, self.nbytes, mman.MADV_HUGEPAGE)
        return 0

    cdef int obtain(self, Origin origin) except -1:
        """The status of the runtime's call. For a registration, `address` is set already."""
        cdef Runtime runtime = self.runtime
        cdef Function function = (
            runtime.api.device_allocate if origin == DEVICE_ALLOCATION
            else runtime.api.host_allocate if origin == HOST_ALLOCATION else runtime.api.host_register)
        place = self.address if origin == REGISTRATION else <Word>&self.address
        status = runtime.call(self.context, WAITING | MAY_FAIL, function, place, self.nbytes,
                              PORTABLE_AND_MAPPED)
        if not status:
            self.origin, self.identity = origin, runtime.allocation_id(self.address)
        return status

    cdef int obtain_pinned(self) except -1:
        if not self.runtime.needs.allocates_staging:
            self.map()
            mman.madvise(<void*>self.address, self.nbytes, mman.MADV_DONTFORK)
        return self.obtain(REGISTRATION if self.is_mapped else HOST_ALLOCATION)

    cdef int give_up(self) except -1:
        """Undoes `obtain`, unless a reset has. Returns the status."""
        cdef Runtime runtime = self.runtime
        cdef Origin origin = self.origin
        if not self.is_alive():
            return 0
        if self.last_use is not None:
            self.last_use.poll(False)
        cdef Function function = (
            runtime.api.device_free if origin == DEVICE_ALLOCATION
            else runtime.api.host_free if origin == HOST_ALLOCATION else runtime.api.host_unregister)
        status = runtime.call(self.context, WAITING | MAY_FAIL, function, self.address)
        self.origin = origin if status else NOT_THE_RUNTIMES
        return status

    cdef Address alias_offset(self, const Stream* stream) except? -1:
        """From its address to the one that a kernel on the stream uses."""
        if self.origin != REGISTRATION:
            return 0
        if alias := self.runtime.kernel_address(stream.context, self.address, PINNED, True):
            return alias - self.address
        raise KernelError(f"GPU {stream.device} cannot reach pinned memory")

    cdef int note_user(self, Stream* stream, bint others_follow) except -1:
        """If no other block's work follows, the stream itself marks the use, which spares an event."""
        self.user, self.last_use = stream, record(stream) if others_follow else None
        return 0

    cdef int wait_for_user(self) except -1:
        if self.user and self.last_use is not None:
            return self.last_use.wait()
        return wait(self.user) if self.user and self.user.is_busy else 0


cdef Block _new_block(Runtime runtime, Handle context, int64_t nbytes):
    cdef Block block = Block.__new__(Block)
    block.runtime, block.context, block.nbytes = runtime, context, nbytes
    return block


cdef Block take_block(const Buffer* buffer, Order* order, Conditions* conditions):
    """A block for one slot of a buffer; or None, with the reason added to `conditions`."""
    global _staging_bytes
    cdef Block block
    if buffer.memory.type == PAGEABLE:
        block = _new_block(None, 0, buffer.nbytes)
        block.map()
        return block
    cdef Runtime runtime = <Runtime>buffer.memory.runtime
    cdef Handle context = runtime.context_of(buffer.memory.device, buffer.memory.context)
    block = _take_idle(buffer, context, stream_on(order, &buffer.memory))
    if block is not None:
        return block
    usual_bytes = 0 if conditions.refusals else tuning.block_bytes()
    block = _new_block(runtime, context, max(buffer.nbytes, usual_bytes))
    block.generation = _pool_generation
    if buffer.memory.type == DEVICE:
        conditions.no_scratch = block.obtain(DEVICE_ALLOCATION) != 0
        return None if conditions.no_scratch else block
    if _staging_bytes + block.nbytes > tuning.staging_bytes:
        conditions.over_budget += 1
        return None
    block.budgeted = block.nbytes
    _staging_bytes += block.nbytes
    status = block.obtain_pinned()
    if conditions.refusals + conditions.over_budget and runtime.needs.pinned_staging:
        runtime.check(status, runtime.api.host_register if block.is_mapped else runtime.api.host_allocate)
    conditions.refusals += status != 0
    return None if status else block


cdef Block _take_idle(const Buffer* buffer, Handle context, Stream* stream):
    """A block that a copy in flight uses serves only its stream, or one stream would wait for another."""
    cdef Block block
    cdef list busy = []
    cdef int64_t generation = _pool_generation
    while (block := _pop_idle(&buffer.memory, buffer.nbytes, context)) is not None:
        if block.last_use is not None and is_same_stream(&block.lent_to, stream):
            block.last_use.hold_back(stream)  # since a new stream can have a destroyed one's handle
            stream.is_busy = True
        elif block.last_use is not None and block.last_use.status() == NOT_READY:
            busy.append(block)
            continue
        break
    if generation == _pool_generation:
        _idle_blocks.extend(busy)
    return block


cdef Block _pop_idle(const Memory* wanted, int64_t nbytes, Handle context):
    """GPUs share their pinned blocks, unless `same_gpu_only`. Blocks that a reset took are dropped."""
    cdef Block block
    cdef Py_ssize_t index
    for index in reversed(range(len(_idle_blocks))):
        block = <Block>_idle_blocks[index]
        if not block.is_alive():  # and so is freed without releasing the GIL
            del _idle_blocks[index]
        elif (<void*>block.runtime == wanted.runtime and block.nbytes >= nbytes
              and (block.origin == DEVICE_ALLOCATION) == wanted.gpu_only
              and (block.context == context or not (wanted.gpu_only or wanted.same_gpu_only))):
            del _idle_blocks[index]
            return block
    return None


cdef int keep_blocks(list blocks) except -1:
    """Takes them from the list. One that a stream is still to use is marked with an event."""
    cdef Block block
    while blocks:
        block = blocks[-1]
        if block.user and block.user.is_busy:
            block.lent_to, block.last_use = block.user[0], record(block.user)
        elif block.user:
            block.last_use = None
        block.user = NULL
        del blocks[-1]
        if (block.origin != NOT_THE_RUNTIMES and block.generation == _pool_generation
                and block.nbytes <= tuning.block_bytes()):
            _idle_blocks.append(block)
    return 0


cdef int set_aside(Block block) except -1:
    """Keeps a block from the staged copies, which could otherwise leave none for a table."""
    if _set_aside or block.generation != _pool_generation or 2 * block.nbytes > tuning.staging_bytes:
        return keep_blocks([block])
    _set_aside.append(block)
    return 0


cdef int release_blocks() except -1:
    """Frees the idle blocks now, and those in use when their copy ends.

    To drop them is not enough: with no GIL, an object waits for the thread that made it to free it.
    """
    global _pool_generation, _idle_blocks, _set_aside
    cdef list empty = [], also_empty = [], idle = _idle_blocks, set_aside = _set_aside
    _pool_generation += 1
    _idle_blocks = empty
    _set_aside = also_empty
    for block in idle + set_aside:
        (<Block>block).free()
    return 0
