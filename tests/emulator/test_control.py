"""The back door's own rules."""

import pytest

from memkind.emulator import EmulatorError, Machine, control


def test_outside_the_emulator_it_says_so():
    assert not control.active()
    for call in (control.machine, control.pending, control.counters, lambda: control.read(1, 1)):
        with pytest.raises(EmulatorError, match="not emulated"):
            call()


def test_the_machine_arrives_whole(succeeds):
    options = {"gpus": ("gfx942",), "peer_access": False, "hmm": False, "xnack": True, "hold": True}
    assert succeeds("print(control.active(), control.machine())", **options) == f"True {Machine(**options)}\n"


def test_bad_arguments_raise_and_change_nothing(succeeds):
    succeeds("""
        import pytest
        gpu = agents()[1]
        live, freed = hsa_allocate(gpu, PAGE), hsa_allocate(gpu, 1 << 26)
        hsa.hsa_amd_memory_pool_free(freed)
        code = ctypes.cast(ctypes.pythonapi.Py_Initialize, ctypes.c_void_p).value
        for call, message in [
            (lambda: control.read(0, 1), "address=0x0 "),
            (lambda: control.read(freed, 1), "live memory"),
            (lambda: control.read(live, -1), "nbytes=-1"),
            (lambda: control.read(2**64 - 1, 2), "live memory"),
            (lambda: control.write(live, b"x" * (PAGE + 1)), "4097 bytes"),
            (lambda: control.write(code, b"x"), "live memory"),
            (lambda: control.counters(2), "gpu=2"),
            (lambda: control.fail_allocations("disk"), "memory='disk'"),
            (lambda: control.fail_copies(after=-1).__enter__(), "after=-1"),
        ]:
            with pytest.raises(ValueError, match=message):
                call()
        assert control.read(live, PAGE) == bytes(PAGE)
        assert control.read(0, 0) == b""
    """)


def test_holds_nest_and_end_on_an_exception(succeeds):
    succeeds("""
        import contextlib
        target = device(PAGE)
        with contextlib.suppress(KeyError), control.held():
            with control.held():
                hip.hipMemsetAsync(target, 1, PAGE, 0)
            assert control.pending() == 1
            raise KeyError
        assert (control.pending(), control.read(target, 1)) == (0, b"\\1")
    """)


@pytest.mark.parametrize(
    ("gpus", "error"),
    [("gfx90a", TypeError), (2, TypeError), (["mi250"], ValueError), (["gfx90a"] * 17, ValueError)],
)
def test_an_impossible_machine_is_refused(gpus, error):
    with pytest.raises(error, match="gpus"):
        Machine(gpus)
