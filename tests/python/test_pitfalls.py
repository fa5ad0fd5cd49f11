"""Small inputs on which searches commonly go wrong. Distances are squared unless stated."""

import numpy as np
import pytest

import kernweld as kw

INF = np.inf


def matrix(values, dtype=np.float32):
    """A list of numbers is a list of one-column points."""
    array = np.array(values, dtype)
    return array[:, None] if array.ndim == 1 else array


def search(base, queries, k, device, metric="sqeuclidean"):
    distances, indices = kw.knn(base, queries, k, metric=metric, device=device)
    return indices.tolist(), distances.tolist()


@pytest.mark.parametrize(
    ("base", "query", "indices", "distances"),
    [
        pytest.param([4097], 4097.25, [0], [0.0625], id="negative square"),
        pytest.param([1 - 2**-11, 1 + 2**-12], 1, [1], [2**-24], id="coarsened input"),
        pytest.param([np.nan, 5, 2], 0, [2, 1, -1], [4, 25, INF], id="NaN"),
        pytest.param([1, 4], 0, [0, 1, -1, -1], [1, 16, INF, INF], id="k above n"),
        pytest.param([], 0, [-1, -1], [INF, INF], id="no base"),
        pytest.param(
            [(1, 0), (0, 1), (-1, 0), (0, -1), (0, 0)], (0, 0), [4, 0, 1], [0, 1, 1], id="ties"
        ),
    ],
)
def test_one_query(device, base, query, indices, distances):
    assert search(matrix(base), matrix([query]), len(indices), device) == ([indices], [distances])


@pytest.mark.parametrize(("offset", "dtype"), [(2**16, np.float32), (2**30, np.float64)])
@pytest.mark.parametrize("copies", [1, 32, 200_000])
def test_shared_offset(device, offset, dtype, copies):
    base = matrix([offset + 3, offset + 2, offset + 1], dtype)
    found = search(base, matrix([offset] * copies, dtype), 3, device)
    assert found == ([[2, 1, 0]] * copies, [[1, 4, 9]] * copies)


def test_cosine_stays_in_range(device):
    base = matrix([(0, 0, 0), (1, 1, 1)])
    indices, distances = search(base, matrix([(3, 3, 3), (0, 0, 0)]), 2, device, "cosine")
    assert indices == [[1, 0], [0, 1]]
    assert 0 <= distances[0][0] <= 1e-15
    assert [distances[0][1], *distances[1]] == [1, 1, 1]


def test_self_search_with_duplicates(device):
    assert search(matrix([6, 6, 9]), None, 1, device) == ([[1], [0], [0]], [[0], [0], [9]])


def test_column_major(device):
    base = np.asfortranarray(matrix([(0, 10), (1, 11), (2, 12)]))
    assert search(base, matrix([(2, 12)]), 1, device) == ([[2]], [[0]])


def test_read_only_mapping(device, tmp_path):
    path, stored = tmp_path / "points", matrix([(1, 2), (4, 6)]).tobytes()
    path.write_bytes(stored)
    base = np.memmap(path, np.float32, "r", shape=(2, 2))
    assert search(base, None, 1, device, "manhattan") == ([[1], [0]], [[7], [7]])
    assert path.read_bytes() == stored
