// Scalable vectors cannot be put in arrays.
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)

#include "machine.h"

#include <weft/device.h>

#include <future>
#include <span>
#include <vector>

#include "harness.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "machine.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace bench::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;

/// Stores a result where the compiler must assume that it is read.
void keep(std::span<const Vector> sums) {
  for (const Vector& sum : sums) {
    [[maybe_unused]] const volatile float kept = hn::GetLane(hn::SumOfLanes(Floats(), sum));
  }
}

/// Works for some milliseconds, and returns the number of floating-point operations.
double multiply_add() {
  // More independent chains than latency times pipes, and few enough to stay in registers.
  constexpr int kChains = HWY_ARCH_X86 ? 12 : 24;
  constexpr int kRounds = 1 << 21;
  // Each chain settles at 2, so it never meets a denormal or an infinity.
  const volatile float unknown_half = 0.5F;
  const Vector half = hn::Set(Floats(), unknown_half), one = hn::Add(half, half);
  Vector chains[kChains];
  for (int i = 0; i < kChains; ++i) chains[i] = hn::Iota(Floats(), i);
  for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll 24
    for (Vector& chain : chains) chain = hn::MulAdd(chain, half, one);
  }
  keep(chains);
  return 2.0 * kRounds * kChains * static_cast<double>(hn::Lanes(Floats()));
}

/// Reads the values, and returns the number of bytes.
double read_through(std::span<const float> values) {
  // One stream of addresses does not keep enough loads in flight.
  constexpr std::size_t kStreams = 4;
  const std::size_t lanes = hn::Lanes(Floats());
  const std::size_t length = values.size() / kStreams / lanes * lanes;
  Vector sums[kStreams];
  for (Vector& sum : sums) sum = hn::Zero(Floats());
  for (std::size_t at = 0; at < length; at += lanes) {
    for (std::size_t i = 0; i < kStreams; ++i) {
      sums[i] = hn::Add(sums[i], hn::LoadU(Floats(), &values[i * length + at]));
    }
  }
  keep(sums);
  return static_cast<double>(kStreams * length * sizeof(float));
}

}  // namespace
}  // namespace bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bench {
namespace {

HWY_EXPORT(multiply_add);
HWY_EXPORT(read_through);

/// Billions of units per second over all threads at once. `work` returns the units that it did.
double total_rate(const std::function<double(int thread)>& work, double seconds) {
  const auto rate_of = [&](int thread) {
    double units = 0;
    const double ms = median_ms([&] { units = work(thread); }, seconds);
    return units / ms / 1e6;
  };
  std::vector<std::future<double>> rates(weft::num_threads());
  for (int thread = 0; auto& rate : rates) rate = std::async(std::launch::async, rate_of, thread++);
  double total = 0;
  for (auto& rate : rates) total += rate.get();
  return total;
}

}  // namespace

double peak_gflops(double seconds) {
  return total_rate([](int) { return HWY_DYNAMIC_DISPATCH(multiply_add)(); }, seconds);
}

double memory_gb_per_second(double seconds) {
  constexpr std::size_t kBytes = std::size_t{1} << 30;  // Far more than any cache holds.
  const std::vector<float> values(kBytes / sizeof(float), 1);
  const std::size_t share = values.size() / weft::num_threads();
  const auto read_share = [&](int thread) {
    return HWY_DYNAMIC_DISPATCH(read_through)(std::span(values).subspan(thread * share, share));
  };
  return total_rate(read_share, seconds);
}

}  // namespace bench
#endif
