"""Control flow, linking and work items, against PoCL."""

import random

import numpy as np
import pytest

from .arguments import Grid
from .direct3d import conf_for

SIXTEEN = Grid((16,), (8,))
OUT = np.zeros(16, np.int32)


def test_branches_loops_and_inline_functions(bench):
    source = """
    inline int collatz(long n) {
        int steps = 0;
        while (n != 1) { if (++steps > LIMIT) return -1; n = n % 2 ? 3 * n + 1 : n / 2; }
        return steps;
    }
    kernel void other(global int *out, int i) { out[i] += 1000; }
    kernel void k(global int *out) {
        int i = get_global_id(0), sum = 0, j = i;
        bool odd = false;
        for (char a = 0; a < i; a++) {
            if (a == 3) continue;
            for (short b = a; b > 0 && (b != 7 || i & 2); b--) { sum += b; if (sum > 150) break; }
            odd = !odd;
        }
        do sum ^= j; while (--j > 4);
        switch (i & 7) { case 0: sum++; case 1: sum *= 2; break;
                         case 5: case 6: return; default: sum--; }
        switch ((long)i << 32) { case 2L << 32: sum = 0; }
        out[i] = sum * 100 + collatz(i + 1) + odd;
        if (i == 3) other(out, i);
    }"""
    bench.check(source, [OUT], SIXTEEN, options=("-DLIMIT=15",))


def test_values_outlive_their_loops(bench):
    source = """kernel void k(global int *out, global int *counts) {
        local int tile[8];
        int i = get_global_id(0), j = i, x, y, z = 0;
        tile[i % 8] = i * i;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (;; j++) { x = atomic_inc(counts + i); j = j * 3 + x; if (x % 5 == 0) break; }
        for (int a = 0; a < i; a++)
            for (int b = i;; b++) {
                y = tile[b % 8] + a;
                z += y;
                if (z > 900) goto done;
                if (y % 3 == 0 || b > 20) break;
            }
        do y = 3 * i--; while (i > 4);
    done:
        out[get_global_id(0)] = ((x * 31 + j) * 31 + y) * 31 + z;
    }"""
    bench.check(source, [OUT, np.arange(16, dtype=np.int32)], SIXTEEN)


def test_a_loop_entered_in_its_middle(bench):
    source = """kernel void k(global int *out) {
        int i = get_global_id(0), n = i / 4 + 1, x = 1;
        switch (i % 4) { case 0: do { x *= 3; case 3: x += 7;
                                      case 2: x ^= i; case 1: x -= n; } while (--n > 0); }
        out[i] = x;
    }"""
    bench.check(source, [OUT], SIXTEEN)


def tangle(seed, labels=6):
    """A function of random gotos, most of them irreducible. Fuel makes it end."""
    rng = random.Random(seed)
    blocks = [
        f"L{i}: if (--fuel < 0) return x; x = x * {rng.randrange(3, 99, 2)} + y;"
        f" y ^= x >> {i % 5 + 1}; if (x >> {rng.randrange(8)} & 1) goto L{rng.randrange(labels)};"
        for i in range(labels)
    ]
    start = f"ulong y = {seed}; int fuel = 40; if (x & 1) goto L{rng.randrange(labels)};"
    return f"uint f{seed}(uint x) {{ {start} {' '.join(blocks)} return x + y; }}\n"


@pytest.mark.parametrize("first", [0, 3, 6])
def test_random_gotos(bench, first):
    seeds = range(first, first + 3)
    calls = " ^ ".join(f"f{seed}(i)" for seed in seeds)
    kernel = f"kernel void k(global uint *out) {{ int i = get_global_id(0); out[i] = {calls}; }}"
    bench.check("".join(map(tangle, seeds)) + kernel, [OUT], SIXTEEN)


def test_an_endless_loop_that_is_never_entered(bench):
    source = "kernel void k(global int *out) { if (out[1]) for (;;) out[2]++; out[0] = 1; }"
    bench.check(source, [OUT])


def test_barriers_in_a_loop(bench):
    source = """kernel void k(global int *out) {
        local int sums[8];
        int j = get_local_id(0);
        sums[j] = get_global_id(0);
        for (int step = 1; step < 8; step *= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            int left = j >= step ? sums[j - step] : 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            sums[j] += left;
        }
        out[get_global_id(0)] = sums[j];
    }"""
    bench.check(source, [OUT], SIXTEEN)


@pytest.mark.parametrize("as_library", [False, True])
def test_linking(bench, as_library):
    sources = [
        "int twice(int); int four(int x) { return twice(twice(x)); }",
        "constant int TWO = 2; int twice(int x) { return TWO * x + get_local_id(0); }",
        "extern constant int TWO; int four(int);"
        "kernel void k(global int *out) { out[get_global_id(0)] = four(get_global_id(0)) + TWO; }",
    ]
    first, *rest = map(bench.compiler.compile, sources)
    if as_library:
        first = bench.compiler.link(first, library=True)
    dxil = bench.compiler.to_dxil(bench.compiler.link(first, *rest), "k", conf_for([], (8, 1, 1)))
    i = np.arange(16)
    assert (bench.direct3d.run(dxil, [OUT], SIXTEEN)[0] == 4 * i + 3 * (i % 8) + 2).all()


WORK_ITEMS = """kernel void k(global uint *out) {
    size_t i = 0;
    for (int d = 2; d >= 0; d--)
        i = i * get_global_size(d) + get_global_id(d) - get_global_offset(d);
    global uint *row = out + 32 * i;
    for (uint d = 0; d < 3; d++) {
        *row++ = get_global_id(d); *row++ = get_local_id(d); *row++ = get_group_id(d);
        *row++ = get_global_size(d); *row++ = get_local_size(d); *row++ = get_num_groups(d);
        *row++ = get_global_offset(d);
    }
    *row = get_work_dim();
}"""


def test_work_items(bench):
    out = np.zeros((8, 6, 4, 32), np.uint32)
    bench.check(WORK_ITEMS, [out], Grid((6, 5), (3, 1)))
    grid = Grid((4, 6, 8), (2, 3, 4), (10, 200, 3000))
    [whole] = bench.check(WORK_ITEMS, [out], grid)
    [part] = bench.direct3d.run(bench.dxil, [out], grid, first_group=(1, 0, 1))
    whole[:4] = whole[:, :, :2] = 0
    np.testing.assert_array_equal(part, whole)


def test_offsets_count_only_if_asked_for(bench):
    dxil = bench.compiler.to_dxil(bench.build(WORK_ITEMS, ()), "k", conf_for([], (2, 1, 1)))
    out = np.zeros((4, 32), np.uint32)
    [found] = bench.direct3d.run(dxil, [out], Grid((4,), (2,), (9,)), first_group=(1, 0, 0))
    assert found[:, [0, 2, 3, 6]].tolist() == [[0, 0, 4, 0], [1, 0, 4, 0], [0] * 4, [0] * 4]


def test_past_the_third_axis_sizes_are_one_and_ids_zero(bench):
    source = """kernel void k(global int *out, int d) {
        out[0] = get_global_size(d); out[1] = get_local_size(3); out[2] = get_num_groups(d);
        out[3] = get_global_id(d); out[4] = get_local_id(7); out[5] = get_group_id(d);
    }"""
    for found in bench.results(source, [OUT + 9, np.int32(3)], SIXTEEN):
        assert found[0][:6].tolist() == [1, 1, 1, 0, 0, 0]
