# cython: cdivision=True
"""Copies any layout with the CPU. The sides must not overlap."""

from libc.stdint cimport int64_t
from libc.stdlib cimport llabs
from libc.string cimport memcpy

from memkind._core.layout cimport DST, SRC, Axis, assign, narrow, payload, simplify
from memkind._core.tuning cimport tuning
from memkind._core.workers cimport run_tasks

cdef enum:
    CACHE_LINE = 64
    TILE_BYTES = 16384
    SHORT_AXIS = 8
    INLINE_BYTES = 256  # shorter rows are not worth a call to memcpy
    GIL_BYTES = 4096  # shorter copies take less time than handing the GIL over

cdef Axis ONCE = Axis(1, [0, 0])

cdef struct Job:
    Layout layout
    int halvings


cdef void copy_on_cpu(const Layout* layout) noexcept:
    cdef Job job
    assign(&job.layout, layout)
    simplify(&job.layout, DST)
    cdef int64_t nbytes = payload(&job.layout), threads = tuning.threads
    job.halvings = 0
    while nbytes >= tuning.threaded_bytes and nbytes >> job.halvings + 1 >= tuning.task_bytes:
        job.halvings += 1
    if nbytes <= GIL_BYTES and not job.halvings:
        _copy(&job.layout)
    else:
        with nogil:
            run_tasks(_copy_part, &job, <int64_t>1 << job.halvings, threads if job.halvings else 1)


cdef void _copy_part(const void* shared, int64_t index) noexcept nogil:
    """Each bit of `index` picks a half of the longest axis, so a transposition is cut into squares."""
    cdef const Job* job = <const Job*>shared
    cdef Layout part
    cdef Axis* axis
    cdef int longest, bit
    cdef int64_t most, reach, length, first_half
    assign(&part, &job.layout)
    for bit in reversed(range(job.halvings)):
        longest, most, length = -1, part.width, part.width
        for number in range(part.ndim):
            axis = &part.axes[number]
            reach = axis.length * min(axis.stride[DST], llabs(axis.stride[SRC]) or axis.stride[DST])
            if axis.length > 1 and reach >= most:
                longest, most, length = number, reach, axis.length
        first_half = (length + 1) // 2
        narrow(&part, longest, first_half if index >> bit & 1 else 0, first_half)
    if payload(&part):
        _copy(&part)


cdef void _copy(Layout* layout) noexcept nogil:
    """Walks two axes in tight loops and the others as an odometer."""
    cdef int64_t index, rest, planes = 1
    cdef char* dst
    cdef char* src
    while layout.ndim < 2:
        layout.axes[layout.ndim] = ONCE
        layout.ndim += 1
    cdef bint transposing = False
    if layout.width < CACHE_LINE:  # pair the destination's fastest axis with the source's
        for axis in range(1, layout.ndim):
            if 0 < llabs(layout.axes[axis].stride[SRC]) < llabs(layout.axes[transposing].stride[SRC]):
                layout.axes[1], layout.axes[axis] = layout.axes[axis], layout.axes[1]
                transposing = True
    for axis in range(2, layout.ndim):
        planes *= layout.axes[axis].length
    for index in range(planes):
        dst, src, rest = <char*>layout.start[DST], <char*>layout.start[SRC], index
        for axis in range(2, layout.ndim):
            dst += rest % layout.axes[axis].length * layout.axes[axis].stride[DST]
            src += rest % layout.axes[axis].length * layout.axes[axis].stride[SRC]
            rest //= layout.axes[axis].length
        if transposing:
            _copy_tiles(dst, src, layout.width, layout.axes[0], layout.axes[1])
        else:
            _copy_plane(dst, src, layout.width, layout.axes[0], layout.axes[1])


cdef void _copy_tiles(char* dst, const char* src, int64_t width, Axis inner, Axis outer) noexcept nogil:
    """Transposes through a small buffer, since rows a power of two apart evict one another from the cache."""
    cdef char[TILE_BYTES] tile
    cdef int64_t side = 64 if width <= 4 else 32 if width <= 16 else 16
    cdef int64_t row = 0, column, rows, columns
    cdef char* to
    cdef const char* at
    while row < outer.length:
        rows, column = min(side, outer.length - row), 0
        while column < inner.length:
            columns = min(side, inner.length - column)
            to = dst + row * outer.stride[DST] + column * inner.stride[DST]
            at = src + row * outer.stride[SRC] + column * inner.stride[SRC]
            if outer.stride[SRC] == width and min(rows, columns) >= SHORT_AXIS:
                _copy_plane(tile, at, rows * width, Axis(columns, [rows * width, inner.stride[SRC]]), ONCE)
                _copy_plane(to, tile, width, Axis(columns, [inner.stride[DST], rows * width]),
                            Axis(rows, [outer.stride[DST], width]))
            elif columns >= rows:
                _copy_plane(to, at, width, Axis(columns, inner.stride), Axis(rows, outer.stride))
            else:
                _copy_plane(to, at, width, Axis(rows, outer.stride), Axis(columns, inner.stride))
            column += side
        row += side


cdef void _copy_plane(char* dst, const char* src, int64_t width, Axis inner, Axis outer) noexcept nogil:
    """Each branch passes constants, so that the compiler makes a loop of plain moves for it."""
    if width == 1:
        _copy_rows(dst, src, 1, 1, inner, outer)
    elif width == 2:
        _copy_rows(dst, src, 2, 2, inner, outer)
    elif width == 4:
        _copy_rows(dst, src, 4, 4, inner, outer)
    elif width == 8:
        _copy_rows(dst, src, 8, 8, inner, outer)
    elif width < 4:
        _copy_rows(dst, src, width, 2, inner, outer)
    elif width < 8:
        _copy_rows(dst, src, width, 4, inner, outer)
    elif width < 16:
        _copy_rows(dst, src, width, 8, inner, outer)
    elif width <= INLINE_BYTES:
        _copy_rows(dst, src, width, 16, inner, outer)
    else:
        _copy_rows(dst, src, width, width, inner, outer)


cdef inline void _copy_rows(char* dst, const char* src, int64_t width, int64_t move, Axis inner,
                            Axis outer) noexcept nogil:
    """Copies each row in moves of `move` bytes. The last may overlap the one before, never the gap."""
    cdef char* to
    cdef const char* at
    cdef int64_t done, row, _column
    for row in range(outer.length):
        to, at = dst + row * outer.stride[DST], src + row * outer.stride[SRC]
        for _column in range(inner.length):
            done = 0
            while done + move < width:
                memcpy(to + done, at + done, move)
                done += move
            memcpy(to + width - move, at + width - move, move)
            to += inner.stride[DST]
            at += inner.stride[SRC]
