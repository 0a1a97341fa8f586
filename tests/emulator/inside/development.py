"""The HSA calls that only AMD's development source makes. No release does, so these call them directly."""

import ctypes
import os
from ctypes import Structure, addressof, byref, c_uint8, c_uint16, c_uint32, c_uint64

import pytest
from calls import PAGE, agents, allow, hsa, hsa_allocate, pointer_info, pools

from memkind.emulator import control

INVALID_ARGUMENT, INVALID_QUEUE_CREATION, INVALID_ALLOCATION, INVALID_AGENT = range(0x1001, 0x1005)
INVALID_QUEUE, OUT_OF_RESOURCES = 0x1007, 0x1008
BROADCAST = 1
NO_AGENT = 99
CPU, GPU, PEER = agents()
_lists = []


def fields(kind, names):
    return [(name, kind) for name in names.split()]


class Copy(Structure):
    """hsa_amd_memory_copy_op_t"""

    _fields_ = (
        *fields(c_uint16, "version type entries traffic_class"),
        *fields(c_uint64, "completion source source_agent destination_agent destination size second_size"),
        *fields(c_uint64, "wait wait_address wait_value wait_mask"),
        *fields(c_uint64, "write write_address write_value reserved"),
    )


class QueueDescription(Structure):
    """hsa_amd_queue_create_desc_t"""

    _fields_ = (
        *fields(c_uint16, "version flags"),
        *fields(c_uint8, "engine header_reserved_0 header_reserved_1 header_reserved_2"),
        *fields(c_uint32, "ring_bytes priority"),
        *fields(c_uint64, "on_error data queue mask"),
        *fields(c_uint32, "type private_bytes mask_bits compute_reserved_0 compute_reserved_1"),
        *fields(c_uint32, "compute_reserved_2 traffic_class reserved_0"),
        *fields(c_uint64, "reserved_1 reserved_2"),
    )


class Queue(Structure):
    """hsa_queue_t"""

    _fields_ = (*fields(c_uint64, "kind ring doorbell"), ("size", c_uint32))


def listed(*values):
    _lists.append((c_uint64 * len(values))(*values))
    return addressof(_lists[-1])


def signal(value=1):
    return hsa.get("hsa_signal_create", value, 0, 0)


def value_of(handle):
    return c_uint64.from_address(handle + 8).value


def wait(handle):
    hsa.hsa_signal_wait_scacquire(handle, 0, 0, 2**64 - 1, 0)


def memory(content=b"", owner=GPU):
    address = hsa_allocate(owner, PAGE)
    allow(GPU, address)
    control.write(address, content)
    return address


def copy(**changes):
    """Copies b"abcd" within the first GPU, unless `changes` say otherwise."""
    usual = {"version": 1, "completion": signal(), "source": memory(b"abcd"), "destination": memory()}
    return Copy(**{**usual, "source_agent": GPU, "destination_agent": GPU, "size": 4, **changes})


def two_entries(**changes):
    sides = {"source": listed(memory(), memory()), "destination": listed(memory(), memory())}
    return copy(
        **{**sides, "entries": 2, "destination_agent": listed(GPU, GPU), "size": listed(1, 2), **changes}
    )


def batch(*copies, after=()):
    array = (Copy * len(copies))(*copies)
    return hsa.status(
        "hsa_amd_memory_async_batch_copy", array, len(copies), len(after), listed(*after) if after else 0
    )


def create_queues(*changes, gpu=GPU):
    """The status, and each queue's address."""
    usual = {"version": 1, "ring_bytes": PAGE, "priority": 1, "queue": 1}
    array = (QueueDescription * len(changes))(*(QueueDescription(**{**usual, **each}) for each in changes))
    return hsa.status("hsa_amd_queue_create", gpu, array, len(changes)), [each.queue for each in array]


def written_by(name, *arguments):
    """What a query writes to its last argument, and nothing beyond."""
    buffer = ctypes.create_string_buffer(b"?" * 32, 32)
    getattr(hsa, name)(*arguments, buffer)
    return buffer.raw.rstrip(b"?")


@pytest.fixture(autouse=True)
def _count_from_zero():
    control.reset_counters()


def test_a_batch_copies_single_listed_and_broadcast_ranges():
    done, host, targets = signal(3), memory(b"xyz", CPU), [memory(), memory(), memory(), memory(owner=PEER)]
    single = copy(completion=done)
    uploads = two_entries(
        source=listed(host, host + 1), source_agent=CPU, destination=listed(*targets[:2]), completion=done
    )
    broadcast = copy(
        type=BROADCAST,
        entries=2,
        destination=listed(*targets[2:]),
        destination_agent=listed(GPU, PEER),
        size=3,
        completion=done,
    )
    assert batch(single, uploads, broadcast) == 0
    found = [control.read(target, 5).rstrip(b"\0") for target in (single.destination, *targets)]
    assert found == [b"abcd", b"x", b"yz", b"abc", b"abc"]
    assert (value_of(done), control.counters(0).dma, control.counters(0).bytes) == (0, 3, 13)


def test_the_sources_gpu_copies_or_else_the_first_destinations():
    shared = [memory(owner=CPU) for _ in range(2)]
    for address in shared:
        allow(PEER, address)
    assert batch(copy(source=shared[0], destination=shared[1], source_agent=PEER)) == 0
    sides = {"source": listed(*shared), "destination": listed(*shared)}
    assert batch(two_entries(**sides, source_agent=CPU, destination_agent=listed(PEER, GPU))) == 0
    assert (control.counters(0).dma, control.counters(1).dma) == (0, 2)


def test_a_batch_waits_for_its_dependencies_and_keeps_its_own_lists():
    gate, target = signal(), memory()
    waiting = two_entries(source=listed(memory(b"a"), memory(b"bc")), destination=listed(target, target + 1))
    assert batch(waiting, after=[signal(0), gate]) == 0
    ctypes.memset(waiting.size, 0, 16)
    assert (control.read(target, 3), value_of(waiting.completion)) == (bytes(3), 1)
    hsa.hsa_signal_store_relaxed(gate, 0)
    assert (control.read(target, 3), value_of(waiting.completion)) == (b"abc", 0)


def test_a_wait_releases_only_the_held_operations_that_it_needs():
    first, unrelated = copy(), copy()
    second = copy(source=first.destination)
    with control.held():
        assert batch(first, unrelated) == batch(second, after=[first.completion]) == 0
        assert control.pending() == 3
        wait(second.completion)
        assert control.pending() == 1
        assert [control.read(each.destination, 4) for each in (second, unrelated)] == [b"abcd", bytes(4)]


def test_a_refusal_drops_the_rest_of_the_batch():
    copies = [copy() for _ in range(3)]
    with control.fail_copies(after=1, count=1):
        assert batch(*copies) == OUT_OF_RESOURCES
    assert [value_of(each.completion) for each in copies] == [0, 1, 1]
    assert [control.read(each.destination, 1) for each in copies] == [b"a", b"\0", b"\0"]


def test_an_empty_copy_is_never_signalled():
    empty = copy(size=0)
    assert (batch(empty), value_of(empty.completion), control.counters().dma) == (0, 1, 0)


@pytest.mark.parametrize(
    ("make", "changes", "status"),
    [
        *((copy, {name: 0}, INVALID_ARGUMENT) for name in ("version", "completion", "source", "destination")),
        *((copy, {name: 1}, INVALID_ARGUMENT) for name in ("second_size", "reserved", "type")),
        *((copy, {name: NO_AGENT}, INVALID_AGENT) for name in ("source_agent", "destination_agent")),
        (copy, {"source_agent": CPU, "destination_agent": CPU}, INVALID_AGENT),
        *((two_entries, {name: 0}, INVALID_ARGUMENT) for name in ("destination_agent", "size")),
        *(
            (two_entries, {name: listed(1, 0)}, INVALID_ARGUMENT)
            for name in ("source", "destination", "size")
        ),
        (two_entries, {"destination_agent": listed(GPU, NO_AGENT)}, INVALID_AGENT),
        (two_entries, {"source_agent": CPU, "destination_agent": listed(GPU, CPU)}, INVALID_AGENT),
        (two_entries, {"source_agent": CPU, "type": BROADCAST}, INVALID_AGENT),
    ],
)
def test_an_invalid_operation_stops_the_whole_batch(make, changes, status):
    assert (batch(copy(), make(**changes)), control.counters().dma) == (status, 0)


def test_a_batchs_lists_must_match_their_counts():
    one, dependencies = byref(copy()), listed(signal(0))
    for arguments in (
        (0, 1, 0, 0),
        (one, 0, 0, 0),
        (one, 1, 1, 0),
        (one, 1, 0, dependencies),
        (one, 1, 1, listed(0)),
    ):
        assert hsa.status("hsa_amd_memory_async_batch_copy", *arguments) == INVALID_ARGUMENT


def test_a_described_queue_runs_packets():
    status, [address] = create_queues({"priority": 2, "mask": listed(1), "mask_bits": 32}, gpu=PEER)
    queue, done, barrier = Queue.from_address(address), signal(), 3
    assert (status, queue.size, control.counters(1).queues) == (0, PAGE // 64, 1)
    hsa.hsa_queue_add_write_index_screlease(address, 1)
    (c_uint64 * 8).from_address(queue.ring)[:] = [barrier, *[0] * 6, done]
    hsa.hsa_signal_store_screlease(queue.doorbell, 0)
    assert value_of(done) == 0
    hsa.hsa_queue_destroy(address)


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        *(({name: 0}, INVALID_ARGUMENT) for name in ("version", "ring_bytes")),
        *(({name: 3}, INVALID_ARGUMENT) for name in ("engine", "priority", "type", "traffic_class", "mask")),
        *(({name: 1}, INVALID_ARGUMENT) for name, _ in QueueDescription._fields_ if "reserved" in name),
        ({"ring_bytes": 3 * PAGE}, INVALID_ARGUMENT),
        ({"ring_bytes": 32}, INVALID_ARGUMENT),
        ({"mask_bits": 32}, INVALID_ARGUMENT),
        ({"mask": listed(1), "mask_bits": 8}, INVALID_ARGUMENT),
        ({"ring_bytes": 1 << 30}, INVALID_QUEUE_CREATION),
        ({"engine": 2}, INVALID_QUEUE_CREATION),
    ],
)
def test_a_bad_description_spares_the_other_queues(changes, status):
    found, queues = create_queues(changes, {}, {"engine": 2})
    assert (found, list(map(bool, queues))) == (status, [False, True, False])


def test_queues_need_a_gpu_and_descriptions():
    assert create_queues({}, gpu=NO_AGENT)[0] == INVALID_AGENT
    assert create_queues()[0] == hsa.status("hsa_amd_queue_create", GPU, 0, 1) == INVALID_ARGUMENT


def test_a_ring_in_device_memory_needs_a_large_bar():
    assert create_queues({"flags": 1})[0] == (0 if control.machine().large_bar else INVALID_QUEUE_CREATION)


def test_a_queue_describes_itself():
    _, [queue] = create_queues({}, gpu=PEER)
    versions = dict.fromkeys(range(4, 8), b"\xff")
    expected = {0: bytes(c_uint64(PEER)), **versions, 8: bytes(8), 9: bytes(8), 10: b"\0", 13: bytes(4)}
    assert {key: written_by("hsa_amd_queue_get_info", queue, key) for key in expected} == expected
    assert hsa.status("hsa_amd_queue_get_info", 0, 0, listed(0)) == INVALID_QUEUE
    assert hsa.status("hsa_amd_queue_get_info", queue, 0, 0) == INVALID_ARGUMENT


def test_the_attributes_of_start_up_have_their_widths():
    widths = {0xA119: 1, 0xA11A: 8, 0xA11B: 1, 0xA123: 4, 0xA124: 1, 0xA125: 8, 0xA126: 8}
    expected = {0xA121: bytes(c_uint64(1)), 0xA127: b"\1"} | {key: bytes(n) for key, n in widths.items()}
    assert {key: written_by("hsa_agent_get_info", GPU, key) for key in expected} == expected
    identities = {written_by("hsa_agent_get_info", gpu, 0xA11C) for gpu in (GPU, PEER)}
    assert list(map(len, identities)) == [16, 16]
    assert [written_by("hsa_system_get_info", key) for key in (0x209, 0x20A)] == [b"\0", b"\0"]
    assert written_by("hsa_amd_memory_pool_get_info", pools(GPU)[0], 19) == b"\0"


@pytest.mark.parametrize(("room", "expected"), [(32, [24, 2 * PAGE, GPU, 7]), (20, [20, 2 * PAGE, 7, 7])])
def test_a_handle_gives_its_size_and_owner(room, expected):
    handle = hsa.get("hsa_amd_vmem_handle_create", pools(GPU)[0], 2 * PAGE, 1, 0)
    info = (c_uint64 * 4)(room, 7, 7, 7)
    hsa.hsa_amd_vmem_get_vmem_info(handle, info)
    assert list(info) == expected
    assert hsa.status("hsa_amd_vmem_get_vmem_info", handle, listed(4)) == INVALID_ARGUMENT
    hsa.hsa_amd_vmem_handle_release(handle)
    assert hsa.status("hsa_amd_vmem_get_vmem_info", handle, info) == INVALID_ALLOCATION


def test_an_imported_buffer_has_its_files_size():
    size, address = c_uint64(), c_uint64()
    with open(os.memfd_create("buffer"), "wb") as file:
        file.truncate(3 * PAGE)
        hsa.hsa_amd_interop_map_buffer_with_size(
            1, listed(PEER), file.fileno(), 0, PAGE, byref(size), byref(address), 0, 0
        )
    info, _ = pointer_info(address.value)
    assert (size.value, info.size, info.owner) == (3 * PAGE, 3 * PAGE, PEER)
