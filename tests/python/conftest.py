import numpy as np
import pytest

import kernweld as kw


def require(device):
    """Skips only where the machine lacks the device: one that is listed but fails is a failure."""
    if device == "cuda":
        listed = [each for each in kw.devices() if each.name.startswith("cuda")]
        if not any(each.available for each in listed):
            pytest.skip("needs a CUDA device")
    return device


@pytest.fixture(params=["cpu", "cpu:portable", "cuda"])
def device(request):
    return require(request.param)


@pytest.fixture
def rng():
    return np.random.default_rng(2)
