"""scikit-learn's estimators, with Kernweld doing their work: change the import, and nothing else.

Each extends the original, and adds the parameters `device` and `threads`, as `kernweld.knn` has
them. With `device="auto"`, what Kernweld cannot do (sparse data, say) is left to the original; with
a named device it is an error. After `fit`, `engine_` is "kernweld" or "sklearn".
"""

try:
    from sklearn.utils.validation import validate_data as _  # noqa: F401
except ImportError as error:
    raise ImportError(
        "kernweld.sklearn needs scikit-learn 1.6 or later: pip install 'kernweld[sklearn]'"
    ) from error

from ._density import KernelDensity
from ._kmeans import KMeans
from ._neighbors import KNeighborsClassifier, KNeighborsTransformer, NearestNeighbors

__all__ = [
    "KMeans",
    "KNeighborsClassifier",
    "KNeighborsTransformer",
    "KernelDensity",
    "NearestNeighbors",
]
