// The one table of gradient rules. They are written in the tensor language, so they can be
// differentiated in turn.

#include "autodiff/rules.h"

#include <numbers>

#include "ops/fused.h"
#include "ops/windows.h"

namespace weft::autodiff {
namespace {

using namespace ir;

/// The gradient of one input. An undefined one is zero.
struct Rules {
  const std::vector<Tensor>& in;
  const Tensor& y;
  const Tensor& g;
  int wanted;

  const Tensor& x() const { return in[wanted]; }
  /// The other input of two.
  const Tensor& other() const { return in[1 - wanted]; }

  /// These have no floating input and result, or are left to `input_gradients`.
  Tensor operator()(const OneOf<Input, Data, Constant, Size, Iota, Sort, Check, Callback, Concat,
                                Loop, Custom> auto&) const {
    return {};
  }

  Tensor operator()(const Identity&) const { return wanted == 0 ? g : Tensor(); }

  Tensor operator()(const Unary& op) const {
    using namespace std::numbers;
    // clang-format off
    switch (op.kind) {
      case Unary::neg: return -g;
      case Unary::abs: return g * sign(x());
      // Testing the result leaves the input free to stay inside the kernel that makes it.
      case Unary::relu: return where(y <= zeros_like(y), zeros_like(g), g);
      case Unary::sqrt: return g / (y + y);
      case Unary::floor: case Unary::ceil: case Unary::round: case Unary::trunc: break;
      case Unary::exp: return g * y;
      case Unary::expm1: return g * (y + 1);
      case Unary::log: return g / x();
      case Unary::log1p: return g / (x() + 1);
      case Unary::log2: return g / (x() * ln2);
      case Unary::log10: return g / (x() * ln10);
      case Unary::sin: return g * cos(x());
      case Unary::cos: return g * -sin(x());
      case Unary::tan: return g * (y * y + 1);
      case Unary::asin: return g / sqrt((1 - x()) * (1 + x()));
      case Unary::acos: return g / -sqrt((1 - x()) * (1 + x()));
      case Unary::atan: return g / (x() * x() + 1);
      case Unary::sinh: return g * cosh(x());
      case Unary::cosh: return g * sinh(x());
      case Unary::tanh: return g * (1 - y * y);
      case Unary::asinh: return g / sqrt(x() * x() + 1);
      case Unary::acosh: return g / sqrt((x() - 1) * (x() + 1));
      case Unary::atanh: return g / ((1 - x()) * (1 + x()));
      case Unary::erf: return g * (exp(-(x() * x())) * (2 * inv_sqrtpi));
      case Unary::gelu: return emit(ops::gelu_grad_op(y.shape()), {x(), g});
      case Unary::sigmoid: return g * (y * (1 - y));
    }
    // clang-format on
    return {};
  }

  Tensor operator()(const Binary& op) const {
    const Tensor &a = in[0], &b = in[1];
    // clang-format off
    switch (op.kind) {
      case Binary::add: return g;
      case Binary::sub: return wanted == 0 ? g : -g;
      case Binary::mul: return g * other();
      case Binary::maximum: return where(x() < other(), 0, where(x() == other(), g * 0.5, g));
      case Binary::minimum: return where(x() > other(), 0, where(x() == other(), g * 0.5, g));
      case Binary::div: return wanted == 0 ? g / b : -g * (y / b);
      case Binary::fmod: return wanted == 0 ? g : g * round((y - a) / b);
      case Binary::atan2: return g * (wanted == 0 ? b : -a) / (a * a + b * b);
      // At a base of 0, the factor that would be infinite is replaced where its partner is 0.
      case Binary::pow: return wanted == 0 ? g * (b * pow(a, where((a == 0) & (b == 0), 1, b - 1)))
                                           : g * (y * log(where((a == 0) & (b >= 0), 1, a)));
      default: return {};
    }
    // clang-format on
  }

  Tensor operator()(const Select&) const {
    return wanted == 1 ? where(in[0], g, zeros_like(g)) : where(in[0], zeros_like(g), g);
  }

  Tensor operator()(const Cast&) const { return cast(g, x().dtype()); }
  Tensor operator()(const Reshape&) const { return reshape(g, x().shape()); }
  Tensor operator()(const Broadcast&) const { return ops::sum_to(g, x().shape()); }
  Tensor operator()(const Slice& op) const {
    return emit(Pad{op.start, op.step, x().shape()}, {g, ops::literal(0, g.dtype())});
  }
  Tensor operator()(const Pad& op) const {
    return emit(Slice{op.start, op.step, x().shape()}, {g});
  }

  Tensor operator()(const Permute& op) const { return permute(g, inverse(op.axes)); }

  Tensor operator()(const Unfold& op) const {
    return cast(emit(Fold{op.window, x().shape()}, {ops::widened(g)}), g.dtype());
  }
  Tensor operator()(const Fold& op) const { return emit(Unfold{op.window, x().shape()}, {g}); }

  Tensor operator()(const Reduce& op) const {
    if (op.kind == Reduce::sum) return broadcast_to(g, x().shape());
    if (op.kind == Reduce::prod) return product_of_others(op.axes) * g;
    const Tensor wins = ops::widened(cast(x() == y, g.dtype()));
    return cast(wins * (g / sum(wins, op.axes, ops::kKeepDims)), g.dtype());
  }

  /// From running products in both directions, since dividing the whole would fail at zero.
  Tensor product_of_others(const std::vector<int>& axes) const {
    Tensor others, part = x();
    for (const int axis : axes) {
      const auto running = [&](bool reverse) {
        return emit(Cumulate{Cumulate::prod, axis, reverse},
                    {ops::shifted(part, axis, reverse, 1)});
      };
      const Tensor along_axis = running(false) * running(true);
      others = others.defined() ? others * along_axis : along_axis;
      part = prod(part, axis, ops::kKeepDims);
    }
    return others;
  }

  Tensor operator()(const Cumulate& op) const {
    const auto backwards = [&](Cumulate::Kind kind, std::vector<Tensor> inputs) {
      return emit(Cumulate{kind, op.axis, !op.reverse}, std::move(inputs));
    };
    if (op.kind == Cumulate::sum) return backwards(Cumulate::sum, {g});
    const Tensor total =
        backwards(Cumulate::linear, {ops::shifted(in[0], op.axis, !op.reverse, 0), g});
    if (wanted == 1) return total;
    return total * ops::shifted(y, op.axis, op.reverse, op.kind == Cumulate::prod ? 1 : 0);
  }

  Tensor operator()(const Matmul&) const {
    return wanted == 0 ? matmul(g, transpose(in[1])) : matmul(transpose(in[0]), g);
  }

  Tensor operator()(const Conv& op) const {
    const Tensor& images = op.role == Conv::input_grad ? g : in[0];
    const Tensor& filters = op.role == Conv::weight_grad ? g : in[1];
    const Tensor& outputs = op.role == Conv::forward ? g : in[op.role == Conv::input_grad ? 0 : 1];
    const auto conv = [&](Conv::Role role, const Tensor& a, const Tensor& b) {
      return emit(Conv{role, op.window, x().shape(), op.groups}, {a, b});
    };
    if (&x() == &images) return conv(Conv::input_grad, outputs, filters);
    if (&x() == &filters) return conv(Conv::weight_grad, images, outputs);
    return conv(Conv::forward, images, filters);
  }

  Tensor operator()(const MaxPool& op) const {
    const Tensor taps = emit_all(MaxPool{op.window, op.shape, true}, {x()})[1];
    return emit(Unpool{op.window, x().shape()}, {g, taps});
  }

  Tensor operator()(const Unpool& op) const { return ops::pick_taps(g, in[1], op.window); }

  Tensor operator()(const Gather& op) const {
    return emit(Scatter{op.indexing, true}, {zeros_like(x()), in[1], g});
  }

  Tensor operator()(const Scatter& op) const {
    const auto picked = [&](const Tensor& from) {
      return emit(Gather{op.indexing}, {from, in[1]});
    };
    if (wanted == 0) return op.adds ? g : emit(op, {g, in[1], zeros_like(in[2])});
    if (op.adds || op.indexing.user == nullptr) return picked(g);
    // A value that a repeated index overwrote has no effect.
    const Tensor numbers = ops::positions_along(x().shape(), op.indexing.axis, DType::i64);
    const Tensor last =
        picked(emit(op, {zeros(y.shape(), DType::i64), in[1], broadcast_to(numbers, x().shape())}));
    return where(last == numbers, picked(g), zeros_like(x()));
  }

  /// Each rank's gradient is that of the sum of all ranks' results.
  Tensor operator()(const Collective& op) const {
    using Exchange = detail::Exchange;
    const auto across = [&](Exchange::Kind kind, const Tensor& part) {
      return collective(*op.transport, {kind, op.exchange.user}, part);
    };
    if (op.exchange.kind == Exchange::all_gather) return across(Exchange::reduce_scatter, g);
    if (op.exchange.kind == Exchange::reduce_scatter) return across(Exchange::all_gather, g);
    Tensor total = across(Exchange::sum, g);
    if (op.exchange.kind == Exchange::sum) return total;
    // Not zeros_like, since a second derivative must take the same path on every rank.
    if (op.exchange.kind == Exchange::broadcast)
      return where(full({}, op.transport->rank() == op.exchange.root, DType::boolean), total, 0);
    const Tensor wins = cast(x() == y, g.dtype());
    return wins * total / across(Exchange::sum, wins);
  }

  Tensor operator()(const Fused& op) const {
    const auto total = [&](const Tensor& t) { return sum(t, op.axis, ops::kKeepDims); };
    // clang-format off
    switch (op.kind) {
      case Fused::softmax: return y * (g - total(g * y));
      case Fused::log_softmax: return g - exp(y) * total(g);
      case Fused::cross_entropy: return emit(ops::cross_entropy_grad_op(x().shape(), op.ignore_index), {in[0], in[1], g});
      case Fused::clamp: return ops::sum_to(where(is_chosen_by_clamp(), g, zeros_like(g)), x().shape());
      default: return {};
    }
    // clang-format on
  }

  Tensor is_chosen_by_clamp() const {
    const Tensor &value = in[0], &low = in[1], &high = in[2];
    if (wanted == 0) return (value >= low) & (value <= high);
    return wanted == 1 ? (value < low) & (low <= high) : (value > high) | (low > high);
  }
};

bool has_own_rule(const Fused& op) {
  return op.kind == Fused::softmax || op.kind == Fused::log_softmax ||
         op.kind == Fused::cross_entropy || op.kind == Fused::clamp;
}

std::vector<Tensor> custom_gradients(const Step& step, const Custom& op, const Tensor& g) {
  const std::span inputs = std::span(step.inputs).subspan(1);
  std::vector<Tensor> gradients = (*op.backward)(inputs, step.result, g);
  if (gradients.size() != inputs.size())
    fail("custom_vjp", "the rule gives {} gradients for {} inputs", gradients.size(),
         inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (step.wanted[i + 1] && gradients[i].defined() && gradients[i].type() != inputs[i].type())
      fail("custom_vjp", "input {} is {}, but the rule gives {}", i, inputs[i].type(),
           gradients[i].type());
  }
  // What the forward function captured gets its gradient in the usual way.
  gradients.insert(gradients.begin(), g);
  return gradients;
}

}  // namespace

std::vector<Tensor> input_gradients(const Step& step, std::span<const Tensor> output_gradients) {
  const Primitive& op = step.op();
  const Tensor& g = output_gradients[0];
  // These find the gradients of all inputs together.
  if (is<Loop>(op)) return loop_gradients(step, output_gradients);
  if (const auto* custom = std::get_if<Custom>(&op)) return custom_gradients(step, *custom, g);
  if (const auto* concat = std::get_if<Concat>(&op))
    return split(g, map_each(step.inputs, [&](const Tensor& x) { return x.shape()[concat->axis]; }),
                 concat->axis);
  if (const auto* fused = std::get_if<Fused>(&op); fused != nullptr && !has_own_rule(*fused)) {
    if (auto together = layer_gradients(step, *fused, g)) return *std::move(together);
    const auto expansion = [&](std::span<const Tensor> in) {
      return std::vector{fused->expand(*fused, in)};
    };
    return gradients_through(expansion, step.inputs, step.wanted, output_gradients,
                             detail::Forms::as_written);
  }
  std::vector<Tensor> gradients(step.inputs.size());
  for (int i = 0; i < std::ssize(gradients); ++i) {
    if (step.wanted[i]) gradients[i] = std::visit(Rules{step.inputs, step.result, g, i}, op);
  }
  return gradients;
}

std::vector<Tensor> gradients_through(
    detail::FunctionRef<std::vector<Tensor>(std::span<const Tensor>)> function,
    const std::vector<Tensor>& inputs, const std::vector<bool>& wanted,
    std::span<const Tensor> output_gradients, detail::Forms forms) {
  const auto spread = [&](std::span<const Tensor> some, std::vector<Tensor> all) {
    for (std::size_t i = 0, next = 0; i < all.size(); ++i) {
      if (wanted[i]) all[i] = some[next++];
    }
    return all;
  };
  std::vector<Tensor> arguments;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (wanted[i]) arguments.push_back(inputs[i]);
  }
  const detail::Tape tape(
      arguments,
      [&](std::span<const Tensor> stand_ins) { return function(spread(stand_ins, inputs)); },
      forms);
  return spread(tape.pull_back({output_gradients.begin(), output_gradients.end()}),
                std::vector<Tensor>(inputs.size()));
}

}  // namespace weft::autodiff
