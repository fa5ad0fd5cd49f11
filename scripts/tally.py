"""Adds up JUnit reports from CTest and pytest, a single case at a time. Fails if any case did."""

import argparse
import re
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

CMOCKA_MARK = re.compile(r"\[ +(RUN|OK|SKIPPED|FAILED) +\]")
CMOCKA_VERDICTS = {"OK": "passed", "SKIPPED": "skipped"}


def cmocka_verdicts(output: str) -> Counter[str]:
    """Each RUN is settled by the mark after it. One that never ends has crashed."""
    marks = [*CMOCKA_MARK.findall(output), "END"]
    return Counter(
        CMOCKA_VERDICTS.get(marks[i + 1], "failed") for i, mark in enumerate(marks) if mark == "RUN"
    )


def entry_verdict(entry: ElementTree.Element) -> str:
    if entry.find("failure") is not None or entry.find("error") is not None:
        return "failed"
    skipped = entry.find("skipped")
    if skipped is None:
        return "passed"
    # CTest also files a program that it could not start as skipped.
    not_started = entry.get("status") == "notrun" and "SKIP_" not in skipped.get("message", "")
    return "failed" if not_started else "skipped"


def entry_verdicts(entry: ElementTree.Element) -> Counter[str]:
    """An entry is one pytest case, or one program with many cmocka cases."""
    verdict = entry_verdict(entry)
    verdicts = cmocka_verdicts(entry.findtext("system-out", ""))
    # A program can fail outside its cases: in a group's set-up, or by leaking.
    if not verdicts or (verdict == "failed" and not verdicts["failed"]):
        verdicts[verdict] += 1
    return verdicts


def report_verdicts(report: Path) -> Counter[str]:
    try:
        entries = list(ElementTree.parse(report).iter("testcase"))
    except (OSError, ElementTree.ParseError):
        entries = []
    if not entries:
        print(f"{report} is missing or holds no tests, which counts as a failure")
        return Counter(failed=1)
    return sum(map(entry_verdicts, entries), Counter[str]())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", nargs="+", type=Path)
    parser.add_argument("--failed", type=int, default=0, help="failures that no report holds")
    arguments = parser.parse_args()
    total = sum(map(report_verdicts, arguments.reports), Counter(failed=arguments.failed))
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
