"""KMeans."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn import cluster
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from .._fused import pairwise
from .._kmeans import Clustering, kmeans
from .._search import knn
from ._engine import choose_engine, dense, options_of

_FLOATS = (np.float64, np.float32)
_RANDOM_STARTS = 10  # what n_init="auto" means, but for k-means++ and given centres


class KMeans(cluster.KMeans):
    """`sklearn.cluster.KMeans`, by Lloyd's iterations on a CPU or a GPU.

    A `random_state` gives other starts than it does in the original. `algorithm` and `copy_x`
    change nothing: bounds always spare what work they can, and the data is never written.
    """

    __module__ = "kernweld.sklearn"

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: str | Callable[..., ArrayLike] | ArrayLike = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: int | np.random.RandomState | None = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        device: str = "auto",
        threads: int | None = None,
    ) -> None:
        super().__init__(
            n_clusters, init=init, n_init=n_init, max_iter=max_iter, tol=tol, verbose=verbose,
            random_state=random_state, copy_x=copy_x, algorithm=algorithm,
        )  # fmt: skip
        self.device, self.threads = device, threads

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> "KMeans":
        """Clusters the rows of `X`, and keeps the best of `n_init` runs."""
        engine = choose_engine(self, "sparse data" if issparse(X) else None)
        if engine == "sklearn":
            super().fit(X, y, sample_weight)
        else:
            self._validate_params()
            self._fit_dense(validate_data(self, X, dtype=_FLOATS), sample_weight)
        self.engine_ = engine
        return self

    def _fit_dense(self, x: NDArray[Any], weights: Any) -> None:
        k = self.n_clusters
        if len(x) < k:
            raise ValueError(f"n_clusters={k} needs as many points, but n_samples={len(x)}")
        if weights is not None:
            weights = _check_sample_weight(weights, x, dtype=np.float64, ensure_non_negative=True)
        options = options_of(self) | {"weights": weights}
        best = min(self._runs(x, options), key=lambda run: float(run.inertia))
        self.n_iter_, self._n_features_out = best.iterations, k
        self.cluster_centers_ = best.centers.astype(x.dtype)
        if x.dtype != best.centers.dtype:  # rounding the centres may move a label
            best = kmeans(x, k, init=self.cluster_centers_, max_iter=0, **options)
        self.labels_, self.inertia_ = best.labels.astype(np.int32), best.inertia
        if (found := np.count_nonzero(np.bincount(self.labels_))) < k:
            message = f"Number of distinct clusters ({found}) is less than n_clusters ({k})"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _runs(self, x: NDArray[Any], options: dict[str, Any]) -> Iterator[Clustering]:
        random = check_random_state(self.random_state)
        for _ in range(self._run_count()):
            run = kmeans(
                x, self.n_clusters, init=self._start(x, random), max_iter=self.max_iter,
                tol=self.tol, seed=random.randint(1 << 63, dtype=np.int64), **options,
            )  # fmt: skip
            if self.verbose:
                print(f"Inertia {run.inertia} after {run.iterations} iterations.")
            yield run

    def _run_count(self) -> int:
        is_given = not (isinstance(self.init, str) or callable(self.init))
        if self.n_init == "auto":
            return 1 if is_given or self.init == "k-means++" else _RANDOM_STARTS
        if is_given and self.n_init != 1:
            message = f"init gives the centres, so there is one run and not n_init={self.n_init}"
            warnings.warn(message, RuntimeWarning, stacklevel=5)
        return 1 if is_given else int(self.n_init)

    def _start(self, x: NDArray[Any], random: np.random.RandomState) -> Any:
        init = self.init
        if isinstance(init, str):
            return init
        given = init(x, self.n_clusters, random_state=random) if callable(init) else init
        centers = check_array(dense(given), dtype=x.dtype, input_name="init")
        if centers.shape != (wanted := (self.n_clusters, x.shape[1])):
            raise ValueError(f"init has shape {centers.shape}, but must have {wanted}")
        return centers

    def _uses_kernweld(self) -> bool:
        check_is_fitted(self)
        return getattr(self, "engine_", "kernweld") == "kernweld"  # centres may be set by hand

    def _queries(self, X: ArrayLike) -> Any:
        return dense(validate_data(self, X, accept_sparse="csr", dtype=_FLOATS, reset=False))

    def predict(self, X: ArrayLike) -> Any:
        """The nearest centre to each row. Ties go to the lower index."""
        if not self._uses_kernweld():
            return super().predict(X)
        _, nearest = knn(self.cluster_centers_, self._queries(X), 1, **options_of(self))
        return nearest[:, 0].astype(np.int32)

    def transform(self, X: ArrayLike) -> Any:
        """The distance from each row to each centre."""
        if not self._uses_kernweld():
            return super().transform(X)
        x, y = self._queries(X), self.cluster_centers_
        return pairwise("norm(x - y)", None, i={"x": x}, j={"y": y}, **options_of(self))

    def fit_transform(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Any:
        """`fit`, then `transform`."""
        return self.fit(X, y, sample_weight).transform(X)

    def score(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """The weighted sum of squared distances to the nearest centres, negated."""
        if not self._uses_kernweld():
            return float(super().score(X, y, sample_weight))
        x = self._queries(X)
        squares, _ = knn(self.cluster_centers_, x, 1, metric="sqeuclidean", **options_of(self))
        return -float(_check_sample_weight(sample_weight, x, dtype=np.float64) @ squares[:, 0])
