#pragma once

// The closed set of operations that everything else is written in. Each is a small struct with a
// name and its `fields()`, from which printing and structural keys are derived.

#include <weft/detail/transport.h>
#include <weft/tensor.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "core/element.h"
#include "core/layout.h"

namespace weft::ir {

/// The name of a back end, which owns it. Null leaves the choice to the tensors around, or else to
/// the default device.
using Device = const std::string*;
/// The public operation that a kernel's error is to name.
using User = const char*;

/// Stands for a value that is given when a graph runs.
struct Input {
  DType dtype;
  Shape shape;
  Device device = nullptr;
  const char* name() const { return "input"; }
  auto fields() const { return std::tie(dtype, shape, device); }
};

/// Elements that were given rather than computed.
struct Data {
  DType dtype;
  Shape shape;
  Device device = nullptr;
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

/// Its first input, once any others have been computed. It also marks where differentiation starts
/// or stops, and where a value moves to a device.
struct Identity {
  bool stops_gradient;
  Device device = nullptr;
  const char* name() const { return stops_gradient ? "stop_gradient" : device ? "to" : "identity"; }
  auto fields() const { return std::tie(stops_gradient, device); }
};

// The inputs of an elementwise primitive have one shape and, a condition aside, one dtype.

struct Unary {
  // clang-format off
  enum Kind : std::uint8_t {
    neg, abs, relu,
    // For floats only.
    sqrt, floor, ceil, round, trunc,
    exp, expm1, log, log1p, log2, log10, sin, cos, tan, asin, acos, atan,
    sinh, cosh, tanh, asinh, acosh, atanh, erf, gelu, sigmoid
  } kind;
  // clang-format on
  bool is_elementary() const { return kind >= exp; }
  const char* name() const;
  auto fields() const { return std::tie(kind); }
};

struct Binary {
  // clang-format off
  enum Kind : std::uint8_t {
    add, sub, mul, maximum, minimum,
    div,  ///< Truncates integers.
    fmod, pow, atan2, bitwise_and, bitwise_or, bitwise_xor, shift_left, shift_right,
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

/// The adjoint of Slice, (x, scalar): result[start + i * step] = x[i], and the scalar elsewhere.
struct Pad {
  Extents start, step;
  Shape shape;
  const char* name() const { return "pad"; }
  auto fields() const { return std::tie(start, step, shape); }
};

struct Concat {
  int axis;
  const char* name() const { return "concat"; }
  auto fields() const { return std::tie(axis); }
};

/// Reduces the sorted `axes` to size 1.
struct Reduce {
  enum Kind : std::uint8_t { sum, prod, amax, amin } kind;
  std::vector<int> axes;
  bool reduces(int axis) const;
  /// The result over no elements.
  ElementBits identity(DType dtype) const;
  const char* name() const;
  auto fields() const { return std::tie(kind, axes); }
};

/// Running results along an axis.
struct Cumulate {
  enum Kind : std::uint8_t {
    sum,
    prod,
    /// (a, b) to y[i] = a[i] * y[i - 1] + b[i], from y[0] = b[0]. It is the gradient of the others
    /// and of itself, with no division that could fail at zero.
    linear,
  } kind;
  int axis;
  bool reverse = false;
  const char* name() const;
  auto fields() const { return std::tie(kind, axis, reverse); }
};

/// The i64 positions that sort an axis, stably and with NaN largest: as many as `shape` has room
/// for.
struct Sort {
  int axis;
  bool descending;
  Shape shape;
  const char* name() const { return "sort"; }
  auto fields() const { return std::tie(axis, descending, shape); }
};

/// How a product's operands are narrower than its sums. Only a back end asks for one of these, and
/// only for two matrices or a forward convolution of one group. Neighbours along the depth, or the
/// channels, fill 32-bit words of the second operand.
enum class Narrowing : std::uint8_t {
  none,
  bf16_weights,  ///< f32 by bf16, to f32
  bf16,          ///< To f32.
  /// These take the inputs of Fused::block_matmul, and are made only by lowering it.
  blocks_of_8,
  blocks_of_4,
  i16,  ///< To i32.
  /// a (b - zeros) + offsets, from 8 bits by i8 to i32. The third input is [zeros, offsets], as i32
  /// for each column.
  bytes,
};

constexpr bool sums_integers(Narrowing narrowing) { return narrowing >= Narrowing::i16; }
constexpr bool reads_blocks(Narrowing narrowing) {
  return narrowing == Narrowing::blocks_of_8 || narrowing == Narrowing::blocks_of_4;
}
/// The steps of depth that are multiplied at once.
constexpr std::int64_t depth_in_a_word(Narrowing narrowing) {
  if (narrowing == Narrowing::none || reads_blocks(narrowing)) return 1;
  return narrowing == Narrowing::bytes ? 4 : 2;
}

/// [batch..., m, k] by [batch..., k, n].
struct Matmul {
  Narrowing narrowing = Narrowing::none;
  const char* name() const { return "matmul"; }
  auto fields() const { return std::tie(narrowing); }
};

/// How a window moves over the axes after batch and channels. Tap t of output position p reads
/// position p * stride + t * dilation - padding.
struct Window {
  Extents size, stride, dilation, padding;
  int rank() const { return static_cast<int>(size.size()); }
  /// The elements that one window spans along an axis.
  std::int64_t reach(int axis) const { return ((size[axis] - 1) * dilation[axis]) + 1; }
  /// With no stride or dilation, as Winograd's transforms need.
  bool is_plain_3x3() const {
    return size == Extents{3, 3} && stride == Extents{1, 1} && dilation == stride;
  }
  /// How far a tap, numbered in row-major order, lies from the window's first on each axis.
  Extents tap_position(std::int64_t tap) const;
  auto fields() const { return std::tie(size, stride, dilation, padding); }
};

/// A view of images as [batch, channels, taps..., windows...]. The window has no padding.
struct Unfold {
  Window window;
  Shape shape;
  const char* name() const { return "unfold"; }
  auto fields() const { return std::tie(window, shape); }
};

/// The adjoint of Unfold: adds the windows into zeros.
struct Fold {
  Window window;
  Shape shape;
  const char* name() const { return "fold"; }
  auto fields() const { return std::tie(window, shape); }
};

/// Convolution ties together images x, filters w and outputs y. Each role computes one of the three
/// from the other two, so the gradients of each role are the other roles. y's shape says how many
/// windows there are.
struct Conv {
  enum Role : std::uint8_t {
    forward,      ///< (x, w) to y
    input_grad,   ///< (y, w) to x
    weight_grad,  ///< (x, y) to w
  } role;
  Window window;
  Shape shape;
  std::int64_t groups = 1;
  Narrowing narrowing = Narrowing::none;
  const char* name() const;
  auto fields() const { return std::tie(role, window, shape, groups, narrowing); }
};

/// The largest element of each 2-D window, which may hang over the end. With `taps`, a second, i32
/// output says which tap of the window, in row-major order, was the first to hold it.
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

/// How i64 indices pick from an axis.
struct Indexing {
  int axis;
  /// Each index picks one element, and the indices have the other sizes of the indexed tensor.
  /// Otherwise each picks a whole entry, and their shape replaces the axis.
  bool per_element;
  /// Null if the indices are known to be in range and all different.
  User user;
  auto fields() const { return std::tie(axis, per_element, user); }
};

/// (x, indices).
struct Gather {
  Indexing indexing;
  const char* name() const { return "gather"; }
  auto fields() const { return std::tie(indexing); }
};

/// (x, indices, values): x, with the values written or added where Gather would read.
struct Scatter {
  Indexing indexing;
  bool adds;
  const char* name() const { return adds ? "scatter_add" : "scatter"; }
  auto fields() const { return std::tie(indexing, adds); }
};

/// Its input, or an error. An f64 must be a whole number; an i64 must leave room for `shape[1]`
/// entries in an axis of size `shape[0]`; a bool must be true.
struct Check {
  User user;
  /// What to call the number; for a bool, the whole complaint.
  const char* noun;
  Shape shape;
  const char* name() const { return "check"; }
  auto fields() const { return std::tie(user, noun, shape); }
};

/// Weights of 8 or 4 bits: i32 codes [panels, words, kPanel] and bf16 scales [panels, blocks,
/// kPanel], so that a vector runs across rows. A word holds neighbours in a row, lowest first, and
/// each is (its code - half the range) * its block's scale.
struct Blocks {
  static constexpr std::int64_t kSize = 32, kPanel = 16;
};

/// An operation that a back end may run as one kernel. Whatever has no rule of its own for it,
/// back end or transform, takes `expand`, which writes it in the other primitives.
struct Fused {
  enum Kind : std::uint8_t {
    softmax,
    log_softmax,
    argmax,  ///< Keeps the axis, as argmin does.
    argmin,
    layer_norm,          ///< (x, eps, weight, bias), over `axis` and all after it
    rms_norm,            ///< (x, eps, weight), likewise
    cross_entropy,       ///< (logits, i64 labels) to the loss of each row
    cross_entropy_grad,  ///< (logits, i64 labels, gradient of each row) to the logits' gradient
    layer_norm_grad,     ///< (x, eps, weight, the result's gradient) to x's gradient
    rms_norm_grad,
    gelu_grad,   ///< (x, the result's gradient), for the exact gelu
    batch_norm,  ///< (x, eps, weight, bias), by the batch's own statistics
    gelu,
    gelu_tanh,
    clamp,  ///< (x, low, high)
    /// (x, codes, scales) to x times the transpose of a weight in Blocks.
    block_matmul,
    attention,  ///< (q, transposed k, v, scale), and perhaps a mask to add
    /// (q, transposed k, v, scale, the i64 number of keys in use). The others are never read.
    cached_attention,
    /// (q, transposed k, v, scale, the result's gradient), and perhaps a mask, to the gradients of
    /// q, k and v, one below the other. All three have the same batch and width.
    attention_grad,
    /// (projected inputs [steps, batch, 4 units], weights [units, 4 units], h, c) to each step's h
    /// and c, as [2, steps, batch, units]. The gates are input, forget, cell and output. With 6 in
    /// place of the 2, their values follow.
    lstm,
    /// The same from (inputs, weights, h, the weights' bias) to [1, steps, batch, units]. The gates
    /// are reset, update and new, and the reset applies after the product.
    gru,
    /// (the layer's result with its gates, transposed weights, the first c, the gradient of h and
    /// c) to that of the projected inputs. One more step holds those of the first h and c.
    lstm_grad,
  } kind;
  Tensor (*expand)(const Fused& op, std::span<const Tensor> inputs);
  Shape shape;
  int axis = 0;
  std::int64_t ignore_index = 0;
  /// For attention: a row that sees no key gives zeros rather than NaN.
  bool zeros_if_masked = false;
  /// For attention: weights that are NaN, for whatever reason, count as 0.
  bool zeros_if_nan = false;
  /// For cached_attention: the queries are the last of the keys in use, and see none after theirs.
  bool causal = false;
  const char* name() const;
  /// Whether it is attention, a recurrent layer, or the gradient of one.
  bool is_sequence_layer() const {
    return kind == attention || kind == cached_attention || kind == attention_grad ||
           is_recurrent() || kind == lstm_grad;
  }
  bool is_recurrent() const { return kind == lstm || kind == gru; }
  auto fields() const {
    return std::tie(kind, shape, axis, ignore_index, zeros_if_masked, zeros_if_nan, causal);
  }
};

struct Function;

/// (carries, sequences, constants) to (last carries, stacked outputs). The body takes the carries,
/// one row of each sequence and the constants, and gives the next carries and one row of each
/// output.
struct Loop {
  std::shared_ptr<const Function> body;
  int carries, sequences;
  /// The number of steps, as its only size.
  Shape shape;
  bool reverse;
  /// The carry that orders callbacks, or -1.
  int effects = -1;
  const char* name() const { return "loop"; }
  auto fields() const { return std::tie(body, carries, sequences, shape, reverse); }
};

/// (x, token) to the next token. Passing a token along keeps callbacks in order, and alive.
struct Callback {
  std::shared_ptr<const std::function<void(const Tensor&)>> fn;
  const char* name() const { return "callback"; }
  auto fields() const { return std::tie(fn); }
};

/// (x, token) to (the result, the next token). The token gives every rank the same order, however
/// their plans differ.
struct Collective {
  detail::Transport* transport;
  detail::Exchange exchange;
  Shape shape;
  const char* name() const;
  auto fields() const {
    return std::tie(transport, exchange.kind, exchange.user, exchange.root, exchange.tag, shape);
  }
};

/// (y, inputs...): y, with the user's own rule for the gradients of the inputs.
struct Custom {
  std::shared_ptr<const std::function<std::vector<Tensor>(std::span<const Tensor> inputs,
                                                          const Tensor& y, const Tensor& gradient)>>
      backward;
  const char* name() const { return "custom_vjp"; }
  /// The rule has no bearing on the value.
  auto fields() const { return std::tie(); }
};

using Primitive = std::variant<Input, Data, Constant, Size, Iota, Identity, Unary, Binary, Select,
                               Cast, Reshape, Permute, Broadcast, Slice, Pad, Concat, Reduce,
                               Cumulate, Sort, Matmul, Unfold, Fold, Conv, MaxPool, Unpool, Gather,
                               Scatter, Check, Fused, Loop, Callback, Collective, Custom>;

template <class... Ops, class Variant>
bool is(const Variant& op) {
  return (std::holds_alternative<Ops>(op) || ...);
}
inline bool is_elementwise(const Primitive& op) { return is<Unary, Binary, Select, Cast>(op); }
inline bool has_handles(const Primitive& op) { return is<Loop, Collective>(op); }
inline bool is_view(const Primitive& op) {
  return is<Identity, Reshape, Permute, Broadcast, Slice, Unfold>(op);
}

template <class Variant>
Narrowing narrowing_of(const Variant& op) {
  if (const auto* matmul = std::get_if<Matmul>(&op)) return matmul->narrowing;
  const auto* conv = std::get_if<Conv>(&op);
  return conv != nullptr ? conv->narrowing : Narrowing::none;
}

template <class Variant>
const char* name_of(const Variant& op) {
  return std::visit([](const auto& alternative) { return alternative.name(); }, op);
}

/// The type rules. Inputs are taken to be valid: `ops/` has checked them, under the user's name for
/// the operation.
std::vector<TensorType> result_types(const Primitive& op, std::span<const Tensor> inputs);

}  // namespace weft::ir
