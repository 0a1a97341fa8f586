"""The agent does what hardware would, on each release and each kind of machine."""

from pathlib import Path

import emulated
import pytest

from memkind.emulator import RELEASES

MODEL = Path(__file__).parent / "inside" / "model.py"
MOVING_BYTES = "exactly or memset or between_gpus"


def run_model(release, inside, *arguments, file=MODEL, **machine):
    environment = {**inside, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    options = ["-q", "-s", "--noconftest", "-p", "no:cacheprovider", "-p", "pytest_timeout"]
    result = emulated.run(release, ["-m", "pytest", *options, file, *arguments], env=environment, **machine)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("release", RELEASES)
def test_every_release_runs(release, inside):
    run_model(release, inside)


@pytest.mark.parametrize(("release", "architecture"), emulated.TARGETS)
def test_hips_own_machine_code_does_what_its_models_do(release, architecture, inside):
    run_model(release, inside, gpus=(architecture,) * 2, interpret=True)


@pytest.mark.parametrize(("release", "architecture"), [("6.3.3", "gfx90a"), *emulated.OTHER_TARGETS])
def test_the_interpreter_computes_as_numpy_does(release, architecture, inside):
    run_model(release, inside, file=MODEL.with_name("arithmetic.py"), gpus=(architecture,))


@pytest.mark.parametrize(("large_bar", "selection"), [(False, "test"), (True, "large_bar")])
def test_the_calls_of_amds_development_source(large_bar, selection, inside):
    run_model("6.3.3", inside, "-k", selection, file=MODEL.with_name("development.py"), large_bar=large_bar)


@pytest.mark.parametrize("interpret", [False, True])
def test_hips_own_kernels_are_interpreted_only_on_request(program, interpret):
    result = program("hip.hipMemset(device(PAGE), 1, PAGE)", interpret=interpret, trace=True)
    assert "kernel __amd_rocclr_fill" in result.stderr
    assert (", interpreted" in result.stderr) == interpret


@pytest.mark.parametrize(
    ("release", "machine"),
    [
        ("5.7.1", {"hmm": False, "peer_access": False}),
        ("6.0.2", {"gpus": ("gfx1100", "gfx90c"), "hold": True}),
        ("6.3.3", {"xnack": True, "large_bar": True}),
    ],
)
def test_other_machines_move_the_same_bytes(release, machine, inside):
    run_model(release, inside, "-k", MOVING_BYTES, **machine)


DESCRIBE = """
    properties = ctypes.create_string_buffer(4096)
    for gpu in range(hip.new("hipGetDeviceCount")):
        hip.hipGetDevicePropertiesR0600(properties, gpu)
        print(properties.raw.rpartition(b"gfx")[2].partition(b"\\0")[0].decode())
"""


def test_hip_sees_the_architectures_and_xnack(succeeds):
    gpus = ("gfx90a", "gfx1100", "gfx90c")
    assert succeeds(DESCRIBE, gpus=gpus, xnack=True).split() == ["90a:sramecc+:xnack+", "1100", "90c:xnack+"]


@pytest.mark.parametrize("variable", ["HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"])
def test_visible_devices_select_and_reorder(succeeds, variable):
    gpus = ("gfx90a", "gfx1100", "gfx1030")
    assert succeeds(DESCRIBE, gpus=gpus, env={variable: "2,1"}).split() == ["1030", "1100"]


def test_a_machine_can_have_no_gpu(succeeds):
    no_device = 100
    assert int(succeeds("print(hip.status('hipGetDeviceCount', byref(c_int())))", gpus=())) == no_device


@pytest.mark.parametrize("peer_access", [True, False])
def test_hip_sees_peer_access(succeeds, peer_access):
    assert (
        int(succeeds("print(hip.new('hipDeviceCanAccessPeer', 0, 1))", peer_access=peer_access))
        == peer_access
    )


def test_a_program_can_use_hsa_itself(succeeds):
    succeeds("""
        not_initialized, allocated, locked = 0x100B, 1, 2
        assert hsa.status("hsa_system_get_info", 0, byref(c_int())) == not_initialized
        cpu, first, second = agents()
        assert hsa.get("hsa_system_get_info", 0) == 1

        address, host = hsa_allocate(second, 1000), pageable(1000)
        control.write(host, b"hello")
        hsa.hsa_memory_copy(address + 10, host, 5)
        assert control.read(address + 10, 5) == b"hello"
        assert (control.counters(0).dma, control.counters(1).dma) == (0, 1)

        info, reach = pointer_info(address + 999)
        assert (info.type, info.agent_base, info.size, info.owner) == (allocated, address, 1000, second)
        assert reach == [second]
        allow(first, address)
        assert pointer_info(address)[1] == [first, second]
        assert pointer_info(address + 1000)[0].type == pointer_info(host)[0].type == 0

        alias = hsa.get("hsa_amd_memory_lock", host + 8, 100, 0, 0)
        for either in (host + 50, alias + 50):
            info, _ = pointer_info(either)
            assert (info.type, info.host_base, info.agent_base, info.owner) == (locked, host + 8, alias, cpu)
    """)


def test_the_offset_bug_is_the_runtimes_own(succeeds):
    source = """
        target, host = device(PAGE), pinned(PAGE)
        control.write(host, bytes(range(256)))
        hip.hipMemcpy2D(target, 8, host + 40, 8, 4, 1, DEFAULT)
        print(control.read(target, 1)[0])
    """
    assert int(succeeds(source, "6.0.2")) != 40
    assert int(succeeds(source, "6.1.0")) == 40


@pytest.mark.parametrize("shared_hsa", [True, False])
def test_a_second_runtime(succeeds, shared_hsa):
    succeeds(f"""
        first = device(PAGE)
        other = Library({str(emulated.second_runtime("6.3.3", shared_hsa=shared_hsa))!r})
        second = other.new("hipMalloc", PAGE)
        with control.held():
            other.hipMemsetAsync(second, 5, PAGE, 0)
            assert (control.pending(), control.read(second, 1)) == (1, b"\\0")
        assert control.read(second, 1) == b"\\5"
        assert pointer_info(second, other)[0].size == PAGE
        assert bool(pointer_info(second)[0].type) == bool(pointer_info(first, other)[0].type) == {shared_hsa}
    """)
