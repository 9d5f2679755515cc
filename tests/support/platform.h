#pragma once

// What some platforms lack. A test that needs one of these starts with WEFT_NEEDS, and is skipped
// there. Nothing else leaves a test out of the Arm and WebAssembly builds.

#include <gtest/gtest.h>

namespace weft::test::platform {

#ifdef __EMSCRIPTEN__
inline constexpr bool kIsWasm = true;
#else
inline constexpr bool kIsWasm = false;
#endif

inline constexpr bool kThreads = !kIsWasm;
/// fork, signals and resource limits.
inline constexpr bool kProcesses = !kIsWasm;
/// Starting this program again, which under an emulator the system cannot do.
inline constexpr bool kExec = !WEFT_CROSS_COMPILED;
inline constexpr bool kRoundingModes = !kIsWasm;
inline constexpr bool kWideAddresses = sizeof(void*) == 8;
inline constexpr bool kNarrowAddresses = !kWideAddresses;

}  // namespace weft::test::platform

#define WEFT_NEEDS(feature) \
  if (!::weft::test::platform::feature) GTEST_SKIP() << "this platform lacks " #feature

// So that such tests compile where GoogleTest has no way to run them.
#ifndef EXPECT_EXIT
#define EXPECT_EXIT(statement, predicate, regex) EXPECT_DEATH_IF_SUPPORTED(statement, regex)
#endif
