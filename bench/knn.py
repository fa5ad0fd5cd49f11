"""The speed of one-shot searches: against rivals, on hard data, and on the plain path."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import kernweld as kw

from . import data
from .data import Matrix
from .harness import Figure, Result, Row, WrongAnswer, best_times, duration, ratio, row
from .knn_rivals import rivals
from .machine import Machine

K = 10
CHECKED_QUERIES = 16

Generator = Callable[[int, int], Matrix]


class Problem(NamedTuple):
    base: Matrix
    queries: Matrix
    metric: str = "euclidean"
    k: int = K

    def check(self, machine: Machine, answer: tuple[Any, Any]) -> Matrix:
        """Holds a sample of the answer against the reference. Returns all its indices."""
        distances, indices = map(machine.get, answer)
        sample = np.linspace(0, len(self.queries) - 1, CHECKED_QUERIES, dtype=int)
        asked = self.queries[sample]
        right = kw.knn(self.base, asked, self.k, metric=self.metric, method="reference")
        wrong = ((distances[sample] != right[0]) | (indices[sample] != right[1])).any(1)
        if wrong.any():
            raise WrongAnswer(f"queries {sample[wrong].tolist()} differ from the reference")
        return indices

    def searcher(self, machine: Machine) -> "partial[tuple[Any, Any]]":
        """Our search, with its inputs on the device."""
        base, queries = machine.put(self.base), machine.put(self.queries)
        return partial(kw.knn, base, queries, self.k, metric=self.metric, device=machine.name)


def generated(generator: Generator, m: int, n: int, d: int) -> Problem:
    points = generator(n + m, d)
    return Problem(points[:n], points[n:])


def fashion(m: int, metric: str) -> Problem:
    return Problem(data.fashion("train"), data.fashion("t10k")[:m], metric)


def recall(found: Matrix, right: Matrix) -> float:
    return float((right[:, :, None] == found[:, None, :]).any(2).mean())


def against_rivals(machine: Machine, make: Callable[[], Problem], goal: float | None) -> Result:
    """`goal` is the least speed-up on a CPU, and the most milliseconds on an H100."""
    problem = make()
    search = problem.searcher(machine)
    right = problem.check(machine, search())
    others = rivals(machine, search.args[0], search.args[1], K, problem.metric)
    recalls = [recall(machine.get(other()), right) for other in others.values()]
    ours, *theirs = best_times(search, *others.values())

    result = Result([duration("Kernweld", ours, "exact")])
    for name, seconds, share in zip(others, theirs, recalls, strict=True):
        result.figures.append(duration(name, seconds, f"recall {share:.4f}"))
    result.figures.append(ratio("speed-up", min(theirs) / ours))
    if problem.metric == "euclidean" and problem.base.shape[1] > 3:
        product = len(problem.queries) * problem.base.size / machine.product_rate
        rate = "cuBLAS's f16" if machine.is_gpu else "OpenBLAS's f32"
        note = f"at {rate} rate: the limit of a full scan in that precision"
        result.figures.append(duration("the product alone", product, note))
    if goal is None:
        return result
    if machine.is_gpu:
        return result.judge(f"at most {goal:g} ms on an H100", ours * 1e3 <= goal)
    return result.judge(f"at least {goal:g}x", min(theirs) / ours >= goal)


def large_k(machine: Machine, make: Callable[[], Problem], k: int) -> Result:
    usual = make()
    problems = usual, usual._replace(k=k)
    searches = [problem.searcher(machine) for problem in problems]
    for problem, search in zip(problems, searches, strict=True):
        problem.check(machine, search())
    few, many = best_times(*searches)
    rows = len(usual.queries) * k * usual.base[0].nbytes / machine.bandwidth
    figures = [duration(f"k={K}", few), duration(f"k={k}", many), ratio("growth", many / few)]
    figures.append(duration("the neighbours alone", rows, "to read each query's, once"))
    return Result(figures).judge("at most 3x", many <= 3 * few)


def one_query(machine: Machine, n: int, d: int) -> Result:
    """On a GPU, where an index's screen reads two bytes a column and four a point."""
    torch = machine.torch
    seeded = torch.Generator(machine.name).manual_seed(1)
    points = torch.randn(n + 1, d, generator=seeded, device=machine.name)
    base, query = points[:n], points[n:]
    search = partial(kw.Index(base).search, query, K)
    distances, indices = search()
    right = torch.cat([(part.double() - query).norm(dim=1) for part in base.split(1 << 20)])
    right = right.topk(K, largest=False)
    if not (indices[0].equal(right.indices) and distances[0].allclose(right.values, 1e-14, 0)):
        raise WrongAnswer("the neighbours differ from PyTorch's in f64")
    norms = base.square().sum(1)

    def with_torch() -> None:
        norms.addmv(base, query[0], alpha=-2).topk(K, largest=False)
        machine.finish()

    ours, theirs = best_times(search, with_torch)
    share = n * (2 * d + 4) / ours / machine.bandwidth
    figures = [duration("Kernweld", ours, "exact"), duration("PyTorch", theirs, "norms ready")]
    note = f"of a copy's {machine.bandwidth / 1e12:.2f} TB/s, counting the bytes that it reads"
    figures.append(Figure("bandwidth", f"{share:.0%}", note))
    return Result(figures).judge("at least 70%", share >= 0.7)


def against_plain(machine: Machine, generator: Generator, m: int, n: int, d: int) -> Result:
    problem = generated(generator, m, n, d)
    search = problem.searcher(machine)
    plain_search = partial(search, method="plain")
    if (problem.check(machine, search()) != problem.check(machine, plain_search())).any():
        raise WrongAnswer("the two methods find different neighbours")
    plain, auto = best_times(plain_search, search, budget=2)
    figures = [
        duration("auto", auto),
        duration("plain", plain),
        ratio("auto / plain", auto / plain),
    ]
    return Result(figures).judge("at most 1.3x", auto <= 1.3 * plain)


def plain_against_product(machine: Machine, m: int, n: int, d: int) -> Result:
    problem = generated(data.gaussian, m, n, d)
    search = partial(problem.searcher(machine), method="plain")
    problem.check(machine, search())
    queries, base = problem.queries.astype(np.float64), problem.base.astype(np.float64)
    out = np.ones((m, n))
    # Not in turns: OpenBLAS's threads spin for a while after each product.
    (plain,) = best_times(search, budget=2)
    (product,) = best_times(lambda: np.matmul(queries, base.T, out=out), budget=2)
    figures = [duration("plain", plain), duration("OpenBLAS f64 product", product)]
    figures.append(ratio("plain / product", plain / product))
    return Result(figures).judge("at most 2.5x", plain <= 2.5 * product)


def shape(m: int, n: int, d: int) -> str:
    return f"{m:,} queries x {n:,} points x {d} columns, k={K}"


def rows(machine: Machine) -> Iterator[Row]:
    gpu = machine.is_gpu

    def contest(
        name: str, description: str, make: Callable[[], Problem], goal: float | None
    ) -> Row:
        return row(name, description, against_rivals, machine, make, goal)

    images = partial(fashion, 10_000, "euclidean")
    yield contest("knn-fashion", shape(10_000, 60_000, 784), images, 3 if gpu else 8)
    sizes = (10_000, 1_000_000, 128) if gpu else (2_000, 500_000, 128)
    normal = partial(generated, data.gaussian, *sizes)
    yield contest("knn-gaussian", shape(*sizes), normal, 7 if gpu else 2)
    if gpu:
        for name, make in [("gaussian", normal), ("fashion", images)]:
            yield row(f"knn-large-{name}", f"as knn-{name}, k=1000", large_k, machine, make, 1000)
        sizes = (1, 10_000_000, 128)
        yield row("knn-one", f"an index: {shape(*sizes)}", one_query, machine, *sizes[1:])
    sizes = (10_000, 1_000_000, 3)
    cloud = partial(generated, data.offset, *sizes)
    yield contest("knn-offset", shape(*sizes), cloud, 5 if gpu else 1)
    if not gpu:
        images = partial(fashion, 500, "manhattan")
        yield contest("knn-manhattan", f"Fashion, {shape(500, 60_000, 784)}", images, 10)

    for generator in (data.clusters, data.duplicates):
        for n, d in [(200_000, 3), (200_000, 16), (30_000, 256)]:
            sizes = (10_000, 3 * n, d) if gpu else (2_000, n, d)
            name = f"hard-{generator.__name__}-{d}"
            yield row(name, shape(*sizes), against_plain, machine, generator, *sizes)

    if not gpu:
        for sizes in [(2_000, 50_000, 128), (2_000, 20_000, 784)]:
            yield row(f"plain-{sizes[2]}", shape(*sizes), plain_against_product, machine, *sizes)
