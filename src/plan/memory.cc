#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "core/os.h"
#include "core/util.h"
#include "plan/planner.h"

namespace weft::plan {
namespace {

using Place = Storage::Place;

/// Hands out positions in a block that grows as needed, best fit first.
class Allocator {
 public:
  std::int64_t take(std::int64_t bytes) {
    bytes = round_up(bytes, os::kCacheLine);
    std::int64_t position = size_;
    if (const auto fit = gaps_by_size_.lower_bound({bytes, 0}); fit != gaps_by_size_.end()) {
      position = fit->second;
    } else if (const auto last = gaps_.rbegin();
               last != gaps_.rend() && last->first + last->second == size_) {
      position = last->first;
    }
    const std::int64_t available = remove_gap(position);
    if (available > bytes) add_gap(position + bytes, available - bytes);
    size_ = std::max(size_, position + bytes);
    return position;
  }

  void give_back(std::int64_t position, std::int64_t bytes) {
    bytes = round_up(bytes, os::kCacheLine);
    bytes += remove_gap(position + bytes);
    if (auto before = gaps_.lower_bound(position); before != gaps_.begin()) {
      if (--before; before->first + before->second == position) {
        position = before->first;
        bytes += remove_gap(position);
      }
    }
    add_gap(position, bytes);
  }

  std::int64_t size() const { return size_; }

 private:
  void add_gap(std::int64_t position, std::int64_t bytes) {
    gaps_[position] = bytes;
    gaps_by_size_.emplace(bytes, position);
  }

  /// Returns its size, or 0 if no gap starts there.
  std::int64_t remove_gap(std::int64_t position) {
    const auto gap = gaps_.extract(position);
    if (gap.empty()) return 0;
    gaps_by_size_.erase({gap.mapped(), position});
    return gap.mapped();
  }

  std::map<std::int64_t, std::int64_t> gaps_;
  std::set<std::pair<std::int64_t, std::int64_t>> gaps_by_size_;
  std::int64_t size_ = 0;
};

/// Kernels that may run at the same time.
struct Moment {
  std::span<const Kernel> kernels;
  bool allows_overwriting = true;
};

/// Positions the storages of one place, so that two overlap only if they are never live together.
class Packer {
 public:
  Packer(std::vector<Storage>& storages, Place place) : storages_(storages), place_(place) {}

  std::int64_t pack(const std::vector<Moment>& moments) {
    for (const Moment& moment : moments)
      for_each_view(moment, [&](const View& view) { ++uses_left_[view.storage]; });
    for (const Moment& moment : moments) {
      for (const Kernel& kernel : moment.kernels) {
        for (const View& output : kernel.outputs) {
          if (storages_[output.storage].place != place_ || !live_.insert(output.storage).second)
            continue;
          const View* dying = moment.allows_overwriting ? dying_input(kernel, output) : nullptr;
          if (dying != nullptr) live_.erase(dying->storage);
          storages_[output.storage].position =
              dying != nullptr ? storages_[dying->storage].position
                               : allocator_.take(storages_[output.storage].bytes);
        }
      }
      for_each_view(moment, [&](const View& view) {
        if (--uses_left_[view.storage] > 0 || live_.erase(view.storage) == 0) return;
        allocator_.give_back(storages_[view.storage].position, storages_[view.storage].bytes);
      });
    }
    return allocator_.size();
  }

 private:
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
      return live_.contains(input.storage) && uses_left_[input.storage] == 1 &&
             storages_[input.storage].bytes == storages_[output.storage].bytes &&
             size_of(input.dtype) == size_of(output.dtype) && input.layout.same_walk(output.layout);
    });
    return found == kernel.inputs.end() ? nullptr : &*found;
  }

  std::vector<Storage>& storages_;
  Place place_;
  Allocator allocator_;
  std::unordered_map<int, int> uses_left_;
  std::unordered_set<int> live_;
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

void lay_out_memory(Plan& plan) {
  move_to_threads(plan);
  std::vector<Moment> steps, sliced_kernels;
  for (const Step& step : plan.steps) {
    steps.push_back({step.kernels, !step.is_region()});
    if (!step.is_region()) continue;
    for (const Kernel& kernel : step.kernels) sliced_kernels.push_back({{&kernel, 1}});
  }
  plan.arena_bytes = Packer(plan.storages, Place::arena).pack(steps);
  plan.thread_bytes = Packer(plan.storages, Place::thread).pack(sliced_kernels);
}

}  // namespace weft::plan
