#include "support/dtypes.h"

#include <weft/grad.h>
#include <weft/ops.h>
#include <weft/random.h>

#include "support/random_graph/makers.h"

namespace weft::test::graphs {
namespace {

using enum DType;
using X = const Tensor&;

/// Works in any integer dtype, and wraps the result into i8 to bound it.
Maker on_integers(const std::string& name, Tensor (*function)(X, X), Ranks ranks = {}) {
  return {"integer " + name, 1, ranks, [=](Builder& builder, const Value& a) {
            const DType dtype = kEachIntegerDType.at(builder.dice.below(kEachIntegerDType.size()));
            const auto compute = [=](In x) {
              return in_dtype_of(x[0], cast(function(cast(x[0], dtype), cast(x[1], dtype)), i8));
            };
            return Operation{branches, 128, {a, builder.partner_for(a)}, compute, to_string(dtype)};
          }};
}

/// Works in f16 or bf16 on -1, 0 and 1, so that no result rounds. No gradient passes, since the
/// last bit of an f32 gradient could decide how it rounds to a half.
Maker on_halves(const std::string& name, Tensor (*function)(X)) {
  return {"half " + name,
          1,
          {.least = 2},
          [=](Builder& builder, const Value& a) -> std::optional<Operation> {
            const auto bound = static_cast<double>(a.size(-1) + 2);
            if (bound > 256) return {};
            const DType dtype = builder.any_of<DType>({f16, bf16});
            const auto compute = [=](In x) {
              return in_dtype_of(x[0], function(cast(sign(stop_gradient(x[0])), dtype)));
            };
            return Operation{branches, bound, {a}, compute, to_string(dtype)};
          }};
}

std::optional<Operation> round_to_bf16(Builder&, const Value& a) {
  return Operation{branches, 102 * a.bound, {a}, [](In x) {
                     return in_dtype_of(x[0], cast(stop_gradient(x[0]) * 101, bf16));
                   }};
}

std::optional<Operation> promote_to_f64(Builder& builder, const Value& a) {
  const Value b = builder.partner_for(a);
  return Operation{polynomial, a.bound + b.bound, {a, b}, [](In x) {
                     return in_dtype_of(x[0], cast(x[0], f64) - x[1]);
                   }};
}

std::optional<Operation> quantize_and_back(Builder& builder, const Value& a) {
  const QuantizeOptions options{builder.any_of<DType>({u8, i8}), builder.dice.one_in(2)};
  return Operation{branches, a.bound + 1, {a}, [=](In x) {
                     return in_dtype_of(x[0], dequantize(quantize(x[0], 2, 3, options), 2, 3));
                   }};
}

/// Adds a tensor made from the shape alone. Draws are f32 whatever the graph's dtype, so that they
/// are the same numbers.
Maker adding(const char* name, Kind kind, double bound, Tensor (*create)(const Shape&)) {
  return {name, 1, {.least = 1}, [=](Builder&, const Value& a) {
            return Operation{kind, a.bound + bound, {a}, [=](In x) {
                               return x[0] + in_dtype_of(x[0], create(x[0].shape()));
                             }};
          }};
}

/// Each row has one possible class, since rounding could decide between two.
Tensor forced_categorical(const Shape& shape) {
  const Tensor only = one_hot(randint(0, 3, shape), 3, boolean);
  return categorical(where(only, zeros(only.shape()), -kInf));
}

std::optional<Operation> drop_half(Builder&, const Value& a) {
  return Operation{
      polynomial, 2 * a.bound, {a}, [](In x) { return dropout(x[0], 0.5, nn::train); }};
}

std::optional<Operation> shuffle(Builder&, const Value& a) {
  return view(a, [](In x) { return take(x[0], permutation(x[0].size(0))); });
}

}  // namespace

void add_dtype_makers(Makers& makers) {
  using S = const Shape&;
  const Makers these{
      on_integers("arithmetic", [](X a, X b) { return (a * 100 + b) * a - b; }),
      on_integers("comparison", [](X a, X b) { return where(a * 100 > b, a, maximum(a, b)); }),
      on_integers("floor_divide", [](X a, X b) { return floor_divide(a, b); }),
      on_integers("trunc_divide", [](X a, X b) { return trunc_divide(a, b); }),
      on_integers("remainder", [](X a, X b) { return remainder(a, b); }),
      on_integers("fmod", [](X a, X b) { return fmod(a, b); }),
      on_integers("pow", [](X a, X b) { return pow(a, b & 7); }),
      on_integers("bit logic", [](X a, X b) { return (a & b) ^ (~a | 5); }),
      on_integers("shift_left", [](X a, X b) { return shift_left(a, b); }),
      on_integers("shift_right", [](X a, X b) { return shift_right(a * 50, b); }),
      on_integers("sum", [](X a, X b) { return sum(a * b, -1); }, {.least = 1}),
      on_integers("cumsum", [](X a, X b) { return cumsum(a - b, 0); }, {.least = 1}),
      on_integers("sort", [](X a, X b) { return sort(a - b); }, {.least = 1}),
      on_integers("matmul", [](X a, X b) { return matmul(a + b, transpose(a)); }, {.least = 2}),

      on_halves("arithmetic", [](X x) { return relu(x * flip(x) + x) - 1; }),
      on_halves("sum", [](X x) { return sum(x, -1); }),
      on_halves("matmul", [](X x) { return matmul(x, transpose(x)); }),
      {"cast to bf16", 1, {}, round_to_bf16},
      {"promotion to f64", 2, {}, promote_to_f64},
      {"quantize", 1, {}, quantize_and_back},

      adding("full", polynomial, 3, [](S shape) { return full(shape, 3); }),
      adding("arange", polynomial, 2, [](S shape) { return remainder(arange(shape[-1]), 3); }),
      adding("linspace", rounds, 1, [](S shape) { return linspace(-1, 1, shape[-1].value()); }),
      adding("eye", polynomial, 1, [](S shape) { return eye(1, shape[-1]); }),
      adding("uniform", rounds, 1, [](S shape) { return uniform(shape); }),
      adding("normal", rounds, 7, [](S shape) { return normal(shape); }),
      adding("randint", polynomial, 2, [](S shape) { return randint(-2, 3, shape); }),
      adding("bernoulli", polynomial, 1, [](S shape) { return bernoulli(full(shape, 0.25)); }),
      adding("categorical", polynomial, 2, forced_categorical),
      {"dropout", 2, {}, drop_half},
      {"permutation", 1, {.least = 1}, shuffle},
  };
  makers.insert(makers.end(), these.begin(), these.end());
}

}  // namespace weft::test::graphs
