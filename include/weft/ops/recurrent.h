#pragma once

// One direction of one recurrent layer, by PyTorch's formulas and in its order of gates. The input
// is [steps, batch, features]. A state is [batch, units], and zeros if it is not given. Each result
// holds the state after every step, as [steps, batch, units].

#include <weft/tensor.h>

#include <utility>

namespace weft {

struct RecurrentWeights {
  /// [gates * units, features] and [gates * units, units].
  Tensor weight_ih, weight_hh;
  /// [gates * units], if there are any.
  Tensor bias_ih = {}, bias_hh = {};
};

/// Elman's layer, with tanh.
Tensor rnn(const Tensor& x, const RecurrentWeights& weights, const Tensor& hidden = {});
/// The gates are reset, update and new.
Tensor gru(const Tensor& x, const RecurrentWeights& weights, const Tensor& hidden = {});
/// The gates are input, forget, cell and output. Gives the hidden states and the cells.
std::pair<Tensor, Tensor> lstm(const Tensor& x, const RecurrentWeights& weights,
                               const Tensor& hidden = {}, const Tensor& cell = {});

}  // namespace weft
