#!/usr/bin/env bash
# Builds the shared library with a current Clang, Highway and fmt, and tests it and its tarball.
# shellcheck source=tests/packages/checks.sh
source "$(dirname "$0")/checks.sh"
"$root/scripts/setup" packages

folder=$root/build/shared-clang
export CXX=$root/build/clang/bin/clang++-22

quietly cmake -G Ninja -S "$root" -B "$folder" -DBUILD_SHARED_LIBS=ON \
  -DCMAKE_COMPILE_WARNING_AS_ERROR=ON -DCMAKE_PREFIX_PATH="$root/build/current" \
  -DCMAKE_INSTALL_RPATH="$root/build/current/lib" -DCMAKE_RUNTIME_OUTPUT_DIRECTORY="$folder/bin" \
  -DWEFT_BUILD_{BENCHMARKS,EXAMPLES}=OFF \
  -DWEFT_TEST_FILES='backends/(parity|accuracy)|cli/|io/file|layering'
quietly cmake --build "$folder" --parallel "$(nproc)" --target weft_tests

check_simd_targets "$folder/src/libweft.so"
"$folder/tests/weft_tests" --gtest_brief=1
# No Debian package owns those libraries, so there can be no .deb.
"$root/tests/packages/installed.sh" "$folder" TGZ
