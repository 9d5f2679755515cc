// Reads weights of 8 or 4 bits, a vector of columns at a time.

#if defined(WEFT_BLOCK_WEIGHTS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_BLOCK_WEIGHTS_INL_H_
#undef WEFT_BLOCK_WEIGHTS_INL_H_
#else
#define WEFT_BLOCK_WEIGHTS_INL_H_
#endif

#include "backends/cpu/block_weights.h"
#include "backends/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

inline constexpr int kBlock = ir::Blocks::kSize, kBlockPanel = ir::Blocks::kPanel;

/// One block in each column of a panel.
template <int kBits>
class BlockCursor {
 public:
  static constexpr int kFields = 32 / kBits, kWords = kBlock / kFields, kMiddle = 1 << (kBits - 1);

  HWY_INLINE BlockCursor(const BlockWeights& weights, int64_t depth, int64_t column) {
    const int64_t block = ((column / kBlockPanel * weights.depth) + depth) / kBlock;
    codes = reinterpret_cast<const std::int32_t*>(weights.codes) + (block * kWords * kBlockPanel) +
            (column % kBlockPanel);
    scales_ = reinterpret_cast<const std::uint16_t*>(weights.scales) + (block * kBlockPanel) +
              (column % kBlockPanel);
  }

  HWY_INLINE Ints words(int word, int vector = 0) const {
    return load(codes + (word * kBlockPanel) + (vector * kLanes));
  }

  HWY_INLINE Vec scales(int vector = 0) const {
    const auto narrow = hn::LoadU(hn::Rebind<std::uint16_t, Tag>(), scales_ + (vector * kLanes));
    return first_bf16(as_floats(hn::PromoteTo(TagOf<std::int32_t>(), narrow)));
  }

  HWY_INLINE void fetch_scales_ahead() const { __builtin_prefetch(scales_ + (16 * kBlockPanel)); }

  /// The last block of a panel is followed by the first of the next.
  HWY_INLINE void advance() {
    codes += kWords * kBlockPanel;
    scales_ += kBlockPanel;
  }

  const std::int32_t* codes;

 private:
  const std::uint16_t* scales_;
};

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
