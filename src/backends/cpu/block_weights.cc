#include "backends/cpu/block_weights.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/block_weights.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/block_weights-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

template <int kBits>
void unpack(const BlockWeights& weights, Range depth, Range columns, int64_t width, float* panels) {
  using Cursor = BlockCursor<kBits>;
  const Ints mask = splat<std::int32_t>((1 << kBits) - 1);
  for (int64_t column = 0; column < columns.size(); column += kLanes) {
    Cursor at(weights, depth.begin, columns.begin + column);
    float* to = panels + (column / width * width * depth.size()) + (column % width);
    for (int64_t k = 0; k < depth.size(); k += kBlock, at.advance()) {
      const Vec scale = at.scales(), lowest = scale * splat(-Cursor::kMiddle);
      for (int word = 0; word < Cursor::kWords; ++word) {
        Ints codes = at.words(word);
        WEFT_UNROLL for (int field = 0; field < Cursor::kFields; ++field, to += width) {
          store(hn::MulAdd(hn::ConvertTo(Tag(), hn::And(codes, mask)), scale, lowest), to);
          codes = hn::ShiftRight<kBits>(codes);
        }
      }
    }
  }
}

UnpackBlocks find_unpack(ir::Narrowing narrowing) {
  return narrowing == ir::Narrowing::blocks_of_8 ? unpack<8> : unpack<4>;
}

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(find_unpack);
UnpackBlocks unpack_blocks(ir::Narrowing narrowing) {
  return HWY_DYNAMIC_DISPATCH(find_unpack)(narrowing);
}

}  // namespace weft::cpu
#endif
