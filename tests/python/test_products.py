import numpy as np
import pytest

import kernweld as kw


def whole(*shape, dtype="f4", seed=0):
    """Small integers, whose products and sums are exact."""
    return np.random.default_rng([seed, *shape]).integers(-2, 3, shape).astype(dtype)


def convolve(images, filters, stride=(1, 1), padding=(0, 0)):
    padded = np.pad(images, [(0, 0), *zip(padding, padding, strict=True), (0, 0)])
    patches = np.lib.stride_tricks.sliding_window_view(padded, filters.shape[1:3], (1, 2))
    return np.einsum("nyxcvu,fvuc->nyxf", patches[:, :: stride[0], :: stride[1]], filters)


def assert_same(found, right):
    np.testing.assert_array_equal(found, right, strict=True)


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2"])
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((5, 7), (7, 3)),
        ((7,), (7, 3)),
        ((5, 7), (7,)),
        ((7,), (7,)),
        ((2, 1, 5, 7), (3, 7, 4)),
        ((7,), (3, 7, 4)),
        ((0, 7), (7, 3)),
        ((5, 0), (0, 3)),
    ],
)
def test_gemm_has_the_shapes_and_types_of_matmul(device, dtype, left, right):
    a, b = whole(*left, dtype=dtype), whole(*right, dtype=dtype, seed=1)
    assert_same(kw.gemm(a, b, device=device), np.asarray(a @ b))


def test_gemm_finishes_in_order(device):
    a, b, bias, out = whole(6, 9), whole(4, 9).T, whole(4), whole(6, 4, dtype="f8")
    right = np.maximum(-2 * (a @ b) + 0.5 * out + bias, 0) ** 2 - 1
    finish = {"alpha": -2, "beta": 0.5, "bias": bias, "relu": True, "formula": "x*x - 1"}
    assert kw.gemm(a, b, **finish, out=out, device=device) is out
    assert_same(out, right)


def test_gemm_widens_the_narrower_operand_and_sums_as_asked(device):
    assert_same(
        kw.gemm(np.float16([[3]]), [[2**40 + 1]], device=device), np.float64([[3 * 2**40 + 3]])
    )
    a = np.float32([2**30, 1, -(2**30)])
    assert_same(kw.gemm(a, np.ones(3, "f4"), precision="f64", device=device), np.array(1, "f4"))


@pytest.mark.parametrize("levels", [1, 2])
def test_strassen(device, levels):
    a, b = whole(37, 21), whole(21, 50)
    assert_same(kw.gemm(a, b, strassen=levels, device=device), a @ b)


def test_squared_norms(device):
    x = whole(2, 5, 9)
    assert_same(kw.squared_norms(x, device=device), (x * x).sum(-1))


def test_conv2d_fuses_bias_relu_and_pooling(device):
    images, filters, bias = whole(2, 11, 9, 3), whole(5, 3, 2, 3), whole(5)
    assert_same(kw.conv2d(images, filters, device=device), convolve(images, filters))
    plain = np.maximum(convolve(images, filters, (2, 1), (1, 0)) + bias, 0)
    found = kw.conv2d(
        images, filters, stride=(2, 1), padding=(1, 0), bias=bias, relu=True, pool=(2, 3),
        device=device,
    )  # fmt: skip
    assert_same(found, plain[:, :6, :6].reshape(2, 3, 2, 2, 3, 5).max((2, 4)))


def test_conv2d_gradients_are_its_adjoints(device):
    images, filters = whole(2, 8, 7, 3), whole(4, 3, 2, 3)
    how = {"stride": 2, "padding": 1, "device": device}
    cotangent = whole(*kw.conv2d(images, filters, **how).shape)
    by_images = kw.conv2d_image_gradient(cotangent, filters, (8, 7), **how)
    by_filters = kw.conv2d_filter_gradient(cotangent, images, (3, 2), **how)
    for seed in range(1, 4):
        x, f = whole(*images.shape, seed=seed), whole(*filters.shape, seed=seed)
        assert (by_images * x).sum() == (cotangent * convolve(x, filters, (2, 2), (1, 1))).sum()
        assert (by_filters * f).sum() == (cotangent * convolve(images, f, (2, 2), (1, 1))).sum()


SQUARE, IMAGES = np.ones((3, 3)), np.ones((1, 4, 4, 2))


@pytest.mark.parametrize(
    ("function", "arguments", "options", "words"),
    [
        (kw.gemm, (SQUARE, SQUARE[:2]), {}, "a has 3 columns, but b has 2 rows"),
        (kw.gemm, (np.ones((2, 3, 3)), np.ones((4, 3, 3))), {}, "do not broadcast"),
        (kw.gemm, (2, SQUARE), {}, "a is f64"),
        (kw.gemm, (SQUARE, SQUARE), {"beta": 1}, "no out"),
        (kw.gemm, (SQUARE, SQUARE), {"out": SQUARE}, "overlaps an input"),
        (kw.gemm, (SQUARE, SQUARE), {"strassen": 3}, "strassen is 3"),
        (kw.gemm, (SQUARE, SQUARE), {"formula": "x + y"}, "uses y"),
        (kw.gemm, (SQUARE, SQUARE), {"precision": "f16"}, "precision is 'f16'"),
        (kw.conv2d, (SQUARE, IMAGES), {}, r"images has shape \(3, 3\)"),
        (kw.conv2d, (IMAGES, IMAGES[..., :1]), {}, "channel"),
        (kw.conv2d, (IMAGES[:, :2], IMAGES), {}, "filter"),
        (kw.conv2d, (IMAGES, IMAGES), {"stride": 0}, r"stride is \(0, 0\)"),
        (kw.conv2d, (IMAGES, IMAGES), {"pool": (1, 2, 3)}, "one number or two"),
        (kw.conv2d_image_gradient, (IMAGES[:, :1, :1, :1], IMAGES, 9), {}, "out_gradient"),
    ],
)
def test_bad_calls_name_their_fault(device, function, arguments, options, words):
    with pytest.raises(kw.Error, match=words):
        function(*arguments, **options, device=device)
