"""k-means: its speed against rivals from one start, the quality of its own start, and memory."""

import importlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import kernweld as kw

from . import data
from .data import Matrix
from .harness import MIB, Figure, Result, Row, WrongAnswer, best_times, duration, ratio, row
from .knn import Generator
from .knn_memory import Meter, in_new_process, within
from .machine import Machine

ITERATIONS = 20
CHECKED_POINTS = 2_000


def check(machine: Machine, points: Matrix, found: kw.Clustering) -> None:
    """Holds a sample of the labels against the reference, and the inertia against NumPy."""
    centers, labels = machine.get(found.centers), machine.get(found.labels)
    sample = np.linspace(0, len(points) - 1, CHECKED_POINTS, dtype=int)
    wrong = labels[sample] != kw.knn(centers, points[sample], 1, method="reference")[1][:, 0]
    if wrong.any():
        raise WrongAnswer(f"the labels of {sample[wrong].tolist()} differ from the reference")
    blocks = zip(np.array_split(points, 256), np.array_split(labels, 256), strict=True)
    inertia = sum(np.square(block - centers[own]).sum() for block, own in blocks)
    if not abs(found.inertia - inertia) <= 1e-10 * inertia:
        raise WrongAnswer(f"the inertia is {found.inertia}, but NumPy finds {inertia}")


def cpu_rivals(machine: Machine, points: Matrix, start: Matrix) -> dict[str, Callable[[], float]]:
    """Each returns its inertia."""

    def with_scikit_learn(algorithm: str) -> float:
        model = importlib.import_module("sklearn.cluster").KMeans(
            len(start), init=start, n_init=1, max_iter=ITERATIONS, tol=0, algorithm=algorithm
        )
        return float(model.fit(points).inertia_)

    def with_faiss() -> float:
        model = machine.faiss.Kmeans(
            points.shape[1], len(start), niter=ITERATIONS, max_points_per_centroid=len(points)
        )
        model.train(points, init_centroids=start)
        return float(model.assign(points)[0].sum())

    return {
        "scikit-learn, Elkan": partial(with_scikit_learn, "elkan"),
        "scikit-learn, Lloyd": partial(with_scikit_learn, "lloyd"),
        "FAISS": with_faiss,
    }


def gpu_rivals(machine: Machine, points: Any, start: Any) -> dict[str, Callable[[], float]]:
    torch = machine.torch

    def nearest(centers: Any) -> Any:
        return torch.addmm(centers.square().sum(1), points, centers.T, alpha=-2).argmin(1)

    def with_torch() -> float:
        centers = start
        for _ in range(ITERATIONS):
            labels = nearest(centers)
            sizes = torch.bincount(labels, minlength=len(start)).clamp(min=1)
            centers = torch.zeros_like(start).index_add_(0, labels, points) / sizes[:, None]
        return float((points - centers[nearest(centers)]).square().sum())

    return {"PyTorch, f32": with_torch}


def against_rivals(machine: Machine, make: Callable[[], Matrix], k: int, goal: float) -> Result:
    """`goal` is the least speed-up on a CPU, and the most milliseconds an iteration on an H100."""
    points = make()
    chosen = np.random.default_rng(5).choice(len(points), k, replace=False)
    x, start = machine.put(points), machine.put(points[chosen])
    ours = partial(kw.kmeans, x, k, init=start, max_iter=ITERATIONS, tol=0, device=machine.name)
    found = ours()
    check(machine, points, found)
    if found.iterations != ITERATIONS:
        raise WrongAnswer(f"it stopped after {found.iterations} iterations")

    # Not in turns: the rivals' threads spin for a while after each call.
    (seconds,) = best_times(ours)
    result = Result([duration("Kernweld", seconds, f"exact; inertia {found.inertia:.6g}")])
    fastest = float("inf")
    for name, rival in (gpu_rivals if machine.is_gpu else cpu_rivals)(machine, x, start).items():
        inertias: list[float] = []
        (theirs,) = best_times(lambda: inertias.append(rival()), budget=1)  # noqa: B023
        result.figures.append(duration(name, theirs, f"inertia {inertias[0]:.6g}"))
        fastest = min(fastest, theirs)
    result.figures.append(ratio("speed-up", fastest / seconds))
    if not machine.is_gpu:
        return result.judge(f"at least {goal:g}x", fastest >= goal * seconds)
    each = seconds / ITERATIONS
    result.figures.append(duration("an iteration", each, "with its share of the whole call"))
    return result.judge(f"at most {goal:g} ms an iteration on an H100", each * 1e3 <= goal)


def quality(machine: Machine, k: int, iterations: int, goal: float) -> Result:
    points = np.rint(data.fashion("train") * 255).astype(np.uint8)
    ours = partial(kw.kmeans, machine.put(points), k, tol=0, device=machine.name)
    found = ours(max_iter=iterations)
    check(machine, points, found)
    whole, seeding = best_times(
        partial(ours, max_iter=iterations), partial(ours, max_iter=0), budget=1
    )
    figures = [duration("Kernweld", whole), duration("the start alone", seeding)]
    figures.append(Figure("inertia", f"{found.inertia:.4e}"))
    return Result(figures).judge(f"at most {goal:g}", found.inertia <= goal)


def memory(device: str, generator: Generator, n: int, d: int, k: int) -> Result:
    machine, points = Machine(device), generator(n, d)
    x = machine.put(points)
    meter = Meter(machine)
    found = kw.kmeans(x, k, max_iter=2, device=machine.name)
    figures = meter.peak(outputs=found.centers.nbytes + found.labels.nbytes)
    check(machine, points, found)
    return within(figures, points.nbytes + 256 * MIB, "a peak within the input's size plus 256 MiB")


def rows(machine: Machine) -> Iterator[Row]:
    given = f"{ITERATIONS} iterations from given centres"
    if machine.is_gpu:
        make = partial(data.gaussian, 1_000_000, 128)
        description = f"1,000,000 x 128, k=1024, {given}"
        yield row("kmeans-gaussian", description, against_rivals, machine, make, 1024, 0.75)
    else:
        make = partial(data.fashion, "train")
        description = f"60,000 x 784, k=1000, {given}"
        yield row("kmeans-fashion", description, against_rivals, machine, make, 1000, 5)
    description = "raw Fashion, k=979, 25 iterations from k-means++"
    yield row("kmeans-quality", description, quality, machine, 979, 25, 5.73e10)
    for name, generator, n, d, k in [
        ("f32", data.gaussian, 1_000_000, 128, 256),
        ("u8", data.random_bytes, 2_000_000, 128, 64),
        ("pixels", data.random_bytes, 8_000_000, 3, 16),
        ("large-k", data.gaussian, 200_000, 16, 100_000),
    ]:
        description = f"{n:,} x {d}, k={k:,}, 2 iterations from k-means++"
        arguments = (memory, machine.name, generator, n, d, k)
        yield row(f"memory-kmeans-{name}", description, in_new_process, *arguments)
