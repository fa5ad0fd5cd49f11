"""The names that any page's Python may use."""

import numpy as np

import kernweld as kw  # noqa: F401

base, queries, x, y, images, labels = (
    np.load(f"{name}.npy") for name in ("base", "queries", "x", "y", "images", "labels")
)
w = np.loadtxt("w.csv", np.float32)
