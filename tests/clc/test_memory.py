"""Arguments, types and the four address spaces, against PoCL."""

import numpy as np
import pytest

from .arguments import Grid, Local

INTS = np.arange(1, 65, dtype=np.int32) * 3
EIGHT = Grid((8,), (4,))
TYPES = {"char": "i1", "short": "i2", "int": "i4", "long": "i8", "float": "f4"}


def zeros(count=64, kind=np.int32):
    return np.zeros(count, kind)


def noise(count):
    return np.random.default_rng(count).integers(0, 100, count, np.uint8)


def test_global_constant_and_unused_arguments(bench):
    source = """kernel void k(global int *out, global int *unused, constant int *a, constant int *b,
                              global const int *c, char x, float3 y, short z, uint8 v, long w) {
        int i = get_global_id(0);
        out[i] = a[i] * b[i + 1] - c[i] + x + (int)y.z + z + v.s7 * v.s2 + (w >> 33);
    }"""
    values = np.int8(-3), np.float32([1, 2, 30, 0]).tobytes(), np.int16(-700), INTS[:8].tobytes()
    bench.check(
        source, [zeros(), zeros(), INTS, INTS + 1, -INTS, *values, np.int64(-1 << 40)], EIGHT
    )


def test_structs_by_value_and_packed(bench):
    source = """
    typedef struct { char a; short2 b; long c; float3 d; uchar e[3]; } Loose;
    typedef struct __attribute__((packed)) { char a; int b; short c; long d; } Tight;
    constant Tight TABLE[2] = {{1, 2, 3, 4}, {5, -6, 7, 1L << 40}};
    Loose changed(Loose x) { x.c += x.e[1]; return x; }
    long sum(Tight t) { return t.a + t.b * 3L + t.c + t.d; }
    kernel void k(global long *out, char first, Tight t, Loose s, global Tight *g,
                  constant Tight *c) {
        int i = get_global_id(0), j = get_local_id(0);
        local Tight shared[4];
        shared[j] = g[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        out[i] = changed(s).c - s.c + s.b.y + s.e[i % 3] + as_int(s.d.z) + first;
        out[8 + i] = sum(t) ^ sum(shared[3 - j]) ^ sum(c[i]) ^ sum(TABLE[i & 1]);
        g[i].b += 1;
        g[i].d = -g[i].d;
    }"""
    structs = noise(15).tobytes(), noise(48).tobytes(), noise(120), noise(121)
    bench.check(source, [zeros(16, np.int64), np.int8(1), *structs], EIGHT)


def test_null_pointers(bench):
    source = """kernel void k(global int *out, global int *a, constant int *b, global int *c) {
        local int shared[2];
        int own[2];
        local int *l = a ? shared : 0;
        int *p = c ? own : 0;
        out[0] = a ? *a : -1; out[1] = b ? *b : -2; out[2] = c != 0; out[3] = out != 0;
        out[4] = l == 0; out[5] = p == 0; out[6] = !(global int *)0; out[7] = c + 1 > c;
    }"""
    bench.check(source, [zeros(), None, None, INTS])
    bench.check(source, [zeros(), INTS, INTS, INTS])


def test_pointers_returned_chosen_and_stored(bench):
    source = """
    constant int A[4] = {10, 20, 30, 40}, B[4] = {50, 60, 70, 80};
    constant int *constant TABLES[2] = {A + 1, B};
    #define PICK(space) space int *pick_##space(space int *a, space int *b, int i) \\
                        { if (i & 1) return a + 1; return b; }
    PICK(global) PICK(constant) PICK(local) PICK(private)
    kernel void k(global int *out, global int *a, global int *b, constant int *c, local int *l) {
        int i = get_global_id(0), j = get_local_id(0), x[2] = {i, 2 * i}, y = -i;
        local int own[4];
        l[j] = i; own[j] = 100 * i;
        barrier(CLK_LOCAL_MEM_FENCE);
        global int *all[3] = {a, b, out + 56};
        out[i] = *pick_global(a, b, i) + *pick_constant(c, A, i) + *pick_local(l, own, i);
        out[8 + i] = *pick_private(x, &y, i) + TABLES[i & 1][j % 3];
        all[i % 3][8 - 1 - i + (i % 3 < 2) * 8] = i;
        out[16 + i] = *(global int *)((ulong)a + 4 * j) + (b + 5 - b);
        atomic_inc(pick_global(a, b, i) + 30);
    }"""
    bench.check(source, [zeros(), INTS, -INTS, INTS * 7, Local(16)], EIGHT)
    assert bench.metadata.num_consts == 2


def test_two_local_pointers_beside_local_variables(bench):
    source = """kernel void k(global int *out, local char *a, local long *b) {
        int j = get_local_id(0);
        local short own[5];
        local int flag;
        if (j == 0) flag = 1000;
        own[j] = -j; a[j] = 3 * j; b[j] = (long)j << 35;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_id(0)] = flag + own[3 - j] + a[j ^ 1] + (b[j ^ 2] >> 30);
    }"""
    bench.check(source, [zeros(), Local(5), Local(32)], EIGHT)


@pytest.mark.parametrize("name", TYPES)
def test_vectors_in_each_space(bench, name):
    source = """
    #define JOIN(a, b) a##b
    #define VECTOR(a, b) JOIN(a, b)
    #define TRY(n, at) \\
        local VECTOR(T, n) shared##n[4]; { \\
        VECTOR(T, n) own[2] = {((constant VECTOR(T, n) *)c)[i], ((global VECTOR(T, n) *)in)[i]}; \\
        shared##n[j] = own[i & 1] + own[0]; \\
        barrier(CLK_LOCAL_MEM_FENCE); \\
        vstore##n(shared##n[3 - j] - vload##n(i, in + 1), i, out + at + 1); }
    kernel void k(global T *out, global T *in, constant T *c, global VECTOR(T, 4) *whole) {
        int i = get_global_id(0), j = get_local_id(0);
        TRY(2, 0) TRY(3, 16) TRY(8, 40) TRY(16, 104)
        whole[i] = ((global VECTOR(T, 4) *)in)[i].wzyx;
        whole[i].hi.x = in[i];
    }"""
    data, out = noise(160).astype(TYPES[name]), zeros(240, TYPES[name])
    bench.check(source, [out, data, data[::-1].copy(), out], EIGHT, options=(f"-DT={name}",))


def test_private_arrays_unions_and_copies(bench):
    source = """
    typedef struct { int n; short s[3]; char c; } Item;
    typedef struct { Item items[50]; } Large;
    typedef union { long l; uchar b[8]; float f[2]; ushort s[4]; } Bits;
    kernel void k(global int *out, global Large *large, global char *bytes) {
        int i = get_global_id(0), table[5] = {4, 3, 2, 1}, none[40] = {0};
        Large copy = *large;
        Bits fixed = {0x0102030405060708L * (i + 1)}, moving = fixed;
        fixed.b[3] = 9; fixed.s[3] += fixed.s[1];
        moving.b[i] = 77; none[i + 1] = 5;
        copy.items[i].s[i % 3] = -i;
        Item item = copy.items[i];
        out[i] = item.n + item.s[0] + item.s[1] + item.c + table[i % 5] + none[2];
        out[8 + i] = (fixed.l >> 20) ^ as_int(fixed.f[1]) ^ moving.l ^ moving.l >> 32;
        __builtin_memcpy(bytes + 9 * i + 1, &copy, i);
        __builtin_memset(bytes + 80 + 3 * i, i, 3);
    }"""
    bench.check(source, [zeros(), noise(600), zeros(128, np.int8)], EIGHT)
    assert bench.metadata.priv_mem_size >= 600


def test_loads_and_stores_keep_their_order(bench):
    source = """kernel void k(global int *a, global double *d) {
        global int *alias = a + a[0] / 3;
        a[1] = 5; a[2] = *alias; *alias = 7; a[3] = a[1]; a[4] = a[5] + a[6]; a[5] = 1; a[6] = a[5];
        ((global char *)a)[29] = a[4]; a[8] = a[7];
        d[1] = d[0]; d[2] = 2.5 * 3; d[3] = -d[0];
    }"""
    bench.check(source, [INTS, np.float64([0.1, 0, 0, 0])])


def test_constants_that_are_only_indexed_need_no_buffer(bench):
    source = """
    constant char LETTERS[] = "kernweld";
    constant struct { float3 f; long l; short s; }
        ROWS[2] = {{(float3)(1, 2, 3), -1L << 34, 5}, {0}};
    kernel void k(global long *out) {
        int i = get_global_id(0);
        out[i] = LETTERS[i] + ROWS[i & 1].l + (long)ROWS[i / 4].f.z + ROWS[0].s;
    }"""
    bench.check(source, [zeros(8, np.int64)], EIGHT)
    assert (bench.metadata.num_consts, bench.metadata.priv_mem_size) == (0, 0)


def test_asynchronous_copies(bench):
    source = """kernel void k(global short *out, global short *in) {
        local short shared[16];
        int g = get_group_id(0);
        event_t events[2];
        events[0] = async_work_group_copy(shared, in + 16 * g, 9, 0);
        events[1] = async_work_group_strided_copy(shared + 9, in, 7, 3, 0);
        wait_group_events(2, events);
        shared[get_local_id(0)] *= 2;
        barrier(CLK_LOCAL_MEM_FENCE);
        events[0] = async_work_group_strided_copy(out + g, shared, 16, 2, 0);
        wait_group_events(1, events);
    }"""
    bench.check(source, [zeros(32, np.int16), INTS.astype(np.int16)], EIGHT)


@pytest.mark.parametrize("space", ["global", "local"])
def test_atomics(bench, space):
    source = """kernel void k(global int *out) {
        int i = get_local_id(0);
        local int shared[16];
        volatile SPACE int *a = MEMORY;
        if (i < 16) a[i] = i == 4 ? -1 : 0;
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        atomic_add(a, i); atomic_sub(a + 1, i); atomic_min(a + 2, 5 - i); atomic_max(a + 3, 5 - i);
        atomic_and(a + 4, ~(1 << i % 20)); atomic_or(a + 5, 1 << i % 20); atomic_xor(a + 6, i * i);
        atomic_max((volatile SPACE uint *)a + 7, 5 - i); atomic_dec(a + 8);
        atomic_min((volatile SPACE uint *)a + 9, -i);
        atomic_add(a + 10, atomic_inc(a + 11));
        for (int old = 0, seen; (seen = atomic_cmpxchg(a + 12, old, old + i)) != old;) old = seen;
        atomic_add(a + 12, 1000);
        atomic_add(a + 13, atomic_cmpxchg(a + 14, 0, 7));
        atomic_xchg((volatile SPACE float *)a + 15, 1.5f);
        mem_fence(CLK_GLOBAL_MEM_FENCE);
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        if (i < 16) out[i] = a[i];
    }"""
    options = f"-DSPACE={space}", "-DMEMORY=" + ("shared" if space == "local" else "out+16")
    bench.check(source, [zeros()], Grid((64,), (64,)), options=options)


def test_more_buffers_than_eight(bench):
    parameters = ", ".join(f"global int *a{i}" for i in range(10))
    body = " + ".join(f"a{i}[{i}]" for i in range(10))
    bench.check(f"kernel void k({parameters}) {{ *a0 = {body}; }}", [INTS * i for i in range(10)])
