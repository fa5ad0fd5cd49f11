"""Tests of the Python package, on the library that KERNWELD_LIBRARY names, or else on build/."""

import os
from pathlib import Path

ROOT = Path(__file__).parents[2]
os.environ.setdefault("KERNWELD_LIBRARY", str(ROOT / "build/lib/libkernweld.so"))
