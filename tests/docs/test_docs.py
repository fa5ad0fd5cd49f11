import functools
import re
import sys

import pytest
from checkout import BUILD, ROOT, run

from .blocks import Example, find_examples
from .pages import Page
from .samples import write_samples

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = [example for path in PAGES for example in find_examples(path.name, path.read_text())]


@pytest.fixture(scope="module")
def new_page(tmp_path_factory):
    samples = tmp_path_factory.mktemp("samples")
    write_samples(samples)
    return lambda name, examples: Page(name, examples, samples, tmp_path_factory.mktemp("page"))


@pytest.fixture(scope="module")
def page(new_page):
    return functools.cache(
        lambda name: new_page(name, [e for e in EXAMPLES if e.page == name and not e.obstacle])
    )


@pytest.mark.parametrize("example", EXAMPLES, ids=str)
def test_example(page, example):
    if example.obstacle:
        pytest.skip(example.obstacle)
    if error := page(example.page).outcome(example):
        raise error


def test_the_examples_in_help(new_page):
    overview = run(BUILD / "bin/kernweld", "--help")
    names = re.findall(r"^  (\w+)  +[A-Z]", overview, re.M)
    names.remove("selftest")  # it is slow, and tests/cli runs it
    texts = [overview, *(run(BUILD / "bin/kernweld", name, "--help") for name in names)]
    example = Example("help", 0, "sh", "".join(text.split("Examples:\n")[1] for text in texts))
    new_page("help", [example]).run_sh(example)


@pytest.mark.parametrize(
    ("markdown", "cause"),
    [
        ("    kernweld knn base.npy --gone 1\n    kernweld --version\n", "has no option --gone"),
        ("```console\n$ kernweld map 'a + 1' a=1\n3\n```\n", "printed\n2"),
        ("```python\nkw.knn(base, queries, 1, gone=1)\n```\n", "gone"),
        ("```python\nimport kernweld.gone\n```\n", "gone"),
        ("```python\n>>> len(kw.Index([[1]]))\n2\n```\n", "gave\n1"),
        ("```c\nkw_gone(context);\n```\n", "kw_gone"),
        ("```c\nkw_array_read(indices, KW_I64, found, -1);\n```\n", "kw_array_read failed"),
    ],
)
def test_a_stale_example_fails(new_page, markdown, cause):
    (example,) = find_examples("stale.md", f"Text.\n\n{markdown}")
    error = new_page("stale.md", [example]).outcome(example)
    assert isinstance(error, AssertionError)
    assert cause in str(error)


def test_what_counts_as_an_example():
    blocks = [
        "    kernweld knn BASE [OPTIONS]",
        "    out[i] = sum over j",
        "```text\n\n    kernweld devices\n```",
        "    kernweld devices\n\n    kernweld --version",
        "<!-- not run: needs a GPU -->\n\n    kernweld selftest --device cuda",
        "    make test",
        "- A list:\n  ```mql5\n  Print(1);\n  ```",
    ]
    found = find_examples("page.md", "Text.\n\n" + "\n\nText.\n\n".join(blocks) + "\n")
    assert [(example.text, example.obstacle) for example in found] == [
        ("kernweld devices\n\nkernweld --version\n", None),
        ("kernweld selftest --device cuda\n", "needs a GPU"),
        ("make test\n", "builds or installs the project"),
        ("Print(1);\n", "nothing here runs mql5"),
    ]


def test_the_chart_shows_the_current_figures():
    drawn = run(sys.executable, "-m", "bench.chart", folder=ROOT)
    assert drawn == (ROOT / "docs/speed.svg").read_text()


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        assert not anchor or anchor in anchors_of(path), f"{target}#{anchor}"
