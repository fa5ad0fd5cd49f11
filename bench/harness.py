"""What every workload shares: rows, timing, and the form of a result."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

MIB = 1 << 20


class WrongAnswer(Exception):
    """A wrong answer has no time."""


class Skipped(Exception):
    """The row needs something that this machine lacks."""


class Figure(NamedTuple):
    label: str
    value: str
    note: str = ""


def duration(label: str, seconds: float, note: str = "") -> Figure:
    if seconds < 1e-4:
        return Figure(label, f"{seconds * 1e6:.1f} µs", note)
    return Figure(label, f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.2f} ms", note)


def size(label: str, count: int, note: str = "") -> Figure:
    return Figure(label, f"{count / MIB:.1f} MiB", note)


def ratio(label: str, value: float, note: str = "") -> Figure:
    return Figure(label, f"{value:.2f}x", note)


@dataclass
class Result:
    figures: list[Figure] = field(default_factory=list)
    verdict: str = "without a goal"

    def judge(self, goal: str, met: bool) -> "Result":
        self.verdict = "met" if met else "missed"
        self.figures.append(Figure("goal", "met" if met else "MISSED", goal))
        return self

    def __str__(self) -> str:
        lines = (f"  {label:22}{value:>12}   {note}" for label, value, note in self.figures)
        return "\n".join(line.rstrip() for line in lines)


class Row(NamedTuple):
    name: str
    description: str
    run: Callable[[], Result]


def row(name: str, description: str, run: Callable[..., Result], *arguments: object) -> Row:
    return Row(name, description, partial(run, *arguments))


def best_times(*calls: Callable[[], object], budget: float = 3, pause: float = 0) -> list[float]:
    """The least time of each call, which must wait for its own work.

    The calls take turns, so that a noisy machine treats them alike: for 20 rounds or `budget`
    seconds a call, and at least twice. Each waits `pause` seconds first.
    """
    best = [float("inf")] * len(calls)
    deadline = time.perf_counter() + budget * len(calls)
    for turn in range(20):
        if turn >= 2 and time.perf_counter() > deadline:
            break
        for i, call in enumerate(calls):
            time.sleep(pause)
            start = time.perf_counter()
            call()
            best[i] = min(best[i], time.perf_counter() - start)
    return best
