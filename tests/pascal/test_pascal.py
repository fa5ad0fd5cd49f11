"""Builds the Pascal checks and examples, and runs them under heaptrc on each kind of device."""

import ctypes
import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
LIBRARY = Path(os.environ.get("KERNWELD_LIBRARY", ROOT / "build/lib/libkernweld.so"))
CHECKS = Path(__file__).with_name("checks.pas")
EXAMPLES = ROOT / "examples/pascal"
MANUAL = ROOT / "docs/pascal.md"

pytestmark = pytest.mark.skipif(not shutil.which("fpc"), reason="needs Free Pascal")


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """With range and overflow checks, and with warnings as errors."""
    folder = tmp_path_factory.mktemp("pascal")
    flags = ["-O2", "-gh", "-Cor", "-Sew", "-vew", f"-Fu{ROOT}/bindings/pascal", f"-FE{folder}"]
    flags += [f"-Fl{LIBRARY.parent}", f"-k-rpath={LIBRARY.parent}"]

    @functools.cache
    def program(source):
        done = subprocess.run(["fpc", *flags, source], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout
        return folder / source.stem

    return program


@functools.cache
def works(device):
    probe = ctypes.CDLL(str(LIBRARY))
    context = ctypes.c_void_p()
    status = probe.kw_context_create(device.encode(), None, ctypes.byref(context), None, 0)
    probe.kw_context_destroy(context)
    return status == 0


@pytest.fixture(scope="module", params=["cpu", "opencl"])
def run(request, build, tmp_path_factory):
    """Returns a program's output and its working folder, once it has ended without a leak."""
    if not works(request.param):
        pytest.skip(f"needs {request.param}")

    @functools.cache
    def run_once(source, *arguments):
        folder = tmp_path_factory.mktemp(source.stem)
        environment = os.environ | {"KERNWELD_DEVICE": request.param, "HEAPTRC": "log=heap.txt"}
        command = [build(source), *arguments]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert "\n0 unfreed memory blocks" in (folder / "heap.txt").read_text()
        return done.stdout, folder

    return run_once


@pytest.mark.parametrize("name", re.findall(r"Run\('(.+)',", CHECKS.read_text()))
def test_compute(run, name):
    output, _ = run(CHECKS)
    assert dict(line.split(": ", 1) for line in output.splitlines())[name] == "ok"


def test_the_polynomial_has_its_values(run):
    output, _ = run(EXAMPLES / "polynomial.pas", "100001")
    assert output.count("from -61.75390625 to -61.75390625") == 2


def test_the_white_dwarfs_have_their_radii_and_masses(run):
    _, folder = run(EXAMPLES / "white_dwarf.pas", "8")
    stars, plain = (
        np.loadtxt(folder / f"white_dwarf{end}.tsv", skiprows=1) for end in ("", "_host")
    )
    for row, central, steps, mass in (
        (0, 0.1, 37592, 0.279849),
        (1, 1, 24978, 0.707147),
        (7, 1e6, 654, 2.013626),
    ):
        assert stars[row, 0] == central
        assert stars[row, 1] == pytest.approx(1e-9 + steps * 1e-4, abs=1e-10)
        assert stars[row, 2] == pytest.approx(mass, abs=5e-7)
    np.testing.assert_allclose(stars[:, :3], plain[:, :3], rtol=1e-12)


def test_the_network_learns(run):
    output, _ = run(EXAMPLES / "train_network.pas")
    assert float(output.split()[-1]) > 0.97


def test_the_manuals_example(run, tmp_path):
    source = tmp_path / "manual.pas"
    source.write_text(re.search(r"```pascal\n(.*?)```", MANUAL.read_text(), re.S)[1])
    output, _ = run(source)
    assert output.split() == ["5", "15"]
