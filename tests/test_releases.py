"""Runs tests/runtime on every release, each in an emulated process of its own."""

import emulated
import pytest

from memkind.emulator import RELEASES

# machine: (its options, the tests that they bear on)
OTHER_MACHINES = {
    "no peer access or HMM": ({"peer_access": False, "hmm": False}, "gpus foreign classify streams capture"),
    "XNACK and large BAR": ({"xnack": True, "large_bar": True}, "classify bounds foreign registration"),
}


def run_pytest(release, paths, **machine):
    arguments = ["-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", *map(str, paths)]
    result = emulated.run(release, arguments, cwd=emulated.TESTS.parent, **machine)
    assert result.returncode == 0, result.stdout[-8000:] + result.stderr[-4000:]
    assert " passed" in result.stdout


@pytest.mark.parametrize("release", RELEASES)
def test_the_runtime_tests(release):
    run_pytest(release, [emulated.TESTS / "runtime"])


@pytest.mark.parametrize("machine", OTHER_MACHINES)
@pytest.mark.parametrize("release", RELEASES)
def test_other_machines(release, machine):
    options, names = OTHER_MACHINES[machine]
    run_pytest(release, [emulated.TESTS / "runtime" / f"test_{name}.py" for name in names.split()], **options)
