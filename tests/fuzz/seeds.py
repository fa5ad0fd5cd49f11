"""Writes a target's first inputs: seeds.py TARGET FOLDER. Each target says what its bytes mean."""

import gzip
import json
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).parents[1]

TABLES = [
    "x,y,z\n1.5,-2,3e-7\n4,nan,-inf\n0.1234567890123456789012,1e308,5e-324\n",
    'sep=;\r\nname;x;y\r\n"a ""b""";1.234,5;2\r\nc;3,25;1 234\r\n',
    "<DATE>\t<TIME>\t<OPEN>\t<CLOSE>\r\n2024.01.02\t10:00:00\t141.234\t141.5\r\n",
    "2024.01.02,1.1,2\n2024.01.03,1.2,3\n2024.01.04,1.3,4\nTotal,3.6,9\n",
    "name,x,y\na,1,2\nb,2,3\nc,3,4\n,6,9\nAverage,2,3\n",
    "\ufeffTitle 😀\n\n# note\n#1,2\n1 2  3\n4\t5 6\n",
    ",0,1,2\n0,0.5,1.0,2.5\n",
    "Country|2020|2021\nA|5%|$6\n",
    '12,05\n-0,5\n"1,234,567",1\n',
]


def csv():
    for table in TABLES:
        for options in (b"\0\0", b"\3\0", b"\6\x10", b"\xc0\0"):
            yield options + table.encode()
        yield b"\0\x80" + table.encode() + b"\ny, 2-3"
        yield b"\0\0\xff\xfe" + table.encode("utf-16-le")
        yield b"\3\0\xfe\xff" + table.encode("utf-16-be")


def npy(version, kind, order, shape, count):
    header = repr({"descr": kind, "fortran_order": order, "shape": shape}).encode()
    length = struct.Struct("<H" if version == 1 else "<I")
    header += b" " * (-(8 + length.size + len(header)) % 16)
    data = bytes(count * int(kind[2:]))
    return b"\x93NUMPY" + bytes([version, 0]) + length.pack(len(header)) + header + data


def binary():
    kinds = ["<f8", ">f4", "<f2", "<f16", "<c8", "|b1"]
    kinds += ["|u1", "|i1", ">i2", "<u2", ">i4", "<u4", "<i8", ">u8"]
    files = [(1, npy(1 + i % 3, kind, i % 2 == 1, (2, 3), 6)) for i, kind in enumerate(kinds)]
    files += [(0, npy(1, "<f4", True, shape, n)) for shape, n in [((), 1), ((0, 9, 2), 0)]]
    for code, size in {8: 1, 9: 1, 11: 2, 12: 4, 13: 4, 14: 8}.items():
        files.append(
            (2, bytes([0, 0, code, 2]) + struct.pack(">2I", 2, 3) + bytes(range(6 * size)))
        )
    for choice, size in {4: 4, 5: 4, 6: 1}.items():
        files.append((choice, (struct.pack("<i", 3) + bytes(range(3 * size))) * 2))
    for choice, content in files:
        yield bytes([choice]) + content
        yield bytes([choice]) + gzip.compress(content[:9]) + gzip.compress(content[9:])


def network():
    for description in [
        "dense 8 relu, dropout 0.25, dense 3 leaky_relu 1e-2, dense 1 x*sigmoid(x)",
        "conv 4 3x3 padding same stride=1 tanh, pool 2 stride 1, flatten, dense 2 sin",
        "conv1d 2 3 padding 1 sigmoid, maxpool 2, lstm 3 sequence truncate 2, dense 2 sequence",
        "conv2d 2 2x1, where(x > 0, x, exp(x) - 1)",
    ]:
        for shape in range(9):
            yield b"d" + bytes([shape]) + description.encode()
    released = (TESTS / "io/models/version-1.safetensors").read_bytes()
    yield b"f" + released
    yield b"f" + gzip.compress(released)
    end = 8 + struct.unpack_from("<Q", released)[0]
    header = json.loads(released[8:end])
    del header["__metadata__"]["crc32"]
    yield b"j" + json.dumps(header).encode() + b"\0" + released[end:]
    notes = (
        "kernweld train\nloss=mse\ncolumns=a\nwindow=2\nhorizon=1\ntrained_rows=9\nfingerprint=1\n"
    )
    metadata = {"producer": "kernweld", "version": "1", "precision": "f32", "seed": "1"}
    metadata |= {"layers": "dense 1", "input_shape": "[2,1]", "notes": notes}
    for end in ("input", "output"):
        metadata |= {f"{end}.offset": "[0.5]", f"{end}.scale": "[2]"}
    small = {
        "__metadata__": metadata,
        "1.weight": {"dtype": "F32", "shape": [1, 2], "data_offsets": [0, 8]},
        "1.bias": {"dtype": "F16", "shape": [1], "data_offsets": [8, 10]},
    }
    yield b"j" + json.dumps(small, separators=",:").encode() + bytes(11)


def words():
    yield b"\0a\0--flag\0-o\0b\0-k5\0--size=1.5G\0--real\0-1e3\0-i\0x\0--choice\0two\0--\0-c"
    for device in (b"cpu", b"cpu:avx2", b"cpu:portable", b"12"):
        yield b"\1" + device
    yield b"\x02150000 100000\n\x000::/a/b\n4:cpu,cpuacct:/c\n1:cpu:/\n"
    record = struct.pack("<2I", 0, 1) + bytes(range(64))
    yield b"\3%-5d %#v4hhx %8.3f %s %c %p %v3hlg %lu%%\0\4\4\x08\4\1\x08\x10\x08\0" + record
    yield b"\4uint4*"
    yield b"\4float3"


def formula():
    yield b"exp(-sqdist(x, y) / s)"


KERNELS = [
    "kernel void k(global float4 *a, float s) { a[get_global_id(0)].yx *= sqrt(s); }",
    "kernel void k(global long *a, global char *b) { for (; *b; b++) *a = *a / *b + clz(*a); }",
    "kernel void k(global int *a, local int *t) { local int n; n = 0; barrier(CLK_LOCAL_MEM_FENCE);"
    " t[atomic_inc(&n)] = *a; atomic_cmpxchg(a, n, t[1]); }",
    "struct s { char c; short3 v; float f[2]; }; constant int table[] = {3, 1, 4};"
    " kernel void k(global struct s *a, struct s b, int i) { b.f[i] = table[i]; *a = b; }",
    "int f(int x) { switch (x) { case 1: goto b; case 2: a: x += 3; b: if (x & 4) goto a; }"
    " return x; } kernel void k(global int *a, global int *b) { *(*a ? a : b) = f(*b); }",
    'kernel void k(int2 v, float x) { printf("%v2d %s %f", v, "text", x); }',
    "kernel void k(read_only image2d_t a, write_only image2d_t b, sampler_t s) {"
    " write_imagef(b, get_image_dim(a) - 1, read_imagef(a, s, (float2)0.5f)); }",
    "kernel void k(global half *h, global uchar8 *u) {"
    " *u = convert_uchar8_sat_rte(vload_half8(1, h)); vstore_half_rtz(exp((float)u->s0), 0, h); }",
]


def spirv():
    with tempfile.TemporaryDirectory() as folder:
        source, module = Path(folder, "k.cl"), Path(folder, "k.spv")
        for kernel in KERNELS:
            source.write_text(kernel)
            command = TESTS.parent / "build/bin/kernweld"
            subprocess.run([command, "clc", source, "-o", module], check=True)
            yield module.read_bytes()


def write(target, folder):
    Path(folder).mkdir(parents=True, exist_ok=True)
    makers = {maker.__name__: maker for maker in (csv, binary, network, words, formula, spirv)}
    for number, seed in enumerate(makers[target]()):
        Path(folder, f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    write(*sys.argv[1:])
