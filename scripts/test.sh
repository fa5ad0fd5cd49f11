#!/usr/bin/env bash
# test.sh BUILD [PYTEST ARGUMENTS]: runs CTest and pytest on a build folder, and ends on the totals.
set -uo pipefail
build=$(cd "$1" && pwd) || exit
cd "$(dirname "$0")/.." || exit
python=build/venv/bin/python
reports=$build/reports
rm -rf "$reports" && mkdir "$reports"

export KERNWELD_COMMAND=$build/bin/kernweld KERNWELD_LIBRARY=$build/lib/libkernweld.so
# Without the data, the tests that read it are skipped.
fashion=$(scripts/fashion.sh) && export KERNWELD_FASHION=$fashion
# Without a vkd3d that compiles HLSL, the tests on d3d12 are skipped too.
scripts/vkd3d.sh >/dev/null
# A locale with a decimal comma, made here so that the system's own stay as they are.
mkdir -p "$build/locales" && localedef -i de_DE -f UTF-8 "$build/locales/de_DE.UTF-8"

# The tally reads cmocka's cases from each program's output, so none of it may be cut.
whole=$((1 << 28))
LOCPATH=$build/locales CMOCKA_MESSAGE_OUTPUT=STDOUT \
    ctest --test-dir "$build" -j "${JOBS:-2}" --timeout 900 \
    --output-on-failure --output-junit "$reports/ctest.xml" \
    --test-output-size-passed $whole --test-output-size-failed $whole

# A status above 1 means that pytest itself broke down: its report, if any, is not the whole story.
$python -m pytest -q --junit-xml "$reports/pytest.xml" "${@:2}"
[[ $? -le 1 ]] || rm -f "$reports/pytest.xml"

$python scripts/tally.py "$reports"/{ctest,pytest}.xml
