"""Searches so small that to describe their arrays to the library takes longer than the work.

The descriptions of the latest few are kept. Each has arrays of its own for the queries and the
results, and reads whatever base lies at its address when it is called.
"""

import os
import weakref
from ctypes import addressof, c_char
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._call import F64, I64, POINT_DTYPES, Call, context_for
from ._context import Context
from ._library import METRICS, IndexOptions, lib
from ._memory import Memory

Matrix = NDArray[Any]

_MOST_WORK = 1 << 24  # column steps: too few for Ctrl-C or a progress bar to matter
_MOST_VALUES = 1 << 15  # of the queries, and of each result
_MOST_KEPT = 8


class _Search:
    def __init__(
        self, context: Context, base: Matrix, queries: Matrix, k: int, metric: str
    ) -> None:
        self.context, self.queries = context, np.empty(queries.shape, queries.dtype)
        self.distances, self.indices = (np.empty((len(queries), k), kind) for kind in (F64, I64))
        arrays = [Memory.of(each) for each in (base, self.queries, self.distances, self.indices)]
        arrays[0].owner = None  # the caller holds it for as long as it is read
        arrays[0].mapped = False  # another kind of memory may come to lie at its address
        call = Call(context)
        weakref.finalize(self, call.close).atexit = False
        points, asked, *results = (call.wrap(each, 0) for each in arrays)
        options = IndexOptions(metric=METRICS[metric])
        self.arguments = context.handle, points, asked, k, options, None, *results


_kept: dict[tuple[object, ...], _Search] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_kept.clear)


def _describe(base: Matrix, queries: Matrix, k: int, metric: str, device: str) -> _Search | None:
    if not (
        base.ndim == queries.ndim == 2
        and base.dtype in POINT_DTYPES
        and queries.dtype in POINT_DTYPES
        and base.flags.aligned
        and metric in METRICS
        and 0 < len(queries) * k <= _MOST_VALUES
        and queries.size <= _MOST_VALUES
        and len(queries) * len(base) * (base.shape[1] + 8) <= _MOST_WORK
    ):
        return None
    context = context_for(device, None, "auto", work=base.size * len(queries))
    return _Search(context, base, queries, k, metric) if context.name.startswith("cpu") else None


def search(
    base: Matrix, queries: Matrix, k: int, metric: str, device: str
) -> tuple[Matrix, Matrix] | None:
    """`knn` with its other options left alone, or None if the search is not small."""
    try:  # three times as quick, for a base that is dense and writable
        address = addressof(c_char.from_buffer(base))  # type: ignore[arg-type, unused-ignore]
    except (TypeError, ValueError):
        address = base.ctypes.data
    key = (
        address, base.shape, base.strides, base.dtype, queries.shape, queries.dtype,
        k, metric, device,
    )  # fmt: skip
    # It is out of the table while in use, and stays out if it fails.
    described = _kept.pop(key, None) or _describe(base, queries, k, metric, device)
    if described is None:
        return None
    context = described.context
    described.queries[...] = queries
    with context.lock:
        if context.unfinished:
            return None
        try:
            if status := lib.kw_knn(*described.arguments):
                context.check(status)
        finally:
            if status := lib.kw_context_wait(context.handle):
                context.check(status)
    results = described.distances.copy(), described.indices.copy()
    _kept[key] = described
    if len(_kept) > _MOST_KEPT:
        _kept.pop(list(_kept)[0], None)  # noqa: RUF015 (an iterator would race with other threads)
    return results
