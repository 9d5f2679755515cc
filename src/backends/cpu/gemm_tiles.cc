#include "backends/cpu/gemm_tiles.h"

#include <algorithm>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/gemm_tiles.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

constexpr int kVectors = kRegisters / 8;

/// The sums, one row of B and one element of A must fit in the vector registers, and a pointer for
/// each row in the general ones.
constexpr int most_rows(int vectors) {
  return std::min((kRegisters - vectors - 1) / vectors, vectors == 1 ? GemmTiles::kMostRows : 8);
}

/// Hides a sum from the compiler, which would otherwise spend an instruction on it at each use.
HWY_INLINE const float* opaque(const float* address) {
  asm("" : "+r"(address));
  return address;
}

template <int kRows, int kWidth>
class Tile {
 public:
  static void multiply(const Panel& panel, const int64_t* a_rows, const int64_t* c_rows,
                       int64_t tiles) {
    const Part last(panel.last_lanes);
    const int64_t* upcoming = panel.upcoming_a_rows;
    for (; tiles > 0; --tiles, a_rows += kRows, c_rows += kRows) {
      Sums sums;
      if (panel.last_lanes != kLanes) {
        sum_products<false>(sums, panel, a_rows, last);
      } else if (kIsLargest && upcoming != nullptr) {
        prefetch_c(panel, c_rows);
        sum_products<kIsLargest>(sums, panel, a_rows, Whole(), upcoming);
        upcoming += Panel::kUpcomingPerTile;
      } else {
        sum_products<false>(sums, panel, a_rows, Whole());
      }
      finish(sums, panel, c_rows, last);
    }
  }

 private:
  using Sums = Vec[kRows][kWidth];
  /// Products that outgrow the cache spend nearly all their time in this one.
  static constexpr bool kIsLargest = kWidth == kVectors && kRows == most_rows(kWidth);

  static HWY_INLINE void prefetch_c(const Panel& panel, const int64_t* c_rows) {
    WEFT_UNROLL for (int r = 0; r < kRows; ++r) {
      WEFT_UNROLL for (int v = 0; v < kWidth; ++v) prefetch(panel.c + c_rows[r] + (v * kLanes));
    }
  }

  template <class Last>
  static HWY_INLINE Vec load_vector(const float* row, int v, const Last& last) {
    return v + 1 < kWidth ? load(row + (v * kLanes)) : last.load(row + (v * kLanes));
  }

  template <bool kPrefetches, class Last>
  static HWY_INLINE void sum_products(Sums& sums, const Panel& panel, const int64_t* a_rows,
                                      const Last& last, const int64_t* upcoming = nullptr) {
    const float* ahead[Panel::kUpcomingPerTile] = {};
    if constexpr (kPrefetches) {
      WEFT_UNROLL for (int r = 0; r < Panel::kUpcomingPerTile; ++r) ahead[r] =
          opaque(panel.a + upcoming[r]);
    }
    const float* a[kRows];
    WEFT_UNROLL for (int r = 0; r < kRows; ++r) {
      a[r] = opaque(panel.a + a_rows[r]);
      WEFT_UNROLL for (int v = 0; v < kWidth; ++v) sums[r][v] = zero();
    }
    const float* b = panel.b;
    const int64_t b_stride = panel.b_stride;
    const int64_t* offset = panel.a_depth;
    const int64_t* const end = offset + panel.depth;
    do {
      Vec b_row[kWidth];
      WEFT_UNROLL for (int v = 0; v < kWidth; ++v) b_row[v] = load_vector(b, v, last);
      WEFT_UNROLL for (int r = 0; r < kRows; ++r) {
        const Vec element = splat(a[r][*offset]);
        WEFT_UNROLL for (int v = 0; v < kWidth; ++v) sums[r][v] =
            hn::MulAdd(element, b_row[v], sums[r][v]);
      }
      if constexpr (kPrefetches) {
        WEFT_UNROLL for (const float* row : ahead) prefetch(row + *offset);
      }
      b += b_stride;
    } while (++offset != end);
  }

  static HWY_INLINE void finish(Sums& sums, const Panel& panel, const int64_t* c_rows,
                                const Part& last) {
#define WEFT_FOR_EACH_SUM \
  WEFT_UNROLL for (int r = 0; r < kRows; ++r) WEFT_UNROLL for (int v = 0; v < kWidth; ++v)
    float* const c = panel.c;
    if (panel.adds_c) {
      WEFT_FOR_EACH_SUM sums[r][v] = hn::Add(sums[r][v], load_vector(c + c_rows[r], v, last));
    }
    if (const float* bias = panel.bias) {
      WEFT_FOR_EACH_SUM sums[r][v] = hn::Add(sums[r][v], load_vector(bias, v, last));
    }
    if (const float* addend = panel.addend) {
      WEFT_FOR_EACH_SUM sums[r][v] = hn::Add(sums[r][v], load_vector(addend + c_rows[r], v, last));
    }
    if (panel.relu) {
      WEFT_FOR_EACH_SUM sums[r][v] = relu(sums[r][v]);
    }
    if (const float* gate = panel.gate) {
      WEFT_FOR_EACH_SUM sums[r][v] =
          hn::IfThenZeroElse(hn::Le(load_vector(gate + c_rows[r], v, last), zero()), sums[r][v]);
    }
#undef WEFT_FOR_EACH_SUM
    const bool scatters = panel.scatters;
    WEFT_UNROLL for (int r = 0; r < kRows; ++r) {
      float* const row = c + c_rows[r];
      if (scatters) {
        WEFT_UNROLL for (int v = 0; v < kWidth; ++v) sums[r][v] =
            hn::Add(sums[r][v], load_vector(row, v, last));
      }
      WEFT_UNROLL for (int v = 0; v + 1 < kWidth; ++v) store(sums[r][v], row + (v * kLanes));
      last.store(sums[r][kWidth - 1], row + ((kWidth - 1) * kLanes));
    }
  }
};

template <int kWidth, int kRows = most_rows(kWidth)>
constexpr void list_tiles(GemmTiles& tiles) {
  tiles.rows[kWidth] = most_rows(kWidth);
  tiles.multiply[kWidth][kRows] = Tile<kRows, kWidth>::multiply;
  if constexpr (kRows > 1) {
    list_tiles<kWidth, kRows - 1>(tiles);
  } else if constexpr (kWidth > 1) {
    list_tiles<kWidth - 1>(tiles);
  }
}

constexpr GemmTiles all_tiles() {
  GemmTiles tiles{kLanes, kVectors, {}, {}};
  list_tiles<kVectors>(tiles);
  return tiles;
}

const GemmTiles* tiles() {
  static constexpr GemmTiles kTiles = all_tiles();
  return &kTiles;
}

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(tiles);
const GemmTiles& gemm_tiles() { return *HWY_DYNAMIC_DISPATCH(tiles)(); }

}  // namespace weft::cpu
#endif
