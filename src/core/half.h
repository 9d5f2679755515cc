#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>

namespace weft {

/// A 16-bit IEEE-style float. It converts from double, so that every source rounds only once.
template <int kFractionBits>
class Half {
 public:
  Half() = default;
  explicit Half(double value)
      : bits_(static_cast<std::uint16_t>((std::signbit(value) ? kSign : 0) |
                                         encode(std::abs(value)))) {}

  /// The same, in a form that vectorises.
  explicit Half(float value) {
    const auto word = std::bit_cast<std::uint32_t>(value);
    bits_ = static_cast<std::uint16_t>(((word >> 16) & kSign) | narrow(word & ~kFloatSign));
  }

  explicit operator float() const {
    if constexpr (kRebias == 0) return std::bit_cast<float>(std::uint32_t{bits_} << 16);
    const std::int32_t magnitude = bits_ & ~kSign;
    const float subnormal = static_cast<float>(magnitude) * kSmallest;
    const std::uint32_t normal =
        (magnitude << kDropped) + (magnitude >= kInfinity ? 2 : 1) * kRebias;
    const std::uint32_t word = magnitude < kOne ? std::bit_cast<std::uint32_t>(subnormal) : normal;
    return std::bit_cast<float>(word | (static_cast<std::uint32_t>(bits_ & kSign) << 16));
  }

 private:
  static constexpr int kSign = 0x8000;
  static constexpr int kOne = 1 << kFractionBits;
  static constexpr int kInfinity = kSign - kOne;
  static constexpr int kNan = kInfinity | (kOne / 2);
  static constexpr int kMinExponent = 2 - (1 << (14 - kFractionBits));

  // How it relates to a float, whose fraction has 23 bits and whose least exponent is -126.
  static constexpr std::uint32_t kFloatSign = 1U << 31, kFloatInfinity = 0xFFU << 23;
  static constexpr int kDropped = 23 - kFractionBits;
  static constexpr std::uint32_t kRebias = (kMinExponent + 126) << 23;
  /// Floats of this size have the spacing of our subnormals, so adding it rounds to that.
  static constexpr float kSubnormalGrid = std::bit_cast<float>(kRebias + ((kDropped + 1U) << 23));
  static constexpr float kSmallest = kRebias == 0 ? 0 : kSubnormalGrid * 0x1p-23F;

  static std::uint32_t narrow(std::uint32_t magnitude) {
    const std::uint32_t half_or_tie = (1U << (kDropped - 1)) - 1 + ((magnitude >> kDropped) & 1);
    std::uint32_t bits = (magnitude - kRebias + half_or_tie) >> kDropped;
    if constexpr (kRebias != 0) {
      const std::uint32_t subnormal =
          std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + kSubnormalGrid) -
          std::bit_cast<std::uint32_t>(kSubnormalGrid);
      bits = bits > kInfinity ? kInfinity : bits;
      bits = magnitude < kRebias + (1U << 23) ? subnormal : bits;
    }
    return magnitude > kFloatInfinity ? kNan : bits;
  }

  static int encode(double magnitude) {
    if (std::isnan(magnitude)) return kNan;
    if (std::isinf(magnitude)) return kInfinity;
    const int exponent = std::max(std::ilogb(magnitude), kMinExponent);
    // The leading 1 of a normal number, and any carry from rounding, add into the exponent field.
    const auto significand = std::lrint(std::scalbn(magnitude, kFractionBits - exponent));
    return std::min(((exponent - kMinExponent) * kOne) + static_cast<int>(significand), kInfinity);
  }

  std::uint16_t bits_ = 0;
};

using Float16 = Half<10>;
using BFloat16 = Half<7>;

template <class T>
concept HalfFloat = std::same_as<T, Float16> || std::same_as<T, BFloat16>;

}  // namespace weft
