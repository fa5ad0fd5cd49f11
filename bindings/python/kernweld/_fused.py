"""Maps and pairwise reductions: a formula as one fused kernel."""

import math
from collections.abc import Callable, Mapping
from typing import Literal

from ._context import Communicator, Context, get_context
from ._errors import Error, choice, integer
from ._formula import parse
from ._homes import Array
from ._inputs import Input
from ._library import REDUCE_NONE, REDUCTIONS, ROLE_I, ROLE_J, ROLE_PARAMETER, PlanOptions, lib
from ._plan import Binding, Inputs, Plan, home_of_bindings, read_inputs
from ._ranks import collective

MapReduction = Literal["sum", "min", "max"]
Reduction = Literal["sum", "min", "max", "logsumexp", "argmin", "argmax", "kmin", "kmax"]
Precision = Literal["f32", "f64"]

_PRECISIONS = {"f32": 32, "f64": 64}
_MAP_REDUCTIONS = {name: REDUCTIONS[name] for name in ("sum", "min", "max")}


def map(
    formula: str,
    inputs: Inputs | None = None,
    *,
    reduce: MapReduction | None = None,
    out: Array | None = None,
    precision: Precision | None = None,
    device: str = "auto",
    threads: int | None = None,
    memory_limit: int | None = None,
) -> Array:
    """Computes `formula` at each element of `inputs`, which broadcast as NumPy's arrays do.

    inputs: arrays and numbers, in a dict by name, or in a list as _1, _2 and so on.
    reduce: "sum", "min" or "max" of all the elements, in the same pass.
    out: an array of floats to write and return. It may be an input.
    precision: by default f64 if an array is of f64 or of integers wider than 16 bits, else f32.
    device: a name from `devices()`. "auto" is the inputs' GPU, or else the best for the job.
    threads: by default, as many as the process may use.
    memory_limit: in bytes. Larger arrays, such as a np.memmap, are taken in blocks.
    """
    plan = Map(
        formula,
        inputs,
        reduce=reduce,
        precision=precision,
        device=device,
        threads=threads,
        memory_limit=memory_limit,
    )
    plan._binds_every_run = False  # nothing can have changed
    return plan(out=out)


def pairwise(
    formula: str,
    reduce: Reduction | None,
    *,
    i: Mapping[str, Array],
    j: Mapping[str, Array],
    params: Mapping[str, Array] | None = None,
    k: int | None = None,
    i_rows: Array | None = None,
    j_rows: Array | None = None,
    out: Array | None = None,
    precision: Precision | None = None,
    device: str = "auto",
    threads: int | None = None,
    memory_limit: int | None = None,
    comm: Communicator | None = None,
) -> Array:
    """Computes `formula` for each row of the arrays in `i` and each row of those in `j`.

    reduce: over j. "sum", "min", "max", "logsumexp", "argmin" and "argmax" give (m,), or (m, c) for
        a vector formula. "kmin" and "kmax" give values and indices, both (m, k), best first. None
        gives the (m, n) matrix, which is otherwise never stored.
    i, j: arrays by name, of shape (rows,), (rows, d) or (batch..., rows, d).
    params: numbers and vectors by name.
    i_rows, j_rows: the rows to use of that side's arrays, as a vector of integers.
    out: an array to write and return; for "kmin" and "kmax", a tuple of two.
    comm: an mpi4py communicator. Each rank gives its own rows of `j`, and gets the whole reduction.

    The other options are those of `map`.
    """
    plan = Pairwise(
        formula, reduce, i=i, j=j, params=params, k=k, i_rows=i_rows, j_rows=j_rows,
        precision=precision, device=device, threads=threads, memory_limit=memory_limit, comm=comm,
    )  # fmt: skip
    return plan(out=out)


class Map(Plan):
    """A `map` to run often. Each call reads the arrays' current contents."""

    __module__ = "kernweld"
    _binds_every_run = True  # an array that has to be converted is then converted afresh

    def __init__(
        self,
        formula: str,
        inputs: Inputs | None = None,
        *,
        reduce: MapReduction | None = None,
        precision: Precision | None = None,
        device: str = "auto",
        threads: int | None = None,
        memory_limit: int | None = None,
    ) -> None:
        if reduce is not None:
            choice("reduce", reduce, _MAP_REDUCTIONS)
        bindings = {
            name: Binding(ROLE_PARAMETER, value)
            for name, value in read_inputs("inputs", inputs).items()
        }
        options = _options(precision)
        context = _context_for(bindings, precision, device, threads, memory_limit)
        _start(self, lib.kw_map_create, formula, reduce, options, bindings, context)


class Pairwise(Plan):
    """A `pairwise` to run often. It packs each array once: give it again after changing it."""

    __module__ = "kernweld"

    @collective
    def __init__(
        self,
        formula: str,
        reduce: Reduction | None,
        *,
        i: Mapping[str, Array],
        j: Mapping[str, Array],
        params: Mapping[str, Array] | None = None,
        k: int | None = None,
        i_rows: Array | None = None,
        j_rows: Array | None = None,
        precision: Precision | None = None,
        device: str = "auto",
        threads: int | None = None,
        memory_limit: int | None = None,
        comm: Communicator | None = None,
    ) -> None:
        if reduce is not None:
            choice("reduce", reduce, REDUCTIONS)
        if (k is None) == (reduce in ("kmin", "kmax")):
            raise Error(f"k is {k} and reduce is {reduce!r}, but k goes with kmin and kmax")
        bindings: dict[str, Binding] = {}
        for argument, role, inputs, rows in (
            ("i", ROLE_I, i, _index_map("i_rows", i_rows)),
            ("j", ROLE_J, j, _index_map("j_rows", j_rows)),
            ("params", ROLE_PARAMETER, params, None),
        ):
            for name, value in read_inputs(argument, inputs).items():
                if name in bindings:
                    raise Error(f"{name!r} is in more than one of i, j and params")
                bindings[name] = Binding(role, value, rows)
        options = _options(precision, k)
        context = _context_for(bindings, precision, device, threads, memory_limit, comm)
        _start(self, lib.kw_pairwise_create, formula, reduce, options, bindings, context)


def _context_for(
    bindings: Mapping[str, Binding],
    precision: str | None,
    device: str,
    threads: int | None,
    memory_limit: int | None,
    comm: Communicator | None = None,
) -> Context:
    arrays = [(each.role, each.value) for each in bindings.values() if type(each.value) is Input]
    rows = [math.prod(each.extents[:-1] or each.extents) for role, each in arrays if role == ROLE_I]
    values = [each.size for role, each in arrays if role != ROLE_I]
    return get_context(
        device, threads, home_of_bindings(bindings).gpu, memory_limit, comm,
        work=max(rows, default=1) * max(values, default=1),
        needs_f64=precision == "f64" if precision else any(each.is_wide for _, each in arrays),
    )  # fmt: skip


def _options(precision: str | None, k: int | None = None) -> PlanOptions:
    return PlanOptions(
        k=None if k is None else integer("k", k),
        precision=None if precision is None else choice("precision", precision, _PRECISIONS),
    )


def _index_map(name: str, rows: Array | None) -> Input | None:
    if rows is None:
        return None
    first = rows[0] if isinstance(rows, (list, tuple)) and rows else rows
    if "bool" in str(getattr(first, "dtype", type(first))):
        raise Error(f"{name} holds bools, but must list row numbers: see np.flatnonzero")
    return Input(name, rows)


def _start(
    plan: Plan,
    create: Callable[..., int],
    formula: str,
    reduce: str | None,
    options: PlanOptions,
    bindings: dict[str, Binding],
    context: Context,
) -> None:
    parsed = parse(formula)
    code = REDUCE_NONE if reduce is None else REDUCTIONS[reduce]
    title = repr(formula) if reduce is None else f"{reduce} of {formula!r}"
    arguments = context.handle, parsed, code, options
    plan._open(context, title, reduce, bindings, lambda handle: create(*arguments, handle))
    plan._check()
