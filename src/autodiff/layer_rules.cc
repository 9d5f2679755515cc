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

/// Takes gradients back through the steps of a recurrent layer. Gives those of the first states,
/// and those of the gates: what the input gives them and, unless that includes it, what is carried.
std::pair<Tensors, Tensors> scan_back(const Fused& layer, const Tensor& turned_weights,
                                      const Tensors& gates, const Tensors& states_before,
                                      const Tensor& g) {
  const std::ptrdiff_t count = std::ssize(gates);
  const auto cell = [&](ops::Inputs in) {
    return ops::next_states(layer, in[0], count == 1 ? Tensor() : in[1], in.subspan(count));
  };
  const auto step = [&](Tensors later, const std::pair<Tensors, Tensors>& row) {
    const auto& [inputs, arriving] = row;
    for (std::size_t i = 0; i < later.size(); ++i) later[i] = later[i] + arriving[i];
    const Tensors all = gradients_through(cell, inputs, std::vector(inputs.size(), true), later);
    Tensors of_gates(all.begin(), all.begin() + count), of_states(all.begin() + count, all.end());
    const Tensor carried = matmul(of_gates.back(), turned_weights);
    of_states[0] = layer.kind == Fused::lstm ? carried : carried + of_states[0];
    return std::pair(of_states, of_gates);
  };
  Tensors inputs = gates, arriving, nothing;
  append(inputs, states_before);
  for (std::size_t i = 0; i < states_before.size(); ++i) {
    arriving.push_back(g[i]);
    nothing.push_back(zeros_like(g[i][0]));
  }
  return scan(step, nothing, std::pair(inputs, arriving), {.reverse = true});
}

Tensor expand_lstm_grad(const Fused& /*op*/, ops::Inputs in) {
  // The cell never reads the last output, so the memory can stand in for it.
  const auto [of_first, of_gates] =
      scan_back({Fused::lstm, nullptr, {}}, in[1], {in[0]}, {in[2], in[2]}, in[3]);
  const Tensor both = concat(of_first, -1);
  return concat({of_gates[0], unsqueeze(concat({both, zeros_like(both)}, -1), 0)});
}

/// The same as one node, which a back end may run as one kernel.
std::pair<Tensors, Tensors> lstm_back(const Tensor& turned_weights, const Tensor& gates,
                                      const Tensor& cells_before, const Tensor& g) {
  const Fused op{Fused::lstm_grad, expand_lstm_grad,
                 with_size(gates.shape(), 0, gates.size(0) + 1)};
  const Tensor all = ir::emit(op, {gates, turned_weights, cells_before, g});
  const Tensors last = split(all[-1], g.size(-1), -1);
  return {{last[0], last[1]}, {slice(all, 0, 0, -1)}};
}

/// Only the gradient of the last output needs a product in each step. The gates, and the weights'
/// gradient, are each one product over all the steps.
Tensors recurrent_gradients(const Step& step, const Fused& op, const Tensor& g) {
  const Tensors& in = step.inputs;
  const bool is_lstm = op.kind == Fused::lstm;
  Tensors before;
  for (const Tensor& first : ops::first_states(op, in))
    before.push_back(concat({unsqueeze(first, 0), slice(step.result[before.size()], 0, 0, -1)}));
  const auto carry = [&](ops::Inputs x) { return Tensors{ops::carried_by(op, x, before[0])}; };
  const Tensor carried = carry(in)[0], turned = transpose(in[1]);
  const auto [of_first, of_gates] = is_lstm ? lstm_back(turned, in[0] + carried, before[1], g)
                                            : scan_back(op, turned, {in[0], carried}, before, g);
  Tensors all =
      gradients_through(carry, in, {false, true, false, !is_lstm}, std::array{of_gates.back()});
  all[0] = of_gates[0];
  std::ranges::copy(of_first, all.begin() + 2);
  return all;
}

}  // namespace

std::optional<Tensors> layer_gradients(const Step& step, const Fused& op, const Tensor& gradient) {
  const Tensors& in = step.inputs;
  const bool is_plain = std::ranges::all_of(in, [&](const Tensor& x) {
    return x.dtype() == gradient.dtype() && !x.shape().is_named() && x.numel() > 0;
  });
  if (!is_plain || gradient.dtype() < DType::f32) return std::nullopt;
  if (op.is_recurrent()) return recurrent_gradients(step, op, gradient);
  if (op.kind == Fused::attention && suits_attention_rule(step, op))
    return attention_gradients(in, op, gradient);
  if ((op.kind == Fused::layer_norm || op.kind == Fused::rms_norm) && !step.wanted[1])
    return row_norm_gradients(in, op, gradient);
  if (op.kind == Fused::batch_norm) return batch_norm_gradients(in, op, gradient);
  return std::nullopt;
}

}  // namespace weft::autodiff
