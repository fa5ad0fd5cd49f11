"""Work on a mapped file of four times the memory limit, against the same work in memory."""

import ctypes
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import kernweld as kw
from kernweld._context import get_context
from kernweld._library import lib

from . import data
from .data import Matrix
from .harness import Result, Row, WrongAnswer, best_times, duration, ratio, row, size
from .knn import K, shape
from .knn_memory import Meter, in_new_process
from .machine import Machine

# Takes the large input, a sample of rows like its own, and options; returns its results.
Work = Callable[..., tuple[Any, ...]]


def knn(points: Matrix, queries: Matrix, **options: Any) -> tuple[Any, ...]:
    return kw.knn(points, queries, K, **options)


def kmeans(points: Matrix, start: Matrix, **options: Any) -> tuple[Any, ...]:
    found = kw.kmeans(points, len(start), init=start, max_iter=5, tol=0, **options)
    return found.centers, found.labels


def gaussian_sum(points: Matrix, x: Matrix, **options: Any) -> tuple[Any, ...]:
    text = f"exp(-sqdist(x, y) / {points.shape[1] / 4})"
    return (kw.pairwise(text, "sum", i={"x": x}, j={"y": points}, **options),)


def summed_map(points: Matrix, _: Matrix, **options: Any) -> tuple[Any, ...]:
    return (kw.map("a*a + sin(a)*exp(-a*a)", {"a": points}, reduce="sum", **options),)


def gaussian(m: int, n: int, d: int) -> tuple[Matrix, Matrix]:
    points = data.gaussian(n + m, d)
    return points[:n], points[n:]


def fashion(m: int) -> tuple[Matrix, Matrix]:
    return data.fashion("train"), data.fashion("t10k")[:m]


def compare(
    device: str, work: Work, make: Callable[[], tuple[Matrix, Matrix]], goal: float | None
) -> Result:
    """The file is in the system's cache, so this is the cost of the blocks and not of a disk."""
    machine, (points, sample) = Machine(device), make()
    limit = points.nbytes // 4
    whole = partial(work, points, sample, device=device)
    expected = whole()
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "points.npy"), points)
        streamed = partial(work, np.load(path, "r"), sample, device=device, memory_limit=limit)
        meter = Meter(machine)
        found = streamed()
        growth = meter.peak(outputs=sum(each.nbytes for each in found)).get("process's growth", 0)
        error = 1e-5 if work in (gaussian_sum, summed_map) else 0
        if not all(np.allclose(*pair, error, 0) for pair in zip(found, expected, strict=True)):
            raise WrongAnswer("it differs from the answer in memory")
        ours, theirs = best_times(streamed, whole, budget=2)
    peak = ctypes.c_int64()
    lib.kw_context_memory(get_context(device, None, memory_limit=limit).handle, None, peak)

    result = Result([duration("streamed", ours), duration("in host memory", theirs)])
    result.figures += [ratio("streamed / in memory", ours / theirs), size("limit", limit)]
    result.figures += [size("context's count", peak.value)]
    result.figures += [size("process's growth", growth)] * (not machine.is_gpu)
    if goal is None or machine.is_gpu:
        return result
    met = ours <= goal * theirs and max(peak.value, growth) <= limit
    return result.judge(f"within the limit, and at most {goal}x", met)


def rows(machine: Machine) -> Iterator[Row]:
    n = 2_000_000 if machine.is_gpu else 1_000_000
    m = 10_000 if machine.is_gpu else 1_000

    def streamed(name: str, description: str, *arguments: object) -> Row:
        return row(f"stream-{name}", description, in_new_process, compare, machine.name, *arguments)

    def normal(sample: int) -> Callable[[], tuple[Matrix, Matrix]]:
        return partial(gaussian, sample, n, 128)

    points = f"{n:,} points x 128 columns"
    yield streamed("knn", shape(m, n, 128), knn, normal(m), 1.3)
    yield streamed("knn-few", shape(10, n, 128), knn, normal(10), 1.3)
    yield streamed("knn-fashion", shape(10_000, 60_000, 784), knn, partial(fashion, 10_000), 1.3)
    yield streamed("kmeans", f"{points}, k=256, 5 iterations", kmeans, normal(256), None)
    yield streamed("pairwise", f"a Gaussian sum, 200 x {points}", gaussian_sum, normal(200), None)
    yield streamed("map", f"a summed map of {points}", summed_map, normal(0), None)
