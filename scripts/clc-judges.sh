#!/usr/bin/env bash
# clc-judges.sh piglit|validator: unpacks one of the OpenCL C compiler's outside judges into build/,
# and prints its folder. Nothing is installed.
set -euo pipefail
cd "$(dirname "$0")/.."
folder=$PWD/build/clc-$1 python=$PWD/build/venv/bin/python

# The OpenCL programs of Debian's package.
unpack_piglit() {
    apt-get -qq -o APT::Sandbox::User="$(id -un)" download piglit
    dpkg-deb --fsys-tarfile piglit_*.deb | tar -x --wildcards '*/tests/cl/program/execute/*'
    mv usr/lib/*/piglit/tests/cl/program/execute "$folder"
}

# Microsoft ships its DXIL validator, in dxcompiler.dll, with this wheel.
unpack_validator() {
    "$python" -m pip download --quiet --disable-pip-version-check --no-deps --only-binary=:all: \
        --platform win_amd64 --python-version 3.11 onnxruntime-webgpu==1.27.0
    "$python" -m zipfile --extract ./*.whl wheel
    mkdir kept && mv wheel/onnxruntime/capi/{dxcompiler,dxil}.dll kept && mv kept "$folder"
}

if [[ ! -d $folder ]]; then
    echo "Unpacking $1 into build/clc-$1" >&2
    mkdir -p "$folder.part" && cd "$folder.part"
    trap 'rm -rf "$folder.part"' EXIT
    "unpack_$1" >&2
fi
echo "$folder"
