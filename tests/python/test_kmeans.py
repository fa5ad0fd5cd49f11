import numpy as np
import pytest
from sklearn.cluster import KMeans, kmeans_plusplus

import kernweld as kw


def assert_same(found, expected):
    for field in ("centers", "labels", "inertia", "iterations"):
        np.testing.assert_array_equal(getattr(found, field), getattr(expected, field))


@pytest.mark.parametrize(("n", "d", "k"), [(2000, 2, 5), (3000, 40, 60), (700, 300, 9)])
@pytest.mark.parametrize(("tol", "weighted"), [(0, False), (1e-2, False), (0, True)])
def test_labels_equal_scikit_learns(device, rng, n, d, k, tol, weighted):
    x = rng.standard_normal((n, d)) + 10
    weights = rng.uniform(0.5, 2, n) if weighted else None
    theirs = KMeans(k, init=x[:k], n_init=1, tol=tol, algorithm="lloyd")
    theirs.fit(x, sample_weight=weights)
    ours = kw.kmeans(x, k, init=x[:k], tol=tol, weights=weights, device=device)
    np.testing.assert_array_equal(ours.labels, theirs.labels_)
    assert ours.iterations == theirs.n_iter_
    rounding = n * np.finfo(float).eps
    np.testing.assert_allclose(ours.centers, theirs.cluster_centers_, rtol=rounding)
    assert ours.inertia == pytest.approx(theirs.inertia_, rel=rounding)


def test_the_start_is_as_good_as_scikit_learns(rng):
    """Plain k-means++, without the greedy trials, comes out over 20% worse here."""
    x = np.repeat(6 * rng.standard_normal((150, 8)), 20, 0) + rng.standard_normal((3000, 8))

    def inertia(start):
        return kw.kmeans(x, 100, init=start, max_iter=0).inertia

    theirs = np.mean([inertia(kmeans_plusplus(x, 100, random_state=i)[0]) for i in range(8)])
    ours = np.mean([kw.kmeans(x, 100, seed=i, max_iter=0).inertia for i in range(8)])
    assert ours <= 1.05 * theirs


def test_results(device):
    found = kw.kmeans([[0], [2], [10]], 2, init=[[0], [9]], weights=[3, 1, 1], device=device)
    assert found.centers.tolist() == [[0.5], [10]]
    assert found.labels.tolist() == [0, 0, 1]
    assert (type(found.inertia), found.inertia) == (float, 3)
    assert (type(found.iterations), found.iterations) == (int, 2)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", ["f4", "f2", "u1", "i1", "i4"])
def test_types_and_layouts_change_nothing(device, rng, dtype, metric):
    x = rng.integers(0, 100, (400, 6))
    expected = kw.kmeans(x.astype(float), 5, metric=metric, seed=3, method="reference")
    spaced = np.repeat(x, 2, axis=0).astype(dtype)[::2]
    backward = x[::-1].astype(dtype)[::-1]
    for form in (spaced, backward, np.asfortranarray(x, dtype)):
        assert_same(kw.kmeans(form, 5, metric=metric, seed=3, device=device), expected)


def test_batch(device, rng):
    x = rng.standard_normal((4, 50, 3))
    together = kw.kmeans(x, 3, init="random", device=device)
    for i, points in enumerate(x):
        one = kw.Clustering(*(field[i] for field in vars(together).values()))
        assert_same(one, kw.kmeans(points, 3, init="random", device=device))
    assert kw.kmeans(x[:0], 3, device=device).centers.shape == (0, 3, 3)


def test_tensors_give_tensors(device, rng):
    torch = pytest.importorskip("torch")
    x = rng.standard_normal((300, 4))
    tensor = torch.from_numpy(x).to("cuda" if device == "cuda" else "cpu")
    found = kw.kmeans(tensor, 3, init=x[:3], device=device)
    assert found.centers.device == found.labels.device == tensor.device
    assert found.labels.tolist() == kw.kmeans(x, 3, init=x[:3]).labels.tolist()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"x": [[1], [2], [np.nan], [9]]}, "row 2 of the points has nan"),
        ({"x": [1, 2, 3]}, r"x has shape \(3,\)"),
        ({"k": 10**15}, f"k is {10**15}, but there are only 3 points"),
        ({"k": -1}, "k is -1"),
        ({"k": 2.5}, "k is 2.5"),
        ({"init": "best"}, "init is 'best'"),
        ({"init": [[1, 2], [3, 4]]}, r"start is f64 \(2, 2\), but must be f64 \(2, 1\)"),
        ({"weights": [1, 1]}, "weights is i64"),
        ({"metric": "dot"}, "metric is 'dot'"),
        ({"seed": -1}, "seed is -1"),
        ({"seed": 2**64}, f"seed is {2**64}"),
        ({"tol": -1}, "tolerance is -1"),
    ],
)
def test_refusals(arguments, cause):
    with pytest.raises(kw.Error, match=cause):
        kw.kmeans(**{"x": [[1], [2], [3]], "k": 2, **arguments})
