#!/usr/bin/env bash
# windows-libraries.sh: makes static cJSON and libpng for Windows, and prints their prefix.
#
# Debian packages zlib for mingw-w64, but these two only as source. apt checks that source against
# Debian's signatures, and applies Debian's patches. Nothing is installed. The prefix's
# licenses/ has the terms of all that a Windows build takes in.
set -euo pipefail
cd "$(dirname "$0")/.."
prefix=$PWD/build/windows-libraries
target=x86_64-w64-mingw32

# archive NAME SOURCE...
archive() {
    $target-gcc-win32 -O1 -DCJSON_HIDE_SYMBOLS -D__USE_MINGW_ANSI_STDIO -I"$prefix/include" -c "${@:2}"
    $target-ar rcs "$prefix/lib/lib$1.a" ./*.o
}

if [[ ! -f $prefix/licenses/libpng.txt ]]; then
    echo "Compiling Debian's cJSON and libpng for Windows into build/windows-libraries" >&2
    rm -rf "$prefix" && mkdir -p "$prefix"/{include/cjson,lib,licenses,apt/lists/partial}
    cd "$prefix/apt"
    keys=signed-by=/usr/share/keyrings/debian-archive-keyring.gpg
    apt-get indextargets --format "deb-src [$keys] \$(REPO_URI) \$(RELEASE) main" \
        'Origin: Debian' 'Label: Debian' | sort -u >debian.list
    if [[ ! -s debian.list ]]; then
        echo "windows-libraries.sh: apt lists no Debian mirror. Run apt-get update, on Debian." >&2
        exit 1
    fi
    apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/debian.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o APT::Sandbox::User="$(id -un)")
    "${apt[@]}" update >&2
    "${apt[@]}" source cjson libpng1.6 >/dev/null

    (cd cjson-*/ && cp cJSON.h "$prefix/include/cjson" && archive cjson cJSON.c)
    (cd libpng1.6-*/ && cp png.h pngconf.h "$prefix/include" && rm pngtest.c &&
        cp scripts/pnglibconf.h.prebuilt "$prefix/include/pnglibconf.h" && archive png png*.c)
    cp /usr/share/doc/libz-mingw-w64-dev/copyright "$prefix/licenses/zlib.txt"
    cp /usr/share/doc/mingw-w64-common/copyright "$prefix/licenses/mingw-w64.txt"
    cp cjson-*/LICENSE "$prefix/licenses/cJSON.txt"
    cp libpng1.6-*/LICENSE "$prefix/licenses/libpng.txt"
    rm -rf "$prefix/apt"
fi
echo "$prefix"
