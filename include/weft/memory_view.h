#pragma once

#include <weft/shape.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <type_traits>

namespace weft {

/// The caller's own memory, borrowed without a copy by calls that finish with it before they
/// return. A view of const elements cannot be an output. Making one does not allocate.
class MemoryView {
 public:
  static constexpr std::size_t kMaxRank = 8;

  /// Sizes or strides: a braced list of any integers, or a span.
  struct Numbers {
    Numbers() : values{}, count(0) {}
    Numbers(std::initializer_list<Dim> numbers);
    Numbers(std::span<const std::int64_t> numbers);
    Numbers(const std::vector<std::int64_t>& numbers) : Numbers(std::span(numbers)) {}
    std::span<const std::int64_t> span() const { return {values.data(), count}; }

    std::array<std::int64_t, kMaxRank> values;
    std::size_t count;
  };

  /// `first` is the element at index 0. Strides count elements, and are row-major by default.
  template <class T>
    requires Number<std::remove_const_t<T>>
  MemoryView(T* first, const Numbers& sizes, const Numbers& strides = {})
      : MemoryView(first, dtype_of<std::remove_const_t<T>>, sizes, strides) {}
  /// For any dtype, f16 and bf16 among them.
  MemoryView(const void* first, DType dtype, const Numbers& sizes, const Numbers& strides = {});
  MemoryView(void* first, DType dtype, const Numbers& sizes, const Numbers& strides = {})
      : MemoryView(static_cast<const void*>(first), dtype, sizes, strides) {
    writable_ = true;
  }

  std::byte* data() const { return data_; }
  DType dtype() const { return dtype_; }
  std::span<const std::int64_t> sizes() const { return sizes_.span(); }
  std::span<const std::int64_t> strides() const { return strides_.span(); }
  bool writable() const { return writable_; }

 private:
  std::byte* data_;
  DType dtype_;
  Numbers sizes_, strides_;
  bool writable_ = false;
};

}  // namespace weft
