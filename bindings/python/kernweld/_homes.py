"""Where an array lives: its library and its device. Results are made in the home of an input.

PyTorch and CuPy are never imported here: whoever holds one of their arrays has done that. Their
arrays are asked for their addresses directly, as a DLPack export takes longer than many kernels.
"""

import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np

from . import _dlpack
from ._errors import Error
from ._memory import DType, Memory

# A NumPy, PyTorch or CuPy array; as an input, also any DLPack array or nested lists.
Array: TypeAlias = Any

_TORCH_DTYPES = ("float64", "float32", "float16", "uint8", "int8", "int32", "int64", "bool")


class Home:
    """Reads any DLPack array, and makes NumPy arrays."""

    def __init__(self, gpu: int | None) -> None:
        self.gpu = gpu

    @property
    def makes_gpu_arrays(self) -> bool:
        return False

    def borrow(self, name: str, array: Array, stream: int) -> Memory:
        """The memory of `array`. Work on `stream` may use it once `settle` has returned."""
        if isinstance(array, np.ndarray):
            return Memory.of(array)
        return _dlpack.borrow(name, array, None if self.gpu is None else stream)

    def can_write(self, array: Array) -> bool:
        """Whether writing to what `borrow` gives is allowed, and changes `array`."""
        return isinstance(array, np.ndarray) and array.flags.writeable and array.flags.aligned

    def settle(self) -> None:
        """Waits for this library's earlier work, which may use even an array that is new."""

    def empty(self, shape: tuple[int, ...], dtype: DType) -> Array:
        try:
            return self._empty(shape, dtype)
        except (MemoryError, OverflowError, RuntimeError, ValueError) as error:
            raise Error(f"cannot allocate a result of shape {shape}: {error}") from error

    def _empty(self, shape: tuple[int, ...], dtype: DType) -> Array:
        return np.empty(shape, dtype)

    def result(self, shape: tuple[int, ...], dtype: DType, stream: int) -> tuple[Array, Memory]:
        """An `empty` array, and what `borrow` gives for it."""
        array = self.empty(shape, dtype)
        return array, self.borrow("the result", array, stream)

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
    def __init__(self, gpu: int | None, framework: Any) -> None:
        super().__init__(gpu, framework)
        self._device = framework.device("cpu" if gpu is None else f"cuda:{gpu}")
        self._theirs = {np.dtype(name): getattr(framework, name) for name in _TORCH_DTYPES}
        self._ours = {theirs: ours for ours, theirs in self._theirs.items()}

    def borrow(self, name: str, array: Array, stream: int) -> Memory:
        torch = self.framework
        array = array.detach()  # our own hold on the storage, whatever becomes of the tensor
        if array.dtype == torch.bfloat16:
            array = array.float()
        array = array.resolve_neg()  # a pending negation is not in the memory
        if type(array) is torch.Tensor and (dtype := self._ours.get(array.dtype)) is not None:
            with suppress(RuntimeError):  # sparse, say: DLPack will give the reason
                shape, on_device = tuple(array.shape), self.gpu is not None
                return Memory(array.data_ptr(), dtype, shape, array.stride(), on_device, array)
        if self.gpu is None:
            return super().borrow(name, array, stream)
        with torch.cuda.device(self.gpu):
            return super().borrow(name, array, stream)

    def can_write(self, array: Array) -> bool:
        return array.dtype in self._ours and not (array.requires_grad or array.is_neg())

    def settle(self) -> None:
        if self.gpu is not None:
            self.framework.cuda.current_stream(self.gpu).synchronize()

    def _empty(self, shape: tuple[int, ...], dtype: DType) -> Array:
        return self.framework.empty(shape, dtype=self._theirs[dtype], device=self._device)

    def result(self, shape: tuple[int, ...], dtype: DType, stream: int) -> tuple[Array, Memory]:
        array = self.empty(shape, dtype)
        if type(array) is not self.framework.Tensor:  # a mode's stand-in, which may have no memory
            return array, self.borrow("the result", array, stream)
        return array, Memory(array.data_ptr(), dtype, shape, None, self.gpu is not None, array)

    def fill(self, array: Array, source: Memory) -> None:
        array.copy_(self.framework.as_tensor(_cuda_view(source), device=self._device))
        self.settle()


class _CuPyHome(_FrameworkHome):
    def borrow(self, name: str, array: Array, stream: int) -> Memory:
        size = array.itemsize
        if any(stride % size for stride in array.strides):
            raise Error(f"{name} has strides {array.strides}, which split its elements")
        strides = tuple([stride // size for stride in array.strides])
        return Memory(array.data.ptr, array.dtype, array.shape, strides, True, array)

    def can_write(self, array: Array) -> bool:
        return True

    def settle(self) -> None:
        cuda = self.framework.cuda
        with cuda.Device(self.gpu):
            cuda.get_current_stream().synchronize()

    def _empty(self, shape: tuple[int, ...], dtype: DType) -> Array:
        with self.framework.cuda.Device(self.gpu):
            return self.framework.empty(shape, dtype)

    def fill(self, array: Array, source: Memory) -> None:
        cupy = self.framework
        with cupy.cuda.Device(self.gpu):
            cupy.copyto(array, cupy.asarray(_cuda_view(source)))
        self.settle()


def _cuda_view(memory: Memory) -> object:
    return SimpleNamespace(__cuda_array_interface__=memory.interface())


@cache
def _framework_home(kind: type[_FrameworkHome], gpu: int | None, framework: Any) -> Home:
    return kind(gpu, framework)


_HOST = Home(None)


def is_foreign(value: Array) -> bool:
    """Whether `value` is read through DLPack, rather than by NumPy."""
    return not isinstance(value, np.ndarray) and hasattr(value, "__dlpack_device__")


def home_among(homes: Iterable[Home]) -> Home:
    """Where a result of several inputs goes: the first on a GPU, else the first framework's."""
    return max(
        homes, key=lambda home: (home.gpu is not None, type(home) is not Home), default=_HOST
    )


def home_of(name: str, value: Array) -> Home:
    if not is_foreign(value):
        return _HOST
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and isinstance(value, torch.Tensor):
        on_cuda = value.is_cuda and not torch.version.hip
        gpu = value.get_device() if on_cuda else _dlpack.locate(name, value)
        return _framework_home(_TorchHome, gpu, torch)
    gpu = _dlpack.locate(name, value)
    if cupy and isinstance(value, cupy.ndarray):
        return _framework_home(_CuPyHome, gpu, cupy)
    return Home(gpu)
