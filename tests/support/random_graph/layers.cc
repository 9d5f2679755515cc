#include <fmt/format.h>
#include <weft/ops.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "support/random_graph/makers.h"
#include "support/spelled_out.h"

namespace weft::test::graphs {
namespace {

using X = const Tensor&;
using Made = std::optional<Operation>;

/// So large that a norm does not magnify the rounding in a row of equal values.
constexpr double kEps = 0.5;

Made any_projection(Builder& builder, const Value& a) {
  return project(builder, a, builder.dice.between(1, 20));
}

Made scaled_linear(Builder& builder, const Value& a) {
  const std::int64_t in = a.size(-1);
  const std::int64_t out = builder.dice.between(1, 20);
  std::vector<Value> operands{a};
  for (const Sizes& sizes : std::vector<Sizes>{{in}, {in}, {out, in}, {out}, {out}}) {
    operands.push_back(builder.any_leaf(sizes));
  }
  return Operation{polynomial, (8 * (a.bound + 1) * static_cast<double>(in)) + kLeafBound, operands,
                   [](In x) { return linear(x[0] * x[1] + x[2], x[3]) * x[4] - x[5]; }};
}

Made gram_matrix(Builder&, const Value& a) {
  return Operation{polynomial, product_bound(a, a.bound, a.size(-2)), {a}, [](In x) {
                     return matmul(transpose(x[0]), x[0]);
                   }};
}

Made any_einsum(Builder& builder, const Value& a) {
  const std::int64_t inner = a.size(-1);
  const auto [equation, sizes] = builder.any_of<std::pair<std::string, Sizes>>({
      {"...ij,jk->...ki", {inner, 3}},
      {"...ij,ij->...i", {a.size(-2), inner}},
      {"...j,j", {inner}},
      {"...j,kkj->k...", {2, 2, inner}},
  });
  return Operation{polynomial,
                   product_bound(a, kLeafBound, inner),
                   {a, builder.any_leaf(sizes)},
                   [text = equation](In x) { return einsum(text, x); },
                   equation};
}

/// The operands are a as the queries, then keys, values and a mask.
Made attend(Builder& builder, const Value& a, std::int64_t heads, std::int64_t keys,
            const Compute& compute, const std::string& settings = {}) {
  // The exponential magnifies the rounding of a large score.
  if (product_bound(a, kLeafBound, a.size(-1)) > 4096) return {};
  const Sizes sizes{a.size(0), heads, keys, a.size(3)};
  return Operation{
      rounds,
      kLeafBound,
      {a, builder.any_leaf(sizes), builder.any_leaf(sizes), builder.any_leaf({a.size(2), keys})},
      compute,
      settings};
}

Made any_attention(Builder& builder, const Value& a) {
  Dice& dice = builder.dice;
  const std::int64_t keys = dice.between(1, 9);
  const std::int64_t heads =
      builder.any_of<std::int64_t>({a.size(1), 1, a.size(1) % 2 == 0 ? 2 : 1});
  const bool causal = dice.one_in(3);
  const std::int64_t used = dice.one_in(3) ? dice.between(1, keys) : 0;
  const auto mask = builder.any_of<std::string>({"no", "floating", "bool"});
  const Tensor visible = builder.any_indices({a.size(2), keys}, 3) > 0;
  const auto compute = [=](In x) {
    AttentionOptions options{.causal = causal};
    if (mask != "no") options.mask = mask == "bool" ? visible : x[3];
    if (used > 0) options.key_length = used;
    return attention(x[0], x[1], x[2], options);
  };
  return attend(builder, a, heads, keys, compute,
                fmt::format("{} mask, causal {}, key length {}", mask, causal, used));
}

Made spelled_attention(Builder& builder, const Value& a) {
  return attend(builder, a, a.size(1), builder.dice.between(1, 9),
                [](In x) { return spelled::attention(x[0], x[1], x[2], x[3]); });
}

/// A norm with a weight and a bias for each entry of an axis.
Operation normalize(Builder& builder, const Value& a, std::int64_t axis, const Compute& compute) {
  const Sizes sizes{a.size(axis)};
  return {rounds,
          (kLeafBound * 2 * a.bound / std::sqrt(kEps)) + 8,
          {a, builder.any_leaf(sizes), builder.any_leaf(sizes)},
          compute};
}

Maker normalizing(const char* name, std::int64_t axis, Tensor (*compute)(In)) {
  return {name, 2, {.least = 2}, [=](Builder& builder, const Value& a) {
            return normalize(builder, a, axis, compute);
          }};
}

/// Batch norm's variables. No result depends on what training writes to them.
struct Statistics {
  Statistics(std::int64_t channels, DType dtype)
      : mean(cast(noise({channels}, 1), dtype)), variance(cast(noise({channels}, 2) + 1, dtype)) {}

  Variable mean, variance;
};

Maker batch_normalizing(const char* name, nn::Mode mode) {
  return {name, 2, {.least = 2}, [=](Builder& builder, const Value& a) -> Made {
            if (mode == nn::train && count_of(a.sizes) == a.size(1)) return {};
            const auto narrow = std::make_shared<Statistics>(a.size(1), DType::f32);
            const auto wide = std::make_shared<Statistics>(a.size(1), DType::f64);
            return normalize(builder, a, 1, [=](In x) {
              const Statistics& running = x[0].dtype() == DType::f32 ? *narrow : *wide;
              return batch_norm(x[0], running.mean, running.variance, mode,
                                {.weight = x[1], .bias = x[2], .eps = kEps});
            });
          }};
}

Reduction any_reduction(Builder& builder) {
  return builder.any_of<Reduction>({Reduction::mean, Reduction::sum, Reduction::none});
}

/// For a loss that grows no faster than the square of the difference.
double loss_bound(const Value& a, double target_bound, Reduction reduction) {
  const double terms = reduction == Reduction::sum ? static_cast<double>(count_of(a.sizes)) : 1;
  return terms * std::pow(a.bound + target_bound + 2, 2);
}

Maker loss(const char* name, Kind kind, Tensor (*function)(X, X target, Reduction)) {
  return {name, 1, {.least = 2}, [=](Builder& builder, const Value& a) {
            const Value target = builder.twin_for(a);
            const Reduction reduction = any_reduction(builder);
            return Operation{kind, loss_bound(a, target.bound, reduction), {a, target}, [=](In x) {
                               return function(x[0], x[1], reduction);
                             }};
          }};
}

Tensor labels_for(Builder& builder, const Value& logits) {
  Sizes sizes = logits.sizes;
  sizes.erase(sizes.begin() + 1);
  return reshape(random_labels(count_of(sizes), logits.size(1), builder.dice.bits()), sizes);
}

Made label_loss(Builder& builder, const Value& a) {
  const Tensor labels = labels_for(builder, a);
  const Reduction reduction = any_reduction(builder);
  // The mean over no labels would be NaN.
  const std::int64_t ignored = reduction == Reduction::mean ? -100 : 0;
  const double smoothing = builder.dice.one_in(3) ? 0.25 : 0;
  const bool is_weighted = builder.dice.one_in(3);
  const auto compute = [=](In x) {
    const Tensor weight =
        is_weighted ? 1 + arange(x[0].size(1), x[0].dtype()) / x[0].size(1) : Tensor();
    return cross_entropy(x[0], labels, {weight, ignored, smoothing, reduction});
  };
  return Operation{rounds,
                   loss_bound(a, 2, reduction),
                   {a},
                   compute,
                   fmt::format("smoothing {}, weighted {}", smoothing, is_weighted)};
}

Made label_accuracy(Builder& builder, const Value& a) {
  const Tensor labels = labels_for(builder, a);
  return Operation{
      branches_and_rounds, 1, {a}, [=](In x) { return in_dtype_of(x[0], accuracy(x[0], labels)); }};
}

/// Scans a's rows with `step(carry, row, weight)`. Both the outputs and the last carry are used.
Operation scan_rows(Builder& builder, const Value& a, Kind kind, double carry_bound,
                    const Sizes& weight_sizes, Tensor (*step)(X, X, X)) {
  const ScanOptions options{.reverse = builder.dice.one_in(2)};
  const auto compute = [=](In x) {
    const auto body = [&](X carry, X row) {
      return std::pair(step(carry, row, x[2]), carry - row);
    };
    const auto [last, outputs] = scan(body, x[1], x[0], options);
    return outputs + last;
  };
  const Sizes row(a.sizes.begin() + 1, a.sizes.end());
  return {kind,
          (2 * carry_bound) + a.bound,
          {a, builder.any_leaf(row), builder.any_leaf(weight_sizes)},
          compute,
          options.reverse ? "reverse" : ""};
}

Made exact_scan(Builder& builder, const Value& a) {
  return scan_rows(builder, a, polynomial, product_bound(a, kLeafBound, a.size(0)), {},
                   [](X carry, X row, X weight) { return row * weight - carry; });
}

/// The weights are scaled so that an error does not grow from step to step.
Made recurrent_scan(Builder& builder, const Value& a) {
  if (a.size(-1) > 64) return {};
  return scan_rows(
      builder, a, rounds, kLeafBound, {a.size(-1), a.size(-1)}, [](X carry, X row, X weight) {
        return tanh(matmul(carry, weight) / (kLeafBound * static_cast<double>(weight.size(0))) +
                    row);
      });
}

}  // namespace

Operation project(Builder& builder, const Value& a, std::int64_t columns) {
  const std::int64_t inner = a.size(-1);
  const double bound = product_bound(a, kLeafBound, inner);
  if (builder.dice.one_in(2)) {
    return {polynomial,
            bound,
            {a, builder.any_leaf({inner, columns})},
            [](In x) { return matmul(x[0], x[1]); },
            "matmul"};
  }
  return {polynomial,
          bound,
          {a, builder.any_leaf({columns, inner}), builder.any_leaf({columns})},
          [](In x) { return linear(x[0], x[1], x[2]); },
          "linear"};
}

void add_layer_makers(Makers& makers) {
  const Makers these{
      {"projection", 16, {.least = 1}, any_projection},
      {"linear between scales and shifts", 4, {.least = 1}, scaled_linear},
      {"transpose times itself", 4, {.least = 2}, gram_matrix},
      {"einsum", 3, {.least = 2}, any_einsum},
      {"attention", 4, {4, 4}, any_attention},
      {"spelled-out attention", 2, {4, 4}, spelled_attention},
      {"scan", 3, {.least = 1}, exact_scan},
      {"recurrent scan", 2, {.least = 2}, recurrent_scan},

      normalizing("layer_norm", -1,
                  [](In x) { return layer_norm(x[0], x[1].shape(), {x[1], x[2], kEps}); }),
      normalizing("rms_norm", -1, [](In x) { return rms_norm(x[0], x[1].shape(), {x[1], kEps}); }),
      normalizing(
          "group_norm", 1,
          [](In x) { return group_norm(x[0], 2 - (x[0].size(1) % 2), {x[1], x[2], kEps}); }),
      normalizing("spelled-out layer norm", -1,
                  [](In x) { return spelled::layer_norm(x[0], kEps) * x[1] + x[2]; }),
      normalizing("spelled-out RMS norm", -1,
                  [](In x) { return spelled::rms_norm(x[0], kEps) * x[1]; }),
      batch_normalizing("batch_norm in training", nn::train),
      batch_normalizing("batch_norm in evaluation", nn::eval),

      {"cross_entropy", 3, {.least = 2}, label_loss},
      {"accuracy", 1, {.least = 2}, label_accuracy},
      loss("cross_entropy of probabilities", rounds,
           [](X x, X y, Reduction how) {
             return cross_entropy(x, softmax(near_zero(y), 1), {.reduction = how});
           }),
      loss("binary_cross_entropy_with_logits", rounds,
           [](X x, X y, Reduction how) {
             return binary_cross_entropy_with_logits(x, sigmoid(y), {.reduction = how});
           }),
      loss("mse_loss", rounds, [](X x, X y, Reduction how) { return mse_loss(x, y, {how}); }),
      loss("l1_loss", branches_and_rounds,
           [](X x, X y, Reduction how) { return l1_loss(x, y, {how}); }),
      loss("huber_loss", rounds,
           [](X x, X y, Reduction how) { return huber_loss(x, y, {2, how}); }),
      loss("kl_div", rounds,
           [](X x, X y, Reduction how) {
             return kl_div(x, sigmoid(near_zero(y)), {.reduction = how});
           }),
  };
  makers.insert(makers.end(), these.begin(), these.end());
}

}  // namespace weft::test::graphs
