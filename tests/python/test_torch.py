"""kernweld.torch, against PyTorch's own operations and finite differences."""

import weakref

import numpy as np
import pytest

import kernweld as kw
from kernweld._context import get_context

from .conftest import require

torch = pytest.importorskip("torch")

import kernweld.torch as kwt  # noqa: E402

GAUSSIAN = "exp(-sqdist(x, y) / s) * w"


@pytest.fixture(params=["cpu", "cuda"])
def place(request):
    return require(request.param)


@pytest.fixture
def draw(place, rng):
    def tensor(*shape, dtype=torch.float64):
        values = np.asarray(rng.uniform(0.5, 1.5, shape))
        return torch.tensor(values, dtype=dtype, device=place, requires_grad=True)

    return tensor


on_gpu = pytest.mark.parametrize("place", ["cuda"], indirect=True)


def gaussian(x, y, w, s, **options):
    return kwt.pairwise(GAUSSIAN, "sum", i={"x": x}, j={"y": y, "w": w}, params={"s": s}, **options)


def dense_gaussian(x, y, w, s):
    return torch.exp(-(x[:, None] - y).square().sum(-1) / s) @ w


def with_gradients(function, *inputs):
    result = function(*inputs)
    return result.detach(), *torch.autograd.grad(result.sin().sum(), inputs)


def check_two_orders(function, *inputs):
    assert torch.autograd.gradcheck(function, inputs)
    assert torch.autograd.gradgradcheck(function, inputs, fast_mode=True)


@pytest.mark.parametrize("reduce", [None, "sum", "max"])
def test_gradients_of_a_map(draw, reduce):
    def function(a, b, c):
        return kwt.map("a * sin(b * c) + n", {"a": a, "b": b, "c": c, "n": 2}, reduce=reduce)

    check_two_orders(function, draw(2, 3), draw(3), draw())


@pytest.mark.parametrize("reduce", [None, "sum", "min", "logsumexp", "kmax"])
def test_gradients_of_a_pairwise_reduction(draw, reduce):
    def function(x, y, w, s):
        sides = {"i": {"x": x}, "j": {"y": y, "w": w}, "params": {"s": s}}
        if reduce == "kmax":
            return kwt.pairwise(GAUSSIAN, reduce, k=2, **sides)[0]
        return kwt.pairwise(GAUSSIAN, reduce, **sides)

    check_two_orders(function, draw(3, 2), draw(4, 2), draw(4), draw())


def test_gradients_through_batches_index_maps_and_one_tensor_on_both_sides(draw, place):
    rows = {"i_rows": [2, 0, 2], "j_rows": torch.tensor([3, 1], device=place)}
    assert torch.autograd.gradcheck(
        lambda x, w: gaussian(x, x, w, 2, **rows), (draw(2, 4, 2), draw(4, 3))
    )


@pytest.mark.parametrize("d", [3, 40])
def test_float32_agrees_with_the_dense_computation(draw, d):
    inputs = [draw(*shape, dtype=torch.float32) for shape in [(70, d), (90, d), (90,), ()]]
    right = with_gradients(dense_gaussian, *(each.double() for each in inputs))
    for found, wanted in zip(with_gradients(gaussian, *inputs), right, strict=True):
        assert (found.dtype, found.device) == (torch.float32, wanted.device)
        assert (found - wanted).abs().max() < 1e-3 * wanted.abs().max()


def test_gradients_have_their_inputs_types_and_devices(draw):
    a, b = draw(5, dtype=torch.float16), draw(5, dtype=torch.bfloat16)
    on_host = torch.tensor(3.0, requires_grad=True)
    total = kwt.map("_1 * _2 + _3", [a, b, on_host], reduce="sum")
    total += 1  # which autograd would forbid if it were a view
    total.backward()
    assert torch.equal(a.grad, b.detach().half())
    assert torch.equal(b.grad, a.detach().bfloat16())
    assert torch.equal(on_host.grad, torch.tensor(5.0))


def test_indices_have_no_gradient(draw):
    x, y = draw(5, 2), draw(7, 2)
    right = (x[:, None] - y).square().sum(-1).topk(2, largest=False)
    values, indices = kwt.pairwise("sqdist(x, y)", "kmin", k=2, i={"x": x}, j={"y": y})
    nearest = kwt.pairwise("sqdist(x, y)", "argmin", i={"x": x}, j={"y": y})
    assert [each.requires_grad for each in (values, indices, nearest)] == [True, False, False]
    assert torch.equal(indices, right.indices)
    assert torch.equal(nearest, right.indices[:, 0])


def test_autograd_owns_the_inputs(draw):
    """So it notices a change before `backward`, and frees them after it."""
    a = draw(4) * 1
    result = kwt.map("a * a", {"a": a})
    a += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()
    result, alive = kwt.map("a * a", {"a": a}), weakref.ref(a.untyped_storage())
    result.sum().backward()
    del a
    assert alive() is None


def test_functional_gradients(draw):
    a = draw(4).detach()
    slope = torch.func.grad(lambda a: kwt.map("a ** 3", {"a": a}, reduce="sum"))(a)
    torch.testing.assert_close(slope, 3 * a**2)


def test_failures_are_raised_at_once(place):
    table, entries = (torch.tensor(each, device=place) for each in ([10.0, 20], [1.0, 7]))
    with pytest.raises(kw.Error, match="7"):
        kwt.map("t[e]", {"t": table, "e": entries})
    assert kwt.map("t[e]", {"t": table, "e": entries[:1]}).tolist() == [20]
    with pytest.raises(kw.Error, match="b is of type ndarray, but must be a tensor"):
        kwt.map("a + b", {"a": table, "b": np.ones(2)})
    with pytest.raises(kw.Error, match="more than one"):
        kwt.pairwise("x", "sum", i={"x": table}, j={"x": table})


def test_the_route_for_an_adopted_stream_works_on_a_cpu(monkeypatch):
    monkeypatch.setattr(get_context("cpu", None), "adopts_stream", True)
    table = torch.tensor([10.0, 20], requires_grad=True)
    with pytest.raises(kw.Error, match="7"):
        kwt.map("t[e]", {"t": table, "e": torch.tensor([7.0])}, device="cpu")
    kwt.map("t[e]", {"t": table, "e": torch.ones(3)}, device="cpu").sum().backward()
    assert table.grad.tolist() == [0, 3]


# ---- Streams ----


def stall():
    """Holds up the current stream for about a second, and returns an event that marks the end."""
    torch.cuda._sleep(2_000_000_000)
    return torch.cuda.current_stream().record_event()


@on_gpu
@pytest.mark.parametrize("stream_name", ["default", "side"])
@pytest.mark.parametrize("operation", ["map", "pairwise"])
def test_work_is_queued_on_the_current_stream(draw, stream_name, operation):
    """The inputs arrive behind a stall, and their memory is reused straight after the calls."""
    ours, theirs, shapes = {
        "map": (
            lambda a, b: kwt.map("a * exp(b)", {"a": a, "b": b}),
            lambda a, b: a * b.exp(),
            [(300, 20), (20,)],
        ),
        "pairwise": (gaussian, dense_gaussian, [(300, 3), (200, 3), (200,), ()]),
    }[operation]
    sources = [draw(*shape) for shape in shapes]
    right = with_gradients(theirs, *sources)

    def attempt(delay):
        late = [torch.full_like(each, torch.nan) for each in sources]
        event = delay()
        for tensor, source in zip(late, sources, strict=True):
            tensor.copy_(source.detach()).requires_grad_()
        found = with_gradients(ours, *late)
        has_waited = event is not None and event.query()
        for tensor in late:
            tensor.detach().fill_(torch.nan)
        return [each.cpu() for each in found], has_waited

    torch.cuda.synchronize()
    stream = torch.cuda.Stream() if stream_name == "side" else torch.cuda.default_stream()
    with torch.cuda.stream(stream):
        for _ in range(2):  # loading kernels and growing pools may synchronise
            attempt(lambda: None)
        found, has_waited = attempt(stall)
    torch.testing.assert_close(found, [each.cpu() for each in right], rtol=1e-9, atol=1e-9)
    assert not has_waited


@on_gpu
def test_a_stalled_stream_holds_up_no_other(draw):
    a = draw(1000).detach()
    torch.cuda.synchronize()
    streams = torch.cuda.Stream(), torch.cuda.Stream()

    def doubled(stream):
        with torch.cuda.stream(stream):
            return kwt.map("2 * a", {"a": a})

    for stream in streams * 2:
        doubled(stream)
    torch.cuda.synchronize()
    with torch.cuda.stream(streams[0]):
        event = stall()
    results = [doubled(stream) for stream in streams]
    streams[1].synchronize()
    has_waited = event.query()
    torch.cuda.synchronize()
    assert all(torch.equal(each, 2 * a) for each in results)
    assert not has_waited


@on_gpu
def test_memory_is_linear_and_tensors_are_used_in_place(draw):
    x, y, w = (draw(*shape, dtype=torch.float32) for shape in [(50_000, 3), (50_000, 3), (50_000,)])
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    gaussian(x.T.contiguous().T, y, w, 0.5).sum().backward()
    assert torch.cuda.max_memory_allocated() - before < 8 << 20  # the matrix would take 10 GB
    with torch.no_grad():
        right = torch.exp(-(x.double() - y[7].double()).square().sum(-1) / 0.5).sum()
    torch.testing.assert_close(w.grad[7].double(), right, rtol=1e-4, atol=0)


@on_gpu
def test_capture_in_a_graph_is_refused(draw):
    a = draw(4).detach()
    a + 1  # loads its kernel
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        a + 1
        with pytest.raises(kw.Error, match="CUDA graph"):
            kwt.map("a", {"a": a})
