"""The workloads' points. Each generator is seeded, and returns f32 unless it says otherwise."""

import gzip
import os
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .harness import Skipped

Matrix: TypeAlias = NDArray[Any]


def _fashion_bytes(name: str, header: int) -> Matrix:
    folder = Path(os.environ.get("KERNWELD_FASHION", "/usr/share/datasets/fashion-mnist"))
    path = folder / name
    if not path.is_file():
        raise Skipped(f"there is no {path}; KERNWELD_FASHION names the folder")
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header)


def fashion(part: str) -> Matrix:
    """Fashion-MNIST's "train" or "t10k" images, divided by 255."""
    pixels = _fashion_bytes(f"{part}-images-idx3-ubyte.gz", 16)
    return pixels.reshape(-1, 784).astype(np.float32) / 255


def fashion_labels(part: str) -> Matrix:
    """u8."""
    return _fashion_bytes(f"{part}-labels-idx1-ubyte.gz", 8).copy()


def gaussian(rows: int, columns: int) -> Matrix:
    return np.random.default_rng(1).standard_normal((rows, columns), np.float32)


def random_bytes(rows: int, columns: int) -> Matrix:
    """u8."""
    return np.random.default_rng(2).integers(0, 256, (rows, columns), np.uint8)


def offset(rows: int, columns: int) -> Matrix:
    """Uniform in [1000, 1010)."""
    return np.random.default_rng(3).uniform(1000, 1010, (rows, columns)).astype(np.float32)


def duplicates(rows: int, columns: int) -> Matrix:
    """Copies of two points, in random order."""
    rng = np.random.default_rng(4)
    return 100 * rng.standard_normal((2, columns), np.float32)[rng.integers(0, 2, rows)]


def clusters(rows: int, columns: int) -> Matrix:
    """Two clusters, 100,000 times further apart than they are wide."""
    points: Matrix = duplicates(rows, columns) + gaussian(rows, columns) / 1000
    return points
