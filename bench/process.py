"""Runs the built command, for its peak memory."""

import os
import shlex
import subprocess
from pathlib import Path

from .harness import Skipped, WrongAnswer

COMMAND = Path(os.environ.get("KERNWELD_COMMAND", Path(__file__).parents[1] / "build/bin/kernweld"))
TIME = Path("/usr/bin/time")  # a child of ours would count this process's memory in its peak


def peak_of_command(line: str, folder: str) -> int:
    """The bytes of its largest process."""
    if not TIME.exists():
        raise Skipped("scripts/need.sh bench installs GNU time")
    words = [str(TIME), "-f", "%M", str(COMMAND), *shlex.split(line)]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise WrongAnswer(done.stderr)
    return int(done.stderr.split()[-1]) * 1024
