"""Runs tests/runtime on every release, each in an emulated process of its own."""

import emulated
import pytest
import skips

from memkind.emulator import RELEASES

# machine: (its options, the tests that they bear on)
OTHER_MACHINES = {
    "no peer access or HMM": (
        {"peer_access": False, "hmm": False},
        "gpus hsa_memory imported classify streams capture kernels pending virtual",
    ),
    "XNACK and large BAR": ({"xnack": True, "large_bar": True}, "classify bounds hsa_memory registration"),
    "SVM and partitions": ({"svm": True, "partitions": True}, "*"),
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
    paths = [path for name in names.split() for path in (emulated.TESTS / "runtime").glob(f"test_{name}.py")]
    assert len(paths) >= len(names.split())
    run_pytest(release, sorted(paths), **options)


@pytest.mark.parametrize("variable", ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"])
@pytest.mark.parametrize("release", ["6.1.0", "6.3.3"])
def test_partitions_are_numbered_as_hip_numbers_them(release, variable):
    program = f"""if True:
        import contextlib, memkind
        from memkind._driver import Memory, hsa, open_driver
        driver = open_driver()
        print(*(memkind.classify(driver.allocate(Memory.DEVICE, 8, gpu).address).device for gpu in (0, 1)))
        for rank in range({2 if variable.startswith("ROCR") else 4}):
            with contextlib.suppress(memkind.InvalidCopyError):
                print(rank, memkind.classify(hsa.allocate(driver.lib, 8, rank)).device)
    """
    machine = {"gpus": ("gfx942",) * 4, "partitions": True}
    result = emulated.run(release, ["-c", program], env={variable: "3,1"}, **machine)
    through_hsa = ["0 0", "1 1"] if variable.startswith("ROCR") else ["1 1", "3 0"]
    assert result.stdout.splitlines() == ["0 1", *through_hsa], result.stderr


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
