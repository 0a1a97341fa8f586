"""What a fill accepts as its value, and fills of ordinary memory. tests/runtime has the other memories."""

import logging
import math

import ml_dtypes
import numpy as np
import pytest
from layouts import random_view
from routes import FORCED, tuned

import memkind
from memkind import InvalidCopyError

RECORD = np.dtype([("a", "u1"), ("b", ">f4", (2,)), ("c", [("d", "S3"), ("e", "?")])])
PADDED = np.dtype([("a", "u1"), ("b", "i4")], align=True)


def untyped(array):
    return memkind.View(array.ctypes.data, array.shape, array.strides, array.itemsize, owner=array)


# fmt: off
FITTING = [
    ("?", True), ("?", 0), ("?", np.True_), ("u1", 255), ("i1", -128), ("u8", 2**64 - 1), (">i4", -2),
    ("i2", True), ("i4", 2.0), ("u1", np.int64(7)), (">u2", np.uint16(258)), ("f2", 0.1), ("f2", 65519),
    (">f2", -math.inf), ("f4", -0.0), ("f4", math.nan), ("f4", np.float64(0.1)), ("f8", 2**70 + 1),
    ("f4", True), ("c8", 0.1 - 2j), (">c16", 3), ("c8", np.complex128(0.1j)), ("S3", b"a"), ("S3", b"abc"),
    ("U3", "é"), (">U2", np.str_("ab")), ("M8[s]", np.datetime64("2020-01-02")),
    (">m8[ms]", np.timedelta64(3, "s")), ("M8[D]", np.datetime64("NaT", "s")), ("V3", b"xyz"),
    (RECORD, (1, [0.5, 2], (b"x", True))), (RECORD, np.ones((), RECORD)[()]), (ml_dtypes.bfloat16, 1.0),
    (ml_dtypes.bfloat16, -0.1), (ml_dtypes.bfloat16, 1e-39), (ml_dtypes.bfloat16, -math.inf),
    (ml_dtypes.float8_e5m2, ml_dtypes.float8_e5m2(1.5)), ("f4", ml_dtypes.bfloat16(1.5)),
]
UNFITTING = [
    ("u1", 300), ("u1", -1), ("u1", np.int64(256)), ("i8", 2**63), ("i4", 1.5), ("i4", math.nan), ("i4", "1"),
    ("?", 2), ("?", "a"), ("f2", 65520), ("f4", 1e39), ("f4", np.float64(1e39)), ("f8", 10**400), ("f8", 1j),
    ("c8", 1e39j), ("i4", b"abc"), ("S2", b"abc"), ("S2", 1), ("U2", "abc"), ("U2", 1), ("V2", 1.0),
    ("M8[D]", np.datetime64("2020-01-02T03")), ("i8", np.timedelta64(3, "s")), (RECORD, 0), (PADDED, (1,)),
    (PADDED, (256, 1)), (RECORD, (1, [0.5], (b"", True))), (PADDED, np.zeros((), "i4,i4")[()]),
    (ml_dtypes.bfloat16, 3.4e38), (ml_dtypes.float8_e4m3fn, 1000),
]
# fmt: on


@pytest.mark.parametrize(("dtype", "value"), FITTING, ids=repr)
def test_a_value_that_fits_gives_numpys_bytes(dtype, value):
    dst, expected = np.ones((2, 5), dtype), np.ones((2, 5), dtype)
    assert memkind.fill(dst[:, ::-2], value) is None
    expected[:, ::-2] = value
    assert dst.tobytes() == expected.tobytes()


@pytest.mark.parametrize(("dtype", "value"), UNFITTING, ids=lambda value: repr(value)[:30])
def test_a_value_that_does_not_fit_changes_nothing(dtype, value):
    block = np.full(3 * np.dtype(dtype).itemsize, 1, np.uint8)
    for dst in (block.view(dtype), block.view(dtype)[:0]):
        with pytest.raises(InvalidCopyError, match=r"^value"):
            memkind.fill(dst, value)
    assert (block == 1).all()


@pytest.mark.parametrize("value", [np.array(1), np.ones(3, int), [1], (1,), None], ids=repr)
def test_only_a_scalar_is_a_value(value):
    with pytest.raises(TypeError, match="pass a scalar"):
        memkind.fill(np.zeros(3, int), value)


def test_without_a_dtype_an_integer_is_unsigned():
    odd, single = np.zeros(2, "V3"), np.zeros(2, np.float32)
    memkind.fill(untyped(odd), 0xFF0201)
    assert odd.tobytes() == b"\1\2\xff" * 2
    memkind.fill(untyped(single), np.float32(1.5))
    for value in (-1, 2**32, 1.0, np.float64(1)):
        with pytest.raises(InvalidCopyError, match="an unsigned integer of 4 bytes"):
            memkind.fill(untyped(single), value)
    assert single.tolist() == [1.5, 1.5]


def test_a_type_that_numpy_lacks():
    torch = pytest.importorskip("torch")
    tensor = torch.zeros(3, dtype=torch.bfloat16)
    for value, expected in [
        (1.5, 1.5),
        (2, 2),
        (ml_dtypes.bfloat16(3), 3),
        (1 + 2**-8 + 2**-40, 1 + 2**-7),
    ]:
        memkind.fill(tensor, value)
        assert tensor.tolist() == [expected] * 3
    assert tensor._version == 4
    narrow = torch.ones(3).to(torch.float8_e5m2)
    for value in (1, 1.0):
        with pytest.raises(InvalidCopyError, match="does not fit dtype float8_e5m2"):
            memkind.fill(narrow, value)
    memkind.fill(narrow, 0)
    assert narrow.float().tolist() == [0] * 3


def test_padding_is_not_written():
    dtype = np.dtype([("pairs", PADDED, (3,)), ("last", "u2")], align=True)
    block, expected = (np.full(4 * dtype.itemsize, 9, np.uint8) for _ in range(2))
    memkind.fill(block.view(dtype), ([(1, 2), (3, 4), (5, 6)], 7))
    fields = expected.view(dtype)
    fields["pairs"]["a"], fields["pairs"]["b"], fields["last"] = [1, 3, 5], [2, 4, 6], 7
    assert np.array_equal(block, expected)


def test_destinations_that_copy_refuses():
    block = np.zeros(8, np.uint8)
    for dst, message in [
        (bytes(4), "read-only"),
        (memkind.View(block.ctypes.data, (2, 4), (0, 1), 1), "share bytes"),
        (memkind.View(block.ctypes.data, (2, 4), (2, 1), 1), "share bytes"),
        (memkind.View(0, (4,), None, 1), "null"),
        (memkind.View(8, (4,), None, 1), "neither GPU memory nor"),
        (np.zeros(2, object), "Python objects"),
    ]:
        with pytest.raises(InvalidCopyError, match=message):
            memkind.fill(dst, 1)
    with pytest.raises(TypeError, match=r"wrap it in memkind\.View"):
        memkind.fill(block.ctypes.data, 1)
    assert memkind.fill(memkind.View(0, (0, 4), None, 1), 1, blocking=False).done()
    assert not block.any()


@pytest.mark.parametrize("item", [1, 3, 8, 24, 9000])
def test_any_layout_gives_numpys_bytes(item):
    random = np.random.default_rng(item)
    block = random.integers(0, 256, 100_000, np.uint8)
    expected = block.copy()
    with tuned(**FORCED["staged"]):  # which uses the threads
        for _ in range(100):
            shape, value = random.choice([1, 2, 3, 7, 40, 9000], random.integers(4)), random.bytes(item)
            if (dst := random_view(random, block, tuple(shape), item, 1)) is not None:
                memkind.fill(dst, value)
                offset = dst.ctypes.data - block.ctypes.data
                np.ndarray(dst.shape, dst.dtype, expected, offset, dst.strides)[...] = np.void(value)
                assert np.array_equal(block, expected), (dst.shape, dst.strides)


def test_the_log_names_the_route(caplog):
    with caplog.at_level(logging.DEBUG, "memkind"):
        memkind.fill(np.zeros(4), 1)
    assert caplog.messages == ["32 bytes, HOST_TO_HOST, host: the CPU fills host memory (waited)"]
