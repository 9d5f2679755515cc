#pragma once

// Chooses the values that are computed again in place of being kept.

#include <optional>

#include "plan/sequence.h"

namespace weft::plan {

/// With the values that stay within a checkpoint dropped for the backward pass.
Sequence drop_checkpoints(Sequence sequence);

enum class Thrift : bool {
  /// Drops the cheapest values that will do.
  saves_time,
  /// Drops the first that will do, which is quicker to plan.
  ignores_time,
};

/// With no more than this many bytes in use at any time, if it finds a way.
std::optional<Sequence> drop_to_fit(Sequence sequence, std::int64_t most_bytes, Thrift thrift);

}  // namespace weft::plan
