# Memory for the tables that kernels read.

cdef enum:
    ROW_BYTES = 16
    TABLE_ALIGNMENT = 256  # so that no cache line that a running kernel has read gets a new table

cdef object _shelf = None  # a weak reference to the one with room, so that it ends with its copies


@cython.final
@cython.no_gc
cdef class Shelf:
    """A block that the tables of many copies share. When they are all done, it is set aside for the next."""

    cdef Block block
    cdef int64_t used
    cdef object __weakref__

    def __dealloc__(self):
        with cython.critical_section(engine()):
            if self.block is not None and Py_IsInitialized():
                set_aside(self.block)


cdef inline int64_t most_table_rows() noexcept:
    """A table that outgrew the pool's blocks would be freed after use, and freeing waits for the GPU."""
    return max(1, tuning.block_bytes() // ROW_BYTES)


cdef bint launch_with_table(const Layout* layout, int lead, const Table* table, const Address* alias_offsets,
                            list shelves, Order* order, Stream* stream) except -1:
    """False if no memory can be had for the table. `shelves` must be kept until the kernel is done."""
    cdef Launch launch
    cdef list scratch = []
    find_launch(&launch, layout, lead)
    try:
        if shifts := _place_table(layout, table, alias_offsets, shelves, scratch, order, stream):
            context_of(stream).kernels.launch(stream, &launch, shifts)
    finally:
        keep_blocks(scratch)
    return shifts != 0


cdef Address _place_table(const Layout* layout, const Table* table, const Address* alias_offsets,
                          list shelves, list scratch, Order* order, Stream* stream) except? -1:
    """Puts a layout's part of a table where a kernel on the stream can read it; 0 if it cannot.

    Returns the address that block 0 would have there.
    """
    cdef int64_t first = 0, count = blocks_in(layout, &first), nbytes = count * ROW_BYTES
    cdef Shelf shelf = _shelf_for(nbytes, order, stream)
    if shelf is None:
        return 0
    cdef Pair* rows = <Pair*>(shelf.block.address + shelf.used)
    shelf.used += nbytes + TABLE_ALIGNMENT - 1 & -TABLE_ALIGNMENT
    shelves.append(shelf)
    write_shifts(rows, table, first, count, alias_offsets)
    cdef Block on_gpu = None
    if payload(layout) >= tuning.uploaded_table_bytes:
        on_gpu = _take_table_block(DEVICE, nbytes, order, stream)
    if on_gpu is None:
        return <Address>rows + shelf.block.alias_offset(stream) - first * ROW_BYTES
    cdef Box box = Box(on_gpu.address, <Address>rows, nbytes, 1, 1, 0, 0, 0, 0)
    on_gpu.note_user(stream, False)
    scratch.append(on_gpu)
    (<Runtime>stream.runtime).copy(stream.context, stream.handle, &box, TO_DEVICE, WITHOUT_GIL)
    return on_gpu.address - first * ROW_BYTES


cdef Shelf _shelf_for(int64_t nbytes, Order* order, const Stream* stream):
    global _shelf
    cdef Shelf shelf = None if _shelf is None else _shelf()
    if shelf is not None and _has_room(shelf.block, shelf.used + nbytes, stream):
        return shelf
    shelf = Shelf.__new__(Shelf)
    cdef Block block = _set_aside.pop() if _set_aside else None
    if block is None or not _has_room(block, nbytes, stream):
        keep_blocks(None if block is None else [block])
        block = _take_table_block(PINNED, nbytes, order, stream)
    if block is None:
        return None
    shelf.block, _shelf = block, weak_reference(shelf)
    return shelf


cdef inline bint _has_room(Block block, int64_t nbytes, const Stream* stream) noexcept:
    return (<void*>block.runtime == stream.runtime and nbytes <= block.nbytes
            and block.generation == _pool_generation and block.is_alive())


cdef Block _take_table_block(int type, int64_t nbytes, Order* order, const Stream* stream):
    cdef Buffer buffer
    cdef Conditions conditions
    memset(&buffer, 0, sizeof(buffer))
    memset(&conditions, 0, sizeof(conditions))
    buffer.nbytes, buffer.memory.type, buffer.memory.gpu_only = nbytes, type, type == DEVICE
    buffer.memory.runtime, buffer.memory.device = stream.runtime, stream.device
    buffer.memory.context = stream.context
    return take_block(&buffer, order, &conditions)
