#pragma once

// Seeded test data, drawn on the host so that it owes nothing to the code under test.

#include <weft/tensor.h>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <random>
#include <vector>

namespace weft::test {

using Tensors = std::vector<Tensor>;
using Sizes = std::vector<std::int64_t>;

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// Draws the same numbers with every standard library, which the std distributions do not.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t bits() { return engine_(); }
  /// From `low` to `high`, inclusive.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(bits() % static_cast<std::uint64_t>(high - low + 1));
  }
  std::size_t below(std::size_t count) { return bits() % count; }
  bool one_in(std::size_t count) { return below(count) == 0; }
  double real(double low, double high) {
    return low + ((high - low) * static_cast<double>(bits() >> 11) * 0x1p-53);
  }

 private:
  std::mt19937_64 engine_;
};

/// What to draw for one tensor.
struct Input {
  Sizes sizes;
  double low = -1;
  double high = 1;
  /// Set for indices, labels and masks, which keep their dtype and are whole numbers in the range.
  std::optional<DType> dtype = std::nullopt;
  /// Each of these replaces about one element in twelve.
  std::vector<double> specials = {};
  /// For indices: none occurs twice along the last axis.
  bool distinct = false;
  /// No gradient is taken for it.
  bool constant = false;
};

enum class Grain : std::uint8_t {
  /// Multiples of 1/64. Their sums of products are exact in f32, in any order, so two devices land
  /// on the same side of every kink; and ties and zeros are common.
  coarse,
  /// Every bit of the mantissa is in use, and ties do not happen.
  fine,
};

/// Integers ignore the range: half are small, and half fill their type so that arithmetic wraps.
Tensor draw(const Input& input, DType dtype, Grain grain, Dice& dice);
Tensors draw(const std::vector<Input>& inputs, DType dtype, Grain grain, Dice& dice);

/// The values, converted to a dtype and stored densely.
Tensor stored(std::vector<double> values, const Shape& shape, DType dtype = DType::f32);
/// An f32 vector.
Tensor floats(std::vector<double> values);
/// f32 0, 1, 2, ... in row-major order.
Tensor counting(const Shape& shape);
/// f32 values from -1 to 1.
Tensor noise(const Sizes& sizes, std::uint64_t seed = 0);
/// i64 labels below `classes`.
Tensor random_labels(std::int64_t count, std::int64_t classes, std::uint64_t seed = 0);

}  // namespace weft::test
