# Whether any entry of a batch writes a byte that another writes, or that any reads.

cdef enum:
    ROWS_PER_PAIR = 16  # that can be marked in the time that it takes to compare two layouts
    FEW_SIDES = 16
    DIGIT_BITS = 8

cdef struct Side:
    Address low, high
    int64_t number  # 2 * entry + side


cdef int refuse_collisions(const Entry* entries, int64_t count) except -1:
    """Sorts the sides by address, and looks closely only at each cluster whose ranges meet."""
    cdef Address reach = 0
    cdef int64_t place, first = 0, writers = 0
    cdef Side* room = <Side*>malloc(4 * count * sizeof(Side) + 1)
    if not room:
        raise MemoryError(f"no memory can be had to check {count} entries")
    cdef int64_t total = _list_sides(room, entries, count)
    cdef const Side* sides = _sort(room, room + total, total)
    try:
        for place in range(total):
            reach, writers = max(reach, sides[place].high), writers + (sides[place].number & 1 == DST)
            if place + 1 == total or sides[place + 1].low >= reach:
                if writers and place > first:
                    _check_cluster(entries, sides + first, place + 1 - first, sides[first].low, reach)
                first, writers = place + 1, 0
    finally:
        free(room)
    return 0


cdef int64_t _list_sides(Side* sides, const Entry* entries, int64_t count) noexcept:
    """Leaves out the sources that lie apart from all destinations. Returns how many sides remain."""
    cdef Address lowest = INT64_MAX, highest = 0, low = 0, high = 0
    cdef int64_t place, total = 0
    cdef const Entry* entry
    for side in range(2):
        for place in range(count):
            entry = &entries[place]
            low, high = entry.start[side], entry.start[side] + entry.width
            if entry.form.ndim:
                span(entry.form, side, &low, &high)
                low += entry.start[side] - entry.form.start[side]
                high += entry.start[side] - entry.form.start[side]
            if side == DST:
                lowest, highest = min(lowest, low), max(highest, high)
            sides[total] = Side(low, high, 2 * place + side)
            total += low < highest and lowest < high
    return total


cdef const Side* _sort(Side* sides, Side* spare, int64_t count) noexcept:
    """By radix, since comparing thousands of addresses takes longer than copying their blocks."""
    cdef int64_t[(1 << DIGIT_BITS) + 1] places
    cdef int64_t place, differing = 0, digit, last_digit = (1 << DIGIT_BITS) - 1
    for place in range(count):
        differing |= sides[place].low ^ sides[0].low
    while differing:
        shift = trailing_zeros(differing)
        differing &= ~(last_digit << shift)
        memset(places, 0, sizeof(places))
        for place in range(count):
            places[(sides[place].low >> shift & last_digit) + 1] += 1
        for digit in range(last_digit):
            places[digit + 1] += places[digit]
        for place in range(count):
            digit = sides[place].low >> shift & last_digit
            spare[places[digit]] = sides[place]
            places[digit] += 1
        sides, spare = spare, sides
    return sides


cdef inline const Layout* _layout_of(Layout* layout, const Entry* entries, int64_t side) noexcept:
    cdef const Entry* entry = &entries[side >> 1]
    assign(layout, entry.form)
    layout.start[DST], layout.start[SRC], layout.width = entry.start[DST], entry.start[SRC], entry.width
    return layout


cdef int _check_cluster(const Entry* entries, const Side* sides, int64_t count, Address low,
                        Address high) except -1:
    """Compares all pairs, unless it is quicker to mark each row in a map.

    The map has a bit for each unit: the largest power of two that all the rows are made of.
    """
    cdef Layout layout
    cdef double rows = 0
    cdef int64_t place, number, unit = 0
    cdef unsigned char* written = NULL
    for place in range(count):
        _layout_of(&layout, entries, sides[place].number)
        rows, unit = rows + _rows(&layout), _alignment(&layout, layout.width | unit)
    cdef int shift = trailing_zeros(unit)
    if count > FEW_SIDES and rows < <double>count * count * ROWS_PER_PAIR:
        written = <unsigned char*>calloc((high - low >> shift) // 8 + 1, 1)
    try:
        for side in range(2):  # the writers first
            for place in range(count):
                number = sides[place].number
                if number & 1 != side:
                    continue
                _layout_of(&layout, entries, number)
                if not written or _mark_rows(written, shift, &layout, side, layout.ndim, -low):
                    _compare_with_writers(entries, number, sides, count if side == SRC else place)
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


cdef int _compare_with_writers(const Entry* entries, int64_t side, const Side* others,
                               int64_t count) except -1:
    cdef Layout own, other
    cdef int64_t place
    _layout_of(&own, entries, side)
    for place in range(count):
        if others[place].number & 1 == DST and share_a_byte(
                &own, side & 1, _layout_of(&other, entries, others[place].number), DST):
            writer, number = entries[others[place].number >> 1].number, entries[side >> 1].number
            if side & 1 == SRC:
                raise InvalidCopyError(
                    f"entry {writer} writes bytes that entry {number} reads; no destination may overlap a "
                    "source, so use separate calls")
            raise InvalidCopyError(
                f"entry {max(writer, number)} writes bytes that entry {min(writer, number)} writes too; give "
                "each destination once")
    return 0
