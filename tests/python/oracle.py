"""Searches by NumPy alone. On small integers every sum is exact, so the bits must match."""

import numpy as np
from numpy.testing import assert_array_equal

METRICS = ["euclidean", "sqeuclidean", "manhattan", "chebyshev", "cosine", "dot"]


def points(rng, rows, columns, dtype=np.float32):
    """Few values, so that ties are common."""
    low = 0 if np.dtype(dtype).kind == "u" else -6
    return rng.integers(low, low + 13, (rows, columns)).astype(dtype)


def distance_matrix(base, queries, metric):
    x, q = np.asarray(base, np.float64)[None], np.asarray(queries, np.float64)[:, None]
    if metric == "dot":
        return (q * x).sum(2)
    if metric == "cosine":
        lengths = np.sqrt((q * q).sum(2) * (x * x).sum(2))
        return np.clip(1 - (q * x).sum(2) / np.where(lengths == 0, 1, lengths), 0, 2)
    gaps = np.abs(q - x)
    if metric == "manhattan":
        return gaps.sum(2)
    if metric == "chebyshev":
        return gaps.max(2)
    squares = (gaps * gaps).sum(2)
    return np.sqrt(squares) if metric == "euclidean" else squares


def ranked(base, queries, metric, bound, mask, pairs_once=False):
    """For each query, the distances and indices of all its neighbours, best first."""
    sign = -1 if metric == "dot" else 1
    matrix = distance_matrix(base, base if queries is None else queries, metric)
    numbers = np.arange(len(base))
    for i, row in enumerate(matrix):
        allowed = np.ones(len(base), bool) if mask is None else np.asarray(mask) != 0
        if bound is not None:
            allowed &= sign * row <= sign * bound
        if queries is None:
            allowed &= numbers > i if pairs_once else numbers != i
        order = numbers[allowed][np.argsort(sign * row[allowed], kind="stable")]
        yield row[order], order


def knn(base, queries, k, metric="euclidean", max_distance=None, mask=None):
    rows = list(ranked(base, queries, metric, max_distance, mask))
    distances = np.full((len(rows), k), -np.inf if metric == "dot" else np.inf)
    indices = np.full((len(rows), k), -1, np.int64)
    for i, (row, order) in enumerate(rows):
        distances[i, : len(row)], indices[i, : len(row)] = row[:k], order[:k]
    return distances, indices


def radius(base, queries, r, metric="euclidean", mask=None, pairs_once=False):
    distances, indices = zip(*ranked(base, queries, metric, r, mask, pairs_once), strict=True)
    offsets = np.cumsum([0, *map(len, indices)])
    return offsets, np.concatenate(distances), np.concatenate(indices)


def assert_same(found, expected):
    """Values, shapes and types."""
    for ours, theirs in zip(found, expected, strict=True):
        assert type(ours) is np.ndarray
        assert_array_equal(ours, theirs, strict=True)
