#include "plan/sequence.h"

#include <algorithm>

#include "plan/planner.h"

namespace weft::plan {
namespace {

std::int64_t bytes_written(const Kernel& kernel, const std::vector<Storage>& storages) {
  std::int64_t bytes = 0;
  for (const View& output : kernel.outputs) {
    if (!storages[output.storage].is_external()) bytes += storages[output.storage].bytes;
  }
  return bytes;
}

}  // namespace

Sequence sequence_of(const Plan& plan) {
  Sequence sequence{{}, plan.storages};
  for (const Step& step : plan.steps) {
    for (const Kernel& kernel : step.kernels)
      sequence.entries.push_back({kernel, step.is_region() ? &step : nullptr});
  }
  std::ranges::stable_sort(sequence.entries, {},
                           [](const Sequence::Entry& entry) { return entry.kernel.position; });
  return sequence;
}

Plan regroup(Sequence sequence, const std::vector<std::int64_t>& bytes_in_use,
             std::int64_t most_bytes, const Plan& original) {
  // Waves are formed without a look at the room that is left, so they may take only a little.
  constexpr std::int64_t kShareOfAWave = 256;
  Plan plan{original.inputs, original.outputs, std::move(sequence.storages), {}};
  std::vector<Kernel> loose;
  const auto add_waves = [&] {
    append_waves(plan.steps, std::exchange(loose, {}), plan.storages,
                 std::min(kMostBytesInAWave, most_bytes / kShareOfAWave));
  };
  const Step* open_region = nullptr;
  // Nothing in the arena is given back until a region ends.
  std::int64_t held = 0;
  for (std::size_t i = 0; i < sequence.entries.size(); ++i) {
    auto& [kernel, region] = sequence.entries[i];
    held += bytes_written(kernel, plan.storages);
    if (region != nullptr && (region != open_region || held > most_bytes)) {
      add_waves();
      plan.steps.push_back({{}, region->batch, region->slices});
      held = bytes_in_use[i];
    }
    open_region = region;
    (region != nullptr ? plan.steps.back().kernels : loose).push_back(std::move(kernel));
  }
  add_waves();
  lay_out_memory(plan, Tightness::utmost);
  return plan;
}

}  // namespace weft::plan
