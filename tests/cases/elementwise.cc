// Maps: unary and binary operations, activations, casts, and chains of them.

#include "cases/topics.h"

namespace weft::test {
namespace {

const Input kAny = of(kMatrix, -2, 2);
const Input kBroad = of(kMatrix, -6, 6);
const Input kPositive = of(kMatrix, 0.25, 4);
/// Clear of the poles at -1 and 1.
const Input kInsideUnit = of(kMatrix, -0.9, 0.9);
const Input kWithZeros = with(kMatrix, {0, 0, 0, 0, 0, kNan});
const Input kNonFinite = with(kMatrix, {kNan, kInf, -kInf});
const Input kWords = indices(kMatrix, -1e6, 1e6, i32);
/// Long enough to be split among threads.
const InputSizes kLong{{70'001}};

using Unary = Tensor (*)(const Tensor&);
using Binary = Tensor (*)(const Operand&, const Operand&);

/// Adds rows for operations that PyTorch spells as we do, unless told otherwise.
struct Maps {
  CaseTable& table;

  Row& unary(const std::string& name, Unary op, const Input& input) const {
    return table.add(name, "torch." + name + "(x0)", {input}, [op](In x) { return op(x[0]); })
        .elementwise()
        .timed();
  }
  Row& binary(const std::string& name, Binary op, const Input& a, const Input& b,
              const std::string& torch = "") const {
    return table
        .add(name, torch.empty() ? "torch." + name + "(x0, x1)" : torch, {a, b},
             [op](In x) { return op(x[0], x[1]); })
        .elementwise()
        .timed();
  }
  /// The second row has each integer dtype, filled with any bits.
  void bitwise(const std::string& name, Binary op, const Input& b, const std::string& torch,
               const DTypes& dtypes) const {
    binary(name, op, kWords, b, torch).no_gradient();
    on_integers(name, op, torch).in(dtypes);
  }
  /// The second row divides integers, which gives 0 where PyTorch would throw.
  void division(const std::string& name, Binary op, const std::string& torch) const {
    binary(name, op, kBroad, kPositive, torch).in(kFloats);
    on_integers(name, op, fmt::format("or_zero(lambda x0, x1: {}, x0, x1)", torch)).in(kIntegers);
    table.add(name + " by negatives", torch, {kBroad, of(kMatrix, -4, -0.25)},
              [op](In x) { return op(x[0], x[1]); });
  }
  Row& on_integers(const std::string& name, Binary op, const std::string& torch) const {
    return table
        .add(name + " of integers", torch, {kAny, kAny}, [op](In x) { return op(x[0], x[1]); })
        .no_gradient();
  }
};

// clang-format off

void add_unary(CaseTable& table) {
  const Maps maps{table};
  table.add("neg", "-x0", {kAny}, [](In x) { return -x[0]; }).in(kNumbers).elementwise().timed();
  maps.unary("abs", abs, kAny).in(kNumbers).timed_in(kOtherNumbers);
  maps.unary("sign", sign, kAny).in(kNumbers);
  maps.unary("square", square, kAny).in(kNumbers);
  maps.unary("sqrt", sqrt, kPositive).in(kAll).timed_in(kOtherFloats);
  maps.unary("rsqrt", rsqrt, kPositive).in(kAll);
  maps.unary("reciprocal", reciprocal, kPositive).in(kAll);
  maps.unary("exp", exp, kAny).in(kAll).timed_in(kOtherFloats);
  maps.unary("expm1", expm1, kAny).in(kAll);
  maps.unary("log", log, kPositive).in(kAll).timed_in(kOtherFloats);
  maps.unary("log1p", log1p, of(kMatrix, -0.75, 3)).in(kAll);
  maps.unary("log2", log2, kPositive).in(kAll);
  maps.unary("log10", log10, kPositive).in(kAll);
  maps.unary("sin", sin, kBroad).in(kAll);
  maps.unary("cos", cos, kBroad).in(kAll);
  maps.unary("tan", tan, of(kMatrix, -1.3, 1.3)).in(kAll);
  maps.unary("asin", asin, kInsideUnit).in(kAll);
  maps.unary("acos", acos, kInsideUnit).in(kAll);
  maps.unary("atan", atan, kBroad).in(kAll);
  maps.unary("sinh", sinh, kAny).in(kAll);
  maps.unary("cosh", cosh, kAny).in(kAll);
  maps.unary("tanh", tanh, kAny).in(kAll).timed_in(kOtherFloats);
  maps.unary("asinh", asinh, kBroad).in(kAll);
  maps.unary("acosh", acosh, of(kMatrix, 1.25, 6)).in(kAll);
  maps.unary("atanh", atanh, kInsideUnit).in(kAll);
  maps.unary("erf", erf, kAny).in(kAll);
  maps.unary("floor", floor, kBroad).in(kNumbers);
  maps.unary("ceil", ceil, kBroad).in(kNumbers);
  maps.unary("round", round, kBroad).in(kNumbers);
  maps.unary("trunc", trunc, kBroad).in(kNumbers);
  maps.unary("isnan", isnan, kNonFinite).in(kAll).no_gradient();
  maps.unary("isinf", isinf, kNonFinite).in(kAll).no_gradient();
  maps.unary("logical_not", logical_not, kWithZeros).in(kAll).no_gradient();
  maps.unary("bitwise_not", bitwise_not, kWords).no_gradient();
  table.add("bitwise_not of integers", "~x0", {kAny}, [](In x) { return ~x[0]; }).in(kBits).no_gradient();
  table.add("round ties", "torch.round(x0)", {with(kMatrix, {-2.5, -1.5, -0.5, 0.5, 1.5, 2.5})}, [](In x) { return round(x[0]); }).in(kFloats);
}

void add_arithmetic(CaseTable& table) {
  const Maps maps{table};
  maps.binary("add", operator+, kAny, kAny, "x0 + x1").in(kAll).also(kLong).timed_in(kOtherNumbers);
  maps.binary("sub", operator-, kAny, kAny, "x0 - x1").in(kNumbers);
  maps.binary("mul", operator*, kAny, kAny, "x0 * x1").in(kAll).timed_in(kOtherNumbers);
  maps.binary("div", operator/, kAny, kPositive, "x0 / x1").in(kAll).timed_in(kOtherFloats);
  maps.division("floor_divide", floor_divide, "torch.div(x0, x1, rounding_mode='floor')");
  maps.division("trunc_divide", trunc_divide, "torch.div(x0, x1, rounding_mode='trunc')");
  maps.division("remainder", remainder, "torch.remainder(x0, x1)");
  maps.division("fmod", fmod, "torch.fmod(x0, x1)");
  maps.binary("pow", pow, kPositive, kAny).in(kNumbers);
  for (const double power : {-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0, 3.0, 4.0, 2.5}) {
    table.add(fmt::format("pow by {}", power), fmt::format("x0 ** {}", power), {kPositive}, [=](In x) { return pow(x[0], power); }).in(kFloats);
  }
  table.add("pow by an integer", "x0 ** 3", {kAny}, [](In x) { return pow(x[0], 3); }).in(kNumbers).timed();
  table.add("pow of a number", "2 ** x0", {kAny}, [](In x) { return pow(2, x[0]); }).in(kFloats);
  table.add("pow of zeros", "x0 ** x1", {{kMatrix, 0, 2, {}, {0, 0, 0}}, {kMatrix, 1, 3, {}, {0, 1, 2}}}, [](In x) { return pow(x[0], x[1]); }).in(kWide);
  maps.binary("atan2", atan2, kAny, kAny).in(kNumbers);
  maps.binary("maximum", maximum, kAny, kAny).in(kAll).timed_in(kOtherNumbers);
  maps.binary("minimum", minimum, kAny, kAny).in(kAll);
  table.add("scaled_add", "torch.add(x0, x1, alpha=3)", {kAny, kAny}, [](In x) { return scaled_add(x[0], x[1], 3); }).in(kNumbers).elementwise().timed();
  table.add("scaled_add by a tensor", "x0 + x2 * x1", {kAny, of({37}), of({})}, [](In x) { return scaled_add(x[0], x[1], x[2]); }).in(kNumbers);
}

void add_logic(CaseTable& table) {
  const Maps maps{table};
  const Input tied = with(kMatrix, {0, 0, 0, 1, 1, 1});
  maps.binary("equal", operator==, tied, tied, "x0 == x1").in(kAll).no_gradient();
  maps.binary("not_equal", operator!=, tied, tied, "x0 != x1").in(kAll).no_gradient();
  maps.binary("less", operator<, tied, tied, "x0 < x1").in(kAll).no_gradient().timed_in(kOtherNumbers);
  maps.binary("less_equal", operator<=, tied, tied, "x0 <= x1").in(kAll).no_gradient();
  maps.binary("greater", operator>, tied, tied, "x0 > x1").in(kAll).no_gradient();
  maps.binary("greater_equal", operator>=, tied, tied, "x0 >= x1").in(kAll).no_gradient();
  maps.binary("logical_and", logical_and, kWithZeros, kWithZeros).in(kAll).no_gradient();
  maps.binary("logical_or", logical_or, kWithZeros, kWithZeros).in(kAll).no_gradient();
  maps.binary("logical_xor", logical_xor, kWithZeros, kWithZeros).in(kAll).no_gradient();
  maps.bitwise("bitwise_and", bitwise_and, kWords, "x0 & x1", kBits);
  maps.bitwise("bitwise_or", bitwise_or, kWords, "x0 | x1", kBits);
  maps.bitwise("bitwise_xor", bitwise_xor, kWords, "x0 ^ x1", kBits);
  maps.bitwise("shift_left", shift_left, indices(kMatrix, 0, 32, i32), "x0 << x1", kIntegers);
  maps.bitwise("shift_right", shift_right, indices(kMatrix, 0, 32, i32), "x0 >> x1", kIntegers);
  table.add("where", "torch.where(x0, x1, x2)", {mask(kMatrix), kAny, kAny}, [](In x) { return where(x[0], x[1], x[2]); }).in(kAll).elementwise().timed().timed_in(kOtherNumbers);
  table.add("where with a number", "torch.where(x0, 3, x1)", {mask({7, 1}), of({37})}, [](In x) { return where(x[0], 3, x[1]); }).in(kNumbers);
  table.add("clamp", "torch.clamp(x0, 0, 1)", {kAny}, [](In x) { return clamp(x[0], 0, 1); }).in(kNumbers).elementwise().timed();
  table.add("clamp from below", "torch.clamp(x0, -0.5)", {kAny}, [](In x) { return clamp(x[0], -0.5); }).in(kFloats);
  table.add("clamp from above", "torch.clamp(x0, None, 0.5)", {kAny}, [](In x) { return clamp(x[0], std::nullopt, 0.5); }).in(kFloats);
  table.add("clamp at its bounds", "torch.clamp(x0, 0, 0.5)", {with(kMatrix, {0, 0.5})}, [](In x) { return clamp(x[0], 0, 0.5); });
  table.add("clamp by tensors", "torch.clamp(x0, x1, x2)", {kAny, of({37}, -1, -0.25), of({7, 1}, 0.25, 1)}, [](In x) { return clamp(x[0], x[1], x[2]); }).in(kFloats).views();
}

void add_activations(CaseTable& table) {
  const auto add = [&](const char* name, const char* torch, const Function& function) -> Row& {
    return table.add(name, torch, {kBroad}, function).in(kFloats).elementwise();
  };
  add("relu", "torch.relu(x0)", [](In x) { return relu(x[0]); }).in(kNumbers).timed().timed_in(kOtherNumbers);
  add("leaky_relu", "F.leaky_relu(x0)", [](In x) { return leaky_relu(x[0]); }).timed();
  add("leaky_relu steep", "F.leaky_relu(x0, 1.5)", [](In x) { return leaky_relu(x[0], 1.5); });
  add("elu", "F.elu(x0)", [](In x) { return elu(x[0]); }).timed();
  add("elu scaled", "F.elu(x0, 0.5)", [](In x) { return elu(x[0], 0.5); });
  add("sigmoid", "torch.sigmoid(x0)", [](In x) { return sigmoid(x[0]); }).timed().timed_in(kOtherFloats);
  add("gelu", "F.gelu(x0)", [](In x) { return gelu(x[0]); }).timed().timed_in(kOtherFloats);
  add("gelu approximate", "F.gelu(x0, approximate='tanh')", [](In x) { return gelu(x[0], {.tanh = true}); }).timed();
  add("silu", "F.silu(x0)", [](In x) { return silu(x[0]); }).timed();
  add("softplus", "F.softplus(x0)", [](In x) { return softplus(x[0]); }).timed();
  add("softplus sharp", "F.softplus(x0, 2, 5)", [](In x) { return softplus(x[0], {.beta = 2, .threshold = 5}); });
  add("hardswish", "F.hardswish(x0)", [](In x) { return hardswish(x[0]); }).timed();
}

void add_conversions(CaseTable& table) {
  table.add("cast widening", "x0.to(f64)", {kAny}, [](In x) { return cast(x[0], f64); }).elementwise().timed();
  table.add("cast narrowing", "x0.to(bf16)", {kAny}, [](In x) { return cast(x[0], bf16); }).elementwise().timed();
  table.add("cast truncating", "x0.to(i32)", {of(kMatrix, -300, 300)}, [](In x) { return cast(x[0], i32); }).no_gradient().views().timed();
  for (const DType to : kAll) {
    table.add("cast to " + to_string(to), fmt::format("saturated(x0, {})", to_string(to)), {{{301}, -300, 300, {}, {kNan, kInf, -kInf, 0, 5e9, -1e19}}}, [to](In x) { return cast(x[0], to); }).in(kAll).no_gradient();
  }
  // Dividing by a power of two is exact, so every library sees the same ties.
  table.add("quantize", "(torch.round(x0 * 32) + 128).clamp_(0, 255).to(u8)", {kBroad}, [](In x) { return quantize(x[0], 1.0 / 32, 128); }).in(kWide).no_gradient().views().ranks(0).empty().timed();
  table.add("quantize 16-bit floats", "(torch.round(x0.float() * 32) + 3).clamp(0, 255).to(u8)", {kBroad}, [](In x) { return quantize(x[0], 1.0 / 32, 3); }).in({f16, bf16}).no_gradient();
  table.add("quantize ties away", "(torch.trunc(x0.double() * 32 + x0.sign() / 2) - 3).clamp(-128, 127).to(i8)", {kBroad}, [](In x) { return quantize(x[0], 1.0 / 32, -3, {.dtype = i8, .half_away_from_zero = true}); }).no_gradient();
  table.add("quantize by rows", "(torch.round(x0 / x1) + x2).clamp(0, 255).to(u8)", {kBroad, of({7, 1}, 0.02, 0.1), indices({7, 1}, 100, 150, u8)}, [](In x) { return quantize(x[0], x[1], x[2]); }).no_gradient();
  table.add("dequantize", "x0.float().sub_(128).mul_(0.05)", {indices(kMatrix, 0, 255, u8)}, [](In x) { return dequantize(x[0], 0.05, 128); }).no_gradient().views().ranks(0).empty().timed();
  table.add("dequantize by rows", "(x0.float() - x2) * x1", {indices(kMatrix, -128, 127, i8), of({7, 1}, 0.02, 0.1), indices({7, 1}, -20, 20, i8)}, [](In x) { return dequantize(x[0], x[1], x[2]); }).no_gradient();
}

void add_chains(CaseTable& table) {
  table.add("chain with numbers", "(3 - x0) * 2 + 1", {kAny}, [](In x) { return (3 - x[0]) * 2 + 1; }).in(kNumbers).elementwise().also(kLong);
  table.add("chain sigmoid", "1 / (1 + torch.exp(-x0))", {kAny}, [](In x) { return 1 / (1 + exp(-x[0])); }).in(kWide).elementwise().also(kLong);
  table.add("chain of branches", "(x0 + x1) * (x0 - x2) + torch.where(x0 > x1, x1 / x2, 3 * x0)", {kAny, kAny, kPositive}, [](In x) { return (x[0] + x[1]) * (x[0] - x[2]) + where(x[0] > x[1], x[1] / x[2], 3 * x[0]); }).in(kWide).elementwise().also(kLong);
  table.add("chain wrapping midway", "torch.maximum(x0 * x1, x0 + x1)", {kAny, kAny}, [](In x) { return maximum(x[0] * x[1], x[0] + x[1]); }).in(kNumbers).kinked().elementwise();
  table.add("chain of mixed dtypes", "x0 * (x1 / 256) + x2", {kAny, indices(kMatrix, 0, 255, u8), mask(kMatrix)}, [](In x) { return x[0] * (x[1] / 256) + x[2]; }).in(kWide).elementwise().also(kLong);
  table.add("chain with its flip", "x0 + (x0 * 2).flip(0)", {of({1000})}, [](In x) { return x[0] + flip(x[0] * 2); });
}

void add_broadcasts(CaseTable& table) {
  table.add("broadcast three ways", "x0 + x1 * x2", {of({2, 1, 1}), of({1, 3, 1}), of({1, 1, 4})}, [](In x) { return x[0] + x[1] * x[2]; }).in(kNumbers);
  table.add("broadcast product", "x0 * x1", {of({}), of({5, 67})}, [](In x) { return x[0] * x[1]; }).in(kNumbers)
      .also({{3, 6, 5, 7}, {6, 1, 1}}).also({{0, 4}, {1, 4}}).also({{2, 1, 2, 1, 3, 1, 2, 1}, {2, 1, 3, 1, 2, 1, 3}});
  table.add("broadcast difference", "x0 - x1", {of({301, 1}), of({259})}, [](In x) { return x[0] - x[1]; })
      .also({{9001, 3}, {3}}).timed({{32, 32}, {32}}, {{1024, 1024}, {1024}});
}

// clang-format on

}  // namespace

void add_elementwise(CaseTable& table) {
  add_unary(table);
  add_arithmetic(table);
  add_logic(table);
  add_activations(table);
  add_conversions(table);
  add_chains(table);
  add_broadcasts(table);
}

}  // namespace weft::test
