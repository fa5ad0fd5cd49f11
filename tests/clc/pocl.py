"""The reference: the same source on PoCL, through OpenCL's C interface."""

import ctypes as c

import numpy as np

from .arguments import Image, Local, Sampler, copies
from .compiler import array_of, record, size, uint

IMAGE_TYPES = {"2d": 0x10F1, "3d": 0x10F2, "2d_array": 0x10F3, "1d": 0x10F4, "1d_array": 0x10F5}
ImageDescription = record(type=uint, sizes=size * 6, counts=uint * 2, buffer=c.c_void_p)
PLATFORM_NAME, BUILD_LOG, CPU, COPY_HOST_MEMORY, FIRST_ADDRESSING, NEAREST = (
    0x902,
    0x1183,
    2,
    32,
    0x1130,
    0x1140,
)


def sizes(values):
    return array_of(size, values)


def address(array):
    return c.c_void_p(array.ctypes.data)


class Pocl:
    """Raises OSError if it is not installed."""

    def __init__(self):
        self.cl = c.CDLL("libOpenCL.so.1")
        platforms, count, name = (c.c_void_p * 16)(), uint(), c.create_string_buffer(256)
        self.cl.clGetPlatformIDs(16, platforms, c.byref(count))
        self.device = c.c_void_p()
        for platform in map(c.c_void_p, platforms[: count.value]):
            self.call("GetPlatformInfo", platform, PLATFORM_NAME, size(256), name, None)
            if name.value == b"Portable Computing Language":
                self.call("GetDeviceIDs", platform, size(CPU), 1, c.byref(self.device), None)
        if not self.device:
            raise OSError("there is no PoCL")
        self.context = self.create("Context", None, 1, c.byref(self.device), None, None)
        self.queue = self.create("CommandQueue", self.context, self.device, size(0))

    def call(self, name, *arguments):
        assert self.cl["cl" + name](*arguments) == 0, name

    def create(self, name, *arguments):
        function, status = self.cl["clCreate" + name], c.c_int()
        function.restype = c.c_void_p
        handle = c.c_void_p(function(*arguments, c.byref(status)))
        assert status.value == 0, name
        return handle

    def build(self, source, options=()):
        text = c.c_char_p(source.encode())
        program = self.create("ProgramWithSource", self.context, 1, c.byref(text), None)
        flags = " ".join(["-w", "-cl-std=CL1.2", *options]).encode()
        if self.cl.clBuildProgram(program, 0, None, flags, None, None):
            log = c.create_string_buffer(1 << 16)
            self.cl.clGetProgramBuildInfo(program, self.device, BUILD_LOG, size(1 << 16), log, None)
            raise AssertionError(log.value.decode())
        return program

    def buffer(self, array):
        flags = size(COPY_HOST_MEMORY)
        return self.create("Buffer", self.context, flags, size(array.nbytes), address(array))

    def image(self, image):
        depth, height, width, _ = image.texels.shape
        about = ImageDescription(IMAGE_TYPES[image.kind], (width, height, depth, depth))
        flags, data = size(COPY_HOST_MEMORY), address(image.texels)
        form = array_of(uint, image.format)
        return self.create("Image", self.context, flags, form, c.byref(about), data)

    def handle_of(self, x):
        if isinstance(x, Sampler):
            state = x.normalized, FIRST_ADDRESSING + x.addressing, NEAREST + x.linear
            return self.create("Sampler", self.context, *state)
        if isinstance(x, Image):
            return self.image(x)
        if isinstance(x, np.ndarray):
            return self.buffer(x)
        return c.c_void_p() if x is None else None

    def read_back(self, x, handle):
        if isinstance(x, Image):
            depth, height, width, _ = x.texels.shape
            region = (width, depth, 1) if x.kind == "1d_array" else (width, height, depth)
            place = sizes((0, 0, 0)), sizes(region), size(0), size(0), address(x.texels)
            self.call("EnqueueReadImage", self.queue, handle, 1, *place, 0, None, None)
        elif isinstance(x, np.ndarray):
            place = size(0), size(x.nbytes), address(x)
            self.call("EnqueueReadBuffer", self.queue, handle, 1, *place, 0, None, None)

    def run(self, program, name, arguments, grid):
        arguments = copies(arguments)
        kernel, handles = (
            self.create("Kernel", program, name.encode()),
            [*map(self.handle_of, arguments)],
        )
        for i, (x, handle) in enumerate(zip(arguments, handles, strict=True)):
            if isinstance(x, Local):
                self.call("SetKernelArg", kernel, i, size(x.size), None)
            else:
                value = (
                    bytes(handle)
                    if handle is not None
                    else x
                    if isinstance(x, bytes)
                    else x.tobytes()
                )
                self.call("SetKernelArg", kernel, i, size(len(value)), value)
        whole, group, offset = map(sizes, grid.padded())
        launch = kernel, len(grid.size), offset, whole, group
        self.call("EnqueueNDRangeKernel", self.queue, *launch, 0, None, None)
        for x, handle in zip(arguments, handles, strict=True):
            self.read_back(x, handle)
        return arguments
