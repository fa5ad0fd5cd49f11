"""Holds unit Kernweld against the headers: it must declare all that they do, and no more."""

import re
from pathlib import Path

from headers import Interface

UNIT = Path(__file__).parents[2] / "bindings/pascal/kernweld.pas"
NUMBERS = {
    "char": "AnsiChar",
    "double": "Double",
    "float": "Single",
    "int32_t": "Int32",
    "int64_t": "Int64",
    "uint16_t": "UInt16",
    "uint64_t": "UInt64",
}
RESERVED = {"array", "of", "out", "to", "type"}


def type_of(variable):
    if variable.base == "void":
        return "P" * (variable.stars - 1) + "Pointer"
    if variable.base in NUMBERS:
        return "P" * variable.stars + NUMBERS[variable.base]
    return "p" * variable.stars + variable.base


def declared(variable):
    return f"{variable.name}{'_' * (variable.name in RESERVED)}: {type_of(variable)}"


def declarations(headers):
    """Each as the unit should have it, but for line breaks."""
    for name, value in (headers.version | headers.constants).items():
        yield f"{name} = {value};"
    for name, base in headers.aliases.items():
        yield f"{name} = {NUMBERS[base]}; p{name} = ^{name};"
    for name in headers.handles:
        yield f"{name} = record end; p{name} = ^{name}; pp{name} = ^p{name};"
    for name, fields in headers.structs.items():
        body = " ".join(f"{declared(field)};" for field in fields)
        yield f"{name} = record {body} end; p{name} = ^{name};"
    for name, (result, arguments) in headers.functions.items():
        signature = f"{name}({'; '.join(map(declared, arguments))})".removesuffix("()")
        if (result.base, result.stars) == ("void", 0):
            yield f"procedure {signature}; cdecl; external KernweldLibrary;"
        else:
            yield f"function {signature}: {type_of(result)}; cdecl; external KernweldLibrary;"


def test_the_unit_declares_the_whole_interface():
    text = " ".join(re.sub(r"{.*?}", "", UNIT.read_text(), flags=re.S).split())
    wanted = list(declarations(Interface()))
    missing = [each for each in wanted if f" {each}" not in text]
    assert not missing, "add these to kernweld.pas:\n" + "\n".join(missing)
    for each in wanted:
        text = text.replace(f" {each}", "")
    assert not re.findall(r"\bp*kw_\w+", text, re.I), "the headers lack these"
