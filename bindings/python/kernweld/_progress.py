"""Reports how far long work has come, to a tqdm bar or to a function."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeAlias

from ._context import Context
from ._errors import Error
from ._library import lib

Report: TypeAlias = Callable[[float], object]

# Opens the report of one operation.
_reporter: ContextVar[Callable[[], AbstractContextManager[Report]] | None] = ContextVar(
    "reporter", default=None
)

_BAR = {"bar_format": "{l_bar}{bar}| {elapsed}<{remaining}", "delay": 0.5}


@contextmanager
def progress(report: Report | None = None, **bar_options: Any) -> Iterator[None]:
    """Within this block, each of this thread's long operations shows a tqdm bar.

    report: instead of a bar, a function of the fraction done. It is called about 20 times a second,
        and with 1 at the end; not at all for shorter work. It must not call Kernweld. If it raises
        an exception, the work is cancelled.
    bar_options: for tqdm, such as `desc`, `file` or `delay`.
    """
    if report is None:
        token = _reporter.set(partial(_bar, _import_tqdm(), _BAR | bar_options))
    elif not callable(report):
        raise Error(f"report is {report!r}, but must be a function of the fraction done")
    elif bar_options:
        raise Error(f"{', '.join(bar_options)} is for a bar, but there is a function to report to")
    else:
        token = _reporter.set(lambda: nullcontext(report))
    try:
        yield
    finally:
        _reporter.reset(token)


def _import_tqdm() -> Any:
    try:
        from tqdm.auto import tqdm
    except ImportError as error:
        raise Error("a progress bar needs tqdm: pip install 'kernweld[progress]'") from error
    return tqdm


@contextmanager
def _bar(tqdm: Any, options: dict[str, Any]) -> Iterator[Report]:
    with tqdm(**options | {"total": 100, "miniters": 0}) as bar:
        yield lambda fraction: bar.update(100 * fraction - bar.n)


def is_watched() -> bool:
    return _reporter.get() is not None


def watch(context: Context, has_finished: Callable[[], bool]) -> None:
    """Reports until the context's work is done. `has_finished` waits briefly, and may raise."""
    if has_finished():
        return
    opening = _reporter.get()
    with opening() if opening else nullcontext(lambda _: None) as report:
        while True:
            # At 1 it is the last operation's, or a GPU has yet to catch up.
            if (fraction := lib.kw_context_progress(context.handle)) < 1:
                report(fraction)
            if has_finished():
                break
        report(1.0)
