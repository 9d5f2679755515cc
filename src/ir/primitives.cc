#include "ir/primitives.h"

#include <algorithm>
#include <array>
#include <limits>

#include "core/axes.h"
#include "core/util.h"

namespace weft::ir {

const char* Unary::name() const {
  return std::array{"neg", "abs", "sqrt", "exp", "log", "relu"}.at(kind);
}

const char* Binary::name() const {
  return std::array{"add",         "sub",         "mul",   "div",       "maximum", "minimum",
                    "bitwise_xor", "shift_right", "equal", "not_equal", "less",    "less_equal"}
      .at(kind);
}

const char* Reduce::name() const { return std::array{"sum", "amax", "amin"}.at(kind); }

const char* Conv::name() const {
  return std::array{"conv", "conv_input_grad", "conv_weight_grad"}.at(role);
}

const char* Fused::name() const {
  return std::array{"softmax", "log_softmax", "cross_entropy", "cross_entropy_grad"}.at(kind);
}

bool Binary::commutes() const {
  return kind == add || kind == mul || kind == bitwise_xor || kind == equal || kind == not_equal;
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
  // Conversion to an integer saturates, so the infinities give the ends of its range.
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return encode(kind == amax ? -kInfinity : kInfinity, dtype);
}

std::vector<TensorType> result_types(const Primitive& op, std::span<const Tensor> inputs) {
  using Types = std::vector<TensorType>;
  const auto shaped = [&](Shape shape) { return Types{{inputs[0].dtype(), std::move(shape)}}; };
  const auto typed = [&](DType dtype) { return Types{{dtype, inputs[0].shape()}}; };
  const Overloaded rules{
      [](const OneOf<Input, Data> auto& leaf) { return Types{{leaf.dtype, leaf.shape}}; },
      [](const OneOf<Constant, Size> auto& number) { return Types{{number.dtype, {}}}; },
      [](const Iota& iota) { return Types{{DType::i64, iota.shape}}; },
      [&](const OneOf<Identity, Unary> auto&) { return Types{inputs[0].type()}; },
      [&](const Binary& binary) {
        return typed(binary.compares() ? DType::boolean : inputs[0].dtype());
      },
      [&](const Select&) { return typed(inputs[1].dtype()); },
      [&](const Cast& cast) { return typed(cast.dtype); },
      [&](const OneOf<Reshape, Broadcast, Slice, Pad, Conv, Unpool, ScatterAdd, Fused> auto& any) {
        return shaped(any.shape);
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
      [&](const Matmul&) {
        Shape shape = inputs[0].shape();
        shape[-1] = inputs[1].shape()[-1];
        return shaped(std::move(shape));
      },
      [&](const MaxPool& pool) {
        Types types = shaped(pool.shape);
        if (pool.taps) types.push_back({DType::i32, pool.shape});
        return types;
      },
      [&](const Gather& gather) {
        const Shape& from = inputs[0].shape();
        return shaped(subshape(from, 0, gather.axis) + inputs[1].shape() +
                      subshape(from, gather.axis + 1, from.rank()));
      },
  };
  return std::visit(rules, op);
}

}  // namespace weft::ir
