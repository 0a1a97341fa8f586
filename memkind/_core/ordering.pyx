"""Which streams a copy must follow, and which must follow it."""

cimport cython

from memkind._core.backend cimport DEVICE, MANAGED, NO_DEVICE, PAGEABLE
from memkind._core.streams cimport null_stream, stream_from

from memkind._core.errors import UncapturableError


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Order:
    """No streams, one or two; `first` is the one to run on if it is on a GPU that can."""

    cdef Stream on(self, Runtime runtime, int device):
        """The stream for work on a GPU: one of ours if it is there, else that GPU's null stream."""
        cdef Stream stream
        for stream in self.streams:
            if stream.runtime is runtime and stream.device == device:
                return stream
        stream = null_stream(runtime, device)
        stream.is_capturing()  # raises if using it would break a capture
        return stream

    cdef int wait(self) except -1:
        for stream in self.streams:
            (<Stream>stream).wait()
        return 0


cdef Order order_for(Operand dst, Memory dst_memory, Operand src, Memory src_memory, object stream):
    cdef Order order = Order.__new__(Order)
    cdef Stream second = None
    cdef Memory lead = dst_memory if _rank(dst_memory) > _rank(src_memory) else src_memory
    cdef int device = lead.device if lead.type == DEVICE else NO_DEVICE
    if stream is not None:
        order.first = stream_from(stream, lead.runtime, device)
    elif lead.runtime is not None:
        order.first = _own_stream(src, src_memory, lead, device)
        second = _own_stream(dst, dst_memory, lead, device)
        if order.first is None or second is not None and second.is_same(order.first):
            order.first, second = second or stream_from(0, lead.runtime, device), None
    order.streams = () if order.first is None else (order.first,) if second is None else (order.first, second)
    for each in order.streams:
        order.capturing |= (<Stream>each).is_capturing()
    if order.capturing and second is not None:
        raise UncapturableError(
            "dst and src have different current streams, and one is being captured; pass it as stream=")
    return order


cdef inline int _rank(Memory memory) noexcept:
    return 2 if memory.type == DEVICE else memory.type != PAGEABLE


cdef Stream _own_stream(Operand operand, Memory memory, Memory lead, int device):
    """The stream that an operand's pending work is on. Pinned memory has one only if its library says so."""
    if memory.type == PAGEABLE:
        return None
    if memory.type == DEVICE:
        device = memory.device
    elif device == NO_DEVICE or memory.runtime is not lead.runtime:
        device = memory.runtime.current_device()
    current = None if operand.current_stream is None else operand.current_stream(device)
    if current is not None:
        return stream_from(current[0], memory.runtime, current[1])
    if memory.type == DEVICE or memory.type == MANAGED or memory.runtime is not lead.runtime:
        return null_stream(memory.runtime, device)
    return None
