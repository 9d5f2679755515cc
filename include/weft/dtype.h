#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>

namespace weft {

/// The type of a tensor's elements.
enum class DType : std::uint8_t {
  boolean,
  u8,
  u16,
  u32,
  u64,
  i8,
  i16,
  i32,
  i64,
  f16,
  bf16,
  f32,
  f64
};

/// Bytes in one element.
std::size_t size_of(DType dtype);
/// "f32", "bool" and so on.
std::string to_string(DType dtype);

constexpr bool is_floating(DType dtype) { return dtype >= DType::f16; }
constexpr bool is_integer(DType dtype) { return dtype != DType::boolean && !is_floating(dtype); }

/// Any C++ integer type but bool.
template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool>;

/// A C++ type that has a dtype.
template <class T>
concept Number = std::integral<T> || std::same_as<T, float> || std::same_as<T, double>;

/// The dtype that stores a C++ type.
template <Number T>
inline constexpr DType dtype_of = [] {
  if constexpr (std::same_as<T, bool>) {
    return DType::boolean;
  } else if constexpr (std::floating_point<T>) {
    return sizeof(T) == 4 ? DType::f32 : DType::f64;
  } else {
    const DType narrowest = std::is_signed_v<T> ? DType::i8 : DType::u8;
    const int doublings = int{sizeof(T) > 1} + int{sizeof(T) > 2} + int{sizeof(T) > 4};
    return static_cast<DType>(static_cast<int>(narrowest) + doublings);
  }
}();

/// A C++ number of any type, held without loss.
class Scalar {
 public:
  template <Number T>
  Scalar(T value) {
    if constexpr (std::floating_point<T>) {
      real_ = value;
    } else {
      dtype_ = std::same_as<T, bool> ? DType::boolean
               : std::is_signed_v<T> ? DType::i64
                                     : DType::u64;
      integer_ = static_cast<std::uint64_t>(+value);
    }
  }

  /// bool, i64, u64 or f64.
  DType dtype() const { return dtype_; }
  /// The value, stored as `dtype()` says.
  const void* data() const {
    return dtype_ == DType::f64 ? static_cast<const void*>(&real_) : &integer_;
  }

 private:
  DType dtype_ = DType::f64;
  double real_ = 0;
  std::uint64_t integer_ = 0;
};

}  // namespace weft
