"""Optimal transport from a disc to a spiral, by Sinkhorn's iterations on the log scale.

Each half step is one soft minimum over all pairs. The gradient of the last one, by the points,
says where each is carried.

    python examples/sinkhorn.py sinkhorn.png
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import kernweld as kw

COUNT = 3000
SOFT_MINIMUM = "(potential - sqdist(x, y) / 2) / blur - log(count)"


def main(picture: str) -> None:
    rng = np.random.default_rng(0)
    angles, turns = rng.uniform(0, 2 * np.pi, COUNT), np.sqrt(rng.uniform(0.02, 1, COUNT))
    disc = np.sqrt(rng.uniform(0, 1, (COUNT, 1))) * np.c_[np.cos(angles), np.sin(angles)]
    spiral = turns[:, None] * np.c_[np.cos(12 * turns), np.sin(12 * turns)]
    spiral += rng.normal(0, 0.02, spiral.shape)

    g = np.zeros(COUNT)
    from_disc, from_spiral = (
        kw.Pairwise(
            SOFT_MINIMUM,
            "logsumexp",
            i={"x": x},
            j={"y": y, "potential": g},
            params={"blur": 1, "count": COUNT},
            precision="f32",
        )
        for x, y in ((disc, spiral), (spiral, disc))
    )
    # Lowering the blur step by step takes far fewer iterations than starting low.
    for blur in [*np.geomspace(1, 1e-3, 60), *[1e-3] * 60]:
        f = -blur * from_disc({"potential": g, "blur": blur})
        g = -blur * from_spiral({"potential": f, "blur": blur})
    masses = np.exp(f / blur + from_disc({"potential": g}))
    print(f"mean error in the mass that leaves a point: {abs(masses - 1).mean():.2g}")
    moves = from_disc.vjp(blur, wrt="x")["x"]
    gaps, _ = kw.knn(spiral, disc + moves, 1)
    print(f"median gap from a carried point to the spiral: {np.median(gaps):.2g}")

    figure, panels = plt.subplots(1, 4, figsize=(12, 3.2), layout="constrained")
    for panel, time in zip(panels, np.linspace(0, 1, 4), strict=True):
        panel.scatter(*(disc + time * moves).T, c=angles, s=3, cmap="twilight")
        panel.set(title=f"t = {time:.2f}", xticks=[], yticks=[], aspect=1)
    figure.savefig(picture)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
