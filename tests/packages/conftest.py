import pytest
from checkout import BUILD, run


@pytest.fixture(scope="package")
def prefix(tmp_path_factory):
    """An installed tree, which has since been moved."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")
