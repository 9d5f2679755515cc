// The one table of gradient rules. They are written in the tensor language, so they can be
// differentiated in turn.

#include "autodiff/rules.h"

#include <weft/grad.h>

#include "core/error.h"
#include "core/util.h"
#include "ops/support.h"

namespace weft::autodiff {
namespace {

using namespace ir;

struct Rules {
  const std::vector<Tensor>& in;
  const Tensor& y;
  const Tensor& g;
  int wanted;

  const Tensor& x() const { return in[wanted]; }
  /// The other input of two.
  const Tensor& other() const { return in[1 - wanted]; }

  Tensor operator()(const OneOf<Input, Data, Constant, Size, Iota> auto& op) const {
    fail("grad", "{} has no inputs", op.name());
  }

  Tensor operator()(const Identity&) const { return g; }

  Tensor operator()(const Unary& op) const {
    // clang-format off
    switch (op.kind) {
      case Unary::neg: return -g;
      case Unary::abs: return g * (cast(x() > 0, g.dtype()) - cast(x() < 0, g.dtype()));
      case Unary::sqrt: return g / (y + y);
      case Unary::exp: return g * y;
      case Unary::log: return g / x();
      case Unary::relu: break;
    }
    // clang-format on
    // Testing the result leaves the input free to stay inside the kernel that makes it.
    return where(y <= zeros_like(y), zeros_like(g), g);
  }

  Tensor operator()(const Binary& op) const {
    // clang-format off
    switch (op.kind) {
      case Binary::add: return g;
      case Binary::sub: return wanted == 0 ? g : -g;
      case Binary::mul: return g * other();
      case Binary::div: return wanted == 0 ? g / in[1] : -g * (y / in[1]);
      case Binary::maximum: return where(x() < other(), 0, where(x() == other(), g * 0.5, g));
      case Binary::minimum: return where(x() > other(), 0, where(x() == other(), g * 0.5, g));
      default: fail("grad", "{} has no floating result", op.name());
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
    return emit(Pad{op.start, op.step, x().shape()}, {g});
  }
  Tensor operator()(const Pad& op) const {
    return emit(Slice{op.start, op.step, x().shape()}, {g});
  }

  Tensor operator()(const Permute& op) const { return permute(g, inverse(op.axes)); }

  Tensor operator()(const Reduce& op) const {
    if (op.kind == Reduce::sum) return broadcast_to(g, x().shape());
    const Tensor wins = cast(x() == y, g.dtype());
    return wins * (g / sum(wins, op.axes, {.keepdims = true}));
  }

  Tensor operator()(const Matmul&) const {
    return wanted == 0 ? matmul(g, transpose(in[1])) : matmul(transpose(in[0]), g);
  }

  Tensor operator()(const Conv& op) const {
    const Tensor& images = op.role == Conv::input_grad ? g : in[0];
    const Tensor& filters = op.role == Conv::weight_grad ? g : in[1];
    const Tensor& outputs = op.role == Conv::forward ? g : in[op.role == Conv::input_grad ? 0 : 1];
    const auto conv = [&](Conv::Role role, const Tensor& a, const Tensor& b) {
      return emit(Conv{role, op.window, x().shape()}, {a, b});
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
    return emit(ScatterAdd{op.axis, x().shape()}, {g, in[1]});
  }

  Tensor operator()(const ScatterAdd& op) const { return take(g, in[1], op.axis); }

  Tensor operator()(const Fused& op) const {
    const auto total = [&](const Tensor& t) { return sum(t, op.axis, {.keepdims = true}); };
    // clang-format off
    switch (op.kind) {
      case Fused::softmax: return y * (g - total(g * y));
      case Fused::log_softmax: return g - exp(y) * total(g);
      case Fused::cross_entropy: return ops::cross_entropy_grad(in[0], in[1], g, op.ignore_index);
      default: return through_expansion(op);
    }
    // clang-format on
  }

  Tensor through_expansion(const Fused& op) const {
    const auto expanded = [&](const Tensor& stand_in) {
      std::vector<Tensor> inputs = in;
      inputs[wanted] = stand_in;
      return op.expand(op, inputs);
    };
    return vjp(expanded, x()).second(g);
  }
};

}  // namespace

Tensor input_gradient(const Step& step, int input, const Tensor& g) {
  return std::visit(Rules{step.inputs, step.result, g, input}, Node::of(step.result).op);
}

}  // namespace weft::autodiff
