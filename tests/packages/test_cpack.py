"""The Debian packages and the zip for Windows. They are unpacked, never installed."""

import re
import zipfile

import pytest
from checkout import BUILD, ROOT, need, need_library, run


@pytest.fixture(scope="module")
def debs(tmp_path_factory):
    """By the package's name."""
    need("dpkg-shlibdeps", "file")
    folder = tmp_path_factory.mktemp("debs")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, folder=folder)
    return {run("dpkg-deb", "--field", deb, "Package").strip(): deb for deb in folder.glob("*.deb")}


def dependencies(deb):
    return set(re.findall(r"(?:^|, )([^ ,\n]+)", run("dpkg-deb", "--field", deb, "Depends")))


def test_the_deb_has_a_command_that_searches(debs, tmp_path):
    run("dpkg-deb", "--raw-extract", debs["kernweld"], tmp_path)
    (tmp_path / "points.csv").write_text("0\n9\n")
    printed = run(tmp_path / "usr/bin/kernweld", "knn", tmp_path / "points.csv", "-k", "1")
    assert printed.split()[1:] == ["0,0,1,9", "1,0,0,9"]
    for name in "kernweld.h", "kernweld.pc", "kernweld-config.cmake", "kernweld.1", "LICENSE":
        assert list(tmp_path.rglob(name))
    assert "ldconfig" in (tmp_path / "DEBIAN/postinst").read_text()


def test_the_deb_names_what_it_needs(debs):
    needs = dependencies(debs["kernweld"])
    assert {"libc6", "libcjson1", "zlib1g"} <= needs
    assert not [name for name in needs if "mpi" in name]


def test_mpi_has_a_deb_of_its_own(debs):
    need_library("kernweld_mpi")
    needs = dependencies(debs["kernweld-mpi"])
    assert "kernweld" in needs
    assert [name for name in needs if "mpi" in name]
    assert "libkernweld_mpi.so.0" in run("dpkg-deb", "--contents", debs["kernweld-mpi"])


@pytest.fixture(scope="module")
def unzipped(tmp_path_factory):
    if not (BUILD / "windows/bin/kernweld.exe").exists():
        pytest.skip("`make windows` has not run")
    folder = tmp_path_factory.mktemp("zip")
    run("cpack", "--config", BUILD / "windows/CPackConfig.cmake", "-B", folder, folder=folder)
    (archive,) = folder.glob("kernweld-*-win64.zip")
    with zipfile.ZipFile(archive) as files:
        files.extractall(folder)
    return archive.with_suffix("")


def test_the_zip_has_the_bindings_and_the_licences(unzipped):
    names = {path.name for path in unzipped.rglob("*")}
    assert {"WarriorDML.dll", "WarriorDML.mqh", "kernweld.pas", "LICENSE"} <= names
    for name in "zlib", "cJSON", "libpng", "mingw-w64":
        assert "Copyright" in (unzipped / f"share/doc/kernweld/licenses/{name}.txt").read_text()


def test_a_program_builds_against_the_zip_and_runs(unzipped, tmp_path):
    need("wine")
    source, program = ROOT / "tests/packages/consumer/search.c", unzipped / "bin/search.exe"
    flags = [f"-I{unzipped}/include", f"-L{unzipped}/lib", "-lkernweld_io", "-lkernweld"]
    run("x86_64-w64-mingw32-gcc-win32", source, *flags, "-o", program)
    (tmp_path / "points.csv").write_text("0\n9\n7\n")
    wine = ROOT / "scripts/wine.sh"
    # Not to a pipe, which Wine's own processes would hold open for seconds.
    script = f"{{ {wine} {program} points.csv; {wine} {unzipped}/bin/kernweld.exe --version; }}"
    run("sh", "-c", f"{script} >printed 2>&1", folder=tmp_path)
    assert (tmp_path / "printed").read_text().startswith("2 2 1\nkernweld ")
