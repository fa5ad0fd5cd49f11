"""Small neural networks."""

import math
import os
import weakref
from collections.abc import Callable, Iterator
from ctypes import c_double, c_int32, c_int64
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _model
from ._call import DTYPES, F16, F32, F64, I8, I32, I64, U8, Call, calling
from ._context import Communicator, get_context
from ._errors import Error, c_text, choice, integer, real
from ._homes import Array, home_of
from ._inputs import Input
from ._library import (
    LOSSES,
    MAX_RANK,
    OPTIMIZERS,
    STREAM_CONTINUE,
    STREAM_START,
    TENSOR_PARAMETER,
    TENSOR_SCALING,
    TENSOR_TRAINING,
    TYPES,
    Handle,
    NetOptions,
    PredictOptions,
    Text,
    TrainOptions,
    lib,
)
from ._memory import DType
from ._ranks import collective

Loss = Literal["mse", "cross_entropy"]
Optimizer = Literal["momentum", "adam", "adamw"]

_PRECISIONS = {"f16": 16, "f32": 32, "f64": 64}
_FLOATS = (F64, F32, F16)
_SAMPLE_DTYPES = (*_FLOATS, U8, I8, I32, I64)

# A step with fewer multiply-adds in a pass is too short for Ctrl-C to be worth a thread.
_BRIEF_ON_CPU, _BRIEF_ON_CUDA = 1 << 30, 1 << 38


class _Tensor(NamedTuple):
    kind: int
    dtype: DType
    shape: tuple[int, ...]


class Net:
    """A network from a description such as "conv 16 3x3 relu, pool 2, dense 10".

    input_shape: of one sample, with channels last.
    seed: of the first weights, the shuffling and the dropout.
    precision: "f32" or "f64"; or "f16", in which dense layers run fused where their shape allows.
    device, threads: as for `knn`.
    comm: an mpi4py communicator. Each rank then gives `fit`, `step` and `evaluate` its own samples.

    `net[name]` reads one of its tensors as a NumPy array, and can be assigned to.
    """

    __module__ = "kernweld"

    @collective
    def __init__(
        self,
        layers: str,
        input_shape: tuple[int, ...] | int,
        *,
        seed: int = 0,
        precision: Literal["f16", "f32", "f64"] = "f32",
        device: str = "auto",
        threads: int | None = None,
        comm: Communicator | None = None,
    ) -> None:
        given = input_shape if isinstance(input_shape, (tuple, list)) else (input_shape,)
        self._input_shape = tuple(integer("input_shape", each) for each in given)
        self._layers, self._precision, self._seed = (
            layers,
            precision,
            integer("seed", seed, signed=False),
        )
        self.notes = ""
        """Any text of yours, which is saved with the network."""
        options = NetOptions(seed=self._seed, precision=choice("precision", precision, _PRECISIONS))
        self._context = context = get_context(
            device, threads, comm=comm, needs_f64=precision == "f64"
        )
        self._handle = handle = Handle()
        shape = (c_int64 * len(given))(*self._input_shape)
        with calling(context):
            text = c_text("layers", layers)
            context.check(
                lib.kw_net_create(context.handle, text, len(given), shape, options, handle)
            )
            weakref.finalize(handle, lib.kw_net_destroy, handle.value).atexit = False
            self._explanation = context.explain()
            self._tensors = dict(self._list_tensors())
        self._parameter_count = sum(
            math.prod(each.shape)
            for each in self._tensors.values()
            if each.kind == TENSOR_PARAMETER
        )
        shape = (c_int64 * MAX_RANK)()
        rank = lib.kw_net_output_shape(handle, shape)
        self._output_shape = tuple(shape[:rank])

    def _list_tensors(self) -> Iterator[tuple[str, _Tensor]]:
        name, shape = Text(), (c_int64 * MAX_RANK)()
        kind, code, rank = c_int32(), c_int32(), c_int32()
        position = 0
        while not lib.kw_net_tensor(
            self._handle, position, *name.arguments, kind, code, rank, shape
        ):
            yield str(name), _Tensor(kind.value, DTYPES[code.value], tuple(shape[: rank.value]))
            position += 1

    @property
    def layers(self) -> str:
        return self._layers

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self._input_shape

    @property
    def output_shape(self) -> tuple[int, ...]:
        return self._output_shape

    def __repr__(self) -> str:
        return f"<kernweld.Net {self._layers!r} of {self._input_shape} on {self._context.name}>"

    def explain(self) -> str:
        """Says whether it runs fused, and if not, why."""
        return self._explanation

    @collective
    def fit(
        self,
        x: Array,
        y: Array,
        *,
        loss: Loss = "mse",
        epochs: int = 1,
        batch_size: int = 128,
        optimizer: Optimizer = "adam",
        learning_rate: float = 1e-3,
        momentum: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        weight_decay: float | None = None,
        shuffle: bool = True,
    ) -> NDArray[np.float64]:
        """Trains on the samples `x`, and returns each epoch's mean loss.

        loss: "mse", for which `y` has the outputs' shape; or "cross_entropy", for which the outputs
            are logits and `y` holds labels from 0.
        optimizer: as torch.optim's SGD, Adam and AdamW. `momentum` is also Adam's beta1.
        weight_decay: by default 0.01 for "adamw", else 0.

        After Ctrl-C or a failure, the network is as its last good step left it, and the next fit
        goes on from there.
        """
        options = _training(loss, optimizer, learning_rate, momentum, beta2, epsilon, weight_decay)
        options.epochs = integer("epochs", epochs)
        options.batch_size = integer("batch_size", batch_size)
        options.shuffle = bool(shuffle)
        with calling(self._context) as call:
            losses, handle = call.output(home_of("losses", 0), (max(0, options.epochs),), F64)
            call.run(lib.kw_net_fit, self._handle, *_samples(call, x=x, y=y), options, handle)
        return np.asarray(losses)

    @collective
    def step(
        self,
        x: Array,
        y: Array,
        *,
        loss: Loss = "mse",
        optimizer: Optimizer = "adam",
        learning_rate: float = 1e-3,
        momentum: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        weight_decay: float | None = None,
    ) -> float:
        """Takes one step on one batch, as `fit` does, and returns the loss before it."""
        options = _training(loss, optimizer, learning_rate, momentum, beta2, epsilon, weight_decay)
        before = c_double()
        with calling(self._context) as call:
            samples = _samples(call, x=x, y=y)
            # At most, each parameter is used at each pixel or time step.
            work = math.prod(Input("x", x).extents[:-1]) * self._parameter_count
            brief = _BRIEF_ON_CPU if self._context.gpu is None else _BRIEF_ON_CUDA
            run = call.run_briefly if work < brief else call.run_waiting
            run(lib.kw_net_step, self._handle, *samples, options, before)
        return before.value

    def predict(self, x: Array, *, out: Array | None = None) -> Array:
        """The outputs for the samples `x`, without dropout."""
        return self._predict(x, None, self._output_shape, out)

    def stream(self, x: Array, *, start: bool = False) -> Array:
        """Gives a network of LSTM and dense layers one time step, (batch, features).

        It keeps each row's state for the next call. `start` begins from a state of zeros.
        """
        options = PredictOptions(stream=STREAM_START if start else STREAM_CONTINUE)
        return self._predict(x, options, self._output_shape[-1:], None)

    @collective
    def evaluate(self, x: Array, y: Array, *, loss: Loss = "mse") -> float:
        """The mean loss that training would see, but without dropout."""
        options = TrainOptions(loss=choice("loss", loss, LOSSES))
        with calling(self._context) as call:
            mean, handle = call.output(home_of("the loss", 0), (), F64)
            call.run(lib.kw_net_evaluate, self._handle, *_samples(call, x=x, y=y), options, handle)
        return float(mean)

    def input_gradient(self, x: Array, out_gradient: Array | None = None) -> Array:
        """The gradient of `sum(out_gradient * net.predict(x))` by `x`. The default is all ones."""
        given = Input("x", x)
        with calling(self._context) as call:
            samples = call.input(given, _SAMPLE_DTYPES)
            weights = [None] if out_gradient is None else _samples(call, out_gradient=out_gradient)
            gradient, handle = call.output(given.home, samples.memory.shape, self._dtype)
            call.run(lib.kw_net_input_gradient, self._handle, samples.handle, *weights, handle)
        return gradient

    @property
    def _dtype(self) -> DType:
        return F64 if self._precision == "f64" else F32

    def _predict(
        self, x: Array, options: PredictOptions | None, shape: tuple[int, ...], out: Array | None
    ) -> Array:
        given = Input("x", x)
        with calling(self._context) as call:
            samples = call.input(given, _SAMPLE_DTYPES)
            if out is None:
                out, handle = call.output(given.home, samples.memory.shape[:1] + shape, self._dtype)
            else:
                handle = call.destination(Input("out", out), _FLOATS)
            call.run(lib.kw_net_predict, self._handle, samples.handle, options, handle)
        return out

    def parameters(self) -> dict[str, NDArray[Any]]:
        """Copies of the weights, named and laid out as in the matching torch.nn.Sequential."""
        return self._read(TENSOR_PARAMETER)

    def _read(self, *kinds: int) -> dict[str, NDArray[Any]]:
        with self._context.lock:
            return {name: self[name] for name, each in self._tensors.items() if each.kind in kinds}

    def _tensor(self, name: str) -> _Tensor:
        if not isinstance(name, str) or name not in self._tensors:
            raise Error(f"the network has no tensor named {name!r}")
        return self._tensors[name]

    def _exchange(self, function: Callable[..., int], name: str, values: NDArray[Any]) -> None:
        code = TYPES[f"{values.dtype.kind}{8 * values.itemsize}"]
        with calling(self._context) as call:
            call.run_briefly(
                function, self._handle, name.encode(), code, values.ctypes.data, values.size
            )

    def __getitem__(self, name: str) -> NDArray[Any]:
        _, dtype, shape = self._tensor(name)
        values = np.empty(shape, dtype)
        self._exchange(lib.kw_net_read, name, values)
        return values

    def __setitem__(self, name: str, value: Array) -> None:
        shape = self._tensor(name).shape
        memory = Input(name, value).memory((F64, F32, F16, I64), self._context.stream)
        if memory.on_device:
            raise Error(f"{name} is on a GPU, but must be given from the host")
        if memory.shape != shape:
            raise Error(f"{name} has shape {memory.shape}, but must have {shape}")
        self._exchange(lib.kw_net_write, name, np.array(memory.as_numpy(), order="C"))

    def to_bytes(self, *, training: bool = False) -> bytes:
        """The contents of the file that `save` writes."""
        kinds = [TENSOR_PARAMETER, TENSOR_TRAINING] if training else [TENSOR_PARAMETER]
        with self._context.lock:
            tensors, scaling = self._read(*kinds), self._read(TENSOR_SCALING)
        outline = self._layers, self._input_shape, self._precision, self._seed
        return _model.encode(_model.Model(*outline, self.notes, scaling, tensors))

    def save(self, path: str | os.PathLike[str], *, training: bool = False) -> None:
        """Writes a safetensors file, which replaces any old one all at once.

        training: with the optimiser's state too, so that training can go on with the same bits.
        """
        _model.write_whole(path, self.to_bytes(training=training))

    @classmethod
    @collective
    def load(
        cls,
        source: str | os.PathLike[str] | bytes,
        *,
        device: str = "auto",
        threads: int | None = None,
        comm: Communicator | None = None,
    ) -> "Net":
        """A network from a file, or from a file's bytes."""
        with _model.reading(source) as model:
            net = cls(
                model.layers, model.input_shape, seed=model.seed, precision=model.precision,
                device=device, threads=threads, comm=comm,
            )  # fmt: skip
            net.notes = model.notes
            values = model.tensors | model.scaling
            resumes = "training.step" in values
            for name, tensor in net._tensors.items():
                if name in values:
                    net[name] = values.pop(name)
                elif resumes or tensor.kind != TENSOR_TRAINING:
                    raise Error(f"it lacks the tensor {name!r}")
            if values:
                raise Error(f"it has tensors that its layers lack: {', '.join(values)}")
        return net

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).load, (self.to_bytes(training=True),)


def _samples(call: Call, **arrays: Array) -> list[Handle]:
    return [call.input(Input(*each), _SAMPLE_DTYPES).handle for each in arrays.items()]


def _training(
    loss: str,
    optimizer: str,
    learning_rate: float,
    momentum: float,
    beta2: float,
    epsilon: float,
    weight_decay: float | None,
) -> TrainOptions:
    return TrainOptions(
        loss=choice("loss", loss, LOSSES),
        optimizer=choice("optimizer", optimizer, OPTIMIZERS),
        learning_rate=real("learning_rate", learning_rate),
        momentum=real("momentum", momentum),
        beta2=real("beta2", beta2),
        epsilon=real("epsilon", epsilon),
        weight_decay=None if weight_decay is None else real("weight_decay", weight_decay),
    )
