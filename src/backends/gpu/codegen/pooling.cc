#include "backends/gpu/codegen/kernels.h"

namespace weft::gpu {
namespace {

/// "image", "channel", and the others named `prefix` and a number.
Axes image_axes(const View& view, const char* prefix) {
  Axes axes{{"image", view.shape()[0]}, {"channel", view.shape()[1]}};
  append(axes, axes_for({view.shape().begin() + 2, view.shape().end()}, prefix));
  return axes;
}

Axes in_memory_order(const Axes& axes, const View& view) {
  return map_each(view.layout.memory_order(), [&](int axis) { return axes[axis]; });
}

void open_loop_over_taps(Writer& w, const ir::Window& window) {
  w.line("UNROLL_SOME for (I tap = 0; tap < {}; ++tap) {{", number(product(window.size)));
  w.decompose("tap", axes_for(window.size, "tap"));
}

}  // namespace

void generate_max_pool(Routine& routine, const Kernel& kernel) {
  const auto& op = std::get<ir::MaxPool>(kernel.op);
  const View &x = kernel.inputs[0], &y = kernel.outputs[0];
  const Axes axes = image_axes(y, "window");
  Coordinates at{"image", "channel"};
  Code exists = "true";
  for (int i = 0; i < op.window.rank(); ++i) {
    at.push_back(pixel_in_window(op.window, i));
    exists += " && " + is_within(at.back(), x.shape()[2 + i]);
  }
  Writer w(routine);
  w.for_each(in_memory_order(axes, y), [&] {
    w.line("{} best = {};\ni32 chosen = -1;", type_of(x.dtype), literal(0, x.dtype));
    open_loop_over_taps(w, op.window);
    w.line("if ({}) {{", exists);
    const Code value = w.load(x, Place{at})[0];
    const Code or_nan =
        is_floating(x.dtype) ? format(" || (isnan({}) && !isnan(best))", value) : "";
    w.line("if (chosen < 0 || {0} > best{1}) {{ best = {0}; chosen = i32(tap); }}\n}}\n}}", value,
           or_nan);
    w.store(y, Place{names_of(axes)}, {"best"});
    if (op.taps) w.store(kernel.outputs[1], Place{names_of(axes)}, {"chosen"});
  });
}

// Each pixel collects from the windows that chose it, so no two threads write one place.
void generate_unpool(Routine& routine, const Kernel& kernel) {
  const ir::Window& window = std::get<ir::Unpool>(kernel.op).window;
  const View &values = kernel.inputs[0], &chosen = kernel.inputs[1], &x = kernel.outputs[0];
  const Axes axes = image_axes(x, "pixel");
  Place place{{"image", "channel"}};
  Code exists = "true";
  for (int i = 0; i < window.rank(); ++i) {
    const WindowAtPixel found(window, i, values.shape()[2 + i]);
    place.at.push_back(found.index);
    exists += " && " + found.exists;
  }
  Writer w(routine);
  w.for_each(in_memory_order(axes, x), [&] {
    w.line("{} total = {};", type_of(x.dtype), literal(0, x.dtype));
    open_loop_over_taps(w, window);
    w.line("if ({}) {{", exists);
    const Code choice = w.load(chosen, place)[0], value = w.load(values, place)[0];
    w.line("if (I({}) == tap) total = {};\n}}\n}}", choice,
           apply(ir::Binary::add, x.dtype, "total", value));
    w.store(x, Place{names_of(axes)}, {narrowed(x.dtype, "total")});
  });
}

}  // namespace weft::gpu
