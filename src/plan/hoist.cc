// What depends only on weights becomes drafts of its own, whose results are extra inputs of the
// rest.

#include <algorithm>
#include <numeric>

#include "plan/planner.h"

namespace weft::plan {
namespace {

/// Results are kept for as long as the weights last, so they may not be much larger than those.
bool is_worth_keeping(const Kernel& kernel) {
  constexpr std::int64_t kMostGrowth = 4, kNegligible = 1 << 20;
  std::int64_t read = 0, written = 0;
  for (const View& input : kernel.inputs) read += input.bytes();
  for (const View& output : kernel.outputs) written += output.bytes();
  return ir::is<Pack>(kernel.op) || written <= std::max(kMostGrowth * read, kNegligible);
}

/// For each storage, whether all that writes it can be hoisted.
std::vector<bool> find_steady(const Draft& draft, const Interface& interface) {
  std::vector<int> writers(draft.storages.size());
  for (const Kernel& kernel : draft.kernels) {
    for (const View& output : kernel.outputs) ++writers[output.storage];
  }
  std::vector<bool> is_steady(draft.storages.size());
  for (std::size_t i = 0; i < is_steady.size(); ++i)
    is_steady[i] =
        !draft.storages[i].is_external() || interface.steady_inputs.contains(static_cast<int>(i));
  const auto steady = [&](const View& view) -> bool { return is_steady[view.storage]; };
  for (const Kernel& kernel : draft.kernels) {
    // A later writer of one output must not be able to take back what was said of another.
    const auto is_settled = [&](const View& output) {
      return steady(output) && (kernel.outputs.size() == 1 || writers[output.storage] == 1);
    };
    if (std::ranges::all_of(kernel.inputs, steady) &&
        std::ranges::all_of(kernel.outputs, is_settled) && !kernel.can_fail() &&
        is_worth_keeping(kernel))
      continue;
    for (const View& output : kernel.outputs) is_steady[output.storage] = false;
  }
  return is_steady;
}

/// Kernels that share a temporary go together.
std::vector<std::vector<Kernel>> connected_groups(std::vector<Kernel> kernels,
                                                  const std::vector<Storage>& storages) {
  std::vector<int> leaders(storages.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](const View& view) {
    int storage = view.storage;
    while (leaders[storage] != storage) storage = leaders[storage] = leaders[leaders[storage]];
    return storage;
  };
  for (const Kernel& kernel : kernels) {
    kernel.for_each_view([&](const View& view) {
      if (!storages[view.storage].is_external())
        leaders[leader_of(view)] = leader_of(kernel.outputs[0]);
    });
  }
  std::map<int, std::size_t> group_of;
  std::vector<std::vector<Kernel>> groups;
  for (Kernel& kernel : kernels) {
    const auto [known, is_new] = group_of.emplace(leader_of(kernel.outputs[0]), groups.size());
    (is_new ? groups.emplace_back() : groups[known->second]).push_back(std::move(kernel));
  }
  return groups;
}

void make_external(Storage& storage, std::size_t position) {
  storage.place = Storage::Place::external;
  storage.position = static_cast<std::int64_t>(position);
}

/// Numbers the storages in order of use, so that equal work from two plans looks the same. Adds
/// those that are read late to `passed`.
Preparation extract(std::vector<Kernel> kernels, const Draft& whole,
                    const std::vector<bool>& is_read_late, std::vector<int>& passed) {
  Preparation part{{.inputs = {}, .outputs = {}, .storages = {}, .kernels = std::move(kernels)},
                   {}};
  Draft& draft = part.draft;
  std::map<int, int> numbers;
  std::vector<int> results;
  for (Kernel& kernel : draft.kernels) {
    kernel.for_each_view([&](View& view) {
      const int old = view.storage;
      const auto [known, is_new] = numbers.emplace(old, std::ssize(numbers));
      view.storage = known->second;
      if (!is_new) return;
      Storage& storage = draft.storages.emplace_back(Storage{whole.storages[old].bytes});
      if (whole.storages[old].is_external()) {
        make_external(storage, draft.inputs.size());
        draft.inputs.push_back(whole.inputs[old]);
        part.sources.push_back(old);
      } else if (is_read_late[old]) {
        results.push_back(view.storage);
        passed.push_back(old);
      }
    });
  }
  for (const int result : results) {
    make_external(draft.storages[result], draft.inputs.size() + draft.outputs.size());
    draft.outputs.push_back({DType::u8, Layout::row_major({draft.storages[result].bytes})});
  }
  return part;
}

void add_as_inputs(Draft& draft, const std::vector<int>& passed) {
  for (std::size_t i = draft.inputs.size(); i < draft.storages.size(); ++i) {
    if (draft.storages[i].is_external()) draft.storages[i].position += std::ssize(passed);
  }
  for (const int storage : passed) {
    make_external(draft.storages[storage], draft.inputs.size());
    draft.inputs.push_back({DType::u8, Layout::row_major({draft.storages[storage].bytes})});
  }
}

}  // namespace

std::vector<Preparation> hoist(Draft& draft, const Interface& interface, bool as_one) {
  const std::vector<bool> is_steady = find_steady(draft, interface);
  std::vector<bool> is_read_late(draft.storages.size());
  std::vector<Kernel> early;
  for (Kernel& kernel : std::exchange(draft.kernels, {})) {
    const bool is_early = is_steady[kernel.outputs[0].storage];
    for (const View& input : kernel.inputs)
      is_read_late[input.storage] = is_read_late[input.storage] || !is_early;
    (is_early ? early : draft.kernels).push_back(std::move(kernel));
  }
  if (early.empty()) return {};

  std::vector<Preparation> preparations;
  std::vector<int> passed;
  for (auto& group : as_one ? std::vector<std::vector<Kernel>>{std::move(early)}
                            : connected_groups(std::move(early), draft.storages))
    preparations.push_back(extract(std::move(group), draft, is_read_late, passed));
  add_as_inputs(draft, passed);
  return preparations;
}

}  // namespace weft::plan
