"""A View is a frozen dataclass, although its constructor is compiled, and slices as NumPy does."""

import copy
import dataclasses
import gc
import pickle
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import memkind
from memkind import InvalidCopyError, View

VIEW = View(4096, (2, 3), (24, 8), 8, owner="kept")


def test_its_parts_become_plain_integers():
    view = View(np.uint64(4096), [np.int8(2), 3], iter((24, 8)), np.int32(8))
    assert (view, hash(view)) == (VIEW, hash(VIEW))
    assert repr(view) == "View(address=4096, shape=(2, 3), strides=(24, 8), itemsize=8)"


def test_it_is_frozen_and_can_be_copied():
    with pytest.raises(dataclasses.FrozenInstanceError):
        VIEW.address = 8
    moved = dataclasses.replace(VIEW, address=8)
    assert dataclasses.astuple(moved) == (8, (2, 3), (24, 8), 8, "kept")
    assert pickle.loads(pickle.dumps(VIEW)) == copy.deepcopy(VIEW) == VIEW
    assert View.__match_args__ == ("address", "shape", "strides", "itemsize")


def test_subclasses_are_checked_too():
    @dataclasses.dataclass(frozen=True)
    class Named(View):
        name: str

    class Aligned(View):
        def __post_init__(self):
            raise ValueError(self.address % 16)

    with pytest.raises(InvalidCopyError, match="itemsize=0"):
        Named(8, (), (), 0, "x")
    with pytest.raises(ValueError, match="8"):
        Aligned(8, (), (), 1)


def test_no_strides_means_c_order():
    assert View(4096, (2, 3), None, 8) == VIEW


def layout_of(array):
    """Leaves out what no element depends on."""
    address = array.address if isinstance(array, View) else array.ctypes.data
    steps = [stride for length, stride in zip(array.shape, array.strides, strict=True) if length > 1]
    return tuple(array.shape), None if 0 in array.shape else (address, steps)


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.data(), arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5))
def test_slicing_and_transposing_follow_numpy(data, shape):
    array = np.zeros(shape, np.int16)
    view = memkind.view(array)
    for _ in range(2):
        index = data.draw(arrays.basic_indices(array.shape, allow_newaxis=True))
        parts = index if isinstance(index, tuple) else (index,)
        array, view = array[parts if ... in parts else (*parts, ...)], view[index]
        assert layout_of(view) == layout_of(array)
        axes = [axis - array.ndim * (axis % 2) for axis in data.draw(st.permutations(range(array.ndim)))]
        assert layout_of(view.T) == layout_of(array.T)
        assert view.transpose(axes) == view.transpose(*axes)
        array, view = array.transpose(axes), view.transpose(axes)
        assert layout_of(view) == layout_of(array)


@pytest.mark.parametrize(
    "index", [2, -3, (0, 0, 0), (..., ...), 1.0, "a", True, [0], np.array([0]), slice(0, 1, 0), slice(0.5)]
)
def test_what_is_no_basic_index(index):
    with pytest.raises((IndexError, ValueError, TypeError)):
        VIEW[index]


@pytest.mark.parametrize("axes", [(0,), (0, 0), (0, 2), (0, -3)])
def test_what_is_no_permutation(axes):
    with pytest.raises(ValueError, match="no permutation"):
        VIEW.transpose(*axes)


def test_a_view_keeps_its_array_and_what_is_known_of_it():
    array = np.arange(6.0).reshape(2, 3).copy()
    alive, column = weakref.ref(array), copy.copy(memkind.view(array)[:, 1])
    del array
    gc.collect()
    with pytest.raises(InvalidCopyError, match="nothing is cast"):
        memkind.copy(np.zeros(2, np.int64), column)
    memkind.copy(column, np.array([7.0, 8.0]))
    assert alive().tolist() == [[0, 7, 2], [3, 8, 5]]
    alive().flags.writeable = False
    with pytest.raises(InvalidCopyError, match="read-only"):
        memkind.copy(column, np.zeros(2))


def test_a_view_of_an_array_that_has_moved_is_refused():
    array = np.zeros(1 << 20)
    tail = memkind.view(array)[-3:]
    array.resize(4, refcheck=False)
    with pytest.raises(InvalidCopyError, match="moved or resized"):
        memkind.copy(np.zeros(3), tail)


def test_an_address_has_no_view():
    with pytest.raises(TypeError, match="no shape"):
        memkind.view(4096)
