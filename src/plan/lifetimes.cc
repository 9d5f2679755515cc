#include "plan/lifetimes.h"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

namespace weft::plan {
namespace {

/// Hands out positions in a block that grows as needed, best fit first.
class Allocator {
 public:
  std::int64_t take(std::int64_t bytes) {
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

using Pointers = std::vector<Lifetime*>;

Pointers pointers_to(std::span<Lifetime> lifetimes) {
  Pointers pointers;
  for (Lifetime& each : lifetimes) pointers.push_back(&each);
  return pointers;
}

/// Returns the end of the memory, which starts at `base`.
std::int64_t allocate_in_order(std::span<Lifetime* const> lifetimes, std::int64_t base) {
  Allocator allocator;
  std::multimap<int, const Lifetime*> live;
  for (Lifetime* next : lifetimes) {
    for (; !live.empty() && live.begin()->first < next->first; live.erase(live.begin()))
      allocator.give_back(live.begin()->second->position - base, live.begin()->second->bytes);
    next->position = base + allocator.take(next->bytes);
    live.emplace(next->last, next);
  }
  return base + allocator.size();
}

/// `placed` is sorted by position.
std::int64_t lowest_room_for(const Lifetime& next, const Pointers& placed) {
  std::int64_t position = 0;
  for (const Lifetime* other : placed) {
    if (other->position >= position + next.bytes) break;
    if (other->first <= next.last && next.first <= other->last)
      position = std::max(position, other->position + other->bytes);
  }
  return position;
}

}  // namespace

std::int64_t pack_in_order(std::span<Lifetime> lifetimes) {
  return allocate_in_order(pointers_to(lifetimes), 0);
}

std::int64_t pack_largest_first(std::span<Lifetime> lifetimes) {
  // The search takes quadratic time, so any more go on top, in order.
  constexpr std::size_t kMostSearched = 2048;
  Pointers all = pointers_to(lifetimes), placed;
  std::ranges::stable_sort(all, std::greater(), &Lifetime::bytes);
  const std::span rest = std::span(all).subspan(std::min(all.size(), kMostSearched));
  std::int64_t end = 0;
  for (Lifetime* next : std::span(all).first(all.size() - rest.size())) {
    next->position = lowest_room_for(*next, placed);
    placed.insert(std::ranges::upper_bound(placed, next->position, {}, &Lifetime::position), next);
    end = std::max(end, next->position + next->bytes);
  }
  std::ranges::sort(rest);
  return allocate_in_order(rest, end);
}

}  // namespace weft::plan
