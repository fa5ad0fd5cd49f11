"""The memory of searches, as the context counts it and, on a CPU, as Linux does."""

import ctypes
import multiprocessing
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import kernweld as kw

from . import data
from .harness import MIB, Result, Row, row, size
from .knn import Generator, K, generated, shape
from .machine import Machine


class Meter:
    """Measures from its creation on, in a process that has done nothing else of size."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        kw.knn([[0.0]], None, 1, device=machine.name)  # starts the threads
        machine.memory()
        self.start = self._resident("VmRSS")
        Path("/proc/self/clear_refs").write_text("5")  # resets VmHWM

    @staticmethod
    def _resident(field: str) -> int:
        ctypes.CDLL(None).malloc_trim(0)  # freed memory would hide growth, or pass for it
        status = Path("/proc/self/status").read_text()
        return 1024 * int(re.findall(rf"{field}:\s*(\d+)", status)[0])

    def peak(self, outputs: int) -> dict[str, int]:
        return self._figures(self.machine.memory()[1], self._resident("VmHWM") - outputs)

    def held(self) -> dict[str, int]:
        return self._figures(self.machine.memory()[0], self._resident("VmRSS"))

    def _figures(self, counted: int, resident: int) -> dict[str, int]:
        growth = {} if self.machine.is_gpu else {"process's growth": resident - self.start}
        return {"context's count": counted} | growth


def within(figures: dict[str, int], allowed: int, rule: str) -> Result:
    result = Result([size(*figure) for figure in figures.items()] + [size("allowed", allowed)])
    return result.judge(rule, max(figures.values()) <= allowed)


def one_shot(device: str, generator: Generator, m: int, n: int, d: int) -> Result:
    machine, problem = Machine(device), generated(generator, m, n, d)
    search = problem.searcher(machine)
    meter = Meter(machine)
    answer = search()
    figures = meter.peak(outputs=answer[0].nbytes + answer[1].nbytes)
    problem.check(machine, answer)
    allowed = problem.base.nbytes + problem.queries.nbytes + 256 * MIB
    return within(figures, allowed, "a peak within the inputs' size plus 256 MiB")


def index(device: str, generator: Generator, m: int, n: int, d: int) -> Result:
    machine, problem = Machine(device), generated(generator, m, n, d)
    base, queries = machine.put(problem.base), machine.put(problem.queries)
    meter = Meter(machine)
    built = kw.Index(base, device=machine.name)
    answer = built.search(queries, K)  # whatever is built on first use counts too
    figures = meter.held()
    problem.check(machine, answer)
    allowed = 2 * problem.base.nbytes + 32 * n
    return within(figures, allowed, "holds at most twice the base plus 32 bytes a point")


def in_new_process(measure: Callable[..., Result], *arguments: object) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(measure, *arguments).result()


def rows(machine: Machine) -> Iterator[Row]:
    for dtype, generator in [("f32", data.gaussian), ("u8", data.random_bytes)]:
        for name, measure, sizes in [
            (f"memory-knn-{dtype}", one_shot, (2_000, 2_000_000, 64)),
            (f"memory-index-{dtype}-128", index, (500, 1_000_000, 128)),
            (f"memory-index-{dtype}-3", index, (500, 4_000_000, 3)),
        ]:
            yield row(name, shape(*sizes), in_new_process, measure, machine.name, generator, *sizes)
