# The close look at sides of a batch that may collide: pair by pair, or row by row in a map.

cdef enum:
    ROWS_PER_PAIR = 16  # that can be marked in the time that it takes to compare two layouts
    FEW_SIDES = 16


cdef bint _have_few_neighbours(const Side* sides, int64_t count) noexcept:
    """Whether the range of a sorted side meets those of few others, on average."""
    cdef int64_t place, later, pairs_left = FEW_SIDES * count
    for place in range(count):
        later = place + 1
        while later < count and sides[later].low < sides[place].high:
            later += 1
        pairs_left -= later - place - 1
        if pairs_left < 0:
            return False
    return True


cdef int _compare_neighbours(const Entry* entries, const Side* sides, int64_t count) except -1:
    cdef int64_t place, later
    for place in range(count):
        later = place + 1
        while later < count and sides[later].low < sides[place].high:
            if sides[place].number & 1 == DST:
                _compare_with_writers(entries, sides[later].number, &sides[place], 1)
            elif sides[later].number & 1 == DST:
                _compare_with_writers(entries, sides[place].number, &sides[later], 1)
            later += 1
        PyErr_CheckSignals()
    return 0


cdef int _compare_sides(const Entry* entries, Side* sides, int64_t count) except -1:
    """Compares each side with the writers, unless it is quicker to mark each row in a map.

    The map has a bit for each unit: the largest power of two that all the rows are made of.
    """
    cdef Layout layout
    cdef double rows = 0
    cdef Address low = INT64_MAX, high = 0
    cdef int64_t place, unit = 0, writers = 0
    cdef unsigned char* written = NULL
    for place in range(count):
        _layout_of(&layout, entries, sides[place].number)
        rows, unit = rows + _rows(&layout), _alignment(&layout, layout.width | unit)
        low, high = min(low, sides[place].low), max(high, sides[place].high)
        if sides[place].number & 1 == DST:
            sides[place], sides[writers] = sides[writers], sides[place]
            writers += 1
    cdef int shift = trailing_zeros(unit)
    if writers > FEW_SIDES and rows < <double>count * writers * ROWS_PER_PAIR:
        written = <unsigned char*>calloc((high - low >> shift) // 8 + 1, 1)
    try:
        for place in range(count):
            _layout_of(&layout, entries, sides[place].number)
            if not written or _mark_rows(written, shift, &layout, sides[place].number & 1, layout.ndim, -low):
                _compare_with_writers(entries, sides[place].number, sides, min(place, writers))
            PyErr_CheckSignals()
    finally:
        free(written)
    return 0


cdef bint _mark_rows(unsigned char* written, int shift, const Layout* layout, int side, int axes,
                     int64_t offset) noexcept:
    """Whether a side meets a unit that is marked. A destination marks its own."""
    cdef int64_t step, first = layout.start[side] + offset >> shift
    cdef int64_t last = first + (layout.width >> shift) - 1
    cdef unsigned char bits
    if axes:
        for step in range(layout.axes[axes - 1].length):
            if _mark_rows(written, shift, layout, side, axes - 1, offset):
                return True
            offset += layout.axes[axes - 1].stride[side]
        return False
    for step in range(first >> 3, (last >> 3) + 1):
        bits = (0xFF << (first & 7) if step == first >> 3 else 0xFF) & (
            0xFF >> 7 - (last & 7) if step == last >> 3 else 0xFF)
        if written[step] & bits:
            return True
        if side == DST:
            written[step] |= bits
    return False


cdef int _compare_with_writers(const Entry* entries, int64_t side, const Side* writers,
                               int64_t count) except -1:
    cdef Layout own, other
    cdef int64_t place
    cdef Answer answer
    _layout_of(&own, entries, side)
    for place in range(count):
        if answer := share_a_byte(&own, side & 1, _layout_of(&other, entries, writers[place].number), DST):
            raise InvalidCopyError(_collision(
                entries[writers[place].number >> 1].number, entries[side >> 1].number, side & 1, answer))
    return 0


cdef str _collision(int64_t writer, int64_t other, int side, Answer answer):
    if side == SRC:
        fact = f"entry {writer} writes bytes that entry {other} reads"
        advice = "no destination may overlap a source, so use separate calls"
    elif writer == other:  # two of its fields
        fact, advice = f"entry {writer} has elements that share bytes in dst", "widen its strides"
    else:
        fact = f"entry {max(writer, other)} writes bytes that entry {min(writer, other)} writes too"
        advice = "give each destination once"
    if answer == UNDECIDED:
        return f"memkind could not tell whether {fact}; copy such entries one by one, with memkind.copy"
    return f"{fact}; {advice}"
