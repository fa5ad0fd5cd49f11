"""What the estimators share: the choice between Kernweld and the original, and its options."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from scipy.sparse import issparse
from sklearn.base import BaseEstimator

_METRICS = {
    **dict.fromkeys(["euclidean", "l2"], "euclidean"),
    **dict.fromkeys(["manhattan", "cityblock", "l1"], "manhattan"),
    **{name: name for name in ("chebyshev", "cosine", "sqeuclidean")},
}
_POWERS: dict[float, str] = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}


def metric_of(metric: object, p: float | None, metric_params: dict[str, Any] | None) -> str | None:
    """Kernweld's name or formula for one of scikit-learn's metrics, if it has one."""
    others = dict(metric_params or {})
    if metric == "minkowski":
        p = others.pop("p", p)
        if others or p is None or not p > 0:
            return None
        return _POWERS.get(p) or f"sum(abs(x - y) ** {float(p)!r}) ** {1 / float(p)!r}"
    return _METRICS.get(metric) if isinstance(metric, str) and not others else None


def search_obstacle(estimator: BaseEstimator, metric: str | None) -> str | None:
    if estimator.algorithm not in ("auto", "brute"):
        return f"algorithm={estimator.algorithm!r}"
    if metric is None:
        return f"metric={estimator.metric!r} with metric_params={estimator.metric_params!r}"
    return None


def choose_engine(estimator: BaseEstimator, obstacle: str | None) -> str:
    """`obstacle` names whatever Kernweld cannot take."""
    if obstacle is None:
        return "kernweld"
    if estimator.device == "auto":
        return "sklearn"
    raise ValueError(
        f"device is {estimator.device!r}, but Kernweld does not take {obstacle}: "
        "with device='auto', scikit-learn's own code does that"
    )


def options_of(estimator: BaseEstimator) -> dict[str, Any]:
    threads, jobs = estimator.threads, getattr(estimator, "n_jobs", None)
    if threads is None and jobs is not None and jobs > 0:
        threads = jobs
    return {"device": estimator.device, "threads": threads}


def dense(x: Any) -> Any:
    return x.toarray() if issparse(x) else x


@contextmanager
def overriding(estimator: BaseEstimator, name: str, value: object) -> Iterator[None]:
    """Changes a parameter for a call to the original."""
    kept = getattr(estimator, name)
    setattr(estimator, name, value)
    try:
        yield
    finally:
        setattr(estimator, name, kept)
