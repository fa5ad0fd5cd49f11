"""Shapes and data that no other row lists, to find cliffs: one-shot searches, and k-means.

PyTorch makes the points where they are used, and measures each rival's recall there.
"""

import importlib
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import kernweld as kw
from kernweld._library import Method

from .harness import MIB, Result, Row, WrongAnswer, duration, ratio, row, size
from .knn_rivals import Rival, every_rival
from .machine import Machine

Tensor: TypeAlias = Any

LEAST_RATIO = 0.8
CLOSE_RATIO = 2
FURTHER_TURNS = 4
CHECKED_QUERIES = 8
ITERATIONS = 3


class Case(NamedTuple):
    m: int | None  # None searches the base against itself
    n: int
    d: int
    k: int = 10
    data: str = "gaussian"
    metric: str = "euclidean"

    def __str__(self) -> str:
        queries = "a self-join of" if self.m is None else f"{self.m:,} queries x"
        return f"{queries} {self.n:,} x {self.d}, k={self.k:,}, {self.data}, {self.metric}"


def generate(machine: Machine, data: str, rows: int, columns: int) -> Tensor:
    """f32. "blobs" are 100 clusters, ten times further apart than wide; "tight" are 1,000, at
    10,000 times; "far" are two, at 100,000 times. "unit" vectors are like embeddings: they share a
    direction, gather around topics, and have a decaying spectrum."""
    torch = machine.torch
    device = machine.name if machine.is_gpu else "cpu"
    random = {"generator": torch.Generator(device).manual_seed(6), "device": device}

    def around(centres: int, spread: float) -> Tensor:
        chosen = torch.randint(centres, (rows,), **random)
        return torch.randn(centres, columns, **random).mul_(spread)[chosen]

    points = torch.randn(rows, columns, **random)
    if data == "unit":
        points += around(1000, 1)
        points *= torch.arange(1, columns + 1, device=device) ** -0.5
        points += torch.randn(columns, **random) * (4 / columns) ** 0.5
        points = points @ torch.randn(columns, columns, **random)
        points /= torch.linalg.vector_norm(points, dim=1, keepdim=True)
    elif data != "gaussian":
        points += around(*{"blobs": (100, 10), "tight": (1000, 1e4), "far": (2, 1e5)}[data])
    return points if machine.is_gpu else points.numpy()


def timed(machine: Machine, call: Callable[[], Any]) -> tuple[float, Any]:
    """The best time of a call that waits for its work, and its answer. A long one runs once."""
    times: list[float] = []
    budget = 0.02 if machine.is_gpu else 0.2
    while len(times) < 20 and sum(times) < (budget if len(times) > 1 else 2):
        start = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - start)
    return min(times), answer


def keys(machine: Machine, base: Tensor, queries: Tensor, indices: Tensor, metric: str) -> Tensor:
    """PyTorch's f64 distances from the first queries to their rows of `indices`; dot is negated."""
    torch = machine.torch
    base, queries, indices = map(torch.as_tensor, (base, queries, indices))

    def of_chunk(asked: Tensor, chosen: Tensor) -> Tensor:
        q, x = asked.double()[:, None], base[chosen].double()
        if metric == "euclidean":
            return (q - x).norm(dim=2)
        products = (q * x).sum(2)
        return -products if metric == "dot" else 1 - products / (q.norm(dim=2) * x.norm(dim=2))

    step = max((1 << (26 if machine.is_gpu else 20)) // (indices.shape[1] * base.shape[1]), 1)
    chunks = queries[: len(indices)].split(step), indices.split(step)
    return torch.cat(list(map(of_chunk, *chunks)))


def exact(machine: Machine, base: Tensor, queries: Tensor, k: int, metric: str) -> list[Tensor]:
    """The reference's answer. A GPU has none: there it is the plain path's, held against f64."""
    torch = machine.torch
    method: Method = "plain" if machine.is_gpu else "reference"
    found = kw.knn(base, queries, k, metric=metric, device=machine.name, method=method)
    distances, indices = map(torch.as_tensor, found)
    theirs = keys(machine, base, queries, indices, metric)
    if not torch.allclose(-distances if metric == "dot" else distances, theirs, 1e-11, 1e-13):
        raise WrongAnswer(f"the {method} method's distances differ from PyTorch's in f64")
    return [distances, indices]


def sample_of(count: int) -> list[int]:
    return sorted({(count - 1) * i // (CHECKED_QUERIES - 1) for i in range(CHECKED_QUERIES)})


def check(machine: Machine, case: Case, base: Tensor, queries: Tensor, answer: Any) -> None:
    sample, is_self = sample_of(len(queries)), case.m is None
    distances, indices = (machine.get(each[sample]) for each in answer)
    right = exact(machine, base, queries[sample], case.k + is_self, case.metric)
    for i, (right_distances, right_indices) in enumerate(
        zip(*map(machine.get, right), strict=True)
    ):
        others = right_indices != (sample[i] if is_self else -1)
        if (indices[i] != right_indices[others][: case.k]).any() or (
            distances[i] != right_distances[others][: case.k]
        ).any():
            raise WrongAnswer(f"query {sample[i]} differs from the reference")


def time_rival(machine: Machine, rival: Rival, queries: Tensor, ours: float) -> tuple[float, Any]:
    """Its time and indices. One that is far behind gets only the first queries: its time is then
    extended along the line through its last two trials."""
    patience = 0.01 if machine.is_gpu else 0.1
    count, earlier_count, earlier = min(len(queries), 32), 0, float("inf")
    if ours < patience / 10:
        count = min(len(queries), 1024)
    while True:
        seconds, indices = timed(machine, partial(rival, queries[:count]))
        rest = (seconds - earlier) / (count - earlier_count) * (len(queries) - count)
        if count == len(queries):
            return seconds, indices
        if seconds - earlier > max(patience, earlier) and seconds + rest > 4 * ours:
            return seconds + rest, indices
        count, earlier_count, earlier = min(len(queries), 6 * count), count, seconds


def rest(machine: Machine) -> None:
    """The last contender's threads spin for a while."""
    time.sleep(0 if machine.is_gpu else 0.1)


def rematch(
    machine: Machine,
    call: Callable[[], Any],
    ours: float,
    rivals: Mapping[str, Callable[[], Any]],
    times: dict[str, float],
) -> float:
    """A shared machine's speed drifts, so close rivals take further turns with us. Each side keeps
    its best: theirs in `times`, and ours is returned."""
    close = [name for name in rivals if times[name] < CLOSE_RATIO * ours]
    for _ in range(FURTHER_TURNS if close else 0):
        rest(machine)
        ours = min(ours, timed(machine, call)[0])
        for name in close:
            rest(machine)
            times[name] = min(times[name], timed(machine, rivals[name])[0])
    return ours


def judge(result: Result, speed_up: float, peak: int, allowed: int) -> Result:
    result.figures.append(size("peak memory", peak, f"of {allowed / MIB:.0f} allowed"))
    goal = f"at least {LEAST_RATIO}x, within the memory bound"
    return result.judge(goal, speed_up >= LEAST_RATIO and peak <= allowed)


def search(machine: Machine, case: Case) -> Result:
    points = generate(machine, case.data, case.n + (case.m or 0), case.d)
    base, asked = points[: case.n], None if case.m is None else points[case.n :]
    queries = base if asked is None else asked
    call = partial(kw.knn, base, asked, case.k, metric=case.metric, device=machine.name)
    rest(machine)
    used, _ = machine.memory()
    ours, answer = timed(machine, call)
    peak, how = machine.memory()[1] - used, machine.explain()
    check(machine, case, base, queries, answer)

    # A tie with our last neighbour counts as found. In a self-join, rivals find the point too.
    worst = keys(machine, base, queries, answer[1][:, -1:], case.metric)
    worst += 1e-14 * worst.abs()
    rivals = every_rival(machine, base, case.k + (asked is None), case.metric)
    times, notes, exact_names = {}, {}, []
    for name, rival in rivals.items():
        rest(machine)
        times[name], indices = time_rival(machine, rival, queries, ours)
        count = len(indices)
        found = keys(machine, base, queries, indices.reshape(count, -1), case.metric)
        missed = int((found > worst[:count]).sum())
        recall = f"{min(1 - missed / found.numel(), 0.999999):.6f}" if missed else "1"
        notes[name] = f"recall {recall}"
        notes[name] += f"; estimated from {count:,} queries" * (count < len(queries))
        exact_names += [] if missed else [name]
    exact_rivals = {name: partial(rivals[name], queries) for name in exact_names}
    ours = rematch(machine, call, ours, exact_rivals, times)

    result = Result([duration("Kernweld", ours, how)])
    result.figures += [duration(name, times[name], notes[name]) for name in rivals]
    speed_up = min((times[name] for name in exact_names), default=float("inf")) / ours
    note = f"at recall 1; {min(times.values()) / ours:.2f}x at any recall"
    result.figures.append(ratio("speed-up", speed_up, note))
    return judge(result, speed_up, peak, points.nbytes + 256 * MIB)


def kmeans_rivals(machine: Machine, x: Tensor, start: Tensor) -> dict[str, Callable[[], Any]]:
    """Each runs Lloyd's iterations, and then labels the points."""

    def with_torch(name: str) -> Any:
        torch, centers = machine.torch, start
        for _ in range(ITERATIONS):
            labels = every_rival(machine, centers, 1, "euclidean")[name](x)[:, 0]
            sizes = torch.bincount(labels, minlength=len(start)).clamp(min=1)
            centers = torch.zeros_like(start).index_add_(0, labels, x) / sizes[:, None]
        return every_rival(machine, centers, 1, "euclidean")[name](x)

    def with_scikit_learn(kind: Any) -> Any:
        return kind(len(start), init=start, n_init=1, max_iter=ITERATIONS, tol=0).fit(x).labels_

    def with_faiss() -> Any:
        machine.faiss.cvar.distance_compute_blas_threshold = 0
        sizes = {"min_points_per_centroid": 1, "max_points_per_centroid": len(x)}
        model = machine.faiss.Kmeans(x.shape[1], len(start), niter=ITERATIONS, **sizes)
        model.train(x, init_centroids=start)
        return model.assign(x)[1]

    if machine.is_gpu:
        return {name: partial(with_torch, name) for name in ("PyTorch f32", "PyTorch TF32")}
    kind = importlib.import_module("sklearn.cluster").KMeans
    return {"scikit-learn": partial(with_scikit_learn, kind), "FAISS": with_faiss}


def kmeans(machine: Machine, data: str, n: int, d: int, k: int) -> Result:
    x = generate(machine, data, n, d)
    call = partial(kw.kmeans, x, k, tol=0, device=machine.name)
    iterate = partial(call, init=x[:k], max_iter=ITERATIONS)
    rest(machine)
    used, _ = machine.memory()
    ours, found = timed(machine, iterate)
    how = machine.explain()
    seeding, seeded = timed(machine, partial(call, max_iter=0))
    peak = machine.memory()[1] - used
    sample = sample_of(n)
    for each in (found, seeded):
        right = exact(machine, each.centers, x[sample], 1, "euclidean")[1][:, 0]
        if (machine.get(each.labels[sample]) != machine.get(right)).any():
            raise WrongAnswer("the labels differ from the reference")

    rivals, times = kmeans_rivals(machine, x, x[:k]), {}
    for name, rival in rivals.items():
        rest(machine)
        times[name] = timed(machine, rival)[0]
    ours = rematch(machine, iterate, ours, rivals, times)

    result = Result([duration("Kernweld", ours, how), duration("its k-means++ start", seeding)])
    result.figures += [duration(name, seconds) for name, seconds in times.items()]
    speed_up = min(times.values()) / ours
    result.figures.append(ratio("speed-up", speed_up))
    return judge(result, speed_up, peak, x.nbytes + 256 * MIB)


def cases(scale: int) -> Iterator[tuple[str, Case]]:
    """A group and a case. A GPU's `scale` makes the long sides ten times longer."""
    n = 100_000 * scale
    for m in (1, 3, 10, 33, 100, 1_000, 10_000):
        yield "queries", Case(m, n, 100)
    for m in (1, 10, 100, 1_000, 100_000):
        yield "cloud", Case(m, 10 * n, 3)
    for points in (1, 10, 100, 1_000, 10_007, 10 * n):
        yield "points", Case(1_000, points, 32, min(points, 10))
    for points, d, k in [(1, 3, 1), (10, 3, 1), (100, 2, 5), (17, 100, 3), (1_000, 16, 10)]:
        yield "tall", Case(n, points, d, k)
    for m, points, d in [(1, 10, 3), (1, 1_000, 10), (10, 100, 10), (1, 10_000, 100)]:
        yield "tiny", Case(m, points, d, 5)
    yield "tiny", Case(100, 1_000, 100, 5)
    for d in (1, 2, 5, 7, 10, 13, 17, 33):
        yield "columns", Case(1_000, n, d)
    for m, d in [(1_000, 1_000), (1_000, 4_099), (1, 10_000), (100, 10_000)]:
        yield "columns", Case(m, 100 * n // d, d)
    for k in (1, 33, 100, 1_000, 10_000):
        yield "k", Case(300, n, 64, k)
    for m, points, d, k in [(1, n, 64, 1_000), (1_000, n, 3, 1_000), (1_000, 1_000, 100, 1_000)]:
        yield "k", Case(m, points, d, k)
    for data in ("blobs", "tight", "far"):
        for m, d in [(10_000, 3), (10_000, 10), (3_000, 32), (1_000, 128)]:
            yield data, Case(m, n, d, 10, data)
    for metric in ("cosine", "dot"):
        for m, d, k in [(1, 384, 10), (10, 768, 10), (100, 1_536, 10), (1_000, 384, 100)]:
            yield metric, Case(m, 384 * n // d, d, k, "unit", metric)
    yield "self", Case(None, 2_000_000, 3)
    yield "self", Case(None, 1_000_000, 2, 1, "blobs")
    yield "self", Case(None, 1_000_000, 6, 10, "tight")
    yield "self", Case(None, n, 16)
    yield "self", Case(None, n // 2, 128, 15, "unit", "cosine")


def rows(machine: Machine) -> Iterator[Row]:
    scale = 10 if machine.is_gpu else 1
    for group, case in cases(scale):
        name = f"sweep-{group}-{case.m or case.n}x{case.n}x{case.d}-k{case.k}"
        yield row(name, str(case), search, machine, case)
    for data, n, d, k in [
        ("gaussian", 1_000, 10, 10),
        ("gaussian", 1_000_000, 1, 10),
        ("blobs", 1_000_000, 3, 100),
        ("gaussian", 100_000 * scale, 100, 2),
        ("gaussian", 100_000 * scale, 4, 500),
        ("gaussian", 100_000 * scale, 32, 256),
        ("gaussian", 100_000 * scale, 128, 64),
        ("gaussian", 10_000 * scale, 1_536, 100),
        ("tight", 100_000 * scale, 33, 1_000),
        ("unit", 10_000 * scale, 1_000, 100),
        ("gaussian", 100_000 * min(scale, 2), 2, 50_000),
        ("unit", 100_000 * min(scale, 2), 64, 50_000),
    ]:
        description = f"{n:,} x {d}, k={k:,}, {data}, {ITERATIONS} iterations from given centres"
        yield row(f"sweep-kmeans-{n}x{d}-k{k}", description, kmeans, machine, data, n, d, k)
