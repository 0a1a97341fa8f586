"""The functions that are called for every copy."""

from memkind._core.arguments cimport operand_from, request_from
from memkind._core.backend cimport DEVICE, FROM_DEVICE, TO_DEVICE
from memkind._core.classify cimport locate_operand
from memkind._core.execute cimport execute

from memkind._core.model import MemcpyKind

cdef tuple KINDS = tuple(MemcpyKind)


def resolve_kind(dst, src):
    """The explicit kind for a copy from `src` to `dst`. Only device memory is on the device side."""
    cdef bint to_device = locate_operand(operand_from("dst", dst, False)).type == DEVICE
    cdef bint from_device = locate_operand(operand_from("src", src, False)).type == DEVICE
    return KINDS[to_device * TO_DEVICE | from_device * FROM_DEVICE]


def copy(dst, src, *, nbytes=None, dst_offset=0, src_offset=0, stream=None, blocking=True):
    """`dst[...] = src` between any two arrays; or, given `nbytes`, a copy of that many bytes."""
    request = request_from(dst, src, 1, (nbytes,), (), (), dst_offset, src_offset, stream is None)
    execute(request, stream, blocking, False)


def copy2d(dst, src, *, width=None, height=None, dst_pitch=None, src_pitch=None, dst_offset=0, src_offset=0,
           stream=None, blocking=True):
    """`dst[...] = src` between arrays of two axes; or, given sizes, `height` rows of `width` bytes."""
    request = request_from(dst, src, 2, (width, height), (dst_pitch,), (src_pitch,), dst_offset, src_offset,
                           stream is None)
    execute(request, stream, blocking, False)


def copy3d(dst, src, *, width=None, height=None, depth=None, dst_pitch=None, src_pitch=None,
           dst_slice_pitch=None, src_slice_pitch=None, dst_offset=0, src_offset=0, stream=None,
           blocking=True):
    """`dst[...] = src` between arrays of three axes; or, given sizes, `depth` slices of `height` rows."""
    request = request_from(dst, src, 3, (width, height, depth), (dst_pitch, dst_slice_pitch),
                           (src_pitch, src_slice_pitch), dst_offset, src_offset, stream is None)
    execute(request, stream, blocking, False)


def plan(dst, src, *, nbytes=None, width=None, height=None, depth=None, dst_pitch=None, src_pitch=None,
         dst_slice_pitch=None, src_slice_pitch=None, dst_offset=0, src_offset=0, stream=None, blocking=True):
    """What a copy with these arguments would do. It raises as the copy would, and copies nothing."""
    cdef int ndim = (
        3 if any([value is not None for value in (depth, dst_slice_pitch, src_slice_pitch)]) else
        2 if any([value is not None for value in (width, height, dst_pitch, src_pitch)]) else 1)
    if ndim > 1 and nbytes is not None:
        raise TypeError(f"nbytes={nbytes!r} describes a linear copy; leave it out, or the other sizes")
    sizes = (nbytes,) if ndim == 1 else (width, height, depth)[:ndim]
    request = request_from(dst, src, ndim, sizes, (dst_pitch, dst_slice_pitch)[:ndim - 1],
                           (src_pitch, src_slice_pitch)[:ndim - 1], dst_offset, src_offset, stream is None)
    return execute(request, stream, blocking, True)
