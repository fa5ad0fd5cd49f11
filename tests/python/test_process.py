"""The package as a guest: devices, threads, fork and Ctrl-C."""

import ctypes
import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import kernweld as kw
from kernweld._context import get_context
from kernweld._library import lib

from . import oracle
from .oracle import assert_same, points

forks_with_threads = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def test_listed_devices_work_or_say_why_not():
    listed = kw.devices()
    assert any(device.name.startswith("cpu") and device.available for device in listed)
    for device in listed:
        assert device.description
        if device.available:
            assert kw.knn([[1], [2]], [[3]], 1, device=device.name)[1].item() == 1
        else:
            with pytest.raises(kw.Error):
                kw.knn([[1], [2]], [[3]], 1, device=device.name)


def test_threads_share_a_context_and_keep_their_own_errors(device, rng):
    base = points(rng, 2000, 8)
    index = kw.Index(base, device=device)

    def work(columns):
        queries = base[columns : columns + 5]
        expected = oracle.knn(base, queries, 3)
        for _ in range(10):
            assert_same(index.search(queries, 3), expected)
            assert_same(kw.knn(base, queries, 3, device=device), expected)
            with pytest.raises(kw.Error, match=str(columns)):
                index.radius(np.zeros((1, columns)), 1)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(101, 107)))


def test_calls_leave_no_memory_behind(device, rng):
    base = points(rng, 1000, 8)

    def used_after_some_calls():
        index = kw.Index(base, device=device)
        index.add(base)
        index.radius(base, 3)
        with pytest.raises(kw.Error):
            index.radius(base, 3, limit=1)
        kw.knn(base, None, 3, device=device)
        del index
        used = ctypes.c_int64()
        lib.kw_context_memory(get_context(device, None).handle, used, None)
        return used.value

    assert used_after_some_calls() == used_after_some_calls()


def assert_passes_in_child(check):
    child = multiprocessing.get_context("fork").Process(target=check)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


@forks_with_threads
@pytest.mark.parametrize("busy", [False, True])
def test_fork(rng, busy):
    """When `busy`, the fork comes while another thread is inside a call."""
    base, queries = points(rng, 4000, 16), points(rng, 100, 16)
    expected = oracle.knn(base, queries, 3)
    index = kw.Index(base, device="cpu", threads=2)
    stop = threading.Event()

    def check():
        assert_same(index.search(queries, 3), expected)
        assert_same(kw.knn(base, queries, 3, device="cpu", threads=2), expected)

    def keep_searching():
        while busy and not stop.is_set():
            kw.knn(base, None, 3, device="cpu", threads=2, method="plain")

    check()
    with ThreadPoolExecutor(1) as pool:
        searching = pool.submit(keep_searching)
        try:
            for _ in range(3):
                time.sleep(0.01)
                assert_passes_in_child(check)
        finally:
            stop.set()
        searching.result()
    check()


@pytest.mark.parametrize("operation", ["search", "radius"])
def test_ctrl_c_cancels(device, rng, operation):
    """Left alone, this search takes a minute or more."""
    base = rng.integers(0, 256, (3_000_000 if device == "cuda" else 500_000, 64), np.uint8)
    index = kw.Index(base, metric="manhattan", method="plain", device=device)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # ignored in the background
    interrupt = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    start = time.monotonic()
    try:
        interrupt.start()
        with pytest.raises(KeyboardInterrupt):
            getattr(index, operation)(None, 1)
    finally:
        interrupt.cancel()
        signal.signal(signal.SIGINT, previous)
    assert time.monotonic() - start < 15, "the search ran to its end"
    assert index.search(base[7:8], 1)[1].item() == 7
