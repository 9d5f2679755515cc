#include "core/layout.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <ranges>

namespace weft {

std::int64_t product(const Extents& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), std::int64_t{1}, std::multiplies());
}

AxisOrder row_major_order(int rank) {
  AxisOrder order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

AxisOrder channels_last_order(int rank) {
  AxisOrder order = row_major_order(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

AxisOrder inverse(const AxisOrder& order) {
  AxisOrder undone(order.size());
  for (int axis = 0; axis < std::ssize(order); ++axis) undone[order[axis]] = axis;
  return undone;
}

Layout Layout::dense(const Extents& shape, const AxisOrder& order) {
  Layout layout{shape, Extents(shape.size())};
  std::int64_t stride = 1;
  for (const int axis : std::views::reverse(order)) {
    layout.strides[axis] = stride;
    stride *= shape[axis];
  }
  return layout;
}

Layout Layout::row_major(const Extents& shape) {
  return dense(shape, row_major_order(static_cast<int>(shape.size())));
}

std::int64_t Layout::distinct_elements() const {
  std::int64_t count = 1;
  for (int axis = 0; axis < rank(); ++axis) {
    if (strides[axis] != 0 || shape[axis] == 0) count *= shape[axis];
  }
  return count;
}

std::int64_t Layout::distance_to(std::int64_t element) const {
  std::int64_t distance = 0;
  for (int axis = rank() - 1; axis >= 0 && element > 0; --axis) {
    distance += element % shape[axis] * strides[axis];
    element /= shape[axis];
  }
  return distance;
}

std::pair<std::int64_t, std::int64_t> Layout::bounds() const {
  std::pair range(offset, offset);
  for (int axis = 0; axis < rank(); ++axis) {
    (strides[axis] < 0 ? range.first : range.second) += (shape[axis] - 1) * strides[axis];
  }
  return range;
}

AxisOrder Layout::memory_order() const {
  AxisOrder order = row_major_order(rank());
  AxisOrder places = order;
  std::erase_if(places, [&](int axis) { return shape[axis] == 1 || strides[axis] == 0; });
  AxisOrder sorted = places;
  std::ranges::stable_sort(sorted, std::greater(),
                           [&](int axis) { return std::abs(strides[axis]); });
  for (std::size_t i = 0; i < places.size(); ++i) order[places[i]] = sorted[i];
  return order;
}

bool Layout::same_walk(const Layout& other) const {
  if (shape != other.shape || offset != other.offset) return false;
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] != 1 && strides[axis] != other.strides[axis]) return false;
  }
  return true;
}

bool Layout::is_dense_in(const AxisOrder& order) const {
  Layout packed = dense(shape, order);
  packed.offset = offset;
  return same_walk(packed);
}

Layout Layout::with_axes(const AxisOrder& axes) const {
  Layout result{{}, {}, offset};
  for (const int axis : axes) {
    result.shape.push_back(shape[axis]);
    result.strides.push_back(strides[axis]);
  }
  return result;
}

Layout Layout::axes(int first, int last) const {
  return {{shape.begin() + first, shape.begin() + last},
          {strides.begin() + first, strides.begin() + last},
          offset};
}

Layout Layout::broadcast(const Extents& to) const {
  Layout result{to, Extents(to.size(), 0), offset};
  const int added = result.rank() - rank();
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] != 1) result.strides[added + axis] = strides[axis];
  }
  return result;
}

Layout Layout::sliced(const Extents& start, const Extents& step, const Extents& sizes) const {
  Layout result{sizes, strides, offset};
  for (int axis = 0; axis < rank(); ++axis) {
    result.offset += start[axis] * strides[axis];
    result.strides[axis] *= step[axis];
  }
  return result;
}

std::optional<Layout> Layout::reshaped(const Extents& to) const {
  if (numel() == 0) return row_major(to);
  // After collapsing, no two neighbours can merge, so each new axis must fall within one old one.
  const Layout runs = collapsed();
  Layout result{to, Extents(to.size(), 0), offset};
  int run = runs.rank() - 1;
  std::int64_t used = 1;
  for (int axis = result.rank() - 1; axis >= 0; --axis) {
    if (used == runs.shape[run] && run > 0) {
      --run;
      used = 1;
    }
    result.strides[axis] = runs.strides[run] * used;
    used *= to[axis];
    if (runs.shape[run] % used != 0) return std::nullopt;
  }
  return result;
}

Layout Layout::collapsed() const {
  Layout result{{1}, {1}, offset};
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] == 1) continue;
    if (result.shape.back() == 1 || result.strides.back() == strides[axis] * shape[axis]) {
      result.shape.back() *= shape[axis];
      result.strides.back() = strides[axis];
    } else {
      result.shape.push_back(shape[axis]);
      result.strides.push_back(strides[axis]);
    }
  }
  return result;
}

}  // namespace weft
