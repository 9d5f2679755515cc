# Cross-compiles for WebAssembly with SIMD, on one thread, with what `scripts/setup wasm` installs.
cmake_path(SET weft_build NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../build)
set(CMAKE_CROSSCOMPILING_EMULATOR ${weft_build}/emscripten/bin/node)
file(GLOB weft_emscripten ${weft_build}/emscripten/lib/emscripten-*)
include(${weft_emscripten}/cmake/Modules/Platform/Emscripten.cmake OPTIONAL)

include(${CMAKE_CURRENT_LIST_DIR}/search_sysroot.cmake)
weft_search_only(${weft_build}/sysroot/wasm lib)
list(APPEND CMAKE_SYSTEM_PREFIX_PATH /usr)

# Emscripten catches no exception unless it is asked to, and weft reports every error with one.
set(CMAKE_CXX_FLAGS_INIT "-msimd128 -fwasm-exceptions")
# The defaults are a heap of 16 MB and a stack of 64 KB. conda-forge's newest Binaryen is a little
# older than this Emscripten expects.
set(CMAKE_EXE_LINKER_FLAGS_INIT
  "-sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=4GB -sSTACK_SIZE=8MB -Wno-version-check")
