#pragma once

#include "support/checks.h"

/// Declares a suite whose TEST_Ps run on each GPU that WEFT_TEST_DEVICES names.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a class.
#define WEFT_SUITE_ON_EACH_GPU(Suite)                                             \
  class Suite : public ::weft::test::OnEachDevice {};                             \
  GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Suite);                           \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(weft::test::chosen_gpus()), \
                           testing::PrintToStringParamName())
// NOLINTEND(bugprone-macro-parentheses)
