"""Gaussian-process regression by conjugate gradients, with a kernel matrix that is never stored.

The plan packs the points once. Each iteration gives it new weights, and gets their product with the
matrix.

    python examples/regression.py regression.png
"""

import sys
from collections.abc import Callable

import matplotlib.pyplot as plt
import numpy as np
from numpy.typing import NDArray

import kernweld as kw

Vector = NDArray[np.float64]

MATERN = "r = sqrt(3) * norm(x - y) / length; (1 + r) * exp(-r) * w"
COUNT, NOISE, SIDE = 3000, 0.3, 200


def landscape(points: Vector) -> Vector:
    x, y = points.T
    return np.asarray(np.sin(3 * x) * np.cos(2 * y) + np.exp(-4 * (x * x + y * y)))


def solve(multiply: Callable[[Vector], Vector], target: Vector) -> Vector:
    """Conjugate gradients, until the residual is a thousandth of the target."""
    solution, residual, direction = np.zeros_like(target), target, target
    while (squares := residual @ residual) > 1e-6 * (target @ target):
        image = multiply(direction)
        step = squares / (direction @ image)
        solution, residual = solution + step * direction, residual - step * image
        direction = residual + (residual @ residual) / squares * direction
    return solution


def main(picture: str) -> None:
    rng = np.random.default_rng(0)
    points = rng.uniform(-2, 2, (COUNT, 2))
    heights = landscape(points) + rng.normal(0, NOISE, COUNT)

    kernel = kw.Pairwise(
        MATERN, "sum", i={"x": points}, j={"y": points, "w": heights}, params={"length": 1.0}
    )
    weights = solve(lambda w: kernel({"w": w}) + NOISE**2 * w, heights)
    axis = np.linspace(-2, 2, SIDE)
    grid = np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)
    mean, truth = kernel({"x": grid, "w": weights}), landscape(grid)
    print(f"root mean square error, with noise of {NOISE}: {np.std(mean - truth):.3f}")

    figure, panels = plt.subplots(1, 3, figsize=(12, 4), layout="constrained")
    for panel, title in zip(panels, ("samples", "posterior mean", "truth"), strict=True):
        panel.set(title=title, xticks=[], yticks=[], aspect=1, xlim=(-2, 2), ylim=(-2, 2))
    panels[0].scatter(*points.T, c=heights, s=9, vmin=-1.5, vmax=1.5)
    for panel, values in zip(panels[1:], (mean, truth), strict=True):
        panel.pcolormesh(axis, axis, values.reshape(SIDE, SIDE), vmin=-1.5, vmax=1.5)
    figure.savefig(picture)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
