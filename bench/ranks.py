"""One job over 1, 2, 4... ranks of one thread each, up to the count of CPUs, on loopback TCP.

Each row starts `python -m bench.ranks WORK` under Open MPI's launcher.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

import kernweld as kw

from . import data
from .data import Matrix
from .harness import Result, Row, Skipped, WrongAnswer, duration, row

if TYPE_CHECKING:  # the ranks need none of the rivals
    from .machine import Machine

_LAUNCHER = shlex.split(
    "mpirun --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,tcp "
    "--mca btl_tcp_if_include lo --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 0"
)

# Takes a function that picks this rank's rows, and options. Returns the call to time.
Work = Callable[..., Callable[[], Any]]
Share = Callable[[Matrix], Matrix]


def knn(own: Share, **options: Any) -> Callable[[], Any]:
    points = data.gaussian(502_000, 64)
    base, queries = own(points[2000:]), points[:2000].copy()
    return lambda: kw.knn(base, queries, 10, **options)[1]


def kmeans(own: Share, **options: Any) -> Callable[[], Any]:
    points = own(data.gaussian(200_000, 64))
    return lambda: kw.kmeans(points, 256, max_iter=10, **options).centers


def pairwise(own: Share, **options: Any) -> Callable[[], Any]:
    points = data.gaussian(200_000, 3)
    sides = {"i": {"x": points[:10_000]}, "j": {"y": own(points)}}
    return lambda: kw.pairwise("exp(-sqdist(x, y))", "sum", **sides, **options)  # type: ignore[arg-type]


def train(own: Share, **options: Any) -> Callable[[], Any]:
    x = own(data.gaussian(1 << 18, 32))
    y, layers = np.sin(x[:, :16]), "dense 128 relu, " * 3 + "dense 16"
    return lambda: kw.Net(layers, 32, **options).fit(x, y, batch_size=1 << 14)


WORKS: dict[str, tuple[Work, str, float]] = {
    "knn": (knn, "2,000 queries x 500,000 points x 64 columns, k=10", 0),
    "kmeans": (kmeans, "200,000 x 64, k=256: k-means++ and 10 iterations", 1e-9),
    "pairwise": (pairwise, "a Gaussian sum, 10,000 x 200,000 points of 3 columns", 1e-5),
    "train": (train, "32-128-128-128-16: 16 steps of Adam on batches of 2^14", 1e-4),
}


def time_on_ranks(name: str) -> None:
    """Rank 0 prints the slowest rank's best time of three, and the answer."""
    from mpi4py import MPI

    comm = MPI.COMM_WORLD

    def own(rows: Matrix) -> Matrix:
        return np.array_split(rows, comm.size)[comm.rank].copy()

    call = WORKS[name][0](own, device="cpu", threads=1, comm=comm if comm.size > 1 else None)
    best, answer = float("inf"), None
    for _ in range(3):
        comm.Barrier()
        start = time.perf_counter()
        answer = call()
        best = min(best, comm.allreduce(time.perf_counter() - start, MPI.MAX))
    if comm.rank == 0:
        print(json.dumps([best, np.asarray(answer).tolist()]))


def launch(name: str, count: int) -> tuple[float, Matrix]:
    command = [*_LAUNCHER, "-n", str(count), sys.executable, "-m", __name__, name]
    variables = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    run = subprocess.run(command, capture_output=True, text=True, env=variables)
    if run.returncode:
        raise WrongAnswer(f"{count} ranks failed: {run.stderr}")
    seconds, answer = json.loads(run.stdout)
    return seconds, np.array(answer)


def scale(name: str) -> Result:
    cpus = len(os.sched_getaffinity(0))
    if cpus < 2 or not shutil.which("mpirun"):
        raise Skipped("it needs Open MPI, and two CPUs")
    alone, expected = launch(name, 1)
    result, speed_ups = Result([duration("one process", alone)]), []
    for count in (1 << power for power in range(1, cpus.bit_length())):
        seconds, answer = launch(name, count)
        if not np.allclose(answer, expected, WORKS[name][2], WORKS[name][2]):
            raise WrongAnswer(f"{count} ranks differ from one process")
        speed_ups.append(alone / seconds)
        result.figures.append(duration(f"{count} ranks", seconds, f"{speed_ups[-1]:.2f}x"))
    return result.judge("two ranks reach 1.7x", speed_ups[0] >= 1.7)


def rows(machine: "Machine") -> Iterator[Row]:
    if not machine.is_gpu:
        for name, (_, description, _) in WORKS.items():
            yield row(f"ranks-{name}", description, scale, name)


if __name__ == "__main__":
    time_on_ranks(sys.argv[1])
