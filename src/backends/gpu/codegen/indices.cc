// Index spaces, and where their elements lie.

#include "backends/gpu/codegen/kernels.h"

namespace weft::gpu {

int64_t count_of(const Axes& axes) {
  return product(map_each(axes, [](const Counter& axis) { return axis.size; }));
}

Coordinates names_of(const Axes& axes) {
  return map_each(axes, [](const Counter& axis) { return axis.name; });
}

Axes axes_for(const Extents& shape, const char* prefix) {
  Axes axes;
  for (const int64_t size : shape) axes.push_back({format("{}{}", prefix, axes.size()), size});
  return axes;
}

Code offset_of(const Layout& layout, const Coordinates& at) {
  Code offset = "I(0)";
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const int64_t stride = layout.strides[axis];
    if (stride == 0 || layout.shape[axis] == 1) continue;
    offset += stride == 1 ? format(" + ({})", at[axis])
                          : format(" + ({}) * {}", at[axis], number(stride));
  }
  return offset;
}

std::vector<Layout> collapsed_together(const std::vector<View>& views, const AxisOrder& axes) {
  std::vector<Layout> layouts =
      map_each(views, [](const View& view) { return view.layout.with_axes({}); });
  for (const int axis : axes) {
    const int64_t size = views[0].shape()[axis];
    if (size == 1) continue;
    bool merges = layouts[0].rank() > 0;
    for (std::size_t i = 0; i < views.size() && merges; ++i)
      merges = layouts[i].strides.back() == views[i].layout.strides[axis] * size;
    for (std::size_t i = 0; i < views.size(); ++i) {
      if (!merges) {
        layouts[i].shape.push_back(1);
        layouts[i].strides.push_back(0);
      }
      layouts[i].shape.back() *= size;
      layouts[i].strides.back() = views[i].layout.strides[axis];
    }
  }
  return layouts;
}

Code is_within(const Code& index, int64_t size) {
  return format("U({}) < U({})", index, number(size));
}

Code pixel_in_window(const ir::Window& window, int axis) {
  return format("window{0} * {1} + tap{0} * {2} - {3}", axis, number(window.stride[axis]),
                number(window.dilation[axis]), number(window.padding[axis]));
}

WindowAtPixel::WindowAtPixel(const ir::Window& window, int axis, int64_t windows) {
  const Code start = format("pixel{0} + {1} - tap{0} * {2}", axis, number(window.padding[axis]),
                            number(window.dilation[axis]));
  const int64_t stride = window.stride[axis];
  index = stride == 1 ? start : format("DIV({}, {})", start, number(stride));
  exists = is_within(start, windows * stride);
  if (stride > 1) exists += format(" && MOD({}, {}) == 0", start, number(stride));
}

Lines::Lines(const Extents& shape, int axis)
    : outer(product({shape.begin(), shape.begin() + axis})),
      size(shape[axis]),
      inner(product({shape.begin() + axis + 1, shape.end()})) {}

Code Lines::offset(const Code& place) const {
  return format("((outer * {} + ({})) * {} + inner)", number(size), place, number(inner));
}

}  // namespace weft::gpu
