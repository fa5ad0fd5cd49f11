"""Compares the built libraries' interfaces with those recorded in tests/packages/abi.

An interface is a soname, the exported symbols, and the headers' declarations. A release build has
no debugging information, so abidiff is shown two stand-ins, compiled from those. Additions pass, as
do fields at the end of an options struct. Anything else fails.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

ROOT = Path(__file__).parents[1]
RECORDS = ROOT / "tests/packages/abi"

HEADERS = {
    "kernweld_io": [ROOT / "include/kernweld_io.h"],
    "kernweld_mpi": [ROOT / "include/kernweld_mpi.h"],
    "kernweld_clc": [ROOT / "include/clc_compiler.h"],
    "WarriorDML": [ROOT / "compat/warriordml/WarriorDML.h"],
    "hmlp": [ROOT / f"compat/hmlp/include/hmlp{part}.h" for part in ("", "/init", "/batches")],
}
HEADERS["kernweld"] = sorted(p for p in ROOT.glob("include/kernweld*.h") if p.stem not in HEADERS)

# libhmlp is C++, so its symbols spell their arguments. These types pass between it and a program.
HMLP_TYPES = """
namespace hmlp_detail {
struct shared {
    kernel_s<float> floats; kernel_s<double> doubles; hmlpError_t error;
    world ranks; gpu_stream stream; matrices operands; sizes counts; product kind;
} *layouts;
}
"""


class Interface(NamedTuple):
    soname: str
    symbols: list[str]
    headers: str  # without their comments

    def __str__(self) -> str:
        """As it is recorded."""
        return "\n\n".join([self.soname, "\n".join(self.symbols), self.headers])


def recorded_interface(name: str) -> Interface:
    soname, symbols, headers = (RECORDS / f"{name}.txt").read_text().split("\n\n")
    return Interface(soname, symbols.split(), headers)


def output_of(*command: str | Path, folder: str | None = None) -> str:
    return subprocess.check_output(command, cwd=folder, text=True)


def read_interface(library: Path, headers: Iterable[Path]) -> Interface:
    (soname,) = re.findall(r"SONAME +(\S+)", output_of("objdump", "-p", library))
    # Weak symbols are the C++ library's templates, which each program has for itself.
    listing = output_of("nm", "--dynamic", "--defined-only", library)
    symbols = re.findall(r"^\w+ [BDRT] (\w+)", listing, re.M)
    text = re.sub(r"/\*.*?\*/", "", "".join(path.read_text() for path in headers), flags=re.S)
    return Interface(soname, sorted(symbols), re.sub(r"\s*\n", "\n", text).lstrip())


def stand_in(interface: Interface) -> tuple[str, str]:
    """Its language, and a source with a body for each symbol and a use of each type and value."""
    headers = interface.headers
    if "hmlp" in interface.soname:
        bodies = [f'extern "C" void {symbol}() {{}}' for symbol in interface.symbols]
        return "c++", "\n".join([re.sub(r'#include ".*', "", headers), HMLP_TYPES, *bodies])
    lines = [headers]
    for symbol in interface.symbols:
        declared = re.search(rf"^[\w *]+\s\**{symbol}\([^;]*\)", headers, re.M)
        lines.append(f"{declared[0] if declared else f'void {symbol}(void)'} {{}}")
    for name in re.findall(r"struct (\w+) {", headers):
        lines.append(f"struct {name} *layout_of_{name};")
    if constants := re.findall(r"\b([A-Z][A-Z0-9_]+) = ", headers):
        values = ", ".join(f"value_of_{name} = {name}" for name in constants)
        lines.append(f"enum constants {{ {values} }} constants;")
    return "c", "\n".join(lines)


def describe(interface: Interface) -> str:
    """As abidw's XML."""
    with tempfile.TemporaryDirectory() as folder:
        language, source = stand_in(interface)
        Path(folder, "source").write_text(source)
        flags = ["-g", "-w", "-shared", "-fPIC", "-nostdlib", f"-Wl,-soname,{interface.soname}"]
        output_of(
            "cc", *flags, f"-I{ROOT}/include", "-x", language, "source", "-o", "so", folder=folder
        )
        return output_of("abidw", "--no-show-locs", "so", folder=folder)


def without_new_options(current: str, recorded: str) -> str:
    """Cuts each options struct back to its recorded size.

    abidiff can be told to pass a struct that grows, but then passes its other changes too.
    """
    options = "class-decl[@size-in-bits]"
    sizes = {
        name: int(struct.attrib["size-in-bits"])
        for struct in ElementTree.fromstring(recorded).iterfind(f".//{options}")
        if re.fullmatch(r"kw_\w+_options", name := struct.attrib["name"])
    }
    tree = ElementTree.fromstring(current)
    for struct in tree.iterfind(f".//{options}"):
        size = sizes.get(struct.attrib["name"])
        if size and size < int(struct.attrib["size-in-bits"]):
            struct.set("size-in-bits", str(size))
            for member in struct.findall("data-member"):
                if int(member.attrib["layout-offset-in-bits"]) >= size:
                    struct.remove(member)
    # abidiff knows the format by its first bytes, quotation mark included.
    return ElementTree.tostring(tree, encoding="unicode").replace('"', "'")


def breaks(current: Interface, recorded: Interface) -> str:
    """abidiff's account of what would break a program, or nothing."""
    with tempfile.TemporaryDirectory() as folder:
        before = describe(recorded)
        Path(folder, "recorded").write_text(before)
        Path(folder, "current").write_text(without_new_options(describe(current), before))
        command = ["abidiff", "--no-default-suppression", "--no-added-syms", "recorded", "current"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return f"{done.stdout}{done.stderr}(status {done.returncode})" if done.returncode else ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the libraries are")
    parser.add_argument("--renew", action="store_true", help="record those that break nothing")
    arguments = parser.parse_args()
    failed = False
    for name, headers in HEADERS.items():
        library, record = arguments.folder / f"lib{name}.so", RECORDS / f"{name}.txt"
        if not library.exists():
            print(f"{library.name}: not built")
            continue
        current = read_interface(library, headers)
        account = breaks(current, recorded_interface(name)) if record.exists() else ""
        failed |= bool(account)
        if arguments.renew and not account:
            record.write_text(str(current))
        print(f"{library.name}: {account or 'breaks nothing'}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
