"""Runs the binary that KERNWELD_COMMAND names, in a folder of each test's own."""

import os
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

DEFAULT = Path(__file__).parents[2] / "build/bin/kernweld"
BINARY = Path(os.environ.get("KERNWELD_COMMAND", DEFAULT)).resolve()


def heed_ctrl_c():
    """A shell's background jobs ignore it, and so would their children."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class Command:
    def start(self, line, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        options.setdefault("preexec_fn", heed_ctrl_c)
        return subprocess.Popen([BINARY, *shlex.split(line)], **options)

    def __call__(self, line, status=0, feed=None, **options):
        with self.start(line, stdin=subprocess.PIPE, **options) as process:
            out, err = process.communicate(feed)
        assert process.returncode == status, err
        return subprocess.CompletedProcess(line, status, out, err)

    def refuses(self, line, cause, status=1, **options):
        """It names the cause on standard error, and writes nothing else anywhere."""
        before = {path: path.read_bytes() for path in Path().iterdir()}
        result = self(line, status, **options)
        assert result.stderr.startswith("kernweld: ")
        assert cause in result.stderr
        assert "Sanitizer" not in result.stderr
        assert "runtime error" not in result.stderr
        assert not result.stdout
        assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.fixture
def kernweld(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command()
