// A variable's new value may take the memory of its old one. Such a write must come after every
// reader of the old value, and after every kernel that can fail.

#include <algorithm>
#include <ranges>

#include "plan/planner.h"

namespace weft::plan {
namespace {

bool writes_in_place(const Kernel& kernel, const std::vector<Storage>& storages) {
  return std::ranges::any_of(kernel.outputs, [&](const View& output) {
    return storages[output.storage].donor != kNoStorage;
  });
}

/// Moves the writes, and whatever follows from them, to the end.
void move_writes_last(Draft& draft) {
  std::vector<bool> written_late(draft.storages.size());
  std::vector<Kernel> early, late;
  for (Kernel& kernel : draft.kernels) {
    bool is_late = writes_in_place(kernel, draft.storages);
    kernel.for_each_view(
        [&](const View& view) { is_late = is_late || written_late[view.storage]; });
    for (const View& output : kernel.outputs) written_late[output.storage] = is_late;
    (is_late ? late : early).push_back(std::move(kernel));
  }
  std::ranges::move(late, std::back_inserter(early));
  draft.kernels = std::move(early);
}

bool reads_in_step(const Kernel& kernel, const View& output, int donor) {
  return std::ranges::all_of(kernel.inputs, [&](const View& input) {
    return input.storage != donor || (kernel.is_map() && input.layout.same_walk(output.layout));
  });
}

/// Turns an output into a temporary, and returns the kernel that copies it to the real output.
Kernel write_through_temporary(Draft& draft, const View& output) {
  const Storage external = draft.storages[output.storage];
  draft.storages[output.storage] = {external.bytes};
  draft.storages.push_back(external);
  const Layout flat =
      Layout::row_major({external.bytes / static_cast<std::int64_t>(size_of(output.dtype))});
  return copy_kernel({output.storage, output.dtype, flat},
                     {static_cast<int>(draft.storages.size()) - 1, output.dtype, flat});
}

/// A small write, such as a running statistic's, may share its kernel with a value that the rest of
/// the network needs, or read a corner of a large one. Such a kernel stays where it is, and writes
/// through a temporary.
std::vector<Kernel> detach_small_writes(Draft& draft) {
  constexpr std::int64_t kSmall = 64 << 10;
  std::vector<Kernel> copies;
  std::vector<bool> leads_to_a_product(draft.storages.size());
  const auto is_needed = [&](const View& view) {
    return !draft.storages[view.storage].is_external() && leads_to_a_product[view.storage];
  };
  const auto is_corner = [&](const View& view) {
    return is_needed(view) && draft.storages[view.storage].bytes > view.bytes() + kSmall;
  };
  for (const Kernel& kernel : std::views::reverse(draft.kernels)) {
    const bool has_needed_output = std::ranges::any_of(kernel.outputs, is_needed);
    if (kernel.is_product() || has_needed_output) {
      for (const View& input : kernel.inputs) leads_to_a_product[input.storage] = true;
    }
    if (!kernel.is_map() || !(has_needed_output || std::ranges::any_of(kernel.inputs, is_corner)))
      continue;
    for (const View& output : kernel.outputs) {
      const Storage& storage = draft.storages[output.storage];
      if (storage.donor != kNoStorage && storage.bytes <= kSmall)
        copies.push_back(write_through_temporary(draft, output));
    }
  }
  return copies;
}

}  // namespace

std::size_t order_writes(Draft& draft) {
  std::ranges::move(detach_small_writes(draft), std::back_inserter(draft.kernels));
  move_writes_last(draft);
  std::vector<bool> read_later(draft.storages.size());
  bool may_yet_fail = false;
  std::vector<Kernel> final_copies;
  for (auto kernel = draft.kernels.rbegin(); kernel != draft.kernels.rend(); ++kernel) {
    may_yet_fail = may_yet_fail || kernel->can_fail();
    for (const View& output : kernel->outputs) {
      const int donor = draft.storages[output.storage].donor;
      if (donor == kNoStorage) continue;
      if (may_yet_fail || read_later[donor] || !reads_in_step(*kernel, output, donor)) {
        final_copies.push_back(write_through_temporary(draft, output));
      }
    }
    for (const View& input : kernel->inputs) read_later[input.storage] = true;
  }
  std::ranges::move(final_copies, std::back_inserter(draft.kernels));
  const auto first_write = std::ranges::find_if(
      draft.kernels, [&](const Kernel& kernel) { return writes_in_place(kernel, draft.storages); });
  return first_write - draft.kernels.begin();
}

}  // namespace weft::plan
