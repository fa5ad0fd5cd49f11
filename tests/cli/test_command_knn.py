"""What `kernweld knn` answers."""

import re
from pathlib import Path

import numpy as np
import pytest

HEADER = "query,rank,index,distance\n"
METRICS = {
    "euclidean": lambda q, x: np.sqrt(((q - x) ** 2).sum(-1)),
    "sqeuclidean": lambda q, x: ((q - x) ** 2).sum(-1),
    "manhattan": lambda q, x: abs(q - x).sum(-1),
    "chebyshev": lambda q, x: abs(q - x).max(-1),
    "cosine": lambda q, x: 1 - (q * x).sum(-1) / np.sqrt((q * q).sum(-1) * (x * x).sum(-1)),
    "dot": lambda q, x: (q * x).sum(-1),
}


def save(**arrays):
    for name, values in arrays.items():
        np.save(name, np.asarray(values))


@pytest.mark.parametrize("metric", METRICS)
def test_metrics_agree_with_numpy(kernweld, metric):
    rng = np.random.default_rng(1)
    base, queries = rng.integers(-50, 50, (300, 2, 3)), rng.integers(-50, 50, (20, 6))
    save(base=base, queries=queries.astype("f4"))
    line = f"knn base.npy queries.npy -k 7 --metric {metric}"
    assert not kernweld(f"{line} -o i.npy --distances d.npy").stdout

    every = METRICS[metric](queries[:, None], base.reshape(1, 300, 6))  # exact: small integers
    order = np.argsort(-every if metric == "dot" else every, kind="stable")[:, :7]
    np.testing.assert_array_equal(np.load("i.npy"), order, strict=True)
    np.testing.assert_array_equal(np.load("d.npy"), np.take_along_axis(every, order, 1))

    pairs = np.loadtxt(kernweld(line).stdout.splitlines(), delimiter=",", skiprows=1)
    expected = [*np.indices((20, 7)), order, np.load("d.npy")]
    np.testing.assert_array_equal(pairs, np.stack(expected, -1).reshape(-1, 4))


def test_vectors_are_points_and_missing_neighbours_show(kernweld):
    save(base=[1, 4], query=0)
    result = kernweld("knn base.npy query.npy -k3 --metric=sqeuclidean --device cpu --threads 1")
    assert result.stdout == HEADER + "0,0,0,1\n0,1,1,16\n0,2,-1,inf\n"
    assert re.fullmatch(r"searched 2 x 1 points for 1 query in [\d.]+ s on cpu.*\n", result.stderr)


def test_empty_inputs(kernweld):
    save(none=np.zeros((0, 2)), one=[[1.0, 2.0]])
    assert kernweld("knn none.npy one.npy -k 1").stdout == HEADER + "0,0,-1,inf\n"
    assert kernweld("knn one.npy none.npy -k 1").stdout == HEADER
    kernweld("knn one.npy none.npy -k 2 -o i.npy")
    assert np.load("i.npy").shape == (0, 2)


def test_self_search_from_standard_input(kernweld):
    assert kernweld("knn - -k 1", feed="6\n6\n9\n").stdout == HEADER + "0,0,1,0\n1,0,0,0\n2,0,0,3\n"


def test_long_text_results_are_whole(kernweld):
    save(base=np.arange(600))
    pairs = kernweld("knn base.npy -k 500 --distances d.csv").stdout.splitlines()
    assert len(pairs) == 1 + 600 * 500
    assert pairs[-1] == "599,499,99,500"
    distances = np.loadtxt("d.csv", delimiter=",")
    assert distances.shape == (600, 500)
    assert distances[-1].tolist() == list(range(1, 501))


def test_radius(kernweld):
    save(base=[0, 1, 3, 10])
    line = "knn base.npy --radius 2"
    assert kernweld(line).stdout == HEADER + "0,0,1,1\n1,0,0,1\n1,1,2,2\n2,0,1,2\n"
    assert kernweld(f"{line} --pairs-once").stdout == HEADER + "0,0,1,1\n1,0,2,2\n"
    kernweld(f"{line} --limit 4 -o i.npy --distances d.npy")
    assert np.load("i.npy").tolist() == [[1, -1], [0, 2], [1, -1], [-1, -1]]
    assert np.load("d.npy").tolist() == [[1, np.inf], [1, 2], [2, np.inf], [np.inf, np.inf]]
    kernweld.refuses(f"{line} --limit 3 -o i.npy", "4 results")


def test_mask_and_max_distance(kernweld):
    save(base=[0, 1, 2, 3], query=[0], mask=[False, True, True, True])
    result = kernweld("knn base.npy query.npy -k 3 --mask mask.npy --max-distance 2")
    assert result.stdout == HEADER + "0,0,1,1\n0,1,2,2\n0,2,-1,inf\n"


def test_explain_adds_to_standard_error_alone(kernweld):
    save(base=[0, 1])
    plain, explained = kernweld("knn base.npy -k 1"), kernweld("knn base.npy -k 1 --explain")
    assert explained.stdout == plain.stdout
    assert len(explained.stderr.split()) > len(plain.stderr.split())


def test_votes_tie_to_the_lowest_label(kernweld):
    save(base=[0, 1, 2, 10, 11, 12], queries=[0, 12, 100], truth=[3, 9, -1])
    Path("labels.csv").write_text("class\n7\n3\n5\n2\n9\n9\n")
    result = kernweld(
        "knn base.npy queries.npy -k 3 --max-distance 5 --labels labels.csv --truth truth.npy"
    )
    assert result.stdout == "3\n9\n-1\n"
    assert result.stderr.endswith("\n2 of 3 right (66.67%)\n")


def test_recall_counts_the_first_k_true_neighbours(kernweld):
    save(base=[0, 1, 2, 3], queries=[0, 3], truth=[[1, 0, 3], [3, 0, 2]])
    result = kernweld("knn base.npy queries.npy -k 2 --truth truth.npy")
    assert result.stderr.endswith("\n3 of 4 true neighbours found (recall 75.00%)\n")


def test_devices_version_and_help(kernweld):
    assert re.match(r"cpu\S* +\S", kernweld("devices --device cpu").stdout)
    assert re.search(r"^cpu", kernweld("devices").stdout, re.MULTILINE)
    assert re.fullmatch(r"kernweld \d+\.\d+\.\d+\n", kernweld("--version").stdout)
    for name in ("", "knn", "devices", "selftest"):
        assert f"Examples:\n  kernweld {name}" in kernweld(f"{name} --help").stdout


def test_selftest_passes_on_every_device(kernweld, monkeypatch):
    monkeypatch.setenv("OCL_ICD_VENDORS", "/dev/null")  # PoCL compiles for minutes
    assert re.search(r"^cpu\S*: [1-9]\d+ passed, 0 failed$", kernweld("selftest").stdout, re.M)
