#pragma once

// Checks on the axes and shapes that users give. `op` is the name that an error will bear.

#include <weft/shape.h>

#include <cstdint>
#include <string_view>
#include <vector>

namespace weft {

inline constexpr int kMaxRank = 16;
/// Small enough that no offset in bytes overflows, and far more than any machine can hold.
inline constexpr std::int64_t kMaxElements = std::int64_t{1} << 48;

/// Refuses negative sizes, and shapes past the limits above.
void check_shape(std::string_view op, const Shape& shape);

/// Bytes are counted in 64 bits, and become a size_t here. A count that is too large for one
/// object, as it can be with 32-bit addresses, is an error.
std::size_t addressable(std::uint64_t bytes, std::string_view op = "cpu");

/// The axis counted from the front, out of the shape's rank plus `extra` axes.
int resolve_axis(std::string_view op, Axis axis, const Shape& shape, int extra = 0);
/// The axes counted from the front, in the order given. Each may appear once.
std::vector<int> resolve_axes(std::string_view op, const Axes& axes, const Shape& shape);

Shape broadcast_shapes(std::string_view op, const Shape& a, const Shape& b);
/// The same for all but the last two axes of each.
Shape broadcast_batches(const Shape& a, const Shape& b);

/// Axes `first` up to but not including `last`.
Shape subshape(const Shape& shape, int first, int last);
Shape with_size(Shape shape, int axis, const Dim& size);
Shape operator+(const Shape& front, const Shape& back);

}  // namespace weft
