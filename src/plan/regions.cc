// A region grows from a seed, in program order. A kernel that cannot join is passed over, and runs
// before the region if a member needs it, or else after.

#include <algorithm>
#include <deque>
#include <map>
#include <numeric>
#include <ranges>
#include <set>
#include <unordered_set>

#include "plan/planner.h"
#include "plan/slicing.h"

namespace weft::plan {
namespace {

/// With fewer rows, kernels that divide their own work keep more cores busy.
constexpr std::int64_t kSmallestBatch = 8;
/// This bounds the time spent on each region, so that planning stays linear.
constexpr std::size_t kMostPassedOver = 256;

using Storages = std::unordered_set<int>;

bool any_in(const std::vector<View>& views, const Storages& storages) {
  return std::ranges::any_of(views,
                             [&](const View& view) { return storages.contains(view.storage); });
}

bool touches(const Kernel& kernel, const Storages& storages) {
  return any_in(kernel.inputs, storages) || any_in(kernel.outputs, storages);
}

void insert(Storages& storages, const std::vector<View>& views) {
  for (const View& view : views) storages.insert(view.storage);
}

class Region {
 public:
  Region(const Draft& draft, std::int64_t batch, std::int64_t cache_bytes)
      : draft_(draft), batch_(batch), cache_bytes_(cache_bytes) {}

  bool writes_for(const Kernel& kernel) const { return touches(kernel, written_); }
  bool needs(const Kernel& kernel) const { return any_in(kernel.outputs, touched_); }

  /// Adds the kernel if it reads from members, and members read from it, row for row.
  bool try_to_add(int index) {
    const Kernel& whole = draft_.kernels[index];
    if (leading_size(whole) != batch_ || any_in(whole.outputs, touched_across_rows_)) return false;
    std::optional<Kernel> kernel = cut_along_batch(whole, cache_bytes_);
    if (!kernel) return false;
    const auto strays = [&](const View& view) {
      return !keeps_to_its_rows(view, draft_.storages[view.storage]);
    };
    for (const View& input : kernel->inputs) {
      if (written_.contains(input.storage) && strays(input)) return false;
    }
    for (const View& output : kernel->outputs) {
      if (output.cut == Cut::rows && strays(output)) return false;
    }
    kernel->for_each_view([&](const View& view) {
      touched_.insert(view.storage);
      if (strays(view)) touched_across_rows_.insert(view.storage);
    });
    insert(written_, kernel->outputs);
    members.emplace(index, std::move(*kernel));
    return true;
  }

  /// By their place in the program.
  std::map<int, Kernel> members;

 private:
  const Draft& draft_;
  std::int64_t batch_;
  std::int64_t cache_bytes_;
  Storages written_, touched_, touched_across_rows_;
};

class Scheduler {
 public:
  Scheduler(Draft& draft, std::size_t count, std::int64_t cache_bytes)
      : draft_(draft), cache_bytes_(cache_bytes), count_(count), pending_(count) {
    std::iota(pending_.begin(), pending_.end(), 0);
    for (int position = 0; Kernel & kernel : draft.kernels) kernel.position = position++;
  }

  std::vector<Step> run() {
    while (!pending_.empty()) {
      if (loose_.size() > kMostPassedOver) add_loose_kernels();
      const int next = take_next();
      if (!is_seed(draft_.kernels[next]) || !add_region_from(next)) loose_.push_back(next);
    }
    for (auto index = count_; index < draft_.kernels.size(); ++index)
      loose_.push_back(static_cast<int>(index));
    add_loose_kernels();
    return std::move(steps_);
  }

 private:
  int take_next() {
    const int next = pending_.front();
    pending_.pop_front();
    return next;
  }

  bool is_seed(const Kernel& kernel) const {
    return cache_bytes_ > 0 && !kernel.is_map() && leading_size(kernel) >= kSmallestBatch &&
           kernel.cost() >= kWorthAThread;
  }

  bool add_region_from(int seed) {
    Region region(draft_, leading_size(draft_.kernels[seed]), cache_bytes_);
    if (!region.try_to_add(seed)) return false;
    std::set<int> after;
    const std::vector<int> independent = grow(region, seed, after);
    settle(region, independent, after);

    Step step{.kernels = {}, .batch = leading_size(draft_.kernels[seed])};
    for (const auto& [index, kernel] : region.members) step.kernels.push_back(kernel);
    step.slices = count_slices(step.kernels, cache_bytes_);
    if (step.slices < 2) {
      for (const auto& [index, kernel] : region.members) loose_.push_back(index);
    } else {
      auto kernel = step.kernels.begin();
      for (const auto& [index, member] : region.members) {
        if (member.outputs[0].cut == Cut::partial) {
          draft_.kernels[index] = gather_partials(*kernel, step.slices);
          after.insert(index);
        }
        ++kernel;
      }
      add_loose_kernels();
      steps_.push_back(std::move(step));
    }
    pending_.insert(pending_.begin(), after.begin(), after.end());
    return true;
  }

  /// Takes kernels from the queue into the region. Of those that it passes over, it returns the
  /// ones that could run before the region, and puts the others in `after`.
  std::vector<int> grow(Region& region, int seed, std::set<int>& after) {
    std::vector<int> independent;
    Storages not_ready;
    const auto note_partials = [&](int index) {
      const Kernel& member = region.members.at(index);
      if (member.outputs[0].cut == Cut::partial) insert(not_ready, member.outputs);
    };
    note_partials(seed);
    while (!pending_.empty() && independent.size() + after.size() < kMostPassedOver) {
      const int next = take_next();
      const Kernel& kernel = draft_.kernels[next];
      const bool blocked = touches(kernel, not_ready);
      const bool belongs = region.writes_for(kernel) || is_seed(kernel);
      if (!blocked && belongs && region.try_to_add(next)) {
        note_partials(next);
      } else if (blocked || belongs) {
        insert(not_ready, kernel.outputs);
        after.insert(next);
      } else {
        independent.push_back(next);
      }
    }
    return independent;
  }

  /// Puts what the members need into the region, if it is a map, or else before the region.
  void settle(Region& region, const std::vector<int>& independent, std::set<int>& after) {
    std::vector<int> before;
    Storages used_before;
    const auto place = [&](int index, bool may_wait) {
      const Kernel& kernel = draft_.kernels[index];
      if (!any_in(kernel.outputs, used_before)) {
        const bool needed = region.needs(kernel);
        if (!needed && may_wait) return void(after.insert(index));
        if (needed && kernel.is_map() && region.try_to_add(index)) return;
      }
      before.push_back(index);
      kernel.for_each_view([&](const View& view) { used_before.insert(view.storage); });
    };
    for (const int index : std::views::reverse(independent)) place(index, true);
    for (const int index : std::views::reverse(loose_)) place(index, false);
    loose_.assign(before.rbegin(), before.rend());
  }

  /// Gives each slice its own copy of the result. Returns the kernel that combines them, in order.
  Kernel gather_partials(Kernel& kernel, std::int64_t slices) {
    View& result = kernel.outputs[0];
    const std::int64_t count = result.layout.numel();
    const View partials = draft_.add_temporary(result.dtype, Layout::row_major({slices, count}));
    const View total{std::exchange(result.storage, partials.storage), result.dtype,
                     Layout::row_major({1, count})};
    const auto* reduce = std::get_if<ir::Reduce>(&kernel.op);
    return {ir::Reduce{reduce != nullptr ? reduce->kind : ir::Reduce::sum, {0}},
            {partials},
            {total},
            load_only(total.dtype),
            {},
            kernel.phase,
            kernel.position};
  }

  void add_loose_kernels() {
    std::vector<Kernel> kernels;
    for (const int index : std::exchange(loose_, {}))
      kernels.push_back(std::move(draft_.kernels[index]));
    append_waves(steps_, std::move(kernels), draft_.storages);
  }

  Draft& draft_;
  std::int64_t cache_bytes_;
  std::size_t count_;
  std::deque<int> pending_;
  /// Kernels that have their place in the order, before the next region.
  std::vector<int> loose_;
  std::vector<Step> steps_;
};

}  // namespace

std::vector<Step> schedule(Draft& draft, std::size_t count, std::int64_t cache_bytes) {
  return Scheduler(draft, count, cache_bytes).run();
}

}  // namespace weft::plan
