import emulated
import pytest

from memkind.emulator import RELEASES


@pytest.mark.parametrize("shared_hsa", [True, False])
@pytest.mark.parametrize("release", RELEASES)
def test_each_pointer_goes_to_its_owner(release, shared_hsa):
    second = emulated.second_runtime(release, shared_hsa=shared_hsa)
    result = emulated.run(release, [emulated.TESTS / "programs" / "two_runtimes.py", second])
    assert (result.returncode, result.stdout) == (0, "done\n"), result.stderr
