#include <fmt/format.h>
#include <fmt/ranges.h>
#include <weft/ops.h>

#include <algorithm>
#include <cmath>

#include "support/random_graph/makers.h"
#include "support/spelled_out.h"

namespace weft::test::graphs {
namespace {

using X = const Tensor&;
using Over = const Axes&;
using Options = const ReduceOptions&;
/// The result's bound, given the operand's and the number of elements that go into each result.
using Bound = double (*)(double a, double terms);

double one(double, double) { return 1; }
double same(double a, double) { return a; }
double position(double, double terms) { return terms; }
double added(double a, double terms) { return a * terms; }
double multiplied(double a, double terms) { return std::pow(std::max(a, 1.0), terms); }
double squared(double a, double) { return a * a; }
double spread(double a, double terms) { return (2 * a) + 2 + std::log(terms); }

Maker over_axes(const char* name, Kind kind, Bound bound, Tensor (*function)(X, Over, Options),
                std::size_t weight = 1) {
  return {name, weight, {.least = 1}, [=](Builder& builder, const Value& a) {
            const Sizes axes = builder.any_axes(a);
            double terms = 1;
            for (const std::int64_t axis : axes) terms *= static_cast<double>(a.size(axis));
            const ReduceOptions options{.keepdims = builder.dice.one_in(2)};
            return Operation{kind,
                             bound(a.bound, terms),
                             {a},
                             [=](In x) { return in_dtype_of(x[0], function(x[0], axes, options)); },
                             fmt::format("axes {}", axes)};
          }};
}

Maker along_an_axis(const char* name, Kind kind, Bound bound, Tensor (*function)(X, Axis),
                    std::size_t weight = 1) {
  return {name, weight, {1, 5}, [=](Builder& builder, const Value& a) {
            const std::int64_t axis = builder.any_axis(a);
            return Operation{kind,
                             bound(a.bound, static_cast<double>(a.size(axis))),
                             {a},
                             [=](In x) { return in_dtype_of(x[0], function(x[0], axis)); },
                             fmt::format("axis {}", axis)};
          }};
}

Tensor variance(X x, Over axes, Options options) {
  return var(x, axes, {.keepdims = options.keepdims});
}

/// A shifted copy keeps the spread from 0, where the derivative has a pole.
Tensor deviation(X x, Over axes, Options options) {
  return stddev(concat({x, x + 1}, axes.list->front()), axes, {1, options.keepdims});
}

template <int kOrder>
Tensor p_norm(X x, Over axes, Options options) {
  return norm(x, axes, {kOrder, options.keepdims});
}

Topk top_half(X x, Axis axis) { return topk(x, (x.size(axis) + 1) / 2, axis); }

}  // namespace

void add_reduction_makers(Makers& makers) {
  const Makers these{
      over_axes("sum", polynomial, added, sum, 10),
      over_axes("prod", polynomial, multiplied, prod, 2),
      over_axes("amax", branches, same, amax, 4),
      over_axes("amin", branches, same, amin),
      over_axes("any", branches, one, any),
      over_axes("all", branches, one, all),
      over_axes("argmax", branches, position, argmax),
      over_axes("argmin", branches, position, argmin),
      over_axes("mean", rounds, same, mean, 4),
      over_axes("logsumexp", rounds, spread, logsumexp),
      over_axes("var", rounds, squared, variance),
      over_axes("stddev", rounds, spread, deviation),
      over_axes("1-norm", branches_and_rounds, added, p_norm<1>),
      over_axes("2-norm", branches_and_rounds, added, p_norm<2>),
      over_axes("3-norm", branches_and_rounds, added, p_norm<3>),

      along_an_axis(
          "cumsum", polynomial, added, [](X x, Axis axis) { return cumsum(x, axis); }, 3),
      along_an_axis(
          "cumprod", polynomial, multiplied, [](X x, Axis axis) { return cumprod(x, axis); }, 2),
      along_an_axis("sort", branches, same, [](X x, Axis axis) { return sort(x, axis); }),
      along_an_axis("argsort", branches, position,
                    [](X x, Axis axis) { return argsort(x, axis, {.descending = true}); }),
      along_an_axis("topk values", branches, same,
                    [](X x, Axis axis) { return top_half(x, axis).values; }),
      along_an_axis("topk indices", branches, position,
                    [](X x, Axis axis) { return top_half(x, axis).indices; }),
      along_an_axis("gather at computed indices", branches, same,
                    [](X x, Axis axis) { return gather(x, axis, argsort(abs(x), axis)); }),
      along_an_axis("one_hot", branches, one,
                    [](X x, Axis axis) { return one_hot(argmax(x, axis), x.size(axis)); }),
      along_an_axis("softmax", rounds, one, softmax, 2),
      along_an_axis("log_softmax", rounds, spread, log_softmax),
      along_an_axis("spelled-out softmax", rounds, one, spelled::softmax, 2),
  };
  makers.insert(makers.end(), these.begin(), these.end());
}

}  // namespace weft::test::graphs
