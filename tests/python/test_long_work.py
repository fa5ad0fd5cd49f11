"""What goes on during a long call: other threads, progress and Ctrl-C."""

import io
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import kernweld as kw
from kernweld._context import get_context
from kernweld._library import lib

ONE_CORE = {"device": "cpu", "threads": 1}
VALUES = np.random.default_rng(0).random(1 << 22, np.float32)


def huge(*shape):
    """Overlapping windows, which take no memory."""
    return np.lib.stride_tricks.as_strided(VALUES, shape, [4] * len(shape), writeable=False)


def zeros(*shape):
    """Dense, so that no copy comes before the work."""
    return np.zeros(shape, np.float32)


def net(layers, input_shape):
    return kw.Net(layers, input_shape, **ONE_CORE)


def kernel_sum(rows):
    x = huge(rows, 64)
    return kw.pairwise("exp(-sqdist(x, y))", "sum", i={"x": x}, j={"y": x}, **ONE_CORE)


def outer_map(side, **options):
    return kw.map("sin(a * b)", {"a": huge(side, 1), "b": huge(side)}, **options, **ONE_CORE)


MLP = "dense 128 relu, " * 4 + "dense 1"

# Left alone, each takes several seconds at the least.
ENDLESS = {
    "product": lambda: kw.gemm(huge(9000, 90_000), huge(90_000, 9000), **ONE_CORE),
    "strassen": lambda: kw.gemm(huge(9000, 90_000), huge(90_000, 9000), strassen=2, **ONE_CORE),
    "norms": lambda: kw.squared_norms(huge(10**6, 10**6), **ONE_CORE),
    "convolution": lambda: kw.conv2d(huge(4, 500, 500, 64), huge(64, 41, 41, 64), **ONE_CORE),
    "map": lambda: outer_map(40_000),
    "sum": lambda: outer_map(10**6, reduce="sum"),
    "conversion": lambda: kw.knn(np.broadcast_to(1, (10**6, 500)), None, 1, **ONE_CORE),
    "kernel sum": lambda: kernel_sum(300_000),
    "index": lambda: kw.Index(huge(4 * 10**6, 1024), **ONE_CORE),
    "add": lambda: kw.Index(huge(1, 1024), **ONE_CORE).add(huge(4 * 10**6, 1024)),
    "search": lambda: kw.knn(huge(300_000, 64), None, 10, **ONE_CORE),
    "k-means": lambda: kw.kmeans(huge(300_000, 64), 20_000, **ONE_CORE),
    "fit": lambda: net(MLP, 8).fit(huge(10**5, 8), huge(10**5, 1), epochs=1000),
    "strided step": lambda: net(MLP, 8).step(huge(4 * 10**6, 8), huge(4 * 10**6, 1)),
    "fused step": lambda: net(MLP, 8).step(zeros(4 * 10**6, 8), zeros(4 * 10**6, 1)),
    "predict": lambda: net("lstm 128, dense 1", (100, 8)).predict(huge(10**6, 100, 8)),
}


@pytest.mark.parametrize("operation", ENDLESS)
def test_ctrl_c_stops_it_within_a_second(operation):
    """The clock is the process's own CPU time, which a busy machine does not stretch."""
    delay = 0.15
    handlers = {
        signal.SIGINT: signal.default_int_handler,
        signal.SIGPROF: lambda *_: signal.raise_signal(signal.SIGINT),
    }
    previous = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    start = time.process_time()
    try:
        signal.setitimer(signal.ITIMER_PROF, delay)
        with pytest.raises(KeyboardInterrupt):
            ENDLESS[operation]()
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        for number, handler in previous.items():
            signal.signal(number, handler)
    assert time.process_time() - start - delay < 1
    assert kw.knn([[1], [2]], [[3]], 1, **ONE_CORE)[1].item() == 1


def test_the_gil_is_released():
    """Off the main thread, `radius` is one call into the library. Only we can end it early."""
    index = kw.Index(huge(200_000, 64), metric="manhattan", method="plain", **ONE_CORE)
    context = get_context(**ONE_CORE).handle
    with ThreadPoolExecutor(1) as pool:
        search = pool.submit(index.radius, None, 0)
        while not (search.done() or 0 < lib.kw_context_progress(context) < 1):
            time.sleep(0.01)
        lib.kw_context_cancel(context)
        with pytest.raises(kw.Error, match="cancelled"):
            search.result()


class Enough(Exception):
    pass


@pytest.mark.parametrize("operation", ["product", "sum", "kernel sum", "add", "search", "fit"])
def test_progress_rises_and_its_report_may_cancel(operation):
    seen = []

    def report(fraction):
        seen.append(fraction)
        if len(seen) > 1 and fraction > seen[-2]:
            raise Enough

    with kw.progress(report), pytest.raises(Enough):
        ENDLESS[operation]()
    assert 0 <= seen[-2] < seen[-1] < 1


def test_a_bar_fills_and_only_within_its_block(monkeypatch):
    pytest.importorskip("tqdm")
    monkeypatch.setattr("kernweld._call._WAIT_MILLISECONDS", 1)
    screen = io.StringIO()
    with kw.progress(file=screen, desc="Summing", delay=0):
        kernel_sum(6000)
    drawn = screen.getvalue()
    assert drawn.split("\r")[-1].startswith("Summing: 100%|")
    kernel_sum(6000)
    assert screen.getvalue() == drawn


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({}, "needs tqdm"), ({"report": True}, "a function"), ({"report": id, "desc": ""}, "desc")],
)
def test_progress_says_what_it_lacks(monkeypatch, arguments, cause):
    monkeypatch.setitem(sys.modules, "tqdm.auto", None)
    with pytest.raises(kw.Error, match=cause), kw.progress(**arguments):
        pass
