# Launches that carry their blocks' addresses. They need no memory of memkind's, so a graph can keep them.

cdef enum:
    MOST_OPEN_LISTS = 64


@cython.final
@cython.no_gc
cdef class BlockList:
    """The blocks of one shape that are waiting for a launch on one stream."""

    cdef Stream stream
    cdef ListLaunch launch

    cdef int add(self, const Address* start, int64_t nbytes) except -1:
        while not add_to_list(&self.launch, start, nbytes):
            self.send()
            PyErr_CheckSignals()
        return 0

    cdef int send(self) except -1:
        return context_of(&self.stream).kernels.launch_list(&self.stream, &self.launch)


cdef int list_blocks(dict lists, Layout* block, Axis blocks, int lead, const Table* table,
                     const Address* alias_offsets, const Stream* stream) except -1:
    """Adds the `blocks`, of which `block` is the first, to one of the lists. `send_lists` must follow."""
    cdef Address[2] start
    cdef int64_t number, nbytes = payload(block)
    simplify(block, lead)
    cdef tuple key = (<size_t>stream.runtime, stream.context, stream.handle, shape_of(block))
    cdef BlockList found = lists.get(key)
    if found is None:
        if len(lists) == MOST_OPEN_LISTS:
            send_lists(lists)
        found = lists[key] = BlockList.__new__(BlockList)
        found.stream = stream[0]
        start_list(&found.launch, block)
    for number in range(blocks.length):
        for side in range(2):
            start[side] = real_start(block, &blocks, table, side, number) + alias_offsets[side]
        found.add(start, nbytes)
    return 0


cdef int send_lists(dict lists) except -1:
    while lists:
        (<BlockList>lists.popitem()[1]).send()
    return 0


cdef tuple shape_of(const Layout* block):
    """Equal for the simplified blocks that can share a list."""
    return block.width if block.ndim else 0, (<char*>block.axes)[:block.ndim * sizeof(Axis)]
