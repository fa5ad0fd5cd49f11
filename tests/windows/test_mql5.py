"""Holds the MQL5 include files against the C headers. No MQL5 compiler runs here."""

import re
from pathlib import Path

import pytest
from headers import Interface

ROOT = Path(__file__).parents[2]
NUMBERS = {
    "void": "void", "char": "uchar", "uint16_t": "ushort", "int": "int", "int32_t": "int",
    "uint32_t": "uint", "int64_t": "long", "uint64_t": "ulong", "float": "float",
    "double": "double", "DmlHandle": "long",
}  # fmt: skip
ELEMENTS = "double", "float", "ushort", "uchar", "char", "int", "long"
RESERVED = {
    "class", "color", "complex", "datetime", "delete", "export", "group", "input", "interface",
    "matrix", "new", "operator", "sinput", "string", "template", "this", "vector",
}  # fmt: skip
CORE = Interface()
FILES = {
    "Kernweld.mqh": ("kernweld.dll", CORE),
    "KernweldIO.mqh": ("kernweld_io.dll", Interface("kernweld_io.h")),
    "WarriorDML.mqh": ("WarriorDML.dll", Interface(ROOT / "compat/warriordml/WarriorDML.h")),
}
ALIASES = {name: base for _, each in FILES.values() for name, base in each.aliases.items()}
HANDLES = {name for _, each in FILES.values() for name in each.handles}
STRUCTS = {name for _, each in FILES.values() for name in each.structs}


def name_of(variable):
    return variable.name + "_" * (variable.name in RESERVED)


def value_type(variable):
    """MQL5 has no pointers to such things, so an address that is kept is a `long`."""
    if variable.stars:
        return variable.base if variable.base in HANDLES and variable.stars == 1 else "long"
    return NUMBERS[ALIASES.get(variable.base, variable.base)]


def spellings(argument):
    """The ways to declare an argument that pass what C expects."""
    name, const = name_of(argument), "const " * argument.const
    if argument.stars == (argument.base in HANDLES):
        return [f"{value_type(argument)} {name}"]
    if argument.base == "void" and argument.stars == 1:
        return [f"{const}{each} &{name}[]" for each in ELEMENTS] + [f"long {name}"]
    if argument.base in STRUCTS:
        target = argument.base
    else:
        target = value_type(argument._replace(stars=argument.stars - 1))
    return [f"{const}{target} &{name}", f"{const}{target} &{name}[]"]


@pytest.fixture(params=FILES)
def include(request):
    """Its text, without comments or line breaks inside declarations; its DLL; and the headers."""
    text = re.sub(r"//.*", "", (ROOT / "bindings/mql5" / request.param).read_text("ascii"))
    return re.sub(r"\(\s+", "(", re.sub(r",\s+", ", ", text)), *FILES[request.param]


def test_every_function_is_imported_as_declared(include):
    text, library, interface = include
    (block,) = re.findall(rf'^#import "{library}"$(.*?)^#import$', text, re.S | re.M)
    imports = re.findall(r"^(\w+) (\w+)\((.*)\);$", block, re.M)
    assert len(imports) == block.count(";")
    assert {name for _, name, _ in imports} == set(interface.functions)
    for result, name, arguments in imports:
        declared = interface.functions[name]
        assert result == value_type(declared.result), name
        given = arguments.split(", ") if arguments else []
        for text, argument in zip(given, declared.arguments, strict=True):
            assert text in spellings(argument), name


def test_structs_have_the_same_fields(include):
    """MQL5 packs a struct, which suits ours, as they have no padding."""
    text, _, interface = include
    found = {
        name: re.findall(r"\s*(.+);", body)
        for name, body in re.findall(r"^struct (\w+) {(.*?)};", text, re.S | re.M)
    }
    assert found == {
        name: [f"{value_type(field)} {name_of(field)}" for field in fields]
        for name, fields in interface.structs.items()
    }


def test_constants_and_handles_are_the_same(include):
    text, _, interface = include
    wanted = {name: str(value) for name, value in interface.constants.items()}
    wanted |= dict.fromkeys(interface.handles, "long")
    assert dict(re.findall(r"^#define (\w+) +(\S+) *$", text, re.M)) == wanted
