"""pip installs the wheel, or builds from a git URL, into a new environment outside the checkout."""

import re
import sys
import tarfile
import zipfile

import pytest
from checkout import BUILD, LIBRARY, ROOT, need, run

SEARCH = """
from importlib import metadata, resources
import sys

import kernweld as kw

assert kw.__file__.startswith(sys.prefix)
assert kw.__version__ == metadata.version("kernweld")
assert resources.files(kw).joinpath("py.typed").is_file()
distances, indices = kw.knn([[65539], [65538], [65537]], [[65536]], 3)
print(distances.tolist(), indices.tolist())
"""


def install_and_search(source, folder, **variables):
    python = folder / "venv/bin/python"
    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    pip = [sys.executable, "-m", "pip", "--python", python]
    run(*pip, "install", "--no-compile", source, folder=folder, **variables)
    assert run(python, "-c", SEARCH, folder=folder, PATH="") == "[[1.0, 2.0, 3.0]] [[2, 1, 0]]\n"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(ROOT / "scripts/wheel.sh", LIBRARY, folder)
    (made,) = folder.iterdir()
    return made


def test_the_wheel_searches_with_no_compiler(wheel, tmp_path):
    install_and_search(wheel, tmp_path, PATH=tmp_path)


def test_the_wheel_is_small_and_its_tag_is_true(wheel):
    assert wheel.stat().st_size < 10_000_000
    tags = [int(minor) for minor in re.findall(r"manylinux_2_(\d+)_", wheel.name)]
    used = re.findall(r"GLIBC_2\.(\d+)", run("objdump", "-T", LIBRARY))
    assert "-py3-none-" in wheel.name
    assert min(tags) >= max(map(int, used))
    with zipfile.ZipFile(wheel) as files:
        assert [name for name in files.namelist() if ".so" in name] == ["kernweld/libkernweld.so"]


def test_the_wheel_holds_the_cuda_kernels(wheel):
    kernels = [*BUILD.glob("src/devices/cuda/*.fatbin"), *BUILD.glob("src/devices/cuda/*.ptx")]
    if not kernels:
        pytest.skip("built without CUDA")
    with zipfile.ZipFile(wheel) as files:
        library = files.read("kernweld/libkernweld.so")
    assert [path.name for path in kernels if path.read_bytes() not in library] == []


@pytest.fixture(scope="module")
def sdist(tmp_path_factory):
    """Unpacked."""
    folder = tmp_path_factory.mktemp("sdist")
    run(sys.executable, "-m", "build", "--sdist", "--no-isolation", "--outdir", folder, ROOT)
    (archive,) = folder.iterdir()
    with tarfile.open(archive) as files:
        files.extractall(folder)
    return folder / archive.name.removesuffix(".tar.gz")


def test_the_sdist_is_the_checkout(sdist):
    need("git")
    held = {str(path.relative_to(sdist)) for path in sdist.rglob("*") if path.is_file()}
    listed = run("git", "ls-files", "--cached", "--others", "--exclude-standard", folder=ROOT)
    assert held == {"PKG-INFO", *(name for name in listed.splitlines() if (ROOT / name).exists())}


def test_a_git_url_builds_and_searches(sdist, tmp_path):
    """The repository is made of the sdist, so that one compilation tries both."""
    need("git")
    git = ["git", f"--git-dir={tmp_path}/kernweld.git", f"--work-tree={sdist}"]
    run(*git, "init")
    run(*git, "add", "--all")
    run(*git, "-c", "user.name=test", "-c", "user.email=", "commit", "--no-gpg-sign", "-m", "All")
    quickly = "-DKW_CUDA=OFF -DCMAKE_C_FLAGS_RELEASE=-DNDEBUG"
    install_and_search(f"git+file://{tmp_path}/kernweld.git", tmp_path, CMAKE_ARGS=quickly)
