#pragma once

#include <optional>

#include "ir/node.h"

namespace weft::ops {

/// A fused operation that gives the same value as some spelled-out nodes.
struct Recognized {
  ir::Fused op;
  std::vector<Tensor> inputs;
};

/// Whether x is the end of a spelled-out softmax, layer norm, RMS norm, gelu or attention. It looks
/// at the inputs of no node older than `first_serial`, which another thread might be evaluating.
std::optional<Recognized> recognize(const Tensor& x, std::uint64_t first_serial = 0);

}  // namespace weft::ops
