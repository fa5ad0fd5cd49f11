"""The files that the examples name."""

import gzip
import struct

import numpy as np

TEXTS = {
    "saxpy.cl": """kernel void saxpy(global float *y, global const float *x, float a) {
                       y[get_global_id(0)] += a * x[get_global_id(0)];
                   }""",
    "maths.cl": "float mean(float sum, int count) { return sum / count; }",
    "blur.cl": """float mean(float sum, int count);
                  kernel void rows(global float *a) { *a = mean(a[RADIUS] + *a, 2); }""",
}


def write_csv(path, values, header=""):
    np.savetxt(path, values, "%.6g", ",", header=header, comments="")


def write_vecs(path, rows):
    np.insert(rows.view(np.int32), 0, rows.shape[1], axis=1).tofile(path)


def write_samples(folder):
    random = np.random.default_rng(0)

    def floats(*shape):
        return random.random(shape, np.float32)

    def labels(count):
        return np.arange(count) % 10

    base, queries = floats(200, 8), floats(20, 8)
    images = random.integers(0, 256, (120, 8, 8, 1), np.uint8)
    arrays = {
        **{"base": base, "queries": queries, "points": floats(1200, 2)},
        **{"train": base, "train-y": labels(200), "test": queries, "test-y": labels(20)},
        **{"images": images, "labels": labels(120)},
        **{"x": floats(30, 3), "y": floats(40, 3), "d": floats(9, 9)},
        **{name: floats(50) for name in ("a", "b", "signal", "old", "new")},
    }
    for name, values in arrays.items():
        np.save(folder / f"{name}.npy", values)

    write_csv(folder / "queries.csv", queries)
    write_csv(folder / "b.csv", floats(50))
    write_csv(folder / "w.csv", floats(40))
    write_csv(folder / "new.csv", floats(20, 2))
    write_csv(folder / "centres.csv", floats(3, 2))
    write_csv(folder / "places.csv", floats(40, 3), "x,y,height")
    write_csv(folder / "houses.csv", floats(60, 3), "area,age,price")
    write_csv(folder / "prices.csv", (floats(100, 2) - 0.5).cumsum(0) + 50, "open,close")

    write_vecs(folder / "base.fvecs", base)
    write_vecs(folder / "query.fvecs", queries)
    write_vecs(folder / "queries.fvecs", queries)
    nearest = ((queries[:, None] - base) ** 2).sum(2).argsort(1)[:, :100]
    write_vecs(folder / "groundtruth.ivecs", nearest.astype(np.int32))

    idx = gzip.compress(struct.pack(">4I", 0x803, *images.shape[:3]) + images.tobytes())
    (folder / "images-idx3-ubyte.gz").write_bytes(idx)
    (folder / "train-images-idx3-ubyte.gz").write_bytes(idx)
    for name, text in TEXTS.items():
        (folder / name).write_text(text)
