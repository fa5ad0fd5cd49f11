"""The Windows command, against the Linux one."""

import gzip
import os
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

LINUX = Path(os.environ.get("KERNWELD_COMMAND", Path(__file__).parents[2] / "build/bin/kernweld"))
DEVICES = "cpu", "cpu:portable"  # the JIT; and the interpreter, which calls the C library


@pytest.fixture
def alike(wine):
    """Runs a line on both systems, which must write the same bytes."""
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=700)
    np.save("x.npy", np.eye(36)[labels] + rng.normal(0, 0.1, (700, 36)))
    np.save("f.npy", np.load("x.npy").astype(np.float32))
    np.save("y.npy", labels)

    def run(line):
        wanted = subprocess.run([LINUX, *shlex.split(line)], capture_output=True, check=True).stdout
        assert wanted
        assert wine(f"kernweld.exe {line}")[0] == wanted
        return wanted

    return run


@pytest.fixture
def best_cpu(wine):
    return re.search(r"cpu:\w+", wine("kernweld.exe devices")[0].decode())[0]


def test_selftest_passes(wine, best_cpu):
    assert b" passed, 0 failed" in wine(f"kernweld.exe selftest --device {best_cpu}")[0]


def test_formulas_become_machine_code(wine, best_cpu):
    if best_cpu == "cpu:portable":
        pytest.skip("this processor has no AVX2")
    out, explanation = wine("kernweld.exe map 'a*a + 1' a=2 --device cpu --explain")
    assert out == b"5\n"
    assert "bytes of code" in explanation


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "line",
    [
        "map 'sin(1e5*x) * exp(x) + log(abs(x))**3 + tanh(x) * 10**-7' x=x.npy",
        "map 'x * (1 + 1e-9)**1e9 * (-1.001)**2001' x=x.npy",
        "map 'tan(1e5*x) + abs(x)**x + atan(x) + round(9*x)' x=f.npy",
        "pairwise 'exp(-sqdist(x, y))' --reduce sum -i x=f.npy -j y=f.npy",
        "knn x.npy -k 5 --metric cosine",
        "kmeans x.npy -k 9 -o labels.npy --centers -",
    ],
)
def test_results_have_the_bits_that_linux_gives(alike, line, device):
    alike(f"{line} --device {device} --threads 3")


@pytest.mark.parametrize("device", DEVICES)
def test_it_trains_saves_and_loads_a_model(wine, alike, device):
    train = f"train x.npy y.npy --layers 'dense 16 tanh, dense 3' --rate 0.02 --device {device}"
    wine(f"kernweld.exe {train} -o модель.safetensors --plot loss.png")
    assert Path("модель.safetensors").read_bytes() == alike(f"{train} -o -")
    found = alike(f"predict модель.safetensors x.npy --device {device}")
    assert_array_equal(np.array(found.split(), int), np.load("y.npy"))
    assert len(Image.open("loss.png").getcolors(1 << 20)) > 100


def test_names_and_arguments_are_unicode_and_may_be_long(wine):
    folder = Path("données 📈", *["資料" * 20] * 7)
    folder.mkdir(parents=True)
    (folder / "λ.csv").write_text("größe,b\r\n1,2\r\n3,4\r\n", "utf-16")
    (folder / "β.csv.gz").write_text("old")
    wine(f"kernweld.exe knn '{folder}/λ.csv' -k 1 --columns größe -o '{folder}/β.csv.gz'")
    written = gzip.decompress((folder / "β.csv.gz").read_bytes())
    assert written == b"query,rank,index,distance\n0,0,1,2\n1,0,0,2\n"
    assert len(list(folder.iterdir())) == 2
    assert "ñ.csv: cannot open it: No such file" in wine("kernweld.exe knn ñ.csv -k 1", 1)[1]


def test_pipes_carry_bytes_and_stars_match_no_files(wine):
    np.save("a2", np.array([10, 13, 26, 10], np.uint8))  # line ends, and the end of a text file
    Path("a2").touch()
    out, _ = wine("kernweld.exe map a*2 a=-", feed=Path("a2.npy").read_bytes())
    assert out == b"20\n26\n52\n20\n"


def test_a_failure_leaves_the_old_file_alone(wine):
    Path("x.csv").write_text("1\n2\n")
    Path("out.csv").write_text("old")
    Path("folder.csv").mkdir()
    assert "directory" in wine("kernweld.exe kmeans x.csv -k 1 -o folder.csv", 1)[1]
    wine("kernweld.exe kmeans x.csv -k 3 -o out.csv", 1)
    wine("kernweld.exe kmeans x.csv -k 1 -o NUL")
    assert Path("out.csv").read_text() == "old"
    assert sorted(os.listdir()) == ["folder.csv", "out.csv", "x.csv"]
