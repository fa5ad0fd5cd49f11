"""Runs one page's examples, in a folder that looks like the checkout and holds the samples."""

import doctest
import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from checkout import BUILD, LIBRARY, ROOT, need, need_library, run
from headers import CORE, Interface
from mpi.launch import OPEN_MPI

FRAMES = Path(__file__).with_name("frames")
INTERPRETER = Path(__file__).with_name("interpreter.py")

# Stands in for whichever launcher is first on the path, to keep its ranks on this machine.
MPIRUN = f'mpirun() {{ command mpirun {shlex.join(OPEN_MPI)} "$@"; }}\n'

# By a prefix of its functions' names.
LIBRARIES = {"kw_table": "kernweld_io", "kw_output": "kernweld_io", "kw_model": "kernweld_io"}
LIBRARIES |= {
    "kw_mpi": "kernweld_mpi",
    "clc_": "kernweld_clc",
    "DML_": "WarriorDML",
    "hmlp": "hmlp",
}


def checking_macros():
    """A fragment may ignore a status. These have the frame look at each."""
    functions = Interface(*CORE, "kernweld_io.h", "kernweld_mpi.h").functions
    return "".join(
        f'#define {name}(...) checked("{name}", {name}(__VA_ARGS__))\n'
        for name, function in functions.items()
        if function.result.base == "kw_status"
    )


def needs_mpi(text):
    if wanted := bool(re.search(r"mpirun |mpi4py|kw_mpi_", text)):
        need("mpirun")
        need_library("kernweld_mpi")
    return wanted


class Page:
    def __init__(self, name, examples, samples, folder):
        self.name, self.examples, self.folder = Path(name).stem, examples, folder
        shutil.copytree(samples, folder, dirs_exist_ok=True)
        (folder / "build").mkdir()
        for link in "bindings", "compat", "examples", "include":
            (folder / link).symlink_to(ROOT / link)
        for link in "bin", "lib":
            (folder / "build" / link).symlink_to(BUILD / link)
        self.outcomes, self.python_verdicts = {}, None

    def outcome(self, wanted):
        """What it raised, or None. Those before it are run first, and none is run twice."""
        for example in self.examples[: self.examples.index(wanted) + 1]:
            if example not in self.outcomes:
                try:
                    self.outcomes[example] = getattr(self, f"run_{example.language}")(example)
                except (AssertionError, pytest.skip.Exception) as error:
                    self.outcomes[example] = error
        return self.outcomes[wanted]

    def frame(self, language):
        path = FRAMES / f"{self.name}.{language}"
        return path.read_text() if path.exists() else ""

    def bash(self, script):
        return run(
            *("timeout", "--signal=KILL", "300", "bash", "-euo", "pipefail", "-c", MPIRUN + script),
            folder=self.folder,
            PATH=f"{BUILD}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
            PYTHONPATH=ROOT / "bindings/python",
            KERNWELD_LIBRARY=LIBRARY,
            FRAMES=FRAMES,
            BUILD=BUILD,
            MPLBACKEND="agg",
        )

    def run_sh(self, example):
        needs_mpi(example.text)
        need(*re.findall(r"^(?:fpc|c\+\+)(?= )", example.text, re.M))
        if "kernweld clc" in example.text:
            need_library("kernweld_clc")
        if not example.text.startswith("$ "):
            self.bash(self.frame("sh") + example.text)
        for command, expected in re.findall(
            r"^\$ ((?:.*\\\n)*.*\n)((?:(?!\$ ).*\n)*)", example.text, re.M
        ):
            printed = self.bash(self.frame("sh") + command)
            matches = doctest.OutputChecker().check_output(expected, printed, doctest.ELLIPSIS)
            assert matches, f"{command}printed\n{printed}"

    def run_python(self, example):
        examples = [each for each in self.examples if each.language == "python"]
        if self.python_verdicts is None:
            frames = (FRAMES / "usual.py").read_text() + self.frame("py")
            sources = [frames, *(each.text for each in examples)]
            job = self.folder / "job.json"
            job.write_text(json.dumps(sources))
            launcher = "mpirun -n 1" if needs_mpi("".join(sources)) else ""
            self.bash(f"{launcher} python {shlex.quote(str(INTERPRETER))} job.json")
            self.python_verdicts = json.loads(job.read_text())
        for verdict, reason in (self.python_verdicts[i] for i in (0, 1 + examples.index(example))):
            if verdict == "skipped":
                pytest.skip(reason)
            assert verdict == "passed", reason

    def run_c(self, example, compiler="cc -std=c11"):
        source = example.text
        if not re.search(r"\bmain\(", source):
            includes = re.compile(r"^#include.*\n", re.M)
            frame = self.frame(example.language) or (FRAMES / "usual.c").read_text()
            (self.folder / "fragment.h").write_text(includes.sub("", source))
            (self.folder / "checking.h").write_text(checking_macros())
            source = "".join(includes.findall(source)) + frame
        (self.folder / f"program.{example.language}").write_text(source)

        uses = source + example.text
        libraries = {"kernweld", *(name for prefix, name in LIBRARIES.items() if prefix in uses)}
        for library in libraries:
            need_library(library)
        compiler, launcher = ("mpicc", "mpirun -n 1") if needs_mpi(uses) else (compiler, "")
        self.bash(
            f"{compiler} -Werror program.{example.language} -o program -I$FRAMES -I. -Iinclude "
            "-Icompat/hmlp/include -Icompat/warriordml -Lbuild/lib -Wl,-rpath,$BUILD/lib "
            f"-l{' -l'.join(libraries)} -lm\n{launcher} ./program"
        )

    def run_cpp(self, example):
        self.run_c(example, "c++ -std=c++11")

    def run_pascal(self, example):
        need("fpc")
        (self.folder / "program.pas").write_text(example.text)
        flags = "-Fubindings/pascal -FEbuild -Flbuild/lib -k-rpath=$BUILD/lib"
        self.bash(f"fpc {flags} program.pas\nbuild/program")
