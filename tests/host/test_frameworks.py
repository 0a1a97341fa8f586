"""PyTorch's, JAX's and Arrow's arrays on the CPU. tests/runtime/test_libraries.py has them on a GPU."""

import mmap
import os
import subprocess
import sys
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import packages
import pytest

import docs
import memkind
from memkind import InvalidCopyError, compat


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def test_strided_tensors(torch):
    dst, src = torch.zeros(4, 6), np.arange(12, dtype=np.float32).reshape(3, 4)
    memkind.copy(dst[:, ::2].T, src)
    assert np.array_equal(dst[:, ::2].T, src)
    assert not dst[:, 1::2].any()


def test_bfloat16_matches_by_name(torch):
    dst = np.zeros(3, ml_dtypes.bfloat16)
    memkind.copy(dst, torch.arange(3, dtype=torch.bfloat16))
    assert dst.tolist() == [0, 1, 2]
    with pytest.raises(InvalidCopyError, match="nothing is cast"):
        memkind.copy(dst, torch.zeros(3, dtype=torch.float16))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda t: t.conj(), "conjugate"),
        (lambda t: t._neg_view(), "negative"),
        (lambda t: t.requires_grad_(), "requires grad"),
        (lambda t: t.to_sparse(), "strided"),
        (lambda t: t.to("meta"), "on meta"),
    ],
)
def test_tensors_whose_bytes_are_not_their_values(torch, make, message):
    dst = np.zeros(3, np.complex64)
    with pytest.raises(InvalidCopyError, match=message):
        memkind.copy(dst, make(torch.ones(3, dtype=torch.complex64)))
    assert not dst.any()


def test_a_parameter_can_be_asked_about(torch):
    parameter = torch.ones(3, requires_grad=True)
    assert memkind.classify(parameter).host_address == parameter.data_ptr()


def test_autograd_notices_a_write(torch):
    weight, data = torch.ones(3, requires_grad=True), torch.ones(3)
    loss = (weight * data).sum()
    memkind.copy(data, torch.zeros(3))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_inference_tensors(torch):
    with torch.inference_mode():
        dst = torch.zeros(3)
        memkind.copy(dst, torch.ones(3))
    assert dst.all()


def test_jax_is_a_source_only():
    source = pytest.importorskip("jax.numpy").arange(6.0).reshape(2, 3)
    dst = np.zeros((3, 2), np.float32)
    memkind.copy(dst.T, source)
    assert np.array_equal(dst.T, source)
    with pytest.raises(InvalidCopyError, match="read-only"):
        memkind.copy(source, dst.T)


@pytest.mark.parametrize(
    ("library", "page"), [("torch", "../README.md"), ("torch", "pytorch.md"), ("jax", "numba-jax.md")]
)
def test_the_examples_in_the_docs(library, page):
    pytest.importorskip(library)
    (example,) = [example for example in docs.examples(page) if f"import {library}" in example]
    docs.run_example(example)
    compat.uninstall()


@pytest.mark.parametrize("role", ["dst", "src"])
@pytest.mark.parametrize("nbytes", [0, 64, 4095])
def test_a_tensor_must_lie_within_its_storage(torch, role, nbytes):
    tensor, other = torch.zeros(1024)[4:], np.ones(1020, np.float32)
    tensor.untyped_storage().resize_(nbytes)
    with pytest.raises(InvalidCopyError, match=f"{role} does not lie within its storage, which has {nbytes}"):
        memkind.copy(**{"dst": other, "src": other} | {role: tensor})
    assert other.all()


def test_tensors_that_have_no_storage(torch):
    class Wrapper(torch.Tensor):
        @classmethod
        def __torch_dispatch__(cls, *_):
            raise NotImplementedError

    dst = np.zeros(3, np.float32)

    def refused(tensor):
        with pytest.raises(InvalidCopyError, match=r"storage|strided"):
            memkind.copy(dst, tensor)
        return tensor

    refused(torch.Tensor._make_wrapper_subclass(Wrapper, (3,), (1,), storage_offset=4))
    refused(torch._efficientzerotensor(3))
    refused(torch.nested.nested_tensor([torch.ones(3)], layout=torch.jagged))
    torch.func.vmap(refused)(torch.ones(2, 3))
    torch.func.functionalize(refused)(torch.ones(3))
    assert not dst.any()


def test_a_tensor_over_read_only_pages_is_no_destination(torch):
    pages = mmap.mmap(-1, 4096, prot=mmap.PROT_READ)
    with pytest.warns(UserWarning, match="not writable"):
        tensor = torch.frombuffer(pages, dtype=torch.uint8)
    with pytest.raises(InvalidCopyError, match="read-only memory"):
        memkind.copy(tensor, np.ones(4096, np.uint8))


def test_a_dtype_that_dlpack_lacks(torch):
    dst, src = torch.zeros(6, dtype=torch.uint8), torch.arange(3, dtype=torch.uint8)
    memkind.copy(dst.view(torch.bits8)[::2], src.view(torch.bits8))
    assert dst.tolist() == [0, 0, 1, 0, 2, 0]


def test_a_pyarrow_array_is_a_source_only():
    program = """if True:
        import numpy as np, pyarrow, pytest, memkind
        array, host, buffer = pyarrow.array([1, 2, 3]), np.zeros(3, np.int64), pyarrow.allocate_buffer(24)
        with pytest.raises(memkind.InvalidCopyError, match="read-only Int64Array"):
            memkind.copy(array, host)
        memkind.copy(host, array)
        memkind.copy(buffer, host, nbytes=24)
        assert host.tolist() == array.to_pylist() == np.frombuffer(buffer, np.int64).tolist() == [1, 2, 3]
    """
    variables = os.environ | packages.environment(packages.PYARROW_21)
    subprocess.run([sys.executable, "-c", program], env=variables, check=True)


def test_a_parameter_is_a_source_under_no_grad(torch):
    parameter, dst = torch.nn.Parameter(torch.ones(3)), np.zeros(3, np.float32)
    with torch.no_grad():
        memkind.copy(dst, parameter)
        with pytest.raises(InvalidCopyError, match="requires grad"):
            memkind.copy(parameter, dst * 2)
    assert dst.tolist() == parameter.tolist() == [1, 1, 1]


def test_packed_fp4_through_dlpack(torch):
    src = torch.arange(6, dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    only_dlpack = SimpleNamespace(__dlpack__=src[::2].__dlpack__, __dlpack_device__=src.__dlpack_device__)
    dst = torch.zeros(3, dtype=torch.uint8)
    memkind.copy(dst.view(src.dtype), only_dlpack)
    assert dst.tolist() == [0, 2, 4]


def test_tensors_in_a_batch(torch):
    dst, src = torch.zeros(3, 2), torch.arange(8.0).reshape(4, 2)
    versions = [dst._version]
    memkind.copy_blocks(dst, src, dst_index=torch.tensor([2, 0]), src_index=torch.tensor([3, 9, 1])[::2])
    versions.append(dst._version)
    memkind.copy_many([memkind.view(dst)[1]], [src[2]])
    assert dst[:, 0].tolist() == [2, 4, 6]
    assert versions[0] < versions[1] < dst._version


def test_a_sharded_or_deleted_jax_array():
    program = """if True:
        import jax, numpy as np, pytest, memkind
        mesh = jax.sharding.Mesh(jax.devices(), "x")
        sharded = jax.device_put(np.ones(4), jax.NamedSharding(mesh, jax.P("x")))
        with pytest.raises(memkind.InvalidCopyError, match="src is not on one device"):
            memkind.copy(np.zeros(4, np.float32), sharded)
        sharded.delete()
        with pytest.raises(memkind.InvalidCopyError, match="deleted"):
            memkind.copy(np.zeros(4, np.float32), sharded)
    """
    pytest.importorskip("jax")
    variables = {**os.environ, "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    subprocess.run([sys.executable, "-c", program], env=variables, check=True)
