"""Images and samplers, against PoCL."""

import numpy as np
import pytest

from .arguments import CLAMP, CLAMP_TO_EDGE, MIRRORED_REPEAT, REPEAT, Grid, Image, Sampler

GRID = Grid((64,), (8,))

# The texels' shape, and which of a vector's lanes are its coordinates.
KINDS = {
    "1d": ((1, 1, 8), "x"),
    "1d_array": ((2, 1, 8), "xz"),
    "2d": ((1, 4, 8), "xy"),
    "2d_array": ((2, 4, 8), "xyzw"),
    "3d": ((2, 4, 8), "xyzw"),
}
SUFFIXES = {"f": ("float", "f4"), "i": ("int", "i4"), "ui": ("uint", "u4")}


def picture(kind, dtype, channels=4):
    shape = *KINDS[kind][0], channels
    return Image((np.arange(np.prod(shape)).reshape(shape) * 3 - 20).astype(dtype), kind)


@pytest.mark.parametrize(
    ("kind", "suffix"), [*zip(KINDS, [*SUFFIXES] * 2, strict=False), ("2d", "i"), ("2d", "f")]
)
def test_reading_writing_and_sizes(bench, kind, suffix):
    (depth, height, width), lanes = KINDS[kind]
    name, dtype = SUFFIXES[suffix]
    sizes = ["width"] + ["channel_order", "channel_data_type"] * (kind == "2d")  # PoCL lacks others
    sizes += ["height"] * (height > 1) + ["depth" if kind == "3d" else "array_size"] * (depth > 1)
    queries = "".join(
        f"*out++ = get_image_{size}(a); *out++ = get_image_{size}(b);" for size in sizes
    )
    source = f"""#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
    kernel void k(global int *out, read_only image{kind}_t a, write_only image{kind}_t b) {{
        int4 at = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0), other = at;
        other.x = 7 - at.x;
        {name}4 sum = read_image{suffix}(a, at.{lanes});
        sum += read_image{suffix}(a, other.{lanes}).wzyx * 2;
        write_image{suffix}(b, at.{lanes}, sum);
        {queries}
    }}"""
    arguments = [np.zeros(10, np.int32), picture(kind, dtype), picture(kind, dtype)]
    bench.check(source, arguments, Grid((width, height, depth), (4, 1, 1)))


def test_buffers_of_texels(bench):
    """PoCL lacks their width."""
    source = """kernel void k(image1d_buffer_t a, write_only image1d_buffer_t b) {
        int i = get_global_id(0);
        float4 texel = read_imagef(a, get_image_width(a) - 1 - i);
        write_imagei(b, i, convert_int4(texel) + get_image_width(b));
    }"""
    a, b = (Image(picture("1d", dtype).texels, "1d_buffer") for dtype in ("f4", "i4"))
    for found in bench.results(source, [a, b], Grid((8,), (4,))):
        np.testing.assert_array_equal(found[1].texels, a.texels[:, :, ::-1] + 8)


SAMPLED = """kernel void k(global float4 *out, image2d_t a, image3d_t b, image2d_array_t c,
                           image2d_t d, sampler_t s, global float4 *at) {
    int i = get_global_id(0);
    out[i] = read_imagef(a, s, at[i].xy);
    out[64 + i] = read_imagef(b, s, at[i]);
    out[128 + i] = read_imagef(c, s, (float4)(at[i].xy, i % 4 - 1, 0));
    #ifdef NEAREST
    out[192 + i] = convert_float4(read_imagei(d, s, at[i].xy));
    #endif
}"""


@pytest.mark.parametrize("linear", [False, True])
@pytest.mark.parametrize(
    ("normalized", "addressing"),
    [
        (False, CLAMP),
        (False, CLAMP_TO_EDGE),
        (True, CLAMP),
        (True, REPEAT),
        (True, MIRRORED_REPEAT),
    ],
)
def test_sampler_arguments(bench, normalized, addressing, linear):
    # In steps that a GPU's 8 bits of weight hold exactly.
    at = np.random.default_rng(2).integers(-40, 72, (64, 4)) / (32 if normalized else 8)
    images = [picture(kind, "f4") for kind in ("2d", "3d", "2d_array")]
    arguments = [
        np.zeros((256, 4), "f4"),
        *images,
        picture("2d", "i1"),
        Sampler(normalized, addressing, linear),
        at.astype("f4"),
    ]
    bench.check(SAMPLED, arguments, GRID, options=() if linear else ("-DNEAREST",))


def test_inline_samplers_and_the_opaque_border(bench):
    source = """
    constant sampler_t BORDER = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST, UNUSED = CLK_ADDRESS_NONE;
    float4 look(image2d_t a, sampler_t s, int i) {
        return read_imagef(a, s, (int2)(i % 12 - 2, i / 12 - 1));
    }
    kernel void k(global float4 *out, sampler_t idle, image2d_t a) {
        const sampler_t same = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
        const sampler_t soft = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;
        int i = get_global_id(0);
        out[i] = look(a, BORDER, i) + look(a, same, i + 1);
        out[i].x += read_imagef(a, soft, (float2)(i / 32.f, 0.5f)).x;
    }"""
    arguments = [np.zeros((64, 4), "f4"), Sampler(), picture("2d", "f4", channels=1)]

    def same(found, wanted):
        """One channel has an alpha of 1 even in the border, where PoCL gives 0."""
        np.testing.assert_array_equal(found[..., :3], wanted[..., :3])
        assert (found[..., 3:] == 2).all()

    bench.check(source, arguments, GRID, same=same)
    samplers = bench.metadata.const_samplers[: bench.metadata.num_const_samplers]
    assert [(x.id, x.addressing, x.normalized, x.linear) for x in samplers] == [
        (1, CLAMP, 0, 0),
        (2, REPEAT, 1, 1),
    ]
    assert bench.metadata.num_samplers == 3
