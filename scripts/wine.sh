#!/usr/bin/env bash
# wine.sh PROGRAM [ARGUMENT...]: runs a Windows program, quietly, in a Wine prefix under build/.
set -euo pipefail
build=$(cd "$(dirname "$0")/.." && pwd)/build
export WINEPREFIX=$build/wine LC_ALL=C.UTF-8
export WINEDEBUG=${WINEDEBUG:--all,err+virtual,err+module} # only why a program cannot start
# Keeps Wine from offering to download .NET and a browser, and from adding menus to the desktop.
export WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe='

mkdir -p "$WINEPREFIX"
# shellcheck disable=SC2016 # the inner shell expands it
flock -o "$WINEPREFIX" sh -c '[ -e "$WINEPREFIX/ready" ] ||
    { DISPLAY= wine wineboot --init && wineserver --wait && touch "$WINEPREFIX/ready"; }' &>/dev/null
exec wine "$@"
