#include <fmt/format.h>
#include <fmt/ranges.h>
#include <weft/ops.h>

#include <algorithm>
#include <numeric>

#include "support/random_graph/makers.h"

namespace weft::test::graphs {
namespace {

using X = const Tensor&;
using Made = std::optional<Operation>;

/// A view along any axis, given the position of one of its entries.
Maker along_an_axis(const char* name, std::size_t weight,
                    Tensor (*function)(X, std::int64_t axis, std::int64_t entry)) {
  return {name, weight, {1, 5}, [=](Builder& builder, const Value& a) {
            const std::int64_t axis = builder.any_axis(a);
            const std::int64_t entry = builder.dice.between(0, a.size(axis) - 1);
            return view(
                a, [=](In x) { return function(x[0], axis, entry); },
                fmt::format("axis {}, entry {}", axis, entry));
          }};
}

Made any_permute(Builder& builder, const Value& a) {
  Sizes order(a.sizes.size());
  std::iota(order.begin(), order.end(), 0);
  for (std::size_t i = 1; i < order.size(); ++i) {
    std::swap(order[i], order[builder.dice.below(i + 1)]);
  }
  return view(a, [=](In x) { return permute(x[0], order); }, fmt::format("{}", order));
}

Made any_flip(Builder& builder, const Value& a) {
  const Sizes axes = builder.any_axes(a);
  return view(a, [=](In x) { return flip(x[0], axes); }, fmt::format("{}", axes));
}

Made any_slice(Builder& builder, const Value& a) {
  const std::int64_t axis = builder.any_axis(a);
  const std::int64_t start = builder.dice.between(0, a.size(axis) / 2);
  const std::int64_t step = builder.any_of<int>({1, 1, 2, -1, -2});
  return view(
      a, [=](In x) { return slice(x[0], axis, start, {}, step); },
      fmt::format("{}::{} along {}", start, step, axis));
}

/// Merges two axes and splits them again at another place.
Made regroup(Builder& builder, const Value& a) {
  Sizes sizes = a.sizes;
  const auto first = sizes.begin() + builder.dice.between(0, a.rank() - 2);
  std::iter_swap(first, first + 1);
  return view(a, [=](In x) { return reshape(x[0], sizes); });
}

Made any_flatten(Builder& builder, const Value& a) {
  const std::int64_t first = builder.dice.between(0, a.rank() - 2);
  return view(a, [=](In x) { return flatten(x[0], first, first + 1); });
}

Made any_broadcast(Builder& builder, const Value& a) {
  const std::int64_t axis = builder.dice.between(0, a.rank());
  Sizes sizes = a.sizes;
  sizes.insert(sizes.begin() + axis, builder.dice.between(1, 3));
  return view(
      a, [=](In x) { return broadcast_to(unsqueeze(x[0], axis), sizes); },
      fmt::format("new axis {}", axis));
}

Made any_broadcast_left(Builder& builder, const Value& a) {
  Sizes sizes = a.sizes;
  sizes.push_back(builder.dice.between(1, 3));
  return view(a, [=](In x) { return broadcast_left(x[0], sizes); });
}

/// Joins two values, and a third that is computed only to be joined.
Maker joining(const char* name, std::size_t weight, Tensor (*join)(const Tensors&, Axis)) {
  return {name, weight, {1, 5}, [=](Builder& builder, const Value& a) {
            const Value b = builder.twin_for(a);
            const std::int64_t axis = builder.any_axis(a);
            const bool has_third = builder.dice.one_in(2);
            const auto compute = [=](In x) {
              return join(has_third ? Tensors{x[1], -x[0], x[0]} : x, axis);
            };
            return Operation{polynomial,
                             std::max(a.bound, b.bound),
                             {a, b},
                             compute,
                             fmt::format("axis {}{}", axis, has_third ? ", three parts" : "")};
          }};
}

/// Constant padding may also crop.
Maker padding(const char* name, std::size_t weight, PadMode mode) {
  return {name, weight, {.least = 1}, [=](Builder& builder, const Value& a) {
            Sizes amounts;
            for (auto axis = -1; axis >= -std::min(a.rank(), 2); --axis) {
              const std::int64_t spare = std::min<std::int64_t>(a.size(axis) - 1, 2);
              const std::int64_t most = mode == PadMode::reflect ? spare : 2;
              amounts.push_back(builder.dice.between(0, most));
              amounts.push_back(builder.dice.between(mode == PadMode::constant ? -spare : 0, most));
            }
            const auto value = mode == PadMode::constant ? builder.dice.between(0, 1) : 0;
            return Operation{polynomial,
                             std::max(a.bound, 1.0),
                             {a},
                             [=](In x) { return pad(x[0], amounts, {mode, value}); },
                             fmt::format("{} with {}", amounts, value)};
          }};
}

Maker triangle(const char* name, Tensor (*function)(X, std::int64_t)) {
  return {name, 1, {.least = 2}, [=](Builder& builder, const Value& a) {
            const std::int64_t diagonal = builder.dice.between(-2, 2);
            return view(
                a, [=](In x) { return function(x[0], diagonal); }, std::to_string(diagonal));
          }};
}

/// Reads or writes part of an axis, at an offset that a new leaf decides.
Maker at_an_offset(const char* name, bool writes) {
  return {name, 3, {.least = 1}, [=](Builder& builder, const Value& a) {
            const std::int64_t axis = builder.any_axis(a);
            const std::int64_t length = builder.dice.between(1, a.size(axis));
            const std::int64_t places = a.size(axis) - length + 1;
            const auto compute = [=](In x) {
              const Tensor offset = offset_from(x[1], places);
              return writes ? slice_update(x[0], -narrow(x[0], axis, 0, length), axis, offset)
                            : slice_at(x[0], axis, offset, length);
            };
            return Operation{branches,
                             a.bound,
                             {a, builder.any_leaf({})},
                             compute,
                             fmt::format("{} along {}", length, axis)};
          }};
}

Made any_take(Builder& builder, const Value& a) {
  const std::int64_t axis = builder.any_axis(a);
  const auto sizes = builder.any_of<Sizes>({{}, {a.size(axis)}, {a.size(axis)}, {2, 2}});
  const Tensor indices = builder.any_indices(sizes, a.size(axis));
  return view(a, [=](In x) { return take(x[0], indices, axis); }, fmt::format("axis {}", axis));
}

/// The indices have a's shape but for the axis, where they have no more entries, and may repeat.
Maker indexing(const char* name, Tensor (*function)(X, std::int64_t axis, X indices)) {
  return {name, 2, {.least = 1}, [=](Builder& builder, const Value& a) {
            const std::int64_t axis = builder.any_axis(a);
            Sizes sizes = a.sizes;
            sizes[axis] = builder.dice.between(1, sizes[axis]);
            const Tensor indices = builder.any_indices(sizes, a.size(axis));
            return Operation{polynomial,
                             a.bound * static_cast<double>(1 + sizes[axis]),
                             {a},
                             [=](In x) { return function(x[0], axis, indices); },
                             fmt::format("axis {}", axis)};
          }};
}

Tensor values_for(X x, std::int64_t axis, X indices) {
  return -narrow(x, axis, 0, indices.size(axis));
}

Tensor rotated(const Tensors& pieces, std::int64_t axis) {
  Tensors reordered = pieces;
  std::ranges::rotate(reordered, reordered.begin() + 1);
  return concat(reordered, axis);
}

}  // namespace

void add_shape_makers(Makers& makers) {
  using I = std::int64_t;
  const Makers these{
      {"permute", 10, {.least = 2}, any_permute},
      {"flip", 6, {.least = 1}, any_flip},
      {"slice", 8, {.least = 1}, any_slice},
      {"reshape", 5, {.least = 2}, regroup},
      {"flatten", 5, {.least = 2}, any_flatten},
      {"broadcast_to", 6, {.most = 4}, any_broadcast},
      {"broadcast_left", 1, {.most = 4}, any_broadcast_left},
      along_an_axis("transpose", 3, [](X x, I axis, I) { return transpose(x, axis, -1); }),
      along_an_axis("squeeze", 1, [](X x, I axis, I) { return squeeze(unsqueeze(x, axis)); }),
      along_an_axis("contiguous", 1, [](X x, I axis, I) { return contiguous(flip(x, axis)); }),
      along_an_axis("select", 2, [](X x, I axis, I i) { return select(x, axis, i); }),
      along_an_axis("narrow", 2,
                    [](X x, I axis, I i) { return narrow(x, axis, i / 2, (i / 2) + 1); }),
      along_an_axis("split", 2,
                    [](X x, I axis, I i) {
                      return rotated(split(x, std::max(i + 1, x.size(axis) / 3), axis), axis);
                    }),
      along_an_axis("chunk", 1, [](X x, I axis, I) { return rotated(chunk(x, 3, axis), axis); }),
      along_an_axis("tile", 1, [](X x, I, I i) { return tile(x, {2, 1 + (i % 2)}); }),
      along_an_axis("repeat_interleave", 1,
                    [](X x, I axis, I) { return repeat_interleave(x, 2, axis); }),
      along_an_axis("repeat_interleave by counts", 1,
                    [](X x, I axis, I) {
                      return repeat_interleave(x, remainder(arange(x.size(axis)) + 2, 3), axis);
                    }),
      along_an_axis("take a constant", 1,
                    [](X x, I axis, I i) { return take(x, full({2}, i), axis); }),
      joining("concat", 6, concat),
      joining("stack", 2, stack),
      padding("pad", 4, PadMode::constant),
      padding("pad by reflection", 1, PadMode::reflect),
      padding("pad with the edge", 1, PadMode::edge),
      triangle("tril", tril),
      triangle("triu", triu),
      at_an_offset("slice_at", false),
      at_an_offset("slice_update", true),
      {"take", 4, {1, 5}, any_take},
      indexing("gather", [](X x, I axis, X at) { return gather(x, axis, at); }),
      indexing("scatter",
               [](X x, I axis, X at) { return scatter(x, axis, at, values_for(x, axis, at)); }),
      indexing("scatter_add",
               [](X x, I axis, X at) { return scatter_add(x, axis, at, values_for(x, axis, at)); }),
  };
  makers.insert(makers.end(), these.begin(), these.end());
}

}  // namespace weft::test::graphs
