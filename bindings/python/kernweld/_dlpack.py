"""Reads arrays that export themselves through DLPack, in its legacy or versioned form.

A capsule is borrowed, never consumed: it keeps its name, so its own destructor frees the tensor.
"""

import ctypes
from ctypes import (
    POINTER,
    c_char_p,
    c_int32,
    c_int64,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
    py_object,
)
from typing import Any

import numpy as np

from ._errors import Error
from ._memory import Memory

_HOST_DEVICES = (1, 3, 11)  # kDLCPU, kDLCUDAHost, kDLROCMHost
_CUDA_DEVICES = (2, 13)  # kDLCUDA, kDLCUDAManaged
_VERSION = (1, 0)
_LEGACY_STREAM = 1  # the protocol's name for CUDA's stream 0

# By (type code, bits, lanes).
_DTYPES = {
    (code, 8 * size, 1): np.dtype(f"{kind}{size}")
    for code, kind, sizes in [
        (0, "i", (1, 2, 4, 8)),
        (1, "u", (1, 2, 4, 8)),
        (2, "f", (2, 4, 8)),
        (6, "b", (1,)),
    ]
    for size in sizes
}


class _Tensor(ctypes.Structure):
    """DLTensor, which is also the head of the legacy DLManagedTensor."""

    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("manager_ctx", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


# Prototypes of our own: the attributes of ctypes.pythonapi are shared with every other package.
_is_capsule = ctypes.PYFUNCTYPE(ctypes.c_int, py_object, c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def locate(name: str, array: Any) -> int | None:
    """The number of the CUDA device that holds `array`, or None for the host."""
    try:
        device_type, number = array.__dlpack_device__()
    except (BufferError, ValueError) as error:
        raise Error(f"{name} cannot be read through DLPack: {error}") from error
    if device_type in _HOST_DEVICES:
        return None
    if device_type in _CUDA_DEVICES:
        return int(number)
    raise Error(f"{name} is on a DLPack device of type {device_type}, not on the host or on CUDA")


def _export(array: Any, stream: int | None) -> object:
    try:
        return array.__dlpack__(stream=stream, max_version=_VERSION)
    except TypeError:  # a producer from before DLPack 1.0
        return array.__dlpack__(stream=stream)


def _open(name: str, capsule: object) -> _Tensor:
    if _is_capsule(capsule, b"dltensor"):
        return _Tensor.from_address(_capsule_pointer(capsule, b"dltensor"))
    if not _is_capsule(capsule, b"dltensor_versioned"):
        raise Error(f"{name} exported {capsule!r}, which is not an unused DLPack capsule")
    managed = _VersionedTensor.from_address(_capsule_pointer(capsule, b"dltensor_versioned"))
    if managed.major != _VERSION[0]:
        raise Error(f"{name} is in DLPack {managed.major}, but only {_VERSION[0]} can be read")
    tensor: _Tensor = managed.tensor
    return tensor


def borrow(name: str, array: Any, stream: int | None) -> Memory:
    """The memory of `array`, ready for work on the CUDA `stream`, which is None on the host."""
    try:
        capsule = _export(array, _LEGACY_STREAM if stream == 0 else stream)
    except (BufferError, RuntimeError) as error:
        raise Error(f"{name} cannot be read through DLPack: {error}") from error
    tensor = _open(name, capsule)
    dtype = _DTYPES.get((tensor.code, tensor.bits, tensor.lanes))
    if dtype is None:
        raise Error(
            f"{name} has DLPack type {tensor.code} with {tensor.lanes} x {tensor.bits} bits, "
            "but must hold integers or IEEE floats"
        )
    return Memory(
        address=(tensor.data or 0) + tensor.byte_offset,
        dtype=dtype,
        shape=tuple(tensor.shape[: tensor.ndim]),
        strides=tuple(tensor.strides[: tensor.ndim]) if tensor.strides else None,
        on_device=tensor.device_type in _CUDA_DEVICES,
        owner=capsule,
    )
