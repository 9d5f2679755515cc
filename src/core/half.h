#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>

namespace weft {

/// A 16-bit IEEE-style float. It converts from double, so that every source rounds only once.
template <int kFractionBits>
class Half {
 public:
  Half() = default;
  explicit Half(double value)
      : bits_(static_cast<std::uint16_t>((std::signbit(value) ? kSign : 0) |
                                         encode(std::abs(value)))) {}

  explicit operator float() const {
    const float magnitude = decode(bits_ & ~kSign);
    return (bits_ & kSign) != 0 ? -magnitude : magnitude;
  }

 private:
  static constexpr int kSign = 0x8000;
  static constexpr int kOne = 1 << kFractionBits;
  static constexpr int kInfinity = kSign - kOne;
  static constexpr int kMinExponent = 2 - (1 << (14 - kFractionBits));

  static int encode(double magnitude) {
    if (std::isnan(magnitude)) return kInfinity | (kOne / 2);
    if (std::isinf(magnitude)) return kInfinity;
    const int exponent = std::max(std::ilogb(magnitude), kMinExponent);
    // The leading 1 of a normal number, and any carry from rounding, add into the exponent field.
    const auto significand = std::lrint(std::scalbn(magnitude, kFractionBits - exponent));
    return std::min(((exponent - kMinExponent) * kOne) + static_cast<int>(significand), kInfinity);
  }

  static float decode(int bits) {
    if (bits > kInfinity) return std::numeric_limits<float>::quiet_NaN();
    if (bits == kInfinity) return std::numeric_limits<float>::infinity();
    const int doublings = std::max((bits / kOne) - 1, 0);
    return std::scalbn(static_cast<float>(bits - (doublings * kOne)),
                       doublings + kMinExponent - kFractionBits);
  }

  std::uint16_t bits_ = 0;
};

using Float16 = Half<10>;
using BFloat16 = Half<7>;

template <class T>
concept HalfFloat = std::same_as<T, Float16> || std::same_as<T, BFloat16>;

}  // namespace weft
