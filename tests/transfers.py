"""Makes a library's call twice, plainly and with the drop-in, so that the two can be compared."""

import contextlib
import dataclasses
import warnings

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from routes import tuned

from memkind import compat
from memkind._core.api import count_in

comparing = settings(
    max_examples=300, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)


@contextlib.contextmanager
def taken_over(least_bytes=0):
    """Yields an array whose item counts the bytes that go through memkind."""
    count_in(count := np.zeros(1, np.int64))
    with tuned(taken_over_bytes=least_bytes, taken_over_threads=1), compat.install(arrays=True):
        yield count


def bytes_taken(call, least_bytes=0):
    with taken_over(least_bytes) as count:
        call()
    return int(count[0])


@dataclasses.dataclass
class Outcome:
    result: object
    error: tuple | None
    warnings: list


def outcome(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result, error = call(), None
        except Exception as raised:
            result, error = None, (type(raised), str(raised))
    return Outcome(result, error, [(each.category, str(each.message)) for each in caught])


@dataclasses.dataclass(frozen=True)
class Layout:
    """A view with `shape` of a larger array."""

    shape: tuple
    order: tuple  # of the axes in memory
    steps: tuple

    @property
    def base_shape(self):
        return tuple(self.shape[axis] * abs(self.steps[axis]) for axis in self.order)

    def of(self, base, transpose=lambda array, axes: array.transpose(axes)):
        turned = transpose(base, tuple(np.argsort(self.order).tolist()))
        return turned[(*(slice(None, None, step) for step in self.steps), ...)]

    def noise(self, dtype, seed):
        """Any bits, so denormals, infinities and NaNs too."""
        dtype = np.dtype(dtype)
        count = int(np.prod(self.base_shape)) * dtype.itemsize
        bits = np.random.default_rng(seed).integers(0, 2 if dtype.kind == "b" else 256, count, np.uint8)
        return bits.view(dtype).reshape(self.base_shape)


shapes = st.lists(st.sampled_from([1, 2, 3, 3, 5, 8, 8, 0]), max_size=4).map(tuple)


@st.composite
def layouts(draw, shape, steps=(1, 2, -1)):
    axes = list(range(len(shape)))
    order = draw(st.sampled_from([axes, axes[::-1]]) | st.permutations(axes))
    is_dense = draw(st.booleans())
    return Layout(shape, tuple(order), tuple(1 if is_dense else draw(st.sampled_from(steps)) for _ in axes))
