"""Reference values on Fashion-MNIST, from the folder that KERNWELD_FASHION names."""

import gzip
import os
from pathlib import Path

import numpy as np
import pytest

FOLDER = Path(os.environ.get("KERNWELD_FASHION", "/usr/share/datasets/fashion-mnist")).resolve()
IMAGES = "data/train-images-idx3-ubyte.gz data/t10k-images-idx3-ubyte.gz"
LABELS = "--labels data/train-labels-idx1-ubyte.gz --truth data/t10k-labels-idx1-ubyte.gz"

pytestmark = pytest.mark.skipif(
    not (FOLDER / "train-images-idx3-ubyte.gz").exists(), reason="Fashion-MNIST is absent"
)


@pytest.fixture(autouse=True)
def _data(kernweld):
    Path("data").symlink_to(FOLDER)


@pytest.mark.parametrize(("k", "right"), [(1, 8497), (5, 8554)])
def test_accuracy(kernweld, k, right):
    result = kernweld(f"knn {IMAGES} -k {k} {LABELS}")
    assert result.stderr.splitlines()[1:] == [f"{right} of 10000 right ({right / 100:.2f}%)"]
    assert len(result.stdout.split()) == 10000


def test_nine_neighbours_and_their_distances(kernweld):
    result = kernweld(f"knn {IMAGES} -k 9 --metric sqeuclidean {LABELS} --distances d.npy")
    assert "8519 of 10000 right (85.19%)" in result.stderr
    assert np.load("d.npy")[:, 0].sum() == 9_270_785_279


def test_neighbours_of_the_first_image(kernweld):
    with gzip.open("data/t10k-images-idx3-ubyte.gz") as file:
        np.save("first.npy", np.frombuffer(file.read(16 + 784), "u1", offset=16)[None])
    result = kernweld("knn data/train-images-idx3-ubyte.gz first.npy -k 3 --metric sqeuclidean")
    assert result.stdout.split()[1:] == ["0,0,18094,232610", "0,1,53939,465111", "0,2,18352,501971"]


def test_kmeans_reaches_a_low_inertia(kernweld):
    result = kernweld("kmeans data/train-images-idx3-ubyte.gz -k 979 --max-iter 25 --centers c.npy")
    with gzip.open("data/train-images-idx3-ubyte.gz") as file:
        images = np.frombuffer(file.read(), "u1", offset=16).reshape(60, 1000, 784)
    centres, labels = np.load("c.npy"), np.array(result.stdout.split(), int).reshape(60, 1000)
    blocks = zip(images, labels, strict=True)
    assert sum(np.square(block - centres[own]).sum() for block, own in blocks) <= 5.73e10
