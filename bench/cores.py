"""All of a large CPU's cores at once, against scikit-learn and PyTorch."""

from collections.abc import Iterator
from functools import partial

import kernweld as kw

from .harness import Result, Row, Skipped, best_times, duration, ratio, row
from .knn import K, fashion, recall
from .machine import Machine
from .products import Product, check_sums, in_turns

THREADS = 16


def need_cores(machine: Machine) -> None:
    if (threads := machine.torch.get_num_threads()) != THREADS:
        raise Skipped(f"it is for {THREADS} threads, and PyTorch has {threads}")


def search(machine: Machine) -> Result:
    from sklearn.neighbors import NearestNeighbors

    need_cores(machine)
    problem = fashion(10_000, "euclidean")
    ours = problem.searcher(machine)
    right = problem.check(machine, ours())
    rival, found = NearestNeighbors(n_neighbors=K, algorithm="brute"), []
    # Not in turns: the rival's threads spin for a while after each call.
    (seconds,) = best_times(ours, budget=1)
    (theirs,) = best_times(
        lambda: found.append(rival.fit(problem.base).kneighbors(problem.queries)[1]), budget=2
    )
    figures = [duration("Kernweld", seconds, "exact")]
    figures.append(duration("scikit-learn", theirs, f"recall {recall(found[0], right):.4f}"))
    figures.append(ratio("speed-up", theirs / seconds))
    return Result(figures).judge("at least 10x", theirs >= 10 * seconds)


def product(machine: Machine, side: int) -> Result:
    need_cores(machine)
    torch, work = machine.torch, Product(machine, "f32", side, side, side)
    a, b, c = map(torch.from_numpy, (work.a, work.b, work.c))
    figures, times = [], []
    for threads in (1, THREADS):
        ours = partial(kw.gemm, work.a, work.b, out=work.c, device=machine.name, threads=threads)
        work.c[...] = 0
        check_sums(ours()[:: side // 8 - 1], work.a[:: side // 8 - 1], work.b)
        torch.set_num_threads(threads)
        times.append(in_turns(machine, 1, ours, partial(torch.matmul, a, b, out=c), budget=1.5))
        for name, seconds in zip(("Kernweld", "PyTorch"), times[-1], strict=True):
            figures.append(duration(f"{name}, {threads}", seconds, work.rate(seconds)))
    (ours_alone, theirs_alone), (ours_together, theirs_together) = times
    speed = theirs_together / ours_together
    gains = ours_alone / ours_together, theirs_alone / theirs_together
    figures.append(ratio("speed-up", speed, f"on {THREADS} threads"))
    figures.append(ratio("gain from threads", gains[0], f"PyTorch's is {gains[1]:.2f}x"))
    goal = "at least 0.85x, and 0.8 of PyTorch's gain"
    return Result(figures).judge(goal, speed >= 0.85 and gains[0] >= 0.8 * gains[1])


def rows(machine: Machine) -> Iterator[Row]:
    if machine.is_gpu:
        return
    yield row("cores-knn", f"Fashion, k={K}, on {THREADS} threads", search, machine)
    for side in (2048, 4096):
        description = f"{side}^3 in f32, on 1 and {THREADS} threads"
        yield row(f"cores-gemm-{side}", description, product, machine, side)
