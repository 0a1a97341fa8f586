# cython: cdivision=True
"""Turns a layout into the fewest linear, 2D and 3D calls that every release gets right."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdlib cimport llabs

from memkind._core.backend cimport DEVICE, DEVICE_TO_DEVICE, FROM_DEVICE, HOST_TO_HOST, TO_DEVICE
from memkind._core.layout cimport DST, SRC, assign, narrow, span
from memkind._core.tuning cimport tuning

from bisect import bisect_right

from memkind._core.quirks import Quirk

cdef int64_t LARGEST_PITCH = 2**31 - 2  # Quirk.PITCH_TRUNCATED, and the limit of 3D and captured copies


cdef Calls calls_between(Memory dst, Memory src, Stream stream):
    """With no stream, the calls are only counted."""
    cdef Calls calls = Calls.__new__(Calls)
    calls.stream = stream
    calls.kind = (TO_DEVICE if dst.type == DEVICE else 0) | (FROM_DEVICE if src.type == DEVICE else 0)
    calls.dst_seams, calls.src_seams = dst.seams, src.seams
    if calls.kind == HOST_TO_HOST:  # Quirk.HOST_COPY_CRASHES and CAPTURED_HOST_LINEAR
        calls.always_pitched = dst.runtime is not None and dst.runtime.platform == "hip"
        calls.aligns_pitches = calls.always_pitched
    elif calls.kind != DEVICE_TO_DEVICE:
        calls.aligns_pitches = (dst if dst.type == DEVICE else src).runtime.odd_pitch_slow
    if dst.foreign and dst.type == DEVICE or src.foreign and src.type == DEVICE:
        calls.foreign = True
        calls.through_hsa = Quirk.HSA_MEMORY_UNKNOWN in (dst if dst.type == DEVICE else src).runtime.quirks
    return calls


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Calls:
    cdef int64_t make(self, const Layout* layout) except -1:
        """Makes the calls for a layout led by DST, and returns how many."""
        cdef Layout part
        cdef int64_t count, reach = 0, length, first_length
        cdef int widest = -1, side = DST
        cdef int64_t seam = _crossed_seam(layout, DST, self.dst_seams)
        if not seam:
            side, seam = SRC, _crossed_seam(layout, SRC, self.src_seams)
        if not seam:
            return self._make_unseamed(layout)
        length, first_length = layout.width, seam - layout.start[side]
        for axis in range(layout.ndim):  # Quirk.VMM_CHUNK_BOUNDS: halve down to the row with the seam
            if _reach(&layout.axes[axis], side) > reach:
                widest, reach = axis, _reach(&layout.axes[axis], side)
                length = layout.axes[axis].length
                first_length = length // 2
        assign(&part, layout)
        narrow(&part, widest, 0, first_length)
        count = self.make(&part)
        assign(&part, layout)
        narrow(&part, widest, first_length, length)
        return count + self.make(&part)

    cdef int64_t _make_unseamed(self, const Layout* layout) except -1:
        cdef Layout rest
        cdef Box box
        cdef Axis rows, slices
        cdef int64_t index, phase, row, plane, height, phases = 1, count = 1
        assign(&rest, layout)
        rows = self._pop_rows(&rest, &phases)
        slices = _pop_slices(&rest, &rows) if phases == 1 else Axis(1, [0, 0])
        cdef int64_t most_height = min(rows.length, tuning.most_rows)
        cdef int64_t most_depth = tuning.most_rows // most_height
        for axis in range(rest.ndim):
            count *= rest.axes[axis].length
        cdef int64_t per_box = _parts(slices.length, most_depth) * (
            rows.length % phases * _parts(rows.length // phases + 1, most_height)
            + (phases - rows.length % phases) * _parts(rows.length // phases, most_height))
        if self.stream is None:
            return count * per_box
        box.width = rest.width
        box.dst_slice, box.src_slice = slices.stride[DST], slices.stride[SRC]
        for index in range(count):
            for phase in range(phases):
                height = _parts(rows.length - phase, phases)
                plane = 0
                while plane < slices.length:
                    row = 0
                    while row < height:
                        box.height = min(height - row, most_height)
                        box.depth = min(slices.length - plane, most_depth)
                        box.dst_pitch, box.src_pitch = rows.stride[DST] * phases, rows.stride[SRC] * phases
                        box.dst = _start(&rest, DST, index) + (phase + row * phases) * rows.stride[DST]
                        box.src = _start(&rest, SRC, index) + (phase + row * phases) * rows.stride[SRC]
                        box.dst += plane * box.dst_slice
                        box.src += plane * box.src_slice
                        self._send(&box)
                        row += most_height
                    plane += most_depth
            if index:
                PyErr_CheckSignals()
        return count * per_box

    cdef Axis _pop_rows(self, Layout* layout, int64_t* phases) noexcept:
        """The axis that saves most calls as the height of a box.

        Rows go as `phases` interleaved sets, each with that many times the pitch, if they overlap in the
        source (a sliding window), or to make an odd pitch a multiple of 4 (Quirk.ODD_PITCH_SLOW).
        """
        cdef Axis* axis
        cdef int64_t needed, saving, best_saving = 1
        cdef int index, best = -1
        for index in range(layout.ndim):
            axis = &layout.axes[index]
            if not 0 < axis.stride[SRC] <= LARGEST_PITCH:
                continue
            needed = _parts(layout.width, axis.stride[SRC])
            if self.aligns_pitches and (self.always_pitched or axis.length > tuning.many_odd_rows):
                while (axis.stride[DST] | axis.stride[SRC]) % 4 * needed % 4:
                    needed += 1
            if max(axis.stride[DST], axis.stride[SRC]) > LARGEST_PITCH // needed:
                continue
            saving = axis.length // needed
            for outer in range(layout.ndim if needed == 1 else 0):
                if outer != index and _stacks(&layout.axes[outer], axis):
                    saving = max(saving, axis.length * layout.axes[outer].length)
            if saving > best_saving:
                best, best_saving, phases[0] = index, saving, needed
        return _pop(layout, best)

    cdef int _send(self, Box* box) except -1:
        cdef Box half
        if self.through_hsa:
            return self.stream.runtime.copy_foreign(box)
        if box.height == box.depth == 1:
            box.dst_pitch = box.src_pitch = _parts(box.width, 4) * 4 if self.always_pitched else 0
        if box.dst_pitch > LARGEST_PITCH:  # one row, too long to be pitched
            half = box[0]
            half.width = box.width // 2
            self._send(&half)
            half.dst, half.src = box.dst + half.width, box.src + half.width
            half.width = box.width - half.width
            return self._send(&half)
        return self.stream.runtime.copy(self.stream.context, self.stream.handle, box, self.kind)


cdef inline int64_t _parts(int64_t length, int64_t most) noexcept:
    return (length + most - 1) // most


cdef inline int64_t _reach(const Axis* axis, int side) noexcept:
    return llabs(axis.stride[side]) * (axis.length - 1)


cdef int64_t _crossed_seam(const Layout* layout, int side, list seams) except -1:
    """The middle one of the seams that a side crosses, or 0."""
    cdef int64_t low = 0, high = 0
    if not seams:
        return 0
    span(layout, side, &low, &high)
    first, last = bisect_right(seams, low), bisect_right(seams, high - 1)
    return seams[(first + last) // 2] if first < last else 0


cdef int64_t _start(const Layout* layout, int side, int64_t index) noexcept:
    """The address of a layout's run number `index`."""
    cdef int64_t address = layout.start[side]
    for axis in range(layout.ndim):
        address += index % layout.axes[axis].length * layout.axes[axis].stride[side]
        index //= layout.axes[axis].length
    return address


cdef Axis _pop(Layout* layout, int axis) noexcept:
    """Takes an axis out of the layout; -1 gives one of a single step."""
    if axis < 0:
        return Axis(1, [0, 0])
    cdef Axis popped = layout.axes[axis]
    layout.ndim -= 1
    layout.axes[axis] = layout.axes[layout.ndim]
    return popped


cdef bint _stacks(const Axis* outer, const Axis* rows) noexcept:
    """Whether `outer` can be the depth of a box: the runtime counts a slice in whole rows."""
    for side in range(2):
        if (not rows.stride[side] * rows.length <= outer.stride[side] <= LARGEST_PITCH
                or outer.stride[side] % rows.stride[side]):
            return False
    return True


cdef Axis _pop_slices(Layout* layout, const Axis* rows) noexcept:
    cdef int index, best = -1
    for index in range(layout.ndim if rows.length > 1 else 0):
        if _stacks(&layout.axes[index], rows) and (
                best < 0 or layout.axes[index].length > layout.axes[best].length):
            best = index
    return _pop(layout, best)
