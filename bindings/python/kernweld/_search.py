"""Exact nearest neighbours."""

import math
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _small
from ._call import F64, I64, POINT_DTYPES, U8, Call, Wrapped, calling, context_for
from ._context import Communicator
from ._errors import Error, choice, integer, real
from ._formula import parse
from ._homes import Array, Home, home_of
from ._inputs import Input, optional
from ._library import METHODS, METRICS, Handle, IndexOptions, Method, SearchOptions, lib
from ._memory import DType
from ._ranks import collective

_TYPICAL_QUERIES = 4096  # of an index, in its life
_BRIEF_STEPS = 1 << 32  # on a GPU: milliseconds, or tenths of a second if its f64 is slow


@collective
def knn(
    base: Array,
    queries: Array | None,
    k: int,
    *,
    metric: str = "euclidean",
    max_distance: float | None = None,
    mask: Array | None = None,
    method: Method = "auto",
    device: str = "auto",
    threads: int | None = None,
    memory_limit: int | None = None,
    comm: Communicator | None = None,
) -> tuple[Array, Array]:
    """Finds the k points of `base`, (n, d), that are nearest to each of `queries`, (m, d).

    Returns distances (float64) and indices (int64), both (m, k), best first, with ties going to the
    lower index. A missing neighbour is index -1 at the worst infinity. `queries=None` searches the
    base against itself, leaving out each point's own index.

    metric: "euclidean", "sqeuclidean", "manhattan", "chebyshev", "cosine" (1 - cos), or "dot" (the
        product itself, largest first); or a formula in the query x and the base point y.
    max_distance: leave out neighbours worse than this, in the metric's units.
    mask: a bool or uint8 for each base point; those at 0 are left out.
    method: every method gives the same answer; "plain" and "reference" are slower, for checking.
    device: a name from `devices()`. "auto" is the GPU that holds the inputs, else the best present.
    threads: by default, as many as the process may use.
    memory_limit: in bytes. Larger inputs, such as a np.memmap, are taken in blocks.
    comm: an mpi4py communicator. Each rank gives its own rows of `base` and `mask`, and the same
        queries; indices count through the ranks' rows in order.
    """
    if (
        type(base) is type(queries) is np.ndarray
        and (type(k), type(metric), type(device), method) == (int, str, str, "auto")
        and max_distance is mask is threads is memory_limit is comm is None
        and (found := _small.search(base, queries, k, metric, device))
    ):
        return found
    k = integer("k", k)
    index_options = _index_options(metric, method)
    base_input = Input("base", base)
    query_input, mask_input = optional("queries", queries), optional("mask", mask)
    context = context_for(
        device,
        threads,
        method,
        base_input,
        query_input,
        mask_input,
        memory_limit=memory_limit,
        comm=comm,
        work=base_input.size * math.prod((query_input or base_input).extents[:1]),
        needs_f64=metric not in METRICS,
    )
    with calling(context) as call:
        points = _points(call, base_input)
        asked, rows, home = _queries(call, query_input, points.memory.shape[0], base_input.home)
        options = _search_options(call, mask_input, max_distance=max_distance)
        results, outputs = _neighbours(call, home, rows, k)
        arguments = points.handle, asked, k, index_options, options, *outputs
        brief = _is_brief(metric, points.memory.shape, base_input.home, rows, home, k)
        call.run(lib.kw_knn, context.handle, *arguments, brief=brief)
    return results


class Index:
    """A base, (n, d), prepared for many searches. The options are those of `knn`.

    The index holds a copy of the base. With `borrow=True` it uses the base's own memory, which it
    keeps alive, and which must not change. A pickle holds the points, and builds a new index.
    """

    __module__ = "kernweld"

    @collective
    def __init__(
        self,
        base: Array,
        *,
        metric: str = "euclidean",
        borrow: bool = False,
        method: Method = "auto",
        device: str = "auto",
        threads: int | None = None,
        memory_limit: int | None = None,
        comm: Communicator | None = None,
    ) -> None:
        options = _index_options(metric, method, borrow=borrow)
        base_input = Input("base", base)
        self._home = base_input.home
        self._options: dict[str, Any] = {
            "metric": metric, "method": method, "device": device, "threads": threads,
            "memory_limit": memory_limit,
        }  # fmt: skip
        self._context = context_for(
            device, threads, method, base_input, memory_limit=memory_limit, comm=comm,
            work=base_input.size * _TYPICAL_QUERIES, needs_f64=metric not in METRICS,
        )  # fmt: skip
        self._handle = handle = Handle()
        with calling(self._context) as call:
            points = _points(call, base_input)
            self._dtype, self._columns = points.memory.dtype, points.memory.shape[1]
            self._borrowed = points.memory if borrow else None
            try:
                call.run(lib.kw_index_create, self._context.handle, points.handle, options, handle)
            finally:
                finalizer = weakref.finalize(handle, lib.kw_index_destroy, handle.value)
                finalizer.atexit = False  # a daemon thread may still be searching

    def __len__(self) -> int:
        return int(lib.kw_index_count(self._handle))

    def __repr__(self) -> str:
        return f"<kernweld.Index of {len(self)} {self._dtype} points on {self._context.name}>"

    def __getstate__(self) -> dict[str, Any]:
        if self._context.is_shared:
            raise TypeError("an index that ranks share cannot be copied or pickled")
        with calling(self._context) as call:
            call.keep(self)
            base, handle = call.output(home_of("base", 0), (len(self), self._columns), self._dtype)
            call.run(lib.kw_index_read, self._handle, 0, handle)
        return {"base": base, **self._options}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Index.__init__(self, **state)

    def add(self, points: Array) -> None:
        """Appends a copy of `points`, numbered on from `len(self)`. They take the base's type."""
        with calling(self._context) as call:
            call.keep(self)
            added = _points(call, Input("points", points), [self._dtype])
            call.run_waiting(lib.kw_index_add, self._handle, added.handle)

    @collective
    def search(
        self,
        queries: Array | None,
        k: int,
        *,
        max_distance: float | None = None,
        mask: Array | None = None,
    ) -> tuple[Array, Array]:
        """Finds the k nearest points to each query, as `knn` does."""
        k = integer("k", k)
        with calling(self._context) as call:
            call.keep(self)
            shape = len(self), self._columns
            asked, rows, home = _queries(call, optional("queries", queries), shape[0], self._home)
            options = _search_options(call, optional("mask", mask), max_distance=max_distance)
            results, outputs = _neighbours(call, home, rows, k)
            brief = _is_brief(self._options["metric"], shape, self._home, rows, home, k)
            call.run(lib.kw_index_search, self._handle, asked, k, options, *outputs, brief=brief)
        return results

    def radius(
        self,
        queries: Array | None,
        r: float,
        *,
        limit: int | None = None,
        mask: Array | None = None,
        pairs_once: bool = False,
    ) -> tuple[Array, Array, Array]:
        """Finds every point within `r` of each query, inclusive, in the metric's units.

        Returns offsets, distances and indices: query i owns entries `offsets[i]:offsets[i + 1]` of
        the other two, best first. For "dot", `r` is the least product.

        limit: more results than this, in all, is an error that gives their count.
        pairs_once: in a self-search (`queries=None`), list j under i only if j > i.
        """
        r = real("r", r)
        with calling(self._context) as call:
            call.keep(self)
            asked, _, home = _queries(call, optional("queries", queries), len(self), self._home)
            options = _search_options(call, optional("mask", mask), limit=limit, once=pairs_once)
            found = [call.new_array() for _ in range(3)]
            call.run_waiting(lib.kw_index_radius, self._handle, asked, r, options, *found)
            offsets, distances, indices = (call.take(home, array) for array in found)
        return offsets, distances, indices


def _points(call: Call, argument: Input, dtypes: Sequence[DType] = POINT_DTYPES) -> Wrapped:
    points = call.input(argument, dtypes)
    shape = points.memory.shape
    if len(shape) != 2:
        hint = "; use x[None, :] for one point, or x[:, None] for one column" * (len(shape) == 1)
        raise Error(f"{argument.name} has shape {shape}, but must be (points, columns){hint}")
    return points


def _queries(
    call: Call, queries: Input | None, base_rows: int, base_home: Home
) -> tuple[Handle | None, int, Home]:
    """The queries' handle, their number, and the home of the results."""
    if queries is None:
        return None, base_rows, base_home
    points = _points(call, queries)
    return points.handle, points.memory.shape[0], queries.home


def _neighbours(
    call: Call, home: Home, rows: int, k: int
) -> tuple[tuple[Array, Array], tuple[Handle, Handle]]:
    """New distances and indices, and their handles. The library refuses a k below 1."""
    distances, distances_handle = call.output(home, (rows, max(k, 0)), F64)
    indices, indices_handle = call.output(home, (rows, max(k, 0)), I64)
    return (distances, indices), (distances_handle, indices_handle)


def _is_brief(
    metric: str, base: tuple[int, ...], base_home: Home, queries: int, query_home: Home, k: int
) -> bool:
    """Only a GPU's own arrays are sure to be: others may have to come from a disk."""
    if metric not in METRICS or base_home.gpu is None or query_home.gpu is None:
        return False
    return queries * (base[0] + 8 * k) * (base[1] + 8) <= _BRIEF_STEPS


def _index_options(metric: str, method: str, *, borrow: bool = False) -> IndexOptions:
    options = IndexOptions(method=choice("method", method, METHODS), borrow=bool(borrow))
    # A lone name is no use as a formula, so it is a metric's, however it is spelled.
    if isinstance(metric, str) and not metric.isidentifier():
        options.formula = options.keeps_alive = parse(metric)
    else:
        options.metric = choice("metric", metric, METRICS)
    return options


def _search_options(
    call: Call,
    mask: Input | None,
    *,
    max_distance: float | None = None,
    limit: int | None = None,
    once: bool = False,
) -> SearchOptions:
    return SearchOptions(
        mask=None if mask is None else call.input(mask, [U8]).handle,
        max_distance=None if max_distance is None else real("max_distance", max_distance),
        limit=None if limit is None else integer("limit", limit),
        pairs_once=bool(once),
    )
