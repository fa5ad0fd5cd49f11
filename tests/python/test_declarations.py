"""Holds the ctypes declarations against the headers."""

import ctypes

import pytest
from headers import Interface

import kernweld as kw
from kernweld import _library

HEADERS = Interface()
STRUCTS = {struct.c_name: struct for struct in _library.Options.__subclasses__()}
VALUES = {
    "void": None,
    "int32_t": ctypes.c_int32,
    "int64_t": ctypes.c_int64,
    "uint64_t": ctypes.c_uint64,
    "double": ctypes.c_double,
    **STRUCTS,
}
POINTERS = {"char": ctypes.c_char_p, **dict.fromkeys(["void", *HEADERS.handles], ctypes.c_void_p)}


def ctype_of(variable):
    base, depth = HEADERS.aliases.get(variable.base, variable.base), variable.stars
    ctype, depth = (
        (POINTERS[base], depth - 1) if depth and base in POINTERS else (VALUES[base], depth)
    )
    for _ in range(depth):
        ctype = ctypes.POINTER(ctype)
    return ctype


def test_functions():
    for name, declared in _library.SIGNATURES.items():
        result, arguments = HEADERS.functions[name]
        assert declared == tuple(map(ctype_of, (result, *arguments))), name


@pytest.mark.parametrize("name", STRUCTS)
def test_structs(name):
    assert STRUCTS[name]._fields_ == tuple((f.name, ctype_of(f)) for f in HEADERS.structs[name])


def test_constants():
    ours = {name: value for name, value in vars(_library).items() if type(value) is int}
    for prefix, codes in (
        ("", _library.TYPES),
        ("", _library.METRICS),
        ("", _library.OPTIMIZERS),
        ("METHOD_", _library.METHODS),
        ("REDUCE_", _library.REDUCTIONS),
    ):
        ours |= {prefix + name.upper(): code for name, code in codes.items()}
    assert ours == {name: HEADERS.constants["KW_" + name] for name in ours}


def test_version():
    assert kw.__version__ == ".".join(HEADERS.version.values())
