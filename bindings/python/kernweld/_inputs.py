"""Turns an argument into memory that the library can read, and never changes a value to do so."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import Error
from ._homes import Array, home_of, is_foreign
from ._library import MAX_RANK
from ._memory import DType, Memory

_BLOCK = 1 << 16


class Input:
    """An array argument, located but not yet read. `name` is for messages."""

    def __init__(self, name: str, value: Array) -> None:
        self.name = name
        self.value = value
        self.home = home_of(name, value)

    @property
    def extents(self) -> tuple[int, ...]:
        """Its shape, from a look at its start alone."""
        extents: list[int] = []
        first = self.value
        while isinstance(first, (list, tuple)) and first and len(extents) < MAX_RANK:
            extents.append(len(first))
            first = first[0]
        return (*extents, *getattr(first, "shape", ()))

    @property
    def size(self) -> int:
        return math.prod(self.extents)

    @property
    def is_wide(self) -> bool:
        """Whether arithmetic on it is, or may be, in f64."""
        return _is_wide(getattr(self.value, "dtype", "float64"))

    def memory(self, dtypes: Sequence[DType], stream: int) -> Memory:
        """The argument as one of `dtypes`: in place if it is one, else converted to the first."""
        if not is_foreign(self.value):
            return Memory.of(_conform(self.name, _to_numpy(self.name, self.value), dtypes))
        memory = self.home.borrow(self.name, self.value, stream)
        if not memory.on_device:
            return Memory.of(_conform(self.name, memory.as_numpy(), dtypes))
        if memory.dtype == np.bool_:
            memory.dtype = np.dtype(np.uint8)
        if memory.dtype not in dtypes:
            raise Error(
                f"{self.name} is {memory.dtype} on a GPU, where it is used in place "
                f"and must be {' or '.join(map(str, dtypes))}"
            )
        return memory

    def writable_memory(self, dtypes: Sequence[DType], stream: int) -> Memory:
        """The argument's own memory, which must hold one of `dtypes`."""
        if self.home.can_write(self.value):
            memory = self.home.borrow(self.name, self.value, stream)
            if memory.dtype in dtypes:
                return memory
        raise Error(
            f"{self.name} must be a NumPy, PyTorch or CuPy array of "
            f"{' or '.join(map(str, dtypes))}, aligned, writable and outside autograd"
        )


@cache
def _is_wide(dtype: object) -> bool:
    return str(dtype).endswith(("64", "int32"))


def optional(name: str, value: Array | None) -> Input | None:
    return None if value is None else Input(name, value)


def _to_numpy(name: str, value: Array) -> NDArray[Any]:
    if type(value) is np.ndarray:
        return value
    if isinstance(value, np.ndarray) and np.ma.is_masked(value):
        raise Error(f"{name} has masked entries, which must be filled or removed first")
    try:
        array = np.asarray(value)
    except (TypeError, ValueError) as error:
        raise Error(f"{name} is not an array: {error}") from error
    # NumPy rounds the large integers of a list that also holds floats.
    if isinstance(value, (list, tuple)) and array.dtype == np.float64:
        large = np.abs(array) >= 2**53
        if large.any():
            for given in np.array(value, dtype=object)[large]:
                if isinstance(given, (int, np.integer)) and int(given) != float(given):
                    raise _inexact(name, given, array.dtype)
    return array


def _conform(name: str, array: NDArray[Any], dtypes: Sequence[DType]) -> NDArray[Any]:
    if array.dtype.kind not in "biuf":
        raise Error(f"{name} holds {array.dtype}, but must hold real numbers")
    if array.dtype == np.bool_:
        array = array.view(np.uint8)
    if array.dtype in dtypes:
        return array if array.flags.aligned else array.copy()
    native = array.dtype.newbyteorder("=")
    return _convert(name, array, native if native in dtypes else dtypes[0])


def _convert(name: str, array: NDArray[Any], dtype: DType) -> NDArray[Any]:
    """In blocks, which keeps the checks' arrays small and lets Ctrl-C through."""
    if array.size <= _BLOCK:
        return _convert_block(name, array, dtype)
    converted = np.empty(array.shape, dtype)
    flat, done = converted.reshape(-1), 0
    for each in np.nditer(array, ("external_loop", "buffered"), order="C", buffersize=_BLOCK):
        block = np.asarray(each)
        flat[done : done + block.size] = _convert_block(name, block, dtype)
        done += block.size
    return converted


def _convert_block(name: str, array: NDArray[Any], dtype: DType) -> NDArray[Any]:
    with np.errstate(all="ignore"):
        converted = array.astype(dtype)
        # Either test alone can be fooled: comparing rounds 64-bit integers, and casts wrap.
        kept = (converted == array) & (converted.astype(array.dtype) == array)
        if array.dtype.kind in "iu" and dtype.kind == "f":  # where the cast back saturates
            kept &= converted < np.float64(np.iinfo(array.dtype).max + 1)
    changed = ~kept & ~(np.isnan(array) & np.isnan(converted))
    if changed.any():
        raise _inexact(name, array[changed][0], dtype)
    return converted


def _inexact(name: str, value: object, dtype: DType) -> Error:
    return Error(f"{name} holds {value!s}, which {dtype} cannot hold exactly: convert it first")
