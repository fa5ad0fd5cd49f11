"""Inputs several times the memory limit give the answers of those that fit."""

import ctypes
import itertools
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kernweld as kw
from kernweld._context import get_context
from kernweld._library import lib

from .conftest import require

LIMIT = 1 << 20


@pytest.fixture(params=["cpu", "cuda"])
def on(request):
    """The options of a call under the limit, with more threads than that has room for."""
    return {"device": require(request.param), "threads": 6, "memory_limit": LIMIT}


@pytest.fixture
def mapped(tmp_path):
    names = itertools.count()

    def save(array, mode="r"):
        np.save(path := tmp_path / f"{next(names)}.npy", array)
        return np.load(path, mmap_mode=mode)

    return save


def context_of(on):
    return get_context(on["device"], on["threads"], memory_limit=on["memory_limit"])


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        assert_array_equal(one, other)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "dot", "manhattan", "max(abs(x - y))"])
def test_knn(on, mapped, rng, metric):
    base = rng.integers(-3, 4, (70_001, 16)).astype(np.float32)  # ties across the blocks
    queries, mask = rng.normal(size=(40, 16)).round(), rng.random(len(base)) < 0.7
    for options in ({}, {"mask": mask}, {"max_distance": 0.3 if metric == "cosine" else 6}):
        assert_same(
            kw.knn(mapped(base), queries, 5, metric=metric, **options, **on),
            kw.knn(base, queries, 5, metric=metric, **options, device="cpu"),
        )


def test_blocks_share_a_projection_until_the_points_drift(mapped, rng):
    def cloud(rows):
        return (rng.normal(size=(rows, 6)) @ rng.normal(size=(6, 160))).astype(np.float32)

    base = np.vstack([cloud(12_000), 1000 + cloud(12_001)])
    queries, on = base[::40] + 0.1, {"device": "cpu", "threads": 2, "memory_limit": 4 * LIMIT}
    assert_same(kw.knn(mapped(base), queries, 3, **on), kw.knn(base, queries, 3, method="plain"))
    assert re.search(r"screen on \d\d of 160", context_of(on).explain())


def test_queries_and_results_go_in_blocks_too(on, mapped, rng):
    points = rng.normal(size=(5000, 64))
    assert_same(kw.knn(mapped(points), None, 20, **on), kw.knn(points, None, 20, device="cpu"))
    many = rng.normal(size=(64, 9000)).T
    assert_same(kw.knn(points[:99], many, 30, **on), kw.knn(points[:99], many, 30, device="cpu"))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"init": "random", "tol": 0},
        {"metric": "cosine"},
        {"weights": True},
        {"weights": True, "metric": "cosine", "init": "random"},
    ],
    ids=str,
)
def test_kmeans_has_the_same_bits(on, mapped, rng, options):
    x = rng.normal(size=(24_321, 24)) + 3 * rng.normal(size=(9, 24))[rng.integers(0, 9, 24_321)]
    x[::1000] = 0
    if "weights" in options:
        options = options | {"weights": rng.integers(0, 4, len(x)) / 3}
    found = kw.kmeans(mapped(x), 45, max_iter=4, **options, **on)
    assert_same(vars(found).values(), vars(kw.kmeans(x, 45, max_iter=4, **options)).values())


def test_kmeans_of_narrow_points_and_empty_clusters(on, mapped, rng):
    pixels = rng.integers(0, 256, (256 * 1201 + 3, 3), np.uint8)  # the labels outweigh the limit
    start = np.vstack([pixels[:5], np.full((3, 3), 1e4)])
    for init in ("k-means++", start):
        found = kw.kmeans(mapped(pixels), 8, init=init, max_iter=3, **on)
        assert_same(
            vars(found).values(), vars(kw.kmeans(pixels, 8, init=init, max_iter=3)).values()
        )


def test_kmeans_names_a_bad_row(on, mapped):
    x = np.zeros((50_000, 8))
    x[43_210, 5] = np.nan
    with pytest.raises(kw.Error, match="row 43210 of the points has nan in column 5"):
        kw.kmeans(mapped(x), 2, **on)


def test_maps(on, mapped, rng):
    a, b = rng.normal(size=(2, 3, 200_001)).astype(np.float32)
    table, column = rng.normal(size=7).astype(np.float32), np.float32([[1], [2], [3]])
    text, inputs = "a * b + t[abs(a) > 1] * c + s", {"t": table, "c": column, "s": 0.5}
    whole, streamed = inputs | {"a": a, "b": b}, inputs | {"a": mapped(a), "b": mapped(b)}
    expected = kw.map(text, whole, device=on["device"])
    assert_array_equal(kw.map(text, streamed, **on), expected)
    assert re.search(r"in \d\d+ blocks", context_of(on).explain())
    assert kw.map(text, streamed, reduce="min", **on) == expected.min()
    assert kw.map(text, streamed, reduce="max", **on) == expected.max()
    assert_allclose(kw.map(text, streamed, reduce="sum", **on), expected.sum(dtype="f8"), 1e-5)

    both = mapped(a, "r+")
    kw.map(text, whole | {"a": both}, out=both, **on)
    assert_array_equal(np.load(both.filename), expected)


def test_a_map_whose_result_overlaps_its_input(on, mapped):
    values = mapped(np.arange(60_000.0), "r+")
    kw.map("2 * a", {"a": values[::-1]}, out=values, **on | {"memory_limit": 3 * LIMIT // 4})
    assert_array_equal(values, 2 * np.arange(60_000.0)[::-1])


def test_private_pages_are_never_dropped(on, mapped):
    changed = mapped(np.zeros(400_000), "c")
    changed += 1
    for array in (changed, mapped(np.ones(400_000)).copy()):
        assert kw.map("a", {"a": array}, reduce="sum", **on) == 400_000
        assert array.min() == 1


REDUCTIONS = ["sum", "min", "max", "logsumexp", "argmin", "argmax", "kmin", "kmax"]


@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize(("m", "n"), [(30, 150_001), (150_001, 30)])
def test_pairwise(on, mapped, rng, reduce, m, n):
    x, y = rng.integers(0, 9, (m, 3)).astype("f8"), rng.integers(0, 9, (n, 3)).astype("f8")
    text = "(i + j) % 3 - sqdist(x, y) / s"
    options = {"params": {"s": 8.0}, "k": 4 if reduce[0] == "k" else None}
    found = kw.pairwise(text, reduce, i={"x": mapped(x)}, j={"y": mapped(y)}, **options, **on)
    expected = kw.pairwise(text, reduce, i={"x": x}, j={"y": y}, **options, device=on["device"])
    assert_allclose(found, expected, 1e-13 * (reduce == "logsumexp"), 1e-13)


def test_pairwise_with_batches_index_maps_and_gradients(on, mapped, rng):
    x, y, w = rng.normal(size=(2, 20, 12)), rng.normal(size=(2, 15_000, 12)), rng.random(15_000)
    rows, cotangent = rng.integers(0, 20, 33), rng.normal(size=(2, 33))

    def plan(y, reduce="sum", **options):
        return kw.Pairwise(
            "exp(-sqdist(x, y) / s) * w", reduce, i={"x": x}, j={"y": y, "w": w},
            params={"s": 9.0}, i_rows=rows, **options,
        )  # fmt: skip

    streamed, whole = plan(mapped(y), **on), plan(y, device="cpu")
    assert_allclose(streamed(), whole(), 1e-12)
    expected = whole.vjp(cotangent)
    for name, gradient in streamed.vjp(cotangent).items():
        assert_allclose(gradient, expected[name], 1e-9, 1e-12, err_msg=name)
    assert_allclose(plan(mapped(y), None, **on)(), plan(y, None, device="cpu")(), 1e-12)
    with pytest.raises(kw.Error, match="memory limit"):  # its gradient needs all of j at once
        plan(mapped(y), "logsumexp", **on).vjp(cotangent, "x")


def test_every_limit_gives_the_answer_or_a_refusal(on, mapped, rng):
    x = rng.normal(size=(3000, 10))
    calls = [
        lambda x, **options: kw.knn(x, x[:50], 3, **options),
        lambda x, **options: [kw.kmeans(x, 5, max_iter=2, **options).centers],
        lambda x, **options: [
            kw.pairwise("dot(x, y)", "argmax", i={"x": x[:9]}, j={"y": x}, **options)
        ],
    ]
    for call in calls:
        expected, source, outcomes = call(x), mapped(x), set()
        for limit in np.geomspace(8000, LIMIT, 12).astype(int):
            options = on | {"memory_limit": limit}
            try:
                assert_same(call(source, **options), expected)
                outcomes.add("answered")
            except kw.Error as error:
                outcomes.add("refused" if "memory limit" in str(error) else f"{limit}: {error}")
            used = ctypes.c_int64()
            lib.kw_context_memory(context_of(options).handle, used, None)
            assert used.value < 1000 + limit // 4  # a device keeps some scratch
        assert outcomes == {"answered", "refused"}


def test_more_room_never_makes_kmeans_fail(on, mapped, rng):
    x = mapped(rng.normal(size=(5000, 16)))  # which comes to fit, at first with little to spare
    expected = kw.kmeans(x, 6, max_iter=1).centers
    for limit in range(LIMIT // 2, 2 * LIMIT, LIMIT // 8):
        found = kw.kmeans(x, 6, max_iter=1, **on | {"memory_limit": limit})
        assert_array_equal(found.centers, expected)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_pages_are_dropped(on, mapped, rng):
    def resident():
        return int(re.search(r"RssFile:\s*(\d+)", Path("/proc/self/status").read_text())[1]) << 10

    base = mapped(rng.random((250_000, 32), np.float32))
    kw.knn(np.array(base[:999]), np.ones((9, 32)), 1, **on)
    before = resident()
    kw.knn(base, np.ones((9, 32)), 1, **on)
    assert resident() - before < base.nbytes / 8
