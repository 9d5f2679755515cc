#include "backends/cpu/gemm_tiles.h"

#include "backends/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/gemm_tiles.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/finish-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

/// A family of tiles. Only plain f32 has every size, which bounds the size of the program.
template <class Element, bool kIsPerColumn = false>
struct Family {
  using T = Element;
  static constexpr bool kPerColumn = kIsPerColumn;
  static constexpr bool kIsMain = std::same_as<T, float> && !kPerColumn && kLanes > 1;
  static constexpr int kVectors = kIsMain ? kRegisters / 8 : 2;
  static constexpr int kWidest = kIsMain ? GemmTiles::kMostVectors : kVectors;

  /// The sums, one row of B and one element of A must fit in the vector registers, and a pointer
  /// for each row in the general ones.
  static constexpr int most_rows(int vectors) {
    if (!kIsMain) return kLanes == 1 ? 2 : std::floating_point<T> ? 6 : 4;
    if (vectors > kVectors + 1) return std::clamp((kRegisters - vectors - 1) / vectors, 1, 3);
    return std::min((kRegisters - vectors - 1) / vectors, vectors == 1 ? GemmTiles::kMostRows : 8);
  }
};

template <class Kind, int kRows, int kWidth>
class Tile {
 public:
  static void multiply(const Panel& panel, const int64_t* a_rows, const int64_t* c_rows,
                       int64_t tiles) {
    const Part<T> last(panel.last_lanes);
    const bool is_whole = kIsTuned && panel.last_lanes == kStep;
    const bool reads_whole = is_whole || (kIsTuned && panel.b_is_padded);
    const int64_t* upcoming = panel.upcoming_a_rows;
    const std::byte* upcoming_b = panel.upcoming_b != nullptr ? panel.upcoming_b : panel.b;
    for (; tiles > 0; --tiles, a_rows += kRows, c_rows += kRows) {
      Sums sums;
      Rows a;
      WEFT_UNROLL for (int r = 0; r < kRows; ++r) a[r] =
          opaque(reinterpret_cast<const T*>(panel.a) + a_rows[r]);
      WEFT_FOR_EACH_SUM sums[r][v] = zero<T>();
      Cursor at{panel.a_depth, panel.a_depth + panel.depth, reinterpret_cast<const T*>(panel.b)};
      if constexpr (kChains > 1) {
        if (reads_whole) sum_in_chains(sums, a, at, panel.b_stride);
      } else if constexpr (kIsUnrolled) {
        const bool is_packed = reads_whole && panel.b_stride == kRow;
        const auto fetch_b = [&, step = panel.upcoming_b_step * kUnroll / kPrefetches]() HWY_ATTR {
          WEFT_UNROLL for (int i = 0; i < kPrefetches; ++i) prefetch(upcoming_b += step);
        };
        if (panel.c_is_far) fetch_results<kRows, kRow>(panel.finish, panel.c, c_rows);
        if (kIsLargest && is_packed && upcoming != nullptr) {
          unsigned turn = 0;
          sum_unrolled<true>(sums, a, at, kRow, [&]() HWY_ATTR {
            prefetch(reinterpret_cast<const T*>(panel.a) +
                     upcoming[turn++ % Panel::kUpcomingPerTile] + *at.offset);
          });
          upcoming += Panel::kUpcomingPerTile;
        } else if (kIsTall && is_packed && panel.a_has_runs) {
          sum_unrolled<true>(sums, a, at, kRow, fetch_b);
        } else if (is_packed) {
          sum_unrolled<false>(sums, a, at, kRow, fetch_b);
        } else if (kIsTall && reads_whole && panel.a_has_runs) {
          sum_unrolled<true>(sums, a, at, panel.b_stride, [] {});
        }
      }
      if (reads_whole) {
        sum_the_rest(sums, a, at, panel.b_stride, Whole<T>());
      } else {
        sum_the_rest(sums, a, at, panel.b_stride, last);
      }
      if (is_whole) {
        finish(sums, panel, c_rows, Whole<T>());
      } else {
        finish(sums, panel, c_rows, last);
      }
    }
  }

 private:
  using T = Kind::T;
  using Sums = VecOf<T>[kRows][kWidth];
  using Rows = const T* [kRows];
  static constexpr int kStep = kLanesOf<T>, kRow = kWidth * kStep;
  /// Products that outgrow the cache spend nearly all their time in this one.
  static constexpr bool kIsLargest = kWidth == Kind::kVectors && kRows == Kind::most_rows(kWidth);
  /// And the others in these.
  static constexpr bool kIsTall = kWidth <= Kind::kVectors && kRows + 2 >= Kind::most_rows(kWidth);
  /// A tile with few sums takes turns among several sets, or each would wait for its last step.
  static constexpr int kChains = Kind::kIsMain ? std::clamp(8 / (kRows * kWidth), 1, 4) : 1;
  static constexpr bool kIsTuned = std::same_as<T, float> && kLanes > 1;
  static constexpr bool kIsUnrolled = Kind::kIsMain && kWidth <= Kind::kVectors + 1;
  static constexpr int kUnroll = Panel::kRun, kPrefetches = kWidth >= 4 ? 4 : std::min(kWidth, 2);

  /// How far the sums have come along the depth.
  struct Cursor {
    const int64_t *offset, *end;
    const T* b;
  };

  template <class Last>
  static HWY_INLINE void add_products(Sums& sums, const Rows& a, int64_t offset, const T* b,
                                      const Last& last) {
    VecOf<T> b_row[kWidth];
    WEFT_UNROLL for (int v = 0; v < kWidth; ++v) b_row[v] = load_vector<kWidth>(b, v, last);
    WEFT_FOR_EACH_SUM {
      const VecOf<T> factor =
          Kind::kPerColumn ? load_vector<kWidth>(a[r] + offset, v, last) : splat<T>(a[r][offset]);
      add_in_place(sums[r][v], factor, b_row[v]);
    }
  }

  template <class Last>
  static HWY_INLINE void sum_the_rest(Sums& sums, const Rows& a, Cursor& at, int64_t b_stride,
                                      const Last& last) {
    for (; at.offset != at.end; ++at.offset, at.b += b_stride)
      add_products(sums, a, *at.offset, at.b, last);
  }

  /// Unrolled, since a core that is shared with another thread runs short of instructions first.
  template <bool kHasRuns, class Prefetch>
  static HWY_INLINE void sum_unrolled(Sums& sums, const Rows& a, Cursor& at, int64_t b_stride,
                                      Prefetch prefetch_some) {
    const int64_t* const stop = at.offset + ((at.end - at.offset) & -kUnroll);
    for (; at.offset != stop; at.offset += kUnroll, at.b += kUnroll * b_stride) {
      prefetch_some();
      WEFT_UNROLL for (int i = 0; i < kUnroll; ++i) {
        add_products(sums, a, kHasRuns ? at.offset[0] + i : at.offset[i], at.b + (i * b_stride),
                     Whole<T>());
      }
    }
  }

  static HWY_INLINE void sum_in_chains(Sums& sums, const Rows& a, Cursor& at, int64_t b_stride) {
    Sums chains[kChains];
    WEFT_UNROLL for (Sums& chain : chains) WEFT_FOR_EACH_SUM chain[r][v] = zero<T>();
    for (; at.end - at.offset >= kChains; at.offset += kChains) {
      WEFT_UNROLL for (int i = 0; i < kChains; ++i, at.b += b_stride)
          add_products(chains[i], a, at.offset[i], at.b, Whole<T>());
    }
    WEFT_UNROLL for (const Sums& chain : chains) WEFT_FOR_EACH_SUM sums[r][v] =
        hn::Add(sums[r][v], chain[r][v]);
  }

  template <class Last>
  static HWY_INLINE void finish(Sums& sums, const Panel& panel, const int64_t* c_rows,
                                const Last& last) {
    auto* const c = reinterpret_cast<T*>(panel.c);
    if (panel.adds_c) {
      WEFT_FOR_EACH_SUM sums[r][v] =
          hn::Add(sums[r][v], load_vector<kWidth>(c + c_rows[r], v, last));
    }
    if constexpr (std::same_as<T, float>) apply(panel.finish, sums, c_rows, last);
    const bool scatters = panel.scatters;
    WEFT_UNROLL for (int r = 0; r < kRows; ++r) {
      T* const row = c + c_rows[r];
      if (scatters) {
        WEFT_UNROLL for (int v = 0; v < kWidth; ++v) sums[r][v] =
            hn::Add(sums[r][v], load_vector<kWidth>(row, v, last));
      }
      WEFT_UNROLL for (int v = 0; v + 1 < kWidth; ++v) store(sums[r][v], row + (v * kStep));
      last.store(sums[r][kWidth - 1], row + ((kWidth - 1) * kStep));
    }
  }
};

template <class Kind, int kWidth, int kRows = Kind::most_rows(kWidth)>
constexpr void list_tiles(GemmTiles& tiles) {
  tiles.rows[kWidth] = Kind::most_rows(kWidth);
  tiles.multiply[kWidth][kRows] = Tile<Kind, kRows, kWidth>::multiply;
  if constexpr (kRows > 1) {
    list_tiles<Kind, kWidth, kRows - 1>(tiles);
  } else if constexpr (kWidth > 1) {
    list_tiles<Kind, kWidth - 1>(tiles);
  }
}

template <class Kind>
const GemmTiles* tiles_of() {
  static constexpr GemmTiles kTiles = [] {
    GemmTiles tiles{kLanesOf<typename Kind::T>, Kind::kVectors, {}, {}};
    list_tiles<Kind, Kind::kWidest>(tiles);
    return tiles;
  }();
  return &kTiles;
}

const GemmTiles* find_tiles(DType dtype, bool per_column) {
  if (per_column) return tiles_of<Family<float, true>>();
  return visit_wide(dtype, []<class T>(T) { return tiles_of<Family<Wrapping<T>>>(); });
}

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

// A few rows take the widest tile that holds them all. Panels are as even as can be: six vectors
// are two threes rather than a four and a two.
int64_t GemmTiles::panel_width_for(int64_t columns, int64_t count) const {
  const int64_t needed = ceil_div(columns, lanes);
  // A last panel of one vector would be slow.
  int64_t widest = needed % vectors == 1 && rows[vectors + 1] > 0 ? vectors + 1 : vectors;
  while (widest < kMostVectors && rows[widest + 1] >= count) ++widest;
  return ceil_div(needed, ceil_div(needed, widest)) * lanes;
}

PanelCover::PanelCover(const GemmTiles& tiles, int64_t rows, int64_t columns)
    : rows_(rows), columns_(columns) {
  const int64_t width = ceil_div(columns, tiles.lanes), count = ceil_div(rows, tiles.rows[width]),
                height = rows / count;
  last_lanes_ = columns - ((width - 1) * tiles.lanes);
  tall_count_ = rows % count;
  short_count_ = count - tall_count_;
  tall_rows_ = tall_count_ * (height + 1);
  tall_ = tall_count_ > 0 ? tiles.multiply[width][height + 1] : nullptr;
  short_ = tiles.multiply[width][height];
  upcoming_b_step_ = ceil_div(width * tiles.lanes * int64_t{sizeof(float)}, count);
}

HWY_EXPORT(find_tiles);
const GemmTiles& gemm_tiles(DType dtype, bool per_column) {
  return *HWY_DYNAMIC_DISPATCH(find_tiles)(dtype, per_column);
}

}  // namespace weft::cpu
#endif
