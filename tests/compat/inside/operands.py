"""hip-python's objects as memkind's operands. Runs in an emulated process that has hip-python."""

import numpy as np
import pytest
from hip import hip
from numpy.testing import assert_array_equal

import docs
import memkind
from memkind import MemoryType

VALUES = np.arange(24, dtype=np.float32).reshape(4, 6)


@pytest.fixture
def gpu(control):
    """A DeviceArray that holds VALUES."""
    _, array = hip.hipMalloc(VALUES.nbytes)
    array.configure(shape=VALUES.shape, typestr="f")
    control.write(int(array), VALUES)
    yield array
    hip.hipFree(array)


def content(control, array):
    return np.frombuffer(control.read(int(array), VALUES.nbytes), np.float32).reshape(VALUES.shape)


def test_a_device_array_is_device_memory_despite_its_buffer(control, gpu):
    assert memkind.classify(gpu).type is MemoryType.DEVICE
    result = np.zeros((6, 4), np.float32)
    memkind.copy(result.T, gpu)
    assert_array_equal(result.T, VALUES)
    memkind.copy(gpu, VALUES[::-1])
    assert_array_equal(content(control, gpu), VALUES[::-1])


def test_a_buffer_over_device_memory_is_not_read_by_the_cpu(gpu):
    result = np.zeros_like(VALUES)
    memkind.copy(result, memoryview(gpu), nbytes=VALUES.nbytes)
    assert_array_equal(result, VALUES)


@pytest.mark.parametrize("allocator", [hip.hipMalloc, lambda nbytes: hip.hipMallocManaged(nbytes, 1)])
def test_a_fresh_allocation_is_an_array_of_bytes(allocator):
    _, array = allocator(16)
    memkind.copy(array, bytes(range(16)))
    result = np.zeros(8, np.uint8)
    memkind.copy(result, array[4:12])
    assert result.tolist() == list(range(4, 12))
    with pytest.raises(memkind.InvalidCopyError, match="has 16 bytes"):
        memkind.copy(array, bytes(17), nbytes=17)
    hip.hipFree(array)


@pytest.mark.parametrize("rows", [slice(1, 3), slice(2, 3), slice(0, 4), 2], ids=str)
def test_row_slices_have_their_true_shape(control, gpu, rows):
    result = np.zeros_like(VALUES[rows])
    memkind.copy(result, gpu[rows])
    assert_array_equal(result, VALUES[rows])
    expected = VALUES.copy()
    expected[rows] = -1 - result
    memkind.copy(gpu[rows], -1 - result)
    assert_array_equal(content(control, gpu), expected)


def test_row_slices_copy_to_each_other(control, gpu):
    memkind.copy(gpu[1:3], gpu[0:2])
    assert_array_equal(content(control, gpu), VALUES[[0, 0, 1, 3]])


def test_a_pointer_is_an_address(gpu):
    _, pinned = hip.hipHostMalloc(VALUES.nbytes, 0)
    assert memkind.classify(pinned).type is MemoryType.PINNED
    with pytest.raises(TypeError, match="has no shape"):
        memkind.copy(pinned, gpu)
    memkind.copy(pinned, gpu, nbytes=VALUES.nbytes)
    result = np.zeros((4, 2), np.float32)
    memkind.copy2d(result, pinned[4], width=8, height=4, src_pitch=24)
    assert_array_equal(result, VALUES[:, 1:3])
    hip.hipHostFree(pinned)


def test_a_stream_object_orders_the_copy(control, gpu):
    _, stream = hip.hipStreamCreateWithFlags(hip.hipStreamNonBlocking)
    result = np.ones_like(VALUES)
    with control.held():
        hip.hipMemsetAsync(gpu, 0, VALUES.nbytes, stream)
        memkind.copy(result, gpu, stream=stream)
    assert not result.any()


@pytest.mark.parametrize("example", docs.examples("hip-python.md"), ids=lambda _: "")
def test_the_examples_in_the_docs_hold(example):
    assert "assert " in example
    docs.run_example(example)
