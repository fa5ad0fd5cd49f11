"""Devices, and the contexts on them that the whole process shares."""

import itertools
import os
import threading
from contextlib import AbstractContextManager
from dataclasses import dataclass

from ._errors import Error, integer
from ._library import LIMIT, OK, ContextOptions, Handle, Text, lib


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


class Context:
    """A kw_context, which lasts as long as the process.

    Cancelling and failures belong to a whole context, so calls take turns under `lock`: none can
    stop another thread's work or be handed its failure. The queue would run them in turn anyway.
    """

    def __init__(self, device: str, threads: int) -> None:
        self.handle = Handle()
        name, message = Text(), Text()
        options = ContextOptions(threads=threads)
        if lib.kw_context_create(device.encode(), options, self.handle, *message.arguments):
            raise Error(str(message))
        lib.kw_context_device(self.handle, *name.arguments, None, 0)
        self.name = str(name)
        kind, _, variant = self.name.partition(":")
        self.gpu = int(variant) if kind == "cuda" else None
        self.stream: int = lib.kw_context_stream(self.handle)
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
_by_request: dict[tuple[str, int], Context] = {}
_opening = threading.Lock()


def get_context(device: str, threads: int | None, gpu: int | None = None) -> Context:
    """The shared context for these options. Inputs that live on CUDA device `gpu` settle "auto"."""
    if not isinstance(device, str) or not device.isprintable():
        raise Error(f"device is {device!r}, but must be a name such as 'cpu' or 'cuda:0'")
    if gpu is not None and device in ("auto", "cuda"):
        device = f"cuda:{gpu}"
    request = (device, 0 if threads is None else integer("threads", threads, bits=32))
    with _opening:
        if request not in _by_request:
            _opened.append(Context(*request))
            _by_request[request] = _opened[-1]
        return _by_request[request]


def _after_fork() -> None:
    """The threads that held locks are gone, and "auto" must not return to an inherited GPU."""
    global _opening
    _opening = threading.Lock()
    _by_request.clear()
    for context in _opened:
        context.lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
