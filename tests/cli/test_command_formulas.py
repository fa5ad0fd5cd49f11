from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

SIDES = "-i x=x.npy -j y=y.npy"


@pytest.fixture
def points(kernweld):
    rng = np.random.default_rng(3)
    x, y = rng.normal(size=(5, 3)), rng.normal(size=(8, 3))
    np.save("x.npy", x)
    np.save("y.npy", y)
    return np.square(x[:, None] - y).sum(-1)


def test_a_csv_column_beside_a_vector_is_a_vector(kernweld):
    np.save("a.npy", np.array([1, 2, 3], "f4"))
    Path("b.csv").write_text("10\n20\n30\n")
    assert kernweld("map a*b+c a=a.npy b=b.csv c=0.5").stdout == "10.5\n40.5\n90.5\n"


def test_a_map_keeps_the_shape_and_type(kernweld):
    a = np.arange(24, dtype="f4").reshape(2, 3, 4)
    np.save("a.npy", a)
    kernweld("map -_1**2 a.npy -o out.npy")
    assert_array_equal(np.load("out.npy"), -(a**2), strict=True)
    assert kernweld("map _1*_2 a.npy a.npy --reduce sum").stdout == "4324\n"


def test_a_map_reads_standard_input(kernweld):
    assert kernweld("map x+1 x=-", feed="1,2\n3,4\n").stdout == "2,3\n4,5\n"


def test_a_kernel_sum(kernweld, points):
    np.savetxt("w.csv", np.arange(8))
    kernweld(f"pairwise exp(-sqdist(x,y)/s)*w --reduce sum {SIDES} -j w=w.csv -p s=2 -o out.npy")
    assert_allclose(np.load("out.npy"), np.exp(-points / 2) @ np.arange(8), 1e-13)


def test_indices_and_their_values(kernweld, points):
    kernweld(f"pairwise sqdist(x,y) --reduce argmax {SIDES} -o at.npy --values most.npy")
    assert_array_equal(np.load("at.npy"), points.argmax(1), strict=True)
    assert_allclose(np.load("most.npy"), points.max(1), 1e-13)


def test_kmin_and_a_formula_metric_list_what_knn_does(kernweld, points):
    right = kernweld("knn y.npy x.npy -k 3 --metric chebyshev").stdout
    assert kernweld(f"pairwise max(abs(x-y)) --reduce kmin -k 3 {SIDES}").stdout == right
    assert kernweld("knn y.npy x.npy -k 3 --metric max(abs(x-y))").stdout == right


def test_explain_goes_to_standard_error(kernweld, points):
    result = kernweld("map sqrt(abs(x)) x=x.npy --explain")
    assert "sqrt" in result.stderr.lower()
    assert result.stdout == kernweld("map sqrt(abs(x)) x=x.npy").stdout


@pytest.mark.parametrize(
    ("line", "cause", "status"),
    [
        ("map x.y x=x.npy", "position 2", 2),
        ("map x+z x=x.npy -o out.npy", "z", 1),
        ("map x+y x=x.npy y=y.npy -o out.npy", "broadcast", 1),
        ("map x x=1 x=2", "x is given twice", 2),
        ("map x x=missing.npy", "missing.npy", 1),
        ("map x[e] x=x.npy e=15 -o out.npy", "15", 1),
        (f"pairwise x*y {SIDES}", "--reduce", 2),
        (f"pairwise dot(x,y) --reduce kmin {SIDES}", "-k", 2),
        (f"pairwise dot(x,y) --reduce sum {SIDES} --values v.npy", "--values", 2),
    ],
)
def test_refusals(kernweld, points, line, cause, status):
    kernweld.refuses(line, cause, status)
