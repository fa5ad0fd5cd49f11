"""Fused kernels and exact searches on a CPU or a GPU, over NumPy, PyTorch and CuPy arrays.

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
from ._net import Net
from ._products import conv2d, conv2d_filter_gradient, conv2d_image_gradient, gemm, squared_norms
from ._progress import progress
from ._search import Index, knn

__all__ = [
    "Clustering",
    "Error",
    "Index",
    "Map",
    "Net",
    "Pairwise",
    "__version__",
    "conv2d",
    "conv2d_filter_gradient",
    "conv2d_image_gradient",
    "devices",
    "gemm",
    "kmeans",
    "knn",
    "map",
    "pairwise",
    "progress",
    "squared_norms",
]

__version__: str = _library.version()
