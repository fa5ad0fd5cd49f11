"""Fits a photograph with the fused f16 MLP: a pixel's position goes in, and its colour comes out.

The picture, a U.S. Navy portrait of Grace Hopper, is among Matplotlib's sample data.

    python examples/fit_image.py image.png
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.cbook import get_sample_data
from numpy.typing import NDArray

import kernweld as kw

LAYERS = "dense 64 relu, dense 64 relu, dense 64 relu, dense 3 sigmoid"
OCTAVES = 8


def encode(height: int, width: int) -> NDArray[np.float32]:
    """Each pixel as sines and cosines of its position, which let a small network draw edges."""
    places = np.indices((height, width)).reshape(2, -1).T / max(height, width)
    angles = (places[:, :, None] * np.pi * 2.0 ** np.arange(OCTAVES)).reshape(len(places), -1)
    return np.hstack([np.sin(angles), np.cos(angles)], dtype=np.float32)


def main(picture: str) -> None:
    photograph = plt.imread(get_sample_data("grace_hopper.jpg", asfileobj=False))[::2, ::2] / 255
    x, colours = encode(*photograph.shape[:2]), photograph.reshape(-1, 3).astype(np.float32)

    net = kw.Net(LAYERS, x.shape[1], precision="f16")
    for rate in 1e-2, 1e-3:
        net.fit(x, colours, epochs=20, batch_size=1024, learning_rate=rate)
    fitted = net.predict(x).reshape(photograph.shape)
    decibels = -10 * np.log10(np.mean((fitted - photograph) ** 2))
    print(f"peak signal to noise ratio, in dB: {decibels:.1f}")

    figure, panels = plt.subplots(1, 2, figsize=(8, 5), layout="constrained")
    weights = sum(each.size for each in net.parameters().values())
    for panel, title, values in zip(
        panels, ("photograph", f"{weights} weights"), (photograph, fitted), strict=True
    ):
        panel.imshow(values)
        panel.set(title=title, xticks=[], yticks=[])
    figure.savefig(picture)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
