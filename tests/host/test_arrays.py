"""Copies between host arrays, which need no runtime: layouts, dtypes and protocols."""

import array
import ctypes
import gc
import itertools
import weakref
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from routes import FORCED, NEVER, tuned

import memkind
from memkind import InvalidCopyError

NOISE = np.random.default_rng(0).integers(0, 256, 1 << 17, dtype=np.uint8)


@st.composite
def view_pairs(draw):
    """Arbitrary strides, so the views may interleave with or overlap each other and themselves."""
    shape = draw(st.lists(st.integers(1, 6) | st.just(40), max_size=4).filter(lambda s: np.prod(s) < 4000))
    itemsize = draw(st.sampled_from([1, 2, 3, 4, 7, 8, 12, 16, 40, 64, 300]))
    steps = st.integers(-12, 12).map(lambda step: step * itemsize) | st.integers(-130, 130)
    sides = []
    for _ in range(2):
        if draw(st.booleans()):
            order = draw(st.permutations(range(len(shape))))
            strides = (
                np.empty([shape[axis] for axis in order], f"V{itemsize}").transpose(np.argsort(order)).strides
            )
        else:
            strides = [draw(steps) for _ in shape]
        reaches = [stride * (length - 1) for stride, length in zip(strides, shape, strict=True)]
        sides.append((draw(st.integers(0, 64)) - sum(min(reach, 0) for reach in reaches), strides, reaches))
    size = max(offset + sum(max(reach, 0) for reach in reaches) for offset, _, reaches in sides) + itemsize
    return size, [lambda base, s=side: np.ndarray(shape, f"V{itemsize}", base, s[0], s[1]) for side in sides]


def offsets(view):
    steps = np.ix_(*map(range, (*view.shape, view.itemsize)))
    return sum(step * stride for step, stride in zip(steps, (*view.strides, 1), strict=True))


@pytest.mark.parametrize("route", ["default", "staged"])
@settings(max_examples=300, derandomize=True, deadline=None)
@given(view_pairs(), st.booleans())
def test_any_two_views_copy_as_in_numpy(route, pair, same_base):
    size, (dst_of, src_of) = pair
    found, expected = np.resize(NOISE, size), np.resize(NOISE, size)
    source = found if same_base else np.resize(NOISE[::-1], size)
    places = offsets(dst_of(found))
    with tuned(**FORCED[route]):
        if np.unique(places).size < places.size:
            with pytest.raises(InvalidCopyError, match="share bytes"):
                memkind.copy(dst_of(found), src_of(source))
        else:
            dst_of(expected)[...] = src_of(source).copy()
            memkind.copy(dst_of(found), src_of(source))
    assert np.array_equal(found, expected)


@pytest.mark.parametrize("shift", [-1001, -1, 1, 1001])
def test_a_long_overlapping_shift(shift):
    found, expected = NOISE.copy(), NOISE.copy()
    with tuned(**FORCED["staged"]):
        memkind.copy(found[2000 + shift : 90_000 + shift], found[2000:90_000])
    expected[2000 + shift : 90_000 + shift] = NOISE[2000:90_000]
    assert np.array_equal(found, expected)


def test_geometry_with_slices_that_are_not_whole_rows():
    dst, expected = np.zeros(200, np.uint8), np.zeros(200, np.uint8)
    memkind.copy3d(dst, NOISE, width=3, height=4, depth=5, dst_pitch=7, dst_slice_pitch=31, src_offset=9)
    np.ndarray((5, 4, 3), np.uint8, expected, 0, (31, 7, 1))[...] = NOISE[9:69].reshape(5, 4, 3)
    assert np.array_equal(dst, expected)


@pytest.mark.parametrize("length", [15, 16, 63, 64, 65, 200])
@pytest.mark.parametrize("axes", list(itertools.permutations(range(4))))
def test_a_long_axis_among_short_ones(axes, length):
    src = NOISE[: 4 * 3 * length * 5].reshape(4, 3, length, 5)[::2, ::-1, :, 1:]
    bases = np.zeros((2, *(2 * src.shape[axis] for axis in axes)), np.uint8)
    found, expected = (base[::2, ::2, ::2, ::2].transpose(np.argsort(axes)) for base in bases)
    memkind.copy(found, src)
    expected[...] = src
    assert np.array_equal(*bases)


def test_a_fortran_array_is_a_run_of_bytes():
    src, dst = np.asfortranarray(np.arange(12.0).reshape(3, 4)), np.zeros((5, 4), order="F")
    memkind.copy2d(dst, src, width=3 * 8, height=4, dst_pitch=5 * 8)
    assert np.array_equal(dst[:3], src)


def test_numpys_limit_of_axes():
    most = 64 if np.lib.NumpyVersion(np.__version__) >= "2.0.0" else 32
    src = NOISE[:1024].reshape((2, 1, 1) * 10 + (1,) * (most - 30))
    dst = np.zeros_like(src).T.copy().T
    memkind.copy(dst, src)
    assert np.array_equal(dst, src)


@pytest.mark.parametrize(
    "dtype", ["?", "f2", ">f8", "c16", "M8[s]", "m8[D]", "S5", "U3", "i2,f8", "bfloat16"]
)
def test_fixed_size_dtypes(dtype):
    dtype = np.dtype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)
    src = NOISE[: 12 * dtype.itemsize].view(dtype)
    dst = np.zeros(24, dtype)
    memkind.copy(dst[::2], src)
    assert dst[::2].tobytes() == src.tobytes()
    assert not any(dst[1::2].tobytes())


def test_datetime_units_must_match():
    with pytest.raises(InvalidCopyError, match="nothing is cast"):
        memkind.copy(np.zeros(2, "M8[s]"), np.zeros(2, "M8[ms]"))


@pytest.mark.parametrize("overlapping", [False, True])
def test_hidden_fields_are_left_alone(overlapping):
    inner = np.dtype({"names": ["p"], "formats": ["u1"], "itemsize": 2})
    dtype = np.dtype([("x", "i4"), ("hidden", "i2"), ("z", inner, (2,))])
    found = NOISE[:100].copy()
    source = found if overlapping else NOISE[100:200]
    expected = found.copy()
    covered = [0, 1, 2, 3, 6, 8]
    expected.reshape(10, 10)[:, covered] = source.reshape(10, 10)[::-1, covered]
    memkind.copy(found.view(dtype)[["x", "z"]], source.view(dtype)[["x", "z"]][::-1])
    assert np.array_equal(found, expected)


def test_padded_structures_within_subarrays_within_subarrays():
    inner = np.dtype({"names": ["a", "b"], "formats": ["u1", "u2"], "offsets": [0, 2], "itemsize": 5})
    middle = np.dtype({"names": ["c", "d"], "formats": [(inner, (2, 2)), "u1"], "itemsize": 23})
    dtype = np.dtype([("head", "u1"), ("rows", middle, (3,)), ("none", inner, (0,)), ("one", inner, (1,))])
    mask = np.zeros(2, dtype)
    mask["head"] = mask["rows"]["d"] = mask["rows"]["c"]["a"] = mask["one"]["a"] = 0xFF
    mask["rows"]["c"]["b"] = mask["one"]["b"] = 0xFFFF
    dst, src = np.zeros(mask.nbytes, np.uint8), NOISE[: mask.nbytes]
    memkind.copy(dst.view(dtype), src.view(dtype))
    assert np.array_equal(dst, src & mask.view(np.uint8))


@settings(max_examples=300, derandomize=True, deadline=None)
@given(view_pairs())
def test_overlap_is_found_exactly(pair):
    size, views = pair
    base = np.zeros(size, np.uint8)
    dst, src = (view(base) for view in views)
    written, read = (offsets(view) + view.ctypes.data for view in (dst, src))
    if np.unique(written).size == written.size:
        assert (memkind.plan(dst, src).route == "relayed") == np.isin(written, read).any()


def test_long_interleaved_views_do_not_count_as_overlapping():
    grid = np.empty((2_000_000, 8), np.uint8)
    assert memkind.plan(grid[:1_000_000:2, 0:4:2], grid[1::4, 5:8:2]).route == "host"


def test_buffers():
    dst = bytearray(6)
    memkind.copy(memoryview(dst)[::2], b"abc")
    assert dst == b"a\0b\0c\0"
    numbers = (ctypes.c_double * 2)()
    memkind.copy(numbers, array.array("d", [1, 2]))
    assert list(numbers) == [1, 2]
    with pytest.raises(InvalidCopyError, match="read-only bytes"):
        memkind.copy(b"abc", dst, nbytes=1)


def test_a_numpy_scalar_is_a_source_only():
    dst = np.zeros(())
    memkind.copy(dst, np.float64(3))
    assert dst == 3
    with pytest.raises(InvalidCopyError, match="read-only"):
        memkind.copy(np.float64(3), dst)


class Interface:
    def __init__(self, array):
        self.array, self.__array_interface__ = array, array.__array_interface__


class DLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class LegacyDLPack(DLPack):
    def __init__(self, array):
        super().__init__(array)
        self.__dlpack__ = lambda stream=None: array.__dlpack__()


@pytest.mark.parametrize("protocol", [Interface, DLPack, LegacyDLPack, memoryview])
def test_protocols_in_both_roles(protocol):
    dst, src = np.zeros((4, 6), np.int16), np.arange(12, dtype=np.int16).reshape(3, 4)
    memkind.copy(protocol(dst[::-1, ::2]), protocol(src.T))
    assert np.array_equal(dst[::-1, ::2], src.T)
    alive = weakref.ref(src.base)
    del src
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("protocol", [Interface, DLPack, LegacyDLPack, memoryview])
def test_protocols_carry_read_only(protocol):
    dst = np.zeros(3)
    dst.flags.writeable = False
    with pytest.raises(InvalidCopyError, match=r"read-?only"):
        memkind.copy(protocol(dst), np.ones(3))
    assert not dst.any()


@pytest.mark.parametrize("streamed_from", [0, NEVER])
@pytest.mark.parametrize("width", [64, 65, 127, 200, 5000])
def test_long_rows_at_every_alignment(streamed_from, width):
    with tuned(threaded_bytes=0, streamed_host_bytes=streamed_from):
        for offset in range(64):
            found, expected = np.zeros((2, 4, width + 67), np.uint8)
            src = NOISE[: 4 * width].reshape(4, width)
            expected[:, offset : offset + width] = src
            memkind.copy(found[:, offset : offset + width], src)
            assert np.array_equal(found, expected)


class Convertible:
    def __array__(self, dtype=None, copy=None):
        return np.arange(4.0)


def test_an_object_with_only_array_is_a_source_only():
    dst = np.zeros(4)
    memkind.copy(dst, Convertible())
    memkind.copy(dst[:2], memkind.view(Convertible())[::-2])
    assert dst.tolist() == [3, 1, 2, 3]
    with pytest.raises(TypeError, match="can only be a source"):
        memkind.copy(Convertible(), dst)
    with pytest.raises(InvalidCopyError, match="read-only"):
        memkind.copy(memkind.view(Convertible()), dst)


@pytest.mark.parametrize(
    ("typestr", "matches", "differs"),
    [("<V2", ml_dtypes.bfloat16, np.float16), ("<f1", ml_dtypes.float8_e5m2, np.uint8)],
)
def test_a_cuda_interface_that_cannot_name_its_type(typestr, matches, differs):
    src = np.array([1, 2, 3], matches)
    interface = {**src.__array_interface__, "typestr": typestr, "descr": [("", typestr)]}
    unnamed, dst = SimpleNamespace(__cuda_array_interface__=interface), np.zeros_like(src)
    memkind.copy(dst, unnamed)
    assert dst.tolist() == [1, 2, 3]
    with pytest.raises(InvalidCopyError, match="nothing is cast"):
        memkind.copy(np.zeros(3, differs), unnamed)
