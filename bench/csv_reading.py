"""How fast libkernweld_io reads CSV, beside pandas and NumPy."""

import ctypes
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .harness import Figure, Result, Row, WrongAnswer, best_times, ratio, row
from .machine import Machine
from .process import COMMAND

FILE_BYTES, COLUMNS, GOAL = 20_000_000, 16, 100


class Style(NamedTuple):
    description: str
    cell: str
    separator: str = ","
    decimal: str = "."


STYLES = {
    "6-digits": Style("floats of 6 digits", "{:.6g}"),
    "17-digits": Style("floats of 17 digits", "{:.17g}"),
    "integers": Style("whole numbers below 256", "{:.0f}"),
    "quoted": Style("floats of 6 digits, each in quotes", '"{:.6g}"'),
    "commas": Style("floats of 6 digits, with decimal commas", "{:.6g}", ";", ","),
}


def write(path: Path, style: Style) -> NDArray[np.float64]:
    """Repeats a block of random rows under a header, and returns what the file means."""
    rng, shape = np.random.default_rng(0), (4096, COLUMNS)
    drawn = rng.integers(256, size=shape) if style is STYLES["integers"] else rng.normal(size=shape)
    cells = [[style.cell.format(value) for value in line] for line in drawn.tolist()]
    block = "".join(style.separator.join(line) + "\n" for line in cells).replace(".", style.decimal)
    header = style.separator.join(f"x{i}" for i in range(COLUMNS))
    repeats = FILE_BYTES // len(block)
    path.write_text(f"{header}\n{block * repeats}")
    return np.tile([[float(cell.strip('"')) for cell in line] for line in cells], (repeats, 1))


def load(library: ctypes.CDLL, path: Path, expected: NDArray[np.float64] | None = None) -> None:
    table, message = ctypes.c_void_p(), ctypes.create_string_buffer(512)
    if library.kw_table_load(bytes(path), None, ctypes.byref(table), message, ctypes.c_int64(512)):
        raise WrongAnswer(message.value.decode())
    is_right = expected is None or (
        tuple(library.kw_table_shape(table, axis) for axis in (0, 1)) == expected.shape
        and ctypes.string_at(library.kw_table_data(table), expected.nbytes) == expected.tobytes()
    )
    library.kw_table_destroy(table)
    if not is_right:
        raise WrongAnswer("the table differs from the file's numbers")


def compare(style: Style) -> Result:
    import pandas

    library = ctypes.CDLL(str(COMMAND.parents[1] / "lib/libkernweld_io.so"))
    library.kw_table_shape.restype = ctypes.c_int64
    library.kw_table_data.restype = ctypes.c_void_p
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        load(library, path, write(path, style))
        calls: dict[str, Callable[[], object]] = {
            "kernweld": lambda: load(library, path),
            "pandas": lambda: pandas.read_csv(path, sep=style.separator, decimal=style.decimal),
        }
        if style.decimal == ".":
            calls["NumPy"] = lambda: np.loadtxt(path, delimiter=",", skiprows=1, quotechar='"')
        megabytes = path.stat().st_size / 1e6
        speeds = [megabytes / seconds for seconds in best_times(*calls.values(), budget=1)]
    figures = [Figure(name, f"{speed:.0f} MB/s") for name, speed in zip(calls, speeds, strict=True)]
    figures.append(ratio("over the best rival", speeds[0] / max(speeds[1:])))
    return Result(figures).judge(f"{GOAL} MB/s", speeds[0] >= GOAL)


def rows(machine: Machine) -> list[Row]:
    return [
        row(f"csv-{name}", f"20 MB of {style.description}", compare, style)
        for name, style in STYLES.items()
    ]
