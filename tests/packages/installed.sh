#!/usr/bin/env bash
# Packs a finished build, static or shared, and uses the tarball and the .deb as a user would.
#
#   tests/packages/installed.sh BUILD [GENERATORS]     by default "TGZ;DEB"
build_folder=$(realpath "${1:?usage: tests/packages/installed.sh BUILD [GENERATORS]}")
generators=${2:-TGZ;DEB}
# shellcheck source=tests/packages/checks.sh
source "$(dirname "$0")/checks.sh"

is_shared() { [[ -e $libraries/libweft.so ]]; }
has_vulkan() { [[ -e $libraries/libweft_glslang.so ]]; }

# Sets `prefix` and `libraries`, and points pkg-config at them.
use_prefix() {
  prefix=$1
  PKG_CONFIG_PATH=$(dirname "$(find "$prefix" -name weft.pc)")
  libraries=$(dirname "$PKG_CONFIG_PATH")
  export PKG_CONFIG_PATH
}

check_names_no_build_folder() {
  if grep -rF -e "$root" -e "$build_folder" "$libraries"/{cmake,pkgconfig}; then
    fail "the package refers to where it was built"
  fi
}

check_companion() {
  local -a flags
  local program=use_$1
  [[ -e $PKG_CONFIG_PATH/weft-$1.pc ]] || return 0
  "found/$program" || fail "the program that links weft::$1 did not run"
  read -ra flags < <(pkg-config --libs "weft-$1")
  "${CXX:-c++}" -o "$program" "found/CMakeFiles/$program.dir/$program.cc.o" "${flags[@]}" \
    "-Wl,-rpath,$libraries"
  "./$program" || fail "the program that pkg-config linked with weft-$1 did not run"
}

check_command() {
  quietly "$prefix/bin/weft" verify /usr/share/libonnx-testdata/data/pytorch-converted/test_Conv2d
}

check_find_package() {
  build user found -DCMAKE_PREFIX_PATH="$prefix"
  check_nothing_leaks found "$prefix/include"
  check_programs found
  build user/c found_by_c -DCMAKE_PREFIX_PATH="$prefix"
  found_by_c/run_model xor.onnx
}

check_library() {
  if is_shared; then
    check_exports "$libraries/libweft.so"
    check_shared_plugins found "$libraries/libweft.so"
  else
    check_simd_targets "$libraries/libweft.a"
    check_static_plugins found
  fi
}

check_finds_the_module() {
  check_vulkan found/c/run_model
  check_vulkan ./run_model
  check_vulkan quietly "$prefix/bin/weft" bench --seconds 0
  # It was this copy that they found.
  rm "$libraries/libweft_glslang.so"
  local output
  output=$( (check_vulkan found/c/run_model) 2>&1) && fail "it found another copy of the module"
  [[ $output == *libweft_glslang.so* ]] || fail "a missing module is reported as: $output"
}

check_pkg_config() {
  local -a flags libs
  read -ra flags < <(pkg-config --cflags weft)
  read -ra libs < <(pkg-config --libs weft)
  [[ ${#flags[@]} == 1 && ${flags[0]#-I} -ef $prefix/include ]] || fail "its flags are ${flags[*]}"
  if is_shared; then libs+=("-Wl,-rpath,$libraries"); fi
  [[ -e train.o ]] || "${CXX:-c++}" -std=c++20 -O1 -c user/train.cc "${flags[@]}"
  "${CXX:-c++}" -s -o train train.o "${libs[@]}"
  ./train || fail "the program that pkg-config linked did not learn"
  cc -std=c99 -o run_model user/c/run_model.c "${flags[@]}" "${libs[@]}"
  ./run_model xor.onnx
}

# The libraries that it needs beside the C and C++ ones count too, as far as it names them itself.
check_size() {
  local program with_libraries
  program=$(stat --format %s train)
  with_libraries=$(ldd train | awk '/lib(weft|fmt|hwy|stb|z|zip)\.so/ { print $3 }' |
    xargs du --bytes --dereference --total train | awk 'END { print $1 }')
  echo "a stripped program has $program bytes, and $with_libraries with its libraries"
  ((with_libraries <= 8000000)) || fail "that is over 8 MB"
}

check_debian_dependencies() {
  local depends package needed=(libc6 libstdc++6 libstb0 libzip zlib1g)
  depends=$(dpkg-deb --field "$1" Depends)
  is_shared || needed+=(lib{fmt,hwy,stb,zip}-dev zlib1g-dev pkg-config)
  for package in "${needed[@]}"; do
    [[ $depends == *"$package"* ]] || fail "$package is not among $depends"
  done
  quietly apt-get install --simulate "$1"
}

quietly cpack --config "$build_folder/CPackConfig.cmake" -G "$generators" -B packages

mkdir tarball
tar --extract --file packages/weft-*.tar.gz --directory tarball --strip-components 1
use_prefix "$PWD/tarball"
check_names_no_build_folder
check_command
check_find_package
check_library
check_pkg_config
check_companion models
check_companion dist
is_shared || check_size
if has_vulkan; then check_finds_the_module; fi

if [[ $generators == *DEB* ]]; then
  dpkg-deb --extract packages/weft_*.deb deb
  use_prefix "$PWD/deb/usr"
  check_debian_dependencies "$PWD"/packages/weft_*.deb
  check_command
  check_pkg_config
fi
