"""Products and convolution, against OpenBLAS and PyTorch, or on a GPU cuBLAS and cuDNN."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import kernweld as kw
from kernweld._library import ConvOptions, GemmOptions, lib

from . import data
from .data import Matrix
from .direct import Direct
from .harness import MIB, Result, Row, WrongAnswer, best_times, duration, ratio, row
from .knn_memory import Meter, in_new_process, within
from .machine import Machine

DTYPES = {"f64": "f8", "f32": "f4", "f16": "f2"}

# m, n and k
THIN = [(4096, 4096, 16), (4096, 16, 4096), (16, 4096, 4096), (64, 64, 65536), (4096, 1, 4096)]
SMALL = [(side, side, side) for side in (32, 64, 128, 256, 512)]


def in_turns(
    machine: Machine, repeats: int, *calls: Callable[[], object], budget: float = 2
) -> list[float]:
    """Each call does its work `repeats` times. The pause lets a rival's threads stop spinning."""
    pause = 0 if machine.is_gpu else 0.15
    return [seconds / repeats for seconds in best_times(*calls, budget=budget, pause=pause)]


def repeating(machine: Machine, repeats: int, rival: Callable[[], object]) -> Callable[[], None]:
    def run() -> None:
        for _ in range(repeats):
            rival()
        machine.finish()

    return run


def check_sums(found: Matrix, a: Matrix, b: Matrix, growth: float = 1) -> None:
    """Holds `found` to a @ b, within four times the usual growth of the error, of sqrt(k)."""
    a, b = a.astype(np.float64), b.astype(np.float64)
    right = a @ b
    summed = np.finfo(np.promote_types(found.dtype, "f4")).eps * np.sqrt(len(b)) * (abs(a) @ abs(b))
    if not (
        abs(found - right) <= 4 * growth * summed + np.finfo(found.dtype).eps * abs(right)
    ).all():
        raise WrongAnswer("the result is too far from NumPy's in f64")


class Product:
    def __init__(self, machine: Machine, kind: str, m: int, n: int, k: int) -> None:
        self.machine, self.operations = machine, 2 * m * n * k
        values = data.gaussian(m + n, k).astype(DTYPES[kind])
        self.a, self.b = machine.put(values[:m]), machine.put(values[m:].T.copy())
        self.c = machine.put(np.ones((m, n), values.dtype))
        self.repeats = (
            5
            if machine.is_gpu
            else min(2000, 1 + 2 * 10**9 // (self.operations + 64 * (m + n) * k))
        )

    def ours(self, direct: Direct, strassen: int = 0) -> Callable[[], None]:
        machine = self.machine
        a, b, c = map(direct.lend, (self.a, self.b, self.c))
        arguments = machine.context.handle, a, b, GemmOptions(strassen=strassen), c
        run = direct.repeated(self.repeats, not machine.is_gpu, lib.kw_gemm, *arguments)
        self.c[...] = 0
        machine.finish()
        run()
        rows = slice(None, None, 1 + len(self.a) // 37)
        found, left = machine.get(self.c[rows]), machine.get(self.a[rows])
        check_sums(found, left, machine.get(self.b), 2**strassen)
        return run

    def against_rival(self) -> list[float]:
        library = self.machine.torch if self.machine.is_gpu else np
        rival = partial(library.matmul, self.a, self.b, out=self.c)
        with Direct(self.machine) as direct:
            calls = self.ours(direct), repeating(self.machine, self.repeats, rival)
            return in_turns(self.machine, self.repeats, *calls)

    def rate(self, seconds: float) -> str:
        unit, scale = ("TFLOP/s", 1e12) if self.machine.is_gpu else ("GFLOP/s", 1e9)
        return f"{self.operations / seconds / scale:.1f} {unit}"


def square(machine: Machine, kind: str, side: int, goal: float) -> Result:
    product = Product(machine, kind, side, side, side)
    ours, theirs = product.against_rival()
    figures = [
        duration("Kernweld", ours, product.rate(ours)),
        duration("cuBLAS" if machine.is_gpu else "OpenBLAS", theirs, product.rate(theirs)),
        ratio("speed-up", theirs / ours),
    ]
    return Result(figures).judge(f"at least {goal:g}x", theirs >= goal * ours)


def shapes(machine: Machine, kind: str, sizes: list[tuple[int, int, int]]) -> Result:
    figures, worst = [], float("inf")
    for m, n, k in sizes:
        product = Product(machine, kind, m, n, k)
        ours, theirs = product.against_rival()
        note = f"{product.rate(ours)} against {product.rate(theirs)}"
        figures.append(ratio(f"{m} x {n} x {k}", theirs / ours, note))
        worst = min(worst, theirs / ours)
    return Result(figures).judge("at least 0.8x OpenBLAS on each", worst >= 0.8)


def strassen(machine: Machine, kind: str, side: int) -> Result:
    product = Product(machine, kind, side, side, side)
    with Direct(machine) as direct:
        calls = [product.ours(direct, levels) for levels in range(3)]
        plain, *levels = in_turns(machine, product.repeats, *calls, budget=10)
    result = Result([duration("plain", plain, product.rate(plain))])
    for name, seconds in zip(("one level", "two levels"), levels, strict=True):
        result.figures.append(duration(name, seconds, f"{plain / seconds:.2f}x"))
    return result if machine.is_gpu else result.judge("at least 1.05x", plain >= 1.05 * min(levels))


def convolution_inputs(machine: Machine, kind: str, count: int) -> tuple[Any, Any]:
    images = data.gaussian(count * 56 * 56, 128).reshape(count, 56, 56, 128)
    filters = data.gaussian(128, 9 * 128).reshape(128, 3, 3, 128) / 32
    return machine.put(images.astype(DTYPES[kind])), machine.put(filters.astype(DTYPES[kind]))


def convolution(machine: Machine, kind: str, count: int) -> Result:
    """PyTorch is timed in both of its layouts, with cuDNN's search on and TF32 off."""
    torch = machine.torch
    torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = True, False
    images, filters = convolution_inputs(machine, kind, count)
    out = machine.put(np.zeros((count, 28, 28, 128), DTYPES[kind]))
    last = [torch.as_tensor(each).permute(0, 3, 1, 2) for each in (images, filters)]
    first = [each.contiguous() for each in last]

    def with_torch(images: Any, filters: Any) -> Any:
        layers = torch.nn.functional
        return layers.max_pool2d(layers.conv2d(images, filters, padding=1).relu_(), 2)

    repeats = 10 if machine.is_gpu else 2
    options = ConvOptions(padding_y=1, padding_x=1, relu=1, pool_y=2, pool_x=2)
    rivals = [repeating(machine, repeats, partial(with_torch, *each)) for each in (last, first)]
    with Direct(machine) as direct:
        x, f, y = map(direct.lend, (images, filters, out))
        ours = direct.repeated(
            repeats, False, lib.kw_conv2d, machine.context.handle, x, f, options, y
        )
        machine.finish()
        seconds, *theirs = in_turns(machine, repeats, ours, *rivals)

    right = machine.get(with_torch(last[0][-1:].double(), last[1].double())[0].permute(1, 2, 0))
    # A sum has 1152 terms, whose magnitudes add up to about 23.
    summed = 4 * np.sqrt(1152) * 23 * np.finfo(np.promote_types(DTYPES[kind], "f4")).eps
    if not (abs(machine.get(out[-1]) - right) <= summed + np.finfo(DTYPES[kind]).eps * right).all():
        raise WrongAnswer("the result is too far from PyTorch's in f64")

    names = ("PyTorch, NHWC", "PyTorch, NCHW")
    result = Result([duration("Kernweld", seconds), *map(duration, names, theirs)])
    result.figures.append(ratio("speed-up", min(theirs) / seconds))
    if machine.is_gpu and kind == "f16":
        return result.judge("at most 0.20 ms on an H100", seconds <= 0.20e-3)
    goal = 1 if machine.is_gpu else 0.95
    return result.judge(f"at least {goal:g}x", min(theirs) >= goal * seconds)


def memory(device: str) -> Result:
    """The context keeps its scratch, so the peak over all four is what counts."""
    machine = Machine(device)
    a = data.gaussian(4096, 4096).astype(np.float64)
    images, filters = convolution_inputs(machine, "f64", 32)
    out, narrow, pictures = np.ones_like(a), np.ones(a.shape, "f4"), np.ones_like(images)
    meter = Meter(machine)
    kw.gemm(a, a.T, out=out, device=device)
    kw.gemm(a, a.T, strassen=2, out=out, device=device)
    kw.gemm(a, a.T, formula="tanh(x)", out=narrow, device=device)
    kw.conv2d(images, filters, padding=1, out=pictures, device=device)
    return within(meter.peak(outputs=0), 64 * MIB, "a peak under 64 MiB")


def rows(machine: Machine) -> Iterator[Row]:
    gpu = machine.is_gpu
    side, large, count = (8192, 8192, 64) if gpu else (2048, 4096, 8)
    goals = {"f64": 0.8, "f32": 0.8, "f16": 0.85} if gpu else {"f64": 0.95, "f32": 0.95}
    for kind, goal in goals.items():
        yield row(f"gemm-{kind}", f"{side}^3", square, machine, kind, side, goal)
    for kind in ("f64", "f32"):
        if not gpu:
            yield row(f"gemm-thin-{kind}", "m x n x k", shapes, machine, kind, THIN)
            yield row(f"gemm-small-{kind}", "m x n x k", shapes, machine, kind, SMALL)
        yield row(f"strassen-{kind}", f"{large}^3", strassen, machine, kind, large)
    description = f"{count} x 56 x 56 x 128 -> 128, 3 x 3, padding 1, ReLU, pool 2"
    for kind in goals:
        yield row(f"conv-{kind}", description, convolution, machine, kind, count)
    if not gpu:
        yield row(
            "memory-products",
            "4096^3 plain, by Strassen and mapped; convolution",
            in_new_process,
            memory,
            machine.name,
        )
