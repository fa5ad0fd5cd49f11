"""How each subcommand's time and memory grow at ten times the rows. Its job grows tenfold."""

import tempfile
from pathlib import Path

import numpy as np

from . import data
from .harness import Result, Row, best_times, duration, ratio, row, size
from .machine import Machine
from .process import peak_of_command

ROWS, COLUMNS, QUERIES = 100_000, 32, 1000
MOST_GROWTH = 12  # ten, and the noise between runs

TRAIN = "--layers 'dense 64 relu, dense 10' --epochs 2 -o model.safetensors"
LINES = {
    "knn": "knn rows.npy queries.npy -k 10 -o out.csv",
    "kmeans": "kmeans rows.npy -k 64 --max-iter 10 --tol 0 -o out.csv",
    "map": "map 'a*a + sin(a)' a=rows.npy -o out.npy",
    "pairwise": "pairwise 'exp(-sqdist(x, y) / 8)' --reduce sum -i x=queries.npy -j y=rows.npy"
    " -o out.csv",
    "train": f"train rows.npy labels.npy {TRAIN}",
    "predict": "predict model.safetensors rows.npy -o out.csv",
}


def cost(name: str, count: int, device: str) -> tuple[float, int]:
    points = data.gaussian(count + QUERIES, COLUMNS)
    labels = points[:, :10].argmax(1)
    arrays = {"rows": points[:count], "labels": labels[:count]}
    arrays |= {"queries": points[count:], "answers": labels[count:]}
    peaks = []
    with tempfile.TemporaryDirectory() as folder:
        for stem, array in arrays.items():
            np.save(Path(folder, stem), array)
        if name == "predict":
            peak_of_command(f"train queries.npy answers.npy {TRAIN} --device {device}", folder)
        line = f"{LINES[name]} --device {device}"
        (seconds,) = best_times(lambda: peaks.append(peak_of_command(line, folder)), budget=1)
    return seconds, max(peaks)


def scaling(name: str, device: str) -> Result:
    (time, peak), (long_time, long_peak) = cost(name, ROWS, device), cost(name, 10 * ROWS, device)
    figures = [
        duration(f"{ROWS:,} rows", time),
        size("  peak memory", peak),
        duration(f"{10 * ROWS:,} rows", long_time),
        size("  peak memory", long_peak),
        ratio("growth in time", long_time / time),
        ratio("growth in memory", long_peak / peak),
    ]
    is_met = long_time / time <= MOST_GROWTH and long_peak / peak <= 10
    return Result(figures).judge("about 10x for 10x the rows", is_met)


def rows(machine: Machine) -> list[Row]:
    return [
        row(f"scaling-{name}", f"kernweld {line}", scaling, name, machine.name)
        for name, line in LINES.items()
    ]
