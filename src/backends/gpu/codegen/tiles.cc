// Shared memory holds vectors of four, which run along the depth or across it as the factor does in
// its own memory, so that nothing is transposed on the way in.

#include <algorithm>
#include <bit>

#include "backends/gpu/codegen/tiling.h"

namespace weft::gpu {
namespace {

// In these two, $ stands for the factor's letter. A thread owns runs of four neighbours, and rows
// that lie along the depth are stored in the order in which threads then read them.
constexpr std::string_view kAlongDepth = R"(
FN T4 fetch_unit_$(i32 unit, I first, I k) {
  i32 place = unit / QUADS;
  return fetch_$(first + place % (SIDE_$ / 4) * 4 + place / (SIDE_$ / 4), k + unit % QUADS * 4);
}
FN i32 home_of_$(i32 unit) { return unit / QUADS * (QUADS + 1) + unit % QUADS; }
FN void read_$(i32 base, i32 quad, i32 own) {
  UNROLL for (i32 i = 0; i < OWN_$; ++i) {
    T4 v = tile[base + (i % 4 * (SIDE_$ / 4) + i / 4 * (SIDE_$ / OWN_$) + own) * (QUADS + 1) + quad];
    part_$[i][0] = v.x; part_$[i][1] = v.y; part_$[i][2] = v.z; part_$[i][3] = v.w;
  }
})";

constexpr std::string_view kAcrossDepth = R"(
FN T4 fetch_unit_$(i32 unit, I first, I k) {
  return fetch_$(first + unit % (SIDE_$ / 4) * 4, k + unit / (SIDE_$ / 4));
}
FN i32 home_of_$(i32 unit) { return unit; }
FN void read_$(i32 base, i32 quad, i32 own) {
  UNROLL for (i32 k = 0; k < 4; ++k) {
    UNROLL for (i32 i = 0; i < OWN_$; i += 4) {
      T4 v = tile[base + (quad * 4 + k) * (SIDE_$ / 4) + i / 4 * (SIDE_$ / OWN_$) + own];
      part_$[i][k] = v.x; part_$[i + 1][k] = v.y; part_$[i + 2][k] = v.z; part_$[i + 3][k] = v.w;
    }
  }
})";

constexpr std::string_view kStaging = R"(
#define UNITS_$ (SIDE_$ * QUADS)
#define EACH_$ ((UNITS_$ + THREADS - 1) / THREADS)
#define HAS_UNIT_$(i) (UNITS_$ % THREADS == 0 || i * THREADS + THREAD < UNITS_$)
T4 next_$[EACH_$];
FN void prefetch_$(I first, I k) {
  UNROLL for (i32 i = 0; i < EACH_$; ++i) {
    if (HAS_UNIT_$(i)) next_$[i] = fetch_unit_$(i * THREADS + THREAD, first, k);
  }
}
FN void stage_$(i32 base) {
  UNROLL for (i32 i = 0; i < EACH_$; ++i) {
    if (HAS_UNIT_$(i)) tile[base + home_of_$(i * THREADS + THREAD)] = next_$[i];
  }
})";

constexpr std::string_view kMultiply = R"(
#define ACROSS (SIDE_b / OWN_b)
#define IN_SLICE (THREADS / SLICES)
T sums[OWN_a][OWN_b];

FN void multiply(i32 base) {
  i32 own = THREAD % IN_SLICE;
  UNROLL for (i32 turn = 0; turn < QUADS / SLICES; ++turn) {
    i32 quad = turn * SLICES + (SLICES > 1 ? THREAD / IN_SLICE : 0);
    read_a(base, quad, own / ACROSS);
    read_b(base + VECTORS_a, quad, own % ACROSS);
    UNROLL for (i32 k = 0; k < 4; ++k) {
      UNROLL for (i32 i = 0; i < OWN_a; ++i) {
        UNROLL for (i32 j = 0; j < OWN_b; ++j)
          sums[i][j] = MULTIPLY_ADD(part_a[i][k], part_b[j][k], sums[i][j]);
      }
    }
  }
}

FN void accumulate(I row, I column) {
  UNROLL for (i32 i = 0; i < OWN_a * OWN_b; ++i) sums[i / OWN_b][i % OWN_b] = T(0);
  I first = part * STEPS * (QUADS * 4), end = min(first + STEPS * (QUADS * 4), DEPTH);
  prefetch_a(row, first);
  prefetch_b(column, first);
  i32 base = 0;
  for (I k = first + QUADS * 4; k - QUADS * 4 < end; k += QUADS * 4) {
    stage_a(base);
    stage_b(base + VECTORS_a);
    BARRIER();
    if (k < end) {
      prefetch_a(row, k);
      prefetch_b(column, k);
    }
    multiply(base);
    if (BUFFERS == 1) BARRIER(); else base = VECTORS_a + VECTORS_b - base;
  }
}

// The sums leave through shared memory, a few vectors of each thread at a time. That adds up the
// slices, and needs only one copy of the epilogue.
#define RUNS (OWN_b / 4)
FN void drain(I row, I column) {
  for (i32 first = 0; first < OWN_a * RUNS; first += AT_ONCE) {
    BARRIER();
    UNROLL for (i32 n = 0; n < OWN_a * RUNS; ++n) {
      i32 i = n / RUNS, j = n % RUNS * 4;
      if (n - n % AT_ONCE == first)
        tile[n % AT_ONCE * THREADS + THREAD] = T4(sums[i][j], sums[i][j + 1], sums[i][j + 2], sums[i][j + 3]);
    }
    BARRIER();
    for (i32 unit = THREAD; unit < AT_ONCE * IN_SLICE; unit += THREADS) {
      i32 own = unit % IN_SLICE, n = first + unit / IN_SLICE, i = n / RUNS;
      T4 total = tile[unit / IN_SLICE * THREADS + own];
      UNROLL for (i32 slice = 1; slice < SLICES; ++slice) {
        T4 v = tile[unit / IN_SLICE * THREADS + slice * IN_SLICE + own];
        total = T4(ADD(total.x, v.x), ADD(total.y, v.y), ADD(total.z, v.z), ADD(total.w, v.w));
      }
      finish(row + (i / 4 * (SIDE_a / OWN_a) + own / ACROSS) * 4 + i % 4,
             column + (n % RUNS * ACROSS + own % ACROSS) * 4, total);
    }
  }
})";

class TiledProduct {
 public:
  TiledProduct(Routine& routine, const Contraction& product)
      : routine_(routine),
        product_(product),
        tiling_(choose_tiling(routine, product)),
        w_(routine, tiling_.threads()),
        dtype_(held_as(product.dtype())) {}

  void generate() {
    const int64_t rows = count_of(product_.rows), columns = count_of(product_.columns);
    const int64_t batch = count_of(product_.batch);
    std::optional<View> partials;
    if (tiling_.parts > 1)
      partials =
          routine_.temporary(dtype_, Layout::row_major({tiling_.parts, batch, rows, columns}));
    define_sizes();
    w_.text("I part, matrix;");
    add_factor('a', product_.a, product_.rows, tiling_.rows, tiling_.thread_rows);
    add_factor('b', product_.b, product_.columns, tiling_.columns, tiling_.thread_columns);
    add_finish(partials);
    w_.text(kMultiply);

    const Axes grid{{"which_part", tiling_.parts},
                    {"which_matrix", batch},
                    {"down", ceil_div(rows, tiling_.rows)},
                    {"across", ceil_div(columns, tiling_.columns)}};
    w_.text("FN void run() {");
    w_.decompose("GROUP", grid);
    w_.line("part = {};\nmatrix = {};", partials ? "which_part" : "I(0)",
            batch > 1 ? "which_matrix" : "I(0)");
    w_.text(
        "accumulate(down * SIDE_a, across * SIDE_b);\ndrain(down * SIDE_a, across * SIDE_b);\n}");
    w_.finish(count_of(grid));
    if (partials) add_up(*partials);
  }

 private:
  void define_sizes() {
    const int a = tiling_.vectors_for(tiling_.rows, product_.a.runs_along_depth());
    const int b = tiling_.vectors_for(tiling_.columns, product_.b.runs_along_depth());
    const auto room = static_cast<unsigned>(routine_.device.shared_bytes / (4 * bytes_of(dtype_)));
    const int at_once = std::min(tiling_.thread_rows * tiling_.thread_columns / 4,
                                 static_cast<int>(std::bit_floor(room)) / tiling_.threads());
    const int64_t depth = count_of(product_.depth);
    w_.define("T", type_of(dtype_));
    w_.define("T4", type_of(dtype_) + "x4");
    w_.define("MULTIPLY_ADD(a, b, c)", multiply_add(dtype_, "a", "b", "c"));
    w_.define("ADD(a, b)", apply(ir::Binary::add, dtype_, "a", "b"));
    w_.define("DEPTH", number(depth));
    w_.define("STEPS", number(ceil_div(ceil_div(depth, tiling_.depth), tiling_.parts)));
    w_.define("QUADS", tiling_.depth / 4);
    w_.define("SLICES", tiling_.slices);
    w_.define("BUFFERS", tiling_.buffers);
    w_.define("VECTORS_a", a);
    w_.define("VECTORS_b", b);
    w_.define("AT_ONCE", at_once);
    w_.share("T4", "tile", std::max((a + b) * tiling_.buffers, at_once * tiling_.threads()));
  }

  void text_for(char letter, std::string_view code) {
    std::string filled(code);
    std::ranges::replace(filled, '$', letter);
    w_.text(filled);
  }

  /// Empty if no tile reaches past the end.
  static Code unless_past(const char* index, int64_t size, int64_t tile) {
    return size % tile == 0 ? "" : format(" && {} < {}", index, number(size));
  }

  /// Writes `fetch_<letter>(own, deep)`, which gives four neighbours, with zeros past the edges.
  void add_fetch(char letter, Factor factor, const Axes& own, int side) {
    const bool along = factor.runs_along_depth();
    const int axis = along ? factor.depth_axis : factor.own_axis;
    const bool whole =
        axis < factor.first_window_axis && (along ? product_.depth : own).back().size % 4 == 0;
    factor.exists += unless_past("own", count_of(own), side) +
                     unless_past("deep", count_of(product_.depth), tiling_.depth);
    w_.line("FN {1}_{0}(I own, I deep) {{", letter, whole ? "T4 fetch" : "T element");
    w_.decompose("matrix", product_.batch);
    w_.decompose("own", own);
    w_.decompose("deep", product_.depth);
    if (whole) {
      w_.line("T4 four = T4(T(0), T(0), T(0), T(0));\nif ({}) {{", factor.exists);
      w_.line("four = T4({});\n}}\nreturn four;\n}}",
              fmt::join(w_.load(factor.view, Place{factor.at, 4, axis}), ", "));
      return;
    }
    w_.line("return {};\n}}", factor.load(w_));
    const auto neighbour = [&](int i) {
      return format("element_{}(own + {}, deep + {})", letter, along ? 0 : i, along ? i : 0);
    };
    w_.line("FN T4 fetch_{}(I own, I deep) {{ return T4({}); }}", letter,
            fmt::join(map_each(std::array{0, 1, 2, 3}, neighbour), ", "));
  }

  void add_factor(char letter, const Factor& factor, const Axes& own, int side, int thread_side) {
    w_.define(format("SIDE_{}", letter), side);
    w_.define(format("OWN_{}", letter), thread_side);
    add_fetch(letter, factor, own, side);
    text_for(letter, "T part_$[OWN_$][4];");
    text_for(letter, factor.runs_along_depth() ? kAlongDepth : kAcrossDepth);
    text_for(letter, kStaging);
  }

  /// Writes `finish(row, column, four)`, which stores four results or partial sums of a row.
  void add_finish(const std::optional<View>& partials) {
    const int64_t columns = count_of(product_.columns);
    const bool whole = (partials ? columns : product_.columns.back().size) % 4 == 0;
    const Lanes sums = whole ? Lanes{"four.x", "four.y", "four.z", "four.w"} : Lanes{"one"};
    const int lanes = static_cast<int>(sums.size());
    w_.line("FN void {} {{",
            whole ? "finish(I row, I column, T4 four)" : "finish_one(I row, I column, T one)");
    w_.line("if (row >= {} || column >= {}) return;", number(count_of(product_.rows)),
            number(columns));
    if (partials) {
      w_.store(*partials, Place{{"part", "matrix", "row", "column"}, lanes, 3}, sums);
    } else {
      finish_results(w_, sums);
    }
    w_.text("}");
    if (whole) return;
    w_.text(R"(FN void finish(I row, I column, T4 four) {
  for (i32 j = 0; j < 4; ++j)
    finish_one(row, column + j, j == 0 ? four.x : j == 1 ? four.y : j == 2 ? four.z : four.w);
})");
  }

  /// With "matrix", "row" and "column" in scope.
  void finish_results(Writer& w, const Lanes& sums) const {
    w.decompose("matrix", product_.batch);
    w.decompose("row", product_.rows);
    w.decompose("column", product_.columns);
    w.run_program(product_.kernel,
                  {product_.result_at, static_cast<int>(sums.size()), product_.column_axis}, sums);
  }

  void add_up(const View& partials) const {
    const Extents& sizes = partials.shape();
    generate_reduction(
        routine_, {.kind = ir::Reduce::sum,
                   .dtype = dtype_,
                   .kept = {{"matrix", sizes[1]}, {"row", sizes[2]}, {"column", sizes[3]}},
                   .reduced = {{"piece", sizes[0]}},
                   .runs_along_reduced = false,
                   .element =
                       [&](Writer& w) {
                         return w.load(partials, Place{{"piece", "matrix", "row", "column"}})[0];
                       },
                   .finish = [&](Writer& w, const Code& total) { finish_results(w, {total}); }});
  }

  Routine& routine_;
  const Contraction& product_;
  Tiling tiling_;
  Writer w_;
  DType dtype_;
};

}  // namespace

void generate_tiled(Routine& routine, const Contraction& product) {
  TiledProduct(routine, product).generate();
}

}  // namespace weft::gpu
