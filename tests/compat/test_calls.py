"""Which 3D calls are left to CUDA, which the emulator cannot run."""

import ctypes

import pytest

from memkind._driver import Pitched
from memkind._driver.hip import Memcpy3DParms
from memkind.guard.rules import Box


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("z", "pitch", "ysize", "on_cuda"), [(1, 0, 4, True), (1, 8, 0, True), (1, 8, 4, False), (0, 0, 0, False)]
)
def test_cuda_decides_where_a_slice_of_unstated_size_starts(order, z, pitch, ysize, on_cuda):
    sides = Pitched(4096, pitch, ysize, (0, 0, z)), Pitched(8192, 0, 0)
    parameters = Memcpy3DParms.of(*sides[::order], (2, 1, 1), 4)
    box = Box(ctypes.addressof(parameters), on_cuda=True)
    assert box.is_disputed == on_cuda
    assert bytes(parameters).startswith(bytes(box.parms)) == on_cuda  # or else it was restated
    assert not Box(ctypes.addressof(parameters), on_cuda=False).is_disputed
