"""Reads the public headers, for the tests that hold a binding's declarations against them."""

import re
from pathlib import Path
from typing import NamedTuple

INCLUDE = Path(__file__).parents[2] / "include"
OTHER_LIBRARIES = ("kernweld_io.h", "kernweld_mpi.h", "kernweld_clc.h")
CORE = tuple(sorted(p.name for p in INCLUDE.glob("kernweld*.h") if p.name not in OTHER_LIBRARIES))


class Variable(NamedTuple):
    """`const int64_t *shape` is ("shape", "int64_t", 1, True). A result has no name."""

    name: str
    base: str
    stars: int
    const: bool


class Function(NamedTuple):
    result: Variable
    arguments: tuple[Variable, ...]


def variables(declaration):
    """Those of one declaration, as in `double beta1, beta2`."""
    const, base, declarators = re.fullmatch(r"\s*(const )?(\w+)(.*)", declaration, re.S).groups()
    for each in declarators.split(","):
        stars, name = re.fullmatch(r"\s*((?:\*(?:const )?)*)\s*(\w*)\s*", each).groups()
        yield Variable(name, base, stars.count("*"), bool(const))


def variable_list(text, separator):
    parts = [part for part in text.split(separator) if part.strip() not in ("", "void")]
    return tuple(variable for part in parts for variable in variables(part))


class Interface:
    """What some headers declare; by default, all those of libkernweld. Each dict goes by name."""

    def __init__(self, *names):
        text = "".join((INCLUDE / name).read_text() for name in names or CORE)
        text = re.sub(r"/\*.*?\*/", "", text, flags=re.S)
        self.version = dict(re.findall(r"#define (KW_VERSION_\w+) (\d+)", text))
        text = re.sub(r"^#.*", "", text, flags=re.M)

        self.handles = re.findall(r"typedef struct \w+ (\w+);", text)
        self.aliases = {name: base for base, name in re.findall(r"typedef (\w+) (\w+);", text)}
        self.structs = {
            name: variable_list(body, ";")
            for name, body in re.findall(r"typedef struct (\w+) {(.*?)}", text, re.S)
        }
        self.constants = {}
        for body in re.findall(r"enum {(.*?)}", text, re.S):
            for member in filter(str.strip, body.split(",")):
                name, value, shift = re.fullmatch(
                    r"\s*(\w+) = (-?\w+)(?: << (\d+))?\s*", member
                ).groups()
                self.constants[name] = int(value, 0) << int(shift or 0)
        self.functions = {
            name: Function(*variables(result), variable_list(arguments, ","))
            for result, name, arguments in re.findall(
                r"_API ([\w\s*]+?)[A-Z]+_CALL\s+(\w+)\((.*?)\)", text, re.S
            )
        }
        assert len(self.functions) == text.count("_API "), "a function was not understood"
