"""Where an array lives: its library and its device. Results are made in the home of an input.

PyTorch and CuPy are never imported here: whoever holds one of their arrays has done that.
"""

import sys
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np

from . import _dlpack
from ._errors import Error
from ._memory import DType, Memory

# A NumPy, PyTorch or CuPy array; as an input, also any DLPack array or nested lists.
Array: TypeAlias = Any


class Home:
    """Reads any DLPack array, and makes NumPy arrays."""

    def __init__(self, gpu: int | None) -> None:
        self.gpu = gpu

    @property
    def makes_gpu_arrays(self) -> bool:
        return False

    def borrow(self, name: str, array: Array, stream: int) -> Memory:
        """The memory of `array`. On a GPU, `stream` is made to wait for the work that writes it."""
        if isinstance(array, np.ndarray):
            return Memory.of(array)
        return _dlpack.borrow(name, array, None if self.gpu is None else stream)

    def empty(self, shape: tuple[int, ...], dtype: DType) -> Array:
        try:
            return self._empty(shape, dtype)
        except (MemoryError, OverflowError, RuntimeError, ValueError) as error:
            raise Error(f"cannot allocate a result of shape {shape}: {error}") from error

    def _empty(self, shape: tuple[int, ...], dtype: DType) -> Array:
        return np.empty(shape, dtype)

    def fill(self, array: Array, source: Memory) -> None:
        """Copies GPU memory into a GPU array of this home's making, and waits for the copy."""
        raise TypeError("NumPy arrays are not on a GPU")


class _FrameworkHome(Home):
    def __init__(self, gpu: int | None, framework: Any) -> None:
        super().__init__(gpu)
        self.framework = framework

    @property
    def makes_gpu_arrays(self) -> bool:
        return self.gpu is not None


class _TorchHome(_FrameworkHome):
    def borrow(self, name: str, array: Array, stream: int) -> Memory:
        torch = self.framework
        if array.requires_grad:
            array = array.detach()
        if array.dtype == torch.bfloat16:
            array = array.float()
        array = array.resolve_neg()  # a pending negation does not travel through DLPack
        if self.gpu is None:
            return super().borrow(name, array, stream)
        with torch.cuda.device(self.gpu):
            return super().borrow(name, array, stream)

    def _empty(self, shape: tuple[int, ...], dtype: DType) -> Array:
        torch = self.framework
        device = "cpu" if self.gpu is None else f"cuda:{self.gpu}"
        return torch.empty(shape, dtype=getattr(torch, dtype.name), device=device)

    def fill(self, array: Array, source: Memory) -> None:
        torch = self.framework
        array.copy_(torch.as_tensor(_cuda_view(source), device=array.device))
        torch.cuda.current_stream(array.device).synchronize()


class _CuPyHome(_FrameworkHome):
    def borrow(self, name: str, array: Array, stream: int) -> Memory:
        with self.framework.cuda.Device(self.gpu):
            return super().borrow(name, array, stream)

    def _empty(self, shape: tuple[int, ...], dtype: DType) -> Array:
        with self.framework.cuda.Device(self.gpu):
            return self.framework.empty(shape, dtype)

    def fill(self, array: Array, source: Memory) -> None:
        cupy = self.framework
        with cupy.cuda.Device(self.gpu):
            cupy.copyto(array, cupy.asarray(_cuda_view(source)))
            cupy.cuda.get_current_stream().synchronize()


def _cuda_view(memory: Memory) -> object:
    return SimpleNamespace(__cuda_array_interface__=memory.interface())


_HOST = Home(None)
_FRAMEWORKS = (("torch", "Tensor", _TorchHome), ("cupy", "ndarray", _CuPyHome))


def is_foreign(value: Array) -> bool:
    """Whether `value` is read through DLPack, rather than by NumPy."""
    return not isinstance(value, np.ndarray) and hasattr(value, "__dlpack_device__")


def home_of(name: str, value: Array) -> Home:
    if not is_foreign(value):
        return _HOST
    gpu = _dlpack.locate(name, value)
    for module_name, class_name, home in _FRAMEWORKS:
        module = sys.modules.get(module_name)
        if isinstance(value, getattr(module, class_name, ())):
            return home(gpu, module)
    return Home(gpu)
