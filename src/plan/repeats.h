#pragma once

// What follows from dropping values: which kernels run again and where, and the memory then in use.

#include <optional>
#include <vector>

#include "plan/sequence.h"

namespace weft::plan {

/// Late kernels do not read a dropped storage, but a copy that is computed when the first of them
/// needs it. So no kernel runs more than twice.
struct Dropping {
  /// For each entry, and for each storage. No late kernel writes a dropped storage.
  std::vector<bool> is_late, is_dropped;
};

class Repeats {
 public:
  /// The sequence must outlive this.
  explicit Repeats(const Sequence& sequence);

  /// The entries that write a storage, in order.
  const std::vector<int>& writers_of(int storage) const { return writers_[storage]; }
  /// Whether it is a temporary whose writers can all run again.
  bool can_repeat(int storage) const;

  /// For each entry, the most bytes in use while it runs, or the repeats just before it. None if a
  /// kernel would have to run again when it no longer can.
  std::optional<std::vector<std::int64_t>> bytes_in_use(const Dropping& dropping) const;
  /// The same with nothing dropped.
  std::vector<std::int64_t> bytes_in_use() const;
  /// The sequence with the repeats in it. `bytes_in_use` must have an answer.
  Sequence apply(const Dropping& dropping) const;

 private:
  struct Run {
    int entry;
    bool is_repeat;
  };
  /// An entry, by its storages alone.
  struct Outline {
    std::vector<int> reads, writes;
    /// The last entry that it can run again in front of.
    int deadline;
  };

  std::optional<std::vector<Run>> runs_for(const Dropping& dropping) const;
  /// The writers of what a late entry needs, and of what those need, that have not yet run again.
  std::vector<int> due_before(int entry, const Dropping& dropping,
                              std::vector<bool>& has_run) const;
  /// The storage that a run uses. Copies are numbered after the originals.
  int version_of(int storage, Run run, const Dropping& dropping) const;

  const Sequence& sequence_;
  std::vector<Outline> outlines_;
  std::vector<std::vector<int>> writers_;
};

}  // namespace weft::plan
