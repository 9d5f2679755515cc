#!/usr/bin/env bash
# Builds for WebAssembly, runs the tests under Node, and tries the example page in Chromium.
set -euo pipefail
cd "$(dirname "$0")/../.."

scripts/setup wasm
scripts/test wasm -DCMAKE_COMPILE_WARNING_AS_ERROR=ON
# Debian's Python is the one that has Selenium.
/usr/bin/python3 -B tests/packages/browser_test.py
