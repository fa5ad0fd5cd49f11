"""Bad input, failed writes and interrupts: a cause, and no partial output."""

import os
import pty
import resource
import select
import signal
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def _files(kernweld):
    np.save("base.npy", np.arange(600.0).reshape(300, 2))
    Path("out.npy").write_text("an earlier result")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "no command"),
        ("nearest", 'no command "nearest"'),
        ("knn -k 1", "too few arguments"),
        ("knn base.npy base.npy third -k 1", '"third" is one argument too many'),
        ("knn base.npy", "either -k or --radius"),
        ("knn base.npy -k 1 --radius 1", "either -k or --radius"),
        ("knn base.npy -k 0", "-k is 0, but must be at least 1"),
        ("knn base.npy -k -3", "-k is -3"),
        ("knn base.npy -k 1.5", "whole number"),
        ("knn base.npy -k", "-k needs a value"),
        ("knn base.npy --radius nan", "takes a number"),
        ("knn base.npy -k 1 --metric cos", "|cosine|"),
        ("knn base.npy -k 1 --metr dot", "no option --metr"),
        ("knn base.npy -k 1 --limit 5", "--limit goes with --radius"),
        ("knn base.npy -k 1 --threads 0", "--threads is 0"),
        ("knn base.npy -k 1 -o out.npy --distances out.npy", "both go to out.npy"),
    ],
)
def test_wrong_usage(kernweld, line, cause):
    kernweld.refuses(line, cause, status=2)


@pytest.mark.parametrize(
    ("arguments", "values", "cause"),
    [
        ("bad.npy", np.zeros((4, 3)), "columns differ: base.npy has 2, but bad.npy has 3"),
        ("bad.npy", [[0, 2**53 + 1]], "9007199254740993, which f64 cannot hold"),
        ("bad.npy", np.array([[0, 2**63]], "u8"), "element 1 does not fit i64"),
        ("bad.npy", [[1j, 2]], "is complex"),
        ("--labels bad.npy", np.zeros(299), "299 rows, but needs one for each of the 300"),
        ("--labels bad.npy", np.full(300, 0.5), "0.5, which is not a whole number"),
        ("--mask bad.npy", np.ones((300, 2)), "must have one"),
        ("--truth bad.npy", np.full((300, 1), 300), "names point 300"),
        ("absent.csv", 0, "absent.csv: cannot open"),
        ("--device abacus", 0, "abacus"),
        ("--columns 1", 0, "picked from CSV"),
        ("--distances d.png", 0, "d.png: its name gives no format"),
        ("--distances absent/d.npy", 0, "absent/d.npy: cannot create"),
        ("--distances d.ivecs", 0, "cannot hold"),
        ("--distances d.npy -o i.bvecs", 0, "is 256"),
        ("--distances ./out.npy", 0, "two outputs"),
    ],
)
def test_bad_input(kernweld, arguments, values, cause):
    np.save("bad.npy", values)
    kernweld.refuses(f"knn base.npy -k 1 -o out.npy {arguments}", cause)


def test_cut_off_file(kernweld):
    os.truncate("base.npy", 1000)
    kernweld.refuses("knn base.npy -k 1", "base.npy: it is cut off")


def test_absurd_k(kernweld):
    kernweld.refuses(f"knn base.npy -k {2**62} -o out.npy", str(2**62))


def test_a_file_that_cannot_grow(kernweld):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    kernweld.refuses("knn base.npy -k 9 -o out.npy", "out.npy: cannot write", preexec_fn=limit)


@pytest.mark.parametrize("line", ["knn base.npy -k 1 --distances out.npy", "devices", "--help"])
def test_closed_pipe(kernweld, line):
    reader, writer = os.pipe()
    os.close(reader)
    kernweld.refuses(line, "standard output: cannot write", stdout=writer)
    os.close(writer)


def test_closed_standard_error_does_not_reach_a_file(kernweld):
    kernweld("knn base.npy -k 1 -o out.npy --explain", preexec_fn=lambda: os.close(2))
    assert np.load("out.npy").shape == (300, 1)


def test_pipes_are_written_directly(kernweld):
    os.mkfifo("pipe")
    with kernweld.start("knn base.npy -k 1 -o pipe") as process:
        assert len(Path("pipe").read_text().splitlines()) == 301
    assert process.returncode == 0
    assert Path("pipe").is_fifo()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interrupt_once_the_bar_shows(kernweld, number):
    np.save("big.npy", np.random.default_rng(3).integers(0, 256, (400_000, 64), "u1"))
    screen, terminal = pty.openpty()
    process = kernweld.start(
        "knn big.npy -k 1 --metric chebyshev --device cpu --threads 1 -o out.npy --distances d.csv",
        stderr=terminal,
    )
    os.close(terminal)
    try:
        assert select.select([screen], [], [], 60)[0]
        assert os.read(screen, 100).startswith(b"\r[")
        process.send_signal(number)
        assert process.wait(30) == -number
    finally:
        process.kill()
        process.communicate()
        os.close(screen)
    assert sorted(os.listdir()) == ["base.npy", "big.npy", "out.npy"]
    assert Path("out.npy").read_text() == "an earlier result"
