#pragma once

// What the expansion of a fused recurrent layer and its gradient rule share.

#include "ir/node.h"

namespace weft::ops {

/// The states that a fused LSTM or GRU with these inputs starts from. The first is its output.
std::vector<Tensor> first_states(const ir::Fused& op, std::span<const Tensor> inputs);
/// What an output adds to the next step's gates. It may have an axis of steps in front.
Tensor carried_by(const ir::Fused& op, std::span<const Tensor> inputs, const Tensor& output);
/// The elementwise part of a step. For an LSTM, `carried` may be in `given` already, and undefined.
std::vector<Tensor> next_states(const ir::Fused& op, const Tensor& given, const Tensor& carried,
                                std::span<const Tensor> states);

}  // namespace weft::ops
