#include "plan/epilogue.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/quote.h"

namespace weft::plan {
namespace {

/// Peels the steps of an epilogue off a program's result, the last first.
class Matcher {
 public:
  Matcher(const Kernel& kernel, int column_axis)
      : kernel_(kernel), column_axis_(column_axis), value_(kernel.program.results[0]) {}

  std::optional<Epilogue> match() {
    Epilogue epilogue;
    const bool is_integer = sums_integers(kernel_.narrowing());
    if (is_integer && size_of(at(value_).dtype) < sizeof(float)) {
      epilogue.requantizing = peel_requantizing();
      if (!epilogue.requantizing) return std::nullopt;
    }
    if (!is_integer || at(value_).dtype == DType::f32) peel_float_steps(epilogue);
    if (is_integer) peel_scaling(epilogue);
    return ir::is<Product>(at(value_).op) ? std::optional(epilogue) : std::nullopt;
  }

 private:
  using LayoutTest = bool (Matcher::*)(const Layout&) const;

  const Instruction& at(int value) const { return kernel_.program.code[value]; }

  void peel_float_steps(Epilogue& epilogue) {
    if (!peel_curve(epilogue)) {
      epilogue.gate = peel_gate();
      epilogue.ceiling = peel_ceiling();
      epilogue.relu = peel_relu();
    }
    epilogue.addend = peel(ir::Binary::add, &Matcher::lies_as_output);
    epilogue.bias = peel(ir::Binary::add, &Matcher::is_bias);
  }

  void peel_scaling(Epilogue& epilogue) {
    if (at(value_).dtype == DType::f32) {
      epilogue.scale = peel(ir::Binary::mul, &Matcher::is_scale);
      epilogue.converts_to_f32 = peel_cast();
    }
    if (at(value_).dtype == DType::i32)
      epilogue.integer_bias = peel(ir::Binary::add, &Matcher::is_bias);
  }

  std::optional<Requantizing> peel_requantizing() {
    const auto is_byte = [&] {
      return at(value_).dtype == DType::u8 || at(value_).dtype == DType::i8;
    };
    Requantizing steps;
    if (is_byte()) peel_cast_if_from(DType::i16);
    if (at(value_).dtype == DType::i16) {
      steps.subtrahend = peel_uniform(ir::Binary::sub).value_or(Uniform());
      if (!peel_cast() || !is_byte()) return std::nullopt;
    }
    steps.is_signed = at(value_).dtype == DType::i8;
    if (!is_byte() || !peel_cast_if_from(DType::f32)) return std::nullopt;
    steps.zero = peel_uniform(ir::Binary::add).value_or(Uniform());
    if (!is_kind<ir::Unary>(value_, ir::Unary::round)) return std::nullopt;
    value_ = at(value_).arguments[0];
    steps.divisor = peel_uniform(ir::Binary::div);
    return steps;
  }

  bool peel_cast() {
    if (!ir::is<ir::Cast>(at(value_).op)) return false;
    value_ = at(value_).arguments[0];
    return true;
  }

  bool peel_cast_if_from(DType dtype) {
    const std::vector<int>& arguments = at(value_).arguments;
    return !arguments.empty() && at(arguments[0]).dtype == dtype && peel_cast();
  }

  std::optional<Uniform> peel_uniform(ir::Binary::Kind kind) {
    const DType dtype = at(value_).dtype;
    if (const std::optional<int> input = peel(kind, &Matcher::is_uniform))
      return Uniform{input, dtype};
    if (!is_kind<ir::Binary>(value_, kind)) return std::nullopt;
    const auto* literal = std::get_if<Literal>(&at(at(value_).arguments[1]).op);
    if (literal == nullptr) return std::nullopt;
    value_ = at(value_).arguments[0];
    return Uniform{std::nullopt, dtype, literal->bits};
  }

  template <class Op>
  bool is_kind(int value, typename Op::Kind kind) const {
    const auto* op = std::get_if<Op>(&at(value).op);
    return op != nullptr && op->kind == kind;
  }

  bool is_zero(int value) const {
    const auto* literal = std::get_if<Literal>(&at(value).op);
    return literal != nullptr && literal->bits == 0;
  }

  bool lies_as_output(const Layout& layout) const {
    Layout output = kernel_.outputs[0].layout;
    output.offset = layout.offset;
    return layout.same_walk(output);
  }

  bool is_bias(const Layout& layout) const {
    return layout.distinct_elements() == layout.shape[column_axis_] &&
           layout.strides[column_axis_] == 1;
  }

  // NOLINTNEXTLINE(readability-convert-member-functions-to-static): it is a LayoutTest.
  bool is_uniform(const Layout& layout) const { return layout.distinct_elements() == 1; }
  bool is_scale(const Layout& layout) const { return is_bias(layout) || is_uniform(layout); }

  std::optional<int> input_if(int value, LayoutTest test) const {
    const auto* load = std::get_if<Load>(&at(value).op);
    if (load == nullptr || at(value).dtype != at(value_).dtype) return std::nullopt;
    return (this->*test)(kernel_.inputs[load->input].layout) ? std::optional(load->input)
                                                             : std::nullopt;
  }

  std::optional<int> peel_gate() {
    if (!ir::is<ir::Select>(at(value_).op)) return std::nullopt;
    const std::vector<int>& choices = at(value_).arguments;
    if (!is_kind<ir::Binary>(choices[0], ir::Binary::less_equal)) return std::nullopt;
    const std::vector<int>& compared = at(choices[0]).arguments;
    if (!is_zero(choices[1]) || !is_zero(compared[1])) return std::nullopt;
    const std::optional<int> gate = input_if(compared[0], &Matcher::lies_as_output);
    if (gate) value_ = choices[2];
    return gate;
  }

  /// NaN if it is no f32 literal.
  float number(int value) const {
    const auto* literal = std::get_if<Literal>(&at(value).op);
    return literal != nullptr && at(value).dtype == DType::f32
               ? read_as<float>(&literal->bits, DType::f32)
               : NAN;
  }

  /// The value as a formula in x, cut short below this depth.
  std::string formula(int value, int x, int depth) const {
    if (value == x) return "x";
    if (!std::isnan(number(value))) return fmt::format("{}", number(value));
    if (depth == 0) return "...";
    const auto inner = [&](int argument) { return formula(argument, x, depth - 1); };
    return fmt::format("{}({})", ir::name_of(at(value).op), join(at(value).arguments, ", ", inner));
  }

  bool peel_curve(Epilogue& epilogue) {
    constexpr int kDeepest = 5;
    const std::vector<int>& arguments = at(value_).arguments;
    if (arguments.empty()) return false;
    const std::vector<int>& factors = at(arguments.back()).arguments;
    const float slope = factors.empty() ? NAN : number(factors.back());
    const std::pair<std::string, Curve> curves[] = {
        {"gelu(x)", Curve::gelu},
        {"mul(sigmoid(x), x)", Curve::silu},
        {"mul(x, sigmoid(x))", Curve::silu},
        {"where(less_equal(3, x), x, mul(mul(relu(add(x, 3)), x), 0.16666667))", Curve::hardswish},
        {fmt::format("where(less(0, x), x, mul(x, {}))", slope), Curve::leaky_relu},
    };
    for (const int x : arguments) {
      const auto* found = std::ranges::find(curves, formula(value_, x, kDeepest),
                                            &std::pair<std::string, Curve>::first);
      if (found == std::end(curves)) continue;
      epilogue.curve = found->second;
      epilogue.slope = slope;
      value_ = x;
      return true;
    }
    return false;
  }

  std::optional<float> peel_ceiling() {
    if (!is_kind<ir::Binary>(value_, ir::Binary::minimum)) return std::nullopt;
    const float bound = number(at(value_).arguments[1]);
    if (std::isnan(bound)) return std::nullopt;
    value_ = at(value_).arguments[0];
    return bound;
  }

  bool peel_relu() {
    const bool is_floor_at_zero =
        is_kind<ir::Binary>(value_, ir::Binary::maximum) && is_zero(at(value_).arguments[1]);
    if (!is_floor_at_zero && !is_kind<ir::Unary>(value_, ir::Unary::relu)) return false;
    value_ = at(value_).arguments[0];
    return true;
  }

  /// An operation with an input, which is on the right unless the operation commutes.
  std::optional<int> peel(ir::Binary::Kind kind, LayoutTest test) {
    if (!is_kind<ir::Binary>(value_, kind)) return std::nullopt;
    const std::vector<int>& terms = at(value_).arguments;
    for (const int side : {0, 1}) {
      if (side == 0 && !ir::Binary{kind}.commutes()) continue;
      if (const std::optional<int> input = input_if(terms[side], test)) {
        value_ = terms[1 - side];
        return input;
      }
    }
    return std::nullopt;
  }

  const Kernel& kernel_;
  int column_axis_;
  int value_;
};

}  // namespace

std::optional<Epilogue> match_epilogue(const Kernel& kernel) {
  const auto* conv = std::get_if<ir::Conv>(&kernel.op);
  const Layout& output = kernel.outputs[0].layout;
  const int column_axis = conv != nullptr ? 1 : output.rank() - 1;
  const int vector_axis = kernel.packing.is_planar ? output.rank() - 1 : column_axis;
  if (output.shape[vector_axis] > 1 && output.strides[vector_axis] != 1) return std::nullopt;
  return Matcher(kernel, column_axis).match();
}

}  // namespace weft::plan
