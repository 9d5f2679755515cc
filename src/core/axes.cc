#include "core/axes.h"

#include <algorithm>
#include <numeric>

#include "core/error.h"

namespace weft {

void check_shape(std::string_view op, const Shape& shape) {
  if (shape.rank() > kMaxRank) fail(op, "rank {} is past the limit of {}", shape.rank(), kMaxRank);
  double elements = 1;
  for (const Dim& dim : shape) {
    if (dim.factor() < 0) fail(op, "the shape {} has a negative size", shape);
    elements *= static_cast<double>(std::max<std::int64_t>(dim.factor(), 1));
  }
  if (elements > static_cast<double>(kMaxElements)) {
    fail(op, "the shape {} is past the limit of 2^48 elements", shape);
  }
}

std::size_t addressable(std::uint64_t bytes, std::string_view op) {
  if (bytes <= PTRDIFF_MAX) return static_cast<std::size_t>(bytes);
  fail(op, "out of memory: {} bytes are too many for {}-bit addresses", bytes, 8 * sizeof(void*));
}

int resolve_axis(std::string_view op, Axis axis, const Shape& shape, int extra) {
  const int rank = shape.rank() + extra;
  if (axis.value < -rank || axis.value >= rank) {
    fail(op, "axis {} is out of range for the shape {}", axis.value, shape);
  }
  return static_cast<int>(axis.value < 0 ? axis.value + rank : axis.value);
}

std::vector<int> resolve_axes(std::string_view op, const Axes& axes, const Shape& shape) {
  std::vector<int> resolved;
  if (!axes.list) {
    resolved.resize(shape.rank());
    std::iota(resolved.begin(), resolved.end(), 0);
    return resolved;
  }
  for (const Axis axis : *axes.list) {
    const int index = resolve_axis(op, axis, shape);
    if (std::ranges::count(resolved, index) != 0) {
      fail(op, "axis {} of the shape {} is given twice", index, shape);
    }
    resolved.push_back(index);
  }
  return resolved;
}

namespace {

Shape broadcast_leading(std::string_view op, const Shape& a, const Shape& b, int ignored) {
  const Shape& shorter = a.rank() < b.rank() ? a : b;
  Shape result = a.rank() < b.rank() ? b : a;
  for (int axis = -shorter.rank(); axis < -ignored; ++axis) {
    if (result[axis] == 1) {
      result[axis] = shorter[axis];
    } else if (shorter[axis] != 1 && shorter[axis] != result[axis]) {
      fail(op, "the {} {} and {} do not broadcast", ignored > 0 ? "batches of" : "shapes", a, b);
    }
  }
  return result;
}

}  // namespace

Shape broadcast_shapes(std::string_view op, const Shape& a, const Shape& b) {
  return broadcast_leading(op, a, b, 0);
}

Shape broadcast_batches(const Shape& a, const Shape& b) {
  const Shape whole = broadcast_leading("matmul", a, b, 2);
  return subshape(whole, 0, whole.rank() - 2);
}

Shape subshape(const Shape& shape, int first, int last) {
  if (first < 0 || first > last || last > shape.rank()) fail("shape", "{} has too few axes", shape);
  return std::vector<Dim>(shape.begin() + first, shape.begin() + last);
}

Shape with_size(Shape shape, int axis, const Dim& size) {
  shape[axis] = size;
  return shape;
}

Shape operator+(const Shape& front, const Shape& back) {
  std::vector<Dim> dims = front.dims();
  dims.insert(dims.end(), back.begin(), back.end());
  return dims;
}

}  // namespace weft
