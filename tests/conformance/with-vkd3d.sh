#!/bin/sh
# Runs a program on the vkd3d that scripts/vkd3d.sh has unpacked, or else on the system's.
run=$(dirname "$0")/../../build/vkd3d/run
export VKD3D_DEBUG=none XDG_RUNTIME_DIR="${XDG_RUNTIME_DIR:-/}"
[ -x "$run" ] && exec "$run" "$@"
exec "$@"
