import copy
import doctest
import gc
import pickle
import weakref

import numpy as np
import pytest

import kernweld as kw

from . import oracle
from .oracle import METRICS, assert_same, points

DTYPES = [np.float64, np.float32, np.float16, np.uint8, np.int8]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("method", ["auto", "plain"])
def test_knn_and_index_equal_the_oracle(device, rng, metric, method):
    options = {"metric": metric, "method": method, "device": device}
    for n, m, d, k in [(1, 1, 1, 1), (65, 17, 3, 70), (3000, 70, 33, 10)]:
        base, queries = points(rng, n, d), points(rng, m, d)
        expected = oracle.knn(base, queries, k, metric)
        assert_same(kw.knn(base, queries, k, **options), expected)
        assert_same(kw.Index(base, **options).search(queries, k), expected)


@pytest.mark.parametrize("metric", METRICS)
def test_reference_equals_the_oracle(rng, metric):
    base, queries = points(rng, 200, 9), points(rng, 20, 9)
    found = kw.knn(base, queries, 7, metric=metric, method="reference")
    assert_same(found, oracle.knn(base, queries, 7, metric))


@pytest.mark.parametrize("base_dtype", DTYPES)
def test_every_pair_of_types(device, rng, base_dtype):
    base = points(rng, 300, 20, base_dtype)
    for dtype in DTYPES:
        queries = points(rng, 9, 20, dtype)
        assert_same(kw.knn(base, queries, 5, device=device), oracle.knn(base, queries, 5))


def test_self_search(device, rng):
    base = points(rng, 200, 2)
    expected = oracle.knn(base, None, 6)
    assert_same(kw.knn(base, None, 6, device=device), expected)
    assert_same(kw.Index(base, device=device).search(None, 6), expected)


@pytest.mark.parametrize("mask_dtype", [bool, np.uint8, np.int64])
def test_mask(device, rng, mask_dtype):
    base, queries = points(rng, 400, 5), points(rng, 30, 5)
    mask = rng.integers(0, 3, 800).astype(mask_dtype)[::2]
    index = kw.Index(base, device=device)
    expected = oracle.knn(base, queries, 8, mask=mask)
    assert_same(kw.knn(base, queries, 8, mask=mask, device=device), expected)
    assert_same(index.search(queries, 8, mask=mask), expected)
    assert_same(index.radius(queries, 6, mask=mask), oracle.radius(base, queries, 6, mask=mask))


@pytest.mark.parametrize(("metric", "bound"), [("euclidean", 3), ("manhattan", 0), ("dot", 50)])
def test_bounds_are_inclusive(device, rng, metric, bound):
    base, queries = points(rng, 300, 3), points(rng, 40, 3)
    index = kw.Index(base, metric=metric, device=device)
    expected = oracle.knn(base, queries, 40, metric, max_distance=bound)
    assert bound in expected[0]
    assert -1 in expected[1]
    options = {"metric": metric, "max_distance": bound, "device": device}
    assert_same(kw.knn(base, queries, 40, **options), expected)
    assert_same(index.search(queries, 40, max_distance=bound), expected)
    assert_same(index.radius(queries, bound), oracle.radius(base, queries, bound, metric))


@pytest.mark.parametrize("pairs_once", [False, True])
def test_radius_self_search(device, rng, pairs_once):
    base = points(rng, 300, 3)
    found = kw.Index(base, device=device).radius(None, 2, pairs_once=pairs_once)
    assert_same(found, oracle.radius(base, None, 2, pairs_once=pairs_once))


def test_radius_limit_gives_the_count(device):
    index = kw.Index(np.zeros((37, 2)), device=device)
    with pytest.raises(kw.Error, match="111"):
        index.radius(np.zeros((3, 2)), 1, limit=110)
    assert index.radius(np.zeros((3, 2)), 1, limit=111)[0].tolist() == [0, 37, 74, 111]


def test_nothing_to_find_or_to_ask(device):
    index = kw.Index([[0.0], [1.0]], device=device)
    assert [part.tolist() for part in index.radius([[9.0]], 1)] == [[0, 0], [], []]
    assert [part.tolist() for part in index.radius(np.empty((0, 1)), 1)] == [[0], [], []]
    assert [part.shape for part in index.search(np.empty((0, 1)), 3)] == [(0, 3), (0, 3)]


@pytest.mark.parametrize("borrow", [False, True])
@pytest.mark.parametrize("first", [0, 100])
def test_add(device, rng, borrow, first):
    base, queries = points(rng, 500, 6), points(rng, 20, 6)
    index = kw.Index(base[:first], borrow=borrow, device=device)
    assert len(index) == first
    index.add(base[first:499])
    index.add(base[499:].tolist())
    assert len(index) == 500
    assert_same(index.search(queries, 9), oracle.knn(base, queries, 9))
    assert_same(index.search(None, 2), oracle.knn(base, None, 2))


def test_refused_addition_leaves_the_index_whole(device):
    index = kw.Index(np.array([[1], [5]], np.uint8), device=device)
    with pytest.raises(kw.Error, match=r"256.*uint8"):
        index.add([[256]])
    with pytest.raises(kw.Error, match="column"):
        index.add([[1, 2]])
    assert index.search([[4]], 3)[1].tolist() == [[1, 0, -1]]


def test_index_copies_its_base(device, rng):
    base = points(rng, 100, 4)
    expected = oracle.knn(base, None, 3)
    index = kw.Index(base, device=device)
    base[:] = 0
    alive = weakref.ref(base)
    del base
    assert alive() is None
    assert_same(index.search(None, 3), expected)


def test_borrowing_index_keeps_its_base_alive(device, rng):
    base = points(rng, 100, 4)
    expected = oracle.knn(base, None, 3)
    index = kw.Index(base, borrow=True, device=device)
    alive = weakref.ref(base)
    del base
    gc.collect()
    assert alive() is not None
    assert_same(index.search(None, 3), expected)
    del index
    assert alive() is None


@pytest.mark.parametrize("clone", [copy.copy, lambda index: pickle.loads(pickle.dumps(index))])
def test_a_copy_of_an_index_is_its_own(clone):
    index = kw.Index([[1.0, 1.0]], metric="manhattan")
    index.add([[4.0, 5.0]])
    twin = clone(index)
    index.add([[0.0, 0.0]])
    del index
    distances, indices = twin.search([[0.0, 0.0]], 3)
    assert (distances.tolist(), indices.tolist()) == ([[2, 9, np.inf]], [[0, 1, -1]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"queries": np.zeros((2, 7))}, r"7.*3|3.*7"),
        ({"queries": np.zeros(3)}, r"queries has shape \(3,\).*x\[None, :\]"),
        ({"base": np.zeros((2, 2, 3))}, r"base has shape \(2, 2, 3\)"),
        ({"base": 1.0}, r"base has shape \(\)"),
        ({"k": 0}, "k is 0"),
        ({"k": -3}, "k is -3"),
        ({"k": 2.0}, "k is 2.0, but must be an integer"),
        ({"k": 2**64 + 1}, "does not fit"),
        ({"k": 2**62}, "cannot allocate"),
        ({"metric": "hamming"}, "'hamming'.*euclidean"),
        ({"method": "fast"}, "'fast'.*plain"),
        ({"device": "abacus"}, "abacus"),
        ({"device": "cpu\0:x"}, "must be a name"),
        ({"device": 0}, "must be a name"),
        ({"threads": -1}, "-1"),
        ({"threads": 2**32 + 1}, "does not fit"),
        ({"mask": [True] * 4}, r"4.*5|5.*4"),
        ({"mask": [0.5] * 5}, "mask holds 0.5"),
        ({"max_distance": np.nan}, "max_distance is nan"),
        ({"max_distance": "1"}, "must be a number"),
    ],
)
def test_bad_arguments_are_named(change, message):
    good = {"base": np.zeros((5, 3)), "queries": np.zeros((2, 3)), "k": 1}
    with pytest.raises(kw.Error, match=message):
        kw.knn(**good | change)
    assert kw.knn(**good)[1].tolist() == [[0], [0]]


def test_the_examples_in_the_docstring():
    result = doctest.testmod(kw)
    assert result.attempted
    assert not result.failed


def test_repeated_small_searches_see_each_change(device, rng):
    """Their arrays' descriptions are kept, but neither their values nor the base itself."""
    memory = points(rng, 40, 6)
    results, expected = [], []
    for turn in range(30):
        memory[:] = points(rng, 40, 6)
        base = [memory[:20], memory[::2], memory[20:]][turn % 3]
        base.flags.writeable = turn % 2 == 0
        queries, k = points(rng, 2, 12)[:, ::2], 1 + turn % 5 // 2
        metric = "dot" if turn % 7 == 0 else "euclidean"
        results.append(kw.knn(base, queries, k, metric=metric, device=device))
        expected.append(oracle.knn(base, queries, k, metric))
        with pytest.raises(kw.Error, match="columns"):
            kw.knn(base, queries[:, :5], k, device=device)
    for found, right in zip(results, expected, strict=True):
        assert_same(found, right)
    watcher = weakref.ref(memory)
    del memory, base
    assert watcher() is None
