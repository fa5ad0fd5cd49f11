"""An LSTM forecasts how many of Google's shares will trade tomorrow, from the last 20 days.

The series, from 2004 to 2008, is among Matplotlib's sample data. Volumes can be forecast far better
than prices can. `kernweld train --window` and `kernweld predict` do the same for a CSV file.

    python examples/forecast.py forecast.png
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.cbook import get_sample_data

import kernweld as kw

WINDOW, HELD_OUT = 20, 200


def main(picture: str) -> None:
    with np.load(get_sample_data("goog.npz", asfileobj=False)) as archive:
        days = archive["price_data"]
    windows = np.lib.stride_tricks.sliding_window_view(np.log(days["volume"]), WINDOW + 1)
    today = windows[:, -2:-1]
    x, change = (windows[:, :-1] - today)[:, :, None], windows[:, -1:] - today

    net = kw.Net("lstm 32, dense 1", (WINDOW, 1))
    net.fit(x[:-HELD_OUT], change[:-HELD_OUT], epochs=30, batch_size=32, learning_rate=3e-3)
    forecast, actual = net.predict(x[-HELD_OUT:]), change[-HELD_OUT:]
    for name, miss in ("the LSTM", forecast - actual), ("no change", actual):
        print(f"root mean square error of {name}, in log volume: {np.sqrt(np.mean(miss**2)):.4f}")

    figure, panel = plt.subplots(figsize=(10, 4), layout="constrained")
    for name, values in ("actual", actual), ("forecast", forecast):
        panel.plot(days["date"][-HELD_OUT:], np.exp(today[-HELD_OUT:] + values) / 1e6, label=name)
    panel.set(title="days that the network has not seen", ylabel="millions of shares")
    panel.legend()
    figure.savefig(picture)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
