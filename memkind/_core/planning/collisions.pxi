# Whether any entry of a batch writes a byte that another writes, or that any reads.
#
# The sides are sorted and split into clusters whose ranges meet: first by address, and then, as columns
# interleave, by their place within a common pitch. Only what no such split parts is looked at closely.

cdef enum:
    MOST_SPLITS = 12  # one within another
    DIGIT_BITS = 8

cdef struct Side:
    Address low, high
    int64_t number  # 2 * entry + side


cdef int refuse_collisions(const Entry* entries, int64_t count) except -1:
    cdef Side* room = <Side*>malloc(4 * count * sizeof(Side) + 1)
    if not room:
        raise MemoryError(f"no memory can be had to check {count} entries")
    cdef int64_t total = _list_sides(room, entries, count)
    try:
        return _check_clusters(entries, room, room + total, total, 0, MOST_SPLITS)
    finally:
        free(room)


cdef int _check_clusters(const Entry* entries, Side* sides, Side* spare, int64_t count, int64_t pitch,
                         int splits) except -1:
    """The sides' ranges are addresses; or with a `pitch`, places within it."""
    cdef Address reach = 0
    cdef int64_t place, first = 0, writers = 0
    if _sort(sides, spare, count) == spare:
        sides, spare = spare, sides
    for place in range(count):
        reach, writers = max(reach, sides[place].high), writers + (sides[place].number & 1 == DST)
        if place + 1 == count or sides[place + 1].low >= reach:
            if writers and place > first:
                _split_cluster(entries, sides + first, spare + first, place + 1 - first, pitch,
                               pitch and place + 1 - first < count, splits)
            first, writers = place + 1, 0
    return 0


cdef int _split_cluster(const Entry* entries, Side* sides, Side* spare, int64_t count, int64_t pitch,
                        bint by_address, int splits) except -1:
    """Tries the addresses again if a pitch has parted it from others, and otherwise a finer pitch."""
    PyErr_CheckSignals()
    if _have_few_neighbours(sides, count):
        return _compare_neighbours(entries, sides, count)
    while splits:
        splits -= 1
        pitch = 0 if by_address else _finer_pitch(entries, sides, count, pitch)
        if not (pitch or by_address):
            break
        if _place_within(entries, sides, spare, count, pitch):
            return _check_clusters(entries, sides, spare, count, pitch, splits)
    _place_within(entries, sides, spare, count, 0)
    return _compare_sides(entries, sides, count)


cdef int64_t _finer_pitch(const Entry* entries, const Side* sides, int64_t count, int64_t pitch) noexcept:
    """It divides `pitch`, and each side's longest stride that `pitch` does not. 0 if there is none."""
    cdef int64_t place, longest, stride, finer = pitch
    cdef const Layout* form
    for place in range(count):
        form, longest = entries[sides[place].number >> 1].form, 0
        for axis in range(form.ndim):
            stride = llabs(form.axes[axis].stride[sides[place].number & 1])
            if not pitch or stride % pitch:
                longest = max(longest, stride)
        finer = _common_divisor(finer, longest)
    return 0 if finer == pitch else finer


cdef bint _place_within(const Entry* entries, Side* sides, Side* spare, int64_t count,
                        int64_t pitch) noexcept:
    """Sets the sides' ranges modulo `pitch`, from a place that none crosses. False if each place is crossed.

    With no pitch, it sets their addresses.
    """
    cdef Layout layout
    cdef Side* own
    cdef int64_t place, origin = 0
    for place in range(count):
        own = &sides[place]
        _layout_of(&layout, entries, own.number)
        for axis in range(layout.ndim if pitch else 0):
            if layout.axes[axis].stride[own.number & 1] % pitch == 0:
                layout.axes[axis].length = 1
        span(&layout, own.number & 1, &own.low, &own.high)
        if pitch:
            own.low, own.high = own.low % pitch, own.low % pitch + own.high - own.low
            origin = max(origin, own.high - pitch)
    if not origin:
        return True
    if _sort(sides, spare, count) == spare:
        memcpy(sides, spare, count * sizeof(Side))
    for place in range(count):
        own = &sides[place]
        if own.low >= origin:
            return True
        origin, own.low, own.high = max(origin, own.high), own.low + pitch, own.high + pitch
    return False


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
