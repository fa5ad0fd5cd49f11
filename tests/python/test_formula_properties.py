"""Seeded random formulas. KERNWELD_TEST_ROUNDS sets how many each test draws."""

import math
import os
import random
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kernweld as kw

from .conftest import require

SEEDS = range(int(os.environ.get("KERNWELD_TEST_ROUNDS", "60")))

FUNCTIONS = """sqrt rsqrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh
    tanh erf sigmoid abs sign floor ceil round""".split()  # noqa: SIM905
OPERATORS = "+ - * / // % ** < <= == != and or".split()  # noqa: SIM905
ANY = [
    *(f"{name}(@)" for name in FUNCTIONS),
    *(f"(@ {symbol} @)" for symbol in OPERATORS + OPERATORS[:4] * 4),
    *("(-@)", "(not @)", "min(@, @)", "max(@, @)", "atan2(@, @)", "fma(@, @, @)", "where(@, @, @)"),
]

# Each of these has a slope of a few at most, and only inputs are compared. So rounding errors stay
# small, and NumPy can be the reference. Between them they use every function that has a derivative.
GENTLE = [
    *("(@ + @)", "(@ - @)", "(@ * tanh(@))") * 3,
    *("(-@)", "min(@, @)", "max(@, @)", "abs(@)", "fma(sin(@), cos(@), @)", "atan(@)", "erf(@)"),
    *("sigmoid(@)", "exp(-(@)**2)", "sqrt(1 + (@)**2)", "rsqrt(2 + sin(@))", "log1p((@)**2)"),
    *("log(2 + cos(@))", "log2(2 + sin(@))", "log10(2 + sin(@))", "exp2(sin(@))", "expm1(cos(@))"),
    *("tan(sin(@))", "asin(sin(@) / 2)", "acos(sin(@) / 2)", "sinh(sin(@))", "cosh(sin(@))"),
    *("(@ / (2 + sin(@)))", "pow(2 + sin(@), cos(@))", "atan2(@, 2 + sin(@))"),
    *("where(u < v, @, @)", "where(u > 0, @, 0.5)"),
]
FOLDS = ["(sum(#) / d)", "min(#)", "max(#)", "(dot(#, sin(#)) / d)", "(norm(#) / d)"]
SCALARS = ["u", "v", "s", "0.75", "x[0]", "y[0]", "(sqdist(x, y) / d)", "(dot(x, y) / d)"]


def few_on_a_gpu(device):
    """Its driver takes a moment to compile each."""
    return SEEDS[: len(SEEDS) // 3] if device == "cuda" else SEEDS


def draw(rng, forms, leaves, depth):
    """In a form, @ stands for a formula like itself, and # for one of the points' width."""
    if depth == 0:
        return rng.choice(leaves)

    def part(mark):
        below = rng.randrange(max(0, depth - 2), depth)
        if mark[0] == "@":
            return draw(rng, forms, leaves, below)
        return f"({draw(rng, GENTLE, ['x', 'y', 'q', 'v'], min(below, 2))} - {rng.choice('xy')})"

    return re.sub("[@#]", part, rng.choice(forms))


def by_numpy(text, values):
    """Arrays have their components last."""

    def extreme(function):
        return lambda a, b=None: (
            function.reduce(a, -1, keepdims=True) if b is None else function(a, b)
        )

    def total(a):
        return a.sum(-1, keepdims=True)

    names = vars(np) | {
        "rsqrt": lambda a: a**-0.5,
        "sigmoid": lambda a: 1 / (1 + np.exp(-a)),
        "erf": np.vectorize(math.erf, [float]),
        "fma": lambda a, b, c: a * b + c,
        "min": extreme(np.minimum),
        "max": extreme(np.maximum),
        "sum": total,
        "dot": lambda a, b: total(a * b),
        "sqdist": lambda a, b: total((a - b) ** 2),
        "norm": lambda a: total(a * a) ** 0.5,
    }
    return eval(text.replace("[0]", "[..., :1]"), names, values)


@pytest.mark.parametrize("other", ["cpu:avx2", "cpu:avx512", "cuda"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_generated_code_gives_the_interpreters_bits(other, dtype):
    if other.startswith("cpu") and other not in [
        each.name for each in kw.devices() if each.available
    ]:
        pytest.skip(f"needs {other}")
    odd = [0, -0.0, 1, -1, 2, np.inf, -np.inf, np.nan, 1e-40, 1e30, -1e7]
    for seed in few_on_a_gpu(require(other)):
        rng = np.random.default_rng(seed)
        text = draw(
            random.Random(seed), ANY, ["a", "b", "c", "a", "b", "s", "2", "0.1"], 2 + seed % 5
        )
        values = rng.normal(size=(3, 333)) * 3
        values = np.where(rng.random(values.shape) < 0.1, rng.choice(odd, values.shape), values)
        inputs = dict(zip("abc", values.astype(dtype), strict=True), s=1.5)
        found, right = (kw.map(text, inputs, device=each) for each in (other, "cpu:portable"))
        bits = [
            np.where(np.isnan(each), np.nan, each).view(f"u{dtype[1]}") for each in (found, right)
        ]
        assert_array_equal(*bits, err_msg=f"seed {seed}: {text}")


class Problem:
    """A random pairwise reduction, with its answer by NumPy."""

    def __init__(self, seed, dtype, sides, reductions):
        self.rng, pick = np.random.default_rng(seed), random.Random(seed)
        self.reduce = pick.choice(reductions)
        m, n, d = pick.choice(sides), pick.choice(sides), pick.choice([1, 2, 3, 9, 40])
        self.k = pick.choice([1, 3, 20]) if self.reduce in ("kmin", "kmax") else None
        vectors = [] if self.k else pick.choice([[], [], ["w"], ["x", "y", "q"]])
        self.text = draw(pick, GENTLE + FOLDS * 4, SCALARS + vectors * 3, pick.randrange(1, 4))
        self.text += pick.choice([" + u * v", " + u * v + sin(i - j)"])  # so that nothing ties
        self.label = f"seed {seed}: {self.reduce} of {self.text}, {m} x {n} x {d}"
        batch = pick.choice([(), (), (2,)])
        shapes = {"x": (*batch, m, d), "u": (m, 1), "y": (n, d), "v": (*batch, n, 1), "w": (n, 3)}
        self.inputs = {
            name: self.rng.normal(size=shape).astype(dtype)
            for name, shape in (shapes | {"q": (d,)}).items()
        } | {"s": 0.25, "d": d}
        self.rows = [
            self.rng.permutation(count)[: pick.choice(sides)] if pick.random() < 0.25 else None
            for count in (m, n)
        ]
        if self.rows[0] is not None:
            self.rows[0] = np.concatenate([self.rows[0], self.rows[0][:2]])

    def plan(self, device):
        i, j, params = ({name: self.inputs[name] for name in side} for side in ("xu", "yvw", "qsd"))
        return kw.Pairwise(
            self.text, self.reduce, i=i, j=j, params=params, k=self.k, i_rows=self.rows[0],
            j_rows=self.rows[1], device=device,
        )  # fmt: skip

    def matrix(self, changes=None):
        """(batch..., m, n, components)"""
        values = {name: np.float64(each) for name, each in (self.inputs | (changes or {})).items()}
        for names, rows, axis in zip(("xu", "yvw"), self.rows, (-2, -3), strict=True):
            for name in names:
                listed = values[name] if rows is None else values[name][..., rows, :]
                values[name] = np.expand_dims(listed, axis)
        values["i"] = np.arange(values["u"].shape[0])[:, None, None]
        values["j"] = np.arange(values["y"].shape[1])[:, None]
        return by_numpy(self.text, values)

    def values(self, changes=None):
        matrix = self.matrix(changes)
        if self.k:
            sign = 1 if self.reduce == "kmin" else -1
            padded = np.pad(
                sign * matrix[..., 0],
                [(0, 0)] * (matrix.ndim - 2) + [(0, self.k)],
                constant_values=np.inf,
            )
            return sign * np.sort(padded)[..., : self.k]
        if self.reduce == "logsumexp":
            matrix = np.logaddexp.reduce(matrix, -2, initial=-np.inf)
        elif self.reduce:
            name = self.reduce.removeprefix("arg")
            matrix = getattr(matrix, name)(
                -2, initial={"sum": 0, "min": np.inf, "max": -np.inf}[name]
            )
        return matrix[..., 0] if matrix.shape[-1] == 1 else matrix

    def values_at(self, indices):
        """Of the formula; a missing index gives the worst infinity."""
        worst = np.inf if "min" in self.reduce else -np.inf
        matrix = self.matrix()
        matrix = np.pad(
            matrix, [(0, 0)] * (matrix.ndim - 2) + [(0, 1), (0, 0)], constant_values=worst
        )
        places = (
            indices[..., None]
            if self.k
            else indices.reshape(*matrix.shape[:-2], 1, matrix.shape[-1])
        )
        return np.take_along_axis(matrix, places, -2).reshape(indices.shape)


DIFFERENTIABLE = [None, "sum", "sum", "min", "max", "logsumexp", "kmin", "kmax"]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_pairwise_reductions_match_numpy(device, dtype):
    for seed in few_on_a_gpu(device):
        sides = [0, 1, 2, 5, 7, 16, 33, 65, 130, 200]
        problem = Problem(
            2 * seed + (dtype == "f4"), dtype, sides, [*DIFFERENTIABLE, "argmin", "argmax"]
        )
        found, right = problem.plan(device)(), problem.values()
        if problem.k:
            results = found[0], problem.values_at(found[1])
        else:
            results = [problem.values_at(found) if "arg" in str(problem.reduce) else found]
        # Three levels with slopes of up to 4, on values of up to 8 that are each 4 ULP out.
        each = 4**3 * 8 * 4 * np.finfo(dtype).eps
        terms = problem.matrix().shape[-2] if problem.reduce == "sum" else 1
        for result in results:
            assert result.shape == right.shape, problem.label
            assert_allclose(result, right, 0, each * terms**0.5, err_msg=problem.label)


def central_difference(function, at, direction):
    """Its error is about 1e-9, from the step and from rounding alike."""
    step = 1e-6
    return (function(at + step * direction) - function(at - step * direction)) / (2 * step)


def check_gradients(plan, inputs, names, values_with, rng, label):
    """Checks each gradient along a random direction. `values_with` takes changes to the inputs."""
    right = values_with({})
    finite = np.isfinite(right)
    cotangent = rng.normal(size=right.shape)
    for name, gradient in plan.vjp(cotangent, wrt=names).items():
        assert np.shape(gradient) == np.shape(inputs[name]), label
        direction = rng.normal(size=np.shape(gradient))
        slope = central_difference(
            lambda value: (cotangent * values_with({name: value}))[finite].sum(),  # noqa: B023
            inputs[name],
            direction,
        )
        assert_allclose(
            (gradient * direction).sum(), slope, 1e-6, 1e-6, err_msg=f"{label}, by {name}"
        )


def test_pairwise_gradients_match_finite_differences(device):
    for seed in few_on_a_gpu(device):
        problem = Problem(seed, "f8", [1, 2, 5, 7, 19], DIFFERENTIABLE)
        names = random.Random(seed).sample("xyuvwqs", 3)
        plan, rng = problem.plan(device), problem.rng
        check_gradients(plan, problem.inputs, names, problem.values, rng, problem.label)

        first = plan.gradient(names[0], "g")
        inputs = problem.inputs | {"g": rng.normal(size=problem.values().shape)}
        check_again(first, inputs, [names[1], "g"], rng, f"{problem.label}, by {names[0]}")


def check_again(first, inputs, names, rng, label):
    """Checks the gradients of a gradient, against differences of that plan's own values."""
    first(inputs)
    check_gradients(first, inputs, names, lambda changes: first(inputs | changes), rng, label)


def test_maps_and_their_gradients_match_numpy(device):
    for seed in few_on_a_gpu(device):
        rng, pick = np.random.default_rng(seed), random.Random(seed)
        text = draw(pick, GENTLE, ["u", "v", "a", "s", "t[e]"], 3) + " + u * v * a"
        reduce = pick.choice([None, None, "sum", "min", "max"])
        shapes = {"u": (3, 1, 5), "v": (4, 1), "a": pick.choice([(), (5,), (3, 4, 5)]), "t": 6}
        inputs = {name: rng.normal(size=shape) for name, shape in shapes.items()}
        inputs |= {"s": 0.25, "e": rng.integers(0, 6, (4, 5))}
        if "t[e]" not in text:
            del inputs["t"]

        def values_with(changes, text=text, reduce=reduce, inputs=inputs):
            values = by_numpy(text, inputs | changes)
            return getattr(values, reduce)() if reduce else values

        plan, label = (
            kw.Map(text, inputs, reduce=reduce, device=device),
            f"seed {seed}: {reduce} of {text}",
        )
        assert_allclose(plan(), values_with({}), 0, 1e-11, err_msg=label)
        names = pick.sample(sorted(set(inputs) - {"e"}), 3)
        check_gradients(plan, inputs, names, values_with, rng, label)
        inputs = inputs | {"g": rng.normal(size=np.shape(plan()))}
        check_again(plan.gradient(names[0], "g"), inputs, names[1:], rng, f"{label}, by {names[0]}")


@pytest.mark.parametrize("d", [3, 64])
@pytest.mark.parametrize("shift", [0, 1000])
def test_gaussian_sums_keep_their_accuracy_on_shifted_points(device, rng, d, shift):
    x, y = (rng.normal(size=(count, d)).astype("f4") + np.float32(shift) for count in (300, 2500))
    w = rng.uniform(0.5, 1.5, len(y)).astype("f4")
    found = kw.pairwise(
        "exp(-sqdist(x, y) / s) * w", "sum", i={"x": x}, j={"y": y, "w": w}, params={"s": d / 4},
        device=device,
    )  # fmt: skip
    right = [np.exp(-np.square(np.float64(point) - y).sum(1) / (d / 4)) @ w for point in x]
    assert_allclose(found, right, 1e-5)


@pytest.mark.parametrize("reduce", ["sum", "min"])
@pytest.mark.parametrize("columns", [4096, 5003])
def test_many_rows_of_few_components(device, rng, reduce, columns):
    """A GPU has a kernel of its own for these. The values are small integers, so sums are exact."""
    x, y = (rng.integers(-3, 4, shape).astype("f4") for shape in [(2, 17001, 2), (2, columns, 2)])
    found = kw.pairwise("(x - y) * y[0]", reduce, i={"x": x}, j={"y": y}, device=device)
    for batch in range(2):
        kinds, kind_of_row = np.unique(x[batch], axis=0, return_inverse=True)
        right = getattr((kinds[:, None] - y[batch]) * y[batch, :, :1], reduce)(1)
        assert_array_equal(found[batch], right[kind_of_row.ravel()])


@pytest.mark.parametrize("large_on", ["cpu", "cuda"])
def test_a_large_semiring_product(rng, large_on):
    """Likewise."""
    a, b = (rng.normal(size=(count, 1001)).astype("f4") for count in (2100, 2150))
    found = kw.pairwise("max(min(a, b))", None, i={"a": a}, j={"b": b}, device=require(large_on))
    assert_array_equal(found[::150], [np.minimum(row, b).max(1) for row in a[::150]])


@pytest.mark.parametrize(("m", "n", "d"), [(9, 40, 1), (30, 700, 37), (5, 9000, 600)])
def test_a_formula_metric_searches_as_the_built_in_one_does(device, rng, m, n, d):
    base, queries = rng.integers(0, 4, (n, d)).astype("u1"), rng.integers(0, 4, (m, d)).astype("f4")
    mask = rng.random(n) < 0.7
    answers = []
    for metric in ("manhattan", "sum(abs(x - y))"):
        index = kw.Index(base[: n // 2], metric=metric, device=device)
        index.add(base[n // 2 :])
        own = kw.Index(base[:50], metric=metric, device=device)
        reach = 1.15 * d
        answers.append(
            [
                *index.search(queries, 50, mask=mask),
                *index.search(queries, 7, max_distance=reach),
                *index.radius(queries, reach, mask=mask),
                *own.search(None, 3),
                *own.radius(None, reach, pairs_once=True),
                *kw.knn(base, queries, 4, metric=metric, device=device),
            ]
        )
    for found, right in zip(*answers, strict=True):
        assert_array_equal(found, right, strict=True)
