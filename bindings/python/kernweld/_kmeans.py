"""k-means."""

from dataclasses import dataclass

from ._call import F64, I32, I64, POINT_DTYPES, Call, calling, context_for
from ._context import Communicator
from ._errors import Error, choice, integer, real
from ._homes import Array, home_of
from ._inputs import Input, optional
from ._library import METHODS, METRICS, SEEDINGS, Handle, KMeansOptions, Method, lib
from ._ranks import collective

_METRICS = {name: METRICS[name] for name in ("euclidean", "sqeuclidean", "cosine")}
_TYPICAL_ITERATIONS = 25


@dataclass(frozen=True, eq=False)
class Clustering:
    """What `kmeans` finds. For a batch, all four are arrays with its leading axis."""

    __module__ = "kernweld"

    centers: Array
    """(k, d), float64; unit vectors under the cosine metric."""
    labels: Array
    """(n,), int64: the nearest of those centres, with ties going to the lower index."""
    inertia: float | Array
    """The weighted sum of squared distances to them, or of cosine distances."""
    iterations: int | Array


@collective
def kmeans(
    x: Array,
    k: int,
    *,
    init: Array | str = "k-means++",
    max_iter: int = 300,
    tol: float = 1e-4,
    seed: int = 0,
    metric: str = "euclidean",
    weights: Array | None = None,
    method: Method = "auto",
    device: str = "auto",
    threads: int | None = None,
    memory_limit: int | None = None,
    comm: Communicator | None = None,
) -> Clustering:
    """Divides the points `x`, (n, d), into k clusters by Lloyd's iterations.

    With `x` of (b, n, d) it solves b problems, and `init` and `weights` have that axis too. Results
    have the same bits on every device and thread count.

    init: "k-means++" (greedy), "random" (k different rows), or centres to start from, (k, d).
    max_iter: 0 only labels the points by the start.
    tol: stop once the centres' squared moves add up to no more than this times the mean variance of
        the columns.
    metric: "euclidean", "sqeuclidean" or "cosine".
    weights: one for each point, at least 0.
    method, device, threads, memory_limit: as for `knn`.
    comm: an mpi4py communicator. Each rank gives its own points and weights, and gets their labels.
    """
    k = integer("k", k)
    options = KMeansOptions(
        metric=choice("metric", metric, _METRICS),
        method=choice("method", method, METHODS),
        max_iterations=integer("max_iter", max_iter),
        tolerance=real("tol", tol),
        seeding=choice("init", init, SEEDINGS) if isinstance(init, str) else None,
        seed=integer("seed", seed, signed=False),
    )
    given = Input("x", x)
    start = None if isinstance(init, str) else Input("init", init)
    pulls = optional("weights", weights)
    context = context_for(
        device, threads, method, given, start, pulls, memory_limit=memory_limit, comm=comm,
        work=given.size * max(integer("k", k), 0) * _TYPICAL_ITERATIONS,
    )  # fmt: skip
    with calling(context) as call:
        points, (*batch, n, d) = _points(call, given)
        if start:
            options.start = call.input(start, POINT_DTYPES).handle
        if pulls:
            options.weights = call.input(pulls, (*POINT_DTYPES, I32, I64)).handle
        totals_home = given.home if batch else home_of("the totals", 0)
        most = n if comm is None else k  # the library refuses a k outside 1 to the count of points
        outputs = [
            call.output(given.home, (*batch, max(0, min(k, most)), d), F64),
            call.output(given.home, (*batch, n), I64),
            call.output(totals_home, tuple(batch), F64),
            call.output(totals_home, tuple(batch), I64),
        ]
        (centers, labels, inertia, iterations), handles = zip(*outputs, strict=True)
        call.run(lib.kw_kmeans, context.handle, points, k, options, *handles)
    if not batch:
        inertia, iterations = inertia.item(), iterations.item()
    return Clustering(centers, labels, inertia, iterations)


def _points(call: Call, given: Input) -> tuple[Handle, tuple[int, ...]]:
    points = call.input(given, POINT_DTYPES)
    shape = points.memory.shape
    if len(shape) not in (2, 3):
        hint = "; use x[:, None] for one column" * (len(shape) == 1)
        raise Error(f"x has shape {shape}, but must be (points, columns), or a batch of them{hint}")
    return points.handle, shape
