#include <algorithm>
#include <unordered_map>

#include "plan/planner.h"

namespace weft::plan {
namespace {

/// A kernel that runs early holds its memory for longer, so it moves by this many waves at most.
constexpr int kLookBack = 4;

/// The first wave in which a storage may be read, and written.
struct Ready {
  int to_read = 0;
  int to_write = 0;
};

}  // namespace

void append_waves(std::vector<Step>& steps, std::vector<Kernel> kernels,
                  const std::vector<Storage>& storages, std::int64_t most_bytes) {
  const std::size_t first_step = steps.size();
  std::vector<std::int64_t> wave_bytes;
  std::unordered_map<int, Ready> ready;
  int after_all_checks = 0, last_exchange = 0;
  for (Kernel& kernel : kernels) {
    // Work stays between an exchange's start and its finish, so that the two overlap.
    const auto end = static_cast<int>(wave_bytes.size());
    int wave =
        is_exchange(kernel, Exchange::finish) ? end : std::max(end - kLookBack, last_exchange);
    std::int64_t bytes = 0;
    for (const View& input : kernel.inputs) wave = std::max(wave, ready[input.storage].to_read);
    for (const View& output : kernel.outputs) {
      const Storage& storage = storages[output.storage];
      wave = std::max(wave, ready[output.storage].to_write);
      if (storage.donor != kNoStorage)
        wave = std::max({wave, ready[storage.donor].to_write, after_all_checks});
      if (!storage.is_external()) bytes += storage.bytes;
    }
    while (wave < std::ssize(wave_bytes) && bytes > 0 && wave_bytes[wave] + bytes > most_bytes)
      ++wave;
    if (wave == std::ssize(wave_bytes)) {
      wave_bytes.push_back(0);
      steps.emplace_back();
    }

    wave_bytes[wave] += bytes;
    kernel.for_each_view([&](const View& view) {
      ready[view.storage].to_write = std::max(ready[view.storage].to_write, wave + 1);
    });
    for (const View& output : kernel.outputs) ready[output.storage].to_read = wave + 1;
    if (is_exchange(kernel, Exchange::start)) last_exchange = wave;
    if (kernel.can_fail()) after_all_checks = std::max(after_all_checks, wave + 1);
    steps[first_step + wave].kernels.push_back(std::move(kernel));
  }
}

}  // namespace weft::plan
