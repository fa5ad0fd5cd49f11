"""Other libraries' exact searches. Each call is whole, from the points to the indices."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .data import Matrix
from .harness import best_times
from .machine import Machine

Search = Callable[[], Any]
Rival = Callable[[Any], Any]  # takes the queries

_BLAS_THRESHOLDS = {"FAISS with BLAS": 0, "FAISS without BLAS": 2**31 - 1}


def rivals(machine: Machine, base: Any, queries: Any, k: int, metric: str) -> dict[str, Search]:
    """Those that lead on the headline workloads."""
    if machine.is_gpu:
        searches = every_rival(machine, base, k, metric)
        return {name: partial(searches[name], queries) for name in ("PyTorch f32", "PyTorch TF32")}
    # In few dimensions a tree is far ahead of any scan.
    if base.shape[1] <= 3:
        return {"SciPy cKDTree": partial(_tree_search, base, k, queries)}
    return _faster_faiss(machine.faiss, base, queries, k, metric)


def every_rival(machine: Machine, base: Any, k: int, metric: str) -> dict[str, Rival]:
    """Cosine and dot are for unit vectors, which the product and the distance rank alike."""
    torch = machine.torch
    if machine.is_gpu:
        return {
            f"PyTorch {name}": partial(_torch_search, torch, name, base, k, metric)
            for name in ("f32", "TF32", "f64")
        }
    from sklearn.neighbors import NearestNeighbors

    scikit = NearestNeighbors(n_neighbors=k, algorithm="brute")
    return {
        **{
            name: partial(_faiss_search, machine.faiss, threshold, base, k, metric)
            for name, threshold in _BLAS_THRESHOLDS.items()
        },
        "SciPy cKDTree": partial(_tree_search, base, k),
        "scikit-learn": lambda queries: scikit.fit(base).kneighbors(queries, return_distance=False),
        "NumPy": partial(_numpy_search, base, k, metric),
        "PyTorch": partial(_torch_search, torch, "f32", base, k, metric),
    }


def _faster_faiss(
    faiss: Any, base: Matrix, queries: Matrix, k: int, metric: str
) -> dict[str, Search]:
    """FAISS with or without BLAS, whichever is faster on a part of the base."""

    def search(points: Matrix, threshold: int) -> Search:
        return partial(_faiss_search, faiss, threshold, points, k, metric, queries)

    if metric == "manhattan":  # it has no BLAS path
        return {"FAISS": search(base, 0)}
    trials = (search(base[: len(base) // 10], each) for each in _BLAS_THRESHOLDS.values())
    _, name = min(zip(best_times(*trials, budget=0), _BLAS_THRESHOLDS, strict=True))
    return {name: search(base, _BLAS_THRESHOLDS[name])}


def _faiss_search(
    faiss: Any, blas_threshold: int, base: Matrix, k: int, metric: str, queries: Matrix
) -> Any:
    codes = {"euclidean": faiss.METRIC_L2, "manhattan": faiss.METRIC_L1}
    usual = faiss.cvar.distance_compute_blas_threshold  # which its k-means needs back
    faiss.cvar.distance_compute_blas_threshold = blas_threshold
    indices = faiss.knn(queries, base, k, metric=codes.get(metric, faiss.METRIC_INNER_PRODUCT))[1]
    faiss.cvar.distance_compute_blas_threshold = usual
    return indices


def _tree_search(base: Matrix, k: int, queries: Matrix) -> Any:
    from scipy.spatial import cKDTree

    # For one search, the quicker build gains more than the better tree would.
    tree = cKDTree(base, balanced_tree=False, compact_nodes=False)
    return tree.query(queries, k, workers=-1 if len(queries) >= 500 else 1)[1]


def _numpy_search(base: Matrix, k: int, metric: str, queries: Matrix) -> Any:
    """Ranks by |x|^2 / 2 - q.x, in chunks of 2^24 pairs."""
    halves = np.einsum("ij,ij->i", base, base) / 2 if metric == "euclidean" else 0
    step, found = max((1 << 24) // len(base), 1), []
    for first in range(0, len(queries), step):
        keys = halves - queries[first : first + step] @ base.T
        if k == 1:
            found.append(keys.argmin(1)[:, None])
            continue
        best = keys.argpartition(k - 1)[:, :k]
        found.append(np.take_along_axis(best, np.take_along_axis(keys, best, 1).argsort(), 1))
    return np.concatenate(found)


def _torch_search(torch: Any, precision: str, base: Any, k: int, metric: str, queries: Any) -> Any:
    """Ranks by |x|^2 - 2 q.x, in chunks of 2^30 pairs on a GPU and 2^24 on a CPU."""
    dtype = torch.float64 if precision == "f64" else torch.float32
    base, queries = torch.as_tensor(base, dtype=dtype), torch.as_tensor(queries, dtype=dtype)
    norms = torch.linalg.vector_norm(base, dim=1).square_() if metric == "euclidean" else None

    def nearest(chunk: Any) -> Any:
        if norms is None:
            return (chunk @ base.T).topk(k).indices
        keys = torch.addmm(norms, chunk, base.T, alpha=-2)
        return keys.argmin(1, keepdim=True) if k == 1 else keys.topk(k, largest=False).indices

    torch.set_float32_matmul_precision("high" if precision == "TF32" else "highest")
    step = max((1 << (30 if base.is_cuda else 24)) // len(base), 1)
    indices = torch.cat([nearest(chunk) for chunk in queries.split(step)])
    torch.set_float32_matmul_precision("highest")  # as later rows expect
    if base.is_cuda:
        torch.cuda.synchronize()
    return indices
