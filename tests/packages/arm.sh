#!/usr/bin/env bash
# Cross-compiles for 64-bit Arm and runs the tests under qemu.
set -euo pipefail
cd "$(dirname "$0")/../.."

tests/packages/cross.sh arm
