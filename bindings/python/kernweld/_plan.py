"""What the plans of maps and pairwise reductions share: binding, running and differentiating."""

import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from ctypes import c_int32, c_int64
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from ._call import F16, F32, F64, I8, I32, I64, U8, Call, calling
from ._context import Context
from ._errors import Error, c_text
from ._homes import Array, Home, home_among
from ._inputs import Input
from ._library import MAX_RANK, ROLE_PARAMETER, TYPES, Handle, lib
from ._memory import DType
from ._ranks import collective

# Arrays and numbers by name, or in order as _1, _2 and so on.
Inputs: TypeAlias = Mapping[str, Array] | Sequence[Array]

_Self = TypeVar("_Self", bound="Plan")

_VALUE_DTYPES = (F64, F32, F16)
_INPUT_DTYPES = (*_VALUE_DTYPES, U8, I8, I32, I64)

# Which of kw_plan_run's outputs the caller gets, where that is not just the values.
_VALUES, _INDICES = 0, 1
_OUTPUTS: dict[str | None, tuple[int, ...]] = {
    **dict.fromkeys(["argmin", "argmax"], (_INDICES,)),
    **dict.fromkeys(["kmin", "kmax"], (_VALUES, _INDICES)),
}


class Binding(NamedTuple):
    role: int
    value: Input | float | None  # None: a cotangent that is yet to come
    rows: Input | None = None


def read_inputs(argument: str, inputs: Inputs | None) -> dict[str, Input | float]:
    if inputs is None:
        return {}
    if isinstance(inputs, (list, tuple)):
        inputs = {f"_{position}": value for position, value in enumerate(inputs, 1)}
    if not isinstance(inputs, Mapping):
        raise Error(f"{argument} is of type {type(inputs).__name__}, but must be a dict or a list")
    for name in inputs:
        c_text(f"a name in {argument}", name)
    return {name: _read_input(name, value) for name, value in inputs.items()}


def _read_input(name: str, value: Array) -> Input | float:
    if not isinstance(value, (int, float, np.integer, np.floating, np.bool_)):
        return Input(name, value)
    try:
        return float(value)
    except OverflowError:
        raise Error(f"{name} is too large for float64") from None


def home_of_bindings(bindings: Mapping[str, Binding]) -> Home:
    return home_among(each.value.home for each in bindings.values() if type(each.value) is Input)


class Plan:
    """A kw_plan, and the inputs that it points into.

    `_bindings` is what the caller gave, and changes only when a call succeeds. The library's plan
    may differ from it in the names of `_stale`, and uses the memory in `_lent`.
    """

    _binds_every_run = False

    def _open(
        self,
        context: Context,
        title: str,
        reduce: str | None,
        bindings: dict[str, Binding],
        create: Callable[[Handle], int],
    ) -> None:
        self._context, self._title, self._reduce = context, title, reduce
        self._bindings = bindings
        self._stale = set(bindings)
        self._lent: dict[str, object] = {}
        self._handle = handle = Handle()
        try:
            context.check(create(handle))
        finally:
            finalizer = weakref.finalize(handle, lib.kw_plan_destroy, handle.value)
            finalizer.atexit = False  # a daemon thread may still be running it

    def _check(self, inputs: Inputs | None = None) -> None:
        """Binds a new plan, with any `inputs` that it still lacks."""
        with calling(self._context) as call:
            self._bindings |= (changes := self._changes(inputs))
            self._stale.update(changes)
            self._bind(call, self._bindings)
            self._form()

    def __repr__(self) -> str:
        return f"<kernweld.{type(self).__name__} {self._title} on {self._context.name}>"

    def __reduce__(self) -> str:
        raise TypeError("a plan cannot be copied or pickled: make another from the formula")

    @collective
    def __call__(self, inputs: Inputs | None = None, *, out: Array | None = None) -> Array:
        """Runs the plan. `inputs` replaces some arrays or numbers, for later calls too."""
        with calling(self._context) as call:
            call.keep(self)
            changes = self._changes(inputs)
            bindings = self._bindings | changes
            try:
                self._stale.update(changes)
                self._bind(call, bindings)
                result = self._run(call, bindings) if out is None else self._run_into(call, out)
            except BaseException:
                self._stale.update(changes)
                raise
            self._bindings = bindings
        return result

    def vjp(self, cotangent: Array, wrt: str | Iterable[str] | None = None) -> dict[str, Array]:
        """The gradients of `sum(cotangent * self())` by the inputs in `wrt`, or by all of them.

        `cotangent` is a number or has the result's shape. Each gradient has its input's shape.
        """
        with self._context.lock:
            unused = "cotangent"
            while unused in self._bindings:
                unused += "'"
            names = self._bindings if wrt is None else [wrt] if isinstance(wrt, str) else wrt
            return {name: self.gradient(name, unused)({unused: cotangent}) for name in names}

    def gradient(self: _Self, name: str, cotangent: str) -> _Self:
        """A plan for one entry of `vjp`, to run often or to differentiate again.

        It starts with this plan's inputs. It has one more, which `cotangent` names, and which its
        first call must give.
        """
        with calling(self._context) as call:
            self._binding(name)
            names = name.encode(), c_text("cotangent", cotangent)
            self._bind(call, self._bindings)
            other = object.__new__(type(self))
            other._open(
                self._context,
                f"gradient by {name} of {self._title}",
                None,
                self._bindings | {cotangent: Binding(ROLE_PARAMETER, None)},
                lambda handle: lib.kw_plan_gradient(self._handle, *names, handle),
            )
            other._stale, other._lent = set(), dict(self._lent)
            other._binds_every_run = self._binds_every_run
        return other

    def explain(self) -> str:
        """Runs the plan, and says how: its programs, its kernels and their generated code."""
        with self._context.lock:
            self()
            return self._context.explain()

    def _binding(self, name: str) -> Binding:
        if not isinstance(name, str) or name not in self._bindings:
            raise Error(f"the plan has no input {name!r}; it has {list(self._bindings)}")
        return self._bindings[name]

    def _changes(self, inputs: Inputs | None) -> dict[str, Binding]:
        return {
            name: self._binding(name)._replace(value=value)
            for name, value in read_inputs("inputs", inputs).items()
        }

    def _bind(self, call: Call, bindings: dict[str, Binding]) -> None:
        """Brings the library's plan up to date."""
        for name, (role, value, rows) in bindings.items():
            if value is None:
                raise Error(f"the plan needs a value for its cotangent, {name!r}")
            if isinstance(value, float):
                if name in self._stale:
                    self._context.check(lib.kw_plan_set(self._handle, name.encode(), value))
                    self._lent.pop(name, None)
            elif name in self._stale or self._binds_every_run:
                self._lend(call, name, role, value, rows)
            else:
                for argument in filter(None, (value, rows)):
                    call.follow(argument)
        self._stale.clear()

    def _lend(self, call: Call, name: str, role: int, value: Input, rows: Input | None) -> None:
        # Integers of 16 bits are converted to f32, so as not to promote the formula.
        short = getattr(value.value, "itemsize", None) == 2
        array = call.input(value, (F32, F16) if short else _INPUT_DTYPES)
        listed = rows and call.input(rows, (I64, I32))
        lent = array.memory, listed and listed.memory
        self._lent[name] = self._lent.get(name), lent  # until it is known which the plan holds
        handles = array.handle, listed and listed.handle
        self._context.check(lib.kw_plan_bind(self._handle, name.encode(), role, *handles))
        self._lent[name] = lent

    def _form(self) -> tuple[tuple[int, ...], DType]:
        code, rank, shape = c_int32(), c_int32(), (c_int64 * MAX_RANK)()
        self._context.check(lib.kw_plan_result(self._handle, code, rank, shape))
        return tuple(shape[: rank.value]), F64 if code.value == TYPES["f64"] else F32

    def _run(self, call: Call, bindings: dict[str, Binding]) -> Array:
        shape, dtype = self._form()
        home = home_of_bindings(bindings)
        results, handles = [], {}
        for output in _OUTPUTS.get(self._reduce, [_VALUES]):
            array, handles[output] = call.output(home, shape, I64 if output == _INDICES else dtype)
            results.append(array)
        call.run(lib.kw_plan_run, self._handle, handles.get(_VALUES), handles.get(_INDICES))
        if len(results) > 1:
            return tuple(results)
        return results[0][()] if not shape and isinstance(results[0], np.ndarray) else results[0]

    def _run_into(self, call: Call, out: Array) -> Array:
        outputs = _OUTPUTS.get(self._reduce, [_VALUES])
        if len(outputs) == 1:
            given = [Input("out", out)]
        elif isinstance(out, tuple) and len(out) == len(outputs):
            given = [Input(f"out[{position}]", array) for position, array in enumerate(out)]
        else:
            raise Error(f"out must be a tuple of values and indices, for {self._reduce}")
        handles = {
            output: call.destination(array, [I64] if output == _INDICES else _VALUE_DTYPES)
            for output, array in zip(outputs, given, strict=True)
        }
        call.run(lib.kw_plan_run, self._handle, handles.get(_VALUES), handles.get(_INDICES))
        return out
