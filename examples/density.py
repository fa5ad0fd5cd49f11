"""Kernel density: where each kind of Fashion-MNIST's 60,000 images lies, on two principal axes.

One call sums a Gaussian around every image at every pixel of the picture, for all ten classes: 4
billion pairs, none of them stored.

    python examples/density.py /usr/share/datasets/fashion-mnist density.png
"""

import gzip
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import kernweld as kw

CLASSES = [
    "T-shirt",
    "trouser",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "sneaker",
    "bag",
    "boot",
]
SIDE = 256


def main(folder: str, picture: str) -> None:
    pixels = gzip.decompress(Path(folder, "train-images-idx3-ubyte.gz").read_bytes())
    images = np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, 784) / np.float32(255)
    classes = gzip.decompress(Path(folder, "train-labels-idx1-ubyte.gz").read_bytes())
    labels = np.frombuffer(classes, np.uint8, offset=8)
    images -= images.mean(0)
    points = images @ np.linalg.eigh(images.T @ images).eigenvectors[:, :-3:-1]

    xs, ys = np.linspace(points.min(0) - 1, points.max(0) + 1, SIDE, dtype=np.float32).T
    grid = np.stack(np.meshgrid(xs, ys), -1).reshape(-1, 2)
    shares = np.eye(10, dtype=np.float32) / np.bincount(labels).astype(np.float32)
    density = kw.pairwise(
        "exp(-sqdist(x, y) / (2 * h**2)) / (2 * pi * h**2) * w",
        "sum",
        i={"x": grid},
        j={"y": points, "w": shares[labels]},
        params={"h": 0.25, "pi": np.pi},
    )
    masses = density.sum(0) * (xs[1] - xs[0]) * (ys[1] - ys[0])
    print(f"largest error in a density's integral: {abs(masses - 1).max():.2g}")

    figure, panels = plt.subplots(2, 5, figsize=(12, 5), layout="constrained")
    for panel, name, values in zip(panels.flat, CLASSES, density.T, strict=True):
        panel.imshow(np.sqrt(values).reshape(SIDE, SIDE), cmap="magma", origin="lower")
        panel.set(title=name, xticks=[], yticks=[])
    figure.savefig(picture)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
