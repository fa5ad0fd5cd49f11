"""--memory-limit: files are mapped, and taken in blocks."""

from pathlib import Path

import numpy as np
import pytest

LIMIT = "--memory-limit 1M --threads 2"


def save_vecs(path, rows):
    lengths = np.full((len(rows), 1), rows.shape[1], "<i4").view(np.uint8)
    np.hstack([lengths, rows.view(np.uint8)]).tofile(path)


@pytest.fixture
def base(kernweld):
    points = np.random.default_rng(4).integers(0, 256, (30_000, 40), np.uint8)
    np.save("base.npy", points.astype("f4"))
    np.save("queries.npy", points[:20])
    return points


def test_each_format_that_can_be_mapped(kernweld, base):
    save_vecs("base.fvecs", base.astype("f4"))
    save_vecs("base.bvecs", base)
    Path("base-ubyte").write_bytes(np.array([0x802, *base.shape], ">i4").tobytes() + base.tobytes())
    expected = kernweld("knn base.npy queries.npy -k 3").stdout
    for name in ("base.npy", "base.fvecs", "base.bvecs", "base-ubyte"):
        assert kernweld(f"knn {name} queries.npy -k 3 {LIMIT}").stdout == expected


@pytest.mark.parametrize(
    "line",
    [
        "knn base.npy queries.npy --radius 520",
        "kmeans base.npy -k 4 --max-iter 2 --metric cosine",
        "pairwise 'sum(abs(x - y))' --reduce kmin -k 2 -i x=queries.npy -j y=base.npy",
        "map 'a * a' a=base.npy --reduce max",
    ],
)
def test_the_answer_is_the_same(kernweld, base, line):
    assert kernweld(f"{line} {LIMIT}").stdout == kernweld(line).stdout


def test_a_map_goes_straight_to_its_file(kernweld, base):
    kernweld(f"map 'a + 1' a=base.npy -o base.npy {LIMIT}")
    assert np.array_equal(np.load("base.npy"), base + 1.0)
    np.save("table.npy", np.ones(3))
    kernweld.refuses(f"map 't[a]' a=base.npy t=table.npy -o out.npy {LIMIT}", "outside its table")


def test_refusals(kernweld, base):
    np.save("turned.npy", np.asfortranarray(base.astype("f4")))
    kernweld.refuses(f"knn turned.npy -k 1 {LIMIT}", "more than the memory limit of 1048576")
    kernweld.refuses("knn base.npy -k 1 --memory-limit 9K", "the memory limit is 9216")
    for size in ("much", "0", "-1G", "1X", "1GG", "1e30", "nan"):
        kernweld.refuses(f"knn base.npy -k 1 --memory-limit={size}", "takes a size", status=2)
    Path("cut.npy").write_bytes(Path("queries.npy").read_bytes()[:-1])
    kernweld.refuses(f"knn cut.npy -k 1 {LIMIT}", "cut off")
    np.int32([3, 0, 0, 0, 2, 0, 0, 4, 0, 0, 0, 0]).tofile("ragged.fvecs")
    kernweld.refuses(f"knn ragged.fvecs -k 1 {LIMIT}", "row 1 claims 2 columns")
