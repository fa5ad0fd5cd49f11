"""Finding, naming and choosing devices."""

import shutil
from pathlib import Path

import numpy as np
import pytest

POCL = Path("/etc/OpenCL/vendors/pocl.icd")
OCLGRIND = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")


def listed(kernweld):
    return dict(line.split(None, 1) for line in kernweld("devices").stdout.splitlines())


@pytest.mark.parametrize(
    ("device", "library"), [("opencl", "libOpenCL.so.1"), ("d3d12", "libvkd3d-utils.so.1")]
)
def test_a_missing_library_is_named(kernweld, monkeypatch, device, library):
    if "built without" in listed(kernweld).get(device, ""):
        pytest.skip(f"built without {device}")
    Path(library).write_text("hides the real one")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(Path.cwd()))
    assert f"{library} cannot be loaded" in listed(kernweld)[device]
    kernweld.refuses(f"devices --device {device}", f"{library} cannot be loaded")


@pytest.mark.skipif(not POCL.exists(), reason="needs PoCL")
def test_a_missing_driver_is_named(kernweld, monkeypatch):
    monkeypatch.setenv("OCL_ICD_VENDORS", str(Path.cwd()))
    monkeypatch.setenv("VK_ICD_FILENAMES", str(Path.cwd() / "none.json"))
    devices = listed(kernweld)
    assert "no OpenCL driver" in devices["opencl"]
    assert "no Vulkan driver" in devices["d3d12"] or "built without" in devices["d3d12"]


@pytest.mark.skipif(not (POCL.exists() and OCLGRIND.exists()), reason="needs PoCL and Oclgrind")
def test_devices_are_numbered_across_platforms(kernweld, monkeypatch):
    shutil.copy(POCL, ".")
    Path("oclgrind.icd").write_text(f"{OCLGRIND}\n")
    monkeypatch.setenv("OCL_ICD_VENDORS", str(Path.cwd()))
    devices = listed(kernweld)
    found = sorted("Oclgrind" in devices[f"opencl:{i}"] for i in range(2))
    assert found == [False, True]
    assert kernweld("devices --device opencl:1").stdout.startswith("opencl:1 ")
    kernweld.refuses("devices --device opencl:2", "the last device is opencl:1")
    kernweld.refuses("devices --device opencl:x", "a GPU is opencl or opencl:N")
    # Neither is a GPU.
    kernweld.refuses("devices --device opencl:gpu", "no GPU")
    assert not kernweld("devices --device auto").stdout.startswith("opencl")


def test_auto_keeps_small_jobs_on_the_cpu_and_sends_large_ones_to_a_gpu(kernweld, monkeypatch):
    monkeypatch.delenv("KERNWELD_DEVICE", raising=False)
    best = kernweld("devices --device auto").stdout.split()[0]
    if best.startswith("cpu"):
        pytest.skip("needs a GPU")
    for rows, device in ((100, "cpu"), (20_000, best)):
        np.save("points.npy", np.random.default_rng(0).random((rows, 8), np.float32))
        assert f" on {device}" in kernweld("knn points.npy -k 1 -o out.npy").stderr
