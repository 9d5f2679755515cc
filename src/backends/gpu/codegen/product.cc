#include <algorithm>

#include "backends/gpu/codegen/contraction.h"

namespace weft::gpu {
namespace {

template <class T>
std::vector<T> joined(std::vector<T> front, const std::vector<T>& back) {
  append(front, back);
  return front;
}

Contraction describe_matmul(const Kernel& kernel) {
  const View &a = kernel.inputs[0], &b = kernel.inputs[1];
  const int last = a.layout.rank() - 1;
  const Axes batch = axes_for(a.layout.axes(0, last - 1).shape, "batch");
  const auto at = [&](const char* i, const char* j) { return joined(names_of(batch), {i, j}); };
  return {.kernel = kernel,
          .batch = batch,
          .rows = {{"m", a.shape()[last - 1]}},
          .columns = {{"n", b.shape()[last]}},
          .depth = {{"k", a.shape()[last]}},
          .a = {a, at("m", "k"), "true", last - 1, last, last + 1},
          .b = {b, at("k", "n"), "true", last, last - 1, last + 1},
          .result_at = at("m", "n"),
          .column_axis = last};
}

class Convolution {
 public:
  explicit Convolution(const Kernel& kernel)
      : kernel_(kernel),
        op_(std::get<ir::Conv>(kernel.op)),
        x_(op_.role == ir::Conv::input_grad ? kernel.outputs[0] : kernel.inputs[0]),
        w_(op_.role == ir::Conv::weight_grad ? kernel.outputs[0] : kernel.inputs[1]),
        y_(op_.role == ir::Conv::forward ? kernel.outputs[0]
                                         : kernel.inputs[op_.role == ir::Conv::input_grad ? 0 : 1]),
        last_(x_.layout.rank() - 1),
        groups_{{"g", op_.groups}},
        image_{{"image", x_.shape()[0]}},
        channel_{{"c", w_.shape()[1]}},
        filter_{{"f", w_.shape()[0] / op_.groups}},
        taps_(axes_for(op_.window.size, "tap")),
        pixels_(spatial_axes(x_, "pixel")),
        windows_(spatial_axes(y_, "window")) {}

  Contraction describe() const {
    const Coordinates in_w = joined({in_groups(filter_), "c"}, names_of(taps_));
    const Coordinates in_y = joined({"image", in_groups(filter_)}, names_of(windows_));
    const Axes all_windows = joined(image_, windows_), patch = joined(taps_, channel_);
    if (op_.role == ir::Conv::forward) {
      return {kernel_,
              groups_,
              all_windows,
              filter_,
              patch,
              x_through_windows(last_, 1),
              {w_, in_w, "true", 0, 1, 2},
              in_y,
              1};
    }
    if (op_.role == ir::Conv::weight_grad) {
      return {kernel_,
              groups_,
              filter_,
              patch,
              all_windows,
              {y_, in_y, "true", 1, last_, 2},
              x_through_windows(1, last_),
              in_w,
              1};
    }
    return {kernel_,
            groups_,
            joined(image_, pixels_),
            channel_,
            joined(taps_, filter_),
            y_from_pixels(),
            {w_, in_w, "true", 1, 0, 2},
            joined({"image", in_groups(channel_)}, names_of(pixels_)),
            1};
  }

 private:
  static Axes spatial_axes(const View& view, const char* prefix) {
    return axes_for({view.shape().begin() + 2, view.shape().end()}, prefix);
  }

  static Code in_groups(const Axes& axis) {
    return format("g * {} + {}", number(axis[0].size), axis[0].name);
  }

  Factor x_through_windows(int own_axis, int depth_axis) const {
    Factor x{x_, {"image", in_groups(channel_)}, "true", own_axis, depth_axis, 2};
    const auto& [size, stride, dilation, padding] = op_.window;
    for (int i = 0; i < op_.window.rank(); ++i) {
      const Code& pixel = x.at.emplace_back(pixel_in_window(op_.window, i));
      const int64_t last =
          ((windows_[i].size - 1) * stride[i]) + op_.window.reach(i) - 1 - padding[i];
      if (padding[i] > 0 || last >= pixels_[i].size)
        x.exists += " && " + is_within(pixel, pixels_[i].size);
    }
    return x;
  }

  /// The window, if any, in which a tap meets a pixel.
  Factor y_from_pixels() const {
    Factor y{y_, {"image", in_groups(filter_)}, "true", last_, 1, 2};
    for (int i = 0; i < op_.window.rank(); ++i) {
      const WindowAtPixel window(op_.window, i, windows_[i].size);
      y.at.push_back(window.index);
      y.exists += " && " + window.exists;
    }
    return y;
  }

  const Kernel& kernel_;
  const ir::Conv& op_;
  const View &x_, &w_, &y_;
  int last_;
  Axes groups_, image_, channel_, filter_, taps_, pixels_, windows_;
};

/// Each result is a reduction of its own, which suits products that would leave tiles mostly empty.
void generate_dots(Routine& routine, const Contraction& product) {
  const Factor& larger = count_of(product.rows) > count_of(product.columns) ? product.a : product.b;
  const Axes matrix = joined(product.rows, product.columns);
  // Where each group is one channel, it is the groups that lie side by side.
  const bool groups_are_adjacent = ir::is<ir::Conv>(product.kernel.op) &&
                                   count_of(product.batch) > 1 &&
                                   std::min(count_of(product.rows), count_of(product.columns)) == 1;
  generate_reduction(
      routine,
      {.kind = ir::Reduce::sum,
       .dtype = held_as(product.dtype()),
       .kept = groups_are_adjacent ? joined(matrix, product.batch) : joined(product.batch, matrix),
       .reduced = product.depth,
       .runs_along_reduced = !groups_are_adjacent && larger.runs_along_depth(),
       .element =
           [&](Writer& w) {
             const Code a = product.a.load(w), b = product.b.load(w);
             return w.let(type_of(product.dtype()), apply(ir::Binary::mul, product.dtype(), a, b));
           },
       .finish =
           [&](Writer& w, const Code& total) {
             w.run_program(product.kernel, {product.result_at}, {total});
           }});
}

}  // namespace

bool Factor::runs_along_depth() const {
  if (view.shape()[own_axis] == 1 || view.shape()[depth_axis] == 1)
    return view.shape()[depth_axis] > 1;
  return stride(depth_axis) <= stride(own_axis);
}

Code Factor::load(Writer& w) const {
  Code value = w.let(type_of(view.dtype), literal(0, view.dtype));
  w.line("if ({}) {} = {};", exists, value, w.load(view, offset_of(view.layout, at)));
  return value;
}

void generate_product(Routine& routine, const Kernel& kernel) {
  constexpr int64_t kNarrowestTile = 4;
  constexpr double kWorthTiles = 1 << 15;
  const Contraction product =
      ir::is<ir::Conv>(kernel.op) ? Convolution(kernel).describe() : describe_matmul(kernel);
  const bool fills_tiles =
      std::min(count_of(product.rows), count_of(product.columns)) >= kNarrowestTile;
  if (!fills_tiles || kernel.cost() < kWorthTiles) return generate_dots(routine, product);
  routine.specializes = true;
  generate_tiled(routine, product);
}

}  // namespace weft::gpu
