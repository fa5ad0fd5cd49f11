"""`map` and `pairwise` as PyTorch operations, which autograd can differentiate to any order.

On CUDA tensors they are queued on the current stream, as PyTorch's own operations are.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

try:
    import torch
except ImportError as error:
    raise ImportError("kernweld.torch needs PyTorch: pip install 'kernweld[torch]'") from error

from ._context import callers_stream
from ._errors import Error
from ._fused import Map, MapReduction, Pairwise, Precision, Reduction
from ._inputs import Input
from ._plan import Plan, read_inputs

__all__ = ["map", "pairwise"]

_Value: TypeAlias = torch.Tensor | float


def map(
    formula: str,
    inputs: Mapping[str, _Value] | Sequence[_Value] | None = None,
    *,
    reduce: MapReduction | None = None,
    precision: Precision | None = None,
    device: str = "auto",
    threads: int | None = None,
    memory_limit: int | None = None,
) -> torch.Tensor:
    """`kernweld.map` of tensors and numbers, with a gradient by each tensor that requires one."""
    given = _read("inputs", inputs)

    def make_plan(values: dict[str, Any]) -> Plan:
        return Map(
            formula, values, reduce=reduce, precision=precision, device=device, threads=threads,
            memory_limit=memory_limit,
        )  # fmt: skip

    return _Fused.apply(_Recipe(make_plan, tuple(given)), *given.values())


def pairwise(
    formula: str,
    reduce: Reduction | None,
    *,
    i: Mapping[str, torch.Tensor],
    j: Mapping[str, torch.Tensor],
    params: Mapping[str, _Value] | None = None,
    k: int | None = None,
    i_rows: torch.Tensor | Sequence[int] | None = None,
    j_rows: torch.Tensor | Sequence[int] | None = None,
    precision: Precision | None = None,
    device: str = "auto",
    threads: int | None = None,
    memory_limit: int | None = None,
) -> Any:
    """`kernweld.pairwise` likewise. Neither it nor its gradients store the (m, n) matrix.

    Returns a tensor; or for "kmin" and "kmax", values and indices. Indices have no gradient.
    """
    groups = {"i": _read("i", i), "j": _read("j", j), "params": _read("params", params)}
    given = {name: value for group in groups.values() for name, value in group.items()}
    members = {role: tuple(group) for role, group in groups.items()}

    def make_plan(values: dict[str, Any]) -> Plan:
        i, j, params = ({name: values[name] for name in names} for names in members.values())
        return Pairwise(
            formula, reduce, i=i, j=j, params=params, k=k, i_rows=values[_I_ROWS],
            j_rows=values[_J_ROWS], precision=precision, device=device, threads=threads,
            memory_limit=memory_limit,
        )  # fmt: skip

    given |= {_I_ROWS: _index_map("i_rows", i_rows), _J_ROWS: _index_map("j_rows", j_rows)}
    return _Fused.apply(_Recipe(make_plan, tuple(given)), *given.values())


# No input can have these names.
_I_ROWS, _J_ROWS = "\0i", "\0j"


def _read(argument: str, inputs: Any) -> dict[str, Any]:
    """Other arrays are refused, as autograd could not tell if they changed before `backward`."""
    given: dict[str, Any] = {}
    for name, each in read_inputs(argument, inputs).items():
        given[name] = each.value if isinstance(each, Input) else each
        if not isinstance(given[name], (torch.Tensor, float)):
            kind = type(given[name]).__name__
            raise Error(f"{name} is of type {kind}, but must be a tensor or a number")
    return given


def _index_map(name: str, rows: Any) -> torch.Tensor | None:
    if rows is None or isinstance(rows, torch.Tensor):
        return rows
    try:
        return torch.tensor(rows, dtype=None if len(rows) else torch.int64)
    except (RuntimeError, TypeError, ValueError) as error:
        raise Error(f"{name} must list row numbers: {error}") from error


@dataclass(frozen=True)
class _Recipe:
    """How to make a plan for some values. It holds no tensor: those are for autograd to keep."""

    make_plan: Callable[[dict[str, Any]], Plan]
    names: tuple[str, ...]
    gradients: tuple[str, ...] = ()  # by these names in turn; each appends a cotangent to `names`

    def gradient(self, name: str) -> "_Recipe":
        cotangent = f"cotangent {len(self.names)}"  # no formula's text can name it
        return replace(self, names=(*self.names, cotangent), gradients=(*self.gradients, name))

    def run(self, values: Sequence[Any]) -> Any:
        named = list(zip(self.names, values, strict=True))
        inputs = len(named) - len(self.gradients)
        with _on_current_stream(values):
            plan = self.make_plan(dict(named[:inputs]))
        plan._binds_every_run = False  # nothing can have changed
        for name, (cotangent, value) in zip(self.gradients, named[inputs:], strict=True):
            plan = plan.gradient(name, cotangent)
            plan._check({cotangent: value})
        return plan()


@contextmanager
def _on_current_stream(values: Sequence[Any]) -> Iterator[None]:
    gpus = (each.device for each in values if isinstance(each, torch.Tensor) and each.is_cuda)
    gpu = next(gpus, None)
    if gpu is not None and torch.cuda.is_current_stream_capturing():
        raise Error("Kernweld's work cannot be captured in a CUDA graph")
    token = callers_stream.set(None if gpu is None else torch.cuda.current_stream(gpu).cuda_stream)
    try:
        yield
    finally:
        callers_stream.reset(token)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(recipe: _Recipe, *values: Any) -> Any:
        result = recipe.run(values)
        # From numbers alone comes a number of NumPy's.
        return result if isinstance(result, (torch.Tensor, tuple)) else torch.tensor(result)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.recipe, *values = inputs
        ctx.numbers = [each if isinstance(each, float) else None for each in values]
        ctx.save_for_backward(*(None if isinstance(each, float) else each for each in values))
        if isinstance(output, tuple):
            ctx.mark_non_differentiable(output[1])

    @staticmethod
    def backward(ctx: Any, cotangent: torch.Tensor, *_: Any) -> tuple[Any, ...]:
        recipe = ctx.recipe
        values = [
            tensor if number is None else number
            for tensor, number in zip(ctx.saved_tensors, ctx.numbers, strict=True)
        ]
        gradients = (
            _Fused.apply(recipe.gradient(name), *values, cotangent).to(value) if needed else None
            for name, value, needed in zip(
                recipe.names, values, ctx.needs_input_grad[1:], strict=True
            )
        )
        return None, *gradients
