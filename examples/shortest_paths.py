"""All shortest paths in a maze of walls, by squaring the distance matrix in the min-plus semiring.

Each product doubles the number of edges that a path may have.

    python examples/shortest_paths.py paths.png
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import kernweld as kw

REACH = 0.06  # points this close are joined; the walls are thicker


def main(picture: str) -> None:
    points = np.random.default_rng(0).uniform(0, 1, (2000, 2)).astype(np.float32)
    x, y = points.T
    walls = (abs(x - 0.33) < 0.04) & (y < 0.8) | (abs(x - 0.67) < 0.04) & (y > 0.2)
    points = points[~walls]

    edges = kw.pairwise(
        "d = norm(x - y); where(d <= reach, d, far)",
        None,
        i={"x": points},
        j={"y": points},
        params={"reach": REACH, "far": np.inf},
    )
    distances = edges
    for _ in range(len(points).bit_length()):
        # The matrix is symmetric, so its rows serve as its columns.
        distances = kw.pairwise("min(a + b)", None, i={"a": distances}, j={"b": distances})

    start, end = points.sum(1).argmin(), points.sum(1).argmax()
    np.fill_diagonal(edges, np.inf)
    towards_end = kw.pairwise(
        "edge[j] + rest", "argmin", i={"edge": edges}, j={"rest": distances[end]}
    )
    path = [start]
    while path[-1] != end:
        path.append(towards_end[path[-1]])
    walked = edges[path[:-1], path[1:]].sum()
    print(f"the path walked, less the distance found: {abs(walked - distances[start, end]):.2g}")

    figure, panel = plt.subplots(figsize=(7, 6), layout="constrained")
    figure.colorbar(panel.scatter(*points.T, c=distances[start], s=14), label="distance from start")
    panel.plot(*points[path].T, color="red")
    panel.set(xticks=[], yticks=[], aspect=1)
    figure.savefig(picture)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
