"""Small networks: steps in f32, the fused f16 MLP on a GPU, and accuracy on Fashion-MNIST."""

import itertools
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

import kernweld as kw
from kernweld._library import LOSSES, TrainOptions, lib

from . import data
from .direct import Direct
from .harness import Figure, Result, Row, Skipped, WrongAnswer, best_times, duration, ratio, row
from .machine import Machine

DRIVER = Path(__file__).parent.parent / "build/bench/net_steps"
ROUNDS = 4
SECONDS = 0.3


class Workload(NamedTuple):
    widths: tuple[int, ...]
    batch: int
    loss: Literal["mse", "cross_entropy"]
    goal: float | None = None

    def describe(self) -> str:
        return f"MLP {'-'.join(map(str, self.widths))}, Adam step, batch {self.batch}"

    def samples(self, torch: Any) -> tuple[Any, Any]:
        x = torch.randn(self.batch, self.widths[0])
        if self.loss == "mse":
            return x, torch.randn(self.batch, self.widths[-1])
        return x, torch.randint(self.widths[-1], (self.batch,))

    def measure(self, torch: Any) -> Any:
        return getattr(torch.nn.functional, "mse_loss" if self.loss == "mse" else self.loss)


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


def both_networks(torch: Any, widths: tuple[int, ...]) -> tuple[str, Any]:
    pairs = itertools.pairwise(widths)
    modules = [each for pair in pairs for each in (torch.nn.Linear(*pair), torch.nn.ReLU())]
    return " relu, ".join(f"dense {each}" for each in widths[1:]), torch.nn.Sequential(
        *modules[:-1]
    )


def torch_step(model: Any, optimizer: Any, measure: Any, x: Any, y: Any) -> Any:
    optimizer.zero_grad()
    loss = measure(model(x), y)
    loss.backward()
    optimizer.step()
    return loss.detach()


def against_pytorch(machine: Machine, work: Workload) -> Result:
    """Our steps are called from C."""
    torch = machine.torch
    if not DRIVER.exists():
        raise Skipped(f"{DRIVER} is not built")

    torch.manual_seed(0)
    layers, model = both_networks(torch, work.widths)
    x, y = work.samples(torch)
    values = b"".join(t.detach().float().numpy().tobytes() for t in (*model.parameters(), x, y))
    batch = work.measure(torch), x, y

    def stepper(fused: bool) -> Callable[[], Any]:
        return partial(torch_step, model, torch.optim.Adam(model.parameters(), fused=fused), *batch)

    rivals = {"PyTorch": stepper(False), "PyTorch, fused Adam": stepper(True)}
    right = float([rivals["PyTorch"]() for _ in range(10)][-1])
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

    return compare(times, work.goal)


def compare(times: dict[str, float], goal: float | None) -> Result:
    ours, *theirs = times.values()
    speed_up = min(theirs) / ours
    figures = [Figure(name, f"{seconds * 1e6:.1f} µs") for name, seconds in times.items()]
    result = Result([*figures, ratio("speed-up", speed_up, "over the fastest rival")])
    return result if goal is None else result.judge(f"at least {goal}x", speed_up >= goal)


def replayed(machine: Machine, work: Workload) -> Result:
    """A small f32 step on a GPU. Each rival reads its loss back, as our step does."""
    torch, repeats = machine.torch, 20
    torch.manual_seed(0)
    layers, model = both_networks(torch, work.widths)
    net = kw.Net(layers, work.widths[0], device=machine.name)
    model.load_state_dict({name: torch.tensor(each) for name, each in net.parameters().items()})
    model.to(machine.name)
    x, y = (each.to(machine.name) for each in work.samples(torch))
    optimizer = torch.optim.Adam(model.parameters(), fused=True, capturable=True)
    step = partial(torch_step, model, optimizer, work.measure(torch), x, y)

    machine.finish()
    with torch.cuda.stream(torch.cuda.Stream()):  # PyTorch captures only what has run on one
        right = [float(step()) for _ in range(10)][-1]
    loss = [net.step(x, y, loss=work.loss) for _ in range(10)][-1]
    if not abs(loss - right) <= 1e-4 * right:
        raise WrongAnswer(f"the tenth loss is {loss}, but PyTorch's is {right}")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = step()

    with Direct(machine) as direct:
        arguments = (*map(direct.lend, (x, y.float())), TrainOptions(loss=LOSSES[work.loss]), None)
        machine.finish()
        calls = {
            "Kernweld": direct.repeated(repeats, False, lib.kw_net_step, net._handle, *arguments),
            "PyTorch, fused Adam": lambda: [float(step()) for _ in range(repeats)],
            "PyTorch, as a CUDA graph": lambda: [
                (graph.replay(), float(captured)) for _ in range(repeats)
            ],
        }
        times = best_times(*calls.values())
    return compare(
        {name: each / repeats for name, each in zip(calls, times, strict=True)}, work.goal
    )


def fused(machine: Machine, width: int, batch: int, goals: tuple[float, float] | None) -> Result:
    """Inputs and outputs are f32. Our calls go through the C interface, ten at a time."""
    torch, repeats = machine.torch, 10
    layers, model = both_networks(torch, (32, *[width] * 4, 16))
    net = kw.Net(layers, 32, precision="f16", device=machine.name)
    model.load_state_dict({name: torch.tensor(each) for name, each in net.parameters().items()})
    model.to(machine.name)
    x, y = machine.put(data.gaussian(batch, 32)), machine.put(data.gaussian(batch, 16))
    optimizer = torch.optim.Adam(model.parameters(), fused=True)

    def infer_with_torch(half: bool = True) -> Any:
        with torch.no_grad(), torch.autocast("cuda", enabled=half):
            return model(x)

    def step_with_torch(half: bool = True) -> float:
        optimizer.zero_grad()
        with torch.autocast("cuda", enabled=half):
            loss = torch.nn.functional.mse_loss(model(x), y)
        loss.backward()
        optimizer.step()
        return float(loss.detach())

    # Each of the five layers rounds its inputs and its weights to 11 bits.
    out, right = net.predict(x), infer_with_torch(half=False)
    if not (out - right).norm() <= 10 * 2**-11 * right.norm():
        raise WrongAnswer("the outputs are too far from PyTorch's in f32")
    falls = [
        np.ptp([step() for _ in range(10)])
        for step in (partial(net.step, x, y), partial(step_with_torch, half=False))
    ]
    if not abs(falls[0] - falls[1]) <= 0.02 * falls[1]:
        raise WrongAnswer(f"ten steps lower the loss by {falls[0]}, but PyTorch's by {falls[1]}")

    with Direct(machine) as direct:
        inputs, targets, outputs = map(direct.lend, (x, y, out))
        machine.finish()
        ours = best_times(
            direct.repeated(repeats, False, lib.kw_net_predict, net._handle, inputs, None, outputs),
            direct.repeated(
                repeats, False, lib.kw_net_step, net._handle, inputs, targets, None, None
            ),
        )

    def infer_and_wait() -> None:
        infer_with_torch()
        machine.finish()

    theirs = best_times(infer_and_wait, step_with_torch)
    result = Result()
    for name, seconds, rival in zip(("inference", "Adam step"), ours, theirs, strict=True):
        note = f"PyTorch in f16: {rival * 1e3:.2f} ms"
        result.figures.append(Figure(name, f"{seconds / repeats * 1e3:.3f} ms", note))
    if goals is None:
        return result
    met = all(each / repeats * 1e3 <= goal for each, goal in zip(ours, goals, strict=True))
    return result.judge(f"at most {goals[0]:g} and {goals[1]:g} ms on an H100", met)


def accuracy(machine: Machine, layers: str, epochs: int, goal: float) -> Result:
    """Adam at its defaults, and then for a quarter as long at a tenth of the rate."""
    x, tests = (
        machine.put(data.fashion(part).reshape(-1, 28, 28, 1)) for part in ("train", "t10k")
    )
    net = kw.Net(layers, (28, 28, 1), device=machine.name)
    fit = partial(net.fit, x, machine.put(data.fashion_labels("train")), loss="cross_entropy")
    start = time.perf_counter()
    fit(epochs=epochs)
    fit(epochs=epochs // 4, learning_rate=1e-4)
    figures = [duration("training", time.perf_counter() - start)]
    share = (machine.get(net.predict(tests)).argmax(1) == data.fashion_labels("t10k")).mean()
    figures.append(Figure("test accuracy", f"{share:.4f}"))
    return Result(figures).judge(f"at least {goal}, the published figure", share >= goal)


def rows(machine: Machine) -> Iterator[Row]:
    if machine.is_gpu:
        for width, power, goals in (
            (64, 20, (0.13, 0.40)),
            (128, 20, (0.266, 1.495)),
            (64, 14, None),
        ):
            description = f"f16 MLP 32-{width} (four times)-16, batch 2^{power}"
            yield row(
                f"net-fused-{width}-{power}", description, fused, machine, width, 1 << power, goals
            )
        for work in (
            Workload((784, 256, 128, 10), 128, "cross_entropy"),
            Workload((32, 64, 64, 3), 1, "mse"),
        ):
            yield row(f"net-replay-{work.batch}", work.describe(), replayed, machine, work)
    else:
        for work in (
            Workload((32, 64, 64, 64, 64, 16), 1 << 14, "mse", 1.7),
            Workload((784, 256, 128, 10), 128, "cross_entropy", 1.4),
            Workload((32, 64, 64, 3), 1, "mse", 20),
        ):
            yield row(f"net-step-{work.batch}", work.describe(), against_pytorch, machine, work)
    dense = "dense 256 relu, dense 128 relu, dense 100 relu, dense 10"
    yield row("net-accuracy-dense", dense, accuracy, machine, dense, 12, 0.883)
    convolved = ", ".join(f"conv {count} 3x3 padding same relu, pool 2" for count in (32, 64))
    convolved += ", dense 128 relu, dropout 0.3, dense 10"
    yield row("net-accuracy-conv", convolved, accuracy, machine, convolved, 8, 0.916)
