"""The C# example, under Mono."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LIBRARY = Path(os.environ.get("KERNWELD_LIBRARY", ROOT / "build/lib/libkernweld.so"))


@pytest.mark.skipif(not shutil.which("mcs"), reason="Mono's compiler is missing")
def test_it_finds_neighbours_and_reports_a_refusal(tmp_path):
    program = tmp_path / "Neighbours.exe"
    source = ROOT / "examples/Neighbours.cs"
    subprocess.run(["mcs", "-warnaserror", source, f"-out:{program}"], check=True)
    environment = {**os.environ, "LD_LIBRARY_PATH": str(LIBRARY.parent)}
    output = subprocess.check_output(["mono", program], env=environment, text=True)
    *found, refusal = output.splitlines()
    assert found == [
        "query 0: point 0 at 0",
        "query 0: point 1 at 5",
        "query 1: point 3 at 0.5",
        "query 1: point 2 at 2",
    ]
    assert refusal.startswith("refused: ")
    assert "3 columns" in refusal
