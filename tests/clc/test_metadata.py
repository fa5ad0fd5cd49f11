"""Reflection, the binding rules, and printf's records."""

import ctypes as c
import struct

import numpy as np
import pytest

from .arguments import Grid, Local
from .compiler import Compiler, bytes_of
from .direct3d import conf_for

PRIVATE, CONSTANT, LOCAL, GLOBAL = range(4)
CONST, RESTRICT, VOLATILE = 1, 2, 4


def slots(dxil):
    return dxil.metadata.args[: dxil.kernel[0].num_args]


def test_the_validator_can_refuse(compiler, validator):
    if not validator:
        pytest.skip("there is no validator, so no test has validated its DXIL")
    code = bytes_of(compiler.to_dxil(compiler.build("kernel void k(global int *a) { *a = 1; }")))
    assert validator(code[:4] + bytes(16) + code[20:]) == "wrong signature"
    features = code.index(b"SFI0") + 8
    assert "Feature Info" in validator(code[:features] + b"\1" + code[features + 1 :])


def test_reflection(compiler):
    unlinked = compiler.compile("""
    typedef struct { int a; } Pair;
    __attribute__((vec_type_hint(float4)))
    kernel void first(global const volatile float *restrict a, local uint4 *b, constant char *c,
                      Pair p, read_only image2d_t in, write_only image1d_buffer_t out,
                      sampler_t s, unsigned n) {}
    __attribute__((vec_type_hint(long))) kernel void second() {}
    kernel void third(int x) {}""")
    assert unlinked.num_kernels == 0
    linked = compiler.link(unlinked)
    kernels = linked.kernels[: linked.num_kernels]
    assert [(k.name, k.num_args, k.vec_hint_size, k.vec_hint_type) for k in kernels] == [
        (b"first", 8, 4, 5),
        (b"second", 0, 1, 3),
        (b"third", 1, 0, 0),
    ]
    assert [
        (a.name, a.type_name, a.type_qualifier, a.access_qualifier, a.address_qualifier)
        for a in kernels[0].args[:8]
    ] == [
        (b"a", b"float*", CONST | VOLATILE | RESTRICT, 0, GLOBAL),
        (b"b", b"uint4*", 0, 0, LOCAL),
        (b"c", b"char*", CONST, 0, CONSTANT),
        (b"p", b"Pair", 0, 0, PRIVATE),
        (b"in", b"image2d_t", 0, 1, GLOBAL),
        (b"out", b"image1d_buffer_t", 0, 2, GLOBAL),
        (b"s", b"sampler_t", 0, 0, PRIVATE),
        (b"n", b"uint", 0, 0, PRIVATE),
    ]


def test_the_inputs_buffer(compiler):
    program = compiler.build("""
    typedef struct { long a; char b; } Padded;
    typedef struct __attribute__((packed)) { char a; int b; } Packed;
    kernel void k(char a, float3 b, global int *c, short d) {}
    kernel void structs(char a, Packed b, Padded c, char d) {}
    kernel void none() {}""")
    for name, layout, size, properties in [
        ("k", [(0, 1), (16, 16), (32, 8), (40, 2)], 42, 1),
        ("structs", [(0, 1), (1, 5), (8, 16), (24, 1)], 25, 1),
        ("none", [], 0, 0),
    ]:
        dxil = compiler.to_dxil(program, name)
        about = dxil.metadata
        assert [(slot.offset, slot.size) for slot in slots(dxil)] == layout
        assert (about.kernel_inputs_buf_size, about.work_properties_cbv_id) == (size, properties)
        assert (about.kernel_inputs_cbv_id, about.printf.uav_id) == (0, -1)


def test_binding_ids(compiler):
    dxil = compiler.to_dxil(
        compiler.build("""
    constant short A[3] = {1, 2, 3};
    kernel void k(write_only image2d_t w, image2d_t r, global int *g, write_only image2d_t idle,
                  image2d_t q, sampler_t s, constant short *c) {
        int2 at = 0;
        write_imagef(w, at, read_imagef(r, s, at));
        write_imagei(w, at, read_imagei(r, at));
        write_imageui(w, at, read_imageui(r, at) + read_imageui(q, at));
        printf("%d", (*g ? A : c)[1]);
    }""")
    )
    w, r, g, idle, q, s, c_ = slots(dxil)
    about = dxil.metadata
    assert [x.ids[: x.num_ids] for x in (w, idle, r, q)] == [[2, 4, 5], [3], [0, 2, 3], [1]]
    assert [x.ids[0] for x in (g, c_, s)] == [0, 1, 0]
    [table] = about.consts[: about.num_consts]
    assert (table.uav_id, bytes_of(table)) == (6, struct.pack("4h", 1, 2, 3, 0))
    assert (about.printf.uav_id, about.num_uavs, about.num_srvs, about.num_samplers) == (7, 8, 4, 1)


def test_local_memory_and_sizes(compiler):
    program = compiler.build("""
    __attribute__((reqd_work_group_size(2, 3, 4))) kernel void fixed() {}
    __attribute__((work_group_size_hint(5, 6, 7)))
    kernel void k(local char *a, local int *b, local char *c) { local char own[3]; own[*a] = *b; }
    """)
    plain = compiler.to_dxil(program)
    assert [x.ids[0] for x in slots(plain)] + [plain.metadata.local_mem_size] == [4, 8, 12, 16]
    assert ([*plain.metadata.local_size], [*plain.metadata.local_size_hint]) == ([0] * 3, [5, 6, 7])
    sized = compiler.to_dxil(program, "k", conf_for([Local(6), Local(200), Local(24)], (8, 0, 0)))
    assert [x.ids[0] for x in slots(sized)] + [sized.metadata.local_mem_size] == [4, 128, 328, 352]
    assert [*sized.metadata.local_size] == [8, 0, 0]
    fixed = compiler.to_dxil(program, "fixed", conf_for([], (2, 0, 0)))
    assert [*fixed.metadata.local_size] == [2, 3, 4]


def test_64_bit_integers_are_needed_only_when_used_and_allowed(compiler):
    program = compiler.build("""
    kernel void k(global long *a) { a[0] = a[1] / a[2]; }
    kernel void plain(global float *a) { a[2 * get_global_id(0) + 1] = 0; }""")
    for name, lower, features in ("k", 0, 0x8000), ("k", 64, 0), ("plain", 0, 0):
        code = bytes_of(compiler.to_dxil(program, name, conf_for([], (1, 1, 1), lower)))
        assert struct.unpack_from("I", code, code.index(b"SFI0") + 8) == (features,)


def test_an_optimised_context_gives_the_same_code(compiler):
    program = compiler.build("""kernel void k(global float4 *a, global int4 *e) {
        *a = pow(sin(*a), a[1]) + normalize(*a) + distance(a->x, 2.f);
        *a += remquo(*a, a[1], e) + lgamma(*a);
    }""")
    optimised = Compiler(compiler.check_spirv, compiler.check_dxil, optimize=True)
    assert bytes_of(optimised.to_dxil(program)) == bytes_of(compiler.to_dxil(program))


def test_printf_records(bench):
    source = r"""kernel void k(global int *out, float x) {
        constant char *word = "two";
        out[0] = printf("%d%% %s %s %f", -5, "one", word, x);
        out[1] = printf("%v3hhd %v2hhd %ld %v2hlf\n", (char3)(1, 2, 3), (char2)(4, 5), -1L,
                        (float2)(x, 2));
    }"""
    for found in bench.results(source, [np.ones(2, np.int32), np.float32(1.5)]):
        records = struct.pack("<Ii2QfI", 1, -5, 14, 18, 1.5, 0) + struct.pack(
            "<I8bq2f", 2, 1, 2, 3, 0, 4, 5, 0, 0, -1, 1.5, 2
        )
        assert bench.direct3d.printed.tobytes().startswith(
            struct.pack("I", 4 + len(records)) + records
        )
        assert found[0].tolist() == [0, 0]
    first, second = bench.metadata.printf.infos[: bench.metadata.printf.info_count]
    assert c.string_at(first.str, 22) == b"%d%% %s %s %f\0one\0two\0"
    assert [x.arg_sizes[: x.num_args] for x in (first, second)] == [[4, 8, 8, 8], [4, 2, 8, 8]]
    assert bench.metadata.num_consts == 0


def test_printf_into_a_full_buffer(bench):
    source = (
        'kernel void k(global int *out) { out[get_global_id(0)] = printf("%v16ld", (long16)1); }'
    )
    for [found] in bench.results(source, [np.ones(8192, np.int32)], Grid((8192,), (64,))):
        fitting = len(range(4, 2**20 - 128 - 8, 132))
        assert np.bincount(found + 1).tolist() == [8192 - fitting, fitting]
        assert bench.direct3d.printed[0] == 4 + 8192 * 132
