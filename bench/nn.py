"""Adam steps of small networks on a CPU, called from C, against PyTorch."""

import itertools
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .harness import Figure, Result, Row, Skipped, WrongAnswer, ratio, row
from .machine import Machine

DRIVER = Path(__file__).parent.parent / "build/bench/net_steps"
ROUNDS = 4
SECONDS = 0.3


class Workload(NamedTuple):
    widths: tuple[int, ...]
    batch: int
    loss: str
    goal: float


def time_steps(step: Callable[[], object]) -> float:
    """The least mean time over runs of a few milliseconds, as net_steps.c takes it."""
    best = float("inf")
    end = time.perf_counter() + SECONDS
    while (start := time.perf_counter()) < end:
        steps = 0
        while time.perf_counter() < start + 5e-3:
            step()
            steps += 1
        best = min(best, (time.perf_counter() - start) / steps)
    return best


def against_pytorch(machine: Machine, work: Workload) -> Result:
    try:
        import torch
    except ImportError as error:
        raise Skipped("PyTorch is not installed") from error
    if not DRIVER.exists():
        raise Skipped(f"{DRIVER} is not built")

    torch.manual_seed(0)
    pairs = itertools.pairwise(work.widths)
    modules = [each for pair in pairs for each in (torch.nn.Linear(*pair), torch.nn.ReLU())]
    model = torch.nn.Sequential(*modules[:-1])
    x = torch.randn(work.batch, work.widths[0])
    if work.loss == "mse":
        y = torch.randn(work.batch, work.widths[-1])
    else:
        y = torch.randint(work.widths[-1], (work.batch,))
    values = b"".join(t.detach().float().numpy().tobytes() for t in (*model.parameters(), x, y))
    measure = getattr(torch.nn.functional, "mse_loss" if work.loss == "mse" else work.loss)

    def stepper(fused: bool) -> Callable[[], Any]:
        optimizer = torch.optim.Adam(model.parameters(), fused=fused)

        def step() -> Any:
            optimizer.zero_grad()
            loss = measure(model(x), y)
            loss.backward()
            optimizer.step()
            return loss.detach()

        return step

    rivals = {"PyTorch": stepper(False), "PyTorch, fused Adam": stepper(True)}
    right = float([rivals["PyTorch"]() for _ in range(10)][-1])
    layers = " relu, ".join(f"dense {width}" for width in work.widths[1:])
    arguments = (DRIVER, machine.name, layers, work.widths[0], work.batch, work.loss, SECONDS)

    times = dict.fromkeys(("Kernweld", *rivals), float("inf"))
    for _ in range(ROUNDS):
        ours = subprocess.run(list(map(str, arguments)), input=values, capture_output=True)
        if ours.returncode:
            raise WrongAnswer(ours.stderr.decode())
        loss, seconds = map(float, ours.stdout.split())
        if abs(loss - right) > 1e-4 * right:
            raise WrongAnswer(f"the tenth loss is {loss}, but PyTorch's is {right}")
        times["Kernweld"] = min(times["Kernweld"], seconds)
        for name, step in rivals.items():
            times[name] = min(times[name], time_steps(step))
        time.sleep(0.05)  # until OpenMP's threads stop spinning

    speed_up = min(times[name] for name in rivals) / times["Kernweld"]
    figures = [Figure(name, f"{seconds * 1e6:.1f} us") for name, seconds in times.items()]
    result = Result([*figures, ratio("speed-up", speed_up, "over the fastest rival")])
    return result.judge(f"at least {work.goal}x", speed_up >= work.goal)


def rows(machine: Machine) -> Iterator[Row]:
    if not machine.name.startswith("cpu"):
        return
    for work in (
        Workload((32, 64, 64, 64, 64, 16), 1 << 14, "mse", 1.7),
        Workload((784, 256, 128, 10), 128, "cross_entropy", 1.4),
        Workload((32, 64, 64, 3), 1, "mse", 20),
    ):
        description = f"MLP {'-'.join(map(str, work.widths))}, Adam step, batch {work.batch}"
        yield row(f"net-step-{work.batch}", description, against_pytorch, machine, work)
