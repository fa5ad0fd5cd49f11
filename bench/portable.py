"""The portable kernels, beside our CUDA ones and cuBLAS on the same GPU."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from ctypes import c_int64
from functools import partial
from typing import Any

import numpy as np

import kernweld as kw
from kernweld._call import _TYPES
from kernweld._context import Context, get_context
from kernweld._formula import parse
from kernweld._library import Handle, lib

from . import data, formulas, knn, products
from .data import Matrix
from .harness import MIB, Figure, Result, Row, best_times, duration, ratio, row
from .machine import Machine

SUM, ROLE_I, ROLE_J = 1, 1, 2


class Resident(ExitStack):
    """Arrays and plans that stay on a context's device."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context = context

    def put(self, values: Matrix) -> Handle:
        array, shape, kind = Handle(), (c_int64 * values.ndim)(*values.shape), _TYPES[values.dtype]
        self.context.check(
            lib.kw_array_create(self.context.handle, kind, values.ndim, shape, array)
        )
        self.callback(lib.kw_array_destroy, array)
        self.context.check(lib.kw_array_write(array, kind, values.ctypes.data, values.size))
        return array

    def get(self, array: Handle, like: Matrix) -> Matrix:
        values = np.empty_like(like)
        kind = _TYPES[like.dtype]
        self.context.check(lib.kw_array_read(array, kind, values.ctypes.data, values.size))
        return values

    def plan(self, text: str, reduction: int, inputs: dict[str, tuple[int, Matrix]]) -> Handle:
        """A map if there is no reduction."""
        plan, create = Handle(), lib.kw_pairwise_create if reduction else lib.kw_map_create
        self.context.check(create(self.context.handle, parse(text), reduction, None, plan))
        self.callback(lib.kw_plan_destroy, plan)
        for name, (role, values) in inputs.items():
            self.context.check(lib.kw_plan_bind(plan, name.encode(), role, self.put(values), None))
        return plan

    def call(self, function: Callable[..., int], *arguments: object) -> Callable[[], None]:
        """Runs it once, so that its kernels are compiled and its result can be checked."""

        def run() -> None:
            self.context.check(function(*arguments) or lib.kw_context_wait(self.context.handle))

        run()
        return run


def against_cuda(machine: Machine, time_on: Callable[[Resident], float], goal: float) -> Result:
    with Resident(machine.context) as device:
        ours = time_on(device)
    result = Result([duration(machine.name, ours)])
    if not any(each.available and each.name == "cuda:0" for each in kw.devices()):
        return result
    with Resident(get_context("cuda:0", None)) as device:
        theirs = time_on(device)
    result.figures += [duration("cuda:0", theirs), ratio("share of its speed", theirs / ours)]
    return result.judge(f"at least {goal:g}x", theirs >= goal * ours)


def time_map(device: Resident) -> float:
    a, b, c = data.gaussian(3, 1 << 27)
    plan = device.plan(formulas.MAP, 0, {"a": (0, a), "b": (0, b), "c": (0, c)})
    out = device.put(a)
    run = device.call(lib.kw_plan_run, plan, out, None)
    formulas.check_map(*(each[::61] for each in (device.get(out, a), a, b, c)))
    return best_times(run)[0]


def time_gaussian(device: Resident) -> float:
    x, y = data.gaussian(2_000_000, 3).reshape(2, -1, 3)
    w = np.random.default_rng(5).uniform(0.5, 1.5, len(y)).astype(np.float32)
    inputs = {"x": (ROLE_I, x), "y": (ROLE_J, y), "w": (ROLE_J, w)}
    plan, out = device.plan(formulas.GAUSSIAN, SUM, inputs), device.put(w)
    device.context.check(lib.kw_plan_set(plan, b"s", 0.75))
    run = device.call(lib.kw_plan_run, plan, out, None)
    formulas.check_gaussian(device.get(out, w), x, y, w, 0.75, formulas.GAUSSIAN_TOLERANCE)
    return best_times(run, budget=1)[0]


def product(machine: Machine, side: int) -> Result:
    a, b = data.gaussian(2 * side, side).reshape(2, side, side)
    with Resident(machine.context) as device:
        c = device.put(a)
        run = device.call(
            lib.kw_gemm, machine.context.handle, device.put(a), device.put(b), None, c
        )
        products.check_sums(device.get(c, a)[::223], a[::223], b)
        (ours,) = best_times(run)
    result = Result([duration(machine.name, ours, f"{2 * side**3 / ours / 1e12:.1f} TFLOP/s")])
    torch: Any = machine.torch
    if not torch.cuda.is_available():
        return result
    left, right = torch.from_numpy(a).cuda(), torch.from_numpy(b).cuda()
    (theirs,) = best_times(lambda: (left @ right, torch.cuda.synchronize()))
    result.figures += [duration("cuBLAS", theirs), ratio("share of its speed", theirs / ours)]
    return result.judge("at least 0.5x", theirs >= 0.5 * ours)


def search(machine: Machine) -> Result:
    problem = knn.fashion(10_000, "euclidean")
    like = np.zeros((len(problem.queries), knn.K)), np.zeros((len(problem.queries), knn.K), "i8")
    with Resident(machine.context) as device:
        inputs = device.put(problem.base), device.put(problem.queries)
        outputs = [device.put(each) for each in like]
        run = device.call(lib.kw_knn, machine.context.handle, *inputs, knn.K, None, None, *outputs)
        problem.check(machine, (device.get(outputs[0], like[0]), device.get(outputs[1], like[1])))
        (seconds,), working = best_times(run), machine.peak_of(run)
    memory = Figure("working memory", f"{working >> 20} MiB", "on the device and the host")
    result = Result([duration(machine.name, seconds, "exact"), memory])
    return result.judge("at most 60 ms on an H100", seconds <= 0.06)


def memory(machine: Machine, n: int) -> Result:
    """The context's count, on the device and the host, less its copies of inputs and outputs."""
    points, name = data.gaussian(n, 128), machine.name
    problem = knn.Problem(points, points[:2000] + 1)
    square = data.gaussian(4096, 4096)
    search, spare = problem.searcher(machine), points.nbytes + 256 * MIB
    problem.check(machine, search())
    x, y = {"x": points[:20_000]}, {"y": points[:20_000]}
    sums = partial(kw.pairwise, "exp(-sqdist(x, y) / 32)", "sum", i=x, j=y, device=name)
    jobs: list[tuple[str, Callable[[], object], int, int]] = [
        ("search", search, 0, spare),
        ("index", lambda: kw.Index(points, device=name), 0, 2 * points.nbytes + 32 * n),
        ("k-means", lambda: kw.kmeans(points, 256, max_iter=2, device=name), points.nbytes, spare),
        ("product", lambda: kw.gemm(square, square.T, device=name), 3 * square.nbytes, 64 * MIB),
        ("sum of 20,000^2", sums, 2 * points[:20_000].nbytes, 64 * MIB),
    ]
    result, holds = Result([]), True
    for title, call, copies, allowed in jobs:
        taken = machine.peak_of(call) - copies
        result.figures.append(Figure(title, f"{taken >> 20} MiB", f"of {allowed >> 20} allowed"))
        holds &= taken <= allowed
    return result.judge("the other devices' bounds", holds)


def rows(machine: Machine) -> Iterator[Row]:
    yield row("portable-map", "2^27 f32 elements", against_cuda, machine, time_map, 0.85)
    yield row("portable-gaussian", "1M x 1M x 3", against_cuda, machine, time_gaussian, 0.7)
    yield row("portable-gemm", "8192^3 in f32", product, machine, 8192)
    yield row("portable-knn", "Fashion, k = 10", search, machine)
    yield row("portable-memory", "1M x 128, and 4096^3", memory, machine, 1_000_000)
