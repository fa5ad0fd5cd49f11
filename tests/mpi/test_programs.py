"""The command under mpirun, and the C interface."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from .launch import BUILD, mpirun

COMMAND = BUILD / "bin/kernweld"


def alone(line, command=COMMAND, **variables):
    arguments = [command, *shlex.split(line)]
    return subprocess.run(arguments, capture_output=True, text=True, env=os.environ | variables)


def on_ranks(count, line, **options):
    return mpirun("-n", count, COMMAND, *shlex.split(line), **options)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(6)
    x = rng.normal(size=(1001, 5))
    np.save("x.npy", x)
    np.save("q.npy", x[:9] + 0.5)
    np.save("three.npy", np.arange(15).reshape(3, 5))
    np.save("labels.npy", (x[:, 0] > 0).astype("i4"))
    np.savetxt("x.csv", x, delimiter=",")
    np.savetxt("w.csv", rng.integers(0, 3, 1001))


@pytest.mark.parametrize(
    ("count", "line"),
    [
        (4, "knn x.npy q.npy -k 4 --mask w.csv"),
        (3, "knn x.csv -k 3 --labels labels.npy --memory-limit 1M"),
        (4, "knn three.npy -k 3"),
        (4, "kmeans x.npy -k 7 --weights w.csv --plot plot.png"),
        (4, "kmeans three.npy -k 2"),
        (2, "pairwise 'sqdist(x, y) + w' --reduce kmin -k 3 -i x=q.npy -j y=x.npy -j w=w.csv"),
    ],
)
def test_the_output_is_that_of_one_process(count, line):
    result = on_ranks(count, line)
    assert result.returncode == 0, result.stderr
    assert result.stdout == alone(line).stdout != ""
    assert result.stderr.count(f" on {count} ranks of ") == 1


@pytest.mark.parametrize(
    ("count", "line"),
    [
        (4, "x.npy labels.npy --layers 'dense 8 tanh, dropout 0.2, dense 2' --validation 0.003"),
        (3, "x.csv --target 2 --window 6 --horizon 2"),
    ],
)
def test_training_agrees_to_rounding(count, line):
    line = f"train {line} --epochs 2 --precision f64 -o"
    result, expected = on_ranks(count, f"{line} ranks.st"), alone(f"{line} alone.st")
    assert result.returncode == 0, result.stderr
    found = load_file("ranks.st")
    for name, tensor in load_file("alone.st").items():
        np.testing.assert_allclose(found[name], tensor, 1e-9, 1e-12)
    reports = [re.sub(r" on \S.*|[\d.]+ s\n", "", each.stderr) for each in (result, expected)]
    assert reports[0] == reports[1]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("kmeans bad.npy -k 3 -o out.npy", "rank 2: row 600 of the points has nan"),
        ("train bad.npy labels.npy --layers 'dense 2' --validation 0 -o out.st",
         "rank 2: bad.npy: data row 601"),
        ("knn x.npy -k 3 -o missing/out.npy", "rank 0: missing/out.npy: cannot create it"),
        (f"knn x.npy -k 3 -o out.npy : -n 1 {COMMAND} knn gone.npy -k 3", "rank 4: gone.npy"),
    ],
)  # fmt: skip
def test_bad_input_on_one_rank_ends_all(line, cause):
    bad = np.load("x.npy")
    bad[600, 1] = np.nan
    np.save("bad.npy", bad)
    before = set(Path().iterdir())
    result = on_ranks(4, line)
    assert result.returncode == 1
    assert f"kernweld: {cause}" in result.stderr
    assert result.stderr.count("kernweld: ") == 1
    assert not result.stdout
    assert set(Path().iterdir()) == before


def test_the_command_needs_no_mpi():
    for folder in ("bin", "lib"):
        shutil.copytree(BUILD / folder, folder, ignore=shutil.ignore_patterns("*mpi*"))
    line, command = "knn three.npy -k 1", "bin/kernweld"
    assert "mpi" not in subprocess.check_output(["ldd", command], text=True).replace(
        os.getcwd(), ""
    )
    assert alone(line, command).returncode == 0
    assert "KERNWELD_MPI=0" in alone(line, command, PMI_SIZE="2").stderr
    assert alone(line, command, PMI_SIZE="2", KERNWELD_MPI="0").returncode == 0


@pytest.mark.parametrize("mpich", [False, True], ids=["openmpi", "mpich"])
def test_from_c(mpich):
    program = BUILD / "tests/mpi" / ("mpich/ranks" if mpich else "ranks")
    result = mpirun("-n", 3, program, mpich=mpich)
    assert (result.returncode, result.stdout) == (0, "ok\n"), result.stderr


def test_the_command_under_mpich():
    result = on_ranks(2, line := "kmeans x.npy -k 5", mpich=True)
    assert " on 2 ranks of " in result.stderr
    assert result.stdout == alone(line).stdout
