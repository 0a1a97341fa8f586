# Turns the two ways to describe a copy, arrays and geometry, into one checked layout.

cdef enum:
    PACKED = -1  # stands for a pitch that was left out

cdef tuple SIZE_NAMES = (None, "nbytes", "width and height", "width, height and depth")
cdef tuple PITCH_NAMES = (("dst_pitch", "dst_slice_pitch"), ("src_pitch", "src_slice_pitch"))
cdef Operand ANY_DST_ADDRESS = _bare_address("dst", 0, None), ANY_SRC_ADDRESS = _bare_address("src", 0, None)


@cython.final
@cython.no_gc
@cython.freelist(16)
cdef class Request:
    """`fields` lists the runs to copy of each item, as `_field_runs` gives them, or is None for all of it.

    A fill has the bytes of an `item`, and the planner keeps its `strokes` here.
    """


cdef int64_t payload(const Layout* layout) noexcept nogil:
    """The bytes written, or -1 if that overflows."""
    cdef int64_t nbytes = layout.width
    for axis in range(layout.ndim):
        if multiply_overflows(nbytes, layout.axes[axis].length, &nbytes):
            return -1
    return nbytes


cdef bint span(const Layout* layout, int side, Address* low, Address* high) noexcept nogil:
    """The range that one side touches. False if it leaves the address space."""
    cdef int64_t reach = 0
    cdef Address* end
    low[0] = layout.start[side]
    if add_overflows(low[0], layout.width, high):
        return False
    for axis in range(layout.ndim):
        if multiply_overflows(layout.axes[axis].length - 1, layout.axes[axis].stride[side], &reach):
            return False
        end = low if reach < 0 else high
        if add_overflows(end[0], reach, end):
            return False
    return low[0] > 0


cdef Operand _copyable(str name, value, bint ordered, dict known=None):
    cdef Operand operand = operand_from(name, value, ordered, known)
    if operand.refusal is not None:
        raise InvalidCopyError(f"{name} {operand.refusal}")
    if operand.is_readonly and name == "dst":
        raise InvalidCopyError(f"dst is a read-only {type(value).__name__}; pass a writable array")
    return operand


cdef inline int64_t _size(name, value) except -1:
    """`integer`, with the usual case inline."""
    cdef int overflow = 0
    cdef int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow) if type(value) is int else -1
    return number if number >= 0 else integer(name, value)


cdef Request request_from(int ndim, dst, src, width, height, depth, dst_pitch, src_pitch, dst_slice_pitch,
                          src_slice_pitch, dst_offset, src_offset, bint ordered):
    """`ndim` is 1 for `copy`, whose `nbytes` is the width, 2 for `copy2d` and 3 for `copy3d`."""
    cdef int64_t dst_skip = _size("dst_offset", dst_offset), src_skip = _size("src_offset", src_offset)
    cdef Request request = Request.__new__(Request)
    cdef Layout* layout = &request.layout
    if width is height is depth is None:
        # Named, because Cython negates only the first link of a chain in `not (a is b is c)`.
        has_no_pitch = dst_pitch is src_pitch is dst_slice_pitch is src_slice_pitch is None
        if dst_skip or src_skip or not has_no_pitch:
            raise TypeError(
                f"pitches and offsets count bytes and need {SIZE_NAMES[ndim]}; to copy part of an array, "
                "slice it")
        request.dst, request.src = _copyable("dst", dst, ordered), _copyable("src", src, ordered)
        _lay_out_arrays(request, ndim, 0)
        return request
    request.dst = _side_of_box(layout, DST, 0 if dst is None else dst, ordered)
    request.src = _side_of_box(layout, SRC, 0 if src is None else src, ordered)
    layout.width, layout.ndim = _size("nbytes" if ndim == 1 else "width", width), ndim - 1
    layout.axes[0].length = _size("height", height) if ndim > 1 else 1
    layout.axes[1].length = _size("depth", depth) if ndim > 2 else 1
    layout.axes[0].stride[DST] = _pitch("dst_pitch", dst_pitch)
    layout.axes[0].stride[SRC] = _pitch("src_pitch", src_pitch)
    layout.axes[1].stride[DST] = _pitch("dst_slice_pitch", dst_slice_pitch)
    layout.axes[1].stride[SRC] = _pitch("src_slice_pitch", src_slice_pitch)
    request.empty = not (layout.width and layout.axes[0].length and layout.axes[1].length)
    if not request.empty:
        _lay_out_side(layout, request.dst, DST, dst_skip)
        _lay_out_side(layout, request.src, SRC, src_skip)
    return request


cdef inline int64_t _pitch(name, value) except -2:
    return PACKED if value is None else _size(name, value)


cdef inline Operand _side_of_box(Layout* layout, int side, value, bint ordered):
    """Sets the side's start. All that differs between plain addresses is in it, so they share an Operand."""
    cdef int overflow = 0
    if type(value) is int:
        layout.start[side] = PyLong_AsLongLongAndOverflow(value, &overflow)
        return ANY_DST_ADDRESS if side == DST else ANY_SRC_ADDRESS
    cdef Operand operand = _copyable("dst" if side == DST else "src", value, ordered)
    layout.start[side] = operand.address
    return operand


cdef int _lay_out_side(Layout* layout, Operand operand, int side, int64_t offset) except -1:
    cdef int64_t covered = layout.width, packed = layout.width, pitch, length
    for axis in range(layout.ndim):
        pitch, length = layout.axes[axis].stride[side], layout.axes[axis].length
        if pitch == PACKED:
            pitch = packed
        if pitch < covered:
            raise InvalidCopyError(
                f"{PITCH_NAMES[side][axis]}={pitch} is below the {covered} bytes of a "
                f"{'slice' if axis else 'row (width)'}; pass at least that, in bytes")
        if multiply_overflows(pitch, length, &packed):
            raise InvalidCopyError(f"{PITCH_NAMES[side][axis]}={pitch} times {length} overflows; reduce them")
        layout.axes[axis].stride[side] = pitch
        covered += packed - pitch
    if not operand.is_bare:
        length = _contiguous_bytes(operand)
        if length < 0:
            raise InvalidCopyError(
                f"{operand.name} is not contiguous, so bytes cannot be counted in it; pass its base array, "
                "or leave the sizes out")
        if covered > length - offset:
            raise InvalidCopyError(
                f"{operand.name} has {length} bytes, but the copy covers {covered} from "
                f"{operand.name}_offset={offset}; reduce the sizes, pitches or offset")
    if layout.start[side] <= 0:
        raise InvalidCopyError(
            f"{operand.name} is {'out of range' if layout.start[side] else 'null'}; pass a live address")
    if add_overflows(layout.start[side], offset, &layout.start[side]):
        raise InvalidCopyError(f"{operand.name}_offset={offset} overflows the address; reduce it")
    return 0


cdef int _lay_out_arrays(Request request, int ndim, int first_axis) except -1:
    """The layout leaves out the axes before `first_axis`, whose lengths may differ."""
    cdef Operand dst = request.dst, src = request.src
    cdef Layout* layout = &request.layout
    cdef int axis
    if dst.is_bare or src.is_bare:
        raise TypeError(
            f"{'dst' if dst.is_bare else 'src'} is an address, which has no shape; pass "
            f"{SIZE_NAMES[ndim]}, or wrap it in memkind.View")
    if not _same_shape(dst, src, first_axis) and (
            first_axis or not (_unreverse(dst, src) or _unreverse(src, dst))):
        raise InvalidCopyError(
            f"dst has shape {dst.shape()} and src {src.shape()}; nothing is broadcast, so make them equal"
            f"{' after the first axis' if first_axis else ''}")
    if ndim > 1 and dst.ndim != ndim:
        raise InvalidCopyError(f"dst and src have shape {dst.shape()}; pass {ndim} axes, or use memkind.copy")
    if dst.itemsize != src.itemsize or not _same_dtype(dst.dtype, src.dtype):
        raise InvalidCopyError(
            f"dst has {_describe_items(dst)} and src {_describe_items(src)}; nothing is cast or "
            "byte-swapped, so convert one first")
    dtype = src.dtype if dst.dtype is None else dst.dtype
    if dtype is not None and type(dtype) is not str and dtype.names is not None:
        runs = _field_runs(dtype)
        request.fields, request.empty = None if runs == [(0, dst.itemsize, ())] else runs, not runs
    layout.start[DST], layout.start[SRC], layout.width = dst.address, src.address, dst.itemsize
    request.empty |= not layout.width
    for axis in reversed(range(first_axis, dst.ndim)):
        request.empty |= not dst.lengths[axis]
        if dst.lengths[axis] > 1:  # which leaves room for the axes of `fields`, as the payload is below 2**63
            layout.axes[layout.ndim] = Axis(dst.lengths[axis], [dst.strides[axis], src.strides[axis]])
            layout.ndim += 1
    if not request.empty and payload(layout) < 0:
        raise InvalidCopyError(f"sizes {dst.shape()} overflow; reduce them")
    return 0


cdef bint _same_shape(Operand dst, Operand src, int first_axis) noexcept:
    if dst.ndim != src.ndim:
        return False
    for axis in range(first_axis, dst.ndim):
        if dst.lengths[axis] != src.lengths[axis]:
            return False
    return True


cdef bint _unreverse(Operand operand, Operand other) except -1:
    """Gives a hip-python slice the other side's shape, if that is the shape it really has."""
    if not operand.shape_may_be_reversed or (
            [n for n in reversed(operand.shape()) if n != 1] != [n for n in other.shape() if n != 1]):
        return False
    _describe(operand, operand.address, other.shape(), None, operand.itemsize, 1)
    return True


cdef int _require_true_shape(Operand operand) except -1:
    """For where there is no other side to correct a hip-python slice by."""
    if operand.shape_may_be_reversed and operand.shape() != operand.shape()[::-1]:
        raise InvalidCopyError(
            f"{operand.name} is a slice made by hip-python, which reports its shape backwards; slice "
            "memkind.view of the whole array instead")
    return 0


cdef str _describe_items(Operand operand):
    return f"items of {operand.itemsize} bytes" if operand.dtype is None else f"dtype {operand.dtype}"
