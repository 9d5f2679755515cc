// A group takes a block of queries past the keys, a block at a time, and rescales its sums whenever
// the largest score rises. So the scores never reach the device's memory.

#include <limits>

#include "backends/gpu/codegen/kernels.h"

namespace weft::gpu {
namespace {

constexpr int64_t kWidestHead = 128, kFewestQueries = 8;
/// A team of threads has two queries. Each member has four keys of a block, and some of the
/// columns.
constexpr int kTeam = 8, kKeys = 4 * kTeam;

constexpr std::string_view kSteps = R"(
#define QUERIES (THREADS / TEAM * 2)
#define OWN_QUADS ((VALUE_QUADS + TEAM - 1) / TEAM)
#define FOR_OWN_QUERIES UNROLL for (i32 i = 0; i < 2; ++i)
#define OWN_QUERY (THREAD / TEAM * 2 + i)
#define MEMBER (THREAD % TEAM)
f32 scores[2][4], peak[2], total[2], mask_peak[2];
f32x4 sums[2][OWN_QUADS];

FN f32x4 scaled(f32x4 v, f32 by) { return f32x4(v.x * by, v.y * by, v.z * by, v.w * by); }
FN f32x4 plus_scaled(f32x4 sum, f32x4 v, f32 by) {
  return f32x4(fma_f32(v.x, by, sum.x), fma_f32(v.y, by, sum.y), fma_f32(v.z, by, sum.z), fma_f32(v.w, by, sum.w));
}

FN void score(I first_query, I first_key) {
  FOR_OWN_QUERIES { UNROLL for (i32 j = 0; j < 4; ++j) scores[i][j] = 0.0f; }
  UNROLL_SOME for (i32 quad = 0; quad < KEY_QUADS; ++quad) {
    UNROLL for (i32 j = 0; j < 4; ++j) {
      f32x4 k = block[(j * TEAM + MEMBER) * KEY_ROW + quad];
      FOR_OWN_QUERIES {
        f32x4 q = queries[OWN_QUERY * KEY_ROW + quad];
        scores[i][j] = fma_f32(q.x, k.x, fma_f32(q.y, k.y, fma_f32(q.z, k.z, fma_f32(q.w, k.w, scores[i][j]))));
      }
    }
  }
  FOR_OWN_QUERIES {
    UNROLL for (i32 j = 0; j < 4; ++j) {
      I key = first_key + j * TEAM + MEMBER;
      f32 mask = key < KEY_COUNT ? mask_at(min(first_query + OWN_QUERY, QUERY_COUNT - 1), key) : HIDDEN;
      mask_peak[i] = mask > mask_peak[i] || isnan(mask) ? mask : mask_peak[i];
      scores[i][j] = key < KEY_COUNT ? scores[i][j] + mask : HIDDEN;
    }
  }
}

FN void weigh() {
  FOR_OWN_QUERIES {
    f32 highest = peak[i];
    UNROLL for (i32 j = 0; j < 4; ++j) highest = scores[i][j] > highest ? scores[i][j] : highest;
    highest = team_peak(highest);
    f32 shift = highest == HIDDEN ? 0.0f : highest, decay = exp_f32(peak[i] - shift);
    f32x4 p = f32x4(exp_f32(scores[i][0] - shift), exp_f32(scores[i][1] - shift),
                    exp_f32(scores[i][2] - shift), exp_f32(scores[i][3] - shift));
    weights[OWN_QUERY * (TEAM + 1) + MEMBER] = p;
    peak[i] = highest;
    total[i] = total[i] * decay + ((p.x + p.y) + (p.z + p.w));
    UNROLL for (i32 n = 0; n < OWN_QUADS; ++n) sums[i][n] = scaled(sums[i][n], decay);
  }
}

FN void add_values() {
  UNROLL_SOME for (i32 other = 0; other < TEAM; ++other) {
    UNROLL for (i32 n = 0; n < OWN_QUADS; ++n) {
      i32 at = other * VALUE_QUADS + min(n * TEAM + MEMBER, VALUE_QUADS - 1);
      f32x4 a = block[at], b = block[at + TEAM * VALUE_QUADS];
      f32x4 c = block[at + 2 * TEAM * VALUE_QUADS], d = block[at + 3 * TEAM * VALUE_QUADS];
      FOR_OWN_QUERIES {
        f32x4 p = weights[OWN_QUERY * (TEAM + 1) + other];
        sums[i][n] = plus_scaled(plus_scaled(plus_scaled(plus_scaled(sums[i][n], a, p.x), b, p.y), c, p.z), d, p.w);
      }
    }
  }
}

FN void attend(I first_query) {
  f32 scale = SCALE;
  for (i32 unit = THREAD; unit < QUERIES * KEY_QUADS; unit += THREADS) {
    queries[unit / KEY_QUADS * KEY_ROW + unit % KEY_QUADS] =
        scaled(query_at(first_query + unit / KEY_QUADS, unit % KEY_QUADS * 4), scale);
  }
  FOR_OWN_QUERIES {
    peak[i] = mask_peak[i] = HIDDEN;
    total[i] = 0.0f;
    UNROLL for (i32 n = 0; n < OWN_QUADS; ++n) sums[i][n] = f32x4(0.0f, 0.0f, 0.0f, 0.0f);
  }
  for (I first_key = 0; first_key < KEY_COUNT; first_key += 4 * TEAM) {
    BARRIER();
    for (i32 unit = THREAD; unit < 4 * TEAM * KEY_QUADS; unit += THREADS)
      block[unit / KEY_QUADS * KEY_ROW + unit % KEY_QUADS] = key_at(first_key + unit / KEY_QUADS, unit % KEY_QUADS * 4);
    BARRIER();
    score(first_query, first_key);
    weigh();
    BARRIER();
    for (i32 unit = THREAD; unit < 4 * TEAM * VALUE_QUADS; unit += THREADS)
      block[unit] = value_at(first_key + unit / VALUE_QUADS, unit % VALUE_QUADS * 4);
    BARRIER();
    add_values();
  }
  FOR_OWN_QUERIES {
    f32 share = div_f32(1.0f, team_total(total[i]));
    bool is_blind = team_peak(mask_peak[i]) == HIDDEN && ZEROS_IF_BLIND;
    UNROLL for (i32 n = 0; n < OWN_QUADS; ++n) {
      finish(first_query + OWN_QUERY, (n * TEAM + MEMBER) * 4,
             is_blind ? f32x4(0.0f, 0.0f, 0.0f, 0.0f) : scaled(sums[i][n], share));
    }
  }
})";

class Attention {
 public:
  Attention(Routine& routine, const Kernel& kernel)
      : kernel_(kernel),
        output_(kernel.outputs[0]),
        last_(output_.layout.rank() - 1),
        batch_(axes_for(output_.layout.axes(0, last_ - 1).shape, "batch")),
        queries_(output_.shape()[last_ - 1]),
        width_(kernel.inputs[0].shape().back()),
        keys_(kernel.inputs[1].shape().back()),
        w_(routine, std::max(width_, output_.shape().back()) <= 64 && queries_ > 16 ? 128 : 64) {}

  void generate() {
    const int block = w_.threads() / kTeam * 2;
    define_sizes(block);
    w_.text("I matrix;");
    View keys = for_each_matrix(1, width_, keys_);
    std::swap(keys.layout.shape[last_], keys.layout.shape[last_ - 1]);
    std::swap(keys.layout.strides[last_], keys.layout.strides[last_ - 1]);
    add_fetch("query_at", for_each_matrix(0, queries_, width_));
    add_fetch("key_at", keys);
    add_fetch("value_at", for_each_matrix(2, keys_, output_.shape().back()));
    add_mask();
    add_team_function("team_peak", ir::Reduce::amax);
    add_team_function("team_total", ir::Reduce::sum);
    add_finish();
    w_.text(kSteps);
    const Axes grid{{"which_matrix", count_of(batch_)}, {"down", ceil_div(queries_, block)}};
    w_.text("FN void run() {");
    w_.decompose("GROUP", grid);
    w_.text("matrix = which_matrix;\nattend(down * QUERIES);\n}");
    w_.finish(count_of(grid));
  }

 private:
  View for_each_matrix(int input, int64_t rows, int64_t columns) const {
    Extents shape = output_.shape();
    shape[last_ - 1] = rows;
    shape[last_] = columns;
    View view = kernel_.inputs[input];
    view.layout = view.layout.broadcast(shape);
    return view;
  }

  Coordinates at(const Code& column = "column") const {
    Coordinates all = names_of(batch_);
    append(all, Coordinates{"row", column});
    return all;
  }

  void define_sizes(int block) {
    const int64_t key_quads = ceil_div(width_, 4),
                  value_quads = ceil_div(output_.shape().back(), 4);
    // An odd number of vectors in a row spreads the rows over the banks.
    const int64_t key_row = key_quads | 1;
    w_.define("TEAM", kTeam);
    w_.define("KEY_QUADS", key_quads);
    w_.define("KEY_ROW", key_row);
    w_.define("VALUE_QUADS", value_quads);
    w_.define("KEY_COUNT", number(keys_));
    w_.define("QUERY_COUNT", number(queries_));
    w_.define("HIDDEN", literal(-std::numeric_limits<double>::infinity(), DType::f32));
    w_.define("SCALE", w_.load(kernel_.inputs[3], "0"));
    w_.define("ZEROS_IF_BLIND", std::get<ir::Fused>(kernel_.op).zeros_if_masked ? "true" : "false");
    w_.share("f32x4", "queries", block * key_row);
    w_.share("f32x4", "block", kKeys * std::max(key_row, value_quads));
    w_.share("f32x4", "weights", block * (kTeam + 1));
  }

  /// A function that gives four neighbours in a row, with zeros past the edges.
  void add_fetch(const char* name, const View& view) {
    const int64_t columns = view.shape().back();
    w_.line("FN f32x4 {}(I row, I column) {{", name);
    w_.line("if (row >= {}) return f32x4(0.0f, 0.0f, 0.0f, 0.0f);",
            number(view.shape()[last_ - 1]));
    w_.decompose("matrix", batch_);
    const auto one = [&](int i) {
      const Code column = format("column + {}", i);
      return format("{} < {} ? {} : 0.0f", column, number(columns),
                    w_.load(view, offset_of(view.layout, at(column))));
    };
    const Lanes lanes = columns % 4 == 0 ? w_.load(view, Place{at(), 4, last_})
                                         : map_each(std::array{0, 1, 2, 3}, one);
    w_.line("return f32x4({});\n}}", fmt::join(lanes, ", "));
  }

  void add_mask() {
    w_.text("FN f32 mask_at(I row, I column) {");
    w_.decompose("matrix", batch_);
    w_.line("return {};\n}}", kernel_.inputs.size() > 4
                                  ? w_.load(for_each_matrix(4, queries_, keys_), Place{at()})[0]
                                  : "0.0f");
  }

  void add_team_function(const char* name, ir::Reduce::Kind kind) {
    w_.line("FN f32 {}(f32 x) {{", name);
    w_.combine_over_team("x", kind, DType::f32, kTeam);
    w_.text("return x;\n}");
  }

  void add_finish() {
    const int64_t columns = output_.shape().back();
    const Lanes lanes{"four.x", "four.y", "four.z", "four.w"};
    w_.text("FN void finish(I row, I column, f32x4 four) {");
    w_.line("if (row >= QUERY_COUNT || column >= {}) return;", number(columns));
    w_.decompose("matrix", batch_);
    if (columns % 4 == 0) w_.store(output_, Place{at(), 4, last_}, lanes);
    for (int i = 0; i < 4 && columns % 4 != 0; ++i) {
      w_.line("if (column + {} < {})", i, number(columns));
      w_.store(output_, Place{at(format("column + {}", i))}, {lanes[i]});
    }
    w_.text("}");
  }

  const Kernel& kernel_;
  const View& output_;
  int last_;
  Axes batch_;
  int64_t queries_, width_, keys_;
  Writer w_;
};

}  // namespace

// With few queries, the products of the expansion share out the keys far better.
bool suits_attention_kernel(std::span<const Tensor> inputs) {
  const auto fits = [](const Tensor& x) { return x.size(-1) > 0 && x.size(-1) <= kWidestHead; };
  return fits(inputs[0]) && fits(inputs[2]) && inputs[0].size(-2) >= kFewestQueries &&
         inputs[3].rank() == 0;
}

void generate_attention(Routine& routine, const Kernel& kernel) {
  Attention(routine, kernel).generate();
}

}  // namespace weft::gpu
