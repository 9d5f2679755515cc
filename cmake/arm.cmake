# Cross-compiles for 64-bit Arm Linux, with what `scripts/setup arm` installs.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)

cmake_path(SET CMAKE_SYSROOT NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../build/sysroot/arm)
include(${CMAKE_CURRENT_LIST_DIR}/search_sysroot.cmake)
weft_search_only(${CMAKE_SYSROOT} lib/aarch64-linux-gnu)

# The first Armv8 processors, so that a test fails on any instruction that some board lacks.
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -cpu cortex-a53 -L ${CMAKE_SYSROOT})
