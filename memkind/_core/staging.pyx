"""The staged route: the CPU packs one chunk into a ring of pinned buffers while another is in flight."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals

from memkind._core.backend cimport DEVICE_TO_DEVICE, FROM_DEVICE, TO_DEVICE
from memkind._core.calls cimport Calls, calls_between
from memkind._core.layout cimport DST, SRC, Layout, Pieces, assign, cut, simplify, split_at, take
from memkind._core.pack cimport copy_on_cpu
from memkind._core.streams cimport Event
from memkind._core.tuning cimport tuning

from memkind._core import buffers

cdef enum:
    RING = 3  # one being packed, one in flight, and one to absorb jitter


cdef int64_t stage(Transfer transfer, Stream stream) except -1:
    """Returns the number of runtime calls, when all are done. With no stream, it only counts them."""
    cdef Pipeline pipeline = Pipeline(transfer, stream)
    if stream is None:
        return pipeline.count()
    cdef bint idle = False
    try:
        pipeline.borrow()
        if pipeline.side == DST:
            pipeline.upload()
        else:
            pipeline.download()
            idle = True
    finally:
        if not idle:
            stream.wait()  # should this fail, the buffers are never used again
        pipeline.give_back()
    return pipeline.made


@cython.final
cdef class Pipeline:
    cdef Layout layout
    cdef Pieces pieces
    cdef int side  # the device's
    cdef int64_t chunk_bytes, scratch_address, made
    cdef bint spread, secluded
    cdef Stream stream
    cdef Calls device_calls, link_calls
    cdef list slots, events
    cdef object scratch

    def __cinit__(self, Transfer transfer, Stream stream):
        self.side = DST if transfer.owner is transfer.dst else SRC
        self.secluded = transfer.owner.runtime.is_secluded(transfer.owner)
        assign(&self.layout, &transfer.layout)
        simplify(&self.layout, self.side)
        self.chunk_bytes = min(max(transfer.nbytes // tuning.chunks, tuning.least_chunk_bytes),
                               transfer.nbytes, tuning.block_bytes())
        self.pieces = cut(&self.layout, self.chunk_bytes)
        self.stream, self.slots, self.events = stream, [], [None] * RING
        self.device_calls = calls_between(transfer.dst, transfer.src, stream)
        self.link_calls = Calls.__new__(Calls)
        self.link_calls.stream, self.link_calls.kind = stream, TO_DEVICE if self.side == DST else FROM_DEVICE
        self.spread = transfer.spread and not self.device_calls.through_hsa
        self.device_calls.aligns_pitches &= not self.spread

    cdef int64_t count(self) except -1:
        for index in range(self.pieces.count):
            self.send(index, 0)
        return self.made

    cdef int borrow(self) except -1:
        runtime, device = self.stream.runtime, self.stream.device
        for _ in range(min(RING, self.pieces.count)):
            self.slots.append(buffers.host_buffer(runtime, device, self.chunk_bytes, self.secluded))
        if self.spread:
            self.scratch = buffers.device_buffer(runtime, device, self.chunk_bytes)
            self.spread = self.scratch is not None
        if self.spread:
            self.scratch_address, self.device_calls.kind = self.scratch.address, DEVICE_TO_DEVICE
        else:
            self.device_calls.through_hsa = self.device_calls.foreign
            self.device_calls.aligns_pitches = self.stream.runtime.odd_pitch_slow
        return 0

    cdef int give_back(self) except -1:
        for buffer in [*self.slots, self.scratch]:
            if buffer is not None:
                buffer.give_back()
        return 0

    cdef int upload(self) except -1:
        cdef int64_t index
        for index in range(self.pieces.count):
            if index >= RING:
                (<Event>self.events[index % RING]).wait()
            self.pack(index, self.slots[index % RING].address)
            self.send(index, self.slots[index % RING].address)
            if index + RING < self.pieces.count:
                self.events[index % RING] = self.stream.record()
        return 0

    cdef int download(self) except -1:
        cdef int64_t index, sent = 0
        if self.pieces.count == 1:  # a small copy would notice the event
            self.send(0, self.slots[0].address)
            self.stream.wait()
            return self.pack(0, self.slots[0].address)
        for index in range(self.pieces.count):
            while sent < min(index + RING, self.pieces.count):
                self.send(sent, self.slots[sent % RING].address)
                self.events[sent % RING] = self.stream.record()
                sent += 1
            (<Event>self.events[index % RING]).wait()
            self.pack(index, self.slots[index % RING].address)
        return 0

    cdef int pack(self, int64_t index, int64_t slot) except -1:
        """The CPU's half of a chunk: between the host operand and a slot."""
        cdef Layout piece, fill, drain
        take(&piece, &self.layout, self.pieces, index)
        split_at(slot, &piece, &fill, &drain, self.side == SRC)
        if self.side == DST:
            copy_on_cpu(&fill, streamed=True)  # only the GPU will read the slot
        else:
            copy_on_cpu(&drain, streamed=False)
        return PyErr_CheckSignals()

    cdef int send(self, int64_t index, int64_t slot) except -1:
        """The GPU's half of a chunk. One scratch block serves all, since the stream keeps them in order."""
        cdef Layout piece, fill, drain, link
        cdef Layout* half = &drain if self.side == DST else &fill
        take(&piece, &self.layout, self.pieces, index)
        link.width = split_at(self.scratch_address if self.spread else slot, &piece, &fill, &drain,
                              self.side == SRC)
        link.ndim, link.start[self.side], link.start[1 - self.side] = 0, self.scratch_address, slot
        simplify(half, DST)
        if self.spread and self.side == DST:
            self.made += self.link_calls.make(&link)
        self.made += self.device_calls.make(half)
        if self.spread and self.side == SRC:
            self.made += self.link_calls.make(&link)
        return 0
