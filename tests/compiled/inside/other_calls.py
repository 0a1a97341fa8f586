"""The guarded calls that are no plain copy. Runs under pytest in a guarded, emulated process."""

import contextlib
import ctypes

import numpy as np
import pytest
from compiled import entry_points
from compiled.entry_points import DST_PITCH, HEIGHT, SRC_PITCH, WIDTH, Request, call

import memkind
from memkind._driver import Kind, Memory
from memkind._driver.base import Graph
from memkind.fuzz import Copy, Failure, Mode, Operand, check
from memkind.fuzz.cases import Form
from memkind.fuzz.subjects import explicit_copy
from memkind.guard.rules import GUARDED_CALLS, Rules

NBYTES, INVALID_VALUE, LEGACY_STREAM = 4096, 1, 1
SOURCE = np.arange(NBYTES).astype(np.uint8) % 251


class Pitched(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_size_t) for name in ("address", "pitch", "xsize", "ysize"))


class Extent(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_size_t) for name in ("width", "height", "depth"))


def present(driver, prefix):
    names = [name for name in GUARDED_CALLS if name.startswith(prefix) and hasattr(driver.lib, name)]
    assert names
    return names


def fill(driver, name, address, stream):
    """32 rows of 4 bytes at a pitch of 64; in 3D, as two slices."""
    pitched = address, 64, 7, 4, 32
    arguments = pitched if "2D" in name else (Pitched(address, 64, 4, 16), 7, Extent(4, 16, 2))
    return call(driver, name, *arguments, *[stream] * ("Async" in name))


@pytest.mark.parametrize("memory", [Memory.PINNED, Memory.REGISTERED, Memory.MANAGED, Memory.DEVICE])
def test_memsets_fill_every_row_and_never_overrun(driver, allocate, memory):
    block, expected = allocate(memory, NBYTES), np.zeros(NBYTES, np.uint8)
    expected[68 : 68 + 32 * 64].reshape(32, 64)[:, :4] = 7
    for name in present(driver, ("hipMemset2D", "hipMemset3D")):
        block.write(bytes(NBYTES))
        with driver.delay(0):
            assert fill(driver, name, block.address + NBYTES - 31 * 64 - 3, 0) == INVALID_VALUE, name
            assert driver.clear_error() == INVALID_VALUE
            assert fill(driver, name, block.address + 68, LEGACY_STREAM) == 0, name
            if "Async" in name:
                driver.synchronize()
            assert np.array_equal(block.read(), expected), name


@pytest.fixture
def upload(driver, allocate):
    """A request from an offset in pinned memory, and a test of its result."""
    dst, src = allocate(Memory.DEVICE, NBYTES), allocate(Memory.PINNED, NBYTES)
    src.write(SOURCE)

    def arrived(rows=HEIGHT):
        driver.synchronize()
        actual = dst.read()[: rows * DST_PITCH].reshape(rows, -1)[:, :WIDTH]
        dst.write(bytes(NBYTES))
        return np.array_equal(actual, SOURCE[32:][: rows * SRC_PITCH].reshape(rows, -1)[:, :WIDTH])

    return Request(dst.address, src.address + 32, Kind.DEFAULT, driver.version < (6,)), arrived


def test_every_copy_takes_the_legacy_stream_and_refuses_an_overrun(driver, upload):
    request, arrived = upload
    for name in filter(lambda name: hasattr(driver.lib, name), entry_points.COPIES):
        assert entry_points.copy(driver, name, request, LEGACY_STREAM) == 0, name
        assert arrived(entry_points.rows_of(name)), name
        overrun = request._replace(dst=request.dst + NBYTES - 7)
        assert entry_points.copy(driver, name, overrun, 0) == driver.clear_error() == INVALID_VALUE, name
    assert call(driver, "hipMemcpyHtoDAsync", request.dst, request.src, WIDTH, LEGACY_STREAM) == 0
    assert arrived(1)


def test_a_memset_across_registrations_is_cut(driver, allocate):
    parts, expected, start = allocate(Memory.REGISTERED_PARTS, NBYTES), SOURCE.copy(), NBYTES // 2 - 2
    parts.write(SOURCE)
    expected[start : start + 32 * 64].reshape(32, 64)[:, :4] = 7
    assert fill(driver, "hipMemset2D", parts.address + start, 0) == 0
    assert np.array_equal(parts.read(), expected)


@pytest.mark.parametrize("instantiated", [False, True])
def test_a_node_can_be_given_new_parameters(driver, upload, stream, instantiated):
    request, arrived = upload
    handle, node, graph = ctypes.c_size_t(), ctypes.c_size_t(), Graph(driver)
    parameters = entry_points.NODES["hipGraphAddMemcpyNode"]
    call(driver, "hipGraphCreate", ctypes.byref(handle), 0)
    at_base = parameters(request._replace(src=request.src - 32))
    assert call(driver, "hipGraphAddMemcpyNode", ctypes.byref(node), handle.value, 0, 0, *at_base) == 0
    if instantiated:
        graph.instantiate(handle.value)
    setter = (
        ("hipGraphExecMemcpyNodeSetParams", graph.executable)
        if instantiated
        else ("hipGraphMemcpyNodeSetParams",)
    )
    overrun = parameters(request._replace(dst=request.dst + NBYTES - 7))
    assert call(driver, *setter, node.value, *overrun) == driver.clear_error() == INVALID_VALUE
    (given,) = parameters(request)
    before = bytes(given.contents)
    assert call(driver, *setter, node.value, given) == 0
    assert bytes(given.contents) == before
    if not instantiated:
        graph.instantiate(handle.value)
    graph.launch(stream)
    assert arrived()


@pytest.mark.parametrize(("name", "side", "kind"), [("ToArray", "src", 1), ("FromArray", "dst", 2)])
def test_the_linear_side_of_a_texture_copy(driver, upload, name, side, kind):
    """The emulator has no textures, so this sees only what HIP would be given."""
    request, _ = upload
    review = Rules(driver.path).review
    given = {side: request.src, f"{side}_pitch": 16, "width": 8, "height": 4, "kind": Kind.DEFAULT}
    expected = {"kind": kind} if (5, 6) <= driver.version < (6, 1) else {}
    assert review(f"hipMemcpy2D{name}", given)[:2] == (None, expected)
    linear = {side: request.src, "width": 8, "kind": Kind.DEFAULT}
    assert review(f"hipMemcpy{name}", linear)[:2] == (None, expected)
    assert (
        review(f"hipMemcpy{name}", linear | {"width": NBYTES}).status == driver.clear_error() == INVALID_VALUE
    )
    assert review(f"hipMemcpy2D{name}", given | {side: request.src - 32})[:2] == (None, {})
    assert (
        review(f"hipMemcpy2D{name}", given | {"height": NBYTES}).status
        == driver.clear_error()
        == INVALID_VALUE
    )


@pytest.mark.parametrize(("name", "kind"), [("hipMemcpyToArray", 1), ("hipMemcpyFromArray", 2)])
def test_the_count_of_a_linear_texture_copy_is_checked(driver, upload, name, kind):
    """The call is refused before HIP could look at the array."""
    array, host = (upload[0].dst, 0, 0), (upload[0].src,)
    sides = (*array, *host) if kind == 1 else (*host, *array)
    assert call(driver, name, *sides, NBYTES, kind) == driver.clear_error() == INVALID_VALUE


def test_a_captured_driver_call_with_a_negative_pitch_is_left_to_hip(driver, stream):
    if driver.version < (6,):
        pytest.skip("HIP_MEMCPY3D has 32-bit pitches")
    host = np.zeros((2, 4096), np.uint8)
    sides = [
        (0, 0, 0, 0, 1, row.ctypes.data + 2048, 0, 0, pitch, 4)
        for row, pitch in zip(host, (-16, 16), strict=True)
    ]
    with driver.capture(stream) as graph:
        status = call(
            driver, "hipDrvMemcpy3DAsync", (ctypes.c_int64 * 23)(*sides[0], *sides[1], 8, 4, 1), stream
        )
    graph.destroy()
    assert status == INVALID_VALUE
    driver.clear_error()


def test_a_node_across_two_registrations_is_left_to_a_hip_that_copies_it(driver):
    parts, gpu = (
        Operand(Memory.REGISTERED_PARTS, 400, 190, (64, 16, 1)),
        Operand(Memory.DEVICE, 64, 0, (64, 16, 1)),
    )
    node = Copy(gpu, parts, (1, 2, 8), Mode.CAPTURE, form=Form.NODE)
    with (
        contextlib.nullcontext() if driver.version >= (7,) else pytest.raises(Failure, match="false refusal")
    ):
        check(node, explicit_copy)


def test_what_cannot_be_judged_gets_hips_own_answer(driver, upload):
    request, _ = upload
    assert driver.memcpy2d(request.dst, 4, request.src, 8, 8, 2**20, Kind.DEFAULT) == 12  # the pitch
    assert call(driver, "hipMemcpy3D", 0) == INVALID_VALUE
    driver.clear_error()


def test_the_engine_works_under_the_guard(upload):
    request, arrived = upload
    memkind.copy2d(
        request.dst, request.src, width=WIDTH, height=HEIGHT, dst_pitch=DST_PITCH, src_pitch=SRC_PITCH
    )
    assert arrived()
