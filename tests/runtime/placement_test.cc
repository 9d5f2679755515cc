#include <weft/compile.h>
#include <weft/device.h>
#include <weft/error.h>
#include <weft/grad.h>
#include <weft/ops.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>

#include "support/checks.h"

namespace weft::test {
namespace {

using X = const Tensor&;

TEST(Placement, BothDevicesAreListedWithTheirFeatures) {
  const std::vector<DeviceInfo> listed = devices();
  for (const char* name : {"cpu", "reference"}) {
    const auto found = std::ranges::find(listed, name, &DeviceInfo::name);
    ASSERT_NE(found, listed.end()) << name;
    EXPECT_FALSE(found->features.empty()) << name;
  }
}

TEST(Placement, AnUnplacedTensorIsOnTheDefaultDevice) {
  const ScopedDevice scope(reference_device());
  EXPECT_EQ((floats({1}) + 1).device(), "reference");
}

TEST(Placement, WhatIsMadeFromAPlacedTensorFollowsIt) {
  const ScopedDevice scope({"cpu"});
  const Tensor y = floats({10}) + floats({1}).to("reference") * 2;
  EXPECT_EQ(y.device(), "reference");
  EXPECT_TRUE(holds(y, {12}));
  EXPECT_EQ(y.device(), "reference") << "after it was computed";
}

TEST(Placement, AValueMovesBackAndForth) {
  const Tensor there = transpose(counting({2, 2}).to("cpu") + 1).to("reference");
  const Tensor back = (there * 10).to("cpu") + 1;
  synchronize();
  EXPECT_EQ(back.device(), "cpu");
  EXPECT_TRUE(holds(back, {2, 2}, {11, 31, 21, 41}));
}

TEST(Placement, ACopyWaitsOnlyForItsOwnInput) {
  const Tensor source = floats({1}).to("cpu") + 1;
  const Tensor failing = take(source, tensor({23}));
  EXPECT_TRUE(holds(source.to("reference"), {2}));
  EXPECT_TRUE(fails([&] { eval(failing.to("reference")); }, {"23"}));
}

TEST(Placement, GradientsCrossDevices) {
  const auto cube = [](X x) { return sum((square(x).to("reference") * 1).to("cpu") * x); };
  EXPECT_TRUE(holds(grad(cube)(floats({2}).to("cpu")), {12}));
}

TEST(Placement, ACompiledFunctionRunsWhereItsArgumentsAre) {
  const auto twice = compile([](X x) { return x * 2; });
  for (const char* device : {"cpu", "reference"}) {
    const Tensor y = twice(floats({1}).to(device));
    EXPECT_EQ(y.device(), device);
    EXPECT_TRUE(holds(y, {2}));
  }
}

TEST(PlacementErrors, NothingMovesSilently) {
  const Tensor x = floats({1});
  EXPECT_TRUE(fails([&] { x.to("cpu") + x.to("reference"); }, {"add:", "cpu", "reference"}));
  EXPECT_TRUE(fails([&] { x.to("abacus"); }, {"to:", "abacus"}));
}

/// For a new process, since the environment is read once.
[[noreturn]] void print_default_device(const char* setting) {
  setenv("WEFT_DEVICE", setting, 1);
  try {
    std::cerr << "chose " << default_device();
  } catch (const Error& error) {
    std::cerr << "failed: " << error.what();
  }
  std::_Exit(0);
}

TEST(PlacementDeathTest, TheEnvironmentChoosesTheDefaultDevice) {
  WEFT_NEEDS(kExec);
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(print_default_device(""), testing::ExitedWithCode(0), "chose cpu");
  EXPECT_EXIT(print_default_device("reference"), testing::ExitedWithCode(0), "chose reference");
  EXPECT_EXIT(print_default_device("abacus"), testing::ExitedWithCode(0), "failed: .*abacus");
}

}  // namespace
}  // namespace weft::test
