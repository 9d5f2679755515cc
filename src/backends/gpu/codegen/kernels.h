#pragma once

// The generator's parts: one function for each kind of kernel, and the two that they share.

#include <functional>

#include "backends/gpu/codegen/writer.h"

namespace weft::gpu {

// These take any strides.
void generate_map(Routine& routine, const Kernel& kernel);
void generate_reduce(Routine& routine, const Kernel& kernel);
void generate_product(Routine& routine, const Kernel& kernel);
void generate_winograd(Routine& routine, const Kernel& kernel);
void generate_max_pool(Routine& routine, const Kernel& kernel);
void generate_unpool(Routine& routine, const Kernel& kernel);
void generate_attention(Routine& routine, const Kernel& kernel);
void generate_recurrence(Routine& routine, const Kernel& kernel);

// These take row-major operands.
void generate_rows(Routine& routine, const Kernel& kernel);
void generate_cumulate(Routine& routine, const Kernel& kernel);
void generate_sort(Routine& routine, const Kernel& kernel);
void generate_gather(Routine& routine, const Kernel& kernel);
void generate_scatter(Routine& routine, const Kernel& kernel);
void generate_check(Routine& routine, const Kernel& kernel);
void generate_iota(Routine& routine, const Kernel& kernel);

bool suits_row_kernel(const ir::Fused& op, const Shape& input);
bool suits_attention_kernel(std::span<const Tensor> inputs);
bool suits_recurrence_kernel(std::span<const Tensor> inputs);

/// Combines values over the `reduced` axes, in an order that only the sizes decide.
struct Reduction {
  ir::Reduce::Kind kind;
  DType dtype;
  Axes kept, reduced;
  /// Whether neighbours in memory differ in a reduced axis, rather than in a kept one.
  bool runs_along_reduced;
  /// With both sets of axes in scope, writes the code for one value and returns its name.
  std::function<Code(Writer&)> element;
  /// With the kept axes in scope, writes the code that stores a result.
  std::function<void(Writer&, const Code& result)> finish;
};

void generate_reduction(Routine& routine, const Reduction& reduction);

/// The code for 0 <= index < size.
Code is_within(const Code& index, int64_t size);

/// Along one axis, where the tap "tap<axis>" of "window<axis>" lies.
Code pixel_in_window(const ir::Window& window, int axis);

/// Along one axis, the window whose tap "tap<axis>" lies on "pixel<axis>", if there is one.
struct WindowAtPixel {
  WindowAtPixel(const ir::Window& window, int axis, int64_t windows);

  Code index, exists;
};

/// A row-major tensor as lines along one of its axes.
struct Lines {
  Lines(const Extents& shape, int axis);

  /// The axes "outer", "along" and "inner".
  Axes axes() const { return {{"outer", outer}, {"along", size}, {"inner", inner}}; }
  /// The offset of the element at this place in the line that "outer" and "inner" name.
  Code offset(const Code& place) const;
  int64_t numel() const { return outer * size * inner; }

  int64_t outer, size, inner;
};

/// Writes the first places of the stable order of each line to `order`, which is row-major i64.
/// `key` gives the code for the key, of `key_dtype`, of the element at an offset.
void sort_lines(Routine& routine, const Lines& lines, DType key_dtype,
                const std::function<Code(Writer&, const Code& offset)>& key, const View& order);

}  // namespace weft::gpu
