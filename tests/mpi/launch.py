"""Starts ranks on this machine, talking over loopback alone."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LIBRARY = Path(os.environ.setdefault("KERNWELD_LIBRARY", str(ROOT / "build/lib/libkernweld.so")))
BUILD = LIBRARY.resolve().parents[1]

OPEN_MPI = shlex.split(
    "--allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,tcp "
    "--mca btl_tcp_if_include lo --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1 "
    "--mca odls_base_sigkill_timeout 0"
)


def mpirun(*arguments, mpich=False):
    """A run that hangs is ended by the launcher, and fails."""
    launcher = shutil.which("mpirun.mpich" if mpich else "mpirun")
    folder = BUILD / ("tests/mpi/mpich" if mpich else "lib")
    if not launcher or not (folder / "libkernweld_mpi.so").exists():
        pytest.skip(f"needs {'MPICH' if mpich else 'Open MPI'}")
    variables = {
        "LD_LIBRARY_PATH": f"{folder}:{os.environ.get('LD_LIBRARY_PATH', '')}".rstrip(":"),
        "PYTHONPATH": str(ROOT / "bindings/python"),
        "MPIEXEC_TIMEOUT": "240",
        "OPENBLAS_NUM_THREADS": "1",
        "UCX_TLS": "self,posix",
    }
    options = ["-launcher", "fork", "-iface", "lo"] if mpich else OPEN_MPI
    return subprocess.run(
        [launcher, *options, *map(str, arguments)],
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
