// Exchanges start early and finish late, so that they travel while other kernels run.

#include <algorithm>

#include "plan/planner.h"

namespace weft::plan {
namespace {

/// For each kernel, the last earlier writer of each storage that it uses.
std::vector<std::vector<int>> predecessors_in(const Draft& draft) {
  std::vector<std::optional<int>> last_writers(draft.storages.size());
  std::vector<std::vector<int>> all;
  for (const Kernel& kernel : draft.kernels) {
    std::vector<int> own;
    kernel.for_each_view([&](const View& view) {
      if (const std::optional<int> writer = last_writers[view.storage]) own.push_back(*writer);
    });
    for (const View& output : kernel.outputs)
      last_writers[output.storage] = static_cast<int>(all.size());
    all.push_back(std::move(own));
  }
  return all;
}

}  // namespace

bool is_exchange(const Kernel& kernel, Exchange::Half half) {
  const auto* exchange = std::get_if<Exchange>(&kernel.op);
  return exchange != nullptr && exchange->half == half;
}

void overlap_exchanges(Draft& draft) {
  const auto starts = [](const Kernel& kernel) { return is_exchange(kernel, Exchange::start); };
  if (std::ranges::none_of(draft.kernels, starts)) return;
  const std::vector<std::vector<int>> predecessors = predecessors_in(draft);
  std::vector<int> order;
  std::vector<bool> is_placed(draft.kernels.size());
  const auto place = [&](int index) {
    if (!is_placed[index]) order.push_back(index);
    is_placed[index] = true;
  };
  const auto place_each = [&](const auto& is_chosen) {
    for (int index = 0; index < std::ssize(draft.kernels); ++index) {
      if (!is_chosen(draft.kernels[index])) continue;
      const auto first = std::ssize(order);
      place(index);
      for (auto next = first; next < std::ssize(order); ++next)
        std::ranges::for_each(predecessors[order[next]], place);
      std::sort(order.begin() + first, order.end());
    }
  };
  place_each(starts);
  place_each([](const Kernel& kernel) { return !is_exchange(kernel, Exchange::finish); });
  place_each([](const Kernel&) { return true; });

  std::vector<Kernel> kernels = std::exchange(draft.kernels, {});
  for (const int index : order) draft.kernels.push_back(std::move(kernels[index]));
}

}  // namespace weft::plan
