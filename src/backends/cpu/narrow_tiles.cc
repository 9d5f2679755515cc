// Register tiles for narrow operands. Their neighbours in depth fill 32-bit words, and to the rest
// of a product a word is just an element.

#include "backends/cpu/gemm_tiles.h"
#include "backends/cpu/stored_sums.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/narrow_tiles.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/dot_products-inl.h"
#include "backends/cpu/finish-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

/// A's word is two f32, which meet B's pair of bf16 one after the other.
struct Bf16Weights {
  static constexpr bool kSumsIntegers = false;
};

constexpr int kMostRows = kSpellsDotsOut ? 2 : StoredSums::kMostRows;
constexpr int kVectors = kRegisters / 8;

/// A word of A need not be aligned.
HWY_INLINE Vec splat_word(const std::byte* word) {
  float bits;
  std::memcpy(&bits, word, sizeof bits);
  return splat(bits);
}

/// The sum of the bytes in each of these rows of A.
HWY_NOINLINE void total_rows(const Panel& panel, const int64_t* a_rows, int count,
                             std::int32_t* totals) {
  const Vec ones = as_floats(splat<std::int32_t>(0x01010101));
  for (int r = 0; r < count; r += 2) {
    const int rows[] = {r, std::min(r + 1, count - 1)};
    Vec sums[] = {zero(), zero()};
    for (int64_t k = 0; k < panel.depth; ++k) {
      WEFT_UNROLL for (int i = 0; i < 2; ++i) ByteQuads::add(
          sums[i], splat_word(panel.a + (4 * (a_rows[rows[i]] + panel.a_depth[k]))), ones);
    }
    WEFT_UNROLL for (int i = 0; i < 2; ++i) totals[rows[i]] = hn::GetLane(as_ints(sums[i]));
  }
}

template <class Dot, int kRows, int kWidth>
class Tile {
 public:
  static void multiply(const Panel& panel, const int64_t* a_rows, const int64_t* c_rows,
                       int64_t tiles) {
    HWY_ALIGN float results[kRows * kRow];
    std::int32_t totals[kRows];
    StoredSums stored{results, kRow, kRows, kRow - kLanes + panel.last_lanes, Dot::kSumsIntegers};
    const std::byte* upcoming_b = panel.upcoming_b != nullptr ? panel.upcoming_b : panel.b;
    const int64_t result_bytes =
        panel.finish.integer != nullptr ? panel.finish.integer->result_bytes : 4;
    for (; tiles > 0; --tiles, a_rows += kRows, c_rows += kRows) {
      if (panel.c_is_far) fetch_results<kRows, kRow>(panel.finish, panel.c, c_rows, result_bytes);
      sum(panel, a_rows, upcoming_b, results);
      if (std::same_as<Dot, ByteQuads> && panel.b_zeros != nullptr) {
        total_rows(panel, a_rows, kRows, totals);
        stored.row_totals = totals;
        stored.zeros = panel.b_zeros;
      }
      panel.finish_sums(stored, panel.finish, panel.c, c_rows, panel.adds_c);
    }
  }

 private:
  using Sums = Vec[kRows][kWidth];
  using Rows = const std::byte* [kRows];
  static constexpr bool kWidens = std::same_as<Dot, Bf16Weights>;
  static constexpr int kRow = kWidth * kLanes, kWordBytes = kWidens ? 8 : 4;
  static constexpr int kUnroll = Panel::kRun, kPrefetches = kWidth >= 4 ? 4 : std::min(kWidth, 2);
  /// The others are met only at the edges of a product.
  static constexpr bool kIsUnrolled =
      !kSpellsDotsOut && kWidth == kVectors && (kRows == 1 || kRows + 2 >= kMostRows);

  static HWY_INLINE void sum(const Panel& panel, const int64_t* a_rows,
                             const std::byte*& upcoming_b, float* results) {
    Sums sums;
    Rows a;
    WEFT_UNROLL for (int r = 0; r < kRows; ++r) a[r] = opaque(panel.a + (a_rows[r] * kWordBytes));
    WEFT_FOR_EACH_SUM sums[r][v] = zero();
    const int64_t *offset = panel.a_depth, *const end = offset + panel.depth;
    const auto* b = reinterpret_cast<const float*>(panel.b);
    if (kIsUnrolled && panel.a_has_runs && panel.b_stride == kRow) {
      const int64_t step = panel.upcoming_b_step * kUnroll / kPrefetches;
      for (const int64_t* stop = offset + (panel.depth & -kUnroll); offset != stop;
           offset += kUnroll, b += kUnroll * kRow) {
        WEFT_UNROLL for (int i = 0; i < kPrefetches; ++i) prefetch(upcoming_b += step);
        WEFT_UNROLL for (int i = 0; i < kUnroll; ++i)
            add_products(sums, a, *offset + i, b + (i * kRow));
      }
    }
    for (; offset != end; ++offset, b += panel.b_stride) add_products(sums, a, *offset, b);
    WEFT_FOR_EACH_SUM store(sums[r][v], results + (r * kRow) + (v * kLanes));
  }

  static HWY_INLINE void add_products(Sums& sums, const Rows& a, int64_t offset, const float* b) {
    Vec row[kWidth];
    const auto factor = [&](int r, int half) HWY_ATTR {
      return splat_word(a[r] + (offset * kWordBytes) + (half * sizeof(float)));
    };
    if constexpr (kWidens) {
      WEFT_UNROLL for (int v = 0; v < kWidth; ++v) row[v] = first_bf16(load(b + (v * kLanes)));
      WEFT_FOR_EACH_SUM add_in_place(sums[r][v], factor(r, 0), row[v]);
      // There is no register to keep the pairs in.
      b = opaque(b);
      WEFT_UNROLL for (int v = 0; v < kWidth; ++v) row[v] = second_bf16(load(b + (v * kLanes)));
      WEFT_FOR_EACH_SUM add_in_place(sums[r][v], factor(r, 1), row[v]);
    } else {
      WEFT_UNROLL for (int v = 0; v < kWidth; ++v) row[v] = load(b + (v * kLanes));
      WEFT_FOR_EACH_SUM Dot::add(sums[r][v], factor(r, 0), row[v]);
    }
  }
};

template <class Dot, int kWidth = kVectors, int kRows = kMostRows>
constexpr void list_tiles(GemmTiles& tiles) {
  tiles.rows[kWidth] = kMostRows;
  tiles.multiply[kWidth][kRows] = Tile<Dot, kRows, kWidth>::multiply;
  if constexpr (kRows > 1) {
    list_tiles<Dot, kWidth, kRows - 1>(tiles);
  } else if constexpr (kWidth > 1) {
    list_tiles<Dot, kWidth - 1>(tiles);
  }
}

template <class Dot>
const GemmTiles* tiles_of() {
  static constexpr GemmTiles kTiles = [] {
    GemmTiles tiles{kLanes, kVectors, {}, {}};
    list_tiles<Dot>(tiles);
    return tiles;
  }();
  return &kTiles;
}

const GemmTiles* find_narrow_tiles(ir::Narrowing narrowing) {
  if (narrowing == ir::Narrowing::bytes) return tiles_of<ByteQuads>();
  if (narrowing == ir::Narrowing::i16) return tiles_of<I16Pairs>();
  if constexpr (Bf16Pairs::kMayBeHere) {
    if (narrowing == ir::Narrowing::bf16) return tiles_of<Bf16Pairs>();
  }
  return tiles_of<Bf16Weights>();
}

passes::DotInstructions find_dot_instructions() {
  const DType bytes = ByteQuads::kFirstIsSigned ? DType::i8 : DType::u8;
  return {Bf16Pairs::is_here(), ByteQuads::is_here() ? std::optional(bytes) : std::nullopt};
}

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(find_narrow_tiles);
const GemmTiles& narrow_tiles(ir::Narrowing narrowing) {
  return *HWY_DYNAMIC_DISPATCH(find_narrow_tiles)(narrowing);
}

HWY_EXPORT(find_dot_instructions);
passes::DotInstructions dot_instructions() { return HWY_DYNAMIC_DISPATCH(find_dot_instructions)(); }

}  // namespace weft::cpu
#endif
