#include "plan/dropping.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "core/util.h"
#include "plan/repeats.h"

namespace weft::plan {
namespace {

using Bytes = std::vector<std::int64_t>;

/// Values of this size are kept, even dead ones: all of them together take little of the memory,
/// and many are statistics that cost a pass over a large tensor.
std::int64_t negligible_bytes(const Sequence& sequence, std::int64_t most_bytes) {
  constexpr std::int64_t kShare = 8;
  return most_bytes / kShare / std::ssize(sequence.storages);
}

std::int64_t excess_over(std::int64_t limit, const Bytes& in_use) {
  return std::accumulate(in_use.begin(), in_use.end(), std::int64_t{0},
                         [&](std::int64_t total, std::int64_t bytes) {
                           return total + std::max<std::int64_t>(bytes - limit, 0);
                         });
}

/// Lowers the memory at one entry, the peak, by dropping values that live across it.
class Relief {
 public:
  struct Outcome {
    Dropping dropping;
    Bytes in_use;
    std::int64_t excess;
  };

  Relief(const Sequence& sequence, const Repeats& repeats, int peak, std::int64_t most_bytes)
      : sequence_(sequence),
        repeats_(repeats),
        most_bytes_(most_bytes),
        start_{std::vector<bool>(sequence.entries.size()),
               std::vector<bool>(sequence.storages.size())} {
    std::fill(start_.is_late.begin() + peak + 1, start_.is_late.end(), true);
    find_candidates(peak);
    sort_cheapest_first();
  }

  Outcome with_any() const { return with_cheapest(candidates_.size()); }

  /// As good as `best`, which `with_any` gave, from about the fewest of the cheapest candidates.
  Outcome with_fewest(Outcome best) const {
    const std::size_t close_enough = (candidates_.size() / 64) + 1;
    for (std::size_t too_few = 0, enough = candidates_.size(); too_few + close_enough < enough;) {
      const std::size_t count = std::midpoint(too_few, enough);
      Outcome outcome = with_cheapest(count);
      const bool will_do = outcome.excess <= best.excess;
      (will_do ? enough : too_few) = count;
      if (will_do) best = std::move(outcome);
    }
    return best;
  }

 private:
  /// Values that are dead by the peak count as dropped from the start.
  void find_candidates(int peak) {
    std::vector<bool> is_read_late(sequence_.storages.size());
    for (const auto& [kernel, region] : std::span(sequence_.entries).subspan(peak + 1))
      kernel.for_each_view([&](const View& view) { is_read_late[view.storage] = true; });
    const std::int64_t negligible = negligible_bytes(sequence_, most_bytes_);
    for (int storage = 0; storage < std::ssize(sequence_.storages); ++storage) {
      if (!repeats_.can_repeat(storage) || last_writer_of(storage) > peak ||
          sequence_.storages[storage].bytes <= negligible)
        continue;
      if (is_read_late[storage]) candidates_.push_back(storage);
      start_.is_dropped[storage] = !is_read_late[storage];
    }
  }

  /// By the time for each byte: that of its writers, and of the dead values that they need.
  void sort_cheapest_first() {
    std::vector<double> costs(sequence_.storages.size());
    double whole = 0;
    for (const auto& [kernel, region] : sequence_.entries) {
      double cost = kernel.cost();
      whole += cost;
      for (const View& input : kernel.inputs)
        cost += start_.is_dropped[input.storage] ? costs[input.storage] : 0;
      // A value that is reached by several paths is counted for each, so the sum needs a bound.
      for (const View& output : kernel.outputs)
        costs[output.storage] = std::min(costs[output.storage] + cost, whole);
    }
    std::ranges::stable_sort(candidates_, {}, [&](int storage) {
      return costs[storage] / static_cast<double>(sequence_.storages[storage].bytes);
    });
  }

  /// Tries them in program order, so that what is in use when one is needed again is settled. One
  /// that would make too long a stretch run again at once is kept, and starts the next stretch.
  Outcome with_cheapest(std::size_t count) const {
    // A trial walks the whole sequence, so in a long one, several are tried at a time.
    const auto most_trials = std::max<std::int64_t>(250'000 / std::ssize(sequence_.entries), 24);
    std::vector<int> allowed(candidates_.begin(),
                             candidates_.begin() + static_cast<std::ptrdiff_t>(count));
    std::ranges::stable_sort(allowed, {}, [&](int storage) { return last_writer_of(storage); });
    Outcome outcome{start_, repeats_.bytes_in_use(), 0};
    outcome.excess = excess_over(most_bytes_, outcome.in_use);
    const auto together = static_cast<std::size_t>(ceil_div(std::ssize(allowed), most_trials));
    for (std::size_t first = 0; first < count && outcome.excess > 0; first += together)
      try_to_drop(std::span(allowed).subspan(first, std::min(together, count - first)), outcome);
    return outcome;
  }

  void try_to_drop(std::span<const int> storages, Outcome& outcome) const {
    Dropping dropping = outcome.dropping;
    for (const int storage : storages) dropping.is_dropped[storage] = true;
    std::optional<Bytes> in_use = repeats_.bytes_in_use(dropping);
    const auto is_no_worse = [&](std::int64_t now, std::int64_t before) {
      return now <= std::max(before, most_bytes_);
    };
    if (!in_use || !std::ranges::equal(*in_use, outcome.in_use, is_no_worse)) return;
    const std::int64_t excess = excess_over(most_bytes_, *in_use);
    if (excess < outcome.excess) outcome = {std::move(dropping), *std::move(in_use), excess};
  }

  int last_writer_of(int storage) const { return repeats_.writers_of(storage).back(); }

  const Sequence& sequence_;
  const Repeats& repeats_;
  std::int64_t most_bytes_;
  Dropping start_;
  std::vector<int> candidates_;
};

/// To the goal, or else to the first of ever higher ones that can be reached.
std::optional<Relief::Outcome> lower_peak(const Sequence& sequence, const Repeats& repeats,
                                          int peak, std::int64_t peak_bytes, std::int64_t goal,
                                          Thrift thrift) {
  for (; goal < peak_bytes; goal += std::max(goal / 8, peak_bytes / 64) + 1) {
    const Relief relief(sequence, repeats, peak, goal);
    Relief::Outcome outcome = relief.with_any();
    if (outcome.in_use[peak] > goal) continue;
    return thrift == Thrift::saves_time ? relief.with_fewest(std::move(outcome)) : outcome;
  }
  return std::nullopt;
}

}  // namespace

Sequence drop_checkpoints(Sequence sequence) {
  const Repeats repeats(sequence);
  const std::int64_t negligible =
      negligible_bytes(sequence, std::ranges::max(repeats.bytes_in_use()));
  const auto phase_of = [&](int storage) {
    return sequence.entries[repeats.writers_of(storage)[0]].kernel.phase;
  };
  Dropping dropping;
  for (int storage = 0; storage < std::ssize(sequence.storages); ++storage) {
    dropping.is_dropped.push_back(repeats.can_repeat(storage) &&
                                  phase_of(storage) > ir::kPlainPhase &&
                                  sequence.storages[storage].bytes > negligible);
  }
  const auto keep_if_from_elsewhere = [&](const std::vector<View>& views, ir::Phase phase) {
    for (const View& view : views) {
      if (dropping.is_dropped[view.storage] && phase_of(view.storage) != phase)
        dropping.is_dropped[view.storage] = false;
    }
  };
  for (const auto& [kernel, region] : sequence.entries) {
    dropping.is_late.push_back(kernel.phase == ir::kBackwardPhase);
    keep_if_from_elsewhere(kernel.outputs, kernel.phase);
    if (kernel.phase != ir::kBackwardPhase) keep_if_from_elsewhere(kernel.inputs, kernel.phase);
  }
  return repeats.bytes_in_use(dropping) ? repeats.apply(dropping) : sequence;
}

// A program may have several peaks, as one that trains two networks in turn does. Repeats make
// peaks of their own too, so a goal that is out of reach at once may be reached in stages.
std::optional<Sequence> drop_to_fit(Sequence sequence, std::int64_t most_bytes, Thrift thrift) {
  constexpr std::size_t kMostGrowth = 4;
  constexpr int kMostDetours = 3;
  const std::size_t most_entries = kMostGrowth * sequence.entries.size();
  for (int detours = 0; detours <= kMostDetours && sequence.entries.size() <= most_entries;) {
    const Repeats repeats(sequence);
    const Bytes in_use = repeats.bytes_in_use();
    const auto peak = static_cast<int>(std::ranges::max_element(in_use) - in_use.begin());
    if (in_use[peak] <= most_bytes) return sequence;
    const auto lowered = lower_peak(sequence, repeats, peak, in_use[peak], most_bytes, thrift);
    if (!lowered) break;
    if (lowered->in_use[peak] > most_bytes) ++detours;
    sequence = repeats.apply(lowered->dropping);
  }
  return std::nullopt;
}

}  // namespace weft::plan
