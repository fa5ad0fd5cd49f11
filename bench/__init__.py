"""Kernweld's benchmarks. They time this checkout's package, on KERNWELD_LIBRARY or on build/."""

import os
import sys
from pathlib import Path

_ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(_ROOT / "bindings/python"))
os.environ.setdefault("KERNWELD_LIBRARY", str(_ROOT / "build/lib/libkernweld.so"))

# These can hold the rivals to slow kernels. OpenBLAS reads them once, as it loads.
for _variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(_variable, None)
