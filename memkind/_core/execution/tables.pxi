# Memory for the tables that kernels read.

cdef enum:
    ROW_BYTES = 16
    TABLE_ALIGNMENT = 256  # so that no cache line that a running kernel has read gets a new table

cdef void* _shelf = NULL  # the one with room. It is not counted as a reference, so it ends with its copies


@cython.final
@cython.no_gc
cdef class Shelf:
    """A block that the tables of many copies share. It goes back to the pool when they are all done."""

    cdef Block block
    cdef int64_t used

    def __dealloc__(self):
        global _shelf
        if _shelf == <void*>self:
            _shelf = NULL
        if self.block is not None and Py_IsInitialized():
            keep_blocks([self.block])


cdef Address place_table(const Layout* layout, const Table* table, const Address* alias_offsets, list shelves,
                         list scratch, Order* order, Stream* stream) except? -1:
    """Puts a layout's part of a table where a kernel on the stream can read it; 0 if it cannot.

    Returns the address that block 0 would have there. `shelves` must be kept until the kernel is done, and
    `scratch` be given to `keep_blocks` after the launch.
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
    cdef Shelf shelf = <Shelf>_shelf if _shelf else None
    if shelf is not None and (
            <void*>shelf.block.runtime == stream.runtime and shelf.used + nbytes <= shelf.block.nbytes
            and shelf.block.generation == _pool_generation and shelf.block.is_alive()):
        return shelf
    shelf = Shelf.__new__(Shelf)
    shelf.block = _take_table_block(PINNED, nbytes, order, stream)
    if shelf.block is None:
        return None
    _shelf = <void*>shelf
    return shelf


cdef Block _take_table_block(int type, int64_t nbytes, Order* order, const Stream* stream):
    cdef Buffer buffer
    cdef Conditions conditions
    memset(&buffer, 0, sizeof(buffer))
    memset(&conditions, 0, sizeof(conditions))
    buffer.nbytes, buffer.memory.type, buffer.memory.gpu_only = nbytes, type, type == DEVICE
    buffer.memory.runtime, buffer.memory.device = stream.runtime, stream.device
    buffer.memory.context = stream.context
    return take_block(&buffer, order, &conditions)
