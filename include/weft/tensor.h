#pragma once

#include <weft/dtype.h>
#include <weft/memory_view.h>
#include <weft/shape.h>

#include <cstddef>
#include <iosfwd>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace weft {

namespace ir {
struct Node;
}

/// An immutable, lazy array. Its type is known at once; reading it, or `eval`, computes it.
/// Copies are cheap, and any thread may read one.
class Tensor {
 public:
  /// No tensor yet. Using it in an operation is an error.
  Tensor() = default;

  bool defined() const { return node_ != nullptr; }
  const TensorType& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return shape().rank(); }
  /// The size of an axis as a number. For a size that may be named, use `shape()[axis]`.
  std::int64_t size(Axis axis) const;
  std::int64_t numel() const { return shape().numel().value(); }

  /// Entry `index` of the first axis; a negative one counts from the end.
  template <Integer T>
  Tensor operator[](T index) const {
    return row(static_cast<std::int64_t>(index));
  }

  /// Where it is computed: the device of its operands, or the default one if none was placed.
  std::string device() const;
  /// The tensor on a device. What is made from it is computed there too.
  Tensor to(const std::string& device) const;

  /// The only element, converted to T.
  template <Number T>
  T item() const {
    T value{};
    read(&value, dtype_of<T>, 1);
    return value;
  }

  /// The elements in row-major order, converted to T.
  template <Number T>
  std::vector<T> to_vector() const {
    if constexpr (std::same_as<T, bool>) {
      std::vector<unsigned char> flags(length_as(DType::boolean));
      read(flags.data(), DType::boolean, numel());
      return {flags.begin(), flags.end()};
    } else {
      std::vector<T> values(length_as(dtype_of<T>));
      read(values.data(), dtype_of<T>, numel());
      return values;
    }
  }

  /// The elements in row-major order, uncopied, valid while this tensor lives. T must be its dtype.
  template <Number T>
  std::span<const T> span() const& {
    return {static_cast<const T*>(data(dtype_of<T>)), static_cast<std::size_t>(numel())};
  }
  template <Number T>
  std::span<const T> span() const&& = delete;

  /// Like `span`, for any dtype.
  std::span<const std::byte> bytes() const&;
  std::span<const std::byte> bytes() const&& = delete;

  /// Copies the elements into the caller's memory, which must have this shape and dtype.
  void copy_to(const MemoryView& view) const;

 private:
  friend struct ir::Node;

  Tensor row(std::int64_t index) const;
  /// The number of elements, if an array of them in this dtype fits the address space.
  std::size_t length_as(DType dtype) const;
  void read(void* into, DType as, std::int64_t count) const;
  const void* data(DType expected) const;

  std::shared_ptr<ir::Node> node_;
  int output_ = 0;
};

/// Computes the tensors together, as one plan, so that shared work is done once.
void eval(const std::vector<Tensor>& tensors);
template <class... Rest>
void eval(const Tensor& first, const Rest&... rest) {
  eval(std::vector<Tensor>{first, rest...});
}

/// Whether shapes and values are the same. NaN equals nothing.
bool equal(const Tensor& a, const Tensor& b);

struct CloseOptions {
  double rtol = 1e-5;
  double atol = 1e-8;
  bool equal_nan = false;
};

/// Whether |a - b| <= atol + rtol * |b| everywhere, after broadcasting.
bool allclose(const Tensor& a, const Tensor& b, const CloseOptions& options = {});

/// Prints the values, with the middle of a large tensor left out.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

}  // namespace weft
