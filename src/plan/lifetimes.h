#pragma once

// Positions for runs of memory, such that two overlap only if they are never live together.

#include <cstdint>
#include <span>

namespace weft::plan {

struct Lifetime {
  std::int64_t bytes;
  /// The first and the last moment at which it is live.
  int first, last;
  std::int64_t position = 0;
};

// Each takes lifetimes in the order that they start, and returns the bytes that they need together.

/// As an allocator would, which hands on memory that is still in the cache.
std::int64_t pack_in_order(std::span<Lifetime> lifetimes);
/// Leaves fewer gaps, as a rule.
std::int64_t pack_largest_first(std::span<Lifetime> lifetimes);

}  // namespace weft::plan
