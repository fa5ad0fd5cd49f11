"""The formats, with NumPy as the independent reader and writer."""

import gzip
from pathlib import Path

import numpy as np
import pytest

IDX_CODES = {"u1": 8, "i1": 9, "i2": 11, "i4": 12, "f4": 13, "f8": 14}
VECS_TYPES = {"fvecs": "<f4", "ivecs": "<i4", "bvecs": "u1"}


def sample(dtype, shape=(5, 2, 3)):
    rng, dtype = np.random.default_rng(2), np.dtype(dtype)
    if dtype.kind == "f":
        return rng.normal(size=shape).astype(dtype)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    info = np.iinfo(dtype)
    return rng.integers(max(info.min, -(2**53)), min(info.max, 2**53), shape).astype(dtype)


def assert_reads(kernweld, name, expected):
    """A row's products with the rows of the identity are its values."""
    expected = expected.reshape(len(expected), -1).astype("f8")
    columns = expected.shape[1]
    np.save("eye.npy", np.eye(columns))
    kernweld(f"knn eye.npy {name} -k {columns} --metric dot -o i.npy --distances d.npy")
    read = np.take_along_axis(np.load("d.npy"), np.load("i.npy").argsort(1), 1)
    np.testing.assert_array_equal(read, expected)


def put(name, content):
    Path(name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)


@pytest.mark.parametrize(
    "code", ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "g"]
)
@pytest.mark.parametrize(("byte_order", "order"), [("<", "C"), (">", "F")])
def test_reads_npy_types_and_orders(kernweld, code, byte_order, order):
    values = np.asarray(sample(byte_order + code), order=order)
    np.save("a.npy", values)
    assert_reads(kernweld, "a.npy", values)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_reads_npy_versions(kernweld, version):
    with gzip.open("a.npy.gz", "wb") as file:
        np.lib.format.write_array(file, sample("f4"), version)
    assert_reads(kernweld, "a.npy.gz", sample("f4"))


@pytest.mark.parametrize("code", IDX_CODES)
def test_reads_idx(kernweld, code):
    values = sample(">" + code)
    header = bytes([0, 0, IDX_CODES[code], 3]) + np.array(values.shape, ">u4").tobytes()
    put("a.idx3.gz", header + values.tobytes())
    assert_reads(kernweld, "a.idx3.gz", values)


@pytest.mark.parametrize("name", ["a.fvecs", "a.ivecs.gz", "a.bvecs"])
def test_reads_vecs(kernweld, name):
    values = sample(VECS_TYPES[name.split(".")[1]])
    put(name, b"".join(np.int32(row.size).tobytes() + row.tobytes() for row in values))
    assert_reads(kernweld, name, values)


@pytest.mark.parametrize("delimiter", ",;\t ")
def test_reads_savetxt(kernweld, delimiter):
    values = sample("f8", (4000, 6))
    np.savetxt("a.txt.gz", values, delimiter=delimiter, header="made by savetxt")
    assert_reads(kernweld, "a.txt.gz", values)


def test_csv_options_and_column_order(kernweld):
    Path("base.csv").write_text("Year;2024\nname;x;y\nA;1,000;2\nB;4,000;6\n")
    Path("queries.csv").write_text("Year;2025\nname;y;x\nC;2;1\n")
    line = "knn base.csv queries.csv -k 2 --skip 1 --header yes --separator semicolon"
    kernweld.refuses(f"{line} --columns x,y", "decimals or thousands")
    line += " --decimal comma"
    kernweld.refuses(f"{line} --columns 2-3", '"x" is number 1 in base.csv, but 2 in queries.csv')
    assert kernweld(f"{line} --columns x,y").stdout.endswith("\n0,0,0,0\n0,1,1,5\n")


def test_a_total_is_left_out_or_kept_by_choice(kernweld):
    Path("a.csv").write_text("name,x\nA,1\nB,2\nTotal,3\n")
    line = "map x x=a.csv --columns x --reduce sum"
    kernweld.refuses(line, 'line 4, "Total", may be a total')
    assert kernweld(f"{line} --footer 1").stdout == "3\n"
    assert kernweld(f"{line} --keep-totals").stdout == "6\n"


def read_back(name):
    content = Path(name).read_bytes()
    if name.endswith(".gz"):
        name, content = name[:-3], gzip.decompress(content)
    kind = name.split(".")[-1]
    if kind in VECS_TYPES:
        row = [("length", "<i4"), ("values", VECS_TYPES[kind], int(content[0]))]
        rows = np.frombuffer(content, row)
        assert (rows["length"] == content[0]).all()
        return rows["values"]
    if kind in ("csv", "tsv"):
        return np.loadtxt(content.splitlines(), delimiter="," if kind == "csv" else "\t")
    code = next(code for code, number in IDX_CODES.items() if number == content[2])
    shape = np.frombuffer(content, ">u4", content[3], 4)
    return np.frombuffer(content, ">" + code, offset=4 + shape.nbytes).reshape(shape)


@pytest.mark.parametrize(
    ("indices", "distances"),
    [
        ("i.ivecs", "d.fvecs.gz"),
        ("i.bvecs.gz", "d.csv.gz"),
        ("i.idx", "d.tsv"),
        ("i-ubyte", "d.idx"),
    ],
)
def test_writes_each_format(kernweld, indices, distances):
    np.save("base.npy", sample("f8", (200, 3)))
    kernweld("knn base.npy -k 60 -o i.npy.gz --distances d.npy")
    kernweld(f"knn base.npy -k 60 -o {indices} --distances {distances}")
    with gzip.open("i.npy.gz") as file:
        np.testing.assert_array_equal(read_back(indices), np.load(file))
    expected = np.load("d.npy").astype("f4" if "fvecs" in distances else "f8")
    np.testing.assert_array_equal(read_back(distances), expected)
