"""Calls that the ranks of an mpi4py communicator make together."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar

from ._context import Communicator, Context, Request, joined_contexts, read_request
from ._errors import Error
from ._library import INVALID, MESSAGE_SIZE, OK, Text, mpi_library

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def _join(comm: Communicator, options: dict[str, Any]) -> Context:
    """Makes the context for a call's options, unless every rank has it. All raise, or none."""
    contexts = joined_contexts(comm)
    request, complaint = Request("", 0, None), None
    try:
        mpi_library()
        request = read_request(
            options.get("device", "auto"), options.get("threads"), options.get("memory_limit")
        )
    except Error as error:
        complaint = f"rank {comm.Get_rank()}: {error}"
    complaints, has_it = zip(*comm.allgather((complaint, request in contexts)), strict=True)
    if any(complaints):
        raise Error(next(filter(None, complaints)))
    if not all(has_it):
        contexts[request] = Context(request, comm.py2f())
    return contexts[request]


def _agree(context: Context, complaint: str | None) -> str | None:
    """Returns the complaint of the lowest rank that has one."""
    message = Text()
    message.arguments[0].value = (complaint or "").encode(errors="replace")[: MESSAGE_SIZE - 1]
    status = OK if complaint is None else INVALID
    if mpi_library().kw_mpi_agree(context.handle, status, *message.arguments):
        return str(message)
    return None


@contextmanager
def _agreeing(context: Context) -> Iterator[None]:
    """Whatever one rank raises inside, the others raise an Error with its message."""
    try:
        yield
    except Error as error:
        raise Error(_agree(context, str(error))) from error.__cause__
    except BaseException as error:
        _agree(context, f"{type(error).__name__}: {error}")
        raise
    if (complaint := _agree(context, None)) is not None:
        raise Error(complaint)


def collective(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """For a function that takes `comm`, or a method of an object that was made with one."""

    @functools.wraps(function)
    def call(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        comm, owner = options.get("comm"), arguments[0] if arguments else None
        context = getattr(owner, "_context", None) if comm is None else _join(comm, options)
        if not (isinstance(context, Context) and context.is_shared):
            return function(*arguments, **options)
        with _agreeing(context):
            return function(*arguments, **options)

    return call
