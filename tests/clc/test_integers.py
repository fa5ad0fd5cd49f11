"""Integer operations and conversions at every width, on their edge cases, against PoCL."""

import numpy as np
import pytest

from .arguments import Grid

TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "long": "i8",
    "ulong": "u8",
}

# `d` is a divisor that cannot overflow.
EXPRESSIONS = """
    a + b; a - b; a * b; a / d; a % d; a / 7; a % 16; a << b; a >> b; -a; ~a; a & b | c; a ^ b;
    (a < b) + 2 * (a <= c) + 4 * (b > c) + 8 * (a >= b) + 16 * (a == b) + 32 * (b != c); abs(a);
    abs_diff(a, b); add_sat(a, b); sub_sat(a, b); hadd(a, b); rhadd(a, b); clz(a); popcount(a);
    mul_hi(a, b); mad_hi(a, b, c); mad_sat(a, b, c); rotate(a, b); min(a, b); max(a, b);
    clamp(a, min(b, c), max(b, c)); bitselect(a, b, c); select(a, b, c);
    (V(a, b) * V(b, c) + V(c, a)).hi; (V(a, b) / V(d, d)).y; (V(a, b) % V(d, d)).x;
    (V(a, b) >> V(b, c)).x; (V(a, b) << V(b, c)).y; (V(a, b) < V(b, c)).y;
    select(V(a, b), V(b, c), V(c, a)).x"""


def edge_cases(kind, count):
    """Near 0, near each power of two, and at random."""
    rng, bits = np.random.default_rng(7), 8 * np.dtype(kind).itemsize
    near = [
        s * 2**p + d
        for p in (0, bits // 2, bits - 2, bits - 1)
        for s in (1, -1)
        for d in (-1, 0, 1)
    ]
    spread = rng.integers(0, 2**64, count, "u8") >> rng.integers(64 - bits, 64, count, "u8")
    pool = np.concatenate(
        [np.array([x % 2**64 for x in near] * (count // 24), "u8"), spread, -spread]
    )
    return rng.choice(pool, count).astype(kind)


def kernel_of(expressions, prologue, result):
    stores = "".join(f"out[{k} * n + i] = {each};\n" for k, each in enumerate(expressions))
    return f"""kernel void k(global {result} *out, global T *in) {{
        int i = get_global_id(0), n = get_global_size(0);
        T a = in[i], b = in[n + i], c = in[2 * n + i];
        {prologue}\n{stores}}}"""


def check(bench, expressions, name, data, prologue="", result="T"):
    count = len(data) // 3
    source = f"#define T {name}\n#define V(x, y) ({name}2)(x, y)\n" + kernel_of(
        expressions, prologue, result
    )
    out = np.zeros((len(expressions), count), data.dtype if result == "T" else TYPES[result])

    def same(found, wanted):
        wrong = np.argwhere(found != wanted)
        assert not wrong.size, [
            (expressions[k], data[i::count], found[k, i], wanted[k, i])
            for k, i in dict(wrong.tolist()).items()
        ]

    bench.check(source, [out, data], Grid((count,), (64,)), same=same)


@pytest.mark.parametrize("name", TYPES)
def test_operations(bench, name):
    prologue = "T d = b == 0 || b == (T)-1 ? 3 : b;"
    check(bench, EXPRESSIONS.split(";"), name, edge_cases(TYPES[name], 3 * 2048), prologue)


def test_operations_of_one_width(bench):
    expressions = [
        "upsample(a, (uint)b)",
        "upsample((short)a, (ushort)b)",
        "upsample((uchar)a, (uchar)b)",
        "mul24(a >> 9, b >> 9)",
        "mad24(a >> 9, b >> 9, c)",
        "any(V(a, b)) + 2 * all(V(a, b))",
        "as_long(shuffle2(V(a, b), V(c, 5), as_uint2(V(b, c))))",
        "shuffle((int4)(a, b, c, 1), (uint2)(b)).x",
        "as_char4(a).z + as_ushort2(b).y",
        "as_long((short4)(a, b, c, 1))",
        "((int4)(a, b, c, 9))[b & 3]",
    ]
    check(bench, expressions, "int", edge_cases("i4", 3 * 256), result="long")


@pytest.mark.parametrize("name", TYPES)
def test_conversions_between_integers(bench, name):
    forms = "({})a", "convert_{}_sat(a)", "convert_{}2_sat(V(a, b)).y"
    expressions = [form.format(target) for target in TYPES for form in forms]
    check(bench, expressions, name, edge_cases(TYPES[name], 3 * 256), result="long")
