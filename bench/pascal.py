"""The Pascal white-dwarf example, against its own loop in plain Pascal."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from .harness import Result, Row, Skipped, WrongAnswer, duration, ratio, row
from .machine import Machine

ROOT = Path(__file__).parent.parent
STARS, STEPS, ROUNDS, GOAL = 100_000, 500, 3, 5


def white_dwarf(machine: Machine) -> Result:
    if not shutil.which("fpc"):
        raise Skipped("Free Pascal is not installed")
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-O3", f"-Fu{ROOT}/bindings/pascal", f"-FE{folder}"]
        flags += [f"-Fl{ROOT}/build/lib", f"-k-rpath={ROOT}/build/lib"]
        subprocess.check_output(["fpc", *flags, ROOT / "examples/pascal/white_dwarf.pas"])

        def times() -> list[float]:
            command = ["./white_dwarf", str(STARS), str(STEPS)]
            environment = os.environ | {"KERNWELD_DEVICE": machine.name}
            output = subprocess.check_output(command, cwd=folder, env=environment, text=True)
            return [float(line.split()[-2]) / 1000 for line in output.splitlines()[-2:]]

        ours, plain = np.min([times() for _ in range(ROUNDS)], axis=0)
        found, right = (
            np.loadtxt(f"{folder}/white_dwarf{end}.tsv", skiprows=1) for end in ("", "_host")
        )
    if not np.allclose(found, right, rtol=1e-10, atol=0):
        raise WrongAnswer("the stars differ from those of the plain loop")
    figures = [duration("Compute", ours), duration("plain Pascal", plain)]
    result = Result([*figures, ratio("speed-up", plain / ours)])
    return result.judge(f"at least {GOAL}x", plain / ours >= GOAL)


def rows(machine: Machine) -> Iterator[Row]:
    description = f"unit Compute: {STARS:,} stars, their first {STEPS} steps"
    yield row("pascal-white-dwarf", description, white_dwarf, machine)
