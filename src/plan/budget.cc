// Dropping goes by the bytes in use. A laid-out plan has gaps besides, so each one is measured.

#include <weft/device.h>

#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "plan/dropping.h"
#include "plan/planner.h"
#include "plan/repeats.h"

namespace weft::plan {
namespace {

Plan laid_out(Plan plan) {
  lay_out_memory(plan);
  return plan;
}

bool has_checkpoint(const Plan& plan) {
  return std::ranges::any_of(plan.steps, [](const Step& step) {
    return std::ranges::any_of(step.kernels,
                               [](const Kernel& kernel) { return kernel.phase > ir::kPlainPhase; });
  });
}

void keep_smaller(Plan& kept, Plan other) {
  if (memory_bytes(other) < memory_bytes(kept)) kept = std::move(other);
}

class Search {
 public:
  explicit Search(const Plan& scheduled)
      : scheduled_(scheduled),
        start_(drop_checkpoints(sequence_of(scheduled))),
        peak_(std::ranges::max(Repeats(start_).bytes_in_use())) {}

  Plan with_checkpoints_only() const { return within(peak_, Thrift::ignores_time).value(); }

  /// Tries ever smaller plans until one fits. The budget decides only where it stops, so the figure
  /// in an error is just the least that it accepts.
  Plan shrink(Plan best, std::int64_t budget) const {
    constexpr int kHalvings = 8;
    std::int64_t too_few = 0, enough = peak_;
    for (int i = 0; i < kHalvings && memory_bytes(best) > budget; ++i) {
      const std::int64_t bytes = std::midpoint(too_few, enough);
      std::optional<Plan> plan = within(bytes, Thrift::ignores_time);
      (plan ? enough : too_few) = bytes;
      if (plan) keep_smaller(best, *std::move(plan));
    }
    return best;
  }

  std::optional<Plan> fastest_within(std::int64_t budget) const {
    constexpr std::int64_t kLeastStep = 64;
    for (std::int64_t bytes = budget; bytes > 0;) {
      std::optional<Plan> plan = within(bytes, Thrift::saves_time);
      if (!plan || memory_bytes(*plan) <= budget) return plan;
      // The next plan will have other gaps, so half of the way may be enough.
      bytes -= std::max((memory_bytes(*plan) - budget) / 2, budget / kLeastStep) + 1;
    }
    return std::nullopt;
  }

 private:
  std::optional<Plan> within(std::int64_t most_bytes, Thrift thrift) const {
    std::optional<Sequence> sequence = drop_to_fit(start_, most_bytes, thrift);
    if (!sequence) return std::nullopt;
    const std::vector<std::int64_t> in_use = Repeats(*sequence).bytes_in_use();
    return regroup(*std::move(sequence), in_use, most_bytes, scheduled_);
  }

  const Plan& scheduled_;
  Sequence start_;
  std::int64_t peak_;
};

}  // namespace

std::int64_t memory_bytes(const Plan& plan) {
  std::int64_t slices = 0, in_loops = 0;
  for (const Step& step : plan.steps) {
    slices = std::max(slices, step.slices);
    for (const Kernel& kernel : step.kernels) {
      if (const auto* loop = std::get_if<Loop>(&kernel.op))
        in_loops = std::max(in_loops, memory_bytes(*loop->body));
    }
  }
  return plan.arena_bytes +
         std::max(std::min<std::int64_t>(slices, num_threads()) * plan.thread_bytes, in_loops);
}

Plan fit_in_memory(Plan scheduled, std::optional<std::uint64_t> budget) {
  const bool is_marked = has_checkpoint(scheduled);
  if (!budget && !is_marked) return laid_out(std::move(scheduled));
  const auto fits = [&](const Plan& plan) {
    return !budget || std::cmp_less_equal(memory_bytes(plan), *budget);
  };
  Plan plan = laid_out(scheduled);
  if (!is_marked && fits(plan)) return plan;
  const Search search(scheduled);
  keep_smaller(plan, search.with_checkpoints_only());
  if (fits(plan)) return plan;

  const auto bytes = static_cast<std::int64_t>(budget.value_or(0));
  plan = search.shrink(std::move(plan), bytes);
  if (!fits(plan))
    fail("compile", "the memory budget of {} bytes is too small; the least that would do is {}",
         bytes, memory_bytes(plan));
  return search.fastest_within(bytes).value_or(std::move(plan));
}

}  // namespace weft::plan
