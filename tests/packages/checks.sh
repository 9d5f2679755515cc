# shellcheck shell=bash
# What the tests of the C++ packages share. It moves into a scratch folder outside the checkout.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
scratch=$(cd "$(mktemp -d)" && pwd -P)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cp -r "$root/tests/packages/user" .
unset LD_LIBRARY_PATH WEFT_DEVICE CMAKE_BUILD_TYPE CFLAGS CXXFLAGS

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# Shows a command's output only if it fails.
quietly() {
  "$@" >"$scratch/log" 2>&1 || fail "$*"$'\n'"$(tail -n 60 "$scratch/log")"
}

# build SOURCE FOLDER [OPTIONS...]
build() {
  quietly cmake -G Ninja -S "$1" -B "$2" "${@:3}"
  quietly cmake --build "$2" --parallel "$(nproc)"
}

# check_nothing_leaks BUILD INCLUDE: weft gives its user only C++20 and that folder of headers.
check_nothing_leaks() {
  local options
  options=$(ninja -C "$1" -t commands -s CMakeFiles/train.dir/train.cc.o |
    sed -E 's/^(\/[^ ]+ +)+/ /; s/ -MD -MT .*//; s/ -std=gnu\+\+2[0a]//; s/ -I| -isystem / /g' | xargs)
  [[ $options == "$2" ]] || fail "the user's code is compiled with $options"
}

# This leaves the trained model in xor.onnx.
check_programs() {
  rm -f xor.onnx
  "$1/train" || fail "$1/train did not learn"
  "$1/c/run_model" xor.onnx
}

check_vulkan() {
  WEFT_DEVICE=vulkan WEFT_CACHE_DIR='' "$@" xor.onnx || fail "$1 does not run on Vulkan"
}

check_static_plugins() {
  cp "$1/libplugin.so" first.so
  cp "$1/libplugin.so" second.so
  "$1/host" global "$PWD/first.so" "$PWD/second.so"
}

# check_shared_plugins BUILD LIBRARY: the second has a renamed copy, as Python's wheels do.
check_shared_plugins() {
  local soname
  soname=$(patchelf --print-soname "$2")
  cp "$1/libplugin.so" first.so
  patchelf --set-soname libweft-copy.so --output libweft-copy.so "$2"
  patchelf --replace-needed "$soname" "$PWD/libweft-copy.so" --output second.so first.so
  "$1/host" local "$PWD/first.so" "$PWD/second.so"
}

# Each exported name must be weft's, with parts that are words in the public headers.
check_exports() {
  local symbols names strays
  if nm --dynamic --defined-only "$1" | grep ' u '; then fail "$1 has unique symbols"; fi
  symbols=$(nm --dynamic --defined-only --just-symbols --without-symbol-versions "$1")
  names=$(c++filt --no-params <<<"$symbols" | sed -E '/^(_Z|WEFT_)/d; s/^.* for //; s/[[<].*//')
  grep -qx weft::load_onnx <<<"$names" || fail "$1 does not export the API"
  c++filt <<<"$symbols" | grep -F 'weft::operator*(weft::Dim' >/dev/null || fail "$1 hides a friend"
  strays=$(
    grep -Ev '^(weft_|WEFT_|_Z(T[ISV])?NK?R?4weft)' <<<"$symbols" || true
    grep -E '^weft::(ir|onnx|io|os|plan|runtime)::' <<<"$names" || true
    comm -23 <(words <<<"$names") <(find "$root/include" -type f -exec sed 's|//.*||' {} + | words)
  )
  [[ -z $strays ]] || fail "$1 exports more than the API:"$'\n'"$strays"
}

words() { grep -oE '\w+' | sort -u; }

# Kernels are compiled for AVX-512, AVX2 and one baseline. Highway puts each in a namespace.
check_simd_targets() {
  [[ $(uname -m) == x86_64 ]] || return 0
  local targets
  targets=$(nm --demangle "$1" 2>/dev/null | grep -oP 'weft::cpu::N_\K\w+' | sort -u | xargs)
  [[ $targets =~ ^AVX2\ AVX3\ (SCALAR|EMU128|SSE2)$ ]] || fail "$1 has kernels for $targets"
}
