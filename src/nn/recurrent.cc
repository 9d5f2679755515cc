#include <weft/nn/recurrent.h>
#include <weft/ops.h>
#include <weft/random.h>

#include <array>

#include "core/error.h"
#include "nn/support.h"

namespace weft::nn {
namespace {

using std::int64_t;
using Tensors = std::vector<Tensor>;

/// A gather, unlike a slice, also serves a number of steps that is only a name.
Tensor last_step(const Tensor& states) {
  return states.shape()[0].is_named() ? take(states, full({}, -1)) : states[-1];
}

}  // namespace

Recurrent::Recurrent(Kind kind, int64_t features, int64_t units, const RecurrentOptions& options)
    : kind_(kind), units_(units), options_(options) {
  if (units < 1 || options.layers < 1)
    fail(name(), "needs at least one unit and one layer, not {} and {}", units, options.layers);
  checked_dropout(name(), options.dropout);
  const int64_t gates = std::array{1, 3, 4}.at(static_cast<int>(kind)) * units;
  const int directions = options.bidirectional ? 2 : 1;
  for (int64_t number = 0; number < options.layers * directions; ++number) {
    const int64_t layer = number / directions;
    const auto add = [&](const char* part, const Shape& shape) {
      weights_.push_back(
          {fmt::format("{}_l{}{}", part, layer, number % directions == 1 ? "_reverse" : ""),
           drawn_for_fan(name(), shape, units)});
    };
    add("weight_ih", {gates, layer == 0 ? features : directions * units});
    add("weight_hh", {gates, units});
    if (!options.bias) continue;
    add("bias_ih", {gates});
    add("bias_hh", {gates});
  }
}

const char* Recurrent::name() const {
  return std::array{"RNN", "GRU", "LSTM"}.at(static_cast<int>(kind_));
}

Tensors Recurrent::run_direction(const Tensor& x, int64_t number, const Tensors& first) const {
  const NamedVariable* const own = &weights_[number * (options_.bias ? 4 : 2)];
  RecurrentWeights weights{own[0].variable, own[1].variable};
  if (options_.bias) {
    weights.bias_ih = own[2].variable;
    weights.bias_hh = own[3].variable;
  }
  const auto state = [&](int i) { return first[i].defined() ? first[i][number] : Tensor(); };
  if (kind_ != Kind::lstm) return {(kind_ == Kind::rnn ? rnn : gru)(x, weights, state(0))};
  const auto [hidden, cells] = lstm(x, weights, state(0), state(1));
  return {hidden, cells};
}

Tensors Recurrent::run(const Tensor& x, Mode mode, const Tensors& first) const {
  const Blame op(name());
  const Dim features = weights_[0].variable.shape()[1];
  if (x.rank() != 3 || x.shape()[options_.batch_first ? 1 : 0] == 0 || x.shape()[2] != features)
    op.fail("the input {} is not [{}, {} features] with at least one step", x.shape(),
            options_.batch_first ? "batch, steps" : "steps, batch", features);
  const auto in_layout = [&](const Tensor& y) {
    return options_.batch_first ? transpose(y, 0, 1) : y;
  };
  Tensor steps = in_layout(x);
  const int directions = options_.bidirectional ? 2 : 1;
  const Shape state_shape{options_.layers * directions, steps.shape()[1], units_};
  for (const Tensor& state : first) {
    if (state.defined() && state.shape() != state_shape)
      op.fail("the state {} must be {} for the input {}", state.shape(), state_shape, x.shape());
  }
  std::vector<Tensors> last(first.size());
  for (int64_t layer = 0; layer < options_.layers; ++layer) {
    if (layer > 0) steps = dropout(steps, options_.dropout, mode);
    Tensors outputs;
    for (int direction = 0; direction < directions; ++direction) {
      const auto in_order = [&](const Tensor& y) { return direction == 0 ? y : flip(y, 0); };
      const Tensors states =
          run_direction(in_order(steps), (layer * directions) + direction, first);
      outputs.push_back(in_order(states[0]));
      for (std::size_t i = 0; i < states.size(); ++i) last[i].push_back(last_step(states[i]));
    }
    steps = directions == 1 ? outputs[0] : concat(outputs, -1);
  }
  Tensors results{in_layout(steps)};
  for (const Tensors& states : last) results.push_back(stack(states));
  return results;
}

RNN::RNN(int64_t features, int64_t units, const RecurrentOptions& options)
    : Recurrent(Kind::rnn, features, units, options) {}

GRU::GRU(int64_t features, int64_t units, const RecurrentOptions& options)
    : Recurrent(Kind::gru, features, units, options) {}

LSTM::LSTM(int64_t features, int64_t units, const RecurrentOptions& options)
    : Recurrent(Kind::lstm, features, units, options) {}

RecurrentResult RNN::operator()(const Tensor& x, Mode mode, const Tensor& hidden) const {
  return detail::with_tensors(RecurrentResult(), run(x, mode, {hidden}));
}

RecurrentResult GRU::operator()(const Tensor& x, Mode mode, const Tensor& hidden) const {
  return detail::with_tensors(RecurrentResult(), run(x, mode, {hidden}));
}

LstmResult LSTM::operator()(const Tensor& x, Mode mode, const Tensor& hidden,
                            const Tensor& cell) const {
  return detail::with_tensors(LstmResult(), run(x, mode, {hidden, cell}));
}

}  // namespace weft::nn
