"""CuPy's own transfers under `install(arrays=True)`. No test needs a kernel, so the emulator can run them."""

import gc
import shutil
import signal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from interruptions import interrupting
from routes import tuned
from transfers import bytes_taken, comparing, layouts, outcome, shapes, taken_over

import memkind
from memkind import compat

cupy = pytest.importorskip("cupy")
cupyx = pytest.importorskip("cupyx")

pytestmark = pytest.mark.filterwarnings("ignore:ExternalStream", "error:memkind does not know")
HAS_COMPILER = not cupy.cuda.runtime.is_hip or shutil.which("hipcc")
DTYPES = st.sampled_from(["?", "u1", "i2", "q", "f2", "f4", "f8", "c8", ">i4", "i1,i4", "M8[s]"])
NUMBERS = st.sampled_from(["?", "u1", "i2", "q", "f2", "f4", "f8", "c8"])
ORDERS = st.sampled_from([None, "K", "A", "C", "F", "f", "X"])
MIB = 1 << 20


def on_host(layout, dtype, is_pinned):
    base = layout.noise(dtype, 0)
    if is_pinned and base.size:
        base, noise = cupyx.empty_pinned(base.shape, base.dtype), base
        base[...] = noise
    return base, layout.of(base)


def on_gpu(layout, dtype):
    base = cupy.empty(layout.base_shape, dtype)
    memkind.copy(base, layout.noise(dtype, 1))
    return base, layout.of(base)


def fetched(gpu):
    host = np.empty(gpu.shape, gpu.dtype)
    memkind.copy(host, gpu)
    return host


def described(array):
    """A cast on the GPU may give another NaN."""
    values = (fetched(array) if isinstance(array, cupy.ndarray) else array).copy()
    if values.dtype.kind in "fc":
        parts = values.reshape(-1).view(values.real.dtype)
        parts[np.isnan(parts)] = np.nan
    dtype = array.dtype
    return type(array), array.shape, array.strides, dtype, dtype.char, array.base is None, values.tobytes()


def compare(call, allowed=None):
    """Where CuPy refuses a stride or lacks a compiler, `allowed` gives NumPy's result."""
    plain = outcome(call)
    with taken_over():
        patched = outcome(call)
    if allowed and plain.error and not patched.error:
        assert is_refusal(*plain.error), plain.error
        assert patched.result[-1] == described(allowed())[-1]
    else:
        assert patched == plain


def is_refusal(kind, message):
    reasons = ("non-contiguous", "non-scalar numpy.ndarray", *(() if HAS_COMPILER else ("hipcc", "libhip")))
    return any(reason in message for reason in reasons)


@comparing
@given(st.data(), shapes, DTYPES, st.none() | DTYPES, ORDERS, st.booleans(), st.booleans())
def test_creation_is_as_cupys(data, shape, dtype, wanted, order, is_pinned, blocking):
    _, host = on_host(data.draw(layouts(shape)), dtype, is_pinned)
    name = data.draw(st.sampled_from(["asarray", "array", "asanyarray"]))
    options = data.draw(st.sampled_from([{}, {}, {}, {"copy": False}, {"copy": True}, {"ndmin": 3}]))
    compare(lambda: described(getattr(cupy, name)(host, wanted, order=order, blocking=blocking, **options)))


@comparing
@given(st.data(), shapes, NUMBERS, ORDERS.filter(bool), st.booleans())
def test_a_download_is_as_cupys(data, shape, dtype, order, blocking):
    layout, function = data.draw(layouts(shape)), data.draw(st.sampled_from(["get", "asnumpy"]))
    _, gpu = on_gpu(layout, dtype)

    def call():
        host = (gpu.get if function == "get" else lambda **given: cupy.asnumpy(gpu, **given))(
            order=order, blocking=blocking
        )
        cupy.cuda.get_current_stream().synchronize()
        return described(host)

    compare(call, lambda: layout.of(layout.noise(dtype, 1)))


@comparing
@given(st.data(), shapes, NUMBERS, st.booleans(), st.sampled_from(["get", "set"]))
def test_a_copy_into_an_array_is_as_cupys(data, shape, dtype, is_pinned, name):
    host_shape, host_dtype = data.draw(st.sampled_from([(shape, dtype)] * 6 + [((7,), dtype), (shape, "i1")]))
    near, far = data.draw(layouts(host_shape)), data.draw(layouts(shape))
    stream = data.draw(st.sampled_from([None, cupy.cuda.Stream.null, 0]))

    def call():
        (host_base, host), (gpu_base, gpu) = on_host(near, host_dtype, is_pinned), on_gpu(far, dtype)
        result = gpu.set(host, stream) if name == "set" else gpu.get(stream, out=host)
        assert result is (None if name == "set" else host)
        return described(gpu_base if name == "set" else host_base)

    def with_numpy():
        sides = [(far, far.noise(dtype, 1)), (near, near.noise(dtype, 0))]
        (to, dst), (at, src) = sides[:: 1 if name == "set" else -1]
        to.of(dst)[...] = at.of(src)
        return dst

    compare(call, with_numpy)


@pytest.mark.filterwarnings("ignore")
@comparing
@given(st.data(), shapes, NUMBERS, NUMBERS)
def test_assignment_is_as_cupys_or_else_numpys(data, shape, dtype, host_dtype):
    parts = st.sampled_from(
        [0, -1, 9, None, np.int64(1), slice(None), slice(1, None, 2), slice(None, None, -1)]
    )
    index = data.draw(parts | st.just(...) | st.lists(parts, max_size=3).map(tuple))
    far = data.draw(layouts(shape))
    target = outcome(lambda: np.empty(shape)[index].shape).result or (2,)
    near = data.draw(layouts(data.draw(st.sampled_from([target, target, target[-1:], (1, *target), (4,)]))))
    _, host = on_host(near, host_dtype, False)

    def call():
        base, gpu = on_gpu(far, dtype)
        gpu[index] = host
        return described(base)

    def with_numpy():
        base = far.noise(dtype, 1)
        far.of(base)[(*(index if isinstance(index, tuple) else (index,)), *[...] * (index is not ...))] = host
        return base

    plain = outcome(call)
    with taken_over():
        patched = outcome(call)
    assert plain.error
    assert patched.error == plain.error or patched.result[-1] == described(with_numpy())[-1]


HOST = np.arange(MIB, dtype=np.float32).reshape(1024, -1)
CALLS = {
    "asarray": lambda gpu: cupy.asarray(HOST),
    "array": lambda gpu: cupy.array(HOST.T),
    "a narrowing cast": lambda gpu: cupy.asarray(HOST.astype(float), np.float32),
    "asnumpy": lambda gpu: cupy.asnumpy(gpu),
    "get": lambda gpu: gpu.get(order="F"),
    "get into": lambda gpu: gpu.get(out=np.empty_like(HOST)),
    "set": lambda gpu: gpu.set(HOST),
    "assignment": lambda gpu: gpu.__setitem__(..., HOST),
}


@pytest.mark.parametrize("name", CALLS)
def test_each_large_transfer_goes_through_memkind_until_it_is_uninstalled(name):
    gpu = cupy.asarray(HOST, blocking=True)
    assert bytes_taken(lambda: CALLS[name](gpu), MIB) == HOST.nbytes
    with taken_over() as count:
        compat.uninstall()
        outcome(lambda: CALLS[name](gpu))
    assert count == 0
    assert not {"get", "set", "__setitem__"} & vars(cupy.ndarray).keys()


def test_install_alone_leaves_the_arrays():
    with taken_over() as count:
        compat.uninstall()
        with compat.install():
            cupy.asarray(HOST).get()
    assert count == 0


def test_small_pinned_and_managed_transfers_are_left_to_cupy():
    pinned = cupyx.zeros_like_pinned(HOST)
    assert bytes_taken(lambda: cupy.asarray(HOST[:255], blocking=True).get(), MIB) == 0
    assert bytes_taken(lambda: cupy.asarray(pinned, blocking=True).get(out=pinned)) == 0
    managed = cupy.ndarray(8, float, cupy.cuda.malloc_managed(64))
    assert bytes_taken(lambda: (managed.set(np.ones(8)), managed.get())) == 0


def test_with_too_few_threads_only_what_cupy_cannot_do_is_taken():
    with taken_over() as count, tuned(threads=1, taken_over_threads=2):
        gpu = cupy.asarray(HOST)
        gpu.set(gpu.get())
        assert count == 0
        gpu[0, ::2].set(gpu[1, ::2].get())
    assert count == HOST[0].nbytes


def test_strided_targets_work_at_any_size():
    gpu, expected = cupy.asarray(np.zeros((4, 6))), np.zeros((4, 6))
    out = cupyx.zeros_pinned((4, 12))
    with compat.install(arrays=True):
        gpu[:, ::2].set(np.ones((4, 3)))
        gpu[1:3, 1] = np.array([7], np.int64)
        gpu.get(out=out[:, ::2])
        column = cupy.asnumpy(gpu[:, 1])
    expected[:, ::2], expected[1:3, 1] = 1, 7
    assert np.array_equal(out[:, ::2], expected)
    assert not out[:, 1::2].any()
    assert column.tolist() == [0, 7, 7, 0]


@pytest.mark.skipif(not HAS_COMPILER, reason="CuPy has no compiler")
def test_the_narrower_type_crosses():
    images = np.arange(MIB).astype(np.uint8)
    with taken_over() as count:
        gpu = cupy.asarray(images, np.float32)
    assert count == images.nbytes
    assert np.array_equal(gpu.get(), images)


@pytest.mark.parametrize("is_null", [False, True])
def test_a_call_that_does_not_wait_for_its_stream_still_does_not(driver, stream, is_null):
    """The host array may be reused at once. memkind would wait for `set`, so that is left to CuPy."""
    host, current = np.arange(64.0).reshape(8, 8).T, cupy.cuda.ExternalStream(0 if is_null else stream)
    pinned = cupyx.zeros_pinned(64)
    with current, taken_over() as count:
        other = cupy.asarray(pinned, blocking=True)
        with driver.delay(current.ptr):
            other.set(pinned)
            gpu = cupy.asarray(host, np.float32)
            host += 1
            assert not current.done
            assert count == gpu.nbytes
            other.set(np.ones(64))
            assert count == gpu.nbytes
        assert gpu.flags.f_contiguous
        assert np.array_equal(gpu.get(), host - 1)


def test_a_download_follows_the_work_on_its_stream(driver, stream):
    gpu, ones = cupy.asarray(np.zeros(64), blocking=True), cupy.asarray(np.ones(64), blocking=True)
    given = cupy.cuda.ExternalStream(stream)
    with taken_over() as count, driver.delay(stream):
        gpu.data.copy_from_device_async(ones.data, ones.nbytes, given)
        assert gpu.get(given).all()
    assert count == gpu.nbytes


def test_no_array_lives_longer():
    pool = cupy.get_default_memory_pool()
    gc.collect()
    before = pool.used_bytes()
    with taken_over():
        for call in CALLS.values():
            call(cupy.asarray(HOST))
        assert pool.used_bytes() == before


def test_a_subclass_keeps_its_own_methods():
    class Tagged(cupy.ndarray):
        def get(self):
            return "tagged", super().get().tolist()

    with taken_over():
        assert cupy.asarray(np.ones(2)).view(type=Tagged).get() == ("tagged", [1, 1])


@pytest.mark.filterwarnings("ignore:cupyx.allow_synchronize")
def test_a_download_still_counts_as_a_synchronisation():
    gpu = cupy.asarray(np.ones(4))
    with taken_over(), cupyx.allow_synchronize(False), pytest.raises(cupyx.DeviceSynchronized):
        gpu.get()


def test_the_second_gpu_gets_its_own_arrays(driver):
    if driver.device_count < 2:
        pytest.skip("needs a second GPU")
    with taken_over() as count:
        with cupy.cuda.Device(1):
            gpu = cupy.asarray(HOST)
        assert np.array_equal(gpu.get(), HOST)
        assert cupy.cuda.runtime.getDevice() == 0
    assert (gpu.device.id, memkind.classify(gpu).device, count[0]) == (1, 1, 2 * HOST.nbytes)


def test_a_signal_does_not_leave_half_a_transfer(stream):
    class Signalling(cupy.cuda.ExternalStream):
        def __index__(self):
            return int(signal.SIGUSR1)

    def interrupt_once():
        del Signalling.cuda_stream
        raise KeyboardInterrupt

    gpu, out = cupy.asarray(HOST, blocking=True), np.zeros_like(HOST)
    with taken_over(), tuned(least_chunk_bytes=4096), interrupting(stream, interrupt_once) as model:
        Signalling.cuda_stream, Signalling.__cuda_stream__ = type(model).cuda_stream, model.__cuda_stream__
        with pytest.raises(KeyboardInterrupt):
            gpu.get(Signalling(stream), out=out)
    assert np.array_equal(out, HOST)
