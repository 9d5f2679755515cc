#pragma once

#include "backends/cpu/kernels.h"

namespace weft::cpu {

/// Weights as ir::Blocks lays them out.
struct BlockWeights {
  const std::byte *codes, *scales;
  int64_t depth;
};

/// Writes some of them as f32, in a product's panels of this width.
using UnpackBlocks = void (*)(const BlockWeights& weights, Range depth, Range columns,
                              int64_t width, float* panels);
UnpackBlocks unpack_blocks(ir::Narrowing narrowing);

}  // namespace weft::cpu
