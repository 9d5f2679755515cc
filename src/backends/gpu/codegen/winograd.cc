// Winograd's transforms. Each thread takes one tile of one channel, and multiplies it by a small
// constant matrix from both sides.

#include "backends/gpu/codegen/kernels.h"

namespace weft::gpu {
namespace {

using plan::Winograd;
using Matrix = std::vector<std::vector<double>>;
using Tile = std::vector<Lanes>;

constexpr std::array kPoints{0.0, Winograd::kNear, -Winograd::kNear, Winograd::kFar,
                             -Winograd::kFar};
constexpr std::size_t kInfinity = kPoints.size();

/// A row for each point, which evaluates a polynomial with this many coefficients there.
Matrix powers(std::size_t count) {
  Matrix rows(kInfinity + 1, std::vector<double>(count));
  for (std::size_t i = 0; i < kInfinity; ++i) {
    for (std::size_t k = 0; k < count; ++k)
      rows[i][k] = k == 0 ? 1 : rows[i][k - 1] * kPoints.at(i);
  }
  rows[kInfinity].back() = 1;
  return rows;
}

template <class T>
std::vector<std::vector<T>> transposed(const std::vector<std::vector<T>>& rows) {
  std::vector<std::vector<T>> columns(rows[0].size());
  for (const std::vector<T>& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) columns[i].push_back(row[i]);
  }
  return columns;
}

Matrix weight_transform() {
  Matrix rows = powers(3);
  for (std::size_t i = 0; i < kInfinity; ++i) {
    for (const double other : kPoints) {
      for (double& entry : rows[i]) entry /= other == kPoints.at(i) ? 1 : kPoints.at(i) - other;
    }
  }
  return rows;
}

/// Each row has the coefficients of the polynomial whose roots are the other points.
Matrix patch_transform() {
  Matrix rows(kInfinity + 1, std::vector<double>(Winograd::kPatch));
  for (std::size_t i = 0; i <= kInfinity; ++i) {
    std::vector<double>& row = rows[i];
    row[0] = 1;
    for (std::size_t root = 0; root < kInfinity; ++root) {
      if (root == i) continue;
      for (std::size_t k = row.size(); k-- > 0;)
        row[k] = (k > 0 ? row[k - 1] : 0) - (kPoints.at(root) * row[k]);
    }
  }
  return rows;
}

Matrix result_transform() { return transposed(powers(Winograd::kTile)); }

Code dot(Writer& w, const std::vector<double>& factors, const Lanes& values) {
  Code sum;
  for (std::size_t i = 0; i < factors.size(); ++i) {
    if (factors[i] == 0) continue;
    const Code factor = literal(factors[i], DType::f32);
    sum = sum.empty() ? format("{} * {}", factor, values[i])
                      : multiply_add(DType::f32, factor, values[i], sum);
  }
  return w.let("f32", sum);
}

/// The matrix times the tile times the matrix's transpose.
Tile transformed(Writer& w, const Matrix& matrix, const Tile& tile) {
  const auto each_row = [&](const Tile& rows) {
    return transposed(map_each(rows, [&](const Lanes& row) {
      return map_each(matrix, [&](const auto& factors) { return dot(w, factors, row); });
    }));
  };
  return each_row(each_row(tile));
}

Tile make_tile(int64_t side, const std::function<Code(const Code& row, const Code& column)>& make) {
  Tile tile(side);
  for (int64_t i = 0; i < side * side; ++i)
    tile[i / side].push_back(make(std::to_string(i / side), std::to_string(i % side)));
  return tile;
}

/// The axes of a transformed tensor that follow the two within a tile.
Axes tile_axes(const View& view) {
  return axes_for({view.shape().begin() + 2, view.shape().end()}, "i");
}

Place place_in_tile(const View& view, const Code& row, const Code& column) {
  Place place{{row, column}};
  append(place.at, names_of(tile_axes(view)));
  return place;
}

void store_tile(Writer& w, const View& view, const Tile& tile) {
  for (std::size_t i = 0; i < tile.size(); ++i) {
    for (std::size_t j = 0; j < tile.size(); ++j)
      w.store(view, place_in_tile(view, std::to_string(i), std::to_string(j)), {tile[i][j]});
  }
}

/// Writes `pixel(image, channel, row, column)`, whose rows and columns count the padding too.
void add_pixel_function(Writer& w, const Kernel& kernel) {
  const View& x = kernel.inputs[0];
  const auto [top, left] = std::get<Winograd>(kernel.op).padding;
  w.text("FN f32 pixel(I image, I channel, I row, I column) {");
  w.line("row -= {};\ncolumn -= {};", number(top), number(left));
  w.line("return {} && {} ? {} : 0.0f;\n}}", is_within("row", x.shape()[2]),
         is_within("column", x.shape()[3]),
         w.load(x, offset_of(x.layout, {"image", "channel", "row", "column"})));
}

void transform_weights(Writer& w, const Kernel& kernel) {
  w.for_each(tile_axes(kernel.outputs[0]), [&] {
    const Tile taps = make_tile(3, [&](const Code& row, const Code& column) {
      return w.load(kernel.inputs[0], Place{{"i0", "i1", row, column}})[0];
    });
    store_tile(w, kernel.outputs[0], transformed(w, weight_transform(), taps));
  });
}

void transform_patches(Writer& w, const Kernel& kernel) {
  add_pixel_function(w, kernel);
  w.for_each(tile_axes(kernel.outputs[0]), [&] {
    const Tile patch = make_tile(Winograd::kPatch, [&](const Code& row, const Code& column) {
      return w.let("f32", format("pixel(i0, i3, i1 * 4 + {}, i2 * 4 + {})", row, column));
    });
    store_tile(w, kernel.outputs[0], transformed(w, patch_transform(), patch));
  });
}

/// Writes `direct(image, filter, row, column)`, which computes one result the plain way.
void add_direct_function(Writer& w, const Kernel& kernel) {
  const View& weights = kernel.inputs[1];
  const Axes depth{{"down", 3}, {"across", 3}, {"channel", weights.shape()[1]}};
  add_pixel_function(w, kernel);
  w.text("FN f32 direct(I image, I f, I row, I column) {\nf32 sum = 0.0f;");
  w.line("ROLLED for (I term = 0; term < {}; ++term) {{", number(count_of(depth)));
  w.decompose("term", depth);
  w.line("sum = fma_f32(pixel(image, channel, row + down, column + across), {}, sum);",
         w.load(weights, offset_of(weights.layout, {"f", "channel", "down", "across"})));
  w.text("}\nreturn sum;\n}");
}

void transform_results(Writer& w, const Kernel& kernel) {
  const View &products = kernel.inputs.back(), &y = kernel.outputs[0];
  const Place place{{"i0", "i3", "i1 * 4 + n / 4", "i2 * 4 + n % 4"}};
  const Code for_each_result =
      format("UNROLL for (i32 n = 0; n < 16; ++n) if ({} < {} && {} < {}) {{", place.at[2],
             number(y.shape()[2]), place.at[3], number(y.shape()[3]));
  add_direct_function(w, kernel);
  w.for_each(tile_axes(products), [&] {
    const Tile tile = make_tile(Winograd::kPatch, [&](const Code& row, const Code& column) {
      return w.load(products, place_in_tile(products, row, column))[0];
    });
    w.text("f32 sums[16];");
    int next = 0;
    for (const Lanes& row : transformed(w, result_transform(), tile)) {
      for (const Code& sum : row) w.line("sums[{}] = {};", next++, sum);
    }
    w.line("{}\nif (isnan(sums[n]) || isinf(sums[n])) sums[n] = direct({});\n}}", for_each_result,
           fmt::join(place.at, ", "));
    // No load waits for a store if all the loads come first.
    w.line("{} results[16];\n{}", type_of(y.dtype), for_each_result);
    w.line("results[n] = {};\n}}", w.evaluate(kernel, place, {"sums[n]"})[0][0]);
    w.text(for_each_result);
    w.store(y, place, {"results[n]"});
    w.text("}");
  });
}

}  // namespace

void generate_winograd(Routine& routine, const Kernel& kernel) {
  constexpr int kThreads = 128;
  Writer w(routine, kThreads);
  constexpr std::array kStages{transform_weights, transform_patches, transform_results};
  kStages.at(std::get<Winograd>(kernel.op).stage)(w, kernel);
}

}  // namespace weft::gpu
