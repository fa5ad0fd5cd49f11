"""Other libraries' exact searches. Each call is whole, from the points to the indices."""

from collections.abc import Callable
from functools import partial
from typing import Any

from .data import Matrix
from .harness import best_times
from .machine import Machine

Search = Callable[[], Any]


def rivals(machine: Machine, base: Any, queries: Any, k: int, metric: str) -> dict[str, Search]:
    if machine.is_gpu:
        return {
            name: partial(_torch_search, machine.torch, base, queries, k, precision)
            for name, precision in [("PyTorch f32", "highest"), ("PyTorch TF32", "high")]
        }
    # In few dimensions a tree is far ahead of any scan.
    if base.shape[1] <= 3:
        return {"SciPy cKDTree": partial(_tree_search, base, queries, k)}
    return _faster_faiss(machine.faiss, base, queries, k, metric)


def _faster_faiss(
    faiss: Any, base: Matrix, queries: Matrix, k: int, metric: str
) -> dict[str, Search]:
    """FAISS with or without BLAS, whichever is faster on a part of the base."""

    def search(points: Matrix, blas_threshold: int) -> Any:
        faiss.cvar.distance_compute_blas_threshold = blas_threshold
        code = {"euclidean": faiss.METRIC_L2, "manhattan": faiss.METRIC_L1}[metric]
        return faiss.knn(queries, points, k, metric=code)[1]

    if metric == "manhattan":  # it has no BLAS path
        return {"FAISS": partial(search, base, 0)}
    settings = {"FAISS with BLAS": 0, "FAISS without BLAS": 2**31 - 1}
    trials = (partial(search, base[: len(base) // 10], each) for each in settings.values())
    _, name = min(zip(best_times(*trials, budget=0), settings, strict=True))
    return {name: partial(search, base, settings[name])}


def _tree_search(base: Matrix, queries: Matrix, k: int) -> Any:
    from scipy.spatial import cKDTree

    # For one search, the quicker build gains more than the better tree would.
    tree = cKDTree(base, balanced_tree=False, compact_nodes=False)
    return tree.query(queries, k, workers=-1)[1]


def _torch_search(torch: Any, base: Any, queries: Any, k: int, precision: str) -> Any:
    """Ranks by |x|^2 - 2 q.x, in chunks of 2^30 pairs."""
    torch.set_float32_matmul_precision(precision)
    norms = base.square().sum(1)
    indices = torch.cat(
        [
            torch.addmm(norms, chunk, base.T, alpha=-2).topk(k, largest=False).indices
            for chunk in queries.split((1 << 30) // len(base))
        ]
    )
    torch.set_float32_matmul_precision("highest")  # as later rows expect
    torch.cuda.synchronize()
    return indices
