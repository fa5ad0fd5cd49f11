"""hmlp.h's search and kernel sum, against the unfused steps that they replace."""

import ctypes
import itertools
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from .harness import Figure, Result, Row, Skipped, WrongAnswer, best_times, duration, ratio, row
from .machine import Machine

LIBRARY = Path(__file__).parent.parent / "build/bench/libhmlp_calls.so"
ARRAYS = ("A", "A2", "B", "B2", "w", "values", "amap", "bmap", "heap_indices", "indices")
FAR = 1.79e308
MOST_OVERHEAD = 0.05
BLOCK = 8192  # the most columns in one of the rival's products


class Shape(NamedTuple):
    m: int
    n: int
    k: int
    r: int = 1


class Arguments(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int) for name in Shape._fields),
        *((name, ctypes.c_void_p) for name in ARRAYS),
    )


class Workload:
    """As in HMLP's drivers: values in [0, 0.1), and maps that list every point in order."""

    def __init__(self, shape: Shape) -> None:
        if not LIBRARY.exists():
            raise Skipped(f"{LIBRARY} is not built")
        self._library = ctypes.CDLL(str(LIBRARY))
        m, n, k, r = self.shape = shape
        generator = np.random.default_rng(0)
        self.A, self.B, self.w = (generator.uniform(0, 0.1, each) for each in ((m, k), (n, k), n))
        self.A2, self.B2 = np.vecdot(self.A, self.A), np.vecdot(self.B, self.B)
        self.amap, self.bmap = np.arange(m, dtype=np.int32), np.arange(n, dtype=np.int32)
        self.values = np.zeros((m, r))
        self.heap_indices, self.indices = np.zeros((m, r), np.int32), np.zeros((m, r), np.int64)
        self._arguments = Arguments(*shape, *(getattr(self, name).ctypes.data for name in ARRAYS))
        self._products = np.empty((m, min(n, BLOCK)))

    def call(self, name: str, *more: Any) -> None:
        getattr(self._library, name)(ctypes.byref(self._arguments), *map(ctypes.c_int64, more))

    def unfused(self, pool: ThreadPoolExecutor, threads: int, loop: str) -> None:
        """Each thread has a share of the rows, so that no step waits for another's threads."""

        def take(first: int) -> None:
            rows = slice(first, first + share)
            products = self._products[rows]
            for column in range(0, self.shape.n, BLOCK):
                block = slice(column, column + BLOCK)
                np.matmul(self.A[rows], self.B[block].T, out=products)
                self.call(
                    loop, products.ctypes.data, first, len(products), column, products.shape[1]
                )
                if loop == "exp_of_products":
                    self.values[rows, 0] += products @ self.w[block]

        share = -(-self.shape.m // threads)
        list(pool.map(take, range(0, self.shape.m, share)))


def race(machine: Machine, shape: Shape, family: str, goal: float) -> Result:
    work = Workload(shape)
    start, loop = (FAR, "select_from_products") if family == "search" else (0, "exp_of_products")
    threads = len(os.sched_getaffinity(0))

    def afresh(call: Callable[[], None]) -> None:
        work.values.fill(start)
        call()

    with ThreadPoolExecutor(threads) as pool, threadpool_limits(1):
        calls = (
            partial(afresh, partial(work.unfused, pool, threads, loop)),
            partial(afresh, partial(work.call, f"hmlp_{family}")),
            partial(afresh, partial(work.call, f"direct_{family}", machine.context.handle.value)),
        )
        answers = []
        for call in calls:
            call()
            answers.append(np.sort(work.values))
        if not all(np.allclose(each, answers[0], rtol=1e-13, atol=1e-13) for each in answers):
            raise WrongAnswer("the results differ from the rival's")
        rival, ours = best_times(*calls[:2])
        # These differ by less than the noise of one call, so they get more turns.
        shim, direct = np.min([best_times(*calls[1:], budget=0.5) for _ in range(5)], axis=0)

    overhead = shim / direct - 1
    figures = [
        duration("hmlp.h", ours),
        duration("unfused", rival, "OpenBLAS, then compiled loops"),
        ratio("speed-up", rival / ours),
        Figure("the shim adds", f"{overhead:.1%}", f"to Kernweld's own {direct * 1e3:.2f} ms"),
    ]
    met = rival / ours >= goal and overhead < MOST_OVERHEAD
    return Result(figures).judge(f"at least {goal}x, and under {MOST_OVERHEAD:.0%} added", met)


def rows(machine: Machine) -> Iterator[Row]:
    if machine.is_gpu:
        return
    for m, n in (4096, 4096), (4096, 8 * BLOCK), (2048, 200 * BLOCK):
        description = f"dgsknn, {m:,} x {n:,} x 64, 16 neighbours"
        yield row(f"hmlp-knn-{n}", description, race, machine, Shape(m, n, 64, 16), "search", 4)
    for n, k in itertools.product((576, 8192), (4, 16, 64, 256)):
        description = f"Gaussian dgsks, 4,096 x {n:,} x {k}"
        yield row(f"hmlp-sum-{n}-{k}", description, race, machine, Shape(4096, n, k), "sum", 2)
