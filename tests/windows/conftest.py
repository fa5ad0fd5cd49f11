"""Runs what `make windows` built under Wine, in a folder of each test's own."""

import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROGRAMS = ROOT / "build/windows/bin"
WINE = ROOT / "scripts/wine.sh"


def stop_wine():
    """Wine keeps the display that it started with for as long as its server lasts."""
    subprocess.run(["wineserver", "--wait"], env={**os.environ, "WINEPREFIX": ROOT / "build/wine"})


def run(line, status=0, feed=b"", display=False, **variables):
    """Returns standard output and standard error."""
    program, *arguments = shlex.split(line)
    command = [WINE, PROGRAMS / program, *arguments]
    inherited = {k: v for k, v in os.environ.items() if k not in ("DISPLAY", "KERNWELD_DEVICE")}
    if display:
        command = ["xvfb-run", "--auto-servernum", *command]
        stop_wine()
    # Not a pipe, which Wine's own processes would hold open for seconds after the program.
    with tempfile.TemporaryFile() as errors:
        result = subprocess.run(
            command, input=feed, stdout=subprocess.PIPE, stderr=errors, env=inherited | variables
        )
        errors.seek(0)
        text = errors.read().decode()
    if display:
        stop_wine()
    assert result.returncode == status, (result.stdout, text)
    return result.stdout, text


@pytest.fixture
def programs():
    if not (PROGRAMS / "kernweld.exe").exists():
        pytest.skip("`make windows` has not run")
    return PROGRAMS


@pytest.fixture
def wine(programs, tmp_path, monkeypatch):
    if not shutil.which("wine"):
        pytest.skip("Wine is missing")
    monkeypatch.chdir(tmp_path)
    return run
