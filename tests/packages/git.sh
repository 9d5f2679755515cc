#!/usr/bin/env bash
# Builds the last commit through FetchContent, in a project that names no build type.
#
#   tests/packages/git.sh [static] [shared]     by default both
# shellcheck source=tests/packages/checks.sh
source "$(dirname "$0")/checks.sh"
"$root/scripts/setup" packages

check_is_optimized() {
  ninja -C "$1" -t commands weft | grep -F backends/cpu/gemm_tiles.cc | grep -F -- ' -c ' |
    grep -F -- ' -O3 ' >/dev/null || fail "the kernels are not optimized"
}

fetch_and_check() {
  build user "$1" -DWEFT_GIT_URL="file://$root" -DWEFT_GIT_TAG="$(git -C "$root" rev-parse HEAD)" \
    "${@:2}"
  check_nothing_leaks "$1" "$PWD/$1/_deps/weft-src/include"
  check_is_optimized "$1"
  check_programs "$1"
  check_vulkan "$1/c/run_model"
}

(($#)) || set -- static shared
for kind; do
  case $kind in
    static)
      fetch_and_check static
      check_static_plugins static
      ;;
    shared)
      # The same build then serves to test the packages of the shared library.
      fetch_and_check shared -DBUILD_SHARED_LIBS=ON -DWEFT_{INSTALL,BUILD_COMMAND,PACKAGES}=ON
      "$root/tests/packages/installed.sh" shared
      ;;
    *) fail "usage: tests/packages/git.sh [static] [shared]" ;;
  esac
done
