"""The faults that need a particular shape, machine or call."""

from pathlib import Path

import emulated
import pytest
import skips

from memkind.emulator import RELEASES

INSIDE = Path(__file__).parent / "inside"
# release: what the guard must name among the first faults that it avoided, without peer access
EXPECTED = {
    "5.2.3": "PITCH_TRUNCATED POSITION_MISCHECKED WRONG_GPU_RUNS_COPY UPLOAD_ON_WRONG_GPU overrun",
    "5.7.1": "PITCH_TRUNCATED EMPTY_COPY_REFUSED WRONG_GPU_RUNS_COPY",
    "6.0.2": "VOLUME_MISCHECKED HOST_COPY_CRASHES CAPTURED_PAGEABLE_WRONG",
    "6.1.0": "VOLUME_MISCHECKED HOST_COPY_CRASHES CAPTURED_EMPTY_MISHANDLED TALL_COPY_FAILS",
    "6.3.3": "VMM_CHUNK_BOUNDS VMM_COPY_ON_OTHER_GPU WRONG_GPU_RUNS_COPY",
    "6.4.3": "VMM_CHUNK_BOUNDS VMM_COPY_ON_OTHER_GPU PAGEABLE_COPY_ON_WRONG_GPU",
    "7.2.4": "VMM_COPY_ON_OTHER_GPU PAGEABLE_COPY_ON_WRONG_GPU overrun",
}


@pytest.mark.parametrize("subject", ["header", "guard"])
@pytest.mark.parametrize("release", RELEASES)
def test_each_fault_is_avoided(release, subject):
    is_guard = subject == "guard"
    result = emulated.run(release, [INSIDE / "faults.py", subject], guard=is_guard, peer_access=False)
    assert result.stdout.endswith("done\n"), result.stdout + result.stderr
    assert not [fault for fault in EXPECTED[release].split() if is_guard and fault not in result.stderr]


@pytest.mark.parametrize("release", RELEASES)
def test_the_calls_that_are_no_plain_copy(release):
    arguments = [*emulated.PYTEST, "-p", "runtime.conftest", INSIDE / "other_calls.py"]
    arguments += [INSIDE / "fills_and_batches.py"]
    result = emulated.run(release, arguments, guard=True)
    assert result.returncode == 0, result.stdout + result.stderr
    skips.check(result.stdout, release)
