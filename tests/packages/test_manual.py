"""The man page, --help and the docs each have every option that the command's source declares."""

import re

import pytest
from checkout import ROOT, need, run

OPTION = r"(?<![\w-])--?[A-Za-z][\w-]*"
SOURCE = "".join(path.read_text() for path in ROOT.glob("cli/*.c"))
DECLARED = {*re.findall(rf'(?:{{\s*|\.alias =\s*|name, )"({OPTION})"', SOURCE)}


@pytest.fixture(scope="module")
def helps(prefix):
    """By subcommand, and the overview under no name."""
    command = prefix / "bin/kernweld"
    overview = run(command, "--help")
    names = re.findall(r"^  (\w+)  +[A-Z]", overview, re.M)
    if len(names) < len(re.findall(r"^const command \w+_command =", SOURCE, re.M)):
        pytest.skip("a subcommand is not built")
    return {"": overview} | {name: run(command, name, "--help") for name in names}


def test_help_has_every_option_and_examples(helps):
    assert {"-k", "-o", "--pairs-once", "--version"} <= DECLARED
    assert DECLARED - {*re.findall(OPTION, "".join(helps.values()))} == set()
    for name, text in helps.items():
        assert f"\nExamples:\n  kernweld {name}" in text
        assert max(map(len, text.splitlines())) <= 100


def test_the_man_page_has_all_that_help_has(helps, prefix):
    need("groff")
    groff = ["groff", "-man", "-Tutf8", "-P-cbou", "-rLL=1000n", "-ww"]
    page = run("sh", "-c", '"$@" 2>&1', "sh", *groff, prefix / "share/man/man1/kernweld.1")
    assert "warning" not in page
    page = " ".join(page.split())
    for line in "".join(helps.values()).splitlines():
        is_heading, is_listed = line.endswith(":"), re.match(r"  \w+  +[A-Z]", line)
        words = line.removeprefix("Usage:").removesuffix(".").split()[1 if is_listed else 0 :]
        assert is_heading or " ".join(words) in page


def test_the_docs_have_every_option():
    pages = "".join(path.read_text() for path in ROOT.glob("docs/*.md"))
    assert DECLARED - {*re.findall(OPTION, pages)} == set()
