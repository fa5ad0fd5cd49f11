"""Runs on_ranks.py once for each count of ranks, and reports its cases one by one."""

import functools
import importlib.util
import sys

import pytest

from .launch import mpirun  # isort: skip (it says where the library is)
import kernweld as kw

from . import on_ranks


@functools.cache
def run(count, device):
    return mpirun("-n", count, sys.executable, on_ranks.__file__, device)


@pytest.mark.parametrize("name", on_ranks.CASES)
@pytest.mark.parametrize(
    ("count", "device"), [(1, "cpu"), (2, "cpu"), (3, "cpu"), (4, "cpu"), (3, "cuda")]
)
def test_ranks_agree_with_one_process(count, device, name):
    if not importlib.util.find_spec("mpi4py"):
        pytest.skip("needs mpi4py")
    if not any(each.available and each.name.startswith(device) for each in kw.devices()):
        pytest.skip("needs a CUDA device")
    assert name in run(count, device).stdout.split(), run(count, device).stderr


def test_each_rank_takes_its_own_device(monkeypatch):
    program = (
        "import kernweld as kw; from mpi4py.MPI import COMM_WORLD as world;"
        "names = world.gather(repr(kw.Index([[0]], device='opencl', comm=world)).split()[-1]);"
        "names and print(*names)"
    )
    if not importlib.util.find_spec("mpi4py") or not any(
        each.name == "opencl:0" and "Portable" in each.description for each in kw.devices()
    ):
        pytest.skip("needs mpi4py, and PoCL as the first OpenCL platform")
    monkeypatch.setenv("POCL_DEVICES", "pthread pthread")
    result = mpirun("-n", 3, sys.executable, "-c", program)
    assert result.stdout == "opencl:0> opencl:1> opencl:0>\n", result.stderr


def test_comm_must_be_a_communicator():
    with pytest.raises(kw.Error, match="must be a communicator of mpi4py"):
        kw.knn([[0.0]], None, 1, comm=4)
