#!/usr/bin/env bash
# lint.sh [FILE...]: checks those files, or all of them. `make lint` prepares build/ for it.
set -uo pipefail
cd "$(dirname "$0")/.." || exit
tools=build/venv/bin
listed=$(git ls-files --cached --others --exclude-standard --error-unmatch -- "${@:-.}") || exit
status=0

# The files to check whose names end in one of the given extensions.
files() {
    while read -r file; do
        if [[ -f $file && $file =~ \.($1)$ ]]; then echo "$file"; fi
    done <<<"$listed"
}

# Of the files on standard input, those that this build or the Windows one compiles.
compiled() {
    while read -r file; do
        ! grep -qF "/$file\"" build/tidy/compile_commands.json || echo "$file"
    done
}

# Verdicts vary between LLVM's releases, and the tree is kept to those of 14.
llvm() { command -v "$1-14" || echo "$1"; }

echo "clang-format"
files 'c|h|cu|cuh|cpp' | xargs -r "$(llvm clang-format)" --dry-run --Werror || status=1

echo "ruff"
files py | xargs -r $tools/ruff check --quiet || status=1
files py | xargs -r $tools/ruff format --quiet --diff || status=1

if [[ -n $(files py) ]]; then
    echo "mypy"
    $tools/mypy --no-error-summary || status=1
fi

echo "clang-tidy"
# One command a file: given two, clang-tidy 14 loses track of va_start in the second pass.
# GCC's own options are dropped.
mkdir -p build/tidy && $tools/python -c '
import json, os, re, sys
text = "".join(open(name).read() for name in sys.argv[1:] if os.path.exists(name))
text = re.sub(r" -fno-tree-forwprop| -Wa,\S+", "", re.sub(r"\]\s*\[", ",", text))
text = text.replace("-gcc-win32", "-gcc --target=x86_64-w64-mingw32")
json.dump([*{entry["file"]: entry for entry in reversed(json.loads(text))}.values()], sys.stdout)
' build/{,windows/}compile_commands.json >build/tidy/compile_commands.json || status=1
# The analyzer gets a tenth of its usual steps for a function, with which it would take half an hour.
files 'c|cpp' | compiled |
    xargs -r -n 1 -P "${JOBS:-2}" "$(llvm clang-tidy)" -p build/tidy --quiet \
        --extra-arg=-Wno-unknown-warning-option --extra-arg=-Wno-ignored-optimization-argument \
        --extra-arg={-UNDEBUG,-Xclang,-analyzer-config,-Xclang,max-nodes=20000} 2>&1 |
    sed '/^[0-9].* generated\.$/d' || status=1

exit $status
