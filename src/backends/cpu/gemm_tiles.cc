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
    if (!kIsMain) return kLanes == 1 ? 2 : std::same_as<T, double> ? 6 : 4;
    if (vectors > kVectors + 1) return std::clamp((kRegisters - vectors - 1) / vectors, 1, 3);
    return std::min((kRegisters - vectors - 1) / vectors, vectors == 1 ? GemmTiles::kMostRows : 8);
  }
};

/// Hides a sum from the compiler, which would otherwise spend an instruction on it at each use.
template <class T>
HWY_INLINE const T* opaque(const T* address) {
  asm("" : "+r"(address));
  return address;
}

template <class Kind, int kRows, int kWidth>
class Tile {
 public:
  static void multiply(const Panel& panel, const int64_t* a_rows, const int64_t* c_rows,
                       int64_t tiles) {
    const Part<T> last(panel.last_lanes);
    const bool reads_whole_vectors = panel.last_lanes == kStep || panel.b_is_padded;
    const int64_t* upcoming = panel.upcoming_a_rows;
    const std::byte* upcoming_b = panel.upcoming_b != nullptr ? panel.upcoming_b : panel.b;
    for (; tiles > 0; --tiles, a_rows += kRows, c_rows += kRows) {
      Sums sums;
      Rows a;
      WEFT_UNROLL for (int r = 0; r < kRows; ++r) a[r] =
          opaque(reinterpret_cast<const T*>(panel.a) + a_rows[r]);
      WEFT_FOR_EACH_SUM sums[r][v] = zero<T>();
      if (!Kind::kIsMain || !reads_whole_vectors) {
        sum_products(sums, panel, a, last, upcoming_b);
      } else if (kIsLargest && upcoming != nullptr) {
        WEFT_FOR_EACH_SUM prefetch(reinterpret_cast<T*>(panel.c) + c_rows[r] + (v * kStep));
        sum_streaming(sums, panel, a, upcoming);
        upcoming += Panel::kUpcomingPerTile;
      } else {
        sum_products(sums, panel, a, Whole<T>(), upcoming_b);
      }
      if (Kind::kIsMain && kWidth <= Kind::kVectors + 1 && panel.last_lanes == kStep) {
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
  static constexpr int kStep = kLanesOf<T>;
  /// Products that outgrow the cache spend nearly all their time in this one.
  static constexpr bool kIsLargest = kWidth == Kind::kVectors && kRows == Kind::most_rows(kWidth);
  /// A tile with few sums takes turns among several sets, or each would wait for its last step.
  static constexpr int kChains = Kind::kIsMain ? std::clamp(8 / (kRows * kWidth), 1, 4) : 1;
  /// A taller tile has no general registers to spare.
  static constexpr bool kPrefetchesB = Kind::kIsMain && kChains == 1 && kRows <= 6;

  template <class Last>
  static HWY_INLINE void add_products(Sums& sums, const Rows& a, int64_t offset, const T* b,
                                      const Last& last) {
    VecOf<T> b_row[kWidth];
    WEFT_UNROLL for (int v = 0; v < kWidth; ++v) b_row[v] = load_vector<kWidth>(b, v, last);
    WEFT_FOR_EACH_SUM {
      const VecOf<T> factor =
          Kind::kPerColumn ? load_vector<kWidth>(a[r] + offset, v, last) : splat<T>(a[r][offset]);
      sums[r][v] = multiply_add(factor, b_row[v], sums[r][v]);
    }
  }

  template <class Last>
  static HWY_INLINE void sum_products(Sums& sums, const Panel& panel, const Rows& a,
                                      const Last& last, const std::byte*& upcoming_b) {
    const auto* b = reinterpret_cast<const T*>(panel.b);
    const int64_t b_stride = panel.b_stride, upcoming_step = panel.upcoming_b_step;
    const int64_t* offset = panel.a_depth;
    const int64_t* const end = offset + panel.depth;
    if constexpr (kChains > 1) {
      Sums chains[kChains];
      WEFT_UNROLL for (Sums& chain : chains) WEFT_FOR_EACH_SUM chain[r][v] = zero<T>();
      for (; end - offset > kChains; offset += kChains) {
        WEFT_UNROLL for (int i = 0; i < kChains; ++i, b += b_stride)
            add_products(chains[i], a, offset[i], b, last);
      }
      WEFT_UNROLL for (const Sums& chain : chains) WEFT_FOR_EACH_SUM sums[r][v] =
          hn::Add(sums[r][v], chain[r][v]);
    }
    do {
      add_products(sums, a, *offset, b, last);
      b += b_stride;
      if constexpr (kPrefetchesB) prefetch(upcoming_b += upcoming_step);
    } while (++offset != end);
  }

  /// Needs no table, and fetches a line of each upcoming row for each line that it uses.
  static HWY_INLINE void sum_streaming(Sums& sums, const Panel& panel, const Rows& a,
                                       const int64_t* upcoming) {
    constexpr int64_t kLine = 64 / sizeof(T);
    const auto* b = reinterpret_cast<const T*>(panel.b);
    const int64_t b_stride = panel.b_stride, end = panel.a_depth[0] + panel.depth;
    for (int64_t k = panel.a_depth[0]; k < end;) {
      WEFT_UNROLL for (int r = 0; r < Panel::kUpcomingPerTile; ++r)
          prefetch(reinterpret_cast<const T*>(panel.a) + upcoming[r] + k);
      const int64_t stop = std::min(k + kLine, end);
      _Pragma("GCC unroll 1") do {
        add_products(sums, a, k, b, Whole<T>());
        b += b_stride;
      }
      while (++k != stop);
    }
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

// Tiles are as even as can be too, since a short one cannot keep the multipliers busy. Sizes are
// small, and narrow divisions are quicker.
void GemmTiles::run(Panel& panel, int64_t columns, const int64_t* a_rows, const int64_t* c_rows,
                    int64_t count) const {
  const auto over = [](int64_t a, int64_t b) {
    return static_cast<std::uint32_t>(a) / static_cast<std::uint32_t>(b);
  };
  const int64_t width = over(columns + lanes - 1, lanes);
  const int64_t tiles = over(count + rows[width] - 1, rows[width]);
  const int64_t height = over(count, tiles), taller = count - (height * tiles);
  panel.last_lanes = columns - ((width - 1) * lanes);
  panel.upcoming_b_step =
      panel.upcoming_b != nullptr ? over((panel.b_stride * 4) + tiles - 1, tiles) : 0;
  if (taller > 0) multiply[width][height + 1](panel, a_rows, c_rows, taller);
  if (panel.upcoming_b != nullptr) panel.upcoming_b += taller * panel.depth * panel.upcoming_b_step;
  const int64_t done = taller * (height + 1);
  multiply[width][height](panel, a_rows + done, c_rows + done, tiles - taller);
  if (const auto curve = panel.finish.curve)
    curve(reinterpret_cast<float*>(panel.c), c_rows, count, columns, panel.finish.slope);
}

HWY_EXPORT(find_tiles);
const GemmTiles& gemm_tiles(DType dtype, bool per_column) {
  return *HWY_DYNAMIC_DISPATCH(find_tiles)(dtype, per_column);
}

}  // namespace weft::cpu
#endif
