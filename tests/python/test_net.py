"""kw.Net by itself. tests/nn has the gradients, and test_net_against_torch.py a second opinion."""

import copy
import gzip
import os
import pickle
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load, save

import kernweld as kw

from . import ROOT

FIXTURE = ROOT / "tests/io/models/version-1.safetensors"


def spiral(rng, count=600):
    labels = rng.integers(0, 3, count)
    radius = rng.uniform(0.2, 1, count)
    angle = 3 * radius + labels * 2 * np.pi / 3
    return np.float32([radius * np.cos(angle), radius * np.sin(angle)]).T, labels


@pytest.mark.parametrize("precision", ["f16", "f32", "f64"])
def test_it_learns_to_classify(device, rng, precision):
    x, labels = spiral(rng)
    net = kw.Net("dense 32 relu, dense 24 tanh, dense 3", 2, precision=precision, device=device)
    losses = net.fit(x, labels, loss="cross_entropy", epochs=30, batch_size=50, learning_rate=0.01)
    assert losses.shape == (30,)
    assert losses[-1] < losses[0] / 20
    assert net.evaluate(x, labels, loss="cross_entropy") < 0.05
    assert (net.predict(x).argmax(1) == labels).mean() > 0.99
    assert ("fused in f16" in net.explain()) == (precision == "f16")


def test_an_f16_overflow_is_reported(device):
    net = kw.Net("dense 1 relu, dense 1", 1, precision="f16", device=device)
    for name, value in {
        "0.weight": [[512]],
        "0.bias": [0],
        "2.weight": [[1 / 1024]],
        "2.bias": [0],
    }.items():
        net[name] = value
    with pytest.raises(kw.Error, match="f16 overflow"):
        net.predict([[256]])
    assert net.predict([[2]]).tolist() == [[1]]


def test_scaling_applies_at_both_ends(device, rng):
    net, x = kw.Net("dense 4 tanh, dense 2", 3, device=device), rng.normal(size=(5, 3))
    plain, slope = net.predict(x), net.input_gradient(x)
    net["input.offset"], net["input.scale"] = [1, 2, 3], [2, 4, 8]
    net["output.offset"], net["output.scale"] = [10, 20], [4, 4]
    moved = x * [2, 4, 8] + [1, 2, 3]
    assert_allclose(net.predict(moved), 4 * plain + [10, 20], 1e-6)
    assert_allclose(net.input_gradient(moved), 4 * slope / [2, 4, 8], 1e-4, 1e-6)
    assert net.evaluate(moved, 4 * (plain + 1) + [10, 20]) == pytest.approx(1, 1e-5)


def test_a_stream_gives_what_whole_sequences_do(device, rng):
    net = kw.Net("lstm 5 sequence, lstm 4 sequence, dense 2", (6, 3), device=device)
    x = rng.normal(size=(7, 6, 3)).astype("f4")
    for _ in range(2):
        steps = [net.stream(x[:, t], start=t == 0) for t in range(6)]
        assert_allclose(np.stack(steps, 1), net.predict(x), atol=1e-6)
    with pytest.raises(kw.Error, match="the stream has 7"):
        net.stream(x[:2, 0])


@pytest.mark.parametrize(
    ("layers", "precision"),
    [
        ("dense 20 relu, dense 2", "f16"),
        ("dense 20 tanh, dense 2", "f32"),
        ("conv 4 3 relu, dropout 0.3, lstm 5, dense 2", "f32"),
    ],
)
def test_resuming_gives_the_bits_of_not_stopping(device, rng, tmp_path, layers, precision):
    x, y = rng.normal(size=(90, 6, 2)), rng.normal(size=(90, 2))
    whole, part = (kw.Net(layers, (6, 2), seed=7, precision=precision, device=device) for _ in "ab")
    losses = whole.fit(x, y, epochs=4, batch_size=32)
    part.fit(x, y, epochs=1, batch_size=32)
    part.save(tmp_path / "m.safetensors", training=True)
    resumed = kw.Net.load(tmp_path / "m.safetensors", device=device)
    assert_array_equal(resumed.fit(x, y, epochs=3, batch_size=32), losses[1:])
    for name, values in whole.parameters().items():
        assert_array_equal(resumed[name], values)


def test_threads_change_no_bits(rng):
    x, y = rng.normal(size=(3000, 30)), rng.normal(size=(3000, 5))
    for layers in (
        "dense 64 relu, dense 5",
        "dense 400 relu, dense 300, dense 5",
        "conv 8 5, dense 5",
    ):
        nets = [kw.Net(layers, 30, device="cpu", threads=threads) for threads in (1, 2, 7)]
        for net in nets:
            net.fit(x, y, batch_size=1100)
            assert_array_equal(net["0.weight"], nets[0]["0.weight"])


def test_a_failed_step_changes_nothing(device):
    for layers in ("dense 4 relu, dense 3", "dense 4 sin, dense 3"):
        net = kw.Net(layers, 2, device=device)
        before = net.parameters()
        with pytest.raises(kw.Error, match="label in row 1 is 3"):
            net.step([[0, 1], [1, 0]], [0, 3], loss="cross_entropy")
        with pytest.raises(kw.Error, match="label in row 0 is -1"):
            net.fit([[0, 1], [1, 0]], [-1, 2], loss="cross_entropy")
        with pytest.raises(kw.Error, match="loss is NaN"):
            net.fit([[0, np.nan]], [[1, 2, 3]])
        for name, values in net.parameters().items():
            assert_array_equal(values, before[name])
        assert net["training.step"] == 0


def test_scaling_keeps_the_digits_of_values_far_from_zero(device):
    net = kw.Net("dense 1", 1, device=device)
    net["0.weight"], net["0.bias"] = [[1.0]], [0.0]
    net["input.offset"], net["input.scale"], net["output.offset"] = [1e9 + 1], [0.25], [1e12 + 1]
    assert net.predict(np.array([[1e9 + 1.5]]), out=np.empty((1, 1))) == 1e12 + 3


def test_models_survive_bytes_gzip_and_pickling(tmp_path, rng):
    net, x = kw.Net("conv 2 2x2, dense 2", (3, 4, 2), seed=2**64 - 1), rng.normal(size=(3, 3, 4, 2))
    net["input.scale"], net.notes = [0.1, 3], "größe\n"
    net.save(tmp_path / "m.gz")
    assert load(gzip.decompress((tmp_path / "m.gz").read_bytes())).keys() == net.parameters().keys()
    twins = kw.Net.load(net.to_bytes()), kw.Net.load(tmp_path / "m.gz"), copy.deepcopy(net)
    for twin in *twins, pickle.loads(pickle.dumps(net)):
        assert twin.notes == net.notes
        assert_array_equal(twin.predict(x), net.predict(x))


def test_version_1_files_still_load(device):
    """tests/io/test_model.c expects the same."""
    net = kw.Net.load(FIXTURE, device=device)
    assert (net.notes, net["training.step"]) == ("a fixture", 3)
    x = np.arange(24).reshape(2, 6, 2) / 8
    assert_allclose(net.predict(x).ravel(), [0.37076363, -1.7702331, 0.15469081, -1.3154537], 1e-5)


def test_every_damaged_byte_is_noticed_or_harmless():
    net = kw.Net("dense 2", 1)
    good = net.to_bytes()
    for place in range(len(good)):
        for bad in good[:place], good[:place] + bytes([good[place] ^ 4]) + good[place + 1 :]:
            try:
                other = kw.Net.load(bad)
            except kw.Error:
                continue
            assert_array_equal(other.predict([[3]]), net.predict([[3]]))


def test_a_failed_save_leaves_the_old_file(tmp_path):
    path, net = tmp_path / "m.safetensors", kw.Net("dense 2", 1)
    path.write_bytes(b"old")
    net.notes = "x" * 70_000
    with pytest.raises(kw.Error, match="notes"):
        net.save(path)
    net.notes = ""
    with pytest.raises(kw.Error, match="cannot write"):
        net.save(tmp_path)
    assert [(each, each.read_bytes()) for each in tmp_path.iterdir()] == [(path, b"old")]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda net: kw.Net("dense 4, dens 2", 3), 'layer 2, "dens 2"'),
        (lambda net: kw.Net("dense 4", (3, 0)), r"input_shape\[1\] is 0"),
        (lambda net: kw.Net("dense 4", 3, precision="bf16"), "precision is 'bf16'"),
        (lambda net: net.predict(np.ones((2, 4))), r"must have the shape \(batch, 3\)"),
        (lambda net: net.predict(1), "must have the shape"),
        (lambda net: net.fit(np.ones((2, 3)), np.ones((3, 2))), "the targets"),
        (lambda net: net.fit(np.ones((2, 3)), np.ones((2, 2)), epochs=-1), "epochs is -1"),
        (lambda net: net.step(np.ones((2, 3)), np.ones((2, 2)), optimizer="sgd"), "momentum"),
        (lambda net: net["1.weight"], "no tensor"),
        (lambda net: net.__setitem__("0.weight", np.ones((3, 2))), r"must have \(2, 3\)"),
        (lambda net: net.__setitem__("0.bias", [1, np.inf]), "not finite"),
        (lambda net: net.stream(np.ones((1, 3))), "needs an LSTM"),
        (lambda net: kw.Net.load("absent.safetensors"), "absent.safetensors"),
        (lambda net: kw.Net.load(save(net.parameters())), "not a Kernweld model"),
        (lambda net: kw.Net.load(net.to_bytes().replace(b'ion":"1', b'ion":"2')), "version 2"),
        (lambda net: kw.Net.load(net.to_bytes()[:-1] + b"\x01"), "checksum"),
    ],
)
def test_errors_name_the_cause(call, cause):
    with pytest.raises(kw.Error, match=cause):
        call(kw.Net("dense 2", 3))


@pytest.mark.parametrize("precision", ["f16", "f32", "f64"])
def test_models_pass_between_c_and_python(tmp_path, monkeypatch, rng, precision):
    def command(line):
        program = os.environ.get("KERNWELD_COMMAND", FIXTURE.parents[3] / "build/bin/kernweld")
        subprocess.run([program, *line.split(), "--device", "cpu"], check=True)

    monkeypatch.chdir(tmp_path)
    x, y = rng.normal(size=(2, 50, 3))
    np.save("x.npy", x)
    np.save("y.npy", y)
    net = kw.Net("dense 8 tanh, dense 3", 3, precision=precision, device="cpu")
    net["input.scale"], net.notes = [0.1, 2, 1 / 3], "größe"
    net.fit(x, y)
    net.save("python", training=True)
    command("train x.npy y.npy --resume python --epochs 3 --validation 0 --keep-state -o c")
    net.fit(x, y, epochs=2)
    twin = kw.Net.load("c", device="cpu")
    assert twin["training.step"] == 3
    assert_array_equal(twin.predict(x), net.predict(x))
