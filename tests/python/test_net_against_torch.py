"""Our saved weights load into PyTorch, and ten steps from them end in the same place."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kernweld as kw

torch = pytest.importorskip("torch")
nn = torch.nn


class Lstm(nn.LSTM):
    """With a truncation, the state is cut off from the past every so many steps from the end."""

    def __init__(self, inputs, units, sequence=False, truncate=None):
        super().__init__(inputs, units, batch_first=True)
        self.sequence, self.truncate = sequence, truncate

    def forward(self, x):
        steps, state, outputs = x.shape[1], None, []
        for step in range(steps):
            if state and self.truncate and (steps - step) % self.truncate == 0:
                state = tuple(part.detach() for part in state)
            output, state = super().forward(x[:, step : step + 1], state)
            outputs.append(output)
        return torch.cat(outputs, 1) if self.sequence else outputs[-1][:, 0]


CASES = {
    "dense 20 relu, dense 17 leaky_relu 0.1, dense 9 tanh, dense 8 sigmoid, dense 4": (
        (5,),
        lambda: [nn.Linear(5, 20), nn.ReLU(), nn.Linear(20, 17), nn.LeakyReLU(0.1),
                 nn.Linear(17, 9), nn.Tanh(), nn.Linear(9, 8), nn.Sigmoid(), nn.Linear(8, 4)],
    ),
    "dense 7 x*sigmoid(x), dense 4": ((5,), lambda: [nn.Linear(5, 7), nn.SiLU(), nn.Linear(7, 4)]),
    "conv 6 3x2 padding 1 relu, pool 2, conv 5 2x2 stride 2x1 tanh, dense 4": (
        (9, 8, 3),
        lambda: [nn.Conv2d(3, 6, (3, 2), padding=1), nn.ReLU(), nn.MaxPool2d(2),
                 nn.Conv2d(6, 5, 2, (2, 1)), nn.Tanh(), nn.Flatten(), nn.Linear(30, 4)],
    ),
    "conv 4 3 stride 2, pool 3 stride 1, dense 4": (
        (13, 2),
        lambda: [nn.Conv1d(2, 4, 3, 2), nn.MaxPool1d(3, 1), nn.Flatten(), nn.Linear(16, 4)],
    ),
    "lstm 6 sequence, lstm 5, dense 4": (
        (7, 3), lambda: [Lstm(3, 6, True), Lstm(6, 5), nn.Linear(5, 4)]
    ),
    "lstm 6 sequence truncate 3, lstm 5 truncate 1, dense 4": (
        (7, 3), lambda: [Lstm(3, 6, True, 3), Lstm(6, 5, truncate=1), nn.Linear(5, 4)]
    ),
}  # fmt: skip

OPTIMIZERS = {
    "momentum": lambda weights: torch.optim.SGD(weights, 0.01, 0.9, weight_decay=0.1),
    "adam": lambda weights: torch.optim.Adam(weights, 0.01, eps=1e-4, weight_decay=0.1),
    "adamw": lambda weights: torch.optim.AdamW(weights, 0.01, eps=1e-4, weight_decay=0.1),
}


@pytest.mark.parametrize("precision", ["f32", "f64"])
@pytest.mark.parametrize(
    ("optimizer", "loss"), [("momentum", "mse"), ("adam", "cross_entropy"), ("adamw", "mse")]
)
@pytest.mark.parametrize("layers", CASES)
def test_ten_steps(device, rng, layers, optimizer, loss, precision):
    from safetensors.torch import load

    shape, modules = CASES[layers]
    net = kw.Net(layers, shape, precision=precision, device=device)
    model = nn.Sequential(*modules()).double()
    model.load_state_dict(load(net.to_bytes()), strict=True)
    descent = OPTIMIZERS[optimizer](model.parameters())
    measure = nn.functional.mse_loss if loss == "mse" else nn.functional.cross_entropy
    # Ten steps, each of which may move a weight by ten roundings more or less.
    tolerance = 100 * float(np.finfo("f4" if precision == "f32" else "f8").eps)

    def channels_first(x):
        return x.movedim(-1, 1) if layers.startswith("conv") else x

    for _ in range(10):
        x = rng.normal(size=(13, *shape)).astype("f4")
        y = rng.normal(size=(13, 4)).astype("f4") if loss == "mse" else rng.integers(0, 4, 13)
        targets = torch.tensor(y).double() if loss == "mse" else torch.tensor(y)
        descent.zero_grad()
        right = measure(model(channels_first(torch.tensor(x).double())), targets)
        right.backward()
        descent.step()
        found = net.step(
            x, y, loss=loss, optimizer=optimizer, learning_rate=0.01, epsilon=1e-4, weight_decay=0.1
        )
        assert found == pytest.approx(right.item(), tolerance)
    for name, weights in model.state_dict().items():
        assert_allclose(net[name], weights, 0, tolerance, err_msg=name)

    given = torch.tensor(x).double().requires_grad_()
    model(channels_first(given)).sum().backward()
    assert_allclose(net.input_gradient(x), given.grad, 0, tolerance)
