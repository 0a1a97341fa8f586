# Whether a copy reads or writes a byte that it also writes. Layouts are simplified, led by DST.

cdef int64_t MOST_GUESSES = 100_000  # the exact question is NP-hard; past this, it is left undecided

cdef struct Term:  # 0 to `most` steps of `stride`; `reach` is the sum of all from this term on
    int64_t stride, most, reach


cdef int refuse_shared_bytes(const Layout* layout, int64_t nbytes, Request request) except -1:
    """`nbytes` is the payload before simplifying, which drops an axis along which neither side moves."""
    cdef Answer answer = YES if payload(layout) != nbytes else _destination_overlaps_itself(layout)
    if answer == YES:
        raise InvalidCopyError(
            f"dst, of shape {request.dst.shape()}, has elements that share bytes; pass one whose strides "
            "keep them apart")
    if answer == UNDECIDED:
        raise InvalidCopyError(
            f"memkind could not tell whether the elements of dst, of shape {request.dst.shape()}, share "
            "bytes; copy it in parts, or pass one with simpler strides")
    return 0


cdef Answer _destination_overlaps_itself(const Layout* layout) noexcept:
    """Two elements that collide differ in some outermost axis, and one can be moved to its start."""
    cdef Layout first, rest
    cdef Answer answer
    if is_nested(layout, DST):
        return NO
    for axis in range(layout.ndim):
        assign(&first, layout)
        assign(&rest, layout)
        first.ndim, rest.ndim = axis, axis + 1
        narrow(&rest, axis, 1, layout.axes[axis].length)
        if answer := share_a_byte(&first, DST, &rest, DST):
            return answer
    return NO


cdef bint is_shift(const Layout* layout) noexcept:
    """Whether every byte moves by the same distance, so that chunks can go in order, as in memmove."""
    for axis in range(layout.ndim):
        if layout.axes[axis].stride[DST] != layout.axes[axis].stride[SRC]:
            return False
    return is_nested(layout, DST)


cdef Answer share_a_byte(const Layout* one, int one_side, const Layout* other, int other_side) noexcept:
    """They do if steps up from the lowest byte of one, and down from the highest of the other, can meet."""
    cdef Term[2 * MOST_AXES + 1] terms
    cdef Address low = 0, high = 0, other_low = 0, other_high = 0
    cdef int64_t guesses = MOST_GUESSES
    cdef int index, count = 0
    span(one, one_side, &low, &high)
    span(other, other_side, &other_low, &other_high)
    if high <= other_low or other_high <= low:
        return NO
    _add_terms(terms, &count, one, one_side)
    _add_terms(terms, &count, other, other_side)
    terms[count].reach = one.width + other.width - 2
    for index in reversed(range(count)):
        terms[index].reach = terms[index + 1].reach + terms[index].stride * terms[index].most
    return _can_add_up(terms, count, other_high - 1 - low, &guesses)


cdef void _add_terms(Term* terms, int* count, const Layout* layout, int side) noexcept:
    """Keeps the terms sorted, longest stride first, with one for each stride."""
    cdef Term term
    cdef int index
    for axis in range(layout.ndim):
        term = Term(llabs(layout.axes[axis].stride[side]), layout.axes[axis].length - 1, 0)
        for index in range(count[0]):
            if terms[index].stride == term.stride:
                terms[index].most, term.stride = terms[index].most + term.most, 0
            elif terms[index].stride < term.stride:
                terms[index], term = term, terms[index]
        if term.stride:
            terms[count[0]] = term
            count[0] += 1


cdef Answer _can_add_up(const Term* terms, int count, int64_t distance, int64_t* guesses) noexcept:
    cdef int64_t steps, divisor = 0
    cdef Answer answer
    if not count:
        return YES if distance <= terms[0].reach else NO
    for index in range(count):  # the longer strides move only by multiples of their common divisor
        divisor = _common_divisor(divisor, terms[index].stride)
        if distance % divisor > terms[index + 1].reach:
            return NO
    for steps in range(min(terms[0].most, distance // terms[0].stride),
                       _fewest_steps(terms, count, distance) - 1, -1):
        guesses[0] -= 1
        if guesses[0] < 0:
            return UNDECIDED
        if answer := _can_add_up(terms + 1, count - 1, distance - steps * terms[0].stride, guesses):
            return answer
    return NO


cdef int64_t _fewest_steps(const Term* terms, int count, int64_t distance) noexcept:
    """Of the first term, that are worth a guess. This keeps the search from growing with the arrays.

    Enough steps of a later term can be traded for steps of the first. So if any sum fits, one fits in which
    no trade is left: either the later terms have too few steps, or the first has no room for more.
    """
    cdef int64_t divisor, stride = terms[0].stride, most_gained = 0, untraded_reach = terms[count].reach
    for index in range(1, count):
        divisor = _common_divisor(stride, terms[index].stride)
        if stride // divisor <= terms[index].most:
            most_gained = max(most_gained, terms[index].stride // divisor)
        untraded_reach += terms[index].stride * min(terms[index].most, stride // divisor - 1)
    return max(_steps_to_cover(distance - terms[1].reach, stride),
               min(_steps_to_cover(distance - untraded_reach, stride), terms[0].most - most_gained + 1))


cdef inline int64_t _steps_to_cover(int64_t distance, int64_t stride) noexcept:
    return parts(distance, stride) if distance > 0 else 0


cdef inline int64_t _common_divisor(int64_t one, int64_t other) noexcept:
    while other:
        one, other = other, one % other
    return one
