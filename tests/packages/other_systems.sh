#!/usr/bin/env bash
# Compiles the code for Windows and macOS, and runs none of it.
# shellcheck source=tests/packages/checks.sh
source "$(dirname "$0")/checks.sh"
"$root/scripts/setup" packages

options=(-std=c++20 -Wall -Wextra -Wpedantic -Wshadow -Werror -I"$root/include" -I"$root/src")
os=$root/src/core/os.cc

# Linking shows that Windows has every function that is called.
x86_64-w64-mingw32-g++-posix "${options[@]}" -shared -o os.dll "$os"

# Paths are wide on Windows, which all code that handles them must allow for.
mkdir headers
ln -s /usr/include/{fmt,nlohmann,protozero,stb/*,zlib.h,zconf.h} headers
grep -rlF '#include <filesystem>' "$root"/{src,cli} |
  xargs -P "$(nproc)" -n 1 x86_64-w64-mingw32-g++-posix "${options[@]}" -isystem headers -fsyntax-only

# Zig carries the headers of macOS.
for processor in aarch64 x86_64; do
  ZIG_GLOBAL_CACHE_DIR=$PWD/zig "$root/build/zig/bin/python" -m ziglang c++ \
    -target $processor-macos "${options[@]}" -c -o os.o "$os"
done
