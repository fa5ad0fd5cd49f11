"""A strided block of someone else's memory, and NumPy's way in and out of one."""

import mmap
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

DType = np.dtype[Any]


def _is_mapped(array: NDArray[Any]) -> bool:
    """Copies of a memmap have its class too, and mode "c" keeps its changes in private pages."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap) and array.mode != "c"


@dataclass(slots=True)
class Memory:
    address: int
    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None  # in elements; None is row-major
    on_device: bool
    owner: object  # the memory lasts as long as this does
    mapped: bool = False  # it lies in a shared mapping of a file

    @classmethod
    def of(cls, array: NDArray[Any]) -> "Memory":
        """`array` is aligned to its elements."""
        strides = tuple([stride // array.itemsize for stride in array.strides])
        return cls(
            array.ctypes.data, array.dtype, array.shape, strides, False, array, _is_mapped(array)
        )

    def interface(self) -> dict[str, object]:
        """The description that NumPy's and CUDA's array interfaces share."""
        strides = self.strides and tuple(stride * self.dtype.itemsize for stride in self.strides)
        return {
            "version": 3,
            "data": (self.address, False),
            "typestr": self.dtype.str,
            "shape": self.shape,
            "strides": strides,
        }

    def as_numpy(self) -> NDArray[Any]:
        """A view of host memory."""
        if 0 in self.shape:  # the address may be null
            return np.empty(self.shape, self.dtype)
        return np.asarray(SimpleNamespace(__array_interface__=self.interface(), owner=self.owner))
