# Copies any layout with the CPU. The sides must not overlap.

cdef extern from * nogil:
    """
    #ifdef __SSE2__
    #include <emmintrin.h>
    #define stream16(to, at) _mm_stream_si128((__m128i*)(to), _mm_loadu_si128((const __m128i*)(at)))
    #define finish_streaming() _mm_sfence()
    #else
    #define stream16(to, at) memcpy(to, at, 16)
    #define finish_streaming() ((void)0)
    #endif
    #define prefetch(at) __builtin_prefetch(at, 0, 2)
    """
    void stream16(char*, const char*)
    void finish_streaming()
    void prefetch(const char*)

cdef enum:
    CACHE_LINE = 64
    TILE_BYTES = 16384
    SHORT_AXIS = 8
    LONG_AXIS = 16
    STRIP = 64
    LONG_ROW_BYTES = 4096
    INLINE_BYTES = 256  # shorter rows are not worth a call to memcpy
    GIL_BYTES = 4096  # shorter copies take less time than handing the GIL over

cdef Axis ONCE = Axis(1, [0, 0])

cdef struct Packing:
    Layout layout
    const Table* table
    int halvings
    bint streamed
    int64_t prefetch_bytes, threads


cdef void copy_on_cpu(const Layout* layout, bint streamed, const Table* table) noexcept:
    """`layout` is simplified, led by DST. With `streamed`, long rows are written past the cache."""
    cdef Packing job
    _prepare_packing(&job, layout, streamed, table)
    if payload(layout) <= GIL_BYTES and not job.halvings:
        _copy(&job.layout, &job)
    else:
        with nogil:
            _pack(&job)


cdef inline void _prepare_packing(Packing* job, const Layout* layout, bint streamed,
                                  const Table* table) noexcept:
    assign(&job.layout, layout)
    cdef int64_t nbytes = payload(&job.layout)
    job.halvings, job.streamed, job.table, job.threads = 0, streamed, table, tuning.threads
    job.prefetch_bytes = tuning.prefetch_bytes if nbytes >= tuning.threaded_bytes else 0
    while (nbytes >= tuning.threaded_bytes and nbytes >> job.halvings + 1 >= tuning.task_bytes
           and 1 << job.halvings < tuning.most_tasks):
        job.halvings += 1


cdef inline void _pack(const Packing* job) noexcept nogil:
    run_tasks(_copy_part, job, <int64_t>1 << job.halvings, job.threads if job.halvings else 1)


cdef void _copy_part(const void* shared, int64_t index) noexcept nogil:
    """Each bit of `index` picks a half of the longest axis, so a transposition is cut into squares."""
    cdef const Packing* job = <const Packing*>shared
    cdef Layout part
    cdef Axis* axis
    cdef int longest, bit
    cdef int64_t most, reach, length, first_half
    assign(&part, &job.layout)
    for bit in reversed(range(job.halvings)):
        if not job.streamed:  # tasks that run together then lie apart, and fault in pages of different tables
            bit = job.halvings - 1 - bit
        longest, most, length = -1, part.width, part.width
        for number in range(part.ndim):
            axis = &part.axes[number]
            reach = axis.length * min(axis.stride[DST], llabs(axis.stride[SRC]) or axis.stride[DST])
            if axis.length > 1 and reach >= most:
                longest, most, length = number, reach, axis.length
        first_half = (length + 1) // 2
        narrow(&part, longest, first_half if index >> bit & 1 else 0, first_half)
    if payload(&part):
        _copy(&part, job)


cdef void _copy(Layout* layout, const Packing* job) noexcept nogil:
    """Chooses the two axes for the tight loops."""
    if has_stand_ins(layout):
        _copy_blocks(layout, job)
        return
    while layout.ndim < 2:
        layout.axes[layout.ndim] = ONCE
        layout.ndim += 1
    cdef bint transposing = False
    cdef int long_axis = 0
    if layout.width < CACHE_LINE:  # pair the destination's fastest axis with the source's
        for axis in range(1, layout.ndim):
            if 0 < llabs(layout.axes[axis].stride[SRC]) < llabs(layout.axes[transposing].stride[SRC]):
                layout.axes[1], layout.axes[axis] = layout.axes[axis], layout.axes[1]
                transposing = True
        for axis in range(1, layout.ndim):
            if layout.axes[long_axis].length < min(<int64_t>LONG_AXIS, layout.axes[axis].length):
                long_axis = axis
    if long_axis > transposing:
        _copy_strips(layout, long_axis, job)
    else:
        _walk(layout, transposing, job)


cdef void _copy_strips(const Layout* layout, int axis, const Packing* job) noexcept nogil:
    """The axes within `axis` are too short for a loop. They go outside a strip of it that fits the cache."""
    cdef Layout turned
    cdef Axis whole = layout.axes[axis]
    cdef int64_t strips = whole.length // STRIP, done = strips * STRIP
    assign(&turned, layout)
    memcpy(&turned.axes[1], layout.axes, layout.ndim * sizeof(Axis))
    turned.ndim += 1
    turned.axes[0] = Axis(STRIP, whole.stride)
    turned.axes[axis + 1] = Axis(strips, [STRIP * whole.stride[DST], STRIP * whole.stride[SRC]])
    if strips:
        _walk(&turned, False, job)
    for side in range(2):
        turned.start[side] += done * whole.stride[side]
    turned.axes[0].length, turned.axes[axis + 1] = whole.length - done, ONCE
    if done < whole.length:
        _walk(&turned, False, job)


cdef void _walk(const Layout* layout, bint transposing, const Packing* job) noexcept nogil:
    """Takes two axes in tight loops, and the others as an odometer."""
    cdef int64_t[MOST_AXES] places
    cdef int axis = 0
    cdef char* dst = <char*>layout.start[DST]
    cdef char* src = <char*>layout.start[SRC]
    memset(places, 0, layout.ndim * sizeof(int64_t))
    while axis < layout.ndim:
        if transposing:
            _copy_tiles(dst, src, layout.width, layout.axes[0], layout.axes[1])
        elif layout.width >= CACHE_LINE and (
                job.streamed or job.prefetch_bytes and layout.width <= LONG_ROW_BYTES):
            _copy_lines(dst, src, layout.width, layout.axes[0], layout.axes[1], job)
        else:
            _copy_plane(dst, src, layout.width, layout.axes[0], layout.axes[1])
        axis = 2
        while axis < layout.ndim and places[axis] + 1 == layout.axes[axis].length:
            dst -= places[axis] * layout.axes[axis].stride[DST]
            src -= places[axis] * layout.axes[axis].stride[SRC]
            places[axis], axis = 0, axis + 1
        if axis < layout.ndim:
            dst += layout.axes[axis].stride[DST]
            src += layout.axes[axis].stride[SRC]
            places[axis] += 1


cdef void _copy_blocks(const Layout* layout, const Packing* job) noexcept nogil:
    cdef Layout run
    cdef int64_t done = 0
    while next_run(&run, layout, job.table, &done):
        _copy(&run, job)


cdef void _copy_lines(char* dst, const char* src, int64_t width, Axis inner, Axis outer,
                      const Packing* job) noexcept nogil:
    """For memory that is not in the cache: fetches ahead across the gaps, which the CPU cannot foresee."""
    cdef int64_t rows_ahead = (job.prefetch_bytes + width - 1) // width
    cdef bint within_row = width > LONG_ROW_BYTES
    cdef int64_t dst_ahead = job.prefetch_bytes if within_row else rows_ahead * inner.stride[DST]
    cdef int64_t src_ahead = job.prefetch_bytes if within_row else rows_ahead * inner.stride[SRC]
    cdef bint streamed = job.streamed
    cdef int64_t row, _column, done, head, end, part
    cdef char* to
    cdef const char* at
    for row in range(outer.length):
        to, at = dst + row * outer.stride[DST], src + row * outer.stride[SRC]
        for _column in range(inner.length):
            head = -<int64_t>to & CACHE_LINE - 1
            done, end = head, width - (width - head) % CACHE_LINE
            if head:
                prefetch(at + src_ahead)
                prefetch(to + dst_ahead)
                _copy_short(to, at, head)
            while done < end:
                prefetch(at + src_ahead + done)
                if streamed:
                    for part in range(CACHE_LINE // 16):
                        stream16(to + done + 16 * part, at + done + 16 * part)
                else:
                    prefetch(to + dst_ahead + done)
                    memcpy(to + done, at + done, CACHE_LINE)
                done += CACHE_LINE
            prefetch(at + src_ahead + width - 1)
            if end < width:
                prefetch(to + dst_ahead + end)
                _copy_short(to + end, at + end, width - end)
            to += inner.stride[DST]
            at += inner.stride[SRC]
    finish_streaming()


cdef inline void _copy_short(char* to, const char* at, int64_t width) noexcept nogil:
    if width >= 16:
        _copy_rows(to, at, width, 16, ONCE, ONCE)
    else:
        memcpy(to, at, width)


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
    if width == 1 and inner.stride[DST] == 1 and inner.stride[SRC] == 2:  # these two become vector code
        _gather_bytes(dst, src, 2, inner.length, outer)
    elif width == 1 and inner.stride[DST] == 1 and inner.stride[SRC] == 4:
        _gather_bytes(dst, src, 4, inner.length, outer)
    elif width == 1:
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


cdef inline void _gather_bytes(char* dst, const char* src, int64_t step, int64_t length,
                               Axis outer) noexcept nogil:
    cdef int64_t _row, column
    for _row in range(outer.length):
        for column in range(length):
            dst[column] = src[column * step]
        dst += outer.stride[DST]
        src += outer.stride[SRC]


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
