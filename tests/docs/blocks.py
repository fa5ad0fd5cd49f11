"""Finds the examples in a page of Markdown."""

import re
import textwrap
from typing import NamedTuple

BLOCK = re.compile(
    r"(?:^ *<!-- not run: (?P<reason>.+?) -->\n+|(?<=\n\n)|^(?= *```))"
    r"(?:(?P<margin> *)```(?P<language>\S*)\n(?P<fenced>(?s:.*?))^(?P=margin)```$"
    r"|(?P<indented> {4}.*\n(?:\n* {4}.*\n)*))",
    re.M,
)
VARIABLES = r"(?:\w+=\S* +)*"
SETS_UP = r"make|cmake|cpack|pip|sudo|apt|git|\.ci/run|scripts/need\.sh"
RUNS = r"kernweld|mpirun|cc|c\+\+|fpc|python3|printf|build/\S+|scripts/\S+|\$"
LANGUAGES = {"bash": "sh", "console": "sh", "shell": "sh", "pycon": "python", "c++": "cpp"}


class Example(NamedTuple):
    page: str
    line: int
    language: str
    text: str
    obstacle: str | None = None

    def __str__(self):
        return f"{self.page}:{self.line}"


def is_commands(text):
    """As against a synopsis, a formula or a message."""
    is_synopsis = re.search(r"\[[A-Z]+\]", text)
    return re.match(rf"{VARIABLES}({SETS_UP}|{RUNS})\s", text) and not is_synopsis


def obstacle_to(language, text):
    if language not in ("sh", "python", "c", "cpp", "pascal"):
        return f"nothing here runs {language}"
    if language == "sh" and re.search(rf"(^|&& ){VARIABLES}({SETS_UP})\s", text, re.M):
        return "builds or installs the project"
    if language == "pascal" and not text.startswith("program "):
        return "is not a whole program"
    return None


def find_examples(page, markdown):
    for block in BLOCK.finditer(markdown):
        body = "indented" if block["indented"] else "fenced"
        text = textwrap.dedent(block[body])
        language = block["language"] or ("sh" if is_commands(text) else "text")
        language = LANGUAGES.get(language, language)
        if language != "text":
            line = markdown.count("\n", 0, block.start(body)) + 1
            yield Example(
                page, line, language, text, block["reason"] or obstacle_to(language, text)
            )
