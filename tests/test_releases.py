"""Runs tests/runtime on every release, each in an emulated process of its own."""

import emulated
import pytest
import skips

from memkind.emulator import RELEASES

# machine: (its options, the tests that they bear on)
OTHER_MACHINES = {
    "no peer access or HMM": (
        {"peer_access": False, "hmm": False},
        "gpus hsa_memory imported classify streams capture kernels pending",
    ),
    "XNACK and large BAR": ({"xnack": True, "large_bar": True}, "classify bounds hsa_memory registration"),
}


def run_pytest(release, paths, **machine):
    arguments = [*emulated.PYTEST, "--tb=short", "--capture=sys", *map(str, paths)]
    result = emulated.run(release, arguments, cwd=emulated.TESTS.parent, **machine)
    assert result.returncode == 0, result.stdout[-8000:] + result.stderr[-4000:]
    skips.check(result.stdout, release, machine)


@pytest.mark.parametrize("release", RELEASES)
def test_the_runtime_tests(release):
    run_pytest(release, [emulated.TESTS / "runtime"])


@pytest.mark.parametrize("release", RELEASES)
def test_the_runtime_tests_without_kernels(release):
    run_pytest(release, [emulated.TESTS / "runtime"], env={"MEMKIND_KERNELS": 0})


@pytest.mark.parametrize(("release", "architecture"), emulated.OTHER_TARGETS)
def test_kernels_on_other_architectures(release, architecture):
    paths = [emulated.TESTS / "runtime" / f"test_{name}.py" for name in ("kernels", "properties")]
    run_pytest(release, paths, gpus=(architecture,) * 2)


@pytest.mark.parametrize("machine", OTHER_MACHINES)
@pytest.mark.parametrize("release", RELEASES)
def test_other_machines(release, machine):
    options, names = OTHER_MACHINES[machine]
    run_pytest(release, [emulated.TESTS / "runtime" / f"test_{name}.py" for name in names.split()], **options)


@pytest.mark.parametrize(("value", "route"), [(0, "relayed"), (1, "linear")])
def test_the_environment_can_turn_peer_copies_off(value, route):
    program = """if True:
        import memkind
        from memkind._driver import Memory, open_driver
        dst, src = (open_driver().allocate(Memory.DEVICE, 8, gpu).address for gpu in (0, 1))
        print(memkind.plan(dst, src, nbytes=8).route)
    """
    result = emulated.run("6.3.3", ["-c", program], env={"MEMKIND_PEER_COPIES": value})
    assert result.stdout == f"{route}\n", result.stderr


@pytest.mark.parametrize(
    "output",
    [
        "SKIPPED [400] tests/runtime/conftest.py:52: needs the emulator\n9 passed, 400 skipped in 1s",
        "SKIPPED [4] tests/runtime/conftest.py:32: no vmm memory here\n9 passed, 4 skipped in 1s",
        "9 passed, 4 skipped in 1s",
        "no tests ran in 1s",
    ],
)
@pytest.mark.parametrize("release", ["7.2.4", "10.0.0"])
def test_skips_that_nothing_explains_fail_the_run(output, release):
    with pytest.raises(AssertionError):
        skips.check(output, release)
