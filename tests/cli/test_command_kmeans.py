from pathlib import Path

import numpy as np
import pytest
from PIL import Image

LINE = "-4097\n-4095\n4095\n4097\n"


def picture(path):
    with Image.open(path) as image:
        assert image.format == "PNG"
        return np.asarray(image).astype(int)


def test_labels_centres_and_summary(kernweld):
    result = kernweld("kmeans - -k 2 --centers c.csv --explain", feed=LINE)
    centres = np.loadtxt("c.csv")
    assert centres[list(map(int, result.stdout.split()))].tolist() == [-4096, -4096, 4096, 4096]
    assert "k = 2: inertia 4 after" in result.stderr
    assert "kept by bounds" in result.stderr


def test_saved_centres_label_other_points(kernweld):
    points = np.random.default_rng(0).standard_normal((500, 3))
    np.savetxt("x.csv", points, delimiter=",", header="a,b,c", comments="")
    kernweld("kmeans x.csv --columns c,a -k 7 --init random --centers c.csv -o first.npy")
    kernweld("kmeans x.csv --columns c,a --start c.csv --max-iter 0 -o again.npy")
    gaps = ((points[:, None, [2, 0]] - np.loadtxt("c.csv", delimiter=",")) ** 2).sum(2)
    assert np.load("first.npy").tolist() == np.load("again.npy").tolist() == gaps.argmin(1).tolist()


def test_seed(kernweld):
    np.save("x.npy", np.random.default_rng(0).standard_normal((200, 2)))
    outputs = [kernweld(f"kmeans x.npy -k 9 --seed {seed}").stdout for seed in (1, 1, 2)]
    assert outputs[0] == outputs[1] != outputs[2]


def test_weights_and_cosine(kernweld):
    Path("w.csv").write_text("0.75\n0.25\n")
    kernweld("kmeans - -k 1 --weights w.csv --centers c.npy", feed="0\n4\n")
    assert np.load("c.npy").tolist() == [[1]]
    kernweld("kmeans - -k 1 --metric cosine --centers c.npy", feed="0,2\n0,64\n")
    assert np.load("c.npy").tolist() == [[0, 1]]


@pytest.mark.parametrize("layout", ["grey", "channels last", "channels first"])
def test_images_are_drawn_largest_cluster_first(kernweld, layout):
    """Two images light their top half, and one its left half; in colour, only in red."""
    images = np.zeros((3, 8, 8, 3), "u1")
    images[0, :, :4, 0] = images[1:, :4, :, 0] = 200
    forms = {"grey": images[..., 0], "channels first": images.transpose(0, 3, 1, 2)}
    np.save("x.npy", forms.get(layout, images))
    kernweld("kmeans x.npy -k 2 --plot p.png")
    sheet = picture("p.png")
    height, width, _ = sheet.shape
    quarters = sheet[height // 4 :: height // 2, width // 8 :: width // 4]
    assert quarters[..., 0].tolist() == [[255, 255, 255, 0], [0, 0, 255, 0]]
    assert (quarters[..., 2] == (quarters[..., 0] if layout == "grey" else 0)).all()


@pytest.mark.parametrize("columns", [1, 2, 10])
def test_a_scatter_plot_colours_the_clusters_apart(kernweld, columns):
    points = np.random.default_rng(0).standard_normal((400, columns))
    points[:200, 0 if columns == 2 else -1] += 30
    np.save("x.npy", points)
    kernweld("kmeans x.npy -k 2 --plot p.png")
    plot = picture("p.png")
    halves = np.array_split(plot, 2, axis=1)
    left, right = (half[np.ptp(half, axis=2) > 60] for half in halves)
    assert min(len(left), len(right)) > 200
    assert np.abs(left.mean(0) - right.mean(0)).max() > 60


@pytest.mark.parametrize(
    "points",
    [[[5]], [[0, 0, 0]] * 3, [[1e100, -1e100, 0], [-1e100, 1, 2]], [[5e-324, 1], [0, 1 + 2e-16]]],
)
def test_degenerate_points_still_plot(kernweld, points):
    np.save("x.npy", np.array(points, float))
    kernweld("kmeans x.npy -k 1 --plot p.png")
    assert (np.ptp(picture("p.png"), axis=2) > 60).any()


@pytest.mark.parametrize(
    ("options", "cause", "status"),
    [
        ("x.csv", "give -k or --start", 2),
        ("x.csv --start two.csv --init random", "either --init or --start", 2),
        ("x.csv -k 2 --metric dot", "dot", 2),
        ("x.csv -k 2 --centers -", "both go to -", 2),
        ("x.csv -k 5", "k is 5, but x.csv has only 4 points", 1),
        ("x.csv -k 3 --start two.csv", "k is 3, but two.csv has 2 centres", 1),
        ("x.csv -k 2 --weights two.csv", "two.csv has 2 rows", 1),
        ("x.csv -k 2 --weights x.csv", "row 0 of the weights is -4097", 1),
        ("x.csv -k 2 --tol=-1", "tolerance is -1", 1),
        ("x.csv -k 2 --plot p.svg -o y.npy", "must end in .png", 1),
        ("nan.csv -k 2 --plot p.png --centers c.npy", "row 2 of the points has nan", 1),
    ],
)
def test_refusals(kernweld, options, cause, status):
    Path("x.csv").write_text(LINE)
    Path("two.csv").write_text("1\n2\n")
    Path("nan.csv").write_text("1\n2\nnan\n9\n")
    kernweld.refuses(f"kmeans {options}", cause, status)
