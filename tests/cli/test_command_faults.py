"""The command with tests/faults/injector.c preloaded, which spoils each call of a kind in turn."""

import itertools
import os
import signal
from pathlib import Path

import numpy as np
import pytest
from checkout import BUILD

INJECTOR = BUILD / "lib/libfaults_preload.so"
OWN_ALLOCATIONS, DISK_CALLS = 2, 3
ONCE, FROM_THEN_ON, BY_KILLING = 0, 1, 2
NEVER_STRUCK = 77
OLD = b"an earlier result"

LINES = {
    "knn": "knn x.csv -k 2 -o a.csv --distances b.npy",
    "kmeans": "kmeans x.csv -k 2 -o a.csv --centers b.npy",
    "map": "map 'sin(x)' x=x.csv -o b.npy",
    "pairwise": "pairwise 'dot(x,y)' --reduce argmax -i x=x.csv -j y=x.csv -o a.csv --values b.npy",
    "train": "train x.csv --target y --layers 'dense 1' --epochs 1 -o c.safetensors",
    "predict": "predict trained.safetensors x.csv -o a.csv",
}
OUTPUTS = [Path("a.csv"), Path("b.npy"), Path("c.safetensors")]

pytestmark = pytest.mark.skipif(not INJECTOR.exists(), reason="no injector in this build")


def outputs_after(kernweld, line, fault=None):
    for path in OUTPUTS:
        path.write_bytes(OLD)
    variables = {"LD_PRELOAD": str(INJECTOR), "KERNWELD_FAULT": fault} if fault else {}
    with kernweld.start(f"{line} --device cpu --threads 1", env=os.environ | variables) as process:
        message = process.communicate(timeout=60)[1]
    return process.returncode, message, [path.read_bytes() for path in OUTPUTS]


def sweep(kernweld, line, kind, manner):
    """Yields each turn's status, message and outputs, and the outputs of a run with no fault."""
    rows = np.random.default_rng(0).integers(100, size=(20, 2))
    np.savetxt("x.csv", rows, "%d", ",", header="x,y", comments="")
    kernweld(LINES["train"].replace("c.safetensors", "trained.safetensors --device cpu"))
    status, message, whole = outputs_after(kernweld, line)
    assert status == 0, message
    for turn in itertools.count(1):
        status, message, outputs = outputs_after(kernweld, line, f"{kind} {turn} {manner}")
        if status == NEVER_STRUCK:
            assert turn > 2
            return
        yield status, message, outputs, whole


@pytest.mark.parametrize("line", LINES.values(), ids=LINES)
@pytest.mark.parametrize(
    ("kind", "manner", "cause"),
    [(OWN_ALLOCATIONS, ONCE, "memory"), (DISK_CALLS, FROM_THEN_ON, "No space left")],
    ids=["memory", "disk"],
)
def test_a_failure_is_named_and_changes_no_file(kernweld, line, kind, manner, cause):
    for status, message, outputs, whole in sweep(kernweld, line, kind, manner):
        assert status in (0, 1), message
        assert status == 0 or cause in message
        assert outputs == ([OLD] * len(OUTPUTS) if status else whole)
        assert not list(Path().glob(".kernweld-*"))


@pytest.mark.parametrize("name", ["knn", "train"])
def test_a_kill_leaves_each_file_old_or_whole(kernweld, name):
    for status, message, outputs, whole in sweep(kernweld, LINES[name], DISK_CALLS, BY_KILLING):
        assert status == -signal.SIGKILL, message
        assert all(now in (OLD, new) for now, new in zip(outputs, whole, strict=True))
