#!/bin/sh
# fuzz.sh BUILD SECONDS TARGET...: runs each libFuzzer target in turn, and fails at the first find.
# A target's corpus and finds are kept in BUILD/corpus/TARGET and BUILD/finds.
set -eu
build=$1 seconds=$2
shift 2
mkdir -p "$build/finds"
for target; do
    python3 tests/fuzz/seeds.py "$target" "$build/corpus/$target"
    words=tests/fuzz/$target.dict
    [ -f "$words" ] || words=
    "$build/bin/fuzz_$target" "$build/corpus/$target" ${words:+-dict="$words"} \
        -artifact_prefix="$build/finds/$target-" -max_total_time="$seconds" -timeout=60 \
        -malloc_limit_mb=512 -print_final_stats=1
done
