// Operators whose results' shapes depend on the elements of whole tensors.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "onnx/operators/families.h"

namespace weft::onnx {
namespace {

Tensor nonzero_by_axis(O op) {
  return transpose(nonzero(op[0].rank() == 0 ? flatten(op[0]) : op[0]));
}

Tensor compress(O op) {
  const Tensor kept = flatten(nonzero(op[1]));
  return op.has("axis") ? take(op[0], kept, op.integer("axis")) : take(flatten(op[0]), kept);
}

/// The positions of each set of equal rows, with the sets in sorted order.
template <class T>
std::vector<Ints> equal_rows(const std::vector<T>& elements, int64_t rows) {
  const std::size_t width = elements.size() / std::max<int64_t>(rows, 1);
  const auto less = [&](int64_t a, int64_t b) {
    const auto row = [&](int64_t i) { return std::span(elements).subspan(i * width, width); };
    // NaN is the largest.
    return std::ranges::lexicographical_compare(
        row(a), row(b), [](T x, T y) { return x < y || (std::isnan(y) && !std::isnan(x)); });
  };
  Ints order(rows);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, less);
  std::vector<Ints> sets;
  for (const int64_t row : order) {
    if (sets.empty() || less(sets.back()[0], row)) sets.emplace_back();
    sets.back().push_back(row);
  }
  return sets;
}

Values unique(O op) {
  const Tensor x = op.has("axis") ? op[0] : flatten(op[0]);
  const int axis = op.axis(x, 0);
  const Tensor rows = moved(x, axis, 0);
  std::vector<Ints> sets =
      is_floating(x.dtype())    ? equal_rows(rows.to_vector<double>(), rows.size(0))
      : x.dtype() == DType::u64 ? equal_rows(rows.to_vector<std::uint64_t>(), rows.size(0))
                                : equal_rows(rows.to_vector<int64_t>(), rows.size(0));
  if (!op.flag("sorted", true)) std::ranges::sort(sets);
  Ints inverse(rows.size(0));
  for (int64_t i = 0; i < std::ssize(sets); ++i) {
    for (const int64_t row : sets[i]) inverse[row] = i;
  }
  const Tensor firsts = tensor(map_each(sets, [](const Ints& set) { return set[0]; }));
  return {take(x, firsts, axis), firsts, tensor(std::move(inverse)),
          tensor(map_each(sets, [](const Ints& set) -> int64_t { return std::ssize(set); }))};
}

struct Box {
  /// Two opposite corners, or the centre and the sizes.
  Box(std::span<const float> v, bool by_centre) {
    for (int i = 0; i < 2; ++i) {
      low.at(i) = by_centre ? v[i] - (v[i + 2] / 2) : std::min(v[i], v[i + 2]);
      high.at(i) = by_centre ? v[i] + (v[i + 2] / 2) : std::max(v[i], v[i + 2]);
    }
  }

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
  float intersection_over_union(const Box& other) const {
    float shared = 1;
    for (int i = 0; i < 2; ++i)
      shared *= std::max(
          std::min(high.at(i), other.high.at(i)) - std::max(low.at(i), other.low.at(i)), 0.F);
    return shared > 0 ? shared / (area() + other.area() - shared) : 0;
  }

  std::array<float, 2> low{}, high{};
};

Ints best_boxes(O op, std::span<const float> corners, std::span<const float> scores) {
  const int64_t most = op.has(2) ? op.integer(2) : 0;
  const double most_overlap = op.has(3) ? op.real(3) : 0,
               least_score = op.has(4) ? op.real(4) : -kInfinity;
  const bool by_centre = op.flag("center_point_box");
  Ints candidates, chosen;
  for (int64_t i = 0; i < std::ssize(scores); ++i) {
    if (scores[i] > least_score) candidates.push_back(i);
  }
  std::ranges::stable_sort(candidates, std::greater(), [&](int64_t i) { return scores[i]; });
  std::vector<Box> kept;
  for (const int64_t i : candidates) {
    if (std::ssize(kept) >= most) break;
    const Box box(corners.subspan(4 * i, 4), by_centre);
    const auto hides = [&](const Box& better) {
      return box.intersection_over_union(better) > most_overlap;
    };
    if (std::ranges::any_of(kept, hides)) continue;
    kept.push_back(box);
    chosen.push_back(i);
  }
  return chosen;
}

Tensor suppress_overlaps(O op) {
  const int64_t batches = op[1].size(0), classes = op[1].size(1), count = op[1].size(2);
  if (op[1].rank() != 3 || op[0].shape() != Shape{batches, count, 4})
    op.fail("the boxes {} do not fit the scores {}", op[0].shape(), op[1].shape());
  const std::vector<float> corners = op[0].to_vector<float>(), scores = op[1].to_vector<float>();
  Ints triples;
  for (int64_t i = 0; i < batches * classes && count > 0; ++i) {
    for (const int64_t box : best_boxes(op, std::span(corners).subspan(i / classes * count * 4),
                                        std::span(scores).subspan(i * count, count)))
      append(triples, std::array{i / classes, i % classes, box});
  }
  const Shape shape{triples.size() / 3, 3};
  return tensor(std::move(triples), shape);
}

}  // namespace

Family selection_operators() {
  const Traits uncompiled{.can_trace = never};
  return {
      {"NonZero", nonzero_by_axis, uncompiled},
      {"Compress", compress, uncompiled},
      {"Unique", unique, uncompiled},
      {"NonMaxSuppression", suppress_overlaps, {.frozen = {3, 4}, .can_trace = never}},
  };
}

}  // namespace weft::onnx
