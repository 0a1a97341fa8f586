"""Each mistake fails, and the same program without the mistake does not."""

import signal

import pytest

from memkind.emulator import NOT_MODELLED_STATUS

SET_UP = "cpu, gpu, peer = agents(); own = hsa_allocate(gpu, PAGE)\n"
LOCK = "alias = hsa.get('hsa_amd_memory_lock', host, PAGE, 0, 0)"
LOCKED = f"host = pageable(PAGE); {LOCK}"
MAPPED = "address = mapped(PAGE)"
READ_ONLY = "hsa.hsa_amd_vmem_set_access(address, PAGE, (c_uint64 * 2)(1, gpu), 1)"

# name: (what works, the mistake, the reason given)
MISTAKES = {
    "pageable": (f"{LOCKED}; dma(gpu, own, alias, 1)", "dma(gpu, own, pageable(1), 1)", "not mapped"),
    "host address of locked": (f"{LOCKED}; dma(gpu, alias, own, 1)", "dma(gpu, host, own, 1)", "not mapped"),
    "unlocked": (
        f"{LOCKED}; {LOCK}; hsa.hsa_amd_memory_unlock(host); dma(gpu, own, alias, 1)",
        "hsa.hsa_amd_memory_unlock(host); dma(gpu, own, alias, 1)",
        "not mapped",
    ),
    "freed": (
        "other = hsa_allocate(gpu, PAGE); dma(gpu, own, other, 1)",
        "hsa.hsa_amd_memory_pool_free(other); dma(gpu, own, other, 1)",
        "not mapped",
    ),
    "overrun": (
        "other = hsa_allocate(gpu, PAGE); dma(gpu, other, own, PAGE)",
        "dma(gpu, other + 1, own, PAGE)",
        "not mapped",
    ),
    "peer": (
        "shared = hsa_allocate(peer, PAGE); allow(gpu, shared); dma(gpu, own, shared, 1)",
        "dma(gpu, own, hsa_allocate(peer, PAGE), 1)",
        "no access to this GPU 1 memory",
    ),
    "host pool": (
        "shared = hsa_allocate(cpu, PAGE); allow(gpu, shared); dma(gpu, own, shared, 1)",
        "dma(gpu, own, hsa_allocate(cpu, PAGE), 1)",
        "no access to this CPU memory",
    ),
    "unmapped": (
        f"{MAPPED}; dma(gpu, own, address, 1)",
        "hip.hipMemUnmap(address, PAGE); dma(gpu, own, address, 1)",
        "not mapped",
    ),
    "read-only": (
        f"{MAPPED}; {READ_ONLY}; dma(gpu, own, address, 1)",
        "dma(gpu, address, own, 1)",
        "read-only",
    ),
    "freed managed": (
        "address = managed(1 << 24); dma(gpu, own, address, 1)",
        "hip.hipFree(address); dma(gpu, own, address, 1)",
        "not mapped",
    ),
    "a batch's second entry": (
        "from development import *; batch(two_entries(size=listed(1, PAGE)))",
        "batch(two_entries(size=listed(1, PAGE + 1)))",
        "not mapped",
    ),
    "a kernel's store": (
        "store = kernel('KERNEL test(int* x) { x[LANE] = 1; }'); store(own, lanes=(PAGE // 4, 1, 1))",
        "store(own + 4, lanes=(PAGE // 4, 1, 1))",
        "not mapped",
    ),
    "a kernel's store to a read-only page": (
        f"{MAPPED}; {READ_ONLY}; move = kernel('KERNEL test(int* a, int* b) {{ *a = *b; }}');"
        "move(own, address)",
        "move(address, own)",
        "read-only",
    ),
    "a kernel's LDS": (
        "read = kernel('KERNEL test(int* x, long at) { __attribute__((shared)) int lds[64];'"
        "'lds[LANE] = 1; __builtin_amdgcn_s_barrier(); *x = lds[at]; }'); read(own, 63)",
        "read(own, 64)",
        "beyond the workgroup's LDS",
    ),
    "freed under a queued kernel": (
        "a, b = device(PAGE), device(PAGE); hip.hipMemcpy(a, b, 8, DEVICE_TO_DEVICE)",
        "with control.held():\n"
        "    hip.hipMemcpyAsync(a, b, 8, DEVICE_TO_DEVICE, 0); hsa.hsa_amd_memory_pool_free(b)",
        "not mapped",
    ),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_gpu_faults(program, mistake):
    right, wrong, reason = MISTAKES[mistake]
    result = program(f"{SET_UP}{right}\nprint('so far so good', flush=True)\n{wrong}")
    assert (result.stdout, result.returncode) == ("so far so good\n", -signal.SIGABRT), result.stderr
    assert "Memory access fault by GPU 0" in result.stderr
    assert reason in result.stderr


@pytest.mark.parametrize(("large_bar", "status"), [(False, -signal.SIGSEGV), (True, 0)])
def test_the_cpu_reads_device_memory_only_through_a_large_bar(program, large_bar, status):
    source = f"{SET_UP}control.write(own, b'x'); assert ctypes.string_at(own, 1) == b'x'"
    assert program(source, large_bar=large_bar).returncode == status


@pytest.mark.parametrize(("hmm", "status"), [(True, 0), (False, -signal.SIGABRT)])
def test_xnack_reaches_pageable_memory_only_with_hmm(program, hmm, status):
    assert program(f"{SET_UP}dma(gpu, own, pageable(1), 1)", xnack=True, hmm=hmm).returncode == status


def test_without_peer_access_it_cannot_be_granted(program):
    result = program(f"{SET_UP}allow(peer, own)", peer_access=False)
    assert "hsa_amd_agents_allow_access returned" in result.stderr


def test_hold_shows_a_missing_wait_from_the_start(succeeds):
    source = """
        target, source = pinned(PAGE), device(PAGE)
        control.write(source, b"x")
        hip.hipMemcpy2DAsync(target, 8, source, 8, 4, 2, DEVICE_TO_HOST, stream())
        print(ctypes.string_at(target, 1) == b"x")
    """
    assert [succeeds(source, hold=hold) for hold in (False, True)] == ["True\n", "False\n"]


def test_copies_can_be_made_to_fail(succeeds):
    succeeds("""
        target, source = device(PAGE), pinned(PAGE)
        with control.fail_copies(after=1, count=1) as failures:
            statuses = [hsa.status("hsa_memory_copy", target, source, 8) for _ in range(3)]
        assert (list(map(bool, statuses)), failures.count) == ([False, True, False], 1)

        control.reset_counters()
        with control.fail_copies() as failures:
            hip.hipMemcpy2D(target, 64, source, 64, 32, 4, HOST_TO_DEVICE)
        assert (failures.count, control.counters().dma, control.counters().kernels) == (1, 0, 1)
    """)


@pytest.mark.parametrize(
    ("source", "named"),
    [
        ("hsa.hsa_amd_ipc_signal_create(0, (c_int * 8)())", "the HSA call hsa_amd_ipc_signal_create"),
        ("hsa.get('hsa_agent_get_info', agents()[1], 0xBEEF)", "hsa_agent_get_info, attribute 0xbeef"),
        (
            "kernel('KERNEL test(float* x) { *x = __builtin_amdgcn_sinf(*x); }')(device(PAGE))",
            'the instruction "v_sin_f32',
        ),
        (
            "kernel('KERNEL test(int* x) { volatile int own[99]; own[*x] = 1; }')(device(PAGE))",
            "the kernel test, which uses scratch memory",
        ),
    ],
)
def test_what_is_not_modelled_stops_and_is_named(program, source, named):
    result = program(source)
    assert result.returncode == NOT_MODELLED_STATUS, result.stderr
    assert named in result.stderr
    assert "not a fault in ROCm" in result.stderr


def test_what_the_development_calls_do_not_model_stops_and_is_named(program):
    named = {
        "batch(copy(version=2))": "batch_copy, version 2",
        "batch(copy(type=2))": "batch_copy, operation type 2",
        "batch(copy(traffic_class=1))": "batch_copy, with a traffic class",
        "batch(copy(wait=3, wait_address=listed(0)))": "batch_copy, with a wait for a value",
        "batch(copy(write=1, write_address=listed(0)))": "batch_copy, with a value to write",
        "create_queues({'version': 2})": "queue_create, version 2",
        "create_queues({'engine': 1})": "queue_create, for a copy engine",
        "create_queues({'type': 2})": "queue_create, for a cooperative queue",
        "create_queues({'flags': 2})": "queue_create, flags 0x2",
        "hsa.get('hsa_amd_queue_get_info', create_queues({})[1][0], 1)": "queue_get_info, attribute 0x1",
        "hsa.hsa_amd_interop_map_buffer_with_size(1, listed(GPU), 0, 1)": "with_size, flags 0x1",
        "hsa.hsa_amd_svm_discard_batch_async()": "the HSA call hsa_amd_svm_discard_batch_async",
    }
    # A fork is much quicker than a start. It comes before HSA has a thread that could hold a lock.
    result = program(f"""
        import pytest
        for call in {list(named)}:
            if os.fork() == 0:
                from development import *
                eval(call)
                os._exit(0)
            print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
    """)
    assert result.stdout.split() == [str(NOT_MODELLED_STATUS)] * len(named), result.stderr
    for name, line in zip(named.values(), result.stderr.splitlines(), strict=True):
        assert name in line
