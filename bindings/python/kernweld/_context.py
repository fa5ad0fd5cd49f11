"""Devices, and the contexts on them that the whole process shares."""

import functools
import itertools
import os
import threading
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from ._errors import Error, integer
from ._library import LIMIT, OK, ContextOptions, Handle, Text, lib, mpi_library

Communicator: TypeAlias = Any  # mpi4py's, which this package never imports

# While this is set, work on a GPU's own arrays goes onto that CUDA stream, and is not waited for.
callers_stream: ContextVar[int | None] = ContextVar("callers_stream", default=None)


@dataclass(frozen=True)
class Device:
    name: str
    description: str
    available: bool


def devices() -> list[Device]:
    """Lists the devices. One that is not `available` gives the reason as its `description`."""
    found = []
    for position in itertools.count():
        name, description = Text(), Text()
        status = lib.kw_device_describe(position, *name.arguments, *description.arguments)
        if status == LIMIT:
            break
        found.append(Device(str(name), str(description), status == OK))
    return found


class Request(NamedTuple):
    device: str
    threads: int
    memory_limit: int | None
    stream: int | None = None  # to adopt
    work: int | None = None  # these two guide "auto", as in kw_context_options
    needs_f64: bool = False


def read_request(device: str, threads: int | None, memory_limit: int | None) -> Request:
    if not isinstance(device, str) or not device.isprintable():
        raise Error(f"device is {device!r}, but must be a name such as 'cpu' or 'cuda:0'")
    return Request(
        device,
        0 if threads is None else integer("threads", threads, bits=32),
        None if memory_limit is None else integer("memory_limit", memory_limit),
    )


class Context:
    """A kw_context, which lasts as long as the process.

    Cancelling and failures belong to a whole context, so calls take turns under `lock`: none can
    stop another thread's work or be handed its failure. The queue would run them in turn anyway.
    """

    def __init__(self, request: Request, communicator: int | None = None) -> None:
        """With the Fortran handle of a communicator, all its ranks must make one."""
        self.handle = Handle()
        name, message = Text(), Text()
        options = ContextOptions(
            threads=request.threads,
            memory_limit=request.memory_limit,
            adopt_stream=request.stream is not None,
            stream=request.stream,
            expected_work=request.work,
            needs_f64=request.needs_f64,
        )
        arguments = request.device.encode(), options, self.handle, *message.arguments
        self.is_shared = communicator is not None
        if (
            mpi_library().kw_mpi_context_create(communicator, *arguments)
            if self.is_shared
            else lib.kw_context_create(*arguments)
        ):
            raise Error(str(message))
        lib.kw_context_device(self.handle, *name.arguments, None, 0)
        self.name = str(name)
        kind, _, variant = self.name.partition(":")
        self.gpu = int(variant) if kind == "cuda" else None
        self.stream: int = lib.kw_context_stream(self.handle)
        self.adopts_stream = request.stream is not None
        self.lock: AbstractContextManager[bool] = threading.RLock()
        # The call whose work may still be queued, and which keeps that work's memory alive.
        self.unfinished: object = None

    def message(self) -> str:
        """The cause of this thread's latest failure."""
        text = Text()
        lib.kw_context_message(self.handle, *text.arguments)
        return str(text)

    def explain(self) -> str:
        """How the latest operation ran."""
        text = Text(lib.kw_context_explain(self.handle, None, 0))
        lib.kw_context_explain(self.handle, *text.arguments)
        return str(text)

    def check(self, status: int) -> None:
        if status != OK:
            raise Error(self.message())


_opened: list[Context] = []
_by_request: dict[Request, Context] = {}
_opening = threading.Lock()


@functools.cache
def _attribute_key(kind: type[Communicator]) -> int:
    return int(kind.Create_keyval())


def joined_contexts(comm: Communicator) -> dict[Request, Context]:
    """They hang on the communicator itself, as MPI gives the handles of freed ones out again."""
    if not hasattr(comm, "py2f") or not hasattr(comm, "allgather") or not comm:
        raise Error(f"comm is {comm!r}, but must be a communicator of mpi4py")
    key = _attribute_key(type(comm))  # type: ignore[arg-type]
    if comm.Get_attr(key) is None:
        comm.Set_attr(key, {})
    contexts: dict[Request, Context] = comm.Get_attr(key)
    return contexts


def get_context(
    device: str,
    threads: int | None,
    gpu: int | None = None,
    memory_limit: int | None = None,
    comm: Communicator | None = None,
    *,
    work: int | None = None,
    needs_f64: bool = False,
) -> Context:
    """The shared context for these options. Inputs that live on CUDA device `gpu` settle "auto".
    Otherwise about how much `work` there is, and whether it is in f64, guide it.

    With `comm`, the caller is `collective`, and so the ranks have made it already.
    """
    request = read_request(device, threads, memory_limit)
    if comm is not None:
        return joined_contexts(comm)[request]
    if gpu is not None and device in ("auto", "cuda", f"cuda:{gpu}"):
        request = request._replace(device=f"cuda:{gpu}", stream=callers_stream.get())
    elif device == "auto":
        # Rounded, so that there are few requests to remember.
        rounded = None if work is None else 1 << min(work.bit_length(), 62) >> 1
        request = request._replace(work=rounded, needs_f64=needs_f64)
    with _opening:
        if request not in _by_request:
            _by_request[request] = _open(request)
        return _by_request[request]


def _open(request: Request) -> Context:
    """Requests that come to the same device share one context."""
    context = Context(request)
    named = Request(context.name, request.threads, request.memory_limit, request.stream)
    if _by_request.setdefault(named, context) is context:
        _opened.append(context)
    else:
        lib.kw_context_destroy(context.handle)
    return _by_request[named]


def _after_fork() -> None:
    """The threads that held locks are gone, and "auto" must not return to an inherited GPU."""
    global _opening
    _opening = threading.Lock()
    _by_request.clear()
    for context in _opened:
        context.lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
