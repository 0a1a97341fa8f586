"""hip-python's drop-in. Runs in an emulated process that has hip-python."""

import array
import ctypes
import inspect
import logging

import numpy as np
import pytest
from compat.boxes import BRICK, NBYTES, scramble
from compat.contract import INVALID_VALUE, Contract
from hip import hip as native

import memkind.compat
from memkind._driver import Memory
from memkind._driver.hip import Memcpy3DParms
from memkind.compat import hip
from memkind.guard.rules import GUARDED_CALLS

SUCCESS, REFUSED = (native.hipError_t.hipSuccess,), (native.hipError_t.hipErrorInvalidValue,)
DEFAULT = native.hipMemcpyKind.hipMemcpyDefault
CONTEXT_DESTROYED = 709
COPIES = {f"hipMemcpy{ndim}{form}" for ndim in ("", "2D", "3D") for form in ("", "Async")} | {
    "hipMemcpyWithStream"
}
PROTECTED = GUARDED_CALLS.keys() & vars(native).keys() - {"hipMemcpyBatchAsync"}


class Statuses:
    """A module of hip-python's conventions, behind the raw driver's methods."""

    def __init__(self, module):
        self.module = module

    def memcpy(self, dst, src, nbytes, kind, stream=None):
        return self._call("hipMemcpy", stream, dst, src, nbytes, native.hipMemcpyKind(kind))

    def memcpy2d(self, dst, dst_pitch, src, src_pitch, width, height, kind, stream=None):
        kind = native.hipMemcpyKind(kind)
        return self._call("hipMemcpy2D", stream, dst, dst_pitch, src, src_pitch, width, height, kind)

    def memcpy3d(self, dst, src, width, height, depth, kind, stream=None):
        return self._call("hipMemcpy3D", stream, Memcpy3DParms.of(dst, src, (width, height, depth), kind))

    def _call(self, name, stream, *arguments):
        if stream is not None:
            name, arguments = f"{name}Async", (*arguments, stream)
        (status,) = getattr(self.module, name)(*arguments)
        assert isinstance(status, native.hipError_t)
        return status

    def dead_stream_code(self, ndim):
        """What 6.3 and 6.4 return for a destroyed stream. The other releases crash."""
        return INVALID_VALUE if ndim == 2 else CONTEXT_DESTROYED


class TestContract(Contract):
    @pytest.fixture
    def api(self):
        return Statuses(hip)

    @pytest.fixture
    def native_api(self):
        return Statuses(native)


def test_all_else_is_forwarded():
    assert {name for name in native.__all__ if getattr(hip, name) is not getattr(native, name)} == PROTECTED
    assert hip.__all__ == native.__all__
    assert dir(hip) == dir(native)
    with pytest.raises(AttributeError):
        _ = hip.hipNoSuchCall


@pytest.mark.parametrize("name", sorted(COPIES))
def test_keywords_are_hip_pythons(name):
    """With the drop-in's order and names, by keyword, each function makes the same copy."""
    keywords = list(inspect.signature(getattr(hip, name)).parameters)
    for module in (native, hip):
        dst, src = np.zeros((2, 6), np.uint8), np.arange(8, dtype=np.uint8).reshape(2, 4)
        p = parameters_3d(dst, src, (3, 2, 1))
        known = {"dst": dst, "dpitch": 6, "src": src, "spitch": 4, "width": 3, "height": 2, "p": p}
        known |= {"sizeBytes": 3, "kind": DEFAULT, "stream": None}
        assert getattr(module, name)(**{keyword: known[keyword] for keyword in keywords}) == SUCCESS
        assert getattr(module, name)(*(known[keyword] for keyword in keywords)) == SUCCESS
        native.hipDeviceSynchronize()
        second_row = [0] * 3 if "sizeBytes" in keywords else [4, 5, 6]
        assert dst.tolist() == [[0, 1, 2, 0, 0, 0], [*second_row, 0, 0, 0]]


def parameters_3d(dst, src, extent):
    p = native.hipMemcpy3DParms(kind=DEFAULT)
    for side, rows in ((p.dstPtr, dst), (p.srcPtr, src)):
        side.ptr, side.pitch, side.ysize = rows.ctypes.data, rows.strides[0], len(rows)
    p.extent.width, p.extent.height, p.extent.depth = extent
    return p


class Interface:
    def __init__(self, address):
        self.__cuda_array_interface__ = {"data": (address, False)}


class Handle:
    def __init__(self, address):
        self.as_c_void_p = lambda: ctypes.c_void_p(address)


def read_only(data):
    view = data.view()
    view.flags.writeable = False
    return view


SPELLINGS = {
    "array": lambda data: data,
    "int": lambda data: data.ctypes.data,
    "c_void_p": lambda data: ctypes.c_void_p(data.ctypes.data),
    "Pointer": lambda data: native.ihipStream_t.__base__(data),
    "Pointer at an offset": lambda data: native.ihipStream_t.__base__(data)[4],
    "array interface": lambda data: Interface(data.ctypes.data),
    "as_c_void_p": lambda data: Handle(data.ctypes.data),
    "Fortran order": lambda data: data.reshape(4, 4).T,
    "view shorter than the copy": lambda data: data[3:4],
    "read-only": read_only,
    "memoryview": lambda data: memoryview(data)[2:],
    "ctypes array": lambda data: (ctypes.c_char * 4).from_buffer(data),
    "strided": lambda data: data[::2],
    "None": lambda _: None,
    "list": list,
}
COPIED_SPELLINGS = {
    "bytes": bytes,
    "bytes with their terminator": lambda data: bytes(data[:7]),
    "bytearray": bytearray,
    "array.array": lambda data: array.array("B", data),
    "NumPy scalar": lambda data: data.view(np.int64)[0],
    "ctypes scalar": lambda data: ctypes.c_int64(int(data.view(np.int64)[0])),
}


def outcome(call, *arguments):
    try:
        return call(*arguments)
    except (TypeError, ValueError, OverflowError) as error:
        return type(error)


@pytest.mark.parametrize(
    ("side", "spelling"),
    [*(("dst", name) for name in SPELLINGS), *(("src", name) for name in SPELLINGS | COPIED_SPELLINGS)],
)
def test_pointers_are_read_as_hip_python_reads_them(side, spelling):
    def attempt(module):
        data = {"dst": np.zeros(16, np.uint8), "src": np.arange(1, 17, dtype=np.uint8)}
        given = data | {side: (SPELLINGS | COPIED_SPELLINGS)[spelling](data[side])}
        return outcome(module.hipMemcpy, given["dst"], given["src"], 8, DEFAULT), data["dst"].tolist()

    assert attempt(hip) == attempt(native)


@pytest.mark.parametrize(
    ("size", "kind"),
    [*((size, DEFAULT) for size in (np.int8(3), True, 3.0, -1, 2**64, "3", None)), (3, 4), (3, None)],
)
def test_sizes_and_kinds_are_read_as_hip_python_reads_them(size, kind):
    def attempt(module):
        dst = bytearray(4)
        return outcome(module.hipMemcpy, dst, b"abcd", size, kind), dst

    assert attempt(hip) == attempt(native)


@pytest.mark.parametrize(
    "buffer",
    [
        np.zeros(16, np.uint8),
        np.zeros((8, 8), np.uint8)[6],
        bytearray(16),
        memoryview(bytearray(32))[16:],
        np.frombuffer(bytearray(16), np.uint8),
        array.array("d", [0, 0]),
        (ctypes.c_char * 16)(),
    ],
    ids=lambda buffer: type(buffer).__name__,
)
def test_a_copy_cannot_leave_a_python_buffer(buffer):
    other = np.ones(64, np.uint8)
    assert hip.hipMemcpy(buffer, other, 17, DEFAULT) == REFUSED
    assert hip.hipMemcpy2D(buffer, 13, other, 4, 4, 2, DEFAULT) == REFUSED
    assert hip.hipMemcpy(other, buffer, 17, DEFAULT) == REFUSED
    assert not any(bytes(buffer))
    assert other.all()
    assert hip.hipMemcpy(buffer, other, 16, DEFAULT) == SUCCESS


def test_a_refusal_is_left_pending_and_logged(caplog):
    native.hipGetLastError()
    with caplog.at_level(logging.INFO, "memkind.compat"):
        assert hip.hipMemcpy(bytearray(4), bytes(8), 8, DEFAULT) == REFUSED
    assert "dst has 4 bytes left" in caplog.text
    assert native.hipGetLastError() == REFUSED
    assert hip.hipMemcpy(bytearray(4), bytes(8), 4, DEFAULT) == SUCCESS
    assert native.hipGetLastError() == SUCCESS


@pytest.mark.parametrize("spell", [int, ctypes.c_void_p, native.ihipStream_t.fromObj])
def test_streams_are_read_as_hip_python_reads_them(driver, control, allocate, stream, spell):
    dst, src = allocate(Memory.DEVICE, 8), allocate(Memory.PINNED, 8)
    before, source = scramble(dst, src)
    with control.held():
        assert hip.hipMemcpyAsync(dst.address, src.address, 8, DEFAULT, spell(stream)) == SUCCESS
        driver.synchronize_stream(0)
        assert (dst.read() == before).all()
        driver.synchronize_stream(stream)
        assert (dst.read() == source).all()


def test_with_stream_waits_unless_it_is_captured(driver, control, allocate, stream):
    dst, src = allocate(Memory.DEVICE, 8), allocate(Memory.DEVICE, 8)
    _, source = scramble(dst, src)
    with control.held():
        assert hip.hipMemcpyWithStream(dst.address, src.address, 8, DEFAULT, stream) == SUCCESS
        assert (dst.read() == source).all()
    with driver.capture(stream) as graph:
        assert hip.hipMemcpyWithStream(dst.address, src.address, 8, DEFAULT, stream) == SUCCESS
    _, source = scramble(dst, src)
    graph.launch(stream)
    driver.synchronize_stream(stream)
    assert (dst.read() == source).all()


def test_a_blocking_call_beside_a_relaxed_capture_waits_as_natively(driver, control, allocate):
    """Up to 6.1 the runtime makes this copy, and waits for it only if the kind is the default."""
    dst, src = allocate(Memory.DEVICE, 64), allocate(Memory.DEVICE, 64)

    def attempt(module):
        _, source = scramble(dst, src)
        _, stream = native.hipStreamCreate()
        native.hipStreamBeginCapture(stream, native.hipStreamCaptureMode.hipStreamCaptureModeRelaxed)
        with control.held():
            status = module.hipMemcpy2D(dst.address, 16, src.address, 16, 8, 4, DEFAULT)
            arrived = (dst.read()[:8] == source[:8]).all()
        native.hipStreamEndCapture(stream)
        return status, arrived

    assert attempt(hip) == attempt(native)


def test_the_callers_3d_parameters_are_never_changed(driver, allocate, stream):
    dst, src = allocate(Memory.DEVICE, NBYTES), allocate(Memory.PAGEABLE, NBYTES)
    sides = BRICK.dst._replace(address=dst.address), BRICK.src._replace(address=src.address)
    parameters = Memcpy3DParms.of(*sides, BRICK.extent, DEFAULT)
    before = bytes(parameters)
    with driver.capture(stream):  # where the runtime gets the call, restated
        assert hip.hipMemcpy3DAsync(parameters, stream) == SUCCESS
    assert bytes(parameters) == before


def test_3d_parameters_need_both_sides():
    assert hip.hipMemcpy3D(None) == hip.hipMemcpy3D(native.hipMemcpy3DParms()) == REFUSED


def test_a_3d_copy_with_a_texture_array_is_the_runtimes_to_judge():
    """The emulated GPUs have no textures, so this gives a side both, which only the runtime refuses."""
    dst, src = np.zeros((2, 4), np.uint8), np.ones((2, 4), np.uint8)
    p = parameters_3d(dst, src, (4, 2, 1))
    Memcpy3DParms.from_address(int(p)).dst.array = dst.ctypes.data
    assert hip.hipMemcpy3D(p) == native.hipMemcpy3D(p) == REFUSED
    assert not dst.any()


def patched():
    return {name for name in PROTECTED if getattr(native, name) is getattr(hip, name)}


def test_install_is_idempotent_and_can_be_undone():
    originals = dict(vars(native))
    memkind.compat.install()
    memkind.compat.install()
    with memkind.compat.install():
        pass
    assert patched() == PROTECTED
    assert native.hipMemcpy2D(bytearray(8), 1, bytes(8), 1, 2, 2, DEFAULT) == (  # no recursion
        native.hipError_t.hipErrorInvalidPitchValue,
    )
    memkind.compat.uninstall()
    memkind.compat.uninstall()
    assert vars(native) == originals


def test_install_as_a_context_is_undone_after_an_error():
    with pytest.raises(KeyError, match="hipMemcpy2D"), memkind.compat.install():
        raise KeyError(patched())
    assert not patched()
