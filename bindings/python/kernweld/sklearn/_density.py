"""KernelDensity."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import neighbors
from sklearn.utils.validation import check_is_fitted, validate_data

from .._fused import pairwise
from ._engine import choose_engine, metric_of, options_of, overriding, search_obstacle

_DISTANCES = {
    "euclidean": "norm(x - y)",
    "manhattan": "sum(abs(x - y))",
    "chebyshev": "max(abs(x - y))",
}
_ONE_LEAF = 1 << 40  # a tree with leaves this large only holds the data, and is quick to make
_LEAST_SUM = 1e-280  # below this, terms that matter may have underflowed


class _Kernel(NamedTuple):
    """A function of a distance r, its square r2 and the bandwidth h."""

    value: str
    log_mass: Callable[[int], float]  # of its integral in d dimensions, over the ball of radius h's
    log_value: str | None = None  # for one that is nowhere 0


def _log_cosine_mass(d: int) -> float:
    """The cosine's series, term by term: over the unit ball, r^n has the mean d / (d + n)."""
    terms = ((-1) ** (n // 2) * (math.pi / 2) ** n / math.factorial(n) for n in range(0, 24, 2))
    return math.log(math.fsum(term * d / (d + 2 * i) for i, term in enumerate(terms)))


_KERNELS = {
    "gaussian": _Kernel(
        "exp(-r2 / (2*h*h))",
        lambda d: d / 2 * math.log(2) + math.lgamma(d / 2 + 1),
        "-r2 / (2*h*h)",
    ),
    "exponential": _Kernel("exp(-r / h)", lambda d: math.lgamma(d + 1), "-r / h"),
    "tophat": _Kernel("r < h", lambda d: 0),
    "epanechnikov": _Kernel("max(1 - r2 / (h*h), 0)", lambda d: math.log(2 / (d + 2))),
    "linear": _Kernel("max(1 - r / h, 0)", lambda d: -math.log(d + 1)),
    "cosine": _Kernel("cos(pi / 2 * min(r / h, 1)) if r < h else 0", _log_cosine_mass),
}


class KernelDensity(neighbors.KernelDensity):
    """`sklearn.neighbors.KernelDensity`, by a sum over all points in f64, on a CPU or a GPU.

    That is exact, so `atol`, `rtol`, `breadth_first` and `leaf_size` change nothing.
    """

    __module__ = "kernweld.sklearn"

    def __init__(
        self,
        *,
        bandwidth: float | str = 1.0,
        algorithm: str = "auto",
        kernel: str = "gaussian",
        metric: str = "euclidean",
        atol: float = 0,
        rtol: float = 0,
        breadth_first: bool = True,
        leaf_size: int = 40,
        metric_params: dict[str, Any] | None = None,
        device: str = "auto",
        threads: int | None = None,
    ) -> None:
        super().__init__(
            bandwidth=bandwidth, algorithm=algorithm, kernel=kernel, metric=metric, atol=atol,
            rtol=rtol, breadth_first=breadth_first, leaf_size=leaf_size,
            metric_params=metric_params,
        )  # fmt: skip
        self.device, self.threads = device, threads

    def fit(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> "KernelDensity":
        """Keeps the points `X` and their weights."""
        self._validate_params()
        metric = metric_of(self.metric, 2, self.metric_params)
        engine = choose_engine(self, search_obstacle(self, metric))
        with overriding(self, "leaf_size", _ONE_LEAF if engine == "kernweld" else self.leaf_size):
            super().fit(X, y, sample_weight)
        self.engine_, self._metric = engine, metric
        return self

    def score_samples(self, X: ArrayLike) -> Any:
        """The logarithm of the density at each row."""
        check_is_fitted(self)
        if self.engine_ == "sklearn":
            return super().score_samples(X)
        x = validate_data(self, X, dtype=np.float64, reset=False)
        kernel, d = _KERNELS[self.kernel], x.shape[1]
        log_ball = d * math.log(math.sqrt(math.pi) * self.bandwidth_) - math.lgamma(d / 2 + 1)
        return self._log_means(x, kernel) - log_ball - kernel.log_mass(d)

    def _log_means(self, x: NDArray[Any], kernel: _Kernel) -> NDArray[Any]:
        """Of the kernel, over the fitted points."""
        y, weights = np.asarray(self.tree_.data), self.tree_.sample_weight
        w = np.ones(len(y)) if weights is None else np.asarray(weights)
        square = "sqdist(x, y)" if self._metric == "euclidean" else "r * r"
        distances = f"r = {_DISTANCES.get(str(self._metric), self._metric)}; r2 = {square}; "
        options: dict[str, Any] = options_of(self) | {
            "j": {"y": y, "w": w / w.sum()},
            "params": {"h": self.bandwidth_},
        }
        means = pairwise(f"{distances}({kernel.value}) * w", "sum", i={"x": x}, **options)
        with np.errstate(divide="ignore"):
            logs: NDArray[Any] = np.log(means)
        # Sums of logarithms take two passes, so they are for the rows that need them.
        if kernel.log_value and (far := means < _LEAST_SUM).any():
            formula = f"{distances}{kernel.log_value} + log(w)"
            logs[far] = pairwise(formula, "logsumexp", i={"x": x[far]}, **options)
        return logs
