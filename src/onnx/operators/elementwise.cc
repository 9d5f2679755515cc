#include <algorithm>
#include <cctype>

#include "onnx/operators/families.h"

namespace weft::onnx {
namespace {

using X = const Tensor&;

template <Tensor (*apply)(X)>
Tensor unary(O op) {
  return apply(op[0]);
}

/// Before opset 7, the second operand could line up with any axis of the first.
Tensor second_operand(O op) {
  if (op.opset() >= 7 || !op.flag("broadcast") || !op.has("axis")) return op[1];
  return placed_at(op[1], op.axis(op[0], 0), op[0].rank());
}

template <auto apply>
Tensor binary(O op) {
  return apply(op[0], second_operand(op));
}

template <auto apply>
Tensor folded(O op) {
  Tensor result = op[0];
  for (int i = 1; i < op.input_count(); ++i) result = apply(result, op[i]);
  return result;
}

Tensor divide(O op) {
  return is_floating(op[0].dtype()) ? op[0] / second_operand(op)
                                    : trunc_divide(op[0], second_operand(op));
}

Tensor power(O op) {
  const Tensor &base = op[0], exponent = second_operand(op);
  if (!is_floating(base.dtype())) {
    const DType exact = is_floating(exponent.dtype()) ? DType::f64 : base.dtype();
    return cast(pow(cast(base, exact), cast(exponent, exact)), base.dtype());
  }
  // A number lets a small power become multiplications.
  if (literal_in(exponent)) return pow(base, op.real(1));
  return cast(pow(wide(base), cast(exponent, wide(base).dtype())), base.dtype());
}

Tensor clip(O op) {
  const auto bound = [&](const char* name, int input) -> std::optional<Operand> {
    if (op.has(name)) return op.real(name, 0);
    return op.has(input) ? std::optional<Operand>(reshape(op[input], {})) : std::nullopt;
  };
  const auto low = bound("min", 1), high = bound("max", 2);
  return low || high ? clamp(op[0], low, high) : op[0];
}

Tensor prelu(O op) {
  const bool is_per_channel = op.opset() < 7 && op[1].rank() == 1 && op[0].rank() > 1;
  return where(op[0] < 0, op[0] * (is_per_channel ? placed_at(op[1], 1, op[0].rank()) : op[1]),
               op[0]);
}

Tensor is_inf(O op) {
  return ((op[0] == kInfinity) & op.flag("detect_positive", true)) |
         ((op[0] == -kInfinity) & op.flag("detect_negative", true));
}

Tensor shrink(O op) {
  const double bound = op.real("lambd", 0.5), bias = op.real("bias", 0);
  const Tensor& x = op[0];
  return cast(where(x < -bound, x + bias, where(x > bound, x - bias, 0)), x.dtype());
}

Tensor bit_cast(O op) {
  const DType to = op.dtype("to");
  if (size_of(to) != size_of(op[0].dtype()))
    op.fail("{} and {} differ in width", op[0].dtype(), to);
  return from_bytes(op[0].bytes(), op[0].shape(), to);
}

Tensor gelu_by_attribute(O op, X x) {
  return gelu(x, {.tanh = op.choice("approximate", {"none", "tanh"}) == "tanh"});
}

Tensor swish(X x, double alpha) { return alpha == 1 ? silu(x) : x * sigmoid(x * alpha); }

struct Formula {
  std::string_view name;
  Tensor (*apply)(X x, double alpha, double beta);
  /// The defaults of the settings that it has.
  std::optional<float> alpha = {}, beta = {};
};

const Formula& formula_named(std::string_view name) {
  static constexpr Formula kFormulas[] = {
      {"Relu", [](X x, double, double) { return relu(x); }},
      {"Tanh", [](X x, double, double) { return tanh(x); }},
      {"Sigmoid", [](X x, double, double) { return sigmoid(x); }},
      {"Softsign", [](X x, double, double) { return x / (1 + abs(x)); }},
      {"Softplus", [](X x, double, double) { return softplus(x); }},
      {"LeakyRelu", [](X x, double a, double) { return leaky_relu(x, a); }, 0.01F},
      {"Elu", [](X x, double a, double) { return elu(x, a); }, 1},
      {"ThresholdedRelu", [](X x, double a, double) { return where(x > a, x, 0); }, 1},
      {"HardSigmoid", [](X x, double a, double b) { return clamp(x * a + b, 0, 1); }, 0.2F, 0.5F},
      {"Affine", [](X x, double a, double b) { return x * a + b; }, 1, 0},
      {"ScaledTanh", [](X x, double a, double b) { return tanh(x * b) * a; }, 1, 1},
      {"Clip", [](X x, double a, double b) { return clamp(x, a, b); }, -kInfinity, kInfinity},
  };
  // Exporters differ in the case of these names.
  const auto lower = [](unsigned char c) { return std::tolower(c); };
  for (const Formula& formula : kFormulas) {
    if (std::ranges::equal(formula.name, name, {}, lower, lower)) return formula;
  }
  Op::refuse(fmt::format("the activation \"{}\"", name));
}

Tensor activation(O op) {
  const auto setting = [&](const char* name) {
    return op.has(name) ? std::optional(op.get<float>(name)) : std::nullopt;
  };
  return Activation{op.node().op->name, setting("alpha"), setting("beta")}(op[0]);
}

}  // namespace

Tensor Activation::operator()(const Tensor& x) const {
  const Formula& formula = formula_named(name);
  return formula.apply(x, alpha.value_or(formula.alpha.value_or(0)),
                       beta.value_or(formula.beta.value_or(0)));
}

int Activation::settings_of(std::string_view name) {
  return int{formula_named(name).alpha.has_value()} + int{formula_named(name).beta.has_value()};
}

Family elementwise_operators() {
  return {
      {"Abs", unary<abs>},
      {"Acos", unary<acos>},
      {"Acosh", unary<acosh>},
      {"Asin", unary<asin>},
      {"Asinh", unary<asinh>},
      {"Atan", unary<atan>},
      {"Atanh", unary<atanh>},
      {"BitwiseNot", unary<bitwise_not>},
      {"Ceil", unary<ceil>},
      {"Cos", unary<cos>},
      {"Cosh", unary<cosh>},
      {"Erf", [](O op) { return cast(erf(op[0]), op[0].dtype()); }},
      {"Exp", unary<exp>},
      {"Expm1", unary<expm1>},
      {"Floor", unary<floor>},
      {"IsInf", is_inf},
      {"IsNaN", unary<isnan>},
      {"Log", unary<log>},
      {"Log1p", unary<log1p>},
      {"Neg", [](O op) { return -op[0]; }},
      {"Not", unary<logical_not>},
      {"Reciprocal", unary<reciprocal>},
      {"Round", unary<round>},
      {"Sign", unary<sign>},
      {"Sin", unary<sin>},
      {"Sinh", unary<sinh>},
      {"Sqrt", unary<sqrt>},
      {"Tan", unary<tan>},

      {"Add", binary<std::plus{}>},
      {"Sub", binary<std::minus{}>},
      {"Mul", binary<std::multiplies{}>},
      {"Div", divide},
      {"Pow", power},
      {"Mod", [](O op) { return op.flag("fmod") ? fmod(op[0], op[1]) : remainder(op[0], op[1]); }},
      {"Equal", binary<std::equal_to{}>},
      {"Less", binary<std::less{}>},
      {"LessOrEqual", binary<std::less_equal{}>},
      {"Greater", binary<std::greater{}>},
      {"GreaterOrEqual", binary<std::greater_equal{}>},
      {"And", binary<logical_and>},
      {"Or", binary<logical_or>},
      {"Xor", binary<logical_xor>},
      {"BitwiseAnd", binary<bitwise_and>},
      {"BitwiseOr", binary<bitwise_or>},
      {"BitwiseXor", binary<bitwise_xor>},
      {"BitShift",
       [](O op) {
         return (op.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? shift_left : shift_right)(
             op[0], op[1]);
       }},
      {"Max", folded<maximum>},
      {"Min", folded<minimum>},
      {"Sum", folded<std::plus{}>},
      {"Mean", [](O op) { return folded<std::plus{}>(op) / op.input_count(); }},
      {"Where", [](O op) { return where(op[0], op[1], op[2]); }},
      {"Clip", clip},

      {"Cast", [](O op) { return cast(op[0], op.dtype("to")); }, {.since = 6}},
      {"CastLike", [](O op) { return cast(op[0], op[1].dtype()); }, {.only_type_of = 1}},
      {"BitCast", bit_cast, {.can_trace = never}},

      {"Elu", activation},
      {"HardSigmoid", activation},
      {"LeakyRelu", activation},
      {"Relu", activation},
      {"Sigmoid", activation},
      {"Softplus", activation},
      {"Softsign", activation},
      {"Tanh", activation},
      {"ThresholdedRelu", activation},
      {"Celu", [](O op) { return elu(op[0] / op.real("alpha", 1)) * op.real("alpha", 1); }},
      {"Selu",
       [](O op) {
         return elu(op[0], op.real("alpha", 1.67326319F)) * op.real("gamma", 1.05070102F);
       }},
      {"Gelu", [](O op) { return gelu_by_attribute(op, op[0]); }},
      {"GeGLU", [](O op) { return gelu_by_attribute(op, op[0]) * op[1]; }},
      {"HardSwish", unary<hardswish>},
      {"Mish", [](O op) { return op[0] * tanh(softplus(op[0])); }},
      {"PRelu", prelu},
      {"Shrink", shrink},
      {"Swish", [](O op) { return swish(op[0], op.real("alpha", 1)); }},
      {"SwiGLU", [](O op) { return swish(op[0], op.real("alpha", 1)) * op[1]; }},

      {"com.microsoft.Gelu", [](O op) { return gelu(op[0]); }},
      {"com.microsoft.BiasGelu", [](O op) { return gelu(op[0] + op[1]); }},
      {"com.microsoft.FastGelu",
       [](O op) { return gelu(plus(op[0], op.optional(1)), {.tanh = true}); }},
      {"com.microsoft.QuickGelu", [](O op) { return swish(op[0], op.real("alpha", 1.702F)); }},
  };
}

}  // namespace weft::onnx
