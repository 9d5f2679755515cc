#pragma once

#include <cstdint>
#include <optional>

namespace weft {

struct CompileOptions {
  /// Traces again on each call, and reports an error if a captured C++ value has changed. Slow.
  bool check = false;
  /// Keeps a second copy of the weights, laid out for speed. Without it, products read the weights
  /// where they lie, which for a single row is as fast.
  bool prepares_weights = true;
  /// The most bytes that a call's intermediate values may take. To meet it, values are computed
  /// again in place of being kept, with the same bits. If that is not enough, the call's error
  /// gives the least budget that would do.
  std::optional<std::uint64_t> memory_budget = std::nullopt;
};

}  // namespace weft
