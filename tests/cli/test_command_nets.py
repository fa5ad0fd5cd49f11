"""`kernweld train` and `kernweld predict`."""

import re
import signal
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

LAYERS = "--layers 'dense 16 relu, dense 3'"


@pytest.fixture
def blobs(kernweld):
    """Three classes, far from the origin and on very different scales."""
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=600)
    x = (np.eye(3)[labels] + rng.normal(0, 0.1, (600, 3))) * [1e-3, 1, 1e3] + 1e6
    np.save("x.npy", x)
    np.save("y.npy", labels)
    table = np.column_stack([x[:, 0], labels, x[:, 1:]])
    np.savetxt("all.csv", table, "%.17g", ",", header="a,kind,b,c", comments="")
    np.savetxt("turned.csv", table[:, ::-1], "%.17g", ",", header="c,b,kind,a", comments="")
    return labels


@pytest.fixture
def prices(kernweld):
    """A noisy wave, as MetaTrader exports prices."""
    days = np.arange(700)
    close = 100 + 5 * np.sin(days / 4) + np.random.default_rng(0).normal(0, 0.05, 700)
    lines = [f"{np.datetime64('2020-01-01') + day}\t{day}\t{close[day]:.17g}\n" for day in days]
    for name, rows in ("prices.csv", lines), ("turned.csv", lines[::-1]):
        Path(name).write_text("<DATE>\t<VOL>\t<CLOSE>\n" + "".join(rows))
    return close


def errors(result):
    return [
        float(each) for each in re.search(r": (\S+); of no change: (\S+)", result.stderr).groups()
    ]


def test_it_learns_classes_and_draws_the_loss(kernweld, blobs):
    trained = kernweld(f"train x.npy y.npy {LAYERS} --rate 0.02 -o m --plot loss.png")
    assert "training on 540 samples, with 60 held out" in trained.stderr
    assert "epoch 10 of 10" in trained.stderr
    assert "held out: 60 of 60 right" in trained.stderr
    assert len(Image.open("loss.png").getcolors(1 << 20)) > 100
    assert "600 of 600 right" in kernweld("predict m x.npy y.npy -o found.npy").stderr
    assert_array_equal(np.load("found.npy"), blobs)
    kernweld("predict m x.npy --logits -o logits.npy")
    assert_array_equal(np.load("logits.npy").argmax(1), blobs)


def test_columns_are_found_again_by_name(kernweld, blobs):
    kernweld(f"train all.csv --target kind {LAYERS} --rate 0.02 -o m")
    for data in "turned.csv", "x.npy":
        assert_array_equal(np.array(kernweld(f"predict m {data}").stdout.split(), int), blobs)
    assert "600 of 600 right" in kernweld("predict m turned.csv --target kind").stderr


def test_regression_is_in_the_targets_own_units(kernweld, blobs):
    kernweld("train all.csv --target c --columns kind,c --layers 'dense 8 tanh, dense 1' -o m "
             "--rate 0.02 --epochs 40")  # fmt: skip
    scored = kernweld("predict m all.csv --target c -o found.npy")
    error = np.sqrt(np.mean((np.load("found.npy")[:, 0] - np.load("x.npy")[:, 2]) ** 2))
    assert 90 < error < 110  # the noise, and so the target was no input
    assert_allclose(float(scored.stderr.split()[-1]), error, 1e-5)


def test_rows_can_be_shaped_as_images(kernweld):
    rng = np.random.default_rng(0)
    images, labels = rng.integers(50, size=(300, 6, 6), dtype=np.uint8), rng.integers(2, size=300)
    images[labels == 1, 2:4, 2:4] = 255
    np.save("x.npy", images.reshape(300, -1))
    np.save("y.npy", labels)
    kernweld("train x.npy y.npy --shape 6,6,1 --layers 'conv 4 3x3 relu, dense 2' --rate .02 -o m")
    assert "300 of 300 right" in kernweld("predict m x.npy y.npy").stderr


@pytest.mark.parametrize("outputs", [1, 3])
def test_two_commands_go_from_prices_to_a_forecast(kernweld, prices, outputs):
    line = (
        f"--target <CLOSE> --window 12 --horizon 3 --rate 0.01 --layers 'lstm 16, dense {outputs}'"
    )
    held_out = errors(kernweld(f"train prices.csv {line} -o m"))
    assert held_out[0] < held_out[1] / 3
    result = kernweld("predict m prices.csv -o found.csv")
    assert errors(result) == pytest.approx(held_out, 1e-4)

    found = np.genfromtxt("found.csv", delimiter=",", names=True)
    rows, ahead = found["row"].astype(int), found["ahead"].astype(int)
    assert (rows[0], rows[-1], set(ahead)) == (12, 700, set(range(4 - outputs, 4)))
    assert_array_equal(found["last"], prices[rows - 1])
    assert_array_equal(found["actual"], np.append(prices, [np.nan] * 3)[rows - 1 + ahead])
    assert abs(found["forecast"][-1] - 100 - 5 * np.sin(702 / 4)) < 1
    assert f"3 rows after the last: {found['forecast'][-1]:.8g}" in result.stderr


def test_nothing_is_learnt_from_the_rows_held_out(kernweld, prices):
    np.save("a.npy", prices)
    np.save("b.npy", np.append(prices[:631], -prices[631:]))
    for name in "ab":
        result = kernweld(f"train {name}.npy --window 5 --horizon 4 --epochs 2 -o {name}")
        assert "with 69 held out" in result.stderr
    assert Path("a").read_bytes() == Path("b").read_bytes()


def test_a_series_may_run_backwards_and_have_more_inputs(kernweld, prices):
    line = "--target <CLOSE> --columns <CLOSE>,<VOL> --window 4 --epochs 1"
    kernweld(f"train prices.csv {line} -o a")
    kernweld(f"train turned.csv {line} --newest-first -o b")
    assert kernweld("predict a prices.csv").stdout == kernweld("predict b turned.csv").stdout
    assert b'"input_shape":"[4,2]"' in Path("a").read_bytes()


def test_ctrl_c_leaves_a_checkpoint_that_resumes_with_the_same_bits(kernweld, blobs):
    line = "train x.npy y.npy --layers 'dense 16 relu, dropout 0.1, dense 3' --batch 1 --device cpu"
    Path("m").write_text("old")
    with kernweld.start(f"{line} --epochs 20000 -o m") as process:
        while "epoch 2 of" not in process.stderr.readline():
            assert process.poll() is None
        process.send_signal(signal.SIGINT)
        rest = process.stderr.read()
    assert process.returncode == -signal.SIGINT
    assert "--resume m.checkpoint" in rest
    assert Path("m").read_text() == "old"
    kernweld("predict m.checkpoint x.npy")

    epochs = 5 + rest.count("epoch")
    kernweld(f"{line} --epochs {epochs} --resume m.checkpoint -o resumed")
    kernweld(f"{line} --epochs {epochs} -o whole")
    assert Path("resumed").read_bytes() == Path("whole").read_bytes()


@pytest.mark.parametrize(
    ("line", "cause", "status"),
    [
        ("x.npy y.npy --layers 'dense 0'", 'layer 1, "dense', 1),
        ("x.npy y.npy --layers 'dense 2'", "is 2, but the network's classes are 0 to 1", 1),
        ("x.npy y.npy --layers 'dense 3' --loss mse", "1 values a sample", 1),
        ("all.csv --target price --layers 'dense 1'", 'no column "price"', 1),
        ("all.csv --window 3", "name one with --target", 1),
        ("all.csv --target a --window 600", "too few", 1),
        ("all.csv --target a --window 3 --layers 'dense 2'", "has 2 outputs", 1),
        ("x.npy y.npy --layers 'dense 3' --shape 2,2", "needs 4", 1),
        ("x.npy y.npy --layers 'dense 3' --plot missing/a.png", "missing/a.png", 1),
        ("x.npy y.npy --resume m", "m: ", 1),
        ("x.npy y.npy", "give --layers", 2),
        ("x.npy --layers 'dense 3'", "or --target", 2),
        ("x.npy y.npy --layers 'dense 3' --validation 1", "below 1", 2),
    ],
)
def test_mistakes_leave_the_old_model(kernweld, blobs, line, cause, status):
    Path("m").write_text("old")
    kernweld.refuses(f"train {line} -o m", cause, status)


def test_a_nan_loss_leaves_the_old_model(kernweld, blobs):
    Path("m").write_text("old")
    result = kernweld("train x.npy y.npy --layers 'dense 3 log(x), dense 3' -o m", 1)
    assert "loss is NaN" in result.stderr
    assert Path("m").read_text() == "old"


def test_damaged_models_and_wrong_data_are_refused(kernweld, blobs):
    kernweld(f"train x.npy y.npy {LAYERS} --epochs 1 -o m")
    kernweld.refuses("predict m all.csv", "4 values a sample, but the network needs 3")
    np.save("few.npy", blobs[:7])
    kernweld.refuses(
        "predict m x.npy few.npy", "7 rows, but needs one for each of the 600 in x.npy"
    )
    Path("m").write_bytes(Path("m").read_bytes()[:-1] + b"\x01")
    kernweld.refuses("predict m x.npy", "checksum")
