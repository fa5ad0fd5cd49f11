"""An OpenCL runtime in small: binds a launch as the metadata says, and hands it to runner.c."""

import ctypes as c
import struct

import numpy as np

from .arguments import FORMATS, Image, Local, Sampler, copies
from .compiler import Conf, array_of, bytes_of, uint

SRV, UAV, CBV, SAMPLER = range(4)
SHAPES = {"1d": 1, "2d": 2, "3d": 4, "1d_array": 6, "2d_array": 7, "1d_buffer": 10}
RAW_BUFFER, RAW_FORMAT, OWN_MEMORY = 11, 39, 96
ADDRESS_MODES = [3, 3, 4, 1, 2]
WRITES = 2


def conf_for(arguments, group, lower=0, offsets=False):
    def info(x):
        if isinstance(x, Sampler):
            return x.normalized, x.addressing, x.linear
        return (x.size if isinstance(x, Local) else 0), 0, 0

    infos = array_of(uint * 3, [*map(info, arguments), (0, 0, 0)])
    return Conf(group, infos, lower, offsets, offsets)


class Job:
    def __init__(self):
        self.parts, self.outputs = [], []

    def add(self, kind, number, data, shape=RAW_BUFFER, form=RAW_FORMAT, size=None, owner=None):
        raw = data.tobytes() if owner is None else b""
        raw += bytes(-len(raw) % 4 if shape == RAW_BUFFER else 0)
        size = size or (len(raw) // 4, 1, 1)
        owner = OWN_MEMORY if owner is None else owner
        self.parts.append(
            struct.pack("9I", kind, number, shape, form, *size, len(raw), owner) + raw
        )
        if kind == UAV and raw:
            self.outputs.append((data, len(raw)))

    def add_sampler(self, number, state):
        self.add(SAMPLER, number, np.empty(0), 0x15 * state.linear, ADDRESS_MODES[state.addressing])

    def add_image(self, slot, image, is_writable):
        texels, first = image.texels, len(self.parts)
        form = FORMATS[texels.dtype.name][1 if texels.shape[3] == 1 else 2]
        for i, number in enumerate(slot.ids[: slot.num_ids]):
            about = SHAPES[image.kind], form, texels.shape[2::-1], first if i else None
            self.add(UAV if is_writable else SRV, number, texels, *about)

    def add_argument(self, slot, about, x):
        """Returns what goes in its slot."""
        if isinstance(x, Local):
            return struct.pack("Q", slot.ids[0])
        if isinstance(x, Sampler):
            self.add_sampler(slot.ids[0], x)
            return bytes(8)
        if isinstance(x, Image):
            self.add_image(slot, x, about.access_qualifier & WRITES)
            return struct.pack("2I", *x.format)
        if x is None or isinstance(x, np.ndarray):
            self.add(UAV, slot.ids[0], np.zeros(1) if x is None else x)
            return b"\xff" * 8 if x is None else struct.pack("2I", 0, slot.ids[0])
        return x if isinstance(x, bytes) else x.tobytes()


class Direct3D:
    def __init__(self, server):
        self.server = server
        self.printed = None  # the words of the last launch's printf buffer

    def bind(self, dxil, arguments, properties):
        metadata, job = dxil.metadata, Job()
        inputs = np.zeros(metadata.kernel_inputs_buf_size, np.uint8)
        assert len(arguments) == dxil.kernel[0].num_args
        for i, x in enumerate(arguments):
            slot = metadata.args[i]
            value = job.add_argument(slot, dxil.kernel[0].args[i], x)
            inputs[slot.offset : slot.offset + slot.size] = np.frombuffer(value, np.uint8)
        if arguments:
            job.add(CBV, metadata.kernel_inputs_cbv_id, inputs)
        job.add(CBV, metadata.work_properties_cbv_id, np.array(properties, np.uint32))
        for table in metadata.consts[: metadata.num_consts]:
            job.add(UAV, table.uav_id, np.array([*c.string_at(table.data, table.size)], np.uint8))
        for state in metadata.const_samplers[: metadata.num_const_samplers]:
            job.add_sampler(state.id, Sampler(state.normalized, state.addressing, state.linear))
        if metadata.printf.uav_id >= 0:
            self.printed = np.zeros(1 << 18, np.uint32)
            self.printed[0] = 4
            job.add(UAV, metadata.printf.uav_id, self.printed)
        return job

    def run(self, dxil, arguments, grid, first_group=(0, 0, 0)):
        """Returns the arguments afterwards. The groups before `first_group` are left out."""
        arguments, code = copies(arguments), bytes_of(dxil)
        size, group, offset = map(np.array, grid.padded())
        total = size // group
        job = self.bind(dxil, arguments, [*offset, len(grid.size), *total, 0, *first_group])
        header = struct.pack("5I", len(code), len(job.parts), *(total - first_group))
        self.server.send(header + code + b"".join(job.parts))
        assert self.server.receive(4) == bytes(4), "vkd3d refuses the DXIL"
        for array, length in job.outputs:
            data = self.server.receive(length)[: array.nbytes]
            array[...] = np.frombuffer(data, array.dtype).reshape(array.shape)
        return arguments
