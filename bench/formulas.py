"""Formulas: maps and pairwise reductions against rivals, their accuracy, start-up and memory."""

import importlib
import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import kernweld as kw
from kernweld._library import lib

from . import data
from .data import Matrix
from .direct import Direct
from .harness import MIB, Figure, Result, Row, WrongAnswer, best_times, duration, ratio, row, size
from .machine import Machine

MAP = "a*b + sin(c)*exp(-a*a)"
GAUSSIAN = "exp(-sqdist(x, y) / s) * w"
GAUSSIAN_TOLERANCE = 1e-5


def contest(
    machine: Machine, ours: Callable[[], Any], rivals: dict[str, Callable[[], Any]], goal: float
) -> Result:
    """`goal` is the least speed-up on a CPU, and the most milliseconds on an H100."""
    # Not in turns: the rivals' threads spin for a while after each call.
    (seconds,) = best_times(ours, budget=1)
    theirs = {name: best_times(rival, budget=1)[0] for name, rival in rivals.items()}
    result = Result([duration("Kernweld", seconds), *(duration(*each) for each in theirs.items())])
    if machine.is_gpu:
        return result.judge(f"at most {goal:g} ms on an H100", seconds * 1e3 <= goal)
    result.figures.append(ratio("speed-up", min(theirs.values()) / seconds))
    return result.judge(f"at least {goal:g}x", min(theirs.values()) >= goal * seconds)


def finished(machine: Machine, result: Any) -> Any:
    machine.finish()
    return result


def map_inputs(machine: Machine, count: int, dtype: str) -> dict[str, Any]:
    return dict(zip("abc", machine.put(data.gaussian(3, count).astype(dtype)), strict=True))


def check_map(found: Matrix, *inputs: Matrix) -> None:
    a, b, c = (each.astype(np.float64) for each in inputs)
    product, wave = a * b, np.sin(c) * np.exp(-a * a)
    # Half an ULP for each rounding, 4 for each function, and exp magnifies that of a*a.
    bound = np.finfo(found.dtype).eps * (2 * abs(product) + (10 + a * a) * abs(wave))
    if not (abs(found - (product + wave)) <= bound).all():
        raise WrongAnswer("the map is too far from NumPy's in f64")


def map_against_rivals(machine: Machine, count: int, dtype: str, goal: float) -> Result:
    """We and numexpr write into an array that is there already; the others make their own."""
    inputs = map_inputs(machine, count, dtype)
    out = machine.put(np.ones(count, dtype))
    ours = partial(kw.map, MAP, inputs, out=out, device=machine.name)

    sample = slice(None, None, 61)
    check_map(*(machine.get(each[sample]) for each in (ours(), *inputs.values())))

    def with_arrays(library: Any, a: Any, b: Any, c: Any) -> Any:
        return finished(machine, a * b + library.sin(c) * library.exp(-a * a))

    tensors = map(machine.torch.as_tensor, inputs.values())
    rivals: dict[str, Callable[[], Any]] = {
        "PyTorch": partial(with_arrays, machine.torch, *tensors)
    }
    if not machine.is_gpu:
        rivals["NumPy"] = partial(with_arrays, np, *inputs.values())
        numexpr = importlib.import_module("numexpr")
        rivals["numexpr"] = partial(numexpr.evaluate, MAP, inputs, out=out)
    if not machine.is_gpu:
        return contest(machine, ours, rivals, goal)
    # Python's own work would be a fifth of so short a call, so the goal is for the C interface.
    plan = kw.Map(MAP, inputs, device=machine.name)
    with Direct(machine) as direct:
        run = direct.repeated(1, True, lib.kw_plan_run, plan._handle, direct.lend(out), None)
        return contest(machine, run, {"kw.map, whole": ours} | rivals, goal)


def check_gaussian(sums: Matrix, x: Matrix, y: Matrix, w: Matrix, s: float, error: float) -> None:
    """Holds a sample of the rows against NumPy's in f64."""
    x, y, w = (each.astype(np.float64) for each in (x, y, w))
    for i in np.linspace(0, len(x) - 1, 8, dtype=int):
        if not abs(np.exp(-np.square(x[i] - y).sum(1) / s) @ w / sums[i] - 1) <= error:
            raise WrongAnswer(f"the sum of row {i} differs from NumPy's")


class GaussianSum:
    """n standard normal points a side, with s = d/4 and positive weights."""

    def __init__(self, machine: Machine, n: int, d: int, shift: float = 0) -> None:
        self.machine, self.s = machine, d / 4
        self.x, self.y = machine.put(data.gaussian(2 * n, d).reshape(2, n, d) + np.float32(shift))
        self.w = machine.put(np.random.default_rng(5).uniform(0.5, 1.5, n).astype(np.float32))

    def ours(self, precision: Any = None) -> Any:
        return kw.pairwise(
            GAUSSIAN, "sum", i={"x": self.x}, j={"y": self.y, "w": self.w}, params={"s": self.s},
            precision=precision, device=self.machine.name,
        )  # fmt: skip

    def by_products(self, rows: int) -> Any:
        """PyTorch's quickest way, which loses its accuracy on shifted points."""
        torch = self.machine.torch
        x, y, w = map(torch.as_tensor, (self.x, self.y, self.w))
        y_term = y.square().sum(1) / -self.s
        sums = [
            torch.addmm(y_term, part, y.T, alpha=2 / self.s).exp_() @ w for part in x.split(rows)
        ]
        return finished(self.machine, torch.cat(sums) * (x.square().sum(1) / -self.s).exp())

    def worst_error(self) -> float:
        """Over all rows, against our own f64 sums, of which NumPy checks a sample."""
        found, right = self.machine.get(self.ours()), self.machine.get(self.ours("f64"))
        x, y, w = map(self.machine.get, (self.x, self.y, self.w))
        check_gaussian(right, x, y, w, self.s, 1e-12)
        error = float(abs(found / right - 1).max())
        if not error <= GAUSSIAN_TOLERANCE:
            raise WrongAnswer(f"a sum is {error:.2g} from the f64 one")
        return error


def gaussian_against_rivals(machine: Machine, n: int, d: int, goal: float) -> Result:
    problem, shifted = GaussianSum(machine, n, d), GaussianSum(machine, n, d, 1000)
    errors = [
        Figure("worst row", f"{each.worst_error():.1e}", note)
        for each, note in ((problem, "relative to f64"), (shifted, "with points shifted by 1000"))
    ]
    chunks = () if machine.is_gpu else (32, 128)
    rivals: dict[str, Callable[[], Any]] = {
        f"PyTorch, {rows} rows": partial(problem.by_products, rows) for rows in chunks
    }
    result = contest(machine, problem.ours, rivals, goal)
    result.figures[-1:-1] = errors
    return result


def min_plus(machine: Machine, n: int) -> Result:
    a, b = data.gaussian(2 * n, n).reshape(2, n, n)
    ours = partial(
        kw.pairwise, "min(a + b)", None, i={"a": machine.put(a)}, j={"b": machine.put(b)},
        device=machine.name,
    )  # fmt: skip
    found: Matrix = machine.get(ours())
    if any((found[i] != (a[i] + b).min(1)).any() for i in (0, n // 3, n - 1)):
        raise WrongAnswer("the product differs from NumPy's")
    if machine.is_gpu:
        return contest(machine, ours, {}, 46)
    return Result([duration("Kernweld", best_times(ours, budget=1)[0])])


def manhattan(machine: Machine, m: int, n: int, d: int) -> Result:
    points = data.gaussian(m + n, d)
    search = partial(kw.knn, points[:n], points[n:], 10, device=machine.name)
    written = partial(search, metric="sum(abs(x - y))")
    built_in = partial(search, metric="manhattan", method="plain")
    if not all(map(np.array_equal, written(), built_in())):
        raise WrongAnswer("the formula finds other neighbours")
    formula, plain = best_times(written, built_in, budget=1)
    figures = [duration("formula", formula), duration("built-in, plain", plain)]
    figures.append(ratio("formula / built-in", formula / plain))
    return Result(figures).judge("at most 1.2x", formula <= 1.2 * plain)


def first_result(machine: Machine) -> Result:
    """Each formula has a random constant, so that no cache holds it, the driver's included."""
    x = machine.put(data.gaussian(64, 64))
    few: dict[str, Any] = {
        "i": {"x": x[:, :3]},
        "j": {"y": x[:, :3], "w": x[:, 0]},
        "params": {"s": 2},
    }
    many = {**few, "i": {"x": x}, "j": {"y": x, "w": x[:, 0]}}
    calls: dict[str, tuple[str, Callable[..., Any]]] = {
        "map": (MAP, partial(kw.map, inputs=dict.fromkeys("abc", x))),
        "Gaussian sum, d=3": (GAUSSIAN, partial(kw.pairwise, reduce="sum", **few)),
        "Gaussian sum, d=64": (GAUSSIAN, partial(kw.pairwise, reduce="sum", **many)),
        "min-plus": ("min(x + y)", partial(kw.pairwise, reduce=None, **many)),
    }
    medians = {}
    for name, (formula, call) in calls.items():
        times = []
        for _ in range(5):
            text = f"{formula} + {int.from_bytes(os.urandom(3), 'little') + 1}"
            start = time.perf_counter()
            call(text, device=machine.name)
            times.append(time.perf_counter() - start)
        medians[name] = float(np.median(times))
    goal = 300 if machine.is_gpu else 5
    result = Result([duration(*each, "median of 5") for each in medians.items()])
    return result.judge(f"under {goal} ms", max(medians.values()) * 1e3 < goal)


def rerun(machine: Machine) -> Result:
    """kw_plan_run and kw_context_wait, called through ctypes, whose own cost is included."""
    x = machine.put(data.gaussian(16, 3))
    plans: dict[str, kw.Map | kw.Pairwise] = {
        "map": kw.Map(MAP, dict.fromkeys("abc", x), device=machine.name),
        "Gaussian sum": kw.Pairwise(
            GAUSSIAN, "sum", i={"x": x}, j={"y": x}, params={"s": 2, "w": 1}, device=machine.name
        ),
    }
    times = {name: _rerun_time(machine, plan) for name, plan in plans.items()}
    figures = [Figure(name, f"{seconds * 1e6:.1f} µs") for name, seconds in times.items()]
    return Result(figures).judge("under 20 µs", max(times.values()) < 20e-6)


def _rerun_time(machine: Machine, plan: kw.Map | kw.Pairwise) -> float:
    right = machine.get(plan())
    out, repeats = machine.put(np.zeros_like(right)), 1000
    with Direct(machine) as direct:
        run = direct.repeated(repeats, True, lib.kw_plan_run, plan._handle, direct.lend(out), None)
        machine.finish()
        (seconds,) = best_times(run, budget=0.5)
    if not np.array_equal(machine.get(out), right):
        raise WrongAnswer("the plan's later runs differ from its first")
    return seconds / repeats


def memory(machine: Machine) -> Result:
    inputs = map_inputs(machine, 1 << 24, "f4")
    mapped = machine.peak_of(partial(kw.map, MAP, inputs, out=inputs["a"], device=machine.name))
    small, large = (machine.peak_of(GaussianSum(machine, n, 16).ours) for n in (5_000, 20_000))
    figures = [size("map of 64 MiB arrays", mapped)]
    figures += [size("sum of 5,000^2", small), size("sum of 20,000^2", large)]
    goal = "a map takes under 4 MiB, and 4 times the points at most 4 times the memory plus 4 MiB"
    return Result(figures).judge(goal, mapped < 4 * MIB and large <= 4 * small + 4 * MIB)


def rows(machine: Machine) -> Iterator[Row]:
    gpu = machine.is_gpu
    maps = [(27, "f4", 0.80)] if gpu else [(24, "f4", 4), (24, "f8", 3)]
    for power, dtype, goal in maps:
        name = f"map-f{8 * int(dtype[1])}"
        yield row(name, f"{MAP}, 2^{power}", map_against_rivals, machine, 1 << power, dtype, goal)
    sums = [(1_000_000, 3, 350), (100_000, 64, 15)] if gpu else [(30_000, 3, 3), (10_000, 64, 1.3)]
    for n, d, goal in sums:
        description = f"{GAUSSIAN}, {n:,}^2 pairs of {d} columns"
        yield row(f"gaussian-{d}", description, gaussian_against_rivals, machine, n, d, goal)
    n = 8192 if gpu else 2048
    yield row("min-plus", f"min(a + b), {n}^3", min_plus, machine, n)
    if not gpu:
        description = "500 queries x 20,000 points x 256 columns, k=10"
        yield row("formula-manhattan", description, manhattan, machine, 500, 20_000, 256)
    yield row("formula-first", "a new formula's first result, 64 points", first_result, machine)
    yield row("formula-rerun", "a small plan, run again and waited for", rerun, machine)
    yield row("memory-formula", "the context's peak, beyond inputs and outputs", memory, machine)
