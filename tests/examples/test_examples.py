"""Each example runs as a user would run it, prints good figures and draws its picture."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def example(tmp_path):
    """Returns the figure that ends each line of the output."""

    def run(name, *arguments):
        picture = tmp_path / "picture.png"
        environment = {
            "KERNWELD_LIBRARY": str(ROOT / "build/lib/libkernweld.so"),
            **os.environ,
            "PYTHONPATH": str(ROOT / "bindings/python"),
        }
        command = [sys.executable, ROOT / "examples" / name, *arguments, picture]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert picture.read_bytes().startswith(b"\x89PNG")
        return [float(line.split()[-1]) for line in done.stdout.splitlines()]

    return run


@pytest.fixture
def fashion():
    folder = os.environ.get("KERNWELD_FASHION", "/usr/share/datasets/fashion-mnist")
    if not Path(folder, "train-labels-idx1-ubyte.gz").is_file():
        pytest.skip("needs Fashion-MNIST")
    return folder


def test_each_density_integrates_to_one(example, fashion):
    (error,) = example("density.py", fashion)
    assert error < 1e-4


def test_regression_removes_most_of_the_noise(example):
    (error,) = example("regression.py")
    assert error < 0.3 / 3


def test_transport_keeps_mass_and_reaches_its_target(example):
    mass_error, gap = example("sinkhorn.py")
    assert mass_error < 0.01
    assert gap < 0.02


def test_the_fitted_image_is_close(example):
    (decibels,) = example("fit_image.py")
    assert decibels > 22


def test_the_forecast_beats_no_change(example):
    lstm, no_change = example("forecast.py")
    assert lstm < 0.95 * no_change


def test_slangs_mlp_learns():
    library = Path(os.environ.get("KERNWELD_LIBRARY", ROOT / "build/lib/libkernweld.so"))
    program = library.parents[1] / "examples/slang_mlp"
    lines = subprocess.check_output([program], text=True).splitlines()
    assert float(lines[0].split()[-1]) > 1
    assert float(lines[-1].split()[-1]) < 0.02


def test_the_shortest_path_has_the_length_found(example):
    (difference,) = example("shortest_paths.py")
    assert difference < 1e-5
