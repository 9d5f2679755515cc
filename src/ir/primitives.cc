#include "ir/primitives.h"

#include <algorithm>
#include <array>
#include <limits>

#include "core/axes.h"
#include "core/error.h"
#include "core/util.h"
#include "ir/function.h"

namespace weft::ir {

const char* Unary::name() const {
  return std::array{"neg",   "abs",   "relu", "sqrt",  "floor",  "ceil",  "round", "trunc",
                    "exp",   "expm1", "log",  "log1p", "log2",   "log10", "sin",   "cos",
                    "tan",   "asin",  "acos", "atan",  "sinh",   "cosh",  "tanh",  "asinh",
                    "acosh", "atanh", "erf",  "gelu",  "sigmoid"}
      .at(kind);
}

const char* Binary::name() const {
  return std::array{"add",        "sub",         "mul",        "maximum",     "minimum",
                    "div",        "fmod",        "pow",        "atan2",       "bitwise_and",
                    "bitwise_or", "bitwise_xor", "shift_left", "shift_right", "equal",
                    "not_equal",  "less",        "less_equal"}
      .at(kind);
}

const char* Reduce::name() const { return std::array{"sum", "prod", "amax", "amin"}.at(kind); }

const char* Cumulate::name() const {
  return std::array{"cumsum", "cumprod", "recurrence"}.at(kind);
}

const char* Conv::name() const {
  return std::array{"conv", "conv_input_grad", "conv_weight_grad"}.at(role);
}

const char* Fused::name() const {
  return std::array{"softmax",
                    "log_softmax",
                    "argmax",
                    "argmin",
                    "layer_norm",
                    "rms_norm",
                    "cross_entropy",
                    "cross_entropy_grad",
                    "layer_norm_grad",
                    "rms_norm_grad",
                    "gelu_grad",
                    "batch_norm",
                    "gelu",
                    "gelu_tanh",
                    "clamp",
                    "block_matmul",
                    "attention",
                    "cached_attention",
                    "attention_grad",
                    "lstm",
                    "gru",
                    "lstm_grad"}
      .at(kind);
}

const char* Collective::name() const {
  return std::array{"all_reduce", "all_reduce_max", "broadcast_from", "all_gather",
                    "reduce_scatter"}
      .at(exchange.kind);
}

bool Binary::commutes() const {
  return kind == add || kind == mul || (kind >= bitwise_and && kind <= bitwise_xor) ||
         kind == equal || kind == not_equal;
}

Extents Window::tap_position(std::int64_t tap) const {
  Extents position(size.size());
  for (int axis = rank() - 1; axis >= 0; --axis) {
    position[axis] = tap % size[axis] * dilation[axis];
    tap /= size[axis];
  }
  return position;
}

bool Reduce::reduces(int axis) const { return std::ranges::binary_search(axes, axis); }

ElementBits Reduce::identity(DType dtype) const {
  if (kind == sum || (kind == amax && dtype == DType::boolean)) return 0;
  if (kind == prod) return encode(1, dtype);
  // Conversion to an integer saturates, so the infinities give the ends of its range.
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return encode(kind == amax ? -kInfinity : kInfinity, dtype);
}

std::vector<TensorType> result_types(const Primitive& op, std::span<const Tensor> inputs) {
  using Types = std::vector<TensorType>;
  const auto shaped = [&](Shape shape) { return Types{{inputs[0].dtype(), std::move(shape)}}; };
  const auto typed = [&](DType dtype) { return Types{{dtype, inputs[0].shape()}}; };
  const auto of_sums = [&](Shape shape, Narrowing narrowing) {
    if (narrowing == Narrowing::none) return shaped(std::move(shape));
    return Types{{sums_integers(narrowing) ? DType::i32 : DType::f32, std::move(shape)}};
  };
  const Overloaded rules{
      [](const OneOf<Input, Data> auto& leaf) { return Types{{leaf.dtype, leaf.shape}}; },
      [](const OneOf<Constant, Size> auto& number) { return Types{{number.dtype, {}}}; },
      [](const Iota& iota) { return Types{{DType::i64, iota.shape}}; },
      [&](const OneOf<Identity, Unary, Cumulate, Scatter, Check, Custom> auto&) {
        return Types{inputs[0].type()};
      },
      [&](const Binary& binary) {
        return typed(binary.compares() ? DType::boolean : inputs[0].dtype());
      },
      [&](const Select&) { return typed(inputs[1].dtype()); },
      [&](const Cast& cast) { return typed(cast.dtype); },
      [&](const OneOf<Reshape, Broadcast, Slice, Pad, Unfold, Fold, Unpool> auto& any) {
        return shaped(any.shape);
      },
      [&](const Conv& conv) { return of_sums(conv.shape, conv.narrowing); },
      [](const Sort& sort) { return Types{{DType::i64, sort.shape}}; },
      [&](const Callback&) { return Types{inputs[1].type()}; },
      [&](const Collective& collective) {
        return Types{{inputs[0].dtype(), collective.shape}, inputs[1].type()};
      },
      [&](const Fused& fused) {
        if (fused.kind != Fused::argmax && fused.kind != Fused::argmin) return shaped(fused.shape);
        // Checked here, since a named size may turn out to be 0.
        if (inputs[0].shape()[fused.axis] == 0)
          fail(fused.name(), "axis {} of the shape {} is empty", fused.axis, inputs[0].shape());
        return Types{{DType::i64, fused.shape}};
      },
      [&](const Concat& concat) {
        std::int64_t size = 0;
        for (const Tensor& x : inputs) size += x.size(concat.axis);
        return shaped(with_size(inputs[0].shape(), concat.axis, size));
      },
      [](const Loop& loop) {
        Types types;
        for (const Tensor& y : loop.body->outputs) {
          const bool is_carry = std::ssize(types) < loop.carries;
          types.push_back({y.dtype(), is_carry ? y.shape() : loop.shape + y.shape()});
        }
        return types;
      },
      [&](const Permute& permute) {
        std::vector<Dim> dims;
        dims.reserve(permute.axes.size());
        for (const int axis : permute.axes) dims.push_back(inputs[0].shape()[axis]);
        return shaped(std::move(dims));
      },
      [&](const Reduce& reduce) {
        Shape shape = inputs[0].shape();
        for (const int axis : reduce.axes) shape[axis] = 1;
        return shaped(std::move(shape));
      },
      [&](const Matmul& matmul) {
        Shape shape = inputs[0].shape();
        shape[-1] = inputs[1].shape()[-1];
        return of_sums(std::move(shape), matmul.narrowing);
      },
      [&](const MaxPool& pool) {
        Types types = shaped(pool.shape);
        if (pool.taps) types.push_back({DType::i32, pool.shape});
        return types;
      },
      [&](const Gather& gather) {
        const Shape& from = inputs[0].shape();
        const int axis = gather.indexing.axis;
        if (gather.indexing.per_element) return shaped(inputs[1].shape());
        return shaped(subshape(from, 0, axis) + inputs[1].shape() +
                      subshape(from, axis + 1, from.rank()));
      },
  };
  return std::visit(rules, op);
}

}  // namespace weft::ir
