#!/usr/bin/env bash
# need.sh GROUP...: installs, through apt, whatever those groups need and this system lacks.
set -euo pipefail

has_program() { command -v "$1"; }
has_header() { echo "#include <$1>" | "${CC:-cc}" -E -x c -; }

missing=()

# want PACKAGE PROBE...: the Debian package is missing unless the probe succeeds.
want() { "${@:2}" >/dev/null 2>&1 || missing+=("$1"); }

for group in "$@"; do
    case $group in
    build)
        want gcc has_program "${CC:-cc}"
        want libc6-dev has_header stdio.h
        want cmake has_program cmake
        want zlib1g-dev has_header zlib.h
        want libcjson-dev has_header cjson/cJSON.h
        want libpng-dev has_header png.h
        ;;
    test)
        want g++ has_program "${CXX:-c++}"
        want fp-compiler has_program fpc
        want libcmocka-dev has_header cmocka.h
        want libvkd3d-dev has_header vkd3d/vkd3d_types.h
        want mesa-vulkan-drivers compgen -G '/usr/share/vulkan/icd.d/lvp_icd*'
        want pocl-opencl-icd test -f /etc/OpenCL/vendors/pocl.icd
        want oclgrind has_program oclgrind
        want locales test -f /usr/share/i18n/locales/de_DE
        ;;
    mingw) want gcc-mingw-w64-x86-64-win32 has_program x86_64-w64-mingw32-gcc-win32 ;;
    windows)
        want cmake has_program cmake
        want dpkg-dev has_program dpkg-source
        want libz-mingw-w64-dev test -f /usr/x86_64-w64-mingw32/lib/libz.a
        ;;
    wine)
        want wine has_program wine
        want wine64 test -x /usr/lib/wine/wine64
        # Without it, one start in thousands fails: the heap lies on a page that Wine needs.
        want wine64-preloader test -x /usr/lib/wine/wine64-preloader
        ;;
    arm)
        want cmake has_program cmake
        want gcc-aarch64-linux-gnu has_program aarch64-linux-gnu-gcc
        want libc6-dev-arm64-cross test -f /usr/aarch64-linux-gnu/include/stdio.h
        ;;
    qemu) want qemu-user has_program qemu-aarch64 ;;
    mono) want mono-mcs has_program mcs ;;
    display) # for Direct3D under Wine
        want xvfb has_program xvfb-run
        want xauth has_program xauth
        want mesa-vulkan-drivers compgen -G '/usr/share/vulkan/icd.d/lvp_icd*'
        ;;
    clc) # what the OpenCL C compiler runs
        want spirv-headers has_header spirv/unified1/spirv.h
        want clang-15 has_program clang-15
        want llvm-15 has_program opt-15
        want llvm-spirv-15 has_program llvm-spirv-15
        want spirv-tools has_program spirv-link
        want libclc-15 test -f /usr/lib/clc/spirv64-mesa3d-.spv
        ;;
    deb)
        want dpkg-dev has_program dpkg-shlibdeps
        want file has_program file
        ;;
    abi) want abigail-tools has_program abidiff ;;
    manual) want groff-base has_program groff ;;
    python) want python3-venv python3 -c 'import ensurepip, venv' ;;
    lint)
        want clang-format has_program clang-format
        want clang-tidy has_program clang-tidy
        ;;
    fuzz)
        want clang has_program clang
        want libclang-rt-dev compgen -G '/usr/lib/llvm-*/lib/clang/*/lib/linux/libclang_rt.fuzzer*'
        ;;
    mpi)
        want libopenmpi-dev has_program mpicc
        want openmpi-bin has_program mpirun
        ;;
    mpich)
        want libmpich-dev has_program mpicc.mpich
        want mpich has_program mpirun.mpich
        want pkgconf has_program pkg-config
        ;;
    bench) want time test -x /usr/bin/time ;;
    fashion) want dataset-fashion-mnist test -d /usr/share/datasets/fashion-mnist ;;
    download) want curl has_program curl ;;
    *)
        echo "need.sh: there is no group '$group'" >&2
        exit 2
        ;;
    esac
done
[[ ${#missing[@]} -gt 0 ]] || exit 0

refuse() {
    echo "Missing, by their Debian names: ${missing[*]}. $1" >&2
    exit 1
}

has_program apt-get >/dev/null ||
    refuse "This system has no apt: install their equivalents, then run make again."
apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
if [[ $EUID -ne 0 ]]; then
    has_program sudo >/dev/null || refuse "There is no sudo: install them as root."
    apt=(sudo "${apt[@]}")
fi

echo "Installing with apt: ${missing[*]}" >&2
# One unreachable source fails the update, though the others may hold all that is needed.
"${apt[@]}" update >&2 || true
"${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
