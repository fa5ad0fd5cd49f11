"""clc_compiler.h through ctypes."""

import ctypes as c
import os
import weakref
from pathlib import Path

ROOT = Path(__file__).parents[2]
LIBRARY = Path(os.environ.get("KERNWELD_LIBRARY", ROOT / "build/lib/libkernweld.so")).with_name(
    "libkernweld_clc.so"
)
uint, size, text, pointer = c.c_uint, c.c_size_t, c.c_char_p, c.POINTER


def record(base=c.Structure, anonymous=(), **fields):
    return type("record", (base,), {"_anonymous_": anonymous, "_fields_": [*fields.items()]})


Callback = c.CFUNCTYPE(None, c.c_void_p, text)
Logger = record(priv=c.c_void_p, error=Callback, warning=Callback)
Named = record(name=text, value=text)
CompileArgs = record(
    headers=pointer(Named), num_headers=uint, source=Named, args=pointer(text), num_args=uint
)
Argument = record(
    name=text, type_name=text, type_qualifier=uint, access_qualifier=uint, address_qualifier=uint
)
KernelInfo = record(
    name=text, num_args=size, args=pointer(Argument), vec_hint_size=uint, vec_hint_type=uint
)
Object = record(data=c.c_void_p, size=size, kernels=pointer(KernelInfo), num_kernels=uint)
LinkerArgs = record(in_objs=pointer(pointer(Object)), num_in_objs=uint, create_library=uint)
# `ids[0]` is also buf_id, sampler_id and sharedmem_offset.
Slot = record(offset=uint, size=uint, ids=uint * 3, num_ids=uint)
PrintInfo = record(num_args=uint, arg_sizes=pointer(uint), str=c.c_void_p)
Metadata = record(
    args=pointer(Slot),
    kernel_inputs_cbv_id=uint,
    kernel_inputs_buf_size=uint,
    work_properties_cbv_id=uint,
    num_uavs=size,
    num_srvs=size,
    num_samplers=size,
    consts=record(data=c.c_void_p, size=size, uav_id=uint) * 32,
    num_consts=size,
    const_samplers=record(id=uint, addressing=uint, normalized=uint, linear=uint) * 16,
    num_const_samplers=size,
    local_mem_size=size,
    priv_mem_size=size,
    local_size=c.c_uint16 * 3,
    local_size_hint=c.c_uint16 * 3,
    printf=record(info_count=uint, infos=pointer(PrintInfo), uav_id=c.c_int),
)
Dxil = record(kernel=pointer(KernelInfo), metadata=Metadata, data=c.c_void_p, size=size)
Conf = record(
    local_size=c.c_uint16 * 3,
    args=pointer(uint * 3),
    lower_bit_size=uint,
    global_offsets=uint,
    group_offsets=uint,
)


class Refused(Exception):
    """The library gave NULL. The argument is what it logged."""


def array_of(kind, items):
    return (kind * len(items))(*items)


def bytes_of(result):
    return c.string_at(result.data, result.size)


class Compiler:
    """Each result is freed with its Python object. `check_*` see all that is made."""

    def __init__(self, check_spirv, check_dxil, optimize=False):
        self.library = c.CDLL(LIBRARY)
        self.check_spirv, self.check_dxil = check_spirv, check_dxil
        self.library.clc_context_new.restype = pointer(c.c_void_p)
        self.context = self.library.clc_context_new(None, c.byref(uint(optimize)))
        assert self.context

    def call(self, name, kind, free, *arguments):
        log = []
        logger = Logger(error=Callback(lambda _, message: log.append(message.decode())))
        function = self.library[name]
        function.restype = pointer(kind)
        result = function(self.context, *arguments, c.byref(logger))
        assert len(log) == (not result)
        if not result:
            raise Refused(log[0])
        contents = result.contents
        weakref.finalize(contents, self.library[free], c.c_void_p(c.addressof(contents)))
        return contents

    def compile(self, source, options=(), headers=(), name="test.cl"):
        files = [Named(name.encode(), value.encode()) for name, value in dict(headers).items()]
        arguments = CompileArgs(
            array_of(Named, files),
            len(files),
            Named(name.encode(), source.encode()),
            array_of(text, [option.encode() for option in options]),
            len(options),
        )
        result = self.call("clc_compile", Object, "clc_free_object", c.byref(arguments))
        self.check_spirv(bytes_of(result))
        return result

    def link(self, *objects, library=False):
        inputs = array_of(pointer(Object), [*map(c.pointer, objects)])
        arguments = LinkerArgs(inputs, len(objects), library)
        result = self.call("clc_link", Object, "clc_free_object", c.byref(arguments))
        self.check_spirv(bytes_of(result))
        return result

    def build(self, source, options=(), headers=()):
        return self.link(self.compile(source, options, headers))

    def to_dxil(self, program, name="k", conf=None):
        arguments = c.byref(program), name.encode(), conf and c.byref(conf)
        result = self.call("clc_to_dxil", Dxil, "clc_free_dxil_object", *arguments)
        result.program = program
        self.check_dxil(bytes_of(result))
        return result
