#!/usr/bin/env bash
# Builds for WebAssembly, runs the tests under Node, and tries the example page in Chromium.
set -euo pipefail
cd "$(dirname "$0")/../.."

tests/packages/cross.sh wasm
# Debian's Python is the one that has Selenium.
/usr/bin/python3 -B tests/packages/browser_test.py
