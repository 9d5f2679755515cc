#pragma once

// Loops over adjacent f32 elements, for the current SIMD target.

#include <cstddef>
#include <cstdint>
#include <span>

namespace weft::cpu {

/// One step of the accumulator machine. Its running value is a block of several vectors that stays
/// in registers, so that one dispatch covers them all. Bools are 0 and 1.
struct Operation {
  // clang-format off
  enum Code : std::uint8_t {
    load, store, neg, abs, sqrt, relu, is_nonzero,
    add, mul, equal, not_equal,
    // Each of these is followed by the form that has the running value on the right.
    sub, sub_reversed, div, div_reversed, maximum, maximum_reversed, minimum, minimum_reversed,
    less, less_reversed, less_equal, less_equal_reversed,
    /// The running value is the condition.
    select,
  } code;
  // clang-format on
  std::uint16_t slot = 0;
  std::uint16_t second_slot = 0;
};

/// Where a value's elements are. A scalar is one block, repeated, and has a mask of 0.
struct Slot {
  std::byte* data;
  std::int64_t position_mask;
};

struct VectorLoops {
  const char* target_name;
  /// The elements in the machine's block.
  std::int64_t block;
  /// `count` is rounded up to whole blocks. The `streamed` slots are prefetched.
  void (*run_machine)(std::span<const Operation> operations, const Slot* slots, std::int64_t count,
                      std::span<const int> streamed);
  /// Copies `rows` runs of `length` elements. Strides count elements, and the elements are moved as
  /// bits, so they need only be four bytes each.
  void (*copy_rows)(const float* from, std::int64_t from_stride, std::int64_t from_step, float* to,
                    std::int64_t to_stride, std::int64_t rows, std::int64_t length);
  /// Cuts `columns` into panels of `width`, and lays each panel's rows end to end.
  void (*pack_panels)(const float* from, std::int64_t from_stride, float* to, std::int64_t width,
                      std::int64_t rows, std::int64_t columns);
  /// to[column * to_stride + row] = from[row * from_stride + column].
  void (*transpose)(const float* from, std::int64_t from_stride, float* to, std::int64_t to_stride,
                    std::int64_t rows, std::int64_t columns);
};

const VectorLoops& vector_loops();

}  // namespace weft::cpu
