#!/usr/bin/env bash
# Prints the folder that holds Fashion-MNIST: $KERNWELD_FASHION, Debian's package, or a download.
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ -n ${KERNWELD_FASHION:-} ]]; then
    echo "$KERNWELD_FASHION"
    exit
fi
folder=$PWD/build/fashion-mnist
if [[ ! -d $folder ]] && scripts/need.sh fashion; then
    echo /usr/share/datasets/fashion-mnist
    exit
fi

sha256() { if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi; }

# fetch FILE SUM: the sum is of the unpacked bytes, which every distribution of the data shares.
fetch() {
    local url=http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/$1 file=$folder/$1
    [[ ! -f $file ]] || return 0
    echo "Downloading $url" >&2
    curl --fail --silent --show-error --location --create-dirs --output "$file.part" "$url"
    if [[ $(gzip -dc <"$file.part" | sha256) != "$2 "* ]]; then
        rm "$file.part"
        echo "$url does not have the expected checksum" >&2
        exit 1
    fi
    mv "$file.part" "$file"
}

scripts/need.sh download
fetch train-images-idx3-ubyte.gz c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888
fetch train-labels-idx1-ubyte.gz bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9
fetch t10k-images-idx3-ubyte.gz 5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b
fetch t10k-labels-idx1-ubyte.gz 0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34
echo "$folder"
