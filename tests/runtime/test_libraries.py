"""Arrays of CuPy, PyTorch, Numba and JAX on a real GPU. Their kernels cannot run in the emulator."""

import itertools
import os

import numpy as np
import pytest

import memkind
from memkind import InvalidCopyError, MemoryType

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

PARTS = [np.s_[:, :], np.s_[2:30:2, 4:], np.s_[:, 3], np.s_[5:5]]
SLEEP_CYCLES = 50_000_000


@pytest.fixture(autouse=True)
def _on_hardware(driver):
    if driver.emulated:
        pytest.skip("needs a real GPU")


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def libraries(cupy, torch):
    """name: (from NumPy, to NumPy, memory type)"""
    cuda = pytest.importorskip("numba.cuda")

    def managed(array):
        with cupy.cuda.using_allocator(cupy.cuda.malloc_managed):
            return cupy.asarray(array)

    return {
        "numpy": (np.array, np.array, MemoryType.PAGEABLE),
        "cupy": (cupy.asarray, cupy.asnumpy, MemoryType.DEVICE),
        "cupy managed": (managed, cupy.asnumpy, MemoryType.MANAGED),
        "torch": (lambda a: torch.tensor(a).cuda(), lambda t: t.cpu().numpy(), MemoryType.DEVICE),
        "torch pinned": (lambda a: torch.tensor(a).pin_memory(), lambda t: t.numpy(), MemoryType.PINNED),
        "numba": (cuda.to_device, lambda d: d.copy_to_host(), MemoryType.DEVICE),
    }


def test_every_pair_of_libraries(libraries):
    before, source = np.zeros((32, 24), np.float32), np.arange(768, dtype=np.float32).reshape(32, 24)
    for (to_dst, to_numpy, kind), (to_src, _, _), part in itertools.product(
        libraries.values(), libraries.values(), PARTS
    ):
        dst, expected = to_dst(before), before.copy()
        assert memkind.classify(dst).type is kind
        memkind.copy(dst[part], to_src(source)[part])
        expected[part] = source[part]
        assert np.array_equal(to_numpy(dst), expected)


def test_every_librarys_array_can_be_filled(libraries):
    for (to_dst, to_numpy, _), part, blocking in itertools.product(libraries.values(), PARTS, (True, False)):
        dst, expected = to_dst(np.zeros((32, 24), np.float32)), np.zeros((32, 24), np.float32)
        memkind.fill(dst[part], 0.1, blocking=blocking)
        memkind.synchronize()
        expected[part] = 0.1
        assert np.array_equal(to_numpy(dst), expected)


def test_jax_is_a_source_only(cupy):
    jnp = pytest.importorskip("jax.numpy")
    source, dst = jnp.arange(96.0).reshape(8, 12) * 2, cupy.zeros((12, 8), "float32")
    assert memkind.classify(source).type is MemoryType.DEVICE
    memkind.copy(dst.T, source, blocking=False)
    assert np.array_equal(dst.get().T, source)
    with pytest.raises(InvalidCopyError, match="read-only"):
        memkind.copy(source, dst.T)


def test_a_jax_source_does_not_wait_on_a_given_stream(torch):
    source, dst = pytest.importorskip("jax.numpy").arange(96.0), torch.zeros(96, device="cuda")
    memkind.copy(dst, source * 0)
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(10 * SLEEP_CYCLES)
        memkind.copy(dst, source, stream=stream, blocking=False)
        assert not stream.query()
        assert dst.tolist() == list(range(96))


def test_a_tensor_whose_storage_was_freed(torch):
    dst = torch.zeros(1024, device="cuda")
    dst.untyped_storage().resize_(0)
    with pytest.raises(InvalidCopyError, match="within its storage"):
        memkind.copy(dst, np.zeros(1024, np.float32))


def test_bfloat16_between_libraries(torch):
    jnp = pytest.importorskip("jax.numpy")
    dst = torch.zeros(16, dtype=torch.bfloat16, device="cuda")
    memkind.copy(dst[::2], jnp.arange(8, dtype=jnp.bfloat16))
    assert dst[::2].tolist() == list(range(8))


@pytest.mark.parametrize("blocking", [True, False])
def test_each_librarys_current_stream_orders_the_copy(cupy, torch, blocking):
    src, dst = torch.zeros(1024, device="cuda"), cupy.zeros(1024, "float32")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        torch.cuda._sleep(SLEEP_CYCLES)
        src.fill_(5)
        memkind.copy(dst, src, blocking=blocking)
        src.fill_(6)
        assert float(dst.sum()) == 5 * 1024


def test_a_dlpack_producers_pending_work_comes_first(torch):
    class OnlyDLPack:
        def __init__(self, tensor):
            self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__

    src, dst = torch.zeros(64, device="cuda"), np.zeros(32, np.float32)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(SLEEP_CYCLES)
        src.fill_(5)
        memkind.copy(dst, OnlyDLPack(src[::2]))
    assert set(dst) == {5}


def test_stream_objects(cupy, torch):
    cuda = pytest.importorskip("numba.cuda")
    torch_stream = torch.cuda.Stream()
    handle = torch_stream.cuda_stream
    src, dst = torch.zeros(8, device="cuda"), np.zeros(8, np.float32)
    streams = [torch_stream, cupy.cuda.Stream.from_external(torch_stream), cuda.external_stream(handle)]
    for value, stream in enumerate(streams, 1):
        with torch.cuda.stream(torch_stream):
            torch.cuda._sleep(SLEEP_CYCLES)
            src.fill_(value)
        memkind.copy(dst, src, stream=stream)
        assert set(dst) == {value}


def test_a_dropped_pinned_tensor_is_not_recycled_under_the_copy(torch):
    dst, stream = torch.zeros(4096, device="cuda"), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(SLEEP_CYCLES)
        memkind.copy(dst, torch.ones(4096).pin_memory(), blocking=False)
        assert not stream.query()
        torch.empty(4096, pin_memory=True).fill_(-1)
        assert dst.sum().item() == 4096


def test_a_torch_graph(torch):
    dst, src, graph = torch.zeros(8, 8, device="cuda"), torch.zeros(8, 8).pin_memory(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        memkind.copy(dst[:, :4], src[:, 4:], blocking=False)
    src.fill_(3)
    graph.replay()
    assert dst.sum().item() == 3 * 32


def test_a_batch_follows_each_librarys_stream(cupy, torch):
    index, blocks = np.random.default_rng(0).permutation(64), torch.arange(64 * 32.0).reshape(64, 32)
    src, cache, face = torch.zeros(64, 32).cuda(), torch.zeros(64, 32).pin_memory(), cupy.zeros(64, "f4")
    later = blocks.cuda()
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        torch.cuda._sleep(SLEEP_CYCLES)
        src.copy_(later)
        pending = memkind.copy_blocks(cache, src, src_index=torch.from_numpy(index), blocking=False)
        memkind.copy_many([face], [memkind.view(src)[:, 3]], blocking=False)
        assert face.tolist() == blocks[:, 3].tolist()
    pending.wait()
    assert torch.equal(cache, blocks[index])


def test_indices_of_a_library_on_the_gpu_are_refused(cupy, torch):
    pool = cupy.zeros((2, 2))
    for index in (cupy.arange(2), torch.arange(2).cuda()):
        with pytest.raises(InvalidCopyError, match="src_index is on the GPU"):
            memkind.copy_blocks(pool, pool + 1, src_index=index)
