"""A launch. An ndarray is a buffer, a NumPy scalar or bytes a value, and None is NULL."""

from dataclasses import dataclass

import numpy as np

NONE, CLAMP_TO_EDGE, CLAMP, REPEAT, MIRRORED_REPEAT = range(5)

# By dtype: OpenCL's channel type, and DXGI's formats for one channel and for four.
FORMATS = {
    "float32": (0x10DE, 41, 2),
    "int32": (0x10D9, 43, 4),
    "uint32": (0x10DC, 42, 3),
    "int8": (0x10D7, 64, 32),
    "uint8": (0x10DA, 62, 30),
}
ORDERS = {1: 0x10B0, 4: 0x10B5}  # CL_R and CL_RGBA


@dataclass
class Local:
    size: int


@dataclass
class Sampler:
    normalized: bool = False
    addressing: int = NONE
    linear: bool = False


@dataclass
class Image:
    """`texels` is (layers or depth, height, width, channels); `kind` is as in image2d_t."""

    texels: np.ndarray
    kind: str = "2d"

    def copy(self):
        return Image(self.texels.copy(), self.kind)

    @property
    def format(self):
        return ORDERS[self.texels.shape[3]], FORMATS[self.texels.dtype.name][0]


@dataclass
class Grid:
    size: tuple = (1,)
    group: tuple = (1,)
    offset: tuple = (0,)

    def padded(self):
        fill = ((self.size, 1), (self.group, 1), (self.offset, 0))
        return [(*values, filler, filler)[:3] for values, filler in fill]


def copies(arguments):
    return [x.copy() if isinstance(x, np.ndarray | Image) else x for x in arguments]


def data_of(argument):
    return argument.texels if isinstance(argument, Image) else argument
