#pragma once

// The one microkernel behind matmul and every convolution, in each of its tile sizes.

#include <weft/dtype.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace weft::cpu {

/// The steps after an f32 product, in order. The addend and the gate are indexed as its result is.
struct Finish {
  const float* bias = nullptr;
  const float* addend = nullptr;
  bool relu = false, is_capped = false;
  float ceiling = 0;
  const float* gate = nullptr;

  /// For a result that starts this many elements, and columns, further on.
  Finish moved(std::int64_t elements, std::int64_t columns) const {
    const auto past = [](const float* first, std::int64_t count) {
      return first != nullptr ? first + count : nullptr;
    };
    return {past(bias, columns), past(addend, elements), relu, is_capped, ceiling,
            past(gate, elements)};
  }
};

/// c[c_rows[r] + n] = the sum over k of a[a_rows[r] + a_depth[k]] * b[k * b_stride + n], in
/// elements. Reading A through two tables lets a convolution take its windows straight from the
/// image.
struct Panel {
  const std::byte* a;
  const std::int64_t* a_depth;
  std::int64_t depth;
  const std::byte* b;
  std::int64_t b_stride;
  std::byte* c;
  /// The lanes of the last vector that are in use.
  std::int64_t last_lanes;

  bool adds_c = false;
  Finish finish = {};
  /// Adds each row into c before it reads the next, since they may overlap.
  bool scatters = false;

  /// If not null, rows of A that will be needed soon, and A's depth is adjacent elements. Each tile
  /// prefetches the next few.
  const std::int64_t* upcoming_a_rows = nullptr;
  static constexpr int kUpcomingPerTile = 3;
  /// Where the next panel of B starts, and the bytes of it to prefetch for each step of each tile.
  const std::byte* upcoming_b = nullptr;
  std::int64_t upcoming_b_step = 0;
};

struct GemmTiles {
  static constexpr int kMostVectors = 4, kMostRows = 10;
  using Multiply = void (*)(const Panel& panel, const std::int64_t* a_rows,
                            const std::int64_t* c_rows, std::int64_t tiles);

  std::int64_t lanes;
  /// The widest tile.
  std::int64_t vectors;
  /// The tallest tile for each number of vectors.
  std::array<std::int64_t, kMostVectors + 1> rows;
  /// By vectors, then rows.
  std::array<std::array<Multiply, kMostRows + 1>, kMostVectors + 1> multiply;

  /// Panels are as even as can be: six vectors are two threes rather than a four and a two.
  std::int64_t panel_width_for(std::int64_t columns) const;
  /// A panel of this many columns and rows. If `upcoming_b` is not null, it is prefetched.
  void run(Panel& panel, std::int64_t columns, const std::int64_t* a_rows,
           const std::int64_t* c_rows, std::int64_t count) const;
};

/// For f32, f64, i32 or i64. With `per_column`, which is for f32, column n reads a[... + n]: a
/// depthwise convolution.
const GemmTiles& gemm_tiles(DType dtype, bool per_column);

}  // namespace weft::cpu
