"""Turns the two ways to describe a copy, arrays and geometry, into one checked layout."""

cimport cython
from cpython.long cimport PyLong_AsLongLongAndOverflow

from memkind._core.layout cimport DST, SRC, Axis, add_overflows, multiply_overflows, payload
from memkind._core.operand cimport bare_address, numpy_array

import numpy as np

from memkind._core import protocols
from memkind._core.dtypes import covered_ranges, same_dtype
from memkind._core.errors import InvalidCopyError
from memkind._core.model import integer

cdef type ndarray = np.ndarray
cdef tuple SIZE_NAMES = ((), ("nbytes",), ("width", "height"), ("width", "height", "depth"))
cdef tuple PITCH_NAMES = (("dst_pitch", "dst_slice_pitch"), ("src_pitch", "src_slice_pitch"))


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Request:
    """`fields` lists the (offset, length) ranges to copy of each item, or is None for all of it."""


cdef Operand operand_from(str name, object value, bint ordered):
    if type(value) is int:
        return bare_address(name, value, None)
    if type(value) is ndarray and not value.dtype.hasobject:
        return numpy_array(name, value)
    return protocols.read(name, value, ordered)


cdef Request request_from(dst, src, int ndim, tuple sizes, tuple dst_pitches, tuple src_pitches,
                          dst_offset, src_offset, bint ordered):
    """`ndim` is 1 for `copy`, 2 for `copy2d` and 3 for `copy3d`."""
    cdef Request request = Request.__new__(Request)
    cdef int64_t dst_skip = _size("dst_offset", dst_offset), src_skip = _size("src_offset", src_offset)
    cdef bint geometry = _any_given(sizes)
    request.dst = operand_from("dst", 0 if geometry and dst is None else dst, ordered)
    request.src = operand_from("src", 0 if geometry and src is None else src, ordered)
    if request.dst.refusal is not None or request.src.refusal is not None:
        refused = request.src if request.dst.refusal is None else request.dst
        raise InvalidCopyError(f"{refused.name} {refused.refusal}")
    if request.dst.readonly:
        raise InvalidCopyError(f"dst is a read-only {type(dst).__name__}; pass a writable array")
    if geometry:
        _lay_out_geometry(request, sizes)
        _lay_out_side(request, request.dst, DST, dst_pitches, dst_skip)
        _lay_out_side(request, request.src, SRC, src_pitches, src_skip)
    elif dst_skip or src_skip or _any_given(dst_pitches) or _any_given(src_pitches):
        raise TypeError(
            f"pitches and offsets count bytes and need {' and '.join(SIZE_NAMES[ndim])}; to copy part of "
            "an array, slice it")
    else:
        _lay_out_arrays(request, ndim)
    if not request.empty and payload(&request.layout) < 0:
        raise InvalidCopyError(f"sizes {sizes if geometry else request.dst.shape} overflow; reduce them")
    return request


cdef inline bint _any_given(tuple values) noexcept:
    for value in values:
        if value is not None:
            return True
    return False


cdef int64_t _size(str name, value) except -1:
    cdef int overflow = 0
    cdef int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow) if type(value) is int else -1
    return number if number >= 0 else integer(name, value)


cdef int _lay_out_geometry(Request request, tuple sizes) except -1:
    cdef tuple names = SIZE_NAMES[len(sizes)]
    cdef Layout* layout = &request.layout
    layout.width = _size(names[0], sizes[0])
    layout.ndim = len(sizes) - 1
    request.empty = not layout.width
    for axis in range(layout.ndim):
        layout.axes[axis].length = _size(names[axis + 1], sizes[axis + 1])
        request.empty |= not layout.axes[axis].length
    return 0


cdef int _lay_out_side(Request request, Operand operand, int side, tuple pitches, int64_t offset) except -1:
    cdef Layout* layout = &request.layout
    cdef tuple names = PITCH_NAMES[side]
    cdef Axis* axis
    cdef int64_t covered = layout.width, packed = layout.width, length
    for index in range(layout.ndim):
        axis = &layout.axes[index]
        axis.stride[side] = packed if pitches[index] is None else _size(names[index], pitches[index])
        if request.empty:
            continue
        if axis.stride[side] < covered:
            raise InvalidCopyError(
                f"{names[index]}={axis.stride[side]} is below the {covered} bytes of a "
                f"{'slice' if index else 'row (width)'}; pass at least that, in bytes")
        if multiply_overflows(axis.stride[side], axis.length, &packed):
            raise InvalidCopyError(
                f"{names[index]}={axis.stride[side]} times {axis.length} overflows; reduce them")
        covered += packed - axis.stride[side]
    if request.empty:
        return 0
    if not operand.bare:
        length = operand.contiguous_bytes()
        if length < 0:
            raise InvalidCopyError(
                f"{operand.name} is not contiguous, so bytes cannot be counted in it; pass its base array, "
                "or leave the sizes out")
        if covered > length - offset:
            raise InvalidCopyError(
                f"{operand.name} has {length} bytes, but the copy covers {covered} from "
                f"{operand.name}_offset={offset}; reduce the sizes, pitches or offset")
    if operand.address <= 0:
        raise InvalidCopyError(
            f"{operand.name} is {'null' if operand.address == 0 else 'out of range'}; pass a live address")
    if add_overflows(operand.address, offset, &layout.start[side]):
        raise InvalidCopyError(f"{operand.name}_offset={offset} overflows the address; reduce it")
    return 0


cdef int _lay_out_arrays(Request request, int ndim) except -1:
    cdef Operand dst = request.dst, src = request.src, operand
    cdef Layout* layout = &request.layout
    for operand in (dst, src):
        if operand.bare:
            raise TypeError(
                f"{operand.name} is an address, which has no shape; pass {' and '.join(SIZE_NAMES[ndim])}, "
                "or wrap it in memkind.View")
    if not _same_shape(dst, src) and not (_unreverse(dst, src) or _unreverse(src, dst)):
        raise InvalidCopyError(
            f"dst has shape {dst.shape} and src {src.shape}; nothing is broadcast, so make them equal")
    if ndim > 1 and dst.ndim != ndim:
        raise InvalidCopyError(f"dst and src have shape {dst.shape}; pass {ndim} axes, or use memkind.copy")
    if dst.itemsize != src.itemsize or dst.dtype is not src.dtype and not same_dtype(dst.dtype, src.dtype):
        raise InvalidCopyError(
            f"dst has {_describe_items(dst)} and src {_describe_items(src)}; nothing is cast or "
            "byte-swapped, so convert one first")
    dtype = src.dtype if dst.dtype is None else dst.dtype
    if getattr(dtype, "names", None) is not None:
        request.fields = covered_ranges(dtype)
    layout.start[DST], layout.start[SRC] = dst.address, src.address
    layout.width, layout.ndim = dst.itemsize, dst.ndim
    request.empty = not layout.width or request.fields == []
    for axis in range(dst.ndim):
        layout.axes[dst.ndim - 1 - axis] = Axis(dst.lengths[axis], [dst.strides[axis], src.strides[axis]])
        request.empty |= not dst.lengths[axis]
    return 0


cdef bint _same_shape(Operand dst, Operand src) noexcept:
    if dst.ndim != src.ndim:
        return False
    for axis in range(dst.ndim):
        if dst.lengths[axis] != src.lengths[axis]:
            return False
    return True


cdef bint _unreverse(Operand operand, Operand other) except -1:
    """Gives a hip-python slice the other side's shape, if that is the shape it really has."""
    if not operand.shape_may_be_reversed or (
            [n for n in reversed(operand.shape) if n != 1] != [n for n in other.shape if n != 1]):
        return False
    operand.reshape(other.shape)
    return True


cdef str _describe_items(Operand operand):
    return f"items of {operand.itemsize} bytes" if operand.dtype is None else f"dtype {operand.dtype}"
