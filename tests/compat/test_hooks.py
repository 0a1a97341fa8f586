"""How the hooks go into PyTorch, which needs no GPU, and into libraries that are not as expected."""

import subprocess
import sys
import types
import warnings
from pathlib import Path

import numpy as np
import pytest
from transfers import outcome, taken_over

from memkind import compat


@pytest.fixture
def torch():
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "memkind does not know")
        yield pytest.importorskip("torch")


def test_pytorch_still_knows_its_own_functions(torch):
    def functions():
        return [torch.tensor, torch.as_tensor, torch.Tensor.to, torch.Tensor.copy_]

    known = set(functions())
    with taken_over():
        assert known.issuperset(functions())
        with torch.device("meta"):
            assert torch.tensor(np.ones(2)).is_meta
        assert torch.nn.LazyLinear(2).to("cpu", torch.double).weight.dtype is torch.double
        assert torch.jit.CompilationUnit("def f(x):\n return torch.as_tensor(x)\n").f(torch.ones(1)) == 1


def test_calls_that_are_passed_on_give_pytorchs_results_and_errors(torch):
    host, array = torch.arange(4.0), np.arange(4)
    calls = [
        lambda: host.to("cpu") is host,
        lambda: host.to(*["cpu"], dtype=torch.int8).tolist(),
        lambda: host.to("nowhere"),
        lambda: host.to("meta", copy="yes"),
        lambda: host.cpu(1),
        lambda: host.cuda("cpu"),
        lambda: host.to_sparse().to("meta").is_meta,
        lambda: torch.empty(4).copy_(other=host).tolist(),
        lambda: torch.empty(3).copy_(host),
        lambda: torch.tensor(host, device="cpu").tolist(),
        lambda: torch.tensor(array[::-1], device="cpu"),
        lambda: torch.as_tensor(array, device="cpu").data_ptr() == array.ctypes.data,
        lambda: torch.tensor(array, device="cpu").data_ptr() == array.ctypes.data,
        lambda: torch.UntypedStorage(16).copy_(host.untyped_storage()).tolist(),
        torch.tensor,
    ]
    plain = list(map(outcome, calls))
    with taken_over():
        assert list(map(outcome, calls)) == plain


def test_an_error_of_pytorchs_has_its_usual_traceback(torch):
    for call in (lambda: torch.ones(1).to("nowhere"), lambda: torch.tensor(np.ones(1), device="nowhere")):
        with taken_over(), pytest.raises(RuntimeError) as caught:
            call()
        assert {entry.path for entry in caught.traceback} == {Path(__file__)}


def test_a_hook_gets_each_form_of_call_and_a_bound_method_outlives_it(torch):
    script = """if True:
        import torch
        from memkind.compat._arrays import Diverted
        hooks = [Diverted(torch._C.TensorBase, "to", lambda *given, **named: (len(given), named)),
                 Diverted(torch._C._VariableFunctions, "tensor", lambda *given, **named: (given, named))]
        for hook in hooks:
            hook.install()
        ones = torch.ones(1)
        bound = ones.to
        print(ones.to(0, a=1), bound(*[0]), torch.Tensor.to(ones), torch.tensor(5, a=1), torch.tensor(*[5]))
        for hook in hooks:
            hook.remove()
        print(bound("cpu"), ones.to("cpu"), torch.tensor(5))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).splitlines() == [
        "(2, {'a': 1}) (2, {}) (1, {}) ((5,), {'a': 1}) ((5,), {})",
        "tensor([1.]) tensor([1.]) tensor(5)",
    ]


def test_install_does_not_import_pytorch():
    script = "import sys, memkind.compat as c; c.install(arrays=True); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


@pytest.mark.parametrize("load_file", [lambda path, device="cpu": 0, lambda filename, device="cuda": 0, None])
def test_a_library_that_has_changed_gets_one_warning_and_no_patch(monkeypatch, load_file):
    module = types.ModuleType("safetensors.torch")
    module.load_file = load_file
    monkeypatch.setitem(sys.modules, module.__name__, module)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2):
            with compat.install(arrays=True):
                assert module.load_file is load_file
    assert [str(each.message).partition(",")[0] for each in caught] == [
        "memkind does not know this version of safetensors.torch"
    ]


def test_a_library_is_patched_when_it_is_imported_until_the_block_ends(monkeypatch, tmp_path):
    (tmp_path / "safetensors").mkdir()
    (tmp_path / "safetensors" / "__init__.py").touch()
    (tmp_path / "safetensors" / "torch.py").write_text("def load_file(filename, device='cpu'): return 1")
    script = """if True:
        import sys, memkind.compat
        finders = list(sys.meta_path)
        with memkind.compat.install(arrays=True):
            import safetensors.torch as module
            with memkind.compat.install(arrays=True):
                pass
            print(hasattr(module.load_file, "__wrapped__"), type(module.__loader__).__name__)
        print(hasattr(module.load_file, "__wrapped__"), sys.meta_path == finders)"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=tmp_path)
    assert output == "True SourceFileLoader\nFalse True\n"
