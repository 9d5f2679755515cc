#pragma once

// The closed set of operations that everything else is written in. Each is a small struct with a
// name and its `fields()`, from which printing and structural keys are derived.

#include <weft/tensor.h>

#include <cstdint>
#include <span>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "core/element.h"
#include "core/layout.h"

namespace weft::ir {

/// Stands for a value that is given when a graph runs.
struct Input {
  DType dtype;
  Shape shape;
  const char* name() const { return "input"; }
  auto fields() const { return std::tie(dtype, shape); }
};

/// Elements that were given rather than computed.
struct Data {
  DType dtype;
  Shape shape;
  const char* name() const { return "data"; }
  auto fields() const { return std::tie(dtype, shape); }
};

/// One number. Outside `compile`, a user's number is a parameter of the plan, so that changing it
/// needs no new plan; a literal is part of the plan, and patterns may rely on it.
struct Constant {
  DType dtype;
  ElementBits bits;
  bool literal;
  const char* name() const { return "constant"; }
  auto fields() const { return std::tie(dtype, bits); }
};

/// The number of elements in a shape with named sizes. It becomes a constant with them.
struct Size {
  DType dtype;
  Shape shape;
  const char* name() const { return "size"; }
  auto fields() const { return std::tie(dtype, shape); }
};

/// 0, 1, 2, ... as a 1-D i64 tensor.
struct Iota {
  Shape shape;
  const char* name() const { return "iota"; }
  auto fields() const { return std::tie(shape); }
};

/// Its input. It marks where differentiation starts or stops.
struct Identity {
  bool stops_gradient;
  const char* name() const { return stops_gradient ? "stop_gradient" : "identity"; }
  auto fields() const { return std::tie(stops_gradient); }
};

// The inputs of an elementwise primitive have one shape and, a condition aside, one dtype.

struct Unary {
  enum Kind : std::uint8_t { neg, abs, sqrt, exp, log, relu } kind;
  const char* name() const;
  auto fields() const { return std::tie(kind); }
};

struct Binary {
  // clang-format off
  enum Kind : std::uint8_t {
    add, sub, mul, div, maximum, minimum, bitwise_xor, shift_right,
    equal, not_equal, less, less_equal
  } kind;
  // clang-format on
  bool compares() const { return kind >= equal; }
  bool commutes() const;
  const char* name() const;
  auto fields() const { return std::tie(kind); }
};

/// (condition, a, b).
struct Select {
  const char* name() const { return "where"; }
  auto fields() const { return std::tie(); }
};

struct Cast {
  DType dtype;
  /// Marks a compiled function's number argument, which promotes as a C++ number does.
  bool of_number = false;
  const char* name() const { return "cast"; }
  auto fields() const { return std::tie(dtype); }
};

struct Reshape {
  Shape shape;
  const char* name() const { return "reshape"; }
  auto fields() const { return std::tie(shape); }
};

struct Permute {
  AxisOrder axes;
  const char* name() const { return "permute"; }
  auto fields() const { return std::tie(axes); }
};

struct Broadcast {
  Shape shape;
  const char* name() const { return "broadcast"; }
  auto fields() const { return std::tie(shape); }
};

/// result[i] = x[start + i * step], on every axis.
struct Slice {
  Extents start, step;
  Shape shape;
  const char* name() const { return "slice"; }
  auto fields() const { return std::tie(start, step, shape); }
};

/// The adjoint of Slice: result[start + i * step] = x[i], and 0 elsewhere.
struct Pad {
  Extents start, step;
  Shape shape;
  const char* name() const { return "pad"; }
  auto fields() const { return std::tie(start, step, shape); }
};

/// Reduces the sorted `axes` to size 1.
struct Reduce {
  enum Kind : std::uint8_t { sum, amax, amin } kind;
  std::vector<int> axes;
  bool reduces(int axis) const;
  /// The result over no elements.
  ElementBits identity(DType dtype) const;
  const char* name() const;
  auto fields() const { return std::tie(kind, axes); }
};

/// [batch..., m, k] by [batch..., k, n].
struct Matmul {
  const char* name() const { return "matmul"; }
  auto fields() const { return std::tie(); }
};

/// How a window moves over the axes after batch and channels. Tap t of output position p reads
/// position p * stride + t * dilation - padding.
struct Window {
  Extents size, stride, dilation, padding;
  int rank() const { return static_cast<int>(size.size()); }
  /// How far a tap, numbered in row-major order, lies from the window's first on each axis.
  Extents tap_position(std::int64_t tap) const;
  auto fields() const { return std::tie(size, stride, dilation, padding); }
};

/// Convolution ties together images x, filters w and outputs y. Each role computes one of the three
/// from the other two, so the gradients of each role are the other roles.
struct Conv {
  enum Role : std::uint8_t {
    forward,      ///< (x, w) to y
    input_grad,   ///< (y, w) to x
    weight_grad,  ///< (x, y) to w
  } role;
  Window window;
  Shape shape;
  const char* name() const;
  auto fields() const { return std::tie(role, window, shape); }
};

/// The largest element of each window. With `taps`, a second, i32 output says which tap of the
/// window, in row-major order, was the first to hold it.
struct MaxPool {
  Window window;
  Shape shape;
  bool taps = false;
  const char* name() const { return "max_pool"; }
  auto fields() const { return std::tie(window, shape, taps); }
};

/// (values, taps): adds each value into zeros, at its window's chosen tap.
struct Unpool {
  Window window;
  Shape shape;
  const char* name() const { return "unpool"; }
  auto fields() const { return std::tie(window, shape); }
};

/// (x, i64 indices): entries of an axis, which the indices' shape replaces.
struct Gather {
  int axis;
  /// Class labels, unlike positions, may not count from the end.
  bool labels = false;
  const char* name() const { return "gather"; }
  auto fields() const { return std::tie(axis, labels); }
};

/// The adjoint of Gather, (values, i64 indices): adds the values into zeros.
struct ScatterAdd {
  int axis;
  Shape shape;
  const char* name() const { return "scatter_add"; }
  auto fields() const { return std::tie(axis, shape); }
};

/// An operation that a back end may run as one kernel. Whatever has no rule of its own for it,
/// back end or transform, takes `expand`, which writes it in the other primitives.
struct Fused {
  enum Kind : std::uint8_t {
    softmax,
    log_softmax,
    cross_entropy,       ///< (logits, i64 labels) to the loss of each row
    cross_entropy_grad,  ///< (logits, i64 labels, gradient of each row) to the logits' gradient
  } kind;
  Tensor (*expand)(const Fused& op, std::span<const Tensor> inputs);
  Shape shape;
  int axis = 0;
  std::int64_t ignore_index = 0;
  const char* name() const;
  auto fields() const { return std::tie(kind, shape, axis, ignore_index); }
};

using Primitive = std::variant<Input, Data, Constant, Size, Iota, Identity, Unary, Binary, Select,
                               Cast, Reshape, Permute, Broadcast, Slice, Pad, Reduce, Matmul, Conv,
                               MaxPool, Unpool, Gather, ScatterAdd, Fused>;

template <class... Ops, class Variant>
bool is(const Variant& op) {
  return (std::holds_alternative<Ops>(op) || ...);
}
inline bool is_elementwise(const Primitive& op) { return is<Unary, Binary, Select, Cast>(op); }
inline bool is_view(const Primitive& op) {
  return is<Identity, Reshape, Permute, Broadcast, Slice>(op);
}

template <class Variant>
const char* name_of(const Variant& op) {
  return std::visit([](const auto& alternative) { return alternative.name(); }, op);
}

/// The type rules. Inputs are taken to be valid: `ops/` has checked them, under the user's name for
/// the operation.
std::vector<TensorType> result_types(const Primitive& op, std::span<const Tensor> inputs);

}  // namespace weft::ir
