// Operators that make tensors or rearrange their elements.

#include <algorithm>
#include <numeric>

#include "onnx/operators/families.h"

namespace weft::onnx {
namespace {

using X = const Tensor&;

Tensor shape_of(O op) {
  const Ints sizes = op[0].shape().sizes();
  const auto bound = [&](const char* name, int64_t usual) {
    const int64_t given = op.integer(name, usual), rank = op[0].rank();
    return std::clamp<int64_t>(given < 0 ? given + rank : given, 0, rank);
  };
  const int64_t start = bound("start", 0), end = std::max(start, bound("end", op[0].rank()));
  return tensor(Ints(sizes.begin() + start, sizes.begin() + end));
}

Tensor reshaped(O op) {
  Ints sizes = op.ints(1);
  for (int i = 0; i < std::ssize(sizes); ++i) {
    if (sizes[i] == 0 && !op.flag("allowzero")) sizes[i] = op[0].size(i);
  }
  return reshape(op[0], sizes);
}

Tensor flattened(O op) {
  const Tensor& x = op[0];
  const int axis = op.integer("axis", 1) == x.rank() ? x.rank() : op.axis(x, 1);
  return reshape(
      x, {subshape(x.shape(), 0, axis).numel(), subshape(x.shape(), axis, x.rank()).numel()});
}

Tensor squeezed(O op) {
  const Ints axes = op.setting("axes", 1).value_or(Ints());
  return axes.empty() ? squeeze(op[0]) : squeeze(op[0], axes);
}

Tensor unsqueezed(O op) {
  const Ints listed = op.has(1) ? op.ints(1) : op.get<Ints>("axes");
  std::vector<int> axes =
      resolve_axes("axes", listed, std::vector<Dim>(op[0].rank() + listed.size(), 1));
  std::ranges::sort(axes);
  std::vector<Dim> dims = op[0].shape().dims();
  for (const int axis : axes) dims.insert(dims.begin() + axis, 1);
  return reshape(op[0], dims);
}

Tensor transposed(O op) {
  Ints reversed = axes_from(0, op[0].rank());
  std::ranges::reverse(reversed);
  return permute(op[0], op.ints("perm", reversed));
}

Tensor sliced(O op) {
  const bool has_inputs = op.opset() >= 10;
  const Ints starts = has_inputs ? op.ints(1) : op.get<Ints>("starts");
  const Ints ends = has_inputs ? op.ints(2) : op.get<Ints>("ends");
  const Ints axes = op.setting("axes", 3).value_or(axes_from(0, static_cast<int>(starts.size())));
  const Ints steps = op.has(4) ? op.ints(4) : Ints(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size())
    op.fail("its starts, ends, axes and steps differ in length");
  Tensor x = op[0];
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const int64_t size = x.size(axes[i]);
    // Going backwards from before the first entry gives that entry, where Python gives none.
    x = slice(x, axes[i], std::max(starts[i], -size), ends[i],
              std::clamp(steps[i], -size - 1, size + 1));
  }
  return x;
}

Values split_up(O op) {
  const int axis = op.axis(op[0], 0);
  Ints sizes = op.setting("split", 1).value_or(Ints());
  if (sizes.empty()) {
    const int64_t whole = op[0].size(axis), each = ceil_div(whole, op.output_count());
    for (int i = 0; i < op.output_count(); ++i)
      sizes.push_back(std::clamp<int64_t>(whole - (i * each), 0, each));
  }
  const Tensors pieces = split(op[0], Shape(sizes), axis);
  return {pieces.begin(), pieces.end()};
}

/// Reflects or wraps round, as often as it takes.
Tensor pad_periodically(X x, int axis, int64_t before, int64_t after, bool reflects) {
  const int64_t size = x.size(axis),
                period = std::max<int64_t>(reflects ? 2 * (size - 1) : size, 1);
  const Tensor place = remainder(arange(-before, size + after), period);
  return take(x, reflects ? minimum(place, period - place) : place, axis);
}

Tensor pad_in_mode(X x, int axis, int64_t before, int64_t after, std::string_view mode,
                   Scalar value) {
  const int64_t front = std::max<int64_t>(before, 0), back = std::max<int64_t>(after, 0);
  if (std::max(front, back) > kMaxElements)
    Op::fail("the pads {} and {} are too large", before, after);
  const auto cropped = [&](X whole) { return pad_axis(whole, axis, before - front, after - back); };
  // A crop may reach into constant padding, but the other modes repeat only what it leaves.
  if (mode == "constant") return cropped(pad_axis(x, axis, front, back, {.value = value}));
  const Tensor rest = cropped(x);
  if (mode == "edge") return pad_axis(rest, axis, front, back, {.mode = PadMode::edge});
  if (front + back == 0 || (mode == "reflect" && std::max(front, back) < rest.size(axis)))
    return pad_axis(rest, axis, front, back, {.mode = PadMode::reflect});
  return pad_periodically(rest, axis, front, back, mode == "reflect");
}

Tensor padded(O op) {
  Tensor x = op[0];
  const Ints amounts = op.has(1) ? op.ints(1) : op.get<Ints>("pads");
  const std::vector<int> axes =
      resolve_axes("axes", op.has(3) ? op.ints(3) : axes_from(0, x.rank()), x.shape());
  if (amounts.size() != 2 * axes.size())
    op.fail("{} pads do not fit {} axes", amounts.size(), axes.size());
  const std::string_view mode = op.choice("mode", {"constant", "reflect", "edge", "wrap"});
  const Scalar value = op.has(2) && op[2].numel() > 0 ? op.scalar(2) : op.real("value", 0);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    x = pad_in_mode(x, axes[i], amounts[i], amounts[axes.size() + i], mode, value);
  }
  return x;
}

Tensor center_crop_pad(O op) {
  Tensor x = op[0];
  const Ints sizes = op.ints(1), axes = op.ints("axes", axes_from(0, x.rank()));
  if (sizes.size() != axes.size())
    op.fail("{} sizes do not fit {} axes", sizes.size(), axes.size());
  check_shape("shape", sizes);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const int64_t gain = sizes[i] - x.size(axes[i]);
    x = pad_axis(x, resolve_axis("axes", axes[i], x.shape()), gain / 2, gain - (gain / 2));
  }
  return x;
}

bool has_channels_outermost(O op) { return op.choice("mode", {"DCR", "CRD"}) == "CRD"; }

Tensor depth_to_space(O op) {
  const Tensor& x = op[0];
  const int64_t n = x.size(0), side = op.count("blocksize"), c = x.size(1) / (side * side);
  const int64_t h = x.size(2), w = x.size(3);
  const Tensor blocks = has_channels_outermost(op)
                            ? permute(reshape(x, {n, c, side, side, h, w}), {0, 1, 4, 2, 5, 3})
                            : permute(reshape(x, {n, side, side, c, h, w}), {0, 3, 4, 1, 5, 2});
  return flatten(flatten(blocks, 4, 5), 2, 3);
}

Tensor space_to_depth(O op) {
  const Tensor& x = op[0];
  const int64_t side = op.count("blocksize");
  const Tensor blocks =
      reshape(x, {x.size(0), x.size(1), x.size(2) / side, side, x.size(3) / side, side});
  return flatten(
      permute(blocks, has_channels_outermost(op) ? Ints{0, 1, 3, 5, 2, 4} : Ints{0, 3, 5, 1, 2, 4}),
      1, 3);
}

Tensor filled(O op) {
  const Tensor value = op.has("value") ? op.get<Tensor>("value") : tensor({0.F});
  return broadcast_to(as_literal(reshape(value, {})), op.ints(0));
}

Tensor eye_like(O op) {
  const Tensor diagonal = arange(op[0].size(1)) - unsqueeze(arange(op[0].size(0)), 1);
  return cast(diagonal == op.integer("k", 0), op.dtype("dtype", op[0].dtype()));
}

Tensor triangle(O op) {
  return (op.flag("upper", true) ? triu : tril)(op[0], op.has(1) ? op.integer(1) : 0);
}

}  // namespace

Tensor placed_at(const Tensor& x, int axis, int rank) {
  if (axis + x.rank() > rank) Op::fail("{} does not fit from axis {} of {}", x.shape(), axis, rank);
  return reshape(x, Shape(std::vector<Dim>(axis, 1)) + x.shape() +
                        Shape(std::vector<Dim>(rank - axis - x.rank(), 1)));
}

Ints axes_from(int first, int rank) {
  Ints axes(std::max(rank - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Tensor moved(const Tensor& x, int from_axis, int to_axis) {
  Ints order = axes_from(0, x.rank());
  const int from = resolve_axis("axis", from_axis, x.shape()),
            to = resolve_axis("axis", to_axis, x.shape());
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return permute(x, order);
}

Tensor pad_axis(const Tensor& x, int axis, int64_t before, int64_t after,
                const PadOptions& options) {
  if (before == 0 && after == 0) return x;
  Ints amounts(2 * static_cast<std::size_t>(x.rank() - 1 - resolve_axis("axis", axis, x.shape())));
  append(amounts, std::array{before, after});
  return pad(x, amounts, options);
}

Family shape_operators() {
  const Traits reads_second{.reads = {1}};
  return {
      {"Identity", [](O op) { return Values{op.value(0)}; }},
      {"Shape", shape_of, {.only_type_of = 0}},
      {"Size", [](O op) { return tensor({op[0].numel()}, {}); }, {.only_type_of = 0}},
      {"Reshape", reshaped, {.reads = {1}, .since = 5}},
      {"Flatten", flattened},
      {"Squeeze", squeezed, reads_second},
      {"Unsqueeze", unsqueezed, reads_second},
      {"Transpose", transposed},
      {"Expand",
       [](O op) {
         return broadcast_to(op[0], broadcast_shapes("shape", op[0].shape(), op.ints(1)));
       },
       reads_second},
      {"Tile", [](O op) { return tile(op[0], op.ints(1)); }, {.reads = {1}, .since = 6}},
      {"Concat", [](O op) { return concat(op.tensors(), op.integer("axis")); }, {.since = 4}},
      {"Split", split_up, {.reads = {1}, .since = 2}},
      {"Slice", sliced, {.reads = {1, 2, 3, 4}}},
      {"Pad", padded, {.reads = {1, 2, 3}, .since = 2}},
      {"CenterCropPad", center_crop_pad, reads_second},
      {"DepthToSpace", depth_to_space},
      {"SpaceToDepth", space_to_depth},
      {"Trilu", triangle, reads_second},
      {"ConstantOfShape", filled, {.reads = {0}}},
      {"EyeLike", eye_like, {.only_type_of = 0}},
      {"Range",
       [](O op) { return arange(op.scalar(0), op.scalar(1), op.scalar(2), op[0].dtype()); },
       {.reads = {0, 1, 2}}},
  };
}

}  // namespace weft::onnx
