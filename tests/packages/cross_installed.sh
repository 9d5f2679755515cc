#!/usr/bin/env bash
# Installs a cross-built library outside the checkout. A user's program then trains a network with
# it, and runs that as an ONNX model.
#
#   tests/packages/cross_installed.sh arm|wasm
preset=${1:?usage: tests/packages/cross_installed.sh arm|wasm}
# shellcheck source=tests/packages/checks.sh
source "$(dirname "$0")/checks.sh"

quietly cmake --install "$root/build/$preset" --prefix prefix
quietly cmake -G Ninja -S user -B found --toolchain "$root/cmake/$preset.cmake" \
  -Dweft_DIR="$PWD/prefix/lib/cmake/weft"
quietly cmake --build found --target run_train
