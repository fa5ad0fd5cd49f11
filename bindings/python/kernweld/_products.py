"""Matrix products and convolution."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

import numpy as np

from ._call import F16, F32, F64, Call, Wrapped, calling, context_for
from ._context import Context
from ._errors import Error, choice, integer, real
from ._formula import parse
from ._fused import Precision
from ._homes import Array, Home, home_among
from ._inputs import Input, optional
from ._library import ConvOptions, GemmOptions, Handle, Options, lib

# One number for both axes, or one for y and one for x.
Pair: TypeAlias = int | tuple[int, int]

_FLOATS = (F64, F32, F16)


class _Work(NamedTuple):
    """A call whose operands have been lent, in one type."""

    context: Context
    call: Call
    home: Home
    operands: list[Wrapped]
    bias: Handle | None

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [operand.memory.shape for operand in self.operands]

    def run(
        self,
        function: Callable[..., int],
        options: Options | None,
        shape: Sequence[int],
        out: Array | None = None,
    ) -> Array:
        if out is None:
            out, handle = self.call.output(self.home, tuple(shape), self.operands[0].memory.dtype)
        else:
            handle = self.call.destination(Input("out", out), _FLOATS)
        operands = (operand.handle for operand in self.operands)
        self.call.run(function, self.context.handle, *operands, options, handle)
        return out


@contextmanager
def _working(
    device: str, threads: int | None, bias: Array | None = None, **operands: Array
) -> Iterator[_Work]:
    given, extra = [Input(*each) for each in operands.items()], optional("bias", bias)
    sizes = sorted(each.size for each in given)
    context = context_for(
        device, threads, "auto", *given, extra,
        work=sizes[-1] * math.isqrt(math.prod(sizes[:-1])),  # exact for square matrices
        needs_f64=any(each.is_wide for each in given),
    )  # fmt: skip
    with calling(context) as call:
        lent = [call.input(each, _FLOATS) for each in given]
        widest = np.result_type(*(each.memory.dtype for each in lent))
        lent = [
            wrapped if wrapped.memory.dtype == widest else call.input(each, (widest,))
            for each, wrapped in zip(given, lent, strict=True)
        ]
        added = call.input(extra, _FLOATS).handle if extra else None
        yield _Work(context, call, home_among(each.home for each in given), lent, added)


def gemm(
    a: Array,
    b: Array,
    *,
    alpha: float = 1,
    beta: float = 0,
    bias: Array | None = None,
    relu: bool = False,
    formula: str | None = None,
    strassen: int = 0,
    precision: Precision | None = None,
    out: Array | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> Array:
    """`alpha * (a @ b) + beta * out + bias`, with the shapes and the type that `a @ b` has.

    relu: negative results then become 0.
    formula: last, each result becomes this formula of `x`.
    strassen: 1 or 2 levels of Strassen's method, which is quicker on large matrices and less
        accurate.
    precision: "f64" keeps the sums in f64 whatever the types. Otherwise they are in f32 unless an
        operand or `out` is f64.
    out: an array of any float type to write and return. It may not overlap an input.
    device, threads: as for `knn`.
    """
    if out is None and real("beta", beta) != 0:
        raise Error(f"beta is {beta}, but there is no out for it to scale")
    parsed = None if formula is None else parse(formula)
    with _working(device, threads, bias, a=a, b=b) as work:
        options = GemmOptions(
            alpha=real("alpha", alpha),
            beta=real("beta", beta),
            f64_sums=precision and choice("precision", precision, {"f32": 0, "f64": 1}),
            strassen=integer("strassen", strassen, 32),
            bias=work.bias,
            relu=bool(relu),
            formula=parsed,
        )
        return work.run(lib.kw_gemm, options, _product_shape(*work.shapes), out)


def _product_shape(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    try:
        batch = np.broadcast_shapes(a[:-2], b[:-2]) if len(a) > 2 or len(b) > 2 else ()
    except ValueError:
        raise Error(f"a has shape {a} and b has {b}, whose batch axes do not broadcast") from None
    return (*batch, *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))


def squared_norms(
    x: Array, *, out: Array | None = None, device: str = "auto", threads: int | None = None
) -> Array:
    """The sum of the squares in each row of `x`, (..., m, k). The options are those of `gemm`."""
    with _working(device, threads, x=x) as work:
        return work.run(lib.kw_squared_norms, None, work.shapes[0][:-1], out)


def conv2d(
    images: Array,
    filters: Array,
    *,
    stride: Pair = 1,
    padding: Pair = 0,
    bias: Array | None = None,
    relu: bool = False,
    pool: Pair = 1,
    out: Array | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> Array:
    """Slides `filters`, (f, height, width, channels), over `images`, (n, height, width, channels).

    The result is (n, height, width, f). As is usual in networks, filters are not flipped.

    stride, padding, pool: one number, or (y, x). Padding is with zeros, on both sides.
    bias: one for each filter.
    relu: negative results then become 0.
    pool: keeps the largest result in each window of this size; incomplete windows are dropped.
    out, device, threads: as for `gemm`.
    """
    options = _conv_options(stride=stride, padding=padding, pool=pool)
    with _working(device, threads, bias, images=images, filters=filters) as work:
        options.bias, options.relu = work.bias, bool(relu)
        (count, height, width, _), (kinds, rows, columns, _) = _four_axes(work, "images", "filters")
        sides = (
            _side(height + 2 * options.padding_y - rows, options.stride_y, options.pool_y),
            _side(width + 2 * options.padding_x - columns, options.stride_x, options.pool_x),
        )
        return work.run(lib.kw_conv2d, options, (count, *sides, kinds), out)


def conv2d_image_gradient(
    out_gradient: Array,
    filters: Array,
    image_size: Pair,
    *,
    stride: Pair = 1,
    padding: Pair = 0,
    out: Array | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> Array:
    """A loss's gradient by the images of a plain `conv2d`, given its gradient by the result.

    image_size: the images' (height, width), which a stride leaves open.
    """
    options = _conv_options(stride=stride, padding=padding)
    with _working(device, threads, out_gradient=out_gradient, filters=filters) as work:
        (count, *_), (*_, channels) = _four_axes(work, "out_gradient", "filters")
        shape = (count, *_pair("image_size", image_size), channels)
        return work.run(lib.kw_conv2d_image_gradient, options, shape, out)


def conv2d_filter_gradient(
    out_gradient: Array,
    images: Array,
    filter_size: Pair,
    *,
    stride: Pair = 1,
    padding: Pair = 0,
    out: Array | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> Array:
    """The same by the filters, whose (height, width) is `filter_size`."""
    options = _conv_options(stride=stride, padding=padding)
    with _working(device, threads, out_gradient=out_gradient, images=images) as work:
        (*_, kinds), (*_, channels) = _four_axes(work, "out_gradient", "images")
        shape = (kinds, *_pair("filter_size", filter_size), channels)
        return work.run(lib.kw_conv2d_filter_gradient, options, shape, out)


def _pair(name: str, value: Pair) -> tuple[int, int]:
    both = value if isinstance(value, (tuple, list)) else (value, value)
    if len(both) != 2:
        raise Error(f"{name} is {value!r}, but must be one number or two")
    return integer(name, both[0]), integer(name, both[1])


def _conv_options(**pairs: Pair) -> ConvOptions:
    fields: dict[str, int] = {}
    for name, value in pairs.items():
        fields[f"{name}_y"], fields[f"{name}_x"] = _pair(name, value)
    return ConvOptions(**fields)


def _four_axes(work: _Work, *names: str) -> list[tuple[int, ...]]:
    for name, shape in zip(names, work.shapes, strict=True):
        if len(shape) != 4:
            raise Error(f"{name} has shape {shape}, but must be (count, height, width, channels)")
    return work.shapes


def _side(room: int, stride: int, pool: int) -> int:
    """Of the result. It is 0 for arguments that the library will refuse."""
    return (room // stride + 1) // pool if room >= 0 and min(stride, pool) > 0 else 0
