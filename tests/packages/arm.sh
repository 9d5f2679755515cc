#!/usr/bin/env bash
# Cross-compiles for 64-bit Arm and runs the tests under qemu.
set -euo pipefail
cd "$(dirname "$0")/../.."

tests/packages/cross.sh arm
# Those ran on a processor with no dot products.
qemu-aarch64 -cpu max -L build/sysroot/arm build/arm/tests/weft_tests --gtest_brief=1 \
  --gtest_filter='NarrowProducts.*'
