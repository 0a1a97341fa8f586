"""Bad input names the argument and changes no byte."""

import ctypes
import mmap
from types import SimpleNamespace

import numpy as np
import pytest

import memkind
from memkind import InvalidCopyError, View

as_strided = np.lib.stride_tricks.as_strided


@pytest.fixture
def dst():
    array = np.zeros((8, 8), np.uint8)
    yield array
    assert not array.any()


@pytest.fixture
def src():
    return np.ones((8, 8), np.uint8)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"width": 8, "height": 2, "dst_pitch": 7}, InvalidCopyError, "dst_pitch=7 is below the 8 bytes"),
        ({"width": 8, "height": 1, "src_pitch": 0}, InvalidCopyError, "src_pitch=0 is below"),
        ({"width": -1, "height": 2}, InvalidCopyError, "width=-1"),
        ({"width": 0, "height": -2}, InvalidCopyError, "height=-2"),
        ({"width": 2, "height": 2, "src_offset": -1}, InvalidCopyError, "src_offset=-1"),
        ({"width": 2**64, "height": 1}, InvalidCopyError, f"width={2**64}"),
        ({"width": 1, "height": 2**40, "dst_pitch": 2**40}, InvalidCopyError, "dst_pitch=.* overflows"),
        ({"width": 8, "height": 9}, InvalidCopyError, "dst has 64 bytes, but the copy covers 72"),
        ({"width": 8, "height": 8, "src_offset": 1}, InvalidCopyError, "src has 64 bytes.*src_offset=1"),
        ({"width": 1, "height": 1, "dst_offset": 2**63 - 1}, InvalidCopyError, "dst has 64 bytes"),
        ({"width": 2.0, "height": 2}, TypeError, "width=2.0 is a float"),
        ({"width": True, "height": 2}, TypeError, "width=True"),
        ({"width": 2}, TypeError, "height=None"),
        ({"dst_pitch": 8}, TypeError, "need width and height"),
        ({"src_pitch": 8}, TypeError, "need width and height"),
        ({"dst_pitch": 8, "src_pitch": 8}, TypeError, "need width and height"),
        ({"src_offset": 8}, TypeError, "need width and height"),
        ({"stream": "main"}, TypeError, "stream is a str"),
        ({"stream": -1}, InvalidCopyError, "stream=-1"),
    ],
)
def test_bad_geometry(dst, src, arguments, error, message):
    for function in (memkind.copy2d, memkind.plan):
        with pytest.raises(error, match=message if function is memkind.copy2d else None):
            function(dst, src, **arguments)


def test_slices_may_not_overlap(dst, src):
    with pytest.raises(InvalidCopyError, match="dst_slice_pitch=11 is below the 12 bytes"):
        memkind.copy3d(dst, src, width=4, height=2, depth=2, dst_pitch=8, dst_slice_pitch=11)


@pytest.mark.parametrize(
    ("address", "message"), [(0, "null"), (None, "null"), (-8, "out of range"), (2**64, "out of range")]
)
def test_bad_addresses(dst, address, message):
    with pytest.raises(InvalidCopyError, match=f"src is {message}"):
        memkind.copy(dst, address, nbytes=8)


def test_an_empty_copy_ignores_its_pointers():
    assert memkind.plan(0, None, width=0, height=5, dst_pitch=0).route == "empty"
    assert memkind.copy3d(-1, 2**70, width=3, height=0, depth=9) is None
    assert memkind.plan(np.zeros((0, 4)), np.zeros((0, 4))).calls == 0


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda a: a[:4], InvalidCopyError, r"dst has shape \(8, 8\) and src \(4, 8\)"),
        (lambda a: a[0], InvalidCopyError, "nothing is broadcast"),
        (lambda a: a.view(np.int8), InvalidCopyError, "dtype uint8 and src dtype int8"),
        (lambda a: a.astype(object), InvalidCopyError, "Python objects"),
        (lambda a: np.ma.array(a), InvalidCopyError, "masked"),
        (lambda a: View(a.ctypes.data, (8, 8), (16, 2), 2), InvalidCopyError, "items of 2 bytes"),
        (lambda a: View(8, (8, 8), (-8, 1), 1), InvalidCopyError, "reaches null"),
        (lambda a: View(8, (8, 8), (2**62, 1), 1), InvalidCopyError, "overflows"),
        (lambda a: a.tolist(), TypeError, "src is a list"),
        (lambda a: a.ctypes.data, TypeError, "src is an address"),
        (lambda a: None, TypeError, "src is a NoneType"),
    ],
)
def test_bad_sources(dst, src, change, error, message):
    with pytest.raises(error, match=message):
        memkind.copy(dst, change(src))


def test_byte_order_must_match(dst, src):
    with pytest.raises(InvalidCopyError, match="byte-swapped"):
        memkind.copy(dst.view("<u2"), src.view(">u2"))


def test_the_number_of_axes(dst, src):
    with pytest.raises(InvalidCopyError, match="pass 3 axes"):
        memkind.copy3d(dst, src)


@pytest.mark.parametrize("sizes", [{}, {"nbytes": 64}])
def test_a_read_only_destination(dst, src, sizes):
    dst.flags.writeable = False
    with pytest.raises(InvalidCopyError, match="dst is a read-only ndarray"):
        memkind.copy(dst, src, **sizes)


def test_bytes_cannot_be_counted_in_a_strided_array(dst, src):
    with pytest.raises(InvalidCopyError, match="dst is not contiguous"):
        memkind.copy(dst[:, ::2], src, nbytes=4)


@pytest.mark.parametrize("strides", [(0, 1), (2, 1), (3, 2), (-1, 1)])
def test_a_destination_may_not_overlap_itself(dst, src, strides):
    with pytest.raises(InvalidCopyError, match="share bytes"):
        memkind.copy(as_strided(dst[2:], (4, 4), strides), src[:4, :4])


def test_nor_when_the_source_repeats_too(dst):
    with pytest.raises(InvalidCopyError, match="share bytes"):
        memkind.copy(as_strided(dst, (4,), (0,)), np.broadcast_to(np.uint8(1), (4,)))


@pytest.mark.parametrize(
    ("parts", "error"),
    [
        ((8, (2,), (1, 1), 1), InvalidCopyError),
        ((8, (-2,), (1,), 1), InvalidCopyError),
        ((8, (2,), (1,), 0), InvalidCopyError),
        ((8.0, (2,), (1,), 1), TypeError),
    ],
)
def test_bad_views(parts, error):
    with pytest.raises(error):
        View(*parts)


@pytest.mark.parametrize("arguments", [{"threads": 0}, {"threads": 1, "staging_bytes": -1}])
def test_bad_settings(arguments):
    with pytest.raises(InvalidCopyError, match=f"{list(arguments)[-1]}="):
        memkind.configure(**arguments)


def test_a_switch_is_not_text():
    with pytest.raises(TypeError, match="kernels='0'"):
        memkind.configure(kernels="0")


@pytest.mark.parametrize("array", [np.ma.zeros(3), np.empty(3, object)])
def test_an_array_that_cannot_be_copied_can_be_asked_about(array):
    assert memkind.classify(array).host_address == array.ctypes.data
    assert memkind.resolve_kind(array, array) is memkind.MemcpyKind.HOST_TO_HOST


def test_an_interface_with_a_mask(dst, src):
    for protocol in ("__array_interface__", "__cuda_array_interface__"):
        masked = SimpleNamespace(**{protocol: src.__array_interface__ | {"mask": src}})
        with pytest.raises(InvalidCopyError, match="src is a masked array"):
            memkind.copy(dst, masked)


@pytest.mark.parametrize("read_only_page", [0, 1])
@pytest.mark.parametrize("protocol", ["View", "__cuda_array_interface__", "__dlpack__"])
def test_read_only_pages_that_no_library_vouches_for(protocol, read_only_page):
    pages = np.frombuffer(mmap.mmap(-1, 2 * mmap.PAGESIZE), np.uint8)
    operand = {
        "View": View(pages.ctypes.data, pages.shape, (1,), 1),
        "__cuda_array_interface__": SimpleNamespace(__cuda_array_interface__=pages.__array_interface__),
        "__dlpack__": SimpleNamespace(
            __dlpack__=lambda: pages.__dlpack__(), __dlpack_device__=pages.__dlpack_device__
        ),
    }[protocol]
    page = ctypes.c_void_p(pages.ctypes.data + read_only_page * mmap.PAGESIZE)
    assert ctypes.CDLL(None).mprotect(page, mmap.PAGESIZE, mmap.PROT_READ) == 0
    with pytest.raises(InvalidCopyError, match="read-only memory"):
        memkind.copy(operand, np.ones_like(pages))
    assert not pages.any()
