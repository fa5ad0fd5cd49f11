"""kernweld.sklearn, under scikit-learn's own checks and against its originals."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

pytest.importorskip("sklearn", "1.6")

from scipy import sparse
from sklearn import cluster, neighbors
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator, estimator_checks_generator

import kernweld as kw
from kernweld import sklearn as ours

NAMES = ours.__all__


def original(name):
    return getattr(cluster if name == "KMeans" else neighbors, name)


def both(name, device, **parameters):
    """With a device named, Kernweld does the work or fails."""
    return getattr(ours, name)(device=device, **parameters), original(name)(**parameters)


def fitted(name, device, *data, **parameters):
    return [each.fit(*data) for each in both(name, device, **parameters)]


@pytest.fixture
def points(rng):
    return rng.normal(size=(120, 5)), rng.normal(size=(15, 5))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", NAMES)
def test_the_estimator_checks_that_the_original_passes(name):
    results = check_estimator(getattr(ours, name)(), on_fail=None)
    assert sum(each["status"] == "passed" for each in results) > 30
    failures = {
        each["check_name"]: each["exception"] for each in results if each["status"] == "failed"
    }
    for estimator, check in estimator_checks_generator(original(name)()):
        if check.func.__name__ in failures:
            try:
                check(estimator)
            except Exception:
                del failures[check.func.__name__]
    assert not failures


@pytest.mark.parametrize("name", NAMES)
def test_the_parameters_are_the_originals(name):
    extra = {"device": "auto", "threads": None}
    assert getattr(ours, name)().get_params() == original(name)().get_params() | extra


@pytest.mark.parametrize(
    "metric",
    [
        {},
        {"p": 1},
        {"p": 3},
        {"p": np.inf},
        {"p": None, "metric_params": {"p": 1.5}},
        *({"metric": name} for name in ["l2", "cityblock", "cosine", "sqeuclidean"]),
    ],
    ids=str,
)
def test_neighbours(device, points, metric):
    base, queries = points
    mine, theirs = fitted("NearestNeighbors", device, base, **metric)
    assert mine.effective_metric_ == theirs.effective_metric_
    for given in queries, None:
        (distances, indices), right = mine.kneighbors(given), theirs.kneighbors(given)
        assert_allclose(distances, right[0], 1e-9, 1e-14, strict=True)
        assert_array_equal(indices, right[1], strict=True)
        options = {"radius": 1.01 * np.median(distances), "mode": "distance"}
        graphs = [each.radius_neighbors_graph(given, **options) for each in (mine, theirs)]
        assert type(graphs[0]) is type(graphs[1])
        assert_allclose(*(each.toarray() for each in graphs), 1e-9, 1e-14)


def test_a_radius_for_each_query(device, points):
    base, queries = points
    radii = np.linspace(0, 2.5, len(queries))
    found, right = (
        each.radius_neighbors(queries, radii, sort_results=True)[1]
        for each in fitted("NearestNeighbors", device, base)
    )
    assert [each.tolist() for each in found] == [each.tolist() for each in right]


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("outputs", [(), (2,)])
def test_classifier(device, rng, points, monkeypatch, weights, outputs):
    base, queries = points
    labels = rng.choice(["ant", "bee", "fly"], (len(base), *outputs))
    mine, theirs = fitted("KNeighborsClassifier", device, base, labels, weights=weights, p=1)
    assert_array_equal(mine.predict(queries), theirs.predict(queries))
    assert_allclose(mine.predict_proba(queries), theirs.predict_proba(queries))
    monkeypatch.setattr(kw.Index, "search", None)  # the votes do come from Kernweld's search
    with pytest.raises(TypeError, match="not callable"):
        mine.predict_proba(queries)


def test_the_transformer_feeds_other_estimators(device, points):
    dbscan = cluster.DBSCAN(eps=1.2, min_samples=3, metric="precomputed")
    two_clouds = np.vstack([points[0], points[0] + 10])
    found, right = (
        make_pipeline(each, clone(dbscan)).fit_predict(two_clouds)
        for each in both("KNeighborsTransformer", device, n_neighbors=8)
    )
    assert_array_equal(found, right)
    assert found.max() > 0


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_kmeans_from_the_same_start(device, rng, points, dtype):
    x, queries = (each.astype(dtype) for each in points)
    weights = rng.uniform(size=len(x))
    mine, theirs = fitted("KMeans", device, x, None, weights, n_clusters=4, init=x[:4], tol=0)
    close = {"rtol": 0, "atol": 100 * np.finfo(dtype).eps, "strict": True}
    assert_array_equal(mine.labels_, theirs.labels_, strict=True)
    assert_array_equal(mine.predict(queries), theirs.predict(queries), strict=True)
    assert_allclose(mine.cluster_centers_, theirs.cluster_centers_, **close)
    assert_allclose(mine.transform(queries), theirs.transform(queries), **close)
    assert_allclose([mine.inertia_, -mine.score(x, None, weights)], theirs.inertia_, close["atol"])
    assert mine.n_iter_ == theirs.n_iter_


def test_kmeans_keeps_its_best_run(points):
    def inertia(seed=0, **parameters):
        return ours.KMeans(random_state=seed, **parameters).fit(points[0]).inertia_

    gains = [inertia(seed) - inertia(seed, n_init=20) for seed in range(4)]
    assert min(gains) >= 0 < max(gains)
    assert inertia(n_init=1) == inertia()
    assert inertia(init="random") == inertia(init="random", n_init=10)
    assert inertia(init=lambda x, k, random_state: x[:k]) == inertia(init=points[0][:8])
    with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(1\)"):
        ours.KMeans(2).fit(np.ones((5, 2)))


KERNELS = ["gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine"]


@pytest.mark.parametrize(
    "parameters",
    [
        *({"kernel": kernel} for kernel in KERNELS),
        {"metric": "manhattan", "bandwidth": "scott"},
        {"metric": "minkowski", "metric_params": {"p": 3}},
    ],
    ids=str,
)
def test_density(device, rng, parameters):
    x, queries, weights = rng.normal(size=(200, 3)), rng.uniform(size=(9, 3)), rng.random(200)
    mine, theirs = fitted("KernelDensity", device, x, None, weights, **parameters)
    assert_allclose(mine.score_samples(queries), theirs.score_samples(queries), 1e-9)


@pytest.mark.parametrize("d", [2, 4, 7])
@pytest.mark.parametrize("kernel", KERNELS)
def test_a_density_integrates_to_one(kernel, d):
    """The original's cosine kernel does not, in an even number of dimensions."""
    reach = 0.7 * (40 if kernel in ("gaussian", "exponential") else 1)
    nodes, weights = np.polynomial.legendre.leggauss(60)
    r = (nodes + 1) * reach / 2
    density = ours.KernelDensity(kernel=kernel, bandwidth=0.7).fit(np.zeros((1, d)))
    values = np.exp(density.score_samples(r[:, None] * np.eye(d)[0]))
    sphere = {2: 2 * np.pi, 4: 2 * np.pi**2, 7: 16 / 15 * np.pi**3}[d] * r ** (d - 1)
    assert_allclose(weights @ (values * sphere) * reach / 2, 1, 1e-9)


def test_a_far_point_has_a_finite_log_density(device):
    density = ours.KernelDensity(device=device).fit([[0.0], [5]], sample_weight=[1, 0])
    right = -np.array([1, 1e6]) / 2 - np.log(2 * np.pi) / 2
    assert_allclose(density.score_samples([[1], [1000]]), right, 1e-14)
    assert density.sample(4, random_state=0).shape == (4, 1)


@pytest.mark.parametrize(
    ("name", "parameters", "convert", "cause"),
    [
        ("NearestNeighbors", {}, sparse.csr_matrix, "sparse data"),
        ("NearestNeighbors", {"metric": "canberra"}, np.array, "canberra"),
        ("KNeighborsTransformer", {"algorithm": "kd_tree"}, np.array, "kd_tree"),
        ("KMeans", {}, sparse.csr_matrix, "sparse data"),
        ("KernelDensity", {"metric": "canberra"}, np.array, "canberra"),
    ],
)
def test_only_auto_leaves_work_to_the_original(points, name, parameters, convert, cause):
    estimator = getattr(ours, name)
    assert estimator().fit(points[0]).engine_ == "kernweld"
    assert estimator(**parameters).fit(convert(points[0])).engine_ == "sklearn"
    with pytest.raises(ValueError, match=f"'cpu'.*{cause}"):
        estimator(device="cpu", **parameters).fit(convert(points[0]))


def test_a_pickle_holds_the_points_once_and_may_change_its_device(device, rng):
    base = rng.normal(size=(500, 20))
    search = ours.NearestNeighbors(device=device).fit(base)
    stored = pickle.dumps(search)
    assert len(stored) < 1.1 * base.nbytes
    loaded = pickle.loads(stored).set_params(device="cpu:portable")
    assert_array_equal(loaded.kneighbors(), search.kneighbors())
    assert "cpu:portable" in repr(loaded._index())


def test_a_grid_search_over_a_pipeline_of_frames(points):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(points[0], columns=list("abcde"))
    found, right = (
        GridSearchCV(
            make_pipeline(StandardScaler(), each).set_output(transform="pandas"),
            {"kneighborsclassifier__n_neighbors": [1, 9]},
            cv=2,
        ).fit(frame, frame["a"] > 0)
        for each in both("KNeighborsClassifier", "cpu")
    )
    assert_array_equal(found.cv_results_["mean_test_score"], right.cv_results_["mean_test_score"])
    distances = ours.KMeans(2).set_output(transform="pandas").fit_transform(frame)
    assert list(distances.columns) == ["kmeans0", "kmeans1"]
