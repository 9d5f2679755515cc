#pragma once

// A scheduled plan laid out flat, so that kernels can be repeated in it.

#include <vector>

#include "plan/plan.h"

namespace weft::plan {

/// Kernels in program order. Each stays cut into the slices that the schedule gave it, since other
/// slices would round differently.
struct Sequence {
  struct Entry {
    Kernel kernel;
    /// Null for a kernel of a wave.
    const Step* region;
  };

  std::vector<Entry> entries;
  std::vector<Storage> storages;
};

/// The plan's memory must not be laid out yet. The sequence refers to its steps.
Sequence sequence_of(const Plan& plan);

/// Groups neighbours into regions and waves again, as far as `most_bytes` leaves room for that, and
/// lays out the memory. `bytes_in_use` is for each entry.
Plan regroup(Sequence sequence, const std::vector<std::int64_t>& bytes_in_use,
             std::int64_t most_bytes, const Plan& original);

}  // namespace weft::plan
