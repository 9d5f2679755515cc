#pragma once

#include <weft/dtype.h>

#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

namespace weft {

/// The size of one axis: a number, times any named sizes. `Dim("batch") * 16` is one.
class Dim {
 public:
  template <Integer T>
  Dim(T size) : factor_(static_cast<std::int64_t>(size)) {}
  Dim(const char* name);

  bool is_named() const { return names_ != nullptr; }
  /// The number. An error if the size is named.
  std::int64_t value() const;
  /// The number that multiplies the names.
  std::int64_t factor() const { return factor_; }
  /// The names, sorted, with repeats.
  std::vector<std::string> names() const;

  friend bool operator==(const Dim&, const Dim&) = default;
  friend Dim operator*(const Dim& a, const Dim& b);
  /// The quotient, if it is exact whatever the names stand for.
  std::optional<Dim> divided_by(const Dim& divisor) const;

 private:
  Dim(std::int64_t factor, std::vector<std::string> names);

  std::int64_t factor_ = 1;
  const std::vector<std::string>* names_ = nullptr;  // Interned, so equal lists are one pointer.
};
Dim operator*(const Dim& a, const Dim& b);

/// The sizes of a tensor's axes, outermost first.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<Dim> dims) : dims_(dims) {}
  Shape(std::vector<Dim> dims) : dims_(std::move(dims)) {}
  template <Integer T>
  Shape(const std::vector<T>& sizes) : dims_(sizes.begin(), sizes.end()) {}

  int rank() const { return static_cast<int>(dims_.size()); }
  /// A negative axis counts from the end.
  const Dim& operator[](int axis) const;
  Dim& operator[](int axis);
  /// The product of the sizes.
  Dim numel() const;
  bool is_named() const;
  /// The sizes as numbers. An error if one is named.
  std::vector<std::int64_t> sizes() const;
  const std::vector<Dim>& dims() const { return dims_; }
  auto begin() const { return dims_.begin(); }
  auto end() const { return dims_.end(); }

  friend bool operator==(const Shape&, const Shape&) = default;

 private:
  std::vector<Dim> dims_;
};

/// All that is known of a tensor before it is computed.
struct TensorType {
  DType dtype = DType::f32;
  Shape shape;

  friend bool operator==(const TensorType&, const TensorType&) = default;
};

/// An axis number; a negative one counts from the end. Made from integers only.
struct Axis {
  template <Integer T>
  Axis(T axis) : value(static_cast<std::int64_t>(axis)) {}

  std::int64_t value;
};

/// One axis, a list of them, or by default all of them.
struct Axes {
  Axes() = default;
  template <Integer T>
  Axes(T axis) : list(std::vector<Axis>{axis}) {}
  Axes(Axis axis) : list(std::vector<Axis>{axis}) {}
  Axes(std::initializer_list<Axis> axes) : list(axes) {}
  template <Integer T>
  Axes(const std::vector<T>& axes) : list(std::vector<Axis>(axes.begin(), axes.end())) {}

  std::optional<std::vector<Axis>> list;
};

std::string to_string(const Dim& dim);
std::string to_string(const Shape& shape);
std::string to_string(const TensorType& type);
std::ostream& operator<<(std::ostream& out, DType dtype);
std::ostream& operator<<(std::ostream& out, const Dim& dim);
std::ostream& operator<<(std::ostream& out, const Shape& shape);
std::ostream& operator<<(std::ostream& out, const TensorType& type);

}  // namespace weft
