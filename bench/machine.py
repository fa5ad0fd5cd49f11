"""The device under test. On a GPU, PyTorch holds the data."""

import ctypes
import importlib.util
import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_info

import kernweld as kw
from kernweld._context import get_context
from kernweld._library import Text, lib

from .data import Matrix
from .harness import best_times


def _openblas() -> list[dict[str, Any]]:
    return [pool for pool in threadpool_info() if pool["internal_api"] == "openblas"]


class Machine:
    def __init__(self, device: str) -> None:
        # Under its full name, so that every call, wherever its inputs live, shares one context.
        self.name = get_context(device, None).name
        self.context = get_context(self.name, None)
        self.is_gpu = self.context.gpu is not None

    @cached_property
    def torch(self) -> Any:
        torch = importlib.import_module("torch")
        if self.is_gpu:
            torch.cuda.set_device(self.name)
        return torch

    @cached_property
    def faiss(self) -> Any:
        """FAISS, on the kernels that NumPy's OpenBLAS has chosen.

        FAISS's own OpenBLAS is old, and on a CPU that it does not know it runs SSE kernels, at a
        fifth of the speed.
        """
        kernels = next(
            (pool["architecture"] for pool in _openblas() if "numpy" in pool["filepath"]), ""
        )
        if kernels in ("Cooperlake", "SapphireRapids"):  # the same in f32, and too new for it
            kernels = "SkylakeX"
        with mock.patch.dict(os.environ, {"OPENBLAS_CORETYPE": kernels} if kernels else {}):
            return importlib.import_module("faiss")

    def put(self, array: Matrix) -> Any:
        return self.torch.from_numpy(array).to(self.name) if self.is_gpu else array

    def get(self, array: Any) -> Matrix:
        return np.asarray(array.cpu() if self.is_gpu else array)

    def finish(self) -> None:
        """Waits for a rival's work."""
        if self.is_gpu:
            self.torch.cuda.synchronize()

    def describe(self) -> str:
        description = Text()
        lib.kw_context_device(self.context.handle, None, 0, *description.arguments)
        lines = [f"Kernweld {kw.__version__} on {self.name}: {description}"]
        if self.is_gpu:
            return f"{lines[0]}\nPyTorch {self.torch.__version__}; inputs are on the device"
        if not self.name.startswith("cpu"):
            return lines[0]
        rivals = [np, importlib.import_module("scipy")]
        if importlib.util.find_spec("faiss"):  # most rows can do without
            rivals.append(self.faiss)
        lines.append(", ".join(f"{rival.__name__} {rival.__version__}" for rival in rivals))
        lines += [
            f"OpenBLAS {pool['version']} in {Path(pool['filepath']).parent.name}: "
            f"{pool['architecture']} kernels, {pool['num_threads']} threads"
            for pool in _openblas()
        ]
        return "\n".join(lines)

    def explain(self) -> str:
        return self.context.explain()

    def memory(self) -> tuple[int, int]:
        """The bytes that the context counts: now, and at most since the previous call."""
        used, peak = ctypes.c_int64(), ctypes.c_int64()
        lib.kw_context_memory(self.context.handle, used, peak)
        return used.value, peak.value

    def peak_of(self, call: Callable[[], object]) -> int:
        """The most bytes that the context takes during the call."""
        used, _ = self.memory()
        call()
        return self.memory()[1] - used

    @cached_property
    def bandwidth(self) -> float:
        """Bytes read and written a second, in a large copy on a GPU."""
        source = self.torch.randn(1 << 30, device=self.name)
        destination = source.clone()

        def copy() -> None:
            destination.copy_(source)
            self.finish()

        return float(2 * source.nbytes / best_times(copy)[0])

    @cached_property
    def product_rate(self) -> float:
        """Multiply-adds a second in a large product: cuBLAS's in f16, or OpenBLAS's in f32."""
        if not self.is_gpu:
            square = np.random.default_rng(0).standard_normal((2048, 2048), np.float32)
            other, out = square.copy(), square.copy()
            return 2048**3 / best_times(lambda: np.matmul(square, other, out=out), budget=1)[0]
        torch = self.torch
        half = torch.randn(8192, 8192, dtype=torch.float16, device=self.name)
        return 8192**3 / best_times(lambda: (half @ half, torch.cuda.synchronize()))[0]
