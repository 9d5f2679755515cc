// What depends only on weights becomes a plan of its own, whose results are extra inputs of the
// rest.

#include <algorithm>

#include "plan/planner.h"

namespace weft::plan {
namespace {

/// Results are kept for as long as the weights last, so they may not be much larger than those.
bool is_worth_keeping(const Kernel& kernel) {
  constexpr std::int64_t kMostGrowth = 4, kNegligible = 1 << 20;
  std::int64_t read = 0, written = 0;
  for (const View& input : kernel.inputs) read += input.bytes();
  for (const View& output : kernel.outputs) written += output.bytes();
  return written <= std::max(kMostGrowth * read, kNegligible);
}

/// Removes the kernels that depend only on steady storages, and marks their outputs as steady too.
std::vector<Kernel> take_steady_kernels(Draft& draft, std::vector<bool>& is_steady) {
  std::vector<int> writers(draft.storages.size());
  for (const Kernel& kernel : draft.kernels) {
    for (const View& output : kernel.outputs) ++writers[output.storage];
  }
  const auto can_be_kept = [&](const View& output) {
    return writers[output.storage] == 1 && !draft.storages[output.storage].is_external();
  };
  std::vector<Kernel> taken;
  for (Kernel& kernel : std::exchange(draft.kernels, {})) {
    const bool takes =
        std::ranges::all_of(kernel.inputs,
                            [&](const View& input) { return is_steady[input.storage]; }) &&
        std::ranges::all_of(kernel.outputs, can_be_kept) && !kernel.can_fail() &&
        is_worth_keeping(kernel);
    for (const View& output : kernel.outputs) is_steady[output.storage] = takes;
    (takes ? taken : draft.kernels).push_back(std::move(kernel));
  }
  return taken;
}

std::vector<bool> read_by(const Draft& draft) {
  std::vector<bool> is_read(draft.storages.size());
  for (const Kernel& kernel : draft.kernels) {
    for (const View& input : kernel.inputs) is_read[input.storage] = true;
  }
  return is_read;
}

void make_external(Storage& storage, std::size_t position) {
  storage.place = Storage::Place::external;
  storage.position = static_cast<std::int64_t>(position);
}

}  // namespace

std::optional<Hoisted> hoist(Draft& draft, const std::vector<int>& steady_inputs) {
  std::vector<bool> is_steady(draft.storages.size());
  for (const int input : steady_inputs) is_steady[input] = true;
  Hoisted hoisted;
  Draft& early = hoisted.draft;
  early.kernels = take_steady_kernels(draft, is_steady);
  if (early.kernels.empty()) return std::nullopt;

  for (const Storage& storage : draft.storages) early.storages.push_back({storage.bytes});
  const std::vector<bool> read_early = read_by(early), read_late = read_by(draft);
  const std::size_t inputs = draft.inputs.size();
  for (const int input : steady_inputs) {
    if (!read_early[input]) continue;
    make_external(early.storages[input], early.inputs.size());
    early.inputs.push_back(draft.inputs[input]);
    hoisted.sources.push_back(input);
  }
  std::vector<std::size_t> passed;
  for (std::size_t i = inputs; i < draft.storages.size(); ++i) {
    if (is_steady[i] && read_late[i]) passed.push_back(i);
  }
  for (std::size_t i = inputs; i < draft.storages.size(); ++i) {
    if (draft.storages[i].is_external()) draft.storages[i].position += std::ssize(passed);
  }
  for (const std::size_t i : passed) {
    make_external(early.storages[i], early.inputs.size() + early.outputs.size());
    make_external(draft.storages[i], draft.inputs.size());
    draft.inputs.push_back(early.outputs.emplace_back(
        Parameter{DType::u8, Layout::row_major({draft.storages[i].bytes})}));
  }
  return hoisted;
}

}  // namespace weft::plan
