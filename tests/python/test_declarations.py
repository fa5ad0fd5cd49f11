"""Holds the ctypes declarations against the headers."""

import ctypes
import re

import pytest

import kernweld as kw
from kernweld import _library

from . import ROOT

TEXT = "".join((ROOT / "include" / name).read_text() for name in ("kernweld.h", "kernweld_nn.h"))
HEADER = re.sub(r"/\*.*?\*/", "", TEXT, flags=re.S)
STRUCTS = {struct.c_name: struct for struct in _library.Options.__subclasses__()}
VALUES = {
    "void": None,
    "int32_t": ctypes.c_int32,
    "int64_t": ctypes.c_int64,
    "uint64_t": ctypes.c_uint64,
    "double": ctypes.c_double,
    **dict.fromkeys(re.findall(r"typedef int32_t (\w+);", HEADER), ctypes.c_int32),
    **STRUCTS,
}
POINTERS = {
    "char": ctypes.c_char_p,
    **dict.fromkeys(["void", *re.findall(r"typedef struct \w+ (\w+);", HEADER)], ctypes.c_void_p),
}


def parse(declaration):
    """The name and the ctypes type in, say, `const int64_t *shape`."""
    base, stars, name = re.fullmatch(
        r"\s*(?:const )?(\w+)\s*(\**)\s*(\w*)\s*", declaration
    ).groups()
    depth = len(stars)
    ctype, depth = (
        (POINTERS[base], depth - 1) if depth and base in POINTERS else (VALUES[base], depth)
    )
    for _ in range(depth):
        ctype = ctypes.POINTER(ctype)
    return name, ctype


def test_functions():
    for name, declared in _library.SIGNATURES.items():
        result, arguments = re.search(
            rf"KW_API ([\w *]+)KW_CALL {name}\((.*?)\)", HEADER, re.S
        ).groups()
        parts = [result] if arguments == "void" else [result, *arguments.split(",")]
        assert declared == tuple(parse(part)[1] for part in parts), name


@pytest.mark.parametrize("name", STRUCTS)
def test_structs(name):
    body = re.search(rf"typedef struct {name} {{(.*?);\s*}}", HEADER, re.S)[1]
    assert STRUCTS[name]._fields_ == tuple(map(parse, body.split(";")))


def test_constants():
    header = {name: int(value) for name, value in re.findall(r"KW_(\w+) = (\d+)", HEADER)}
    ours = {name: value for name, value in vars(_library).items() if type(value) is int}
    for prefix, codes in (
        ("", _library.TYPES),
        ("", _library.METRICS),
        ("", _library.OPTIMIZERS),
        ("METHOD_", _library.METHODS),
        ("REDUCE_", _library.REDUCTIONS),
    ):
        ours |= {prefix + name.upper(): code for name, code in codes.items()}
    assert ours == {name: header[name] for name in ours}


def test_version():
    assert kw.__version__ == ".".join(re.findall(r"#define KW_VERSION_\w+ (\d+)", HEADER))
