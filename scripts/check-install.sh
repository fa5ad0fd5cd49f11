#!/usr/bin/env bash
# Checks that `pip install .` gives a package that searches, far from the checkout and its build.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset KERNWELD_LIBRARY PYTHONPATH

python3 -m venv venv
# The CUDA kernels are slow to compile, and are inside the library rather than files of the package.
CMAKE_ARGS=-DKW_CUDA=OFF venv/bin/pip install --quiet --disable-pip-version-check "$checkout"
venv/bin/python - <<'PYTHON'
from importlib import metadata, resources

import kernweld as kw

distances, indices = kw.knn([[65539], [65538], [65537]], [[65536]], 3)
assert (distances.tolist(), indices.tolist()) == ([[1, 2, 3]], [[2, 1, 0]])
assert kw.__version__ == metadata.version("kernweld")
assert resources.files(kw).joinpath("py.typed").is_file()
print(f"kernweld {kw.__version__} installs and searches")
PYTHON
