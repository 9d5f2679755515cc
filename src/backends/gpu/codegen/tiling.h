#pragma once

#include "backends/gpu/codegen/contraction.h"

namespace weft::gpu {

/// How a product is shared out. All are powers of two, but for `parts`.
struct Tiling {
  /// A group's tile of results, and how much depth it holds in shared memory at a time.
  int rows, columns, depth;
  /// A thread's tile: 4 or 8 each way.
  int thread_rows, thread_columns;
  /// The threads that share each small tile, by taking turns along the depth.
  int slices;
  /// Two let the next depth be stored while the last is still being read.
  int buffers;
  /// The groups that share each tile in the same way. A second kernel adds their sums.
  int64_t parts;

  int threads_in_slice() const { return (rows / thread_rows) * (columns / thread_columns); }
  int threads() const { return threads_in_slice() * slices; }
  /// The vectors of shared memory for one side of the tile. Rows along the depth have one to spare,
  /// which spreads them over the banks.
  int vectors_for(int side, bool along_depth) const {
    return side * ((depth / 4) + (along_depth ? 1 : 0));
  }
};

/// The one that an estimate, from sizes alone, says is fastest.
Tiling choose_tiling(const Routine& routine, const Contraction& product);

}  // namespace weft::gpu
