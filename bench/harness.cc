#include "harness.h"

#include <fmt/core.h>
#include <hwy/targets.h>
#include <weft/device.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <stdexcept>
#include <vector>

namespace bench {
namespace {

/// The time of each run, in milliseconds. There is at least one.
std::vector<double> time_runs(const std::function<void()>& work, double seconds) {
  std::vector<double> times;
  for (double total = 0; total <= 1000 * seconds; total += times.back()) {
    times.push_back(time_ms(work));
  }
  return times;
}

void hold_to_avx2() {
  const std::int64_t supported = hwy::SupportedTargets();
  if ((supported & HWY_AVX2) == 0) throw std::runtime_error("this processor has no AVX2");
  // Better targets have lower bits. DisableTargets would be undone by the next SupportedTargets.
  hwy::SetSupportedTargetsForTest(supported & ~(HWY_AVX2 - 1));
}

std::string describe_device() {
  for (const weft::DeviceInfo& device : weft::devices()) {
    if (device.name == weft::default_device()) return device.name + ": " + device.features;
  }
  return weft::default_device();
}

}  // namespace

double time_ms(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  const auto elapsed = std::chrono::steady_clock::now() - start;
  return std::chrono::duration<double, std::milli>(elapsed).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

double median_ms(const std::function<void()>& work, double seconds) {
  time_runs(work, seconds / 5);
  return median(time_runs(work, seconds));
}

int run(int argc, char** argv, const char* description,
        const std::function<void(CLI::App&)>& add_options,
        const std::function<Json(double seconds)>& measure) try {
  double seconds = 1;
  std::string simd = "best";
  CLI::App app(description);
  app.add_option_function<int>("--threads", weft::set_num_threads, "Threads; all by default");
  app.add_option_function<std::string>("--device", weft::set_default_device, "Such as cuda:0");
  app.add_option("--simd", simd, "The widest instructions")->check(CLI::IsMember({"best", "avx2"}));
  app.add_option("--seconds", seconds, "Time for each figure")->check(CLI::PositiveNumber);
  add_options(app);
  CLI11_PARSE(app, argc, argv);
  if (simd == "avx2") hold_to_avx2();

  Json result = measure(seconds);
  result["device"] = describe_device();
  result["threads"] = weft::num_threads();
  fmt::print("{}\n", result.dump());
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
  return 1;
}

}  // namespace bench
