// A convolution and its two gradients as matrix products that read windows in place. None has
// padding: a pass has made that a separate operation.

#include <algorithm>

#include "backends/cpu/gemm.h"

namespace weft::cpu {
namespace {

constexpr int kBatch = 0, kChannels = 1, kFirstSpatial = 2;

/// [batch, spatial...].
Layout pixels_of(const Layout& images) {
  AxisOrder axes = row_major_order(images.rank());
  axes.erase(axes.begin() + kChannels);
  return images.with_axes(axes);
}

/// Where each window starts in the images: [batch, spatial...].
Layout windows_of(const Layout& images, const Layout& outputs, const ir::Window& window) {
  Layout windows = pixels_of(images);
  windows.shape = pixels_of(outputs).shape;
  for (int i = 0; i < window.rank(); ++i) windows.strides[1 + i] *= window.stride[i];
  return windows;
}

/// The elements of one window: [taps..., channels].
Layout taps_of(const Layout& images, const ir::Window& window) {
  Layout taps = images.with_axes(channels_last_order(images.rank())).axes(1, images.rank());
  for (int i = 0; i < window.rank(); ++i) {
    taps.shape[i] = window.size[i];
    taps.strides[i] *= window.dilation[i];
  }
  return taps;
}

Runnable as_one_product(const Kernel& kernel, const GemmShape& shape) {
  const Gemm gemm(shape, tasks_for(kernel));
  const auto run = [=, epilogue = match_epilogue(kernel).value_or(Epilogue()),
                    output = kernel.inputs.size()](const Task& task) {
    gemm.run_task(task.index, operands_of(task, output, epilogue), task.scratch);
  };
  return {run, gemm.tasks(), gemm.scratch_bytes()};
}

/// y[window, filter] = x[window, tap] w[tap, filter].
Runnable prepare_forward(const Kernel& kernel, const ir::Window& window) {
  const Layout &x = kernel.inputs[0].layout, &y = kernel.outputs[0].layout;
  const int64_t filters = y.shape[kChannels];
  return as_one_product(
      kernel, {windows_of(x, y, window), taps_of(x, window), pixels_of(y), filters, filters, 1});
}

/// w[tap, filter] = x[tap, window] y[window, filter].
Runnable prepare_weight_grad(const Kernel& kernel, const ir::Window& window) {
  const Layout &x = kernel.inputs[0].layout, &y = kernel.inputs[1].layout;
  const Layout taps = taps_of(x, window);
  const int64_t filters = y.shape[kChannels];
  return as_one_product(
      kernel, {taps, windows_of(x, y, window), {{taps.numel()}, {filters}}, filters, filters, 1});
}

/// x[window, tap] += y[window, filter] w[filter, tap], for one run of adjacent taps and channels at
/// a time. Unlike a convolution with flipped filters, this multiplies no padding, suits any stride,
/// and fills its vectors even when there are few channels.
Runnable prepare_input_grad(const Kernel& kernel, const ir::Window& window) {
  const Layout &y = kernel.inputs[0].layout, &x = kernel.outputs[0].layout;
  const Layout taps = taps_of(x, window);
  Layout runs = taps.collapsed();
  const int64_t run_length = runs.strides.back() == 1 ? std::exchange(runs.shape.back(), 1) : 1;
  // Going down columns keeps a tile's rows from overlapping, which would stall on each store.
  AxisOrder downward = row_major_order(window.rank() + 1);
  std::reverse(downward.begin() + 1, downward.end());
  const Gemm gemm({.a_rows = pixels_of(y).with_axes(downward),
                   .a_depth = y.with_axes({kChannels}),
                   .c_rows = windows_of(x, y, window).with_axes(downward),
                   .columns = run_length,
                   .b_depth_stride = taps.numel(),
                   .b_column_stride = 1,
                   .scatters = true},
                  1);
  const Split images(x.shape[kBatch], tasks_for(kernel));
  const int64_t image_size = x.numel() / images.count,
                windows = y.axes(kFirstSpatial, y.rank()).numel();
  const auto run = [=](const Task& task) {
    const Range own = images[task.index];
    auto* const gradient = task.operand<float>(2);
    std::fill_n(gradient + (own.begin * image_size), own.size() * image_size, 0.0F);
    for (int64_t i = 0; i < runs.numel(); ++i) {
      gemm.run({own.begin * windows, own.end * windows}, {0, run_length},
               {task.operand<float>(0), task.operand<float>(1) + (i * run_length),
                gradient + runs.distance_to(i)},
               task.scratch);
    }
  };
  return {run, images.tasks, gemm.scratch_bytes()};
}

}  // namespace

Runnable prepare_conv(const Kernel& kernel) {
  const auto& conv = std::get<ir::Conv>(kernel.op);
  return std::array{prepare_forward, prepare_input_grad, prepare_weight_grad}.at(conv.role)(
      kernel, conv.window);
}

}  // namespace weft::cpu
