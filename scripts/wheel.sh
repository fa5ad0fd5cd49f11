#!/usr/bin/env bash
# wheel.sh LIBRARY FOLDER: makes a wheel around a libkernweld.so that is already built.
#
# auditwheel gives it the oldest manylinux tag that the library's symbols allow. It has no
# libkernweld_mpi, which would tie it to one MPI.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
PATH=$checkout/build/venv/bin:$PATH
untagged=$(mktemp -d)
trap 'rm -rf "$untagged"' EXIT

# The check of dependencies would ask for Ninja, though make serves.
python -m build --quiet --wheel --no-isolation --skip-dependency-check --outdir "$untagged" \
    -C cmake.define.KW_WHEEL_OF="$(realpath "$1")" "$checkout"
auditwheel repair --strip --wheel-dir "$2" "$untagged"/*.whl
