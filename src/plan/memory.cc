#include <algorithm>
#include <span>
#include <unordered_map>

#include "core/os.h"
#include "core/util.h"
#include "plan/lifetimes.h"
#include "plan/planner.h"

namespace weft::plan {
namespace {

using Place = Storage::Place;

/// Kernels that may run at the same time.
struct Moment {
  std::span<const Kernel> kernels;
  bool allows_overwriting = true;
};

/// Positions the storages of one place, so that two overlap only if they are never live together.
class Packer {
 public:
  Packer(std::vector<Storage>& storages, Place place) : storages_(storages), place_(place) {}

  std::int64_t pack(const std::vector<Moment>& moments, Tightness tightness) {
    // No cache holds this much, so there is no point in reusing what was freed last.
    constexpr std::int64_t kBeyondCaches = 64 << 20;
    find_lifetimes(moments);
    std::int64_t bytes = pack_in_order(lifetimes_);
    if (tightness == Tightness::utmost || bytes > kBeyondCaches) {
      std::vector<Lifetime> other = lifetimes_;
      if (const std::int64_t fewer = pack_largest_first(other); fewer < bytes) {
        bytes = fewer;
        lifetimes_ = std::move(other);
      }
    }
    for (const auto& [storage, lifetime] : lifetime_of_)
      storages_[storage].position = lifetimes_[lifetime].position;
    return bytes;
  }

 private:
  /// A map's output goes on with the lifetime of an input that it can overwrite.
  void find_lifetimes(const std::vector<Moment>& moments) {
    for (const Moment& moment : moments)
      for_each_view(moment, [&](const View& view) { ++uses_left_[view.storage]; });
    for (int now = 0; const Moment& moment : moments) {
      for (const Kernel& kernel : moment.kernels) {
        for (const View& output : kernel.outputs) {
          if (storages_[output.storage].place != place_ || lifetime_of_.contains(output.storage))
            continue;
          const View* dying = moment.allows_overwriting ? dying_input(kernel, output) : nullptr;
          if (dying != nullptr) {
            uses_left_[dying->storage] = 0;  // So that no other output takes it too.
          } else {
            lifetimes_.push_back(
                {round_up(storages_[output.storage].bytes, os::kCacheLine), now, now});
          }
          lifetime_of_.emplace(output.storage, dying != nullptr ? lifetime_of_.at(dying->storage)
                                                                : lifetimes_.size() - 1);
        }
      }
      for_each_view(moment, [&](const View& view) {
        --uses_left_[view.storage];
        if (const auto found = lifetime_of_.find(view.storage); found != lifetime_of_.end())
          lifetimes_[found->second].last = now;
      });
      ++now;
    }
  }

  void for_each_view(const Moment& moment, const auto& visit) const {
    for (const Kernel& kernel : moment.kernels) {
      kernel.for_each_view([&](const View& view) {
        if (storages_[view.storage].place == place_) visit(view);
      });
    }
  }

  /// An input that nothing else will read, and that the map walks just as it walks the output.
  const View* dying_input(const Kernel& kernel, const View& output) {
    if (!kernel.is_map()) return nullptr;
    const auto found = std::ranges::find_if(kernel.inputs, [&](const View& input) {
      return lifetime_of_.contains(input.storage) && uses_left_[input.storage] == 1 &&
             storages_[input.storage].bytes == storages_[output.storage].bytes &&
             size_of(input.dtype) == size_of(output.dtype) && input.layout.same_walk(output.layout);
    });
    return found == kernel.inputs.end() ? nullptr : &*found;
  }

  std::vector<Storage>& storages_;
  Place place_;
  std::unordered_map<int, int> uses_left_;
  std::vector<Lifetime> lifetimes_;
  std::unordered_map<int, std::size_t> lifetime_of_;
};

/// A temporary that never leaves its region needs room for one slice only.
void move_to_threads(Plan& plan) {
  std::vector<const Step*> only_step(plan.storages.size());
  std::vector<bool> leaves(plan.storages.size());
  for (const Step& step : plan.steps) {
    for (const Kernel& kernel : step.kernels) {
      kernel.for_each_view([&](const View& view) {
        const Step* earlier = std::exchange(only_step[view.storage], &step);
        if (view.cut != Cut::rows || (earlier != nullptr && earlier != &step))
          leaves[view.storage] = true;
      });
    }
  }
  for (std::size_t i = 0; i < plan.storages.size(); ++i) {
    Storage& storage = plan.storages[i];
    const Step* region = only_step[i];
    if (region == nullptr || leaves[i] || storage.is_external()) continue;
    storage.place = Place::thread;
    storage.bytes = storage.bytes / region->batch * ceil_div(region->batch, region->slices);
  }
}

}  // namespace

void lay_out_memory(Plan& plan, Tightness tightness) {
  move_to_threads(plan);
  std::vector<Moment> steps, sliced_kernels;
  for (const Step& step : plan.steps) {
    steps.push_back({step.kernels, !step.is_region()});
    if (!step.is_region()) continue;
    for (const Kernel& kernel : step.kernels) sliced_kernels.push_back({{&kernel, 1}});
  }
  plan.arena_bytes = Packer(plan.storages, Place::arena).pack(steps, tightness);
  plan.thread_bytes = Packer(plan.storages, Place::thread).pack(sliced_kernels, tightness);
}

}  // namespace weft::plan
