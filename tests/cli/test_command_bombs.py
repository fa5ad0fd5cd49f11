"""Small files that ask for much memory. Each is refused with no option."""

import gzip
import json
import struct
from pathlib import Path

import numpy as np
import pytest

MIB = 1 << 20


def npy_header(shape):
    header = repr({"descr": "<f4", "fortran_order": False, "shape": shape}).encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header


def model_header(text):
    return struct.pack("<Q", len(text)) + text.encode()


def swelling(start, unit, mebibytes):
    return gzip.compress(start) + gzip.compress(unit * (MIB // len(unit))) * mebibytes


@pytest.mark.parametrize(
    ("name", "start", "unit"),
    [
        ("a.csv.gz", b"x,y\n", b"0,0\n"),
        ("a.npy.gz", npy_header((1 << 24, 16)), b"\0"),
        ("a.idx.gz", b"\0\0\x08\1" + struct.pack(">I", 1 << 30), b"\0"),
        ("a.bvecs.gz", b"", struct.pack("<i", 1020) + bytes(1020)),
        ("model.gz", model_header("{}"), b"\0"),
    ],
    ids=["csv", "npy", "idx", "vecs", "model"],
)
def test_gzip_that_expands_to_gigabytes(kernweld, name, start, unit):
    Path(name).write_bytes(swelling(start, unit, 2048))
    line = f"predict {name} absent.npy" if name == "model.gz" else f"map a a={name}"
    kernweld.refuses(f"{line} --device cpu", "expands to more than 128 MiB")


def test_a_memory_limit_replaces_the_bound_on_gzip(kernweld):
    Path("a.idx.gz").write_bytes(swelling(b"\0\0\x08\1" + struct.pack(">I", 160 * MIB), b"\1", 160))
    line = "map a a=a.idx.gz --reduce max --device cpu"
    kernweld.refuses(line, "unpack it first")
    kernweld.refuses(f"{line} --memory-limit 100M", "memory limit")
    assert kernweld(f"{line} --memory-limit 200M").stdout == "1\n"


def test_rows_without_columns(kernweld):
    np.save("a.npy", np.empty((1 << 24, 0)))
    kernweld.refuses("knn a.npy -k 1 --device cpu", "a.npy has rows, but no columns")


@pytest.mark.parametrize(
    ("layers", "shape"), [("dense 16777216", "[65536]"), ("relu", "[2147483648]")]
)
def test_model_that_claims_a_huge_network(kernweld, layers, shape):
    metadata = {"producer": "kernweld", "version": "1", "precision": "f32", "seed": "0"}
    metadata |= {"layers": layers, "input_shape": shape}
    Path("model").write_bytes(model_header(json.dumps({"__metadata__": metadata})))
    kernweld.refuses("predict model absent.npy --device cpu", "but there is room for at most")


def test_model_with_an_endless_header(kernweld):
    Path("model").write_bytes(gzip.compress(model_header('{"a":[' + "0," * MIB + "0]}")))
    kernweld.refuses("predict model absent.npy --device cpu", "more than 2^18 values")
    kernweld.refuses("predict /dev/zero absent.npy --device cpu", "not a safetensors file")
