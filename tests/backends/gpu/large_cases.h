#pragma once

// Sizes at which the generator takes the paths that the case table's small ones never reach. The
// inputs are coarse, so sums of their products are exact in any order.

#include <weft/ops.h>
#include <weft/random.h>

#include "support/cases.h"

namespace weft::test {

inline std::vector<Case> large_cases() {
  using In = const Tensors&;
  using enum DType;
  std::vector<Case> cases;
  const auto add = [&](const char* name, const std::vector<Input>& inputs, const Function& function,
                       const std::vector<DType>& dtypes = {f32}) {
    cases.push_back({name, "", inputs, function, dtypes});
  };
  const auto of = [](const Sizes& sizes) { return Input{sizes}; };
  const auto indices = [](const Sizes& sizes, double count) {
    return Input{sizes, -count, count - 1, i64};
  };
  const auto conv = [](const ConvOptions& options) {
    return [=](In x) { return relu(conv2d(x[0], x[1], x[2], options)); };
  };
  const auto product = [](In x) { return matmul(x[0], x[1]); };

  add("maps_in_vectors", {of({300, 512}), of({512}), of({300, 1})},
      [](In x) { return x[0] * x[1] + x[2]; }, {f32, f16, i32});
  add("maps_off_alignment", {of({300, 516})},
      [](In x) { return narrow(x[0], 1, 1, 512) + narrow(x[0], 1, 4, 512); });
  add("sum_in_parts", {of({300'001})}, [](In x) { return sum(x[0]); }, {f32, i64});
  add("sum_of_columns", {of({9001, 20})}, [](In x) { return sum(square(x[0]), 0); });
  add("amax_of_channels", {of({40, 6, 30, 30})}, [](In x) { return amax(x[0], {0, 2, 3}); });
  add("matmul_in_tiles", {of({260, 72}), of({72, 200})}, product, {f32, f64, bf16, i32});
  add("matmul_with_ragged_edges", {of({131, 67}), of({67, 93})}, product);
  add("matmul_in_parts", {of({20, 9000}), of({9000, 12})}, product);
  add("matmul_of_batches", {of({3, 2, 40, 24}), of({3, 1, 24, 52})}, product);
  add("matmul_of_one_row", {of({1, 700}), of({700, 300})}, product);
  add("linear_and_gelu", {of({100, 64}), of({96, 64}), of({96})},
      [](In x) { return gelu(linear(x[0], x[1], x[2])); });
  add("conv_padded", {of({3, 16, 9, 10}), of({24, 16, 3, 3}), of({24})}, conv({.padding = 1}));
  add("conv_strided", {of({2, 3, 31, 30}), of({10, 3, 5, 5}), of({10})},
      conv({.stride = 2, .padding = 2}));
  add("conv_grouped", {of({2, 16, 12, 12}), of({24, 8, 3, 3}), of({24})},
      conv({.dilation = 2, .groups = 2}));
  add("conv_depthwise", {of({2, 32, 14, 14}), of({32, 1, 3, 3}), of({32})},
      conv({.padding = 1, .groups = 32}));
  add("softmax_of_long_rows", {of({3, 5000})}, [](In x) { return softmax(x[0]); });
  add("layer_norm_of_long_rows", {of({9, 1000}), of({1000})},
      [](In x) { return layer_norm(x[0], {1000}, {.weight = x[1]}); });
  add("attention_causal", {of({2, 2, 70, 32}), of({2, 2, 70, 32}), of({2, 2, 70, 32})},
      [](In x) { return attention(x[0], x[1], x[2], {.causal = true}); });
  add("attention_ragged", {of({3, 9, 10}), of({1, 45, 10}), of({1, 45, 127}), of({9, 45})},
      [](In x) { return attention(x[0], x[1], x[2], {.mask = x[3]}); });
  add("cumsum_of_long_lines", {of({2, 5000, 3})}, [](In x) { return cumsum(x[0], 1); }, {f32, i32});
  add("cumprod_of_a_long_line", {{{700}, 0.97, 1.04}}, [](In x) { return cumprod(x[0], 0); });
  add("sort_of_long_lines", {of({3, 7001})},
      [](In x) { return argsort(x[0], -1, {.descending = true}); }, {f32, i64});
  add("take_with_many_repeats", {of({7, 40}), indices({3000}, 7)},
      [](In x) { return take(x[0], x[1]); });
  add("scatter_with_many_repeats", {of({2, 9, 3}), indices({2, 600, 3}, 9), of({2, 600, 3})},
      [](In x) { return scatter(x[0], 1, x[1], x[2]); });
  return cases;
}

}  // namespace weft::test
