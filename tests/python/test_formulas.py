"""kw.map, kw.pairwise and their plans, against NumPy. The C tests cover the arithmetic in depth."""

import gc
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kernweld as kw

GAUSSIAN = "exp(-sqdist(x, y) / s) * w"


def squared_distances(x, y):
    return np.square(x[..., :, None, :] - y[..., None, :, :]).sum(-1)


def test_a_map_broadcasts(device, rng):
    a, b = rng.normal(size=(5, 1, 7)), rng.normal(size=(3, 1))[::-1]
    found = kw.map("a*b + c", {"a": a, "b": b, "c": 2}, device=device)
    assert_array_equal(found, a * b + 2)


def test_a_list_gives_positional_inputs(device):
    assert kw.map("_1 - _2", [[5, 7], 1], device=device).tolist() == [4, 6]


@pytest.mark.parametrize(
    ("dtype", "computed"),
    [("f2", "f4"), ("f4", "f4"), ("u1", "f4"), ("i2", "f4"), ("?", "f4"), ("f8", "f8"),
     ("i4", "f8"), ("i8", "f8"), (">f4", "f4")],
)  # fmt: skip
def test_arrays_set_the_type_and_numbers_do_not(device, dtype, computed):
    found = kw.map("a / b", {"a": np.ones(3, dtype), "b": np.float64(3)}, device=device)
    assert_array_equal(found, np.ones(3, computed) / 3, strict=True)


def test_precision_overrides_the_type(device):
    assert kw.map("a", {"a": np.ones(2)}, precision="f32", device=device).dtype == np.float32


@pytest.mark.parametrize("reduce", ["sum", "min", "max"])
def test_a_map_reduces_to_a_number(device, reduce):
    a = np.arange(-500.0, 700).reshape(30, 40)
    found = kw.map("2*a", {"a": a}, reduce=reduce, device=device)
    assert isinstance(found, np.float64)
    assert found == getattr(2 * a, reduce)()


def test_out_may_overlap_an_input(device):
    a = np.arange(10_000.0)
    tail = a[1:]
    assert kw.map("a + 0.5", {"a": a[:-1]}, out=tail, device=device) is tail
    assert_array_equal(tail, np.arange(9_999.0) + 0.5)


def test_a_bad_look_up_writes_nothing(device):
    out = np.zeros(2)
    with pytest.raises(kw.Error, match="3"):
        kw.map("t[e]", {"t": [10, 20, 30], "e": [0, 3]}, out=out, device=device)
    assert not out.any()
    assert kw.map("t[e]", {"t": [10, 20, 30], "e": [2, 0]}, device=device).tolist() == [30, 10]


def test_a_map_plan_reads_current_contents_and_keeps_changes(device):
    a = np.ones(3, np.int16)
    plan = kw.Map("a * s", {"a": a, "s": 2}, device=device)
    a[1] = 4
    assert plan().tolist() == [2, 8, 2]
    assert plan({"s": 3}).tolist() == [3, 12, 3]
    assert plan({"a": [1]}).tolist() == [3]


def test_a_refused_call_leaves_the_plan_as_it_was(device):
    plan = kw.Map("a + b", {"a": [1, 2], "b": [3, 4]}, device=device)
    with pytest.raises(kw.Error, match="broadcast"):
        plan({"a": [1, 2, 3]})
    with pytest.raises(kw.Error, match="no input 'c'"):
        plan({"c": 1})
    assert plan().tolist() == [4, 6]


def test_a_plan_keeps_its_inputs_alive(device):
    plan = kw.Pairwise(
        "x * y", "sum", i={"x": np.ones(1 << 16)}, j={"y": np.ones(4)}, device=device
    )
    gradient = plan.gradient("y", "g")
    del plan
    gc.collect()
    np.full(1 << 16, np.nan)
    assert gradient({"g": 1}).tolist() == [1 << 16] * 4
    with pytest.raises(TypeError, match="pickled"):
        pickle.dumps(gradient)


@pytest.mark.parametrize("d", [3, 40])
@pytest.mark.parametrize("reduce", [None, "sum", "min", "max", "argmin", "argmax"])
def test_reductions(device, rng, reduce, d):
    x, y = rng.normal(size=(2, 9, d)), rng.normal(size=(21, d))
    matrix = squared_distances(x, y)
    found = kw.pairwise("sqdist(x, y)", reduce, i={"x": x}, j={"y": y}, device=device)
    assert_allclose(found, getattr(matrix, reduce)(-1) if reduce else matrix, 1e-13, strict=True)


def test_logsumexp_does_not_overflow(device):
    found = kw.pairwise("x * y", "logsumexp", i={"x": [1, -1]}, j={"y": [1e4, 1e4]}, device=device)
    assert_allclose(found, np.array([1e4, -1e4]) + np.log(2), 1e-15)


def test_kmin_and_kmax_give_values_and_indices(device):
    sides = {"i": {"x": [0]}, "j": {"y": [3, 1, 2, 1]}, "device": device}
    values, indices = kw.pairwise("x + y", "kmin", k=3, **sides)
    assert (values.tolist(), indices.tolist()) == ([[1, 1, 2]], [[1, 3, 2]])
    kw.pairwise("x + y", "kmax", k=3, out=(values, indices), **sides)
    assert (values.tolist(), indices.tolist()) == ([[3, 2, 1]], [[0, 2, 1]])


def test_index_maps_and_several_right_hand_sides(device, rng):
    x, y, w = rng.normal(size=(6, 2)), rng.normal(size=(8, 2)), rng.uniform(size=(8, 3))
    i_rows, j_rows = [5, 0, 5], np.array([7, 1], np.int32)
    found = kw.pairwise(
        GAUSSIAN, "sum", i={"x": x}, j={"y": y, "w": w}, params={"s": 2}, i_rows=i_rows,
        j_rows=j_rows, device=device,
    )  # fmt: skip
    assert_allclose(found, np.exp(-squared_distances(x[i_rows], y[j_rows]) / 2) @ w[j_rows], 1e-13)


def test_rebinding_and_gradients(device, rng):
    x, y, w, g = (rng.uniform(size=shape) for shape in [(5, 3), (7, 3), 7, 5])
    plan = kw.Pairwise(
        GAUSSIAN, "sum", i={"x": x}, j={"y": y, "w": 0 * w}, params={"s": 1}, device=device
    )
    squares = squared_distances(x, y)
    kernel = np.exp(-squares / 2)
    assert_allclose(plan({"w": w, "s": 2}), kernel @ w, 1e-13)
    found, weighted = plan.vjp(g), g[:, None] * kernel * w
    assert_allclose(found["w"], g @ kernel, 1e-13)
    assert_allclose(found["s"], (weighted * squares).sum() / 4, 1e-13)
    assert_allclose(found["x"], weighted @ y - weighted.sum(1)[:, None] * x, atol=1e-13)
    assert list(plan.vjp(g, wrt="y")) == ["y"]


def test_a_gradient_can_be_differentiated(device):
    a = np.array([1.0, 2, 3])
    slope = kw.Map("a**3", {"a": a}, device=device).gradient("a", "g")
    assert_array_equal(slope({"g": 1}), 3 * a**2)
    assert_array_equal(slope.vjp(1, wrt="a")["a"], 6 * a)


def test_a_formula_is_a_metric(device, rng):
    base, queries = rng.normal(size=(300, 20)).astype("f4"), rng.normal(size=(9, 20))
    right = kw.knn(base, queries, 4, metric="manhattan", device=device)
    assert_array_equal(kw.knn(base, queries, 4, metric="sum(abs(x - y))", device=device), right)
    index = kw.Index(base, metric="sum(abs(x - y))", device=device)
    assert_array_equal(index.search(queries, 4), right)


def test_explain_lists_the_program(device):
    assert "sqrt" in kw.Map("sqrt(a)", {"a": [1]}, device=device).explain().lower()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: kw.map("a +* 2", {"a": 1}), "position 4"),
        (lambda: kw.map("a + b", {"a": 1}), "b"),
        (lambda: kw.map("a\0", {"a": 1}), "formula"),
        (lambda: kw.map("a", {"a": [1j]}), "complex"),
        (lambda: kw.map("a", {"a": [1]}, reduce="argmin"), "argmin"),
        (lambda: kw.map("a", {"a": [1]}, out=np.zeros(1, int)), "out must be"),
        (lambda: kw.map("a", np.ones(2)), "dict or a list"),
        (lambda: kw.pairwise("x", "kmin", i={"x": [1]}, j={"y": [1]}), "k goes with"),
        (lambda: kw.pairwise("x", "sum", i={"x": [1]}, j={"x": [1]}), "more than one"),
        (lambda: kw.pairwise("x", "sum", i={"x": [1]}, j={"y": [1]}, i_rows=[True]), "bools"),
        (lambda: kw.pairwise("x", "sum", i={"x": [1]}, j={"y": [1]}, i_rows=[7]), "7"),
        (lambda: kw.knn([[1]], [[1]], 1, metric="euclidian"), "euclidian"),
    ],
)
def test_errors_name_the_cause(call, cause):
    with pytest.raises(kw.Error, match=cause):
        call()
