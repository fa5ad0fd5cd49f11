"""One operation on a context: lend it arrays, queue the work, wait, and clean up.

with calling(context) as call:
    x = call.input(Input("x", value), dtypes)
    result, out = call.output(home, x.shape, F64)
    call.run(lib.kw_operation, context.handle, x.handle, out)
"""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from ctypes import c_int64
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ._context import Communicator, Context, get_context
from ._errors import Error
from ._homes import Array, Home
from ._inputs import Input
from ._library import PENDING, TYPES, WRAP_DEVICE, WRAP_MAPPED, WRAP_READ_ONLY, Handle, lib
from ._memory import DType, Memory
from ._progress import is_watched, watch

DTYPES = {code: np.dtype(f"{name[0]}{int(name[1:]) // 8}") for name, code in TYPES.items()}
_TYPES = {dtype: code for code, dtype in DTYPES.items()}
F64, F32, F16, U8, I8, I32, I64 = map(np.dtype, ("f8", "f4", "f2", "u1", "i1", "i4", "i8"))
POINT_DTYPES = (F64, F32, F16, U8, I8)

# Python handles a signal only between calls into the library, so no wait may last longer.
_WAIT_MILLISECONDS = 50


class Wrapped(NamedTuple):
    handle: Handle
    memory: Memory


@lru_cache(256)
def _c_extents(extents: tuple[int, ...] | None) -> object:
    return None if extents is None else (c_int64 * len(extents))(*extents)


class Call:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._arrays: list[Handle] = []
        self._owners: list[object] = []
        self._homes: set[Home] = set()

    def keep(self, owner: object) -> None:
        """Keeps `owner` alive for as long as the work may run."""
        self._owners.append(owner)

    def follow(self, argument: Input) -> None:
        """Orders the work after whatever the argument's library has queued."""
        gpu = argument.home.gpu
        if gpu is not None and gpu != self._context.gpu:
            raise Error(
                f"{argument.name} is on cuda:{gpu}, but the work is on {self._context.name}: "
                "move one to the other"
            )
        self._homes.add(argument.home)

    def input(self, argument: Input, dtypes: Sequence[DType]) -> Wrapped:
        self.follow(argument)
        memory = argument.memory(dtypes, self._context.stream)
        return Wrapped(self.wrap(memory, WRAP_READ_ONLY), memory)

    def destination(self, argument: Input, dtypes: Sequence[DType]) -> Handle:
        """A handle on the caller's own array, for the library to write."""
        self.follow(argument)
        return self.wrap(argument.writable_memory(dtypes, self._context.stream), 0)

    def output(self, home: Home, shape: tuple[int, ...], dtype: DType) -> tuple[Array, Handle]:
        """A new array in `home`, and the library's handle on it."""
        self._homes.add(home)
        array, memory = home.result(shape, dtype, self._context.stream)
        return array, self.wrap(memory, 0)

    def new_array(self) -> Handle:
        """A place for the library to return an array in, which ends with the call."""
        self._arrays.append(Handle())
        return self._arrays[-1]

    def take(self, home: Home, handle: Handle) -> Array:
        """A copy, in `home`, of a finished array that the library made."""
        shape = tuple(lib.kw_array_shape(handle, axis) for axis in range(lib.kw_array_rank(handle)))
        dtype = DTYPES[lib.kw_array_type(handle)]
        array = home.empty(shape, dtype)
        if 0 in shape:
            return array
        if home.makes_gpu_arrays:
            home.fill(array, Memory(lib.kw_array_data(handle), dtype, shape, None, True, handle))
        else:
            address = home.borrow("the result", array, self._context.stream).address
            self._context.check(lib.kw_array_read(handle, _TYPES[dtype], address, math.prod(shape)))
        return array

    def run(self, queued: Callable[..., int], *arguments: object, brief: bool = False) -> None:
        """Calls a function that queues work, and waits for the work. Ctrl-C cancels it.

        On an adopted stream, it waits only until the work is on that stream. Work that is too
        `brief` for Ctrl-C to matter runs on this thread, rather than wait for another to wake.
        """
        context = self._context
        if context.adopts_stream or (brief and not context.is_shared):
            (self.run_briefly if brief else self.run_waiting)(queued, *arguments)
            context.check(lib.kw_context_flush(context.handle))
            return
        self._settle()
        context.check(queued(*arguments))
        future = Handle()

        def has_finished() -> bool:
            if (status := lib.kw_future_wait(future, _WAIT_MILLISECONDS)) == PENDING:
                return False
            context.check(status)
            return True

        try:
            context.check(lib.kw_future_create(context.handle, future))
            watch(context, has_finished)
        finally:
            lib.kw_future_destroy(future)

    def run_briefly(self, waiting: Callable[..., int], *arguments: object) -> None:
        """The same for a function that waits by itself, but not for long."""
        self._settle()
        self._context.check(waiting(*arguments))

    def run_waiting(self, waiting: Callable[..., int], *arguments: object) -> None:
        """The same for one that may wait for long, and so needs a thread to be cancelled."""
        self._settle()
        context = self._context
        # Only the main thread hears signals.
        if threading.current_thread() is not threading.main_thread() and not is_watched():
            context.check(waiting(*arguments))
            return
        # A failure comes back as its message. As an exception, it would hold this frame in a cycle.
        outcome: futures.Future[str | None] = futures.Future()

        def work() -> None:
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(context.message() if waiting(*arguments) else None)
                except BaseException as error:
                    outcome.set_exception(error)

        def has_finished() -> bool:
            try:
                message = outcome.result(_WAIT_MILLISECONDS / 1000)
            except futures.TimeoutError:
                return False
            if message is not None:
                raise Error(message)
            return True

        try:
            threading.Thread(target=work, name="kernweld").start()
            watch(context, has_finished)
        finally:
            _stop(context, outcome)

    def _settle(self) -> None:
        while self._homes and not self._context.adopts_stream:  # which orders the work by itself
            self._homes.pop().settle()

    def wrap(self, memory: Memory, flags: int) -> Handle:
        self.keep(memory)
        handle = self.new_array()
        self._context.check(
            lib.kw_array_wrap(
                self._context.handle,
                _TYPES[memory.dtype],
                len(memory.shape),
                _c_extents(memory.shape),
                _c_extents(memory.strides),
                memory.address,
                flags | WRAP_DEVICE * memory.on_device | WRAP_MAPPED * memory.mapped,
                handle,
            )
        )
        return handle

    def close(self) -> None:
        while self._arrays:
            lib.kw_array_destroy(self._arrays.pop())


def context_for(
    device: str,
    threads: int | None,
    method: str,
    *inputs: Input | None,
    memory_limit: int | None = None,
    comm: Communicator | None = None,
    work: int,
    needs_f64: bool = False,
) -> Context:
    if method == "reference" and device == "auto" and comm is None:
        device = "cpu"
    gpus = (each.home.gpu for each in inputs if each and each.home.gpu is not None)
    return get_context(
        device, threads, next(gpus, None), memory_limit, comm,
        work=work, needs_f64=needs_f64 or method == "plain",
    )  # fmt: skip


def _stop(context: Context, outcome: futures.Future[str | None]) -> None:
    """Returns only once the thread is out of the library, however often Ctrl-C is pressed."""
    while True:
        try:
            # Cancelling is repeated, as the thread may not have queued its work yet.
            while not (outcome.done() or outcome.cancel()):
                lib.kw_context_cancel(context.handle)
                futures.wait([outcome], _WAIT_MILLISECONDS / 1000)
            return
        except KeyboardInterrupt:
            continue


def _abandon(context: Context) -> None:
    """Stops whatever an unfinished call left queued, and drops its failure."""
    lib.kw_context_cancel(context.handle)
    lib.kw_context_wait(context.handle)
    context.unfinished = None


@contextmanager
def calling(context: Context) -> Iterator[Call]:
    """Takes a turn on the context. Memory that the call lends outlives the work, come what may."""
    with context.lock:
        if context.unfinished:  # left by a fork, or by a second Ctrl-C during clean-up
            _abandon(context)
        context.unfinished = call = Call(context)
        try:
            yield call
            context.unfinished = None
        except BaseException:
            _abandon(context)
            raise
        finally:
            call.close()
