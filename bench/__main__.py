"""Checks each workload's answer, then times it beside its rivals.

With KERNWELD_RIVALS=avx2 the rivals keep to AVX2, as `--device cpu:avx2` does.
"""

import argparse
import os
import sys
from fnmatch import fnmatch

if os.environ.get("KERNWELD_RIVALS") == "avx2":  # each library reads its own as it loads
    os.environ.update(
        OPENBLAS_CORETYPE="Haswell",
        FAISS_SIMD_LEVEL="AVX2",
        NPY_DISABLE_CPU_FEATURES="X86_V4 AVX512_ICL AVX512_SPR",
        ATEN_CPU_CAPABILITY="avx2",
        MKL_ENABLE_INSTRUCTIONS="AVX2",
        ONEDNN_MAX_CPU_ISA="AVX2",
    )

import kernweld as kw

from . import (
    clc,
    commands,
    cores,
    csv_reading,
    formulas,
    hmlp,
    kmeans,
    knn,
    knn_memory,
    nn,
    pascal,
    portable,
    products,
    ranks,
    streaming,
    sweep,
)
from .harness import Row, Skipped, WrongAnswer
from .machine import Machine

# A family of workloads is a module with a `rows(machine)` function, and an entry here.
FAMILIES = (
    knn,
    knn_memory,
    formulas,
    products,
    kmeans,
    nn,
    cores,
    hmlp,
    pascal,
    streaming,
    ranks,
    clc,
    csv_reading,
    commands,
    sweep,
)


def run(row: Row, machine: Machine, explain: bool) -> str:
    """Prints the row's figures, and returns its verdict."""
    print(f"\n{row.name}: {row.description}", flush=True)
    try:
        result = row.run()
    except Skipped as reason:
        print(f"  skipped: {reason}")
        return "skipped"
    except (WrongAnswer, kw.Error) as error:
        print(f"  FAILED: {error}")
        return "failed"
    print(result, flush=True)
    if explain and (latest := machine.explain()):
        print(f"  latest operation: {latest}")
    return result.verdict


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("rows", nargs="*", default=["*"], help="names or patterns; default: all")
    parser.add_argument("--device", default="cpu", help="such as cpu, cpu:avx2, cuda or opencl")
    parser.add_argument("--list", action="store_true", help="name the rows, and run none")
    parser.add_argument("--explain", action="store_true", help="say how the library ran each row")
    arguments = parser.parse_args()
    try:
        machine = Machine(arguments.device)
    except kw.Error as error:
        parser.error(str(error))

    # The other families keep their inputs in NumPy or PyTorch, which these devices cannot reach.
    families = (portable,) if machine.name.startswith(("opencl", "d3d12")) else FAMILIES
    rows = [row for family in families for row in family.rows(machine)]
    for pattern in arguments.rows:
        if not any(fnmatch(row.name, pattern) for row in rows):
            parser.error(f"no row matches '{pattern}' on {machine.name}; --list names them")
    rows = [row for row in rows if any(fnmatch(row.name, each) for each in arguments.rows)]
    if arguments.list:
        print("\n".join(f"{row.name:32}{row.description}" for row in rows))
        return 0

    print(machine.describe())
    verdicts = [run(row, machine, arguments.explain) for row in rows]
    kinds = ("met", "missed", "without a goal", "failed", "skipped")
    print("\nRows:", ", ".join(f"{verdicts.count(kind)} {kind}" for kind in kinds))
    return 1 if "failed" in verdicts else 0


if __name__ == "__main__":
    sys.exit(main())
