"""The DLLs: what they need and export, and their own test programs."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from headers import Interface

WARRIOR = Path(__file__).parents[2] / "compat/warriordml/WarriorDML.h"
WARRIOR_TESTS = 6
OF_WINDOWS = {"KERNEL32.dll", "msvcrt.dll"}


@pytest.mark.parametrize(
    ("name", "headers", "ours"),
    [
        ("kernweld.dll", (), set()),
        ("kernweld_io.dll", ("kernweld_io.h",), {"kernweld.dll"}),
        ("WarriorDML.dll", (WARRIOR,), set()),
    ],
)
def test_a_dll_needs_only_windows_and_exports_only_its_header(programs, name, headers, ours):
    dump = subprocess.check_output(["x86_64-w64-mingw32-objdump", "-p", programs / name], text=True)
    assert set(re.findall(r"DLL Name: (\S+)", dump)) == OF_WINDOWS | ours
    exported = re.findall(r"^\t\[ *\d+\] (?:\+base\S* *\S* +\w+ )?(\w+)$", dump, re.M)
    assert set(exported) == set(Interface(*headers).functions)


def test_kernweld_is_a_good_guest(wine):
    assert wine("windows_guest.exe")[0].strip() == b"passed"


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="xvfb is missing")
def test_warrior_on_direct3d(wine):
    out, _ = wine("warriordml_check.exe WarriorDML.dll", display=True)
    assert out.count(b" OK ]") == WARRIOR_TESTS


def test_warrior_on_the_cpu(wine):
    out, _ = wine("warriordml_check.exe WarriorDML.dll", KERNWELD_DEVICE="cpu")
    assert out.count(b" OK ]") == WARRIOR_TESTS


def test_warrior_without_a_display_fails_at_the_first_stage(wine):
    assert b"failed at stage 1" in wine("warriordml_check.exe WarriorDML.dll", 77)[0]
