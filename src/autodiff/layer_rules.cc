// Rules for the fused layers, which find the gradients of all inputs together. Differentiating an
// expansion gives the same values, in several times as many passes over memory.

#include <algorithm>
#include <array>

#include "autodiff/rules.h"
#include "ops/fused.h"
#include "ops/recurrent.h"
#include "ops/support.h"

namespace weft::autodiff {
namespace {

using ir::Fused;
using Tensors = std::vector<Tensor>;

Tensors row_norm_gradients(const Tensors& in, const Fused& op, const Tensor& g) {
  Tensors plain{in[0], in[1], ones_like(in[2])};
  if (op.kind == Fused::layer_norm) plain.push_back(zeros_like(in[3]));
  Tensors gradients{ir::emit(ops::norm_grad_op(op), {in[0], in[1], in[2], g}), Tensor(),
                    ops::sum_to(g * ir::emit(op, plain), in[2].shape())};
  if (op.kind == Fused::layer_norm) gradients.push_back(ops::sum_to(g, in[3].shape()));
  return gradients;
}

/// Its statistics, and the sums that two gradients share, merge with their equals later.
Tensors batch_norm_gradients(const Tensors& in, const Fused& op, const Tensor& g) {
  const ops::Standardized parts(op, in);
  return {parts.pull_back(g) * (parts.factor * in[2]), Tensor(),
          parts.total(g * parts.deviation) * parts.factor, parts.total(g)};
}

bool suits_attention_rule(const Step& step, const Fused& op) {
  const Tensors& in = step.inputs;
  const bool has_fixed_settings = !step.wanted[3] && (in.size() == 4 || !step.wanted[4]);
  return has_fixed_settings && !op.zeros_if_nan && in[0].shape() == op.shape &&
         transpose(in[1]).shape() == in[2].shape() &&
         in[2].shape() == with_size(op.shape, op.shape.rank() - 2, in[2].shape()[-2]);
}

Tensors attention_gradients(Tensors in, const Fused& op, const Tensor& g) {
  const Shape rows{in[0].shape()[-2], in[2].shape()[-2], in[2].shape()[-2]};
  const Shape shape =
      with_size(op.shape, op.shape.rank() - 2, in[0].size(-2) + (2 * in[2].size(-2)));
  Tensors gradients(in.size());
  in.insert(in.begin() + 4, g);
  std::ranges::copy(split(ir::emit(ops::attention_grad_op(op, shape), in), rows, -2),
                    gradients.begin());
  gradients[1] = transpose(gradients[1]);
  return gradients;
}

/// Only the gradient of the last output needs a product in each step. The gates, and the weights'
/// gradient, are each one product over all the steps.
class RecurrentRule {
 public:
  RecurrentRule(const Step& step, const Fused& op)
      : in_(step.inputs), op_(op), is_lstm_(op.kind == Fused::lstm) {
    for (const Tensor& first : ops::first_states(op, in_)) {
      before_.push_back(
          concat({unsqueeze(first, 0), slice(step.result[before_.size()], 0, 0, -1)}));
    }
  }

  Tensors gradients(const Tensor& g) const {
    const Tensor carried = ops::carried_by(op_, in_, before_[0]);
    // An LSTM sees only the sum of the two, so they have one gradient.
    const Tensors gates = is_lstm_ ? Tensors{in_[0] + carried} : Tensors{in_[0], carried};
    Tensors arriving;
    for (std::size_t i = 0; i < before_.size(); ++i) arriving.push_back(g[i]);
    const auto [of_first, of_gates] =
        scan([&](const Tensors& later, const Row& row) { return step_back(later, row); },
             map_each(ops::first_states(op_, in_), zeros_like), Row{gates, before_, arriving},
             {.reverse = true});

    Tensors all = gradients_through(
        [&](ops::Inputs in) { return Tensors{ops::carried_by(op_, in, before_[0])}; }, in_,
        {false, true, false, !is_lstm_}, std::array{of_gates.back()});
    all[0] = of_gates[0];
    std::ranges::copy(of_first, all.begin() + 2);
    return all;
  }

 private:
  /// A step's gates, the states before it, and the gradients of those after it.
  using Row = std::tuple<Tensors, Tensors, Tensors>;

  std::pair<Tensors, Tensors> step_back(Tensors later, const Row& row) const {
    const auto& [gates, states, arriving] = row;
    for (std::size_t i = 0; i < later.size(); ++i) later[i] = later[i] + arriving[i];
    Tensors inputs = gates;
    append(inputs, states);
    const auto cell = [&, count = gates.size()](ops::Inputs in) {
      return ops::next_states(op_, in[0], is_lstm_ ? Tensor() : in[1], in.subspan(count));
    };
    const Tensors all = gradients_through(cell, inputs, std::vector(inputs.size(), true), later);
    const Tensors of_gates(all.begin(), all.begin() + std::ssize(gates));
    Tensors of_states(all.begin() + std::ssize(gates), all.end());
    const Tensor through_weights = matmul(of_gates.back(), transpose(in_[1]));
    of_states[0] = is_lstm_ ? through_weights : through_weights + of_states[0];
    return {of_states, of_gates};
  }

  const Tensors& in_;
  const Fused& op_;
  bool is_lstm_;
  Tensors before_;
};

}  // namespace

std::optional<Tensors> layer_gradients(const Step& step, const Fused& op, const Tensor& gradient) {
  const Tensors& in = step.inputs;
  const bool is_plain = std::ranges::all_of(in, [&](const Tensor& x) {
    return x.dtype() == gradient.dtype() && !x.shape().is_named() && x.numel() > 0;
  });
  if (!is_plain || gradient.dtype() < DType::f32) return std::nullopt;
  if (op.is_recurrent()) return RecurrentRule(step, op).gradients(gradient);
  if (op.kind == Fused::attention && suits_attention_rule(step, op))
    return attention_gradients(in, op, gradient);
  if ((op.kind == Fused::layer_norm || op.kind == Fused::rms_norm) && !step.wanted[1])
    return row_norm_gradients(in, op, gradient);
  if (op.kind == Fused::batch_norm) return batch_norm_gradients(in, op, gradient);
  return std::nullopt;
}

}  // namespace weft::autodiff
