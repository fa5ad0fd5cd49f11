"""Layouts and types of NumPy input."""

import tracemalloc

import numpy as np
import pytest

import kernweld as kw
from kernweld._context import get_context

from . import oracle
from .oracle import assert_same, points

LAYOUTS = {
    "column-major": np.asfortranarray,
    "every other": lambda x: x[::2, ::2],
    "reversed": lambda x: x[::-1, ::-1],
    "broadcast": lambda x: np.broadcast_to(x[0], x.shape),
    "read-only": lambda x: np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_are_read_in_place(device, rng, layout):
    base, queries = (LAYOUTS[layout](points(rng, rows, 40)) for rows in (8000, 6))
    expected = oracle.knn(base, queries, 4)
    assert_same(kw.Index(base, borrow=True, device=device).search(queries, 4), expected)
    tracemalloc.start()  # NumPy reports its allocations here
    try:
        found = kw.knn(base, queries, 4, device=device)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_same(found, expected)
    assert peak < base.nbytes / 4


@pytest.mark.parametrize("dtype", ["?", "i2", "u2", "i4", "u4", "i8", "u8", "g", ">f4", ">i2"])
def test_other_types_are_converted(rng, dtype):
    base, queries = points(rng, 50, 3, dtype), points(rng, 5, 3, dtype)
    assert_same(kw.knn(base, queries, 4), oracle.knn(base, queries, 4))


def test_misaligned_field_of_a_record(rng):
    records = np.zeros(50, [("label", "u1"), ("point", "f4", 3)])
    records["point"] = base = points(rng, 50, 3)
    assert_same(kw.knn(records["point"], None, 4), oracle.knn(base, None, 4))


def test_conversion_keeps_every_bit():
    assert kw.knn([[2**60], [2**60 + 256]], None, 1)[0].tolist() == [[256], [256]]
    assert kw.knn(np.array([[2**24 + 1]], "i4"), [[0.0]], 1)[0].item() == 2**24 + 1
    assert kw.knn(np.array([[np.nan], [2]], ">f4"), [[0]], 2)[1].tolist() == [[1, -1]]
    assert kw.knn([[1e300, 2**60, np.inf]], [[0, 0, 0]], 1)[0].item() == np.inf


@pytest.mark.parametrize(
    ("base", "message"),
    [
        ([[2**53 + 1]], "9007199254740993.*exactly"),
        ([[2**53 + 1], [0.5]], "9007199254740993.*exactly"),
        (np.array([[2**63 - 1]]), "9223372036854775807.*exactly"),
        (np.array([[2**64 - 1]], "u8"), "18446744073709551615.*exactly"),
        (np.zeros((1, 1), complex), "complex128.*real numbers"),
        ([["1"]], "real numbers"),
        ([[None]], "real numbers"),
        ([[1], [2, 3]], "not an array"),
        (np.ma.masked_equal([[1.0], [2.0]], 2), "masked"),
    ],
)
def test_values_are_never_changed(base, message):
    with pytest.raises(kw.Error, match=f"base .*{message}"):
        kw.knn(base, None, 1)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [("f4", 0.1), ("f2", 1e6), ("u1", -1), ("i1", np.uint8(200)), ("u1", np.nan)],
)
def test_added_points_must_fit_the_base_type(dtype, value):
    with pytest.raises(kw.Error, match="exactly"):
        kw.Index(np.zeros((1, 1), dtype)).add([[value]])


def test_auto_keeps_small_jobs_on_the_cpu_and_sends_large_ones_to_a_gpu(monkeypatch):
    monkeypatch.delenv("KERNWELD_DEVICE", raising=False)
    best = get_context("auto", None).name
    if best.startswith("cpu"):
        pytest.skip("needs a GPU")
    for rows, device in ((100, "cpu"), (20_000, best)):
        points = np.zeros((rows, 8), np.float32)
        plan = kw.Pairwise("dot(x, y)", "sum", i={"x": points}, j={"y": points})
        assert plan._context.name.startswith(device)
