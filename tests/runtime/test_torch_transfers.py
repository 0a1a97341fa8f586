"""PyTorch's own transfers under `install(arrays=True)`, on a real GPU."""

import contextlib
import io
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from transfers import bytes_taken, comparing, layouts, outcome, shapes, taken_over

if "MEMKIND_EMULATED_RELEASE" in os.environ:
    pytest.skip("needs a real GPU", allow_module_level=True)
torch = pytest.importorskip("torch")

NAMES = "bool uint8 int16 uint16 int64 float8_e4m3fn half bfloat16 float32 float64 cfloat"
DTYPES = st.sampled_from([getattr(torch, name) for name in NAMES.split()])
FORMATS = st.sampled_from([None, None, torch.preserve_format, torch.contiguous_format, torch.channels_last])
MODES = st.sampled_from([torch.enable_grad, torch.no_grad, torch.inference_mode])
PLACES = st.sampled_from(["cpu", "cpu", "pinned", "cuda", "cuda"])
GPUS = st.sampled_from(["cuda", "cuda:0", 0, torch.device("cuda"), "cuda:99", "gpu", "cpu", "meta"])
MIB = 1 << 20
SLEEP_CYCLES = 200_000_000


@pytest.fixture(autouse=True, scope="module")
def _every_warning():
    torch.set_warn_always(True)
    yield
    torch.set_warn_always(False)


@st.composite
def tensors(draw, shape, places=PLACES):
    """A function that makes the same base and view anew."""
    layout, dtype, place = draw(layouts(shape, (1, 2))), draw(DTYPES), draw(places)
    twist = draw(st.sampled_from([None] * 6 + ["grad", "parameter", "conj", "expanded"]))
    seed = draw(st.integers(0, 3))

    def make():
        base = torch.empty(layout.base_shape, dtype=dtype, pin_memory=place == "pinned")
        noise = layout.noise("?" if dtype is torch.bool else f"V{dtype.itemsize}", seed)
        base.reshape(-1).view(torch.uint8).numpy()[:] = noise.reshape(-1).view(np.uint8)
        base = base.cuda() if place == "cuda" else base
        view = layout.of(base, torch.permute)
        if twist in ("grad", "parameter") and dtype.is_floating_point:
            view = torch.nn.Parameter(view) if twist == "parameter" else view.detach().requires_grad_()
        elif twist == "expanded" and shape:
            view = view[:1].expand(shape)
        return base, view.conj() if twist == "conj" else view

    return make


def described(tensor):
    """A cast on the GPU may give another NaN."""
    torch.cuda.synchronize()
    version = None if tensor.is_inference() else tensor._version
    form = type(tensor), tensor.shape, tensor.stride(), tensor.dtype, tensor.device, tensor.is_conj(), version
    graph = tensor.requires_grad, type(tensor.grad_fn), tensor._is_view()
    if tensor.is_meta:
        return form, graph
    values = tensor.detach().resolve_conj().cpu()
    values = values.to(torch.cdouble) if values.is_floating_point() else values
    return form, graph, tensor.is_pinned(), repr(values.reshape(-1).tolist())


def compare(make, call, mode=torch.enable_grad):
    """Only `call` runs with the drop-in. Its operands are made and read without."""

    def run(context):
        made = [each() for each in make]
        torch.cuda.synchronize()
        with context, mode():
            found = outcome(lambda: call(*(view for _, view in made)))
        is_operand = [found.result is view for _, view in made]
        found.result = None if found.error else described(found.result)
        return found, is_operand, [described(base) for base, _ in made if torch.is_tensor(base)]

    assert run(taken_over()) == run(contextlib.nullcontext())


@comparing
@given(st.data(), shapes, GPUS, st.none() | DTYPES, st.booleans(), FORMATS, MODES)
def test_to_is_as_pytorchs(data, shape, gpu, dtype, non_blocking, memory_format, mode):
    options = {"non_blocking": non_blocking, "memory_format": memory_format}
    calls = [
        lambda src, place: src.to(place),
        lambda src, place: src.to(place, dtype, **options),
        lambda src, place: src.to(dtype=dtype, device=place, copy=True, **options),
        lambda src, place: src.to(place, dtype, non_blocking, True),
        lambda src, place: src.to(torch.empty(0, dtype=dtype, device=place), **options),
        lambda src, place: src.to(place, blocking=True),
        lambda src, place: (
            src.cpu(memory_format=memory_format) if src.is_cuda else src.cuda(place, **options)
        ),
        lambda src, place: src.cpu() if src.is_cuda else src.cuda(),
        lambda src, place: torch.as_tensor(src, dtype, place),
        lambda src, place: torch.as_tensor(src, dtype=dtype, device=place),
        lambda src, place: torch.tensor(src, dtype=dtype, device=place),
    ]
    call = data.draw(st.sampled_from(calls))
    compare([data.draw(tensors(shape))], lambda src: call(src, "cpu" if src.is_cuda else gpu), mode)


@comparing
@given(st.data(), shapes, st.booleans(), MODES)
def test_copy_is_as_pytorchs(data, shape, non_blocking, mode):
    sides = [st.just("cuda"), PLACES][:: data.draw(st.sampled_from([1, -1]))]
    src_shape = data.draw(st.sampled_from([shape] * 6 + [shape[1:], (7,)]))
    make = [data.draw(tensors(each, places)) for each, places in zip((shape, src_shape), sides, strict=True)]
    compare(make, lambda dst, src: dst.copy_(src, non_blocking), mode)


@comparing
@given(
    st.data(), shapes, st.sampled_from(["?", "u1", "q", "f2", "f8", ">f4", "U1"]), st.none() | DTYPES, GPUS
)
def test_creation_from_numpy_is_as_pytorchs(data, shape, host_dtype, dtype, gpu):
    layout, function = data.draw(layouts(shape)), data.draw(st.sampled_from([torch.tensor, torch.as_tensor]))
    options = data.draw(st.sampled_from([{}, {}, {}, {"requires_grad": True}, {"pin_memory": True}]))
    make = [lambda: (None, layout.of(layout.noise(host_dtype, 0)))]
    compare(make, lambda array: function(array, dtype=dtype, device=gpu, **options))


def saved(value):
    torch.save(value, file := io.BytesIO())
    return io.BytesIO(file.getvalue())


def layer(device):
    return torch.nn.Linear(1024, 1024, bias=False, device=device)


HOST = torch.arange(MIB, dtype=torch.float32).reshape(1024, -1)
CALLS = {
    "to": lambda gpu: HOST.to("cuda"),
    "to the host": lambda gpu: gpu.T.to("cpu"),
    "cuda": lambda gpu: HOST.cuda(),
    "cpu": lambda gpu: gpu.cpu(),
    "copy_": lambda gpu: gpu.copy_(HOST, non_blocking=True),
    "a widening upload": lambda gpu: HOST.to("cuda", torch.double),
    "a widening download": lambda gpu: gpu.to("cpu", torch.double),
    "a narrowing upload": lambda gpu: HOST.double().to("cuda", torch.float),
    "a narrowing download": lambda gpu: gpu.double().to("cpu", torch.float),
    "tensor": lambda gpu: torch.tensor(HOST.numpy(), device="cuda"),
    "as_tensor": lambda gpu: torch.as_tensor(HOST.numpy(), device="cuda"),
    "Module.to": lambda gpu: layer("cpu").to("cuda"),
    "load_state_dict": lambda gpu: layer("cuda").load_state_dict({"weight": HOST}),
    "load": lambda gpu: torch.load(saved(HOST), map_location="cuda"),
    "save": saved,
}


@pytest.fixture
def gpu():
    return HOST.cuda()


@pytest.mark.parametrize("name", CALLS)
def test_each_large_transfer_goes_through_memkind_as_its_narrower_type(gpu, name):
    assert bytes_taken(lambda: CALLS[name](gpu), MIB) == HOST.nbytes


def test_a_checkpoint_keeps_its_values_and_shared_storage(tmp_path):
    safetensors = pytest.importorskip("safetensors.torch")
    torch.save({"whole": HOST, "part": HOST[3:, ::2]}, tmp_path / "a")
    safetensors.save_file({"odd": torch.ones(3, dtype=torch.int8), "whole": HOST}, tmp_path / "b")
    loads = [
        lambda: torch.load(tmp_path / "a", map_location="cuda", mmap=True),
        lambda: safetensors.load_file(tmp_path / "b", device="cuda"),
    ]
    for load in loads:
        with taken_over(MIB) as count:
            found = load()
        assert count == HOST.nbytes
        assert [(name, described(each)) for name, each in found.items()] == [
            (name, described(each)) for name, each in load().items()
        ]
        assert "part" not in found or found["part"].data_ptr() == found["whole"][3].data_ptr()


def test_stream_order_and_waiting_are_pytorchs(gpu):
    with torch.cuda.stream(stream := torch.cuda.Stream()), taken_over() as count:
        gpu.add_(0), gpu.copy_(HOST[0]), stream.synchronize()  # loading a kernel would wait
        torch.cuda._sleep(SLEEP_CYCLES)
        gpu[0, :4].copy_(torch.ones(4), non_blocking=True)
        assert (stream.query(), count) == (False, 0)
        gpu.add_(1)
        assert gpu.cpu()[0, :5].tolist() == [2, 2, 2, 2, 5]
        torch.cuda._sleep(SLEEP_CYCLES)
        HOST.to("cuda", torch.double)
        assert (stream.query(), count) == (True, 2 * HOST.nbytes)


def test_no_tensor_lives_longer(gpu):
    before = torch.cuda.memory_allocated()
    with taken_over():
        for call in CALLS.values():
            call(gpu)
        assert torch.cuda.memory_allocated() == before


def test_autograd_notices_a_write(gpu):
    weight = torch.ones(1, device="cuda", requires_grad=True)
    loss = (weight * gpu).sum()
    assert bytes_taken(lambda: gpu.copy_(HOST))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_graph_is_captured_as_before(gpu):
    pinned, graph = HOST.pin_memory(), torch.cuda.CUDAGraph()
    with taken_over() as count, torch.cuda.graph(graph):
        doubled = pinned.to("cuda", non_blocking=True) * 2
    pinned.fill_(3)
    graph.replay()
    assert count == 0
    assert doubled.eq(6).all()


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_compile_traces_the_same_graph(gpu, backend):
    def step(host, gpu):
        return (gpu.copy_(host) + host.to("cuda") + torch.as_tensor(host, device="cuda")).cpu()

    with taken_over():
        assert torch.equal(torch.compile(step, fullgraph=True, backend=backend)(HOST, gpu), 3 * HOST)


def test_autocast_and_a_default_device_work_as_before(gpu):
    with taken_over() as count, torch.autocast("cuda"), torch.device("cuda"):
        uploaded = torch.tensor(HOST.numpy())
        assert (uploaded.dtype, (uploaded @ gpu).dtype) == (torch.float32, torch.half)
    assert count == HOST.nbytes
    assert torch.equal(uploaded, gpu)


def test_those_who_watch_pytorch_see_the_same_calls():
    from torch.utils._python_dispatch import TorchDispatchMode

    class Recording(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            seen.append(function)
            return super().__torch_function__(function, types, args, kwargs)

    class Functions(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            seen.append(function)
            return function(*args, **kwargs or {})

    class Operators(TorchDispatchMode):
        __torch_dispatch__ = Functions.__torch_function__

    def watch():
        seen.append(type(HOST.as_subclass(Recording).to("cuda")))
        for mode in (Functions, Operators):
            with mode():
                torch.as_tensor(array, device="cuda").copy_(HOST).cpu()
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
            HOST.cuda()
        seen.extend(event.name for event in profile.events() if event.name.startswith("aten"))
        seen.extend(node.kind() for node in torch.jit.trace(lambda host: host.cuda(), HOST).graph.nodes())
        with torch.autograd.forward_ad.dual_level():
            dual = torch.autograd.forward_ad.make_dual(HOST, HOST).cuda()
            seen.append(torch.autograd.forward_ad.unpack_dual(dual).tangent.is_cuda)
        seen.append(torch.vmap(torch.Tensor.cuda)(HOST).is_cuda)
        return [seen.pop() for _ in range(len(seen))]

    seen, array = [], HOST.numpy()
    plain = watch()
    with taken_over():
        assert watch() == plain


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_data_loaders_workers_go_on_working(gpu):
    with taken_over() as count:
        gpu.cpu()
        batches = [batch.cuda() for batch in torch.utils.data.DataLoader(HOST, 256, num_workers=2)]
    assert count == 2 * HOST.nbytes
    assert torch.equal(torch.cat(batches), gpu)
