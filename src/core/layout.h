#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace weft {

using Extents = std::vector<std::int64_t>;
/// Axis numbers, from the outermost in memory to the innermost.
using AxisOrder = std::vector<int>;

std::int64_t product(const Extents& sizes);
AxisOrder row_major_order(int rank);
/// The second axis moved innermost.
AxisOrder channels_last_order(int rank);
/// The order that undoes `order`.
AxisOrder inverse(const AxisOrder& order);

/// Where a tensor's elements lie in a buffer. Strides and offset count elements.
struct Layout {
  Extents shape;
  Extents strides;
  std::int64_t offset = 0;

  static Layout dense(const Extents& shape, const AxisOrder& order);
  static Layout row_major(const Extents& shape);

  int rank() const { return static_cast<int>(shape.size()); }
  std::int64_t numel() const { return product(shape); }
  /// The elements that it touches, each counted once however often it is broadcast.
  std::int64_t distinct_elements() const;
  /// How far from the first element the one with this row-major number lies.
  std::int64_t distance_to(std::int64_t element) const;
  /// The lowest and highest position.
  std::pair<std::int64_t, std::int64_t> bounds() const;
  /// The axes by falling stride. Those with no stride of their own keep their place.
  AxisOrder memory_order() const;

  /// Whether the shapes are equal and each index has the same position in both.
  bool same_walk(const Layout& other) const;
  /// Whether it has no gaps or repeats with its axes in this order, wherever it starts.
  bool is_dense_in(const AxisOrder& order) const;
  bool is_row_major() const { return is_dense_in(row_major_order(rank())); }

  /// The chosen axes in the given order; those left out stay at index 0.
  Layout with_axes(const AxisOrder& axes) const;
  /// Axes `first` up to but not including `last`.
  Layout axes(int first, int last) const;
  Layout broadcast(const Extents& to) const;
  Layout sliced(const Extents& start, const Extents& step, const Extents& sizes) const;
  /// The same row-major sequence in another shape, if strides can say it.
  std::optional<Layout> reshaped(const Extents& to) const;
  /// The same row-major sequence with the fewest axes, but at least one.
  Layout collapsed() const;
};

}  // namespace weft
