#pragma once

// Matmul and the three roles of a convolution are all one batched matrix product, whose factors are
// read through formulas. So a convolution needs no im2col buffer.

#include "backends/gpu/codegen/kernels.h"

namespace weft::gpu {

struct Factor {
  View view;
  Coordinates at;
  /// Where this is false the element is 0, as in the padding.
  Code exists = "true";
  /// The view's axes along which the innermost of the factor's own axes, and of the depth, step.
  int own_axis, depth_axis;
  /// Axes from this one on are reached through a window, so that neighbours may lie apart.
  int first_window_axis;

  int64_t stride(int axis) const { return std::abs(view.layout.strides[axis]); }
  /// Whether neighbours in depth lie closer than those in the factor's own axes.
  bool runs_along_depth() const;
  /// With all its axes in scope.
  Code load(Writer& w) const;
};

/// result[batch, rows, columns] is the sum over `depth` of a[batch, rows, depth] times
/// b[batch, depth, columns].
struct Contraction {
  const Kernel& kernel;
  Axes batch, rows, columns, depth;
  Factor a, b;
  /// Where a result lies in the output, and the axis that the innermost of the columns steps along.
  Coordinates result_at;
  int column_axis;

  DType dtype() const { return a.view.dtype; }
};

/// Each group of threads multiplies tiles in shared memory, and each thread smaller ones in
/// registers.
void generate_tiled(Routine& routine, const Contraction& product);

}  // namespace weft::gpu
