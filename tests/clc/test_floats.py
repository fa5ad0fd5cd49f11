"""Floats: exact operations against PoCL, and the maths functions within OpenCL's bounds of it."""

import math
from fractions import Fraction

import numpy as np
import pytest

from .arguments import Grid
from .test_integers import TYPES, edge_cases, kernel_of

COUNT = 1024
GRID = Grid((COUNT,), (64,))
MODES = "rte", "rtz", "rtp", "rtn"
TINY = np.finfo(np.float32).tiny

# The units in the last place that OpenCL 1.2 allows each.
BOUNDS = {
    "basic": {
        "a + b": 0,
        "a - b": 0,
        "a * b": 0,
        "a / b": 2.5,
        "sqrt(a)": 3,
        "rsqrt(a)": 2,
        "-a": 0,
        "a * 0.5": 0,
        "a > 0.25": 0,
        "fabs(a)": 0,
        "ceil(a)": 0,
        "floor(a)": 0,
        "trunc(a)": 0,
        "rint(a)": 0,
        "round(a)": 0,
        "copysign(a, b)": 0,
        "fmin(a, b)": 0,
        "fmax(a, b)": 0,
        "fdim(a, b)": 0,
        "maxmag(a, b)": 0,
        "minmag(a, b)": 0,
        "nextafter(a, b)": 0,
        "nan((uint)n)": 0,
        "sign(a)": 0,
        "step(a, b)": 0,
        "degrees(a)": 2,
        "radians(a)": 2,
        "clamp(a, -1.f, 2.f)": 0,
        "(a < b) + 2 * (a <= b) + 4 * (a == b) + 8 * (a != b) + 16 * !(a > b) + 32 * (a >= b)": 0,
        "isnan(a) + 2 * isinf(a) + 4 * isfinite(a) + 8 * isnormal(a)": 0,
        "signbit(a) * !isnan(a)": 0,
        "isordered(a, b) + 2 * isunordered(a, b) + 4 * islessgreater(a, b)": 0,
    },
    "parts": {
        "fma(a, b, c)": 0,
        "fmod(a, b)": 0,
        "remainder(a, b)": 0,
        "ldexp(a, m)": 0,
        "logb(a)": 0,
        "isnormal(a) ? ilogb(a) : 0": 0,
        "frexp(a, &e)": 0,
        "isnormal(a) ? e : 0": 0,
        "modf(a, &f)": 0,
        "f": 0,
        "fract(a, &f)": 0,
        "+f": 0,
        "remquo(a, b, &e)": 0,
    },
    "exponential": {
        "exp(a)": 3,
        "exp2(a)": 3,
        "exp10(a)": 3,
        "expm1(a)": 3,
        "log(a)": 3,
        "log2(a)": 3,
        "log10(a)": 3,
        "log1p(a)": 2,
        "cbrt(a)": 2,
        "hypot(a, b)": 4,
    },
    "powers": {"pow(a, b)": 16, "powr(fabs(a), b)": 16, "pown(a, m)": 16, "rootn(a, m)": 16},
    "circular": {
        "sin(a)": 4,
        "cos(a)": 4,
        "tan(a)": 5,
        "sincos(a, &f)": 4,
        "f": 4,
        "sinpi(a)": 4,
        "cospi(a)": 4,
    },
    "inverse": {
        "asin(a)": 4,
        "acos(a)": 4,
        "atan(a)": 5,
        "atan2(a, b)": 6,
        "asinpi(a)": 5,
        "acospi(a)": 5,
        "atanpi(a)": 5,
        "atan2pi(a, b)": 6,
    },
    "hyperbolic": {
        "sinh(a)": 4,
        "cosh(a)": 4,
        "tanh(a)": 5,
        "asinh(a)": 4,
        "acosh(a)": 4,
        "atanh(a)": 5,
        "erf(a)": 16,
        "erfc(a)": 16,
        "tanpi(a)": 6,
        "tgamma(a)": 16,
    },
}


def samples(count, seed=3):
    """Mostly moderate; some of any size, some halves, and the special ones. None is denormal."""
    rng = np.random.default_rng(seed)
    special = [
        0,
        -0.0,
        1,
        -1,
        0.5,
        2.5,
        -3.5,
        0.49999997,
        8388609,
        np.inf,
        -np.inf,
        np.nan,
        3e38,
        1e-30,
    ]
    pool = np.concatenate(
        [
            rng.normal(0, 1, count),
            rng.normal(0, 30, count),
            special * (count // 20),
            rng.normal(0, 1, count) * 10.0 ** rng.uniform(-15, 15, count),
        ]
    )
    return rng.choice(pool, count).astype(np.float32)


def run(bench, expressions, name, data, prologue="", result="float", kind="f4", same=None):
    source = f"#define T {name}\n" + kernel_of(expressions, prologue, result)
    arguments = [np.zeros((len(expressions), COUNT), kind), data]
    if same:
        return bench.check(source, arguments, GRID, same=same)
    return [found[0] for found in bench.results(source, arguments, GRID)]


@pytest.mark.parametrize("group", BOUNDS)
def test_functions(bench, group):
    expressions, data = [*BOUNDS[group]], samples(3 * COUNT)
    # PoCL's own error is within 1 where there is any. Denormal results may be flushed.
    slack = np.array([bound + (bound > 0) for bound in BOUNDS[group].values()])[:, None]

    def same(found, wanted):
        if found.ndim == 1:
            return
        with np.errstate(all="ignore"):
            is_near = np.abs(found.astype(float) - wanted) <= slack * np.spacing(np.abs(wanted))
            is_flushed = (np.abs(wanted) < TINY) & (found == 0)
        wrong = np.argwhere(
            ~(is_near | is_flushed | (found == wanted) | np.isnan(found) & np.isnan(wanted))
        )
        assert not wrong.size, [
            (expressions[k], data[i::COUNT], found[k, i], wanted[k, i])
            for k, i in dict(wrong.tolist()).items()
        ]

    run(bench, expressions, "float", data, "int e, m = i % 21 - 10; float f;", same=same)


def test_vector_geometric_and_native_functions(bench):
    prologue = "float4 u = (float4)(a, b, c, 1), v = u.wzxy * 0.75f, w; int4 e;"
    expressions = """
        dot(u, v); length(u); distance(u.xyz, v.xyz); normalize(u.xy).y; length(a); cross(u, v).z;
        cross(u.xyz, v.xyz).x; fast_length(u); fast_normalize(u).z; fast_distance(u, v);
        mix(u, v, 0.25f).z; smoothstep(0.f, 2.f, u).y; mad(u, v, u).x; frexp(u, &e).z; e.y;
        modf(u, &w).y; w.z; ldexp(u, 3).z; lgamma(a); lgamma_r(u.xy, (int2 *)&e).y; native_sin(a);
        native_cos(a); native_tan(a / 4); native_exp(a); native_exp2(a); native_exp10(a);
        native_log(a); native_log2(a); native_log10(a); native_powr(a, b); native_recip(a);
        native_rsqrt(a); native_sqrt(a); native_divide(a, b); half_exp(a); half_log(a);
        half_divide(a, b); half_recip(a); half_sqrt(a)"""
    data = np.random.default_rng(1).uniform(0.1, 3, 3 * COUNT).astype(np.float32)

    def same(found, wanted):
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-5)

    run(bench, expressions.split(";"), "float", data, prologue, same=same)


def rounded(value, mode, kind):
    """`value` as the float type `kind`, worked out exactly."""
    with np.errstate(over="ignore"):
        near = kind(value)
    if not math.isfinite(value):
        return near
    below = near if near.item() <= value else np.nextafter(near, kind(-np.inf))
    above = near if near.item() >= value else np.nextafter(near, kind(np.inf))
    if mode != "rte":
        return above if mode == "rtp" or (mode == "rtz" and value < 0) else below
    if np.isinf(below) or np.isinf(above):
        return near
    gaps = [(abs(Fraction(x.item()) - Fraction(value)), x.tobytes()[0] & 1) for x in (below, above)]
    return below if gaps[0] <= gaps[1] else above


@pytest.mark.parametrize("name", ["char", "int", "uint", "long", "ulong"])
def test_integers_to_floats(bench, name):
    data = edge_cases(TYPES[name], 3 * COUNT)
    wanted = [
        [rounded(x, mode, np.float32) for x in data[:COUNT].tolist()] for mode in ("rte", *MODES)
    ]
    for found in run(bench, ["a", *(f"convert_float_{mode}(a)" for mode in MODES)], name, data):
        np.testing.assert_array_equal(found, wanted)


def test_floats_to_integers(bench):
    data = samples(3 * COUNT)
    data[:48] = [
        s * 2.0**p * k
        for p in (7, 8, 15, 16, 31, 32, 63, 64)
        for s in (1, -1)
        for k in (1, 1 - 2**-24, 1.5)
    ]
    steps = dict(zip(MODES, (round, math.trunc, math.ceil, math.floor), strict=True))

    def saturated(x, mode, limits):
        return (
            0
            if math.isnan(x)
            else min(max(x if math.isinf(x) else steps[mode](x), limits.min), limits.max)
        )

    cases = [(name, mode) for name in TYPES for mode in MODES]
    wanted = np.array(
        [
            [saturated(x, mode, np.iinfo(TYPES[name])) % 2**64 for x in data[:COUNT].tolist()]
            for name, mode in cases
        ],
        "u8",
    )
    expressions = [f"convert_{name}_sat_{mode}(a)" for name, mode in cases]
    for found in run(bench, expressions, "float", data, result="ulong", kind="u8"):
        np.testing.assert_array_equal(found, wanted)


def test_halves_are_loaded_stored_and_computed_with(bench):
    source = """#pragma OPENCL EXTENSION cl_khr_fp16 : enable
    kernel void k(global half *out, global float *in, global half *every, global float *wide) {
        int i = get_global_id(0), n = get_global_size(0);
        vstore_half_rte(in[i], i, out); vstore_half_rtz(in[i], n + i, out);
        vstore_half_rtp(in[i], 2 * n + i, out); vstore_half_rtn(in[i], 3 * n + i, out);
        out[4 * n + i] = (half)in[i] * every[i * 31] + (half)0;
        for (int j = 16 * i; j < 16 * i + 16; j++) vstore4(vloada_half4(j, every), j, wide);
    }"""
    data, every = samples(COUNT), np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    data[:12] = (
        65504,
        65519,
        65520,
        -65520,
        1e9,
        2**-24,
        2**-25,
        1.5 * 2**-24,
        -1e-20,
        2**-14,
        6.1e-5,
        2049,
    )
    wanted = [[rounded(x, mode, np.float16) for x in data.tolist()] for mode in MODES]
    with np.errstate(all="ignore"):
        wanted.append(data.astype(np.float16) * every[::31][:COUNT])
    arguments = [np.zeros((5, COUNT), np.float16), data, every, np.zeros(1 << 16, np.float32)]
    for found in bench.results(source, arguments, GRID):
        np.testing.assert_array_equal(found[0], wanted)
        np.testing.assert_array_equal(found[3], every.astype(np.float32))
