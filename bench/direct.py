"""Calls the C interface on arrays that are lent once, for work too short to time through Python."""

from collections.abc import Callable
from typing import Any

from kernweld._call import F16, F32, F64, Call
from kernweld._inputs import Input
from kernweld._library import Handle, lib

from .machine import Machine


class Direct:
    def __init__(self, machine: Machine) -> None:
        self._context = machine.context
        self._call = Call(machine.context)

    def __enter__(self) -> "Direct":
        return self

    def __exit__(self, *_: object) -> None:
        self._call.close()

    def lend(self, array: Any) -> Handle:
        return self._call.destination(Input("an array", array), (F64, F32, F16))

    def repeated(
        self, repeats: int, waits_each_time: bool, function: Callable[..., int], *arguments: object
    ) -> Callable[[], None]:
        """The time of ctypes itself, about a microsecond a call, is included."""
        context, wait = self._context.handle, lib.kw_context_wait

        def run() -> None:
            for _ in range(repeats):
                if status := function(*arguments) or (waits_each_time and wait(context)):
                    self._context.check(status)
            self._context.check(wait(context))

        return run
