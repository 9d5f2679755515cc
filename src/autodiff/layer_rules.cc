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

/// Takes gradients back through the steps of a GRU. Gives that of the first state, and those of
/// what the input gives the gates and of what is carried to them.
std::pair<Tensor, Tensors> gru_back(const Fused& layer, const Tensor& turned_weights,
                                    const Tensors& cell_inputs, const Tensor& g) {
  const auto cell = [&](ops::Inputs in) {
    return ops::next_states(layer, in[0], in[1], in.subspan(2));
  };
  const auto step = [&](const Tensor& later, const std::pair<Tensors, Tensor>& row) {
    const Tensors all =
        gradients_through(cell, row.first, {true, true, true}, std::array{later + row.second});
    return std::pair(matmul(all[1], turned_weights) + all[2], Tensors{all[0], all[1]});
  };
  return scan(step, zeros_like(g[0]), std::pair(cell_inputs, g), {.reverse = true});
}

/// The state before each step.
Tensor states_before(const Tensor& first, const Tensor& after) {
  return concat({unsqueeze(first, 0), slice(after, 0, 0, -1)});
}

Tensor expand_lstm_grad(const Fused& /*op*/, ops::Inputs in) {
  const auto step = [&](const Tensors& later, const Tensors& row) {
    const Tensor &last_cell = row[0], &input = row[2], &forget = row[3], &fresh = row[4],
                 &output = row[5];
    const Tensor shown = tanh(row[1]), of_shown = (later[0] + row[6]) * output;
    const Tensor of_cell = of_shown * (1 - square(shown)) + later[1] + row[7];
    const Tensor of_gates =
        concat({of_cell * input * fresh * (1 - input), of_cell * forget * last_cell * (1 - forget),
                of_cell * input * (1 - square(fresh)), of_shown * shown * (1 - output)},
               -1);
    return std::pair(Tensors{matmul(of_gates, in[1]), of_cell * forget}, of_gates);
  };
  Tensors rows{states_before(in[2], in[0][1])};
  for (int plane = 1; plane < ops::kStatesAndGates; ++plane) rows.push_back(in[0][plane]);
  append(rows, Tensors{in[3][0], in[3][1]});
  const auto [of_first, of_gates] =
      scan(step, Tensors(2, zeros_like(in[2])), rows, {.reverse = true});
  const Tensor both = concat(of_first, -1);
  return concat({of_gates, unsqueeze(concat({both, zeros_like(both)}, -1), 0)});
}

/// Gives the gradients of the first states, and that of the gates. The layer that it runs again
/// becomes one with the forward pass's, in `share_kept_values`.
std::pair<Tensors, Tensor> lstm_back(Fused layer, const Tensors& in, const Tensor& g) {
  layer.shape = with_size(layer.shape, 0, ops::kStatesAndGates);
  const Fused op{Fused::lstm_grad, expand_lstm_grad,
                 with_size(in[0].shape(), 0, in[0].size(0) + 1)};
  const Tensor all = ir::emit(op, {ir::emit(layer, in), transpose(in[1]), in[3], g});
  const Tensors last = split(all[-1], g.size(-1), -1);
  return {{last[0], last[1]}, slice(all, 0, 0, -1)};
}

/// Only the gradient of the last output needs a product in each step. The weights' gradient is one
/// product over all the steps.
Tensors recurrent_gradients(const Step& step, const Fused& op, const Tensor& g) {
  const Tensors& in = step.inputs;
  const Tensor before = states_before(in[2], step.result[0]);
  const auto carry = [&](ops::Inputs x) { return Tensors{ops::carried_by(op, x, before)}; };
  const auto of_weights = [&](const Tensor& of_carried) {
    return gradients_through(carry, in, {false, true, false, op.kind == Fused::gru},
                             std::array{of_carried});
  };
  if (op.kind == Fused::lstm) {
    const auto [of_first, of_gates] = lstm_back(op, in, g);
    return {of_gates, of_weights(of_gates)[1], of_first[0], of_first[1]};
  }
  const auto [of_first, of_gates] =
      gru_back(op, transpose(in[1]), {in[0], carry(in)[0], before}, g[0]);
  const Tensors all = of_weights(of_gates[1]);
  return {of_gates[0], all[1], of_first, all[3]};
}

}  // namespace

std::optional<Tensors> layer_gradients(const Step& step, const Fused& op, const Tensor& gradient) {
  const Tensors& in = step.inputs;
  const bool is_plain = std::ranges::all_of(in, [&](const Tensor& x) {
    return x.dtype() == gradient.dtype() && !x.shape().is_named() && x.numel() > 0;
  });
  if (!is_plain || gradient.dtype() < DType::f32) return std::nullopt;
  if (op.is_recurrent() && op.shape[0] != ops::kStatesAndGates)
    return recurrent_gradients(step, op, gradient);
  if (op.kind == Fused::attention && suits_attention_rule(step, op))
    return attention_gradients(in, op, gradient);
  if ((op.kind == Fused::layer_norm || op.kind == Fused::rms_norm) && !step.wanted[1])
    return row_norm_gradients(in, op, gradient);
  if (op.kind == Fused::batch_norm) return batch_norm_gradients(in, op, gradient);
  return std::nullopt;
}

}  // namespace weft::autodiff
