#pragma once

// The C++ type behind each dtype, and what a cast does to one element.

#include <weft/dtype.h>

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string_view>

#include "core/half.h"

namespace weft {

/// Calls `visit` with a value of the C++ type that stores `dtype`.
template <class Visit>
decltype(auto) visit_dtype(DType dtype, const Visit& visit) {
  // clang-format off
  switch (dtype) {
    case DType::boolean: return visit(bool{});
    case DType::u8: return visit(std::uint8_t{});
    case DType::u16: return visit(std::uint16_t{});
    case DType::u32: return visit(std::uint32_t{});
    case DType::u64: return visit(std::uint64_t{});
    case DType::i8: return visit(std::int8_t{});
    case DType::i16: return visit(std::int16_t{});
    case DType::i32: return visit(std::int32_t{});
    case DType::i64: return visit(std::int64_t{});
    case DType::f16: return visit(Float16{});
    case DType::bf16: return visit(BFloat16{});
    case DType::f32: return visit(float{});
    case DType::f64: break;
  }
  // clang-format on
  return visit(double{});
}

template <class To, class From>
To convert(From value) {
  if constexpr (std::same_as<To, From>) {
    return value;
  } else if constexpr (HalfFloat<From>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (HalfFloat<To>) {
    return To(static_cast<std::conditional_t<std::same_as<From, float>, float, double>>(value));
  } else if constexpr (Integer<To> && std::floating_point<From>) {
    using Limits = std::numeric_limits<To>;
    constexpr auto kLow = static_cast<From>(Limits::min()),
                   kHigh = static_cast<From>(Limits::max());
    // Selections rather than branches, so that loops vectorise.
    const From bounded = value < kLow ? kLow : value;
    const To within = static_cast<To>(bounded < kHigh ? bounded : 0);
    return value >= kHigh ? Limits::max() : within;
  } else {
    return static_cast<To>(value);
  }
}

/// Applies an operation to `count` adjacent elements of each argument.
using ElementLoop = void (*)(const void* const* arguments, void* result, std::int64_t count);
ElementLoop cast_loop(DType from, DType to);

inline void convert_elements(const void* source, DType from, void* target, DType to,
                             std::int64_t count) {
  cast_loop(from, to)(&source, target, count);
}

/// One element of any dtype, in the first bytes of a word.
using ElementBits = std::uint64_t;

ElementBits encode(Scalar value, DType dtype);
Scalar decode(ElementBits bits, DType dtype);

template <class T>
T load_element(const void* address) {
  T value;
  std::memcpy(static_cast<void*>(&value), address, sizeof value);
  return value;
}

/// The element at `address`, converted to T.
template <Number T>
T read_as(const void* address, DType dtype) {
  return visit_dtype(dtype,
                     [&]<class From>(From) { return convert<T>(load_element<From>(address)); });
}

/// Refuses an integer outside the range of an integer dtype.
void check_fits(std::string_view op, Scalar value, DType dtype);

/// The element as people write it, with the fewest digits that identify it.
std::string element_to_string(const void* address, DType dtype);

}  // namespace weft
