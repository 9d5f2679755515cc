#include <weft/grad.h>
#include <weft/ops.h>

#include <algorithm>
#include <cmath>

#include "support/random_graph/makers.h"
#include "support/spelled_out.h"

namespace weft::test::graphs {
namespace {

using X = const Tensor&;
using Unary = Tensor (*)(X);
using Binary = Tensor (*)(X, X);
/// The result's bound, given those of the operands.
using Bound = double (*)(double a, double b);

double one(double, double) { return 1; }
double two(double, double) { return 2; }
double same(double a, double b) { return std::max(a, b); }
double a_bit_more(double a, double b) { return a + b + 2; }
double added(double a, double b) { return a + b; }
double thrice(double a, double b) { return (3 * std::max(a, b)) + 1; }
double multiplied(double a, double b) { return a * b; }
double squared(double a, double) { return a * a; }
double cubed(double a, double) { return a * a * a; }
double logarithm(double a, double) { return 2 * std::log2(2 + a); }
double exponential(double a, double) { return std::exp(a); }
double with_divisor(double a, double b) { return a + 2 + (b * b); }

Maker unary(const char* name, Kind kind, Bound bound, Unary function, std::size_t weight = 1) {
  return {name, weight, {}, [=](Builder&, const Value& a) {
            return Operation{kind, bound(a.bound, 0), {a}, [=](In x) {
                               return in_dtype_of(x[0], function(x[0]));
                             }};
          }};
}

Maker binary(const char* name, Kind kind, Bound bound, Binary function, std::size_t weight = 1) {
  return {name, weight, {}, [=](Builder& builder, const Value& first) {
            std::vector<Value> pair{first, builder.partner_for(first)};
            if (builder.dice.one_in(2)) std::swap(pair[0], pair[1]);
            return Operation{kind, bound(pair[0].bound, pair[1].bound), pair,
                             [=](In x) { return in_dtype_of(x[0], function(x[0], x[1])); }};
          }};
}

Tensor with_tripled_gradient(X x) {
  return custom_vjp([](X y) { return -y; }, [](X, X, X gradient) { return 3 * gradient; })(x);
}

std::optional<Operation> complex_product(Builder& builder, const Value& a) {
  const Value b = builder.twin_for(a);
  const bool is_odd = a.size(-1) % 2 == 1;
  return Operation{polynomial, 2 * a.bound * b.bound, {a, b}, [=](In x) {
                     const auto even = [&](X y) { return is_odd ? pad(y, {0, 1}) : y; };
                     return spelled::complex_product(even(x[0]), even(x[1]));
                   }};
}

}  // namespace

void add_elementwise_makers(Makers& makers) {
  const Makers these{
      unary(
          "neg", polynomial, same, [](X x) { return -x; }, 3),
      unary(
          "1 - 2x", polynomial, thrice, [](X x) { return 1 - 2 * x; }, 6),
      unary("square", polynomial, squared, square, 4),
      unary("stop_gradient", polynomial, same, stop_gradient),
      unary("custom_vjp", polynomial, same, with_tripled_gradient),
      unary("callback", polynomial, same, [](X x) { return callback(x, [](X) {}); }),

      unary("relu", branches, same, relu, 14),
      unary("leaky_relu", branches, thrice, [](X x) { return leaky_relu(x, 3); }),
      unary("abs", branches, same, abs, 3),
      unary("sign", branches, one, sign),
      unary("floor", branches, same, [](X x) { return floor(x / 4); }),
      unary("ceil", branches, same, [](X x) { return ceil(x / 4); }),
      unary("round", branches, same, [](X x) { return round(x / 2); }),
      unary("trunc", branches, same, [](X x) { return trunc(x / 2); }),
      unary("isnan", branches, one, [](X x) { return isnan(sqrt(x)); }),
      unary("isinf", branches, one, [](X x) { return isinf(1 / x); }),
      unary("logical_not", branches, one, logical_not),
      unary(
          "clamp", branches, two, [](X x) { return clamp(x, -1, 2); }, 3),
      unary(
          "clamp twice", branches, two, [](X x) { return clamp(clamp(x, -1), -2, 1); }, 2),
      unary("hardswish", branches_and_rounds, same, hardswish),

      unary("x^2", rounds, squared, [](X x) { return pow(x, 2); }),
      unary("x^3", rounds, cubed, [](X x) { return pow(x, 3); }),
      unary("x^-1/2", rounds, one, [](X x) { return pow(positive(x), -0.5); }),
      unary("sqrt", rounds, a_bit_more, [](X x) { return sqrt(positive(x)); }),
      unary("rsqrt", rounds, one, [](X x) { return rsqrt(positive(x)); }),
      unary("reciprocal", rounds, one, [](X x) { return reciprocal(positive(x)); }),
      unary("exp", rounds, exponential, exp),
      unary("expm1", rounds, exponential, expm1),
      unary("log", rounds, logarithm, [](X x) { return log(positive(x)); }),
      unary("log1p", rounds, logarithm, [](X x) { return log1p(square(x)); }),
      unary("log2", rounds, logarithm, [](X x) { return log2(positive(x)); }),
      unary("log10", rounds, logarithm, [](X x) { return log10(positive(x)); }),
      unary("sin", rounds, one, sin),
      unary("cos", rounds, one, cos),
      unary("tan", rounds, one, [](X x) { return tan(near_zero(x)); }),
      unary("asin", rounds, one, [](X x) { return asin(near_zero(x)); }),
      unary("acos", rounds, two, [](X x) { return acos(near_zero(x)) - 1; }),
      unary("atan", rounds, two, atan),
      unary("sinh", rounds, exponential, sinh),
      unary("cosh", rounds, exponential, cosh),
      unary("tanh", rounds, one, tanh),
      unary("asinh", rounds, logarithm, asinh),
      unary("acosh", rounds, logarithm, [](X x) { return acosh(positive(x)); }),
      unary("atanh", rounds, one, [](X x) { return atanh(near_zero(x)); }),
      unary("erf", rounds, one, erf),
      unary("elu", rounds, same, [](X x) { return elu(x); }),
      unary("sigmoid", rounds, one, sigmoid),
      unary("silu", rounds, same, silu),
      unary("softplus", rounds, a_bit_more, [](X x) { return softplus(x); }),
      unary("gelu", rounds, same, [](X x) { return gelu(x); }),
      unary("gelu by tanh", rounds, same, [](X x) { return gelu(x, {.tanh = true}); }),
      unary("spelled-out gelu", rounds, same, spelled::gelu),
      unary("spelled-out gelu by tanh", rounds, same, spelled::gelu_tanh),

      binary(
          "add", polynomial, added, [](X a, X b) { return a + b; }, 18),
      binary(
          "subtract", polynomial, added, [](X a, X b) { return a - b; }, 10),
      binary(
          "multiply", polynomial, multiplied, [](X a, X b) { return a * b; }, 14),
      binary(
          "scaled_add", polynomial, thrice, [](X a, X b) { return scaled_add(a, b, -2); }, 2),
      binary("after", polynomial, same, after),

      binary(
          "maximum", branches, same, [](X a, X b) { return maximum(a, b); }, 2),
      binary(
          "minimum", branches, same, [](X a, X b) { return minimum(a, b); }, 2),
      binary(
          "where", branches, same, [](X a, X b) { return where(a > b, b, -a); }, 4),
      binary("clamp by tensors", branches, a_bit_more, [](X a, X b) { return clamp(a, b, b + 1); }),
      binary("equal", branches, one, [](X a, X b) { return a == b; }),
      binary("not equal", branches, one, [](X a, X b) { return a != b; }),
      binary("less", branches, one, [](X a, X b) { return a < b; }),
      binary("at most", branches, one, [](X a, X b) { return a <= b; }),
      binary("greater", branches, one, [](X a, X b) { return a > b; }),
      binary("at least", branches, one, [](X a, X b) { return a >= b; }),
      binary("logical_and", branches, one, [](X a, X b) { return logical_and(a, b); }),
      binary("logical_or", branches, one, [](X a, X b) { return logical_or(a > 0, b); }),
      binary("logical_xor", branches, one, [](X a, X b) { return logical_xor(a, b < 0); }),
      binary("floor_divide", branches, with_divisor,
             [](X a, X b) { return floor_divide(a, positive(b)); }),
      binary("trunc_divide", branches, with_divisor,
             [](X a, X b) { return trunc_divide(a, positive(b)); }),
      binary("remainder", branches, with_divisor,
             [](X a, X b) { return remainder(a, positive(b)); }),
      binary("fmod", branches, with_divisor, [](X a, X b) { return fmod(a, positive(b)); }),

      binary(
          "divide", rounds, same, [](X a, X b) { return a / positive(b); }, 2),
      binary("pow", rounds, a_bit_more, [](X a, X b) { return pow(positive(a), near_zero(b)); }),
      binary("atan2", rounds, two, [](X a, X b) { return atan2(a, positive(b)); }),

      {"complex product", 2, {.least = 1}, complex_product},
  };
  makers.insert(makers.end(), these.begin(), these.end());
}

}  // namespace weft::test::graphs
