# Whether a copy reads or writes a byte that it also writes. Layouts are simplified, led by DST.

cdef int64_t MOST_GUESSES = 100_000  # the exact question is NP-hard; past this, assume the worst

cdef struct Term:  # 0 to `most` steps of `stride`; `reach` is the sum of all from this term on
    int64_t stride, most, reach


cdef bint sides_overlap(const Layout* layout) noexcept:
    return share_a_byte(layout, DST, layout, SRC)


cdef int refuse_shared_bytes(const Layout* layout, int64_t nbytes, Request request) except -1:
    """`nbytes` is the payload before simplifying, which drops an axis along which neither side moves."""
    if payload(layout) != nbytes or _destination_overlaps_itself(layout):
        raise InvalidCopyError(
            f"dst, of shape {request.dst.shape()}, has elements that share bytes; pass one whose strides "
            "keep them apart")
    return 0


cdef bint _destination_overlaps_itself(const Layout* layout) noexcept:
    """Two elements that collide differ in some outermost axis, and one can be moved to its start."""
    cdef Layout first, rest
    if is_nested(layout, DST):
        return False
    for axis in range(layout.ndim):
        assign(&first, layout)
        assign(&rest, layout)
        first.ndim, rest.ndim = axis, axis + 1
        narrow(&rest, axis, 1, layout.axes[axis].length)
        if share_a_byte(&first, DST, &rest, DST):
            return True
    return False


cdef bint is_shift(const Layout* layout) noexcept:
    """Whether every byte moves by the same distance, so that chunks can go in order, as in memmove."""
    for axis in range(layout.ndim):
        if layout.axes[axis].stride[DST] != layout.axes[axis].stride[SRC]:
            return False
    return is_nested(layout, DST)


cdef bint share_a_byte(const Layout* one, int one_side, const Layout* other, int other_side) noexcept:
    """They do if steps up from the lowest byte of one, and down from the highest of the other, can meet."""
    cdef Term[2 * MOST_AXES + 1] terms
    cdef Address low = 0, high = 0, other_low = 0, other_high = 0
    cdef int64_t guesses = MOST_GUESSES
    cdef int index, count = 0
    span(one, one_side, &low, &high)
    span(other, other_side, &other_low, &other_high)
    if high <= other_low or other_high <= low:
        return False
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


cdef bint _can_add_up(const Term* terms, int count, int64_t distance, int64_t* guesses) noexcept:
    cdef int64_t steps, divisor = 0, rest
    if not count:
        return distance <= terms[0].reach
    for index in range(count):  # the longer strides move only by multiples of their common divisor
        rest = terms[index].stride
        while rest:
            divisor, rest = rest, divisor % rest
        if distance % divisor > terms[index + 1].reach:
            return False
    steps = min(terms[0].most, distance // terms[0].stride)
    while steps >= 0 and distance - steps * terms[0].stride <= terms[1].reach:
        guesses[0] -= 1
        if guesses[0] < 0 or _can_add_up(terms + 1, count - 1, distance - steps * terms[0].stride, guesses):
            return True
        steps -= 1
    return False
