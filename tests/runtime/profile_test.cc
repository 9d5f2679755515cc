#include <gmock/gmock.h>
#include <weft/compile.h>
#include <weft/grad.h>
#include <weft/ops.h>
#include <weft/profile.h>

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <sstream>
#include <thread>

#include "support/checks.h"

namespace weft::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

void run_two_kernels() { eval(cumsum(matmul(noise({64, 20}), noise({20, 10})), 1)); }

/// How many tasks ran of the kernels whose name starts so.
std::int64_t tasks_of(const Profiler& profiler, const std::string& prefix) {
  std::int64_t tasks = 0;
  for (const Profiler::Kernel& kernel : profiler.kernels()) {
    if (kernel.name.starts_with(prefix)) tasks += kernel.tasks;
  }
  return tasks;
}

WEFT_SUITE_ON_EACH_DEVICE(Profiles);

TEST_P(Profiles, AddUpTheRunsOfEachKernel) {
  const Profiler profiler;
  run_two_kernels();
  const std::int64_t once = tasks_of(profiler, "matmul f32[64, 10]");
  EXPECT_GE(once, 1);
  run_two_kernels();
  EXPECT_EQ(tasks_of(profiler, "matmul f32[64, 10]"), 2 * once);
}

TEST_P(Profiles, ListTheSlowestFirstAndPrint) {
  const Profiler profiler;
  run_two_kernels();
  const std::vector<Profiler::Kernel> kernels = profiler.kernels();
  EXPECT_GE(kernels.size(), 2U);
  EXPECT_TRUE(std::ranges::is_sorted(kernels, std::greater(), &Profiler::Kernel::milliseconds));
  EXPECT_THAT((std::ostringstream() << profiler).str(), HasSubstr("matmul f32[64, 10]"));
}

TEST_P(Profiles, HoldOneChromeEventForEachTaskOnAnyWorker) {
  const ScopedThreads threads(3);
  const auto product = compile([](const Tensor& x) { return matmul(x, x); });
  const Profiler profiler;
  product(noise({150, 150}));
  const auto events = nlohmann::json::parse(profiler.chrome_trace()).at("traceEvents");
  ASSERT_FALSE(events.empty());
  EXPECT_EQ(std::ssize(events), tasks_of(profiler, ""));
  for (const auto& event : events) {
    EXPECT_EQ(event.at("ph"), "X");
    EXPECT_TRUE(event.at("name").is_string());
    for (const char* key : {"ts", "dur", "pid", "tid"})
      EXPECT_TRUE(event.at(key).is_number()) << key;
  }
}

TEST_P(Profiles, LeaveOutEarlierWorkAndOtherCallers) {
  WEFT_NEEDS(kThreads);
  run_two_kernels();
  const Profiler profiler;
  std::thread(run_two_kernels).join();
  EXPECT_TRUE(profiler.kernels().empty());
}

/// What reaches standard error while tracing, running and failing. Standard output stays empty.
std::string printed_at(LogLevel level) {
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  set_log_level(level);
  const auto step =
      compile(grad([](const Tensor& x, const Tensor& index) { return take(exp(x), index); }));
  step(counting({7}), tensor({0}));
  const auto failure = fails([&] { step(counting({7}), tensor({23})); }, {"23"});
  set_log_level(LogLevel::off);
  const std::string errors = testing::internal::GetCapturedStderr();
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "");
  EXPECT_TRUE(failure);
  return errors;
}

TEST(Logging, PrintsNothingUnasked) { EXPECT_EQ(printed_at(LogLevel::off), ""); }

TEST(Logging, ShowsEachOperationAsItIsTraced) {
  EXPECT_THAT(printed_at(LogLevel::ops),
              AllOf(HasSubstr("exp"), HasSubstr("gather"), HasSubstr("f32[7]")));
}

TEST(LoggingDeathTest, TheEnvironmentSetsTheLevel) {
  WEFT_NEEDS(kExec);
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto in_new_process = [] {
    setenv("WEFT_LOG", "ops", 1);
    tanh(counting({7}));
    std::_Exit(0);
  };
  EXPECT_EXIT(in_new_process(), testing::ExitedWithCode(0), "tanh");
}

}  // namespace
}  // namespace weft::test
