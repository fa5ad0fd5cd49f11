"""`cmake --install`: programs outside the tree build against it, without the build folder."""

import re
import shutil
from pathlib import Path

import pytest
from checkout import BUILD, ROOT, need, need_library, run
from mpi.launch import OPEN_MPI

# By pkg-config's name: the library, its header, and a function.
MODULES = {
    "kernweld": ("kernweld", "kernweld_coop.h", "kw_version"),
    "kernweld-io": ("kernweld_io", "kernweld_io.h", "kw_table_load"),
    "kernweld-mpi": ("kernweld_mpi", "kernweld_mpi.h", "kw_mpi_agree"),
    "kernweld-clc": ("kernweld_clc", "clc_compiler.h", "clc_compile"),
    "kernweld-hmlp": ("hmlp", "hmlp.h", "dgsknn"),
    "kernweld-warriordml": ("WarriorDML", "WarriorDML.h", "DML_Init"),
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("consumer"), tmp_path / "project"))
    Path("points.csv").write_text("0\n9\n7\n")


def library_folder(prefix):
    (library,) = prefix.rglob("libkernweld.so")
    return library.parent


def pkg_config(prefix, module):
    need("pkg-config")
    folder = library_folder(prefix)
    flags = run("pkg-config", "--cflags", "--libs", module, PKG_CONFIG_PATH=folder / "pkgconfig")
    return [*flags.split(), f"-Wl,-rpath,{folder}"]


def loaded_libraries(program):
    return [
        Path(path).resolve() for path in re.findall(r"kernweld.* => (\S+)", run("ldd", program))
    ]


def test_a_program_builds_through_pkg_config(prefix, project):
    run("cc", "search.c", *pkg_config(prefix, "kernweld-io"))
    assert run("./a.out", "points.csv") == "2 2 1\n"
    assert {path.parent for path in loaded_libraries("a.out")} == {library_folder(prefix)}


def test_a_program_builds_through_find_package(prefix, project):
    run("cmake", "-S", ".", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "build")
    assert run("build/search", "points.csv") == "2 2 1\n"
    assert {path.parent for path in loaded_libraries("build/search")} == {library_folder(prefix)}


@pytest.mark.parametrize("module", MODULES)
def test_each_library_links_by_its_soname(prefix, project, module):
    library, header, function = MODULES[module]
    need_library(library)
    Path("use.cpp").write_text(f"#include <{header}>\nauto used = &{function};\nint main() {{}}\n")
    run("c++", "use.cpp", *pkg_config(prefix, module))
    run("./a.out")
    assert f"[lib{library}.so.0]" in run("readelf", "--dynamic", "a.out")


def test_nothing_leads_to_the_build_or_the_working_folder(prefix):
    for file in [prefix / "bin/kernweld", *library_folder(prefix).glob("*.so")]:
        (folders,) = re.findall(r"RUNPATH.*\[(.*)\]", run("readelf", "--dynamic", file))
        assert all(folder.startswith(("$ORIGIN", "/")) for folder in folders.split(":"))
        assert str(BUILD) not in folders
    for file in [*prefix.rglob("*.pc"), *prefix.rglob("*.cmake")]:
        assert str(ROOT) not in file.read_text()


@pytest.fixture
def run_time_files(prefix, tmp_path):
    """As a distribution has them where nobody develops: without the links that have no version."""
    return shutil.copytree(
        prefix, tmp_path / "run-time", symlinks=True, ignore=shutil.ignore_patterns("*.so")
    )


def test_the_command_finds_its_mpi_library(run_time_files, project):
    need_library("kernweld_mpi")
    need("mpirun")
    command = [run_time_files / "bin/kernweld", "knn", "points.csv", "-k", "1"]
    printed = run("mpirun", *OPEN_MPI, "-n", "2", *command)
    assert printed.split() == ["query,rank,index,distance", "0,0,2,7", "1,0,2,2", "2,0,1,2"]


def test_the_library_finds_its_opencl_compiler(prefix, run_time_files, project):
    need_library("kernweld_clc")
    need(BUILD / "vkd3d/run", "clang-15")
    (library,) = run_time_files.rglob("libkernweld.so.0")
    run("cc", "compile.c", f"-I{prefix}/include", library, f"-Wl,-rpath,{library.parent}")
    assert run(BUILD / "vkd3d/run", "./a.out") == "compiled\n"
