"""The cases that test_python.py runs under mpirun. Each compares the ranks with one process.

Rank 0 prints the name of each case that passes. A failure aborts them all.
"""

import sys
import tempfile
import traceback
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kernweld as kw

# Where the shards end, as shares of the rows: uneven, tiny and empty ones.
CUTS = {
    1: [[]],
    2: [[0.3], [0]],
    3: [[0.5, 0.5], [0.001, 0.7]],
    4: [[0.1, 0.1, 0.998], [0.25, 0.6, 1]],
}
CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


class Job:
    def __init__(self, comm, cuts, device):
        self.comm, self.cuts, self.rng = comm, cuts, np.random.default_rng(5)
        self.alone = {"device": device, "threads": 1}
        self.together = self.alone | {"comm": comm}
        self.is_last = comm.rank == comm.size - 1

    def own(self, array):
        ends = [round(cut * len(array)) for cut in (0, *self.cuts, 1)]
        return array[ends[self.comm.rank] : ends[self.comm.rank + 1]]

    def fails(self, words, rank=None):
        """All ranks must raise the last one's message."""
        prefix = f"^rank {self.comm.size - 1 if rank is None else rank}: " * (self.comm.size > 1)
        return pytest.raises(kw.Error, match=f"{prefix}.*{words}")


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        assert_array_equal(one, other)


def assert_same_clusters(job, found, expected):
    assert_array_equal(found.labels, job.own(expected.labels))
    assert found.iterations == expected.iterations
    assert_allclose(found.centers, expected.centers, 1e-12, 1e-13)
    assert_allclose(found.inertia, expected.inertia, 1e-12)
    assert_array_equal(found.centers, job.comm.bcast(found.centers))


@case
def neighbours(job):
    base = job.rng.integers(-2, 3, (3000, 6)).astype("f4")  # ties across the shards
    queries, mask = base[:70] + 1, job.rng.random(3000) < 0.5
    for metric in ("euclidean", "dot", "cosine", "sum(abs(x - y))"):
        for asked, k, bound in ((queries, 9, None), (queries[:3], 3100, 2), (queries[:0], 1, 1)):
            options = {"metric": metric, "max_distance": bound}
            assert_same(
                kw.knn(job.own(base), asked, k, mask=job.own(mask), **options, **job.together),
                kw.knn(base, asked, k, mask=mask, **options, **job.alone),
            )


@case
def self_search_and_index(job):
    base = job.rng.integers(0, 4, (1500, 5), np.uint8)
    expected = [job.own(each) for each in kw.knn(base, None, 4, **job.alone)]
    assert_same(kw.knn(job.own(base), None, 4, **job.together), expected)
    index = kw.Index(job.own(base)[:-2], **job.together)
    index.add(job.own(base)[-2:])
    assert_same(index.search(None, 4), expected)
    assert_same(index.search(base[:9], 4), kw.knn(base, base[:9], 4, **job.alone))


@case
def kmeans(job):
    x = job.rng.normal(size=(4000, 20)) + 2 * job.rng.normal(size=(8, 20))[np.arange(4000) // 500]
    x[::500] = 0
    weights = job.rng.integers(0, 3, 4000)
    far = np.vstack([x[1:58], np.full((3, 20), 1e3)])  # three clusters start empty
    for options in ({}, {"init": "random", "seed": 3}, {"metric": "cosine"}, {"init": far}):
        for pulls in (None, weights):
            own = None if pulls is None else job.own(pulls)
            assert_same_clusters(
                job,
                kw.kmeans(job.own(x), 60, weights=own, max_iter=6, **options, **job.together),
                kw.kmeans(x, 60, weights=pulls, max_iter=6, **options, **job.alone),
            )


@case
def kmeans_of_duplicates(job):
    x = np.repeat(job.rng.normal(size=(5, 2)), 200, 0)
    found, expected = kw.kmeans(job.own(x), 7, **job.together), kw.kmeans(x, 7, **job.alone)
    assert_same_clusters(job, found, expected)
    assert found.inertia == 0


@case
def pairwise(job):
    x, y = job.rng.integers(0, 5, (40, 3)) * 1.0, job.rng.integers(0, 5, (2000, 3)) * 1.0
    for reduce in ("sum", "min", "max", "logsumexp", "argmin", "argmax", "kmin", "kmax", None):
        text = "j % 2 - sqdist(x, y) / 7" if reduce in (None, "kmin", "kmax") else "x * y + j % 3"
        options = {"i": {"x": x}, "k": 5 if reduce in ("kmin", "kmax") else None}
        found = kw.pairwise(text, reduce, j={"y": job.own(y)}, **options, **job.together)
        expected = kw.pairwise(text, reduce, j={"y": y}, **options, **job.alone)
        assert_allclose(found, expected if reduce else job.own(expected.T).T, 1e-13)


@case
def gradients(job):
    x, y, cotangent = (job.rng.normal(size=shape) for shape in ((30, 12), (900, 12), 30))
    options = {"formula": "exp(-sqdist(x, y) / s)", "i": {"x": x}, "params": {"s": 9.0}}
    found = kw.Pairwise(reduce="sum", j={"y": job.own(y)}, **options, **job.together).vjp(cotangent)
    expected = kw.Pairwise(reduce="sum", j={"y": y}, **options, **job.alone).vjp(cotangent)
    for name, gradient in (expected | {"y": job.own(expected["y"])}).items():
        assert_allclose(found[name], gradient, 1e-10, 1e-13)


@case
def training(job):
    x = job.rng.normal(size=(300, 7, 3))
    labels = (x.sum((1, 2)) > 0).astype("i8")
    for layers, precision, error, options in (
        ("dense 9 tanh, dropout 0.3, dense 2", "f64", 1e-11, {}),
        ("lstm 5, dense 2", "f64", 1e-11, {"shuffle": False, "optimizer": "momentum"}),
        ("conv 4 3 tanh, dense 2", "f32", 1e-5, {"optimizer": "adamw"}),
        ("dense 16 tanh, dense 2", "f32", 1e-5, {}),
        ("dense 16 tanh, dense 2", "f16", 2e-3, {"optimizer": "momentum"}),
    ):
        samples = x.reshape(300, -1) if layers.startswith("dense") else x
        outcomes = []
        for place, part in ((job.together, job.own), (job.alone, np.asarray)):
            net = kw.Net(layers, samples.shape[1:], precision=precision, **place)
            given = {"x": part(samples), "y": part(labels), "loss": "cross_entropy"}
            losses = [*net.fit(**given, epochs=2, batch_size=64, learning_rate=0.01, **options)]
            losses += [net.step(**given), net.evaluate(**given)]
            outcomes.append(np.concatenate([losses, *net.parameters().values()], axis=None))
        assert_allclose(*outcomes, error, error, err_msg=layers)
        assert_array_equal(outcomes[0], job.comm.bcast(outcomes[0]))


@case
def streaming(job):
    x = job.rng.normal(size=(20_000, 16))
    limited = job.together | {"memory_limit": (3 + job.comm.rank) << 18}  # and so other blocks
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "own.npy"), job.own(x))
        own = np.load(Path(folder, "own.npy"), mmap_mode="r")
        assert_same(kw.knn(own, x[:900], 8, **limited), kw.knn(x, x[:900], 8, **job.alone))
        expected = kw.kmeans(x, 6, max_iter=2, **job.alone)
        assert_same_clusters(job, kw.kmeans(own, 6, max_iter=2, **limited), expected)
        options = {"formula": "dot(x, y)", "reduce": "argmax", "i": {"x": x[:20]}}
        found = kw.pairwise(j={"y": own}, **options, **limited)
        assert_array_equal(found, kw.pairwise(j={"y": x}, **options, **job.alone))


@case
def bad_input_on_one_rank(job):
    good, together, size = job.rng.normal(size=(50, 2)), job.together, job.comm.size
    spoilt = np.where(job.is_last & (np.arange(50) == 7)[:, None], np.nan, good)
    with job.fails(f"row {50 * size - 43} of the points has nan"):
        kw.kmeans(spoilt, 3, **together)
    with job.fails("must hold real numbers"):  # before the library is reached
        kw.knn([["a"]] if job.is_last else good, good, 1, **together)
    with job.fails("k is 0"):
        kw.knn(good, good, 1 - job.is_last, **together)
    with job.fails("unknown device"):
        kw.knn(good, good, 1, comm=job.comm, device="cpu" + "s" * job.is_last)
    with job.fails("threads is 'two'"):
        kw.knn(good, good, 1, comm=job.comm, threads="two" if job.is_last else 1)
    with job.fails("memory limit"):
        kw.kmeans(good, 3, **together, memory_limit=6000 if job.is_last else 1 << 30)
    with job.fails("outside its table"):
        sides = {"i": {"x": good}, "j": {"w": np.full(9, 5.0 * job.is_last)}}
        kw.pairwise("x[w]", "sum", **sides, **together)

    net = kw.Net("dense 2", 2, **together)
    with job.fails("the label in row 0 is 5"):
        net.fit(good, np.full(50, 5 * job.is_last), loss="cross_entropy")
    with job.fails("the loss is NaN"):
        net.fit(spoilt, good, batch_size=10, shuffle=False)
    assert net["training.step"] == 5 * (size - 1)
    assert_array_equal(net["0.weight"], job.comm.bcast(net["0.weight"]))


@case
def ranks_that_differ(job):
    if job.comm.size == 1:
        return
    good, together = job.rng.normal(size=(50, 3)), job.together
    with job.fails("the count of columns is 2, but on rank 0 it is 3"):
        kw.kmeans(good[:, job.is_last :], 3, **together)
    with job.fails("k is 2, but on rank 0 it is 1"):
        kw.knn(good, good, 1 + job.is_last, **together)
    with job.fails("its numbers are not those of rank 0"):
        kw.pairwise("s", "sum", i={"x": good}, j={"y": good}, params={"s": job.is_last}, **together)
    with job.fails("the seed or the options are not those of rank 0"):
        kw.Net("dense 3", 3, seed=job.is_last, **together).fit(good, good)
    with job.fails("this is k-means, but rank 0 is in a self-search"):
        kw.kmeans(good, 2, **together) if job.is_last else kw.knn(good, None, 2, **together)
    with job.fails("there are only", rank=0):
        kw.kmeans(good[:1], 5, **together)
    with job.fails("no rank has any samples", rank=0):
        kw.Net("dense 3", 3, **together).fit(good[:0], good[:0])
    with pytest.raises(kw.Error, match="not all in a radius"):
        kw.Index(good, **together).radius(good, 1)


def main(device):
    from mpi4py import MPI

    comm = MPI.COMM_WORLD.Split(0, -MPI.COMM_WORLD.rank)  # not the world's own order
    for name, function in CASES.items():
        try:
            for cuts in CUTS[comm.size]:
                function(Job(comm, cuts, device))
        except BaseException:
            traceback.print_exc()
            sys.stderr.flush()
            comm.Abort(1)
        comm.Barrier()
        if comm.rank == 0:
            print(name, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
