"""Runs user_kernels.c on both devices that take OpenCL C."""

import os
import subprocess

import pytest

from .conftest import PROGRAMS, require, unpacked

PRINTED = "< -12|ab  |c|1.50|z|0xff|1099511627776|-1|%>\n<1,-2,3|0.5,2.0|a,b>\n"


@pytest.mark.usefixtures("compiler")
@pytest.mark.parametrize("device", ["opencl", "d3d12"])
def test_users_kernels(device):
    prefix = [unpacked("vkd3d.sh") / "run"] if device == "d3d12" else []
    settings = os.environ | {"KERNWELD_DEVICE": device, "CMOCKA_MESSAGE_OUTPUT": "STDOUT"}
    done = subprocess.run(
        [*prefix, PROGRAMS / "clc_user_kernels"],
        env=settings,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    require("SKIPPED" not in done.stdout + done.stderr, device)
    assert PRINTED * 2 in done.stdout
