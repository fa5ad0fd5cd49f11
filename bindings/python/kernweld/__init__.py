"""Exact nearest neighbours on a CPU or a GPU, over NumPy, PyTorch and CuPy arrays.

>>> import kernweld as kw
>>> distances, indices = kw.knn([[0.0], [3.0], [1.0]], [[2.5]], 2)
>>> distances.tolist(), indices.tolist()
([[0.5, 1.5]], [[1, 2]])
"""

from . import _library
from ._context import devices
from ._errors import Error
from ._fused import Map, Pairwise, map, pairwise
from ._kmeans import Clustering, kmeans
from ._search import Index, knn

__all__ = [
    "Clustering",
    "Error",
    "Index",
    "Map",
    "Pairwise",
    "__version__",
    "devices",
    "kmeans",
    "knn",
    "map",
    "pairwise",
]

__version__: str = _library.version()
