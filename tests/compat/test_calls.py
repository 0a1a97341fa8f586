"""Which 3D calls are left to CUDA, which the emulator cannot run."""

import pytest

from memkind.compat._calls import Form, Parameters3D


@pytest.mark.parametrize("side", ["dst", "src"])
@pytest.mark.parametrize(
    ("z", "pitch", "ysize", "on_cuda"),
    [(1, 0, 4, Form.DISPUTED), (1, 8, 0, Form.DISPUTED), (1, 8, 4, Form.VALID), (0, 0, 0, Form.VALID)],
)
def test_cuda_decides_where_a_slice_of_unstated_size_starts(side, z, pitch, ysize, on_cuda):
    parameters = Parameters3D(width=2, height=1, depth=1)
    fields = getattr(parameters, side)
    fields.z, fields.pitch, fields.ysize = z, pitch, ysize
    assert parameters.call(None, on_cuda=True).form is on_cuda
    assert parameters.call(None, on_cuda=False).form is Form.VALID
