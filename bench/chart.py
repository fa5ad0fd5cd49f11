"""Prints the README's chart, from docs/performance.md: python -m bench.chart > docs/speed.svg"""

import re
from collections.abc import Iterator
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs/performance.md"
TITLE = "Speed against the fastest rival, on two cores"
LABELS = {
    "map-f32": "A formula over arrays",
    "knn-fashion": "Exact neighbours, Fashion-MNIST",
    "kmeans-fashion": "k-means",
    "gaussian-3": "A Gaussian kernel sum in 3-D",
    "knn-gaussian": "Exact neighbours, random points",
    "net-step-16384": "Training a small network",
    "gemm-f64": "A large matrix product",
}
WIDTH, TOP, LEFT, LONGEST, PITCH = 720, 40, 240, 370, 26


def figures(page: str) -> Iterator[tuple[float, str, str]]:
    """Each row's speed-up on the CPU, label and rival."""
    for name, label in LABELS.items():
        found = re.search(rf"^\| `{name}` \|.*?\| ([\d.]+)x ([\w-]+)", page, re.M)
        if not found:
            raise ValueError(f"{PAGE.name} gives no speed-up for {name}")
        yield float(found[1]), label, found[2]


def draw(page: str) -> Iterator[str]:
    bars = sorted(figures(page), reverse=True)
    unit, bottom = LONGEST / bars[0][0], TOP + PITCH * len(bars)
    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 26}" '
        'font-family="sans-serif" font-size="13" fill="#222">'
    )
    yield '<rect width="100%" height="100%" fill="#fff"/>'
    yield f'<text x="12" y="24" font-weight="bold">{TITLE}</text>'
    for i, (ratio, label, rival) in enumerate(bars):
        y, length = TOP + PITCH * i, round(ratio * unit)
        yield f'<text x="{LEFT - 8}" y="{y + 14}" text-anchor="end">{label}</text>'
        yield f'<rect x="{LEFT}" y="{y}" width="{length}" height="19" fill="#2b6cb0"/>'
        yield f'<text x="{LEFT + length + 8}" y="{y + 14}">{ratio:g}x {rival}</text>'
    even = LEFT + round(unit)
    yield f'<path d="M{even} {TOP - 4}V{bottom}" stroke="#d97706" stroke-dasharray="3"/>'
    yield f'<text x="{even}" y="{bottom + 15}" text-anchor="middle">the rival</text>'
    yield "</svg>"


if __name__ == "__main__":
    print("\n".join(draw(PAGE.read_text())))
