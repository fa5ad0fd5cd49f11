"""The checkout and its build, for tests that use them as a stranger would."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LIBRARY = Path(os.environ.get("KERNWELD_LIBRARY", ROOT / "build/lib/libkernweld.so")).absolute()
BUILD = LIBRARY.parents[1]

# Whatever would lead a program back to the checkout.
LEADS = ("KERNWELD_", "PYTHONPATH", "LD_LIBRARY_PATH", "MAKEFLAGS")


def run(*command, folder=None, **variables):
    """Returns standard output, once the command has succeeded."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(LEADS)}
    done = subprocess.run(
        command,
        cwd=folder,
        env=inherited | {"KERNWELD_DEVICE": "cpu"} | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, f"{command}\n{done.stdout[-3000:]}{done.stderr[-3000:]}"
    return done.stdout


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"needs {program}")


def need_library(name):
    if not LIBRARY.with_name(f"lib{name}.so").exists():
        pytest.skip(f"lib{name} is not built")
