"""The compiler, its judges and its devices. Each starts once, and a test without one is skipped."""

import os
import shutil
import struct
import subprocess

import pytest

from .compiler import LIBRARY, ROOT, Compiler
from .direct3d import Direct3D
from .pocl import Pocl
from .workbench import Workbench

PROGRAMS = LIBRARY.parents[1] / "tests"


class Server:
    """A program that answers on its standard output. One that has died is started again."""

    def __init__(self, *command, **environment):
        self.command, self.environment, self.process = command, environment, None

    def send(self, data):
        if not self.process or self.process.poll() is not None:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self.process = subprocess.Popen(
                self.command, env=os.environ | self.environment, **pipes
            )
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def receive(self, size):
        data = self.process.stdout.read(size)
        assert len(data) == size, f"{self.command} ended with status {self.process.wait()}"
        return data

    def close(self):
        if self.process:
            self.process.communicate()


def require(holds, what):
    if not holds:
        pytest.skip(f"there is no {what}")


def unpacked(script, *arguments):
    """The folder that one of the scripts prints."""
    done = subprocess.run(
        [ROOT / "scripts" / script, *arguments], stdout=subprocess.PIPE, text=True
    )
    require(done.returncode == 0, f"download from {script}")
    return ROOT / done.stdout.strip()


def check_spirv(words):
    done = subprocess.run(["spirv-val", "-"], input=words, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


@pytest.fixture(scope="package")
def validator():
    """Gives its complaint about a container, or "". None if it cannot be had."""
    try:
        require(shutil.which("wine") and (PROGRAMS / "clc_validator.exe").exists(), "Wine")
        library = unpacked("clc-judges.sh", "validator") / "dxcompiler.dll"
    except pytest.skip.Exception:
        yield None
        return
    server = Server(ROOT / "scripts/wine.sh", PROGRAMS / "clc_validator.exe", f"Z:{library}")

    def judge(code):
        server.send(struct.pack("I", len(code)) + code)
        return server.receive(*struct.unpack("I", server.receive(4))).decode()

    yield judge
    server.close()


@pytest.fixture(scope="package")
def compiler(validator):
    """All that it makes is validated. If DXIL cannot be, a test in test_metadata.py is skipped."""
    require(LIBRARY.exists(), LIBRARY.name)
    for tool in "clang-15", "opt-15", "llvm-spirv-15", "spirv-link", "spirv-val":
        require(shutil.which(tool), tool)

    def check_dxil(code):
        assert not (validator and (complaint := validator(code))), complaint

    return Compiler(check_spirv, check_dxil)


@pytest.fixture(scope="package")
def direct3d():
    require((PROGRAMS / "clc_runner").exists(), "libvkd3d-dev")
    settings = {
        "VKD3D_DEBUG": "err",
        "VKD3D_SHADER_DEBUG": "err",
        "LP_NUM_THREADS": "1",
        "MESA_SHADER_CACHE_DISABLE": "true",
    }
    server = Server(unpacked("vkd3d.sh") / "run", PROGRAMS / "clc_runner", **settings)
    yield Direct3D(server)
    server.close()


@pytest.fixture(scope="package")
def piglit():
    return unpacked("clc-judges.sh", "piglit")


@pytest.fixture(scope="package")
def bench(compiler, direct3d):
    try:
        return Workbench(compiler, direct3d, Pocl())
    except OSError:
        pytest.skip("there is no PoCL")
