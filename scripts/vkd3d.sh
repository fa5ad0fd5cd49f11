#!/usr/bin/env bash
# vkd3d.sh: unpacks Debian unstable's vkd3d into build/vkd3d, and prints that folder.
#
# Debian 12's vkd3d 1.2 compiles no HLSL and runs no DXIL. The newer one needs a newer C library, so
# nothing is installed. In the folder, `run PROGRAM ...` runs a program on that library and that
# vkd3d, and `vkd3d-compiler` is the compiler.
set -euo pipefail
cd "$(dirname "$0")/.."
folder=$PWD/build/vkd3d

if [[ ! -x $folder/run ]]; then
    # shellcheck disable=SC2016 # apt expands these
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
    if [[ -z $mirror ]]; then
        echo "vkd3d.sh: apt lists no Debian mirror. Run apt-get update, on Debian." >&2
        exit 1
    fi
    echo "Unpacking Debian unstable's vkd3d into build/vkd3d" >&2
    rm -rf "$folder" && mkdir -p "$folder/apt/lists/partial" && cd "$folder/apt"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror sid main" >sid.list
    apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/sid.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o Acquire::Languages=none
        -o APT::Sandbox::User="$(id -un)")
    "${apt[@]}" update >&2
    "${apt[@]}" download {libc6,libvkd3d1,libvkd3d-shader1,libvkd3d-utils1,vkd3d-compiler}/sid >&2
    for package in *.deb; do dpkg-deb -x "$package" ../root; done
    cd .. && rm -rf apt

    cat >vkd3d-compiler <<'END'
#!/bin/sh
here=$(dirname "$0")
exec "$here/run" "$here/root/usr/bin/vkd3d-compiler" "$@"
END
    cat >run.new <<'END'
#!/bin/sh
libraries=$(echo "$(dirname "$0")"/root/usr/lib/*-linux-gnu)
exec "$libraries"/ld-linux*.so.? --library-path "$libraries" "$@"
END
    chmod +x vkd3d-compiler run.new && mv run.new run
    ./vkd3d-compiler --version >&2
fi
echo "$folder"
