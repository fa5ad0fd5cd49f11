#!/usr/bin/env bash
# emulate.sh arm: builds the core for 64-bit Arm in build/arm, and runs some of its tests under qemu.
# emulate.sh x86: runs some of build/'s tests under qemu, as processors without AVX2 or FMA.
set -euo pipefail
cd "$(dirname "$0")/.."
export CMOCKA_MESSAGE_OUTPUT=STDOUT

# run PROCESSOR DEVICE PROGRAM...: there, "cpu" must be that device, and the programs pass on it.
run() {
    local program output passed
    for program in "${@:3}"; do
        output=$(KERNWELD_TEST_BEST=$2 KERNWELD_DEVICE=$2 "${qemu[@]}" -cpu "$1" "$tests/test_$program" 2>&1) &&
            passed=$(grep -c '\[ *OK \]' <<<"$output") || { echo "$output" && exit 1; }
        echo "$program as $1: $passed passed on $2"
    done
}

# Unpacks Debian's cmocka for Arm into a prefix. Nothing is installed.
fetch_cmocka() (
    mkdir -p "$1/apt/lists/partial" && cd "$1/apt"
    keys=signed-by=/usr/share/keyrings/debian-archive-keyring.gpg
    apt-get indextargets --format "deb [$keys] \$(REPO_URI) \$(RELEASE) main" \
        'Origin: Debian' 'Label: Debian' | sort -u >debian.list
    apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/debian.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o APT::Sandbox::User="$(id -un)"
        -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Acquire::Languages=none
        -o Dir::State::status=/dev/null)
    "${apt[@]}" update && "${apt[@]}" download libcmocka0 libcmocka-dev
    for package in ./*.deb; do dpkg-deb -x "$package" ..; done
    rm -rf "$PWD"
)

arm() {
    scripts/need.sh arm qemu
    local prefix=$PWD/build/arm-libraries tests=build/arm/tests
    [[ -f $prefix/usr/include/cmocka.h ]] || fetch_cmocka "$prefix"
    # Lightly optimised, which saves more time in the compiler than it costs in qemu.
    cmake -S . -B build/arm -DCMAKE_TOOLCHAIN_FILE=cmake/aarch64.cmake -DCMAKE_FIND_ROOT_PATH="$prefix" \
        -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG="-O1 -isystem $prefix/usr/include" \
        -DKW_{TESTS,WERROR}=ON -DKW_{CUDA,MPI,TOOLS}=OFF --log-level=WARNING >/dev/null
    local programs=(devices_cpu_{processor,jit} conformance_{maps,networks,pairwise,products,search})
    cmake --build build/arm -j "${JOBS:-2}" --target "${programs[@]/#/test_}" >/dev/null
    local qemu=(qemu-aarch64 -L /usr/aarch64-linux-gnu)
    KERNWELD_TEST_ROUNDS=${KERNWELD_TEST_ROUNDS:-189} run cortex-a76 cpu:neon "${programs[@]}"
    run cortex-a53 cpu:portable devices_cpu_processor # it has no dot product
}

x86() {
    scripts/need.sh qemu
    local qemu=(qemu-x86_64) tests=build/tests
    run qemu64 cpu:portable devices_cpu_processor conformance_{maps,products} # only SSE2
    run IvyBridge cpu:portable devices_cpu_processor                          # AVX
    run Haswell,-fma cpu:portable devices_cpu_processor
}

case ${1:-} in
arm | x86) "$1" ;;
*) echo "usage: emulate.sh arm|x86" >&2 && exit 2 ;;
esac
