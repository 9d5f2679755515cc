#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace weft::onnx {

/// The 256 numbers (code - zero) * scale.
struct Grid {
  float scale = 1;
  std::uint8_t zero = 0;
  /// The relative error that rounding to them is expected to add.
  double error = 0;
};

/// Counts floats by their leading bits, so it needs no range in advance, and one pass is enough.
class Histogram {
 public:
  void add(std::span<const float> values);

  bool is_finite() const;
  Grid covering_all() const;
  /// Clips rare large values where finer steps for the rest gain more, in the sum of squares.
  Grid with_least_error() const;

 private:
  /// The sign, the exponent and 6 more: a bin is at most 1/64 as wide as its values are large.
  static constexpr int kBits = 15;

  struct Bin {
    double value, count;
  };
  /// Those that are not empty.
  std::vector<Bin> bins() const;
  static Grid grid_over(double low, double high, const std::vector<Bin>& bins);

  std::vector<std::uint64_t> counts_ = std::vector<std::uint64_t>(1 << kBits);
  /// 0 is always in the range, so that padding is exact.
  float low_ = 0, high_ = 0;
};

}  // namespace weft::onnx
