"""The calls of hip-python's drop-in that stay hip-python's, under the guard's rules."""

import ctypes
import inspect

import numpy as np
import pytest
from compiled.entry_points import COPIES, DST_PITCH, NODES, SRC_PITCH, WIDTH, Request, rows_of, takes_stream
from hip import hip as native

from memkind._driver import Kind, Memory
from memkind._driver.base import Graph
from memkind.compat import hip

SUCCESS, REFUSED = native.hipError_t.hipSuccess, native.hipError_t.hipErrorInvalidValue
NBYTES, OFFSET, LEGACY_STREAM = 4096, 32, 1
SOURCE = np.arange(NBYTES).astype(np.uint8) % 251
OTHERS = [name for name in COPIES if name.endswith(("_spt", "Unaligned")) or "Param" in name or "Drv" in name]


def spelled(argument):
    """As hip-python wants it."""
    if isinstance(argument, Kind):
        return native.hipMemcpyKind(argument)
    return argument.contents if isinstance(argument, ctypes._Pointer) else argument


def check_arrival(driver, dst, rows):
    driver.synchronize()
    expected = np.zeros(NBYTES, np.uint8)
    for row in range(rows):
        expected[OFFSET + row * DST_PITCH :][:WIDTH] = SOURCE[OFFSET + row * SRC_PITCH :][:WIDTH]
    assert np.array_equal(dst.read(), expected)


@pytest.fixture
def download(driver, allocate):
    dst, src = allocate(Memory.PINNED, NBYTES), allocate(Memory.DEVICE, NBYTES)
    dst.write(bytes(NBYTES))
    src.write(SOURCE)
    return dst, Request(dst.address + OFFSET, src.address + OFFSET, Kind.DEFAULT, driver.version < (6,))


@pytest.mark.parametrize("kind", [Kind.DEFAULT, Kind.DEVICE_TO_HOST])
def test_copies_are_right_and_overruns_are_refused(driver, download, kind):
    dst, request = download
    for name in filter(lambda name: hasattr(driver.lib, name), OTHERS):

        def send(request, name=name):
            arguments = [*map(spelled, COPIES[name](request)), *[LEGACY_STREAM] * takes_stream(name)]
            keywords = inspect.signature(getattr(native, name)).parameters
            return getattr(hip, name)(**dict(zip(keywords, arguments, strict=True)))

        dst.write(bytes(NBYTES))
        assert send(request._replace(dst=dst.address + NBYTES - 7)) == native.hipGetLastError() == (REFUSED,)
        assert send(request._replace(kind=kind)) == (SUCCESS,), name
        check_arrival(driver, dst, rows_of(name))


def test_a_node(driver, download, stream):
    dst, request = download
    _, handle = native.hipGraphCreate(0)
    has_dependencies = "pDependencies" in inspect.signature(native.hipGraphAddMemcpyNode).parameters

    def add(request):
        (parameters,) = map(spelled, NODES["hipGraphAddMemcpyNode"](request))
        return hip.hipGraphAddMemcpyNode(handle, *[None] * has_dependencies, 0, parameters)

    refusal = add(request._replace(dst=dst.address + NBYTES - 7))
    status, node, *rest = add(request)
    assert (status, type(node)) == (SUCCESS, native.hipGraphNode)
    assert (refusal[0], len(refusal)) == (REFUSED, 2 + len(rest))
    graph = Graph(driver)
    graph.instantiate(int(handle))
    graph.launch(stream)
    check_arrival(driver, dst, rows_of("hipGraphAddMemcpyNode"))


def test_memsets(download):
    block, _ = download
    expected = np.zeros(NBYTES, np.uint8)
    expected[68 : 68 + 32 * 64].reshape(32, 64)[:, :4] = 255
    assert hip.hipMemset2D(block.address + 68, np.int64(64), -1, 4, 32) == (SUCCESS,)
    assert np.array_equal(block.read(), expected)
    block.write(bytes(NBYTES))
    pointer = native.hipPitchedPtr(ptr=block.address + 68, pitch=64, xsize=4, ysize=16)
    assert hip.hipMemset3D(pointer, 255, native.hipExtent(width=4, height=16, depth=5)) == (REFUSED,)
    assert hip.hipMemset3D(pointer, 255, native.hipExtent(width=4, height=16, depth=2)) == (SUCCESS,)
    assert np.array_equal(block.read(), expected)


def test_wide_memsets_and_peer_copies(driver, allocate, stream):
    dst, src = allocate(Memory.DEVICE, 64, 1), allocate(Memory.DEVICE, 64)
    src.write(bytes(64))
    assert hip.hipMemsetD32(src.address + 1, -2, 10) == (SUCCESS,)
    with pytest.raises(OverflowError):
        hip.hipMemsetD16(src.address + 1, 2**16, 10)
    with driver.capture(stream) as graph:
        assert hip.hipMemcpyPeerAsync(dst.address, 1, src.address, 0, 64, stream) == (SUCCESS,)
    driver.synchronize()
    dst.write(bytes(64))
    graph.launch(stream)
    driver.synchronize()
    assert dst.read().tobytes() == (b"\0" + b"\xfe\xff\xff\xff" * 10).ljust(64, b"\0")


@pytest.mark.parametrize(
    "arguments", [(0, 8, 0, 8), (0, "8", 0, 8, 1), (0, -8, 0, 8, 1), (0, 8, 2**40, 8, 1)]
)
def test_bad_arguments_raise_as_in_hip_python(arguments):
    with pytest.raises((TypeError, OverflowError)) as natively:
        native.hipMemset2D(*arguments)
    with pytest.raises(natively.type):
        hip.hipMemset2D(*arguments)
