"""What must work on every release. test_releases.py runs this file in an emulated pytest."""

import ctypes
import itertools
import random
import threading
from ctypes import byref, c_float, c_int, c_size_t

import calls
import pytest
from calls import DEVICE_TO_DEVICE, DEVICE_TO_HOST, HOST_TO_DEVICE, PAGE, RELEASE, hip, hsa
from pinning import settled_host_bytes

from memkind.emulator import control

SIZE = 64 * PAGE
HOST_MEMORY = [calls.pageable, calls.pinned, calls.registered, calls.managed]
ZEROS = bytes(SIZE)
generator = random.Random(0)


def scramble(address, size=SIZE):
    data = generator.randbytes(size)
    control.write(address, data)
    return data


@pytest.fixture(autouse=True)
def idle():
    yield
    hip.hipDeviceSynchronize()
    hip.status("hipGetLastError")
    assert control.pending() == 0


@pytest.fixture
def stream():
    return calls.stream()


@pytest.fixture
def upload(stream):
    """Queues an upload, and returns a function that tells whether it has arrived."""
    source, target = calls.pinned(SIZE), calls.device(SIZE)
    data = scramble(source)

    def start():
        hip.hipMemcpyAsync(target, source, SIZE, HOST_TO_DEVICE, stream)
        return lambda: control.read(target, SIZE) == data

    return start


def routes():
    yield calls.device(SIZE), calls.device(SIZE), DEVICE_TO_DEVICE
    for allocate in HOST_MEMORY:
        yield calls.device(SIZE), allocate(SIZE), HOST_TO_DEVICE
        yield allocate(SIZE), calls.device(SIZE), DEVICE_TO_HOST


def test_copies_move_exactly_their_bytes():
    for target, source, kind in routes():
        data = scramble(source)
        for to, start, size in [(0, 0, SIZE), (16, 32, 4096), (4, 8, 1001), (3, 5, 70001), (1, 0, 1)]:
            expected = bytearray(scramble(target))
            expected[to : to + size] = data[start : start + size]
            hip.hipMemcpy(target + to, source + start, size, kind)
            hip.hipDeviceSynchronize()
            assert control.read(target, SIZE) == expected, (kind, to, start, size)


def test_pitched_copies_move_exactly_their_bytes():
    shapes = [(0, 256, 0, 512, 64, 8), (4, 100, 8, 200, 36, 50), (4101, 131, 3003, 77, 33, 9)]
    for target, source, kind in routes():
        data = scramble(source)
        for to, to_pitch, start, pitch, width, height in shapes:
            expected = bytearray(scramble(target))
            for row in range(height):
                place = to + row * to_pitch
                expected[place : place + width] = data[start + row * pitch :][:width]
            hip.hipMemcpy2D(target + to, to_pitch, source + start, pitch, width, height, kind)
            hip.hipDeviceSynchronize()
            assert control.read(target, SIZE) == expected, (kind, to, start, width)


@pytest.mark.parametrize(("call", "unit"), [("hipMemset", 1), ("hipMemsetD16", 2), ("hipMemsetD32", 4)])
def test_memset(call, unit):
    target, value = calls.device(SIZE), 0x04030201 % 256**unit
    for offset, count in itertools.product([0, unit, 3 * unit, 64], [1, 7, 64, 4099]):
        if RELEASE == "5.2.3" and offset % 8 and offset % 8 + count * unit < 8:
            continue  # it fills up to the next multiple of 8, and then a negative length
        expected = bytearray(scramble(target))
        expected[offset : offset + count * unit] = value.to_bytes(unit, "little") * count
        getattr(hip, call)(target + offset, value, count)
        hip.hipDeviceSynchronize()
        assert control.read(target, SIZE) == expected, (offset, count)


@pytest.mark.parametrize("width", [1, 33, 64, 300])
def test_pitched_allocation_and_memset(width):
    pitch, height = c_size_t(), 5
    target = hip.new("hipMallocPitch", byref(pitch), width + 1, height)
    assert pitch.value % 256 == 0
    expected = bytearray(scramble(target, pitch.value * height))
    for row in range(0, len(expected), pitch.value):
        expected[row : row + width] = b"\x07" * width
    hip.hipMemset2D(target, pitch.value, 7, width, height)
    hip.hipDeviceSynchronize()
    assert control.read(target, len(expected)) == expected


def test_pool_memory(stream):
    target, source = hip.new("hipMallocAsync", SIZE, stream), calls.pinned(SIZE)
    data = scramble(source)
    hip.hipMemcpyAsync(target, source, SIZE, HOST_TO_DEVICE, stream)
    hip.hipStreamSynchronize(stream)
    assert control.read(target, SIZE) == data
    hip.hipFreeAsync(target, stream)


@pytest.mark.skipif(RELEASE < "6.3", reason="virtual memory works from ROCm 6.3")
def test_virtual_memory_across_chunks():
    target, source = calls.mapped(SIZE, chunks=2), calls.pinned(SIZE)
    data = scramble(source)
    hip.hipMemcpy(target, source, SIZE, HOST_TO_DEVICE)
    assert control.read(target, SIZE) == data
    assert [hip.new("hipMemGetAccess", (c_int * 2)(1, gpu), target) for gpu in (0, 1)] == [3, 0]


def test_a_graph_copies_at_each_launch(stream):
    target, source = calls.device(SIZE), calls.device(SIZE)
    hip.hipStreamBeginCapture(stream, 0)
    hip.hipMemcpyAsync(target, source, SIZE, DEVICE_TO_DEVICE, stream)
    graph = hip.new("hipGraphInstantiate", hip.get("hipStreamEndCapture", stream), 0, 0, 0)
    assert control.read(target, SIZE) == ZEROS
    for _ in range(2):
        data = scramble(source)
        with control.held():
            hip.hipGraphLaunch(graph, stream)
            hip.hipStreamSynchronize(stream)
            assert control.read(target, SIZE) == data


def test_events_measure_time(stream, upload):
    start, end, milliseconds = hip.new("hipEventCreate"), hip.new("hipEventCreate"), c_float()
    hip.hipEventRecord(start, stream)
    upload()
    hip.hipEventRecord(end, stream)
    hip.hipEventSynchronize(end)
    hip.hipEventElapsedTime(byref(milliseconds), start, end)
    assert 0 < milliseconds.value < 60_000


def test_copies_between_gpus():
    target, source = calls.device(SIZE, gpu=1), calls.device(SIZE, gpu=0)
    data = scramble(source)
    hip.hipMemcpyPeer(target, 1, source, 0, SIZE)
    for gpu in (1, 0):
        hip.hipSetDevice(gpu)
        hip.hipDeviceSynchronize()
    assert control.read(target, SIZE) == data


def test_hip_and_hsa_agree_on_where_each_gpu_is():
    location, domain, seen = 0xA006, 0xA00F, []
    for gpu, agent in enumerate(calls.agents()[1:]):
        text = ctypes.create_string_buffer(32)
        hip.hipDeviceGetPCIBusId(text, len(text), gpu)
        bus = hsa.get("hsa_agent_get_info", agent, location) >> 8
        assert text.value.decode() == f"{hsa.get('hsa_agent_get_info', agent, domain):04x}:{bus:02x}:00.0"
        seen.append(text.value)
    assert len(set(seen)) == 2


def wait_for_event(stream):
    event = hip.new("hipEventCreate")
    hip.hipEventRecord(event, stream)
    hip.hipEventSynchronize(event)


def wait_through_another_stream(stream):
    event, other = hip.new("hipEventCreate"), calls.stream()
    hip.hipEventRecord(event, stream)
    hip.hipStreamWaitEvent(other, event, 0)
    hip.hipStreamSynchronize(other)


def poll(stream):
    while hip.status("hipStreamQuery", stream) == calls.NOT_READY:
        pass


def wait_after_callback(stream):
    called = threading.Event()
    callback = ctypes.CFUNCTYPE(None, c_size_t, c_int, c_size_t)(lambda *_: called.set())
    hip.hipStreamAddCallback(stream, callback, 0, 0)
    hip.hipStreamSynchronize(stream)
    assert called.wait(10)


WAITS = {
    "stream": hip.hipStreamSynchronize,
    "device": lambda _: hip.hipDeviceSynchronize(),
    "event": wait_for_event,
    "another stream": wait_through_another_stream,
    "polling": poll,
    "callback": wait_after_callback,
}
SCHEDULES = {"spin": 1, "yield": 2, "block": 4}


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("wait", WAITS)
def test_held_work_runs_only_when_waited_for(stream, upload, wait, schedule):
    hip.hipSetDeviceFlags(SCHEDULES[schedule])
    try:
        with control.held():
            arrived = upload()
            assert hip.status("hipStreamQuery", stream) == calls.NOT_READY
            assert (arrived(), control.pending()) == (False, 1)
            WAITS[wait](stream)
            assert (arrived(), control.pending()) == (True, 0)
    finally:
        hip.hipSetDeviceFlags(SCHEDULES["spin"])


def test_waiting_for_the_wrong_stream_releases_nothing():
    streams, targets = [calls.stream() for _ in range(6)], [calls.device(SIZE) for _ in range(6)]
    source = calls.device(SIZE)
    data = scramble(source)
    with control.held():
        for stream, target in zip(streams, targets, strict=True):
            hip.hipMemcpyAsync(target, source, SIZE, DEVICE_TO_DEVICE, stream)
        hip.hipStreamSynchronize(streams[-1])
        assert [control.read(target, SIZE) == data for target in targets] == [False] * 5 + [True]
    assert all(control.read(target, SIZE) == data for target in targets)


def test_held_work_that_fills_the_queue_still_finishes(stream):
    target, source, count = calls.device(SIZE), calls.device(SIZE), 5000
    data = scramble(source)
    with control.held():
        for offset in range(count):
            hip.hipMemcpyAsync(target + offset, source + offset, 1, DEVICE_TO_DEVICE, stream)
        hip.hipStreamSynchronize(stream)
        assert control.read(target, count) == data[:count]


def test_counters_tell_gpus_and_engines_apart():
    target, source, host = calls.device(SIZE), calls.device(SIZE), calls.pinned(SIZE)
    control.reset_counters()
    hip.hipMemcpy2D(target, 1024, host, 1024, 1000, 100, HOST_TO_DEVICE)
    hip.hipMemcpy2D(target, 1024, source, 1024, 1000, 100, DEVICE_TO_DEVICE)
    hip.hipDeviceSynchronize()
    calls.device(64 << 20, gpu=1)
    first, second = control.counters(0), control.counters(1)
    assert (first.dma, first.kernels, first.operations, first.bytes) == (1, 1, 2, 200_000)
    assert first.link_bytes == 100_000
    assert (second.operations, second.allocations) == (0, 1)
    assert control.counters().allocations == first.allocations + 1


def test_host_bytes_follow_allocations_and_registrations():
    hip.hipHostFree(calls.pinned(PAGE))
    before = settled_host_bytes()
    allocated, locked = calls.pinned(SIZE), calls.registered(2 * SIZE)
    assert control.host_bytes() == before + 3 * SIZE
    hip.hipHostFree(allocated)
    hip.hipHostUnregister(locked)
    assert control.host_bytes() == before


def test_allocations_can_be_made_to_fail():
    out = byref(c_size_t())
    with control.fail_allocations("device", after=1, count=1) as failures:
        statuses = [hip.status("hipMalloc", out, SIZE) for _ in range(3)]
        calls.pinned(SIZE)
    assert (statuses, failures.count) == ([0, calls.OUT_OF_MEMORY, 0], 1)
    with control.fail_allocations("host"):
        assert hip.status("hipHostMalloc", out, SIZE, 0) == calls.OUT_OF_MEMORY
        assert hip.status("hipHostRegister", calls.pageable(SIZE), SIZE, 0) != 0
    assert calls.pinned(SIZE)


def test_a_stream_can_wait_for_a_value_that_another_writes(stream, upload):
    flag, writer, equal = calls.pinned(8), calls.stream(), 1
    hip.hipStreamWaitValue32(stream, flag, 5, equal, 0xFFFFFFFF)
    arrived = upload()
    assert not arrived()
    hip.hipStreamWriteValue32(writer, flag, 5, 0)
    hip.hipStreamSynchronize(stream)
    assert arrived()


def test_a_stream_can_wait_for_a_value_that_the_cpu_writes(stream, upload):
    flag, at_least = calls.pinned(8), 0
    hip.hipStreamWaitValue32(stream, flag, 5, at_least, 0xFFFFFFFF)
    arrived = upload()
    assert not arrived()
    c_int.from_address(flag).value = 6
    poll(stream)
    assert arrived()
