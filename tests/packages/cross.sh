#!/usr/bin/env bash
# Builds for another platform and runs the tests there, after installing what that takes.
#
#   tests/packages/cross.sh arm|wasm
set -euo pipefail
cd "$(dirname "$0")/../.."

preset=${1:?usage: tests/packages/cross.sh arm|wasm}
scripts/setup "$preset"
cmake --preset "$preset" -DCMAKE_COMPILE_WARNING_AS_ERROR=ON
cmake --build --preset "$preset" --parallel "$(nproc)"
ctest --preset "$preset" --parallel "$(nproc)"
tests/packages/cross_installed.sh "$preset"
