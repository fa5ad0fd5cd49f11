"""The estimators that search. All their methods come down to the two queries that are replaced."""

from collections.abc import Callable
from itertools import pairwise
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn import neighbors
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from .._search import Index
from ._engine import choose_engine, dense, metric_of, options_of, overriding, search_obstacle

_Metric: TypeAlias = str | Callable[..., float]


class _Searching(BaseEstimator):
    """Goes ahead of the original among a class's bases."""

    def _fit(self, X: Any, y: Any = None) -> Any:
        metric = metric_of(self.metric, self.p, self.metric_params)
        obstacle = search_obstacle(self, metric)
        if issparse(X):
            obstacle = "sparse data"
        elif isinstance(X, (BaseEstimator, neighbors.BallTree, neighbors.KDTree)):
            obstacle = f"a {type(X).__name__} as its data"
        engine = choose_engine(self, obstacle)
        with overriding(self, "algorithm", "brute" if engine == "kernweld" else self.algorithm):
            super()._fit(X, y)
        self.engine_, self._metric = engine, metric
        self._indexes: dict[tuple[object, ...], Index] = {}
        if engine == "kernweld":
            self._index()
        return self

    def _index(self) -> Index:
        """Made anew after unpickling, and if `device` or `threads` has been set since."""
        options = options_of(self)
        index = self._indexes.get(key := tuple(options.values()))
        if index is None:
            assert self._metric is not None
            self._indexes.clear()
            index = self._indexes[key] = Index(_points(self._fit_X), metric=self._metric, **options)
        return index

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        return state | {"_indexes": {}} if "_indexes" in state else state

    def _queries(self, X: ArrayLike | None) -> NDArray[Any] | None:
        if X is None:
            return None
        return _points(dense(validate_data(self, X, accept_sparse="csr", reset=False)))

    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> Any:
        """Distances and indices of each row's nearest points. Ties go to the lower index.

        Without `X`, of each fitted point's nearest others.
        """
        check_is_fitted(self)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        is_valid = isinstance(k, Integral) and 0 < int(k) <= self.n_samples_fit_ - (X is None)
        if self.engine_ == "sklearn" or not is_valid:  # the original raises its usual error
            return super().kneighbors(X, n_neighbors, return_distance)
        distances, indices = self._index().search(self._queries(X), k)
        return (distances, indices) if return_distance else indices


def _points(x: NDArray[Any]) -> NDArray[Any]:
    """scikit-learn rounds what float64 cannot hold, where Kernweld would refuse it."""
    return x.astype(np.float64) if x.itemsize >= 8 and x.dtype != np.float64 else x


def _rows(offsets: NDArray[Any], entries: NDArray[Any]) -> NDArray[Any]:
    rows = np.empty(len(offsets) - 1, object)
    for row, (first, end) in enumerate(pairwise(offsets.tolist())):
        rows[row] = entries[first:end]
    return rows


class NearestNeighbors(_Searching, neighbors.NearestNeighbors):
    """`sklearn.neighbors.NearestNeighbors`, by an exact search on a CPU or a GPU."""

    __module__ = "kernweld.sklearn"

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: _Metric = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        device: str = "auto",
        threads: int | None = None,
    ) -> None:
        super().__init__(
            n_neighbors=n_neighbors, radius=radius, algorithm=algorithm, leaf_size=leaf_size,
            metric=metric, p=p, metric_params=metric_params, n_jobs=n_jobs,
        )  # fmt: skip
        self.device, self.threads = device, threads

    def radius_neighbors(
        self,
        X: ArrayLike | None = None,
        radius: ArrayLike | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Distances and indices of the points within `radius` of each row, always best first.

        `radius` is inclusive, and is one number or one for each row.
        """
        check_is_fitted(self)
        if self.engine_ == "sklearn" or (sort_results and not return_distance):
            return super().radius_neighbors(X, radius, return_distance, sort_results)
        radii = np.asarray(self.radius if radius is None else radius, np.float64)
        offsets, distances, indices = self._index().radius(self._queries(X), float(radii.max()))
        if radii.size > 1:
            kept = distances <= np.repeat(radii, np.diff(offsets))
            offsets = np.searchsorted(np.flatnonzero(kept), offsets)
            distances, indices = distances[kept], indices[kept]
        if return_distance:
            return _rows(offsets, distances), _rows(offsets, indices)
        return _rows(offsets, indices)


class KNeighborsClassifier(_Searching, neighbors.KNeighborsClassifier):
    """`sklearn.neighbors.KNeighborsClassifier`, by an exact search on a CPU or a GPU."""

    __module__ = "kernweld.sklearn"

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str | Callable[..., Any] | None = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: _Metric = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        device: str = "auto",
        threads: int | None = None,
    ) -> None:
        super().__init__(
            n_neighbors, weights=weights, algorithm=algorithm, leaf_size=leaf_size, p=p,
            metric=metric, metric_params=metric_params, n_jobs=n_jobs,
        )  # fmt: skip
        self.device, self.threads = device, threads

    def _fit(self, X: Any, y: Any = None) -> Any:
        super()._fit(X, y)
        if self.engine_ == "kernweld":
            self._fit_method = "kernweld"  # under "brute", the original's votes bypass kneighbors
        return self


class KNeighborsTransformer(_Searching, neighbors.KNeighborsTransformer):
    """`sklearn.neighbors.KNeighborsTransformer`, by an exact search on a CPU or a GPU."""

    __module__ = "kernweld.sklearn"

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: _Metric = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        device: str = "auto",
        threads: int | None = None,
    ) -> None:
        super().__init__(
            mode=mode, n_neighbors=n_neighbors, algorithm=algorithm, leaf_size=leaf_size,
            metric=metric, p=p, metric_params=metric_params, n_jobs=n_jobs,
        )  # fmt: skip
        self.device, self.threads = device, threads
