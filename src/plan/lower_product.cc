#include "core/axes.h"
#include "ops/windows.h"
#include "plan/builder.h"

namespace weft::plan {
namespace {

/// Images with zeros around them.
View padded(Builder& builder, const Value& images, const Extents& padding) {
  const Extents& shape = images.shape();
  const View whole = builder.temporary({images.dtype, ops::padded_shape(shape, padding)},
                                       order_following({images}));
  View inside = whole;
  for (int axis = 2; axis < std::ssize(shape); ++axis) {
    const std::int64_t size = padding[axis - 2];
    View borders = part_of(inside, axis, 0, size);
    borders.layout.shape.push_back(2);
    borders.layout.strides.push_back((size + shape[axis]) * whole.layout.strides[axis]);
    builder.write(constant({images.dtype, borders.shape()}, 0), borders);
    inside = part_of(inside, axis, size, shape[axis]);
  }
  builder.write(images, inside);
  return whole;
}

View packed(Builder& builder, const View& weights, const Packing& packing, bool are_filters) {
  View source = weights;
  AxisOrder filters_last = row_major_order(source.layout.rank());
  std::ranges::rotate(filters_last, filters_last.begin() + 1);
  if (are_filters) source.layout = source.layout.with_axes(filters_last);
  const Extents& shape = source.shape();
  const std::int64_t taps = packing.tile > 0
                                ? (packing.tile + 2) * (packing.tile + 2)
                                : source.layout.axes(1, source.layout.rank() - 1).numel();
  const View panels = builder.draft.add_temporary(
      source.dtype,
      Layout::row_major({ceil_div(shape.back(), packing.panel), taps, shape[0], packing.panel}));
  builder.draft.kernels.push_back({Pack{}, {source}, {panels}, {}, packing});
  return {panels.storage, panels.dtype, Layout::row_major(weights.shape())};
}

/// The parts lie one after another, each in the order that the back end asks for.
Value sum_of_parts(Builder& builder, Kernel kernel, const AxisOrder& order,
                   const TensorType& type) {
  AxisOrder parts_first{0};
  for (const int axis : order) parts_first.push_back(axis + 1);
  const Shape shape = Shape{kernel.packing.parts} + type.shape;
  Value sum = builder.add_kernel(std::move(kernel), {{type.dtype, shape}}, parts_first)[0];
  if (shape[0] != 1) {
    sum = builder.add_kernel({ir::Reduce{ir::Reduce::sum, {0}}, {sum}, {}, load_only(type.dtype)},
                             {{type.dtype, with_size(shape, 0, 1)}}, parts_first)[0];
  }
  return with_layout(sum, sum.layout.axes(1, shape.rank()));
}

Value add_product(Builder& builder, KernelOp op, const Packing& packing, const Values& in,
                  const TensorType& type) {
  auto [kernel, order] = builder.with_inputs_as_asked(
      {std::move(op), {in.begin(), in.end()}, {}, {{{Product{}, type.dtype}}, {0}}, packing}, in);
  if (packing.parts > 0) return sum_of_parts(builder, std::move(kernel), order.value(), type);
  if (packing.panel > 0) {
    const View weights = kernel.inputs[1];
    kernel.inputs[1] =
        builder.shared({weights}, packing, [&, is_conv = ir::is<ir::Conv>(kernel.op)] {
          return packed(builder, weights, packing, is_conv);
        });
    if (packing.tile > 0) kernel.inputs.push_back(weights);
  }
  return builder.add_kernel(std::move(kernel), {type},
                            order.value_or(row_major_order(type.shape.rank())))[0];
}

Packing packing_for(const Builder& builder, KernelOp op, const Values& in) {
  if (in[1].is_constant() && narrowing_of(op) == ir::Narrowing::none) return {};
  return builder.backend.packing_for({std::move(op), {in[0], in[1]}, {}}, in[1].is_steady);
}

bool pads_separately(const Builder& builder, const ir::Conv& op, const Packing& packing,
                     const Values& in) {
  return builder.backend.pads_separately({op, {in[0], in[1]}, {}, {}, packing});
}

/// The same gradient as a convolution, if the back end has a special kernel for that.
std::optional<Value> input_grad_as_forward(Builder& builder, const ir::Conv& op, Values in,
                                           const TensorType& type) {
  const std::optional<ir::Conv> forward = as_forward(op, in[1].layout);
  if (!forward || std::ranges::min(forward->window.padding) < 0) return std::nullopt;
  const Packing packing = packing_for(builder, *forward, in);
  if (pads_separately(builder, *forward, packing, in)) return std::nullopt;
  return add_product(builder, *forward, packing, in, type);
}

}  // namespace

std::optional<ir::Conv> as_forward(ir::Conv input_grad, Layout& weights) {
  ir::Window& window = input_grad.window;
  const bool is_depthwise = weights.shape[0] == input_grad.groups && weights.shape[1] == 1;
  if (input_grad.groups > 1 && !is_depthwise) return std::nullopt;
  Layout turned = weights;
  if (!is_depthwise) {
    std::swap(turned.shape[0], turned.shape[1]);
    std::swap(turned.strides[0], turned.strides[1]);
  }
  for (int i = 0; i < window.rank(); ++i) {
    window.padding[i] = window.reach(i) - 1 - window.padding[i];
    if (window.stride[i] != 1) return std::nullopt;
    turned.offset += (window.size[i] - 1) * turned.strides[2 + i];
    turned.strides[2 + i] *= -1;
  }
  weights = std::move(turned);
  input_grad.role = ir::Conv::forward;
  return input_grad;
}

Value lower_product(Builder& builder, const ir::Matmul& op, const Values& in,
                    const TensorType& type) {
  return add_product(builder, op, packing_for(builder, op, in), in, type);
}

Value lower_block_matmul(Builder& builder, Values in, const TensorType& type) {
  for (Value& x : in) x = {builder.in_memory(x, row_major_order(x.layout.rank()))};
  Layout weight = Layout::row_major({in[0].shape()[1], type.shape[1].value()});
  weight.offset = in[1].layout.offset * static_cast<std::int64_t>(size_of(in[1].dtype));
  const ir::Matmul op{in[1].shape()[1] == 8 * in[2].shape()[1] ? ir::Narrowing::blocks_of_8
                                                               : ir::Narrowing::blocks_of_4};
  return add_product(builder, op, {}, {in[0], {{in[1].storage, DType::u8, weight}}, in[2]}, type);
}

Value lower_product(Builder& builder, ir::Conv op, Values in, const TensorType& type) {
  const Packing packing = packing_for(builder, op, in);
  const bool pads = pads_separately(builder, op, packing, in);
  if (pads && op.role == ir::Conv::input_grad) {
    if (const auto forward = input_grad_as_forward(builder, op, in, type)) return *forward;
  }
  const Extents padding = op.window.padding;
  if (!pads || std::ranges::max(padding) == 0) return add_product(builder, op, packing, in, type);
  std::ranges::fill(op.window.padding, 0);
  if (op.role != ir::Conv::input_grad) {
    in[0] = {builder.shared(in[0], padding, [&] { return padded(builder, in[0], padding); })};
    return add_product(builder, op, packing, in, type);
  }
  op.shape = ops::padded_shape(op.shape, padding);
  View images = add_product(builder, op, packing, in, {type.dtype, op.shape});
  for (int axis = 2; axis < images.layout.rank(); ++axis)
    images = part_of(images, axis, padding[axis - 2], type.shape[axis].value());
  return {images};
}

}  // namespace weft::plan
