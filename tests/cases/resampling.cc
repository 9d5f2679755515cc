// Pooling and interpolation. In each, the image's rank chooses the 1-D, 2-D or 3-D form.

#include <array>

#include "cases/topics.h"

namespace weft::test {
namespace {

constexpr std::array kMaxPools{max_pool1d, max_pool2d, max_pool3d};
constexpr std::array kAvgPools{avg_pool1d, avg_pool2d, avg_pool3d};
constexpr std::array kAdaptiveMaxPools{adaptive_max_pool1d, adaptive_max_pool2d,
                                       adaptive_max_pool3d};
constexpr std::array kAdaptiveAvgPools{adaptive_avg_pool1d, adaptive_avg_pool2d,
                                       adaptive_avg_pool3d};

/// Images with one number of spatial axes: one to test on, and two to time.
struct Images {
  Sizes odd, small, large;
};

const std::array<Images, 3> kImages{{
    {{2, 5, 37}, {1, 16, 64}, {16, 64, 1024}},
    {{2, 5, 7, 9}, {1, 4, 16, 16}, {8, 32, 64, 64}},
    {{2, 3, 5, 7, 9}, {1, 2, 8, 8, 8}, {2, 32, 16, 32, 32}},
}};

std::size_t spatial_axes(const Input& image) { return image.sizes.size() - 2; }

/// The row is named by its PyTorch expression: "F.op(x0, arguments)" gives "op arguments".
Row& add_pool(CaseTable& table, const std::string& kind, const Input& image,
              const std::string& arguments, const Function& function) {
  const std::string op = fmt::format("{}{}d", kind, spatial_axes(image));
  const std::string among = image.specials.empty() ? "" : fmt::format(" among {}", image.specials);
  return table.add(fmt::format("{} ({}){}", op, arguments, among),
                   fmt::format("F.{}(x0, {})", op, arguments), {image}, function);
}

Row& add_max_pool(CaseTable& table, const Input& image, const PerAxis& window,
                  const MaxPoolOptions& options = {}) {
  const std::string arguments =
      fmt::format("{}, {}, {}, {}, {}", python(window), python(options.stride.value_or(window)),
                  python(options.padding), python(options.dilation), python(options.ceil_mode));
  return add_pool(table, "max_pool", image, arguments,
                  [=, pool = kMaxPools.at(spatial_axes(image) - 1)](In x) {
                    return pool(x[0], window, options);
                  });
}

Row& add_avg_pool(CaseTable& table, const Input& image, const PerAxis& window,
                  const AvgPoolOptions& options = {}) {
  const std::string arguments = fmt::format(
      "{}, {}, {}, {}, {}", python(window), python(options.stride.value_or(window)),
      python(options.padding), python(options.ceil_mode), python(options.count_include_pad));
  return add_pool(table, "avg_pool", image, arguments,
                  [=, pool = kAvgPools.at(spatial_axes(image) - 1)](In x) {
                    return pool(x[0], window, options);
                  });
}

/// Gives the rows for the maximum and the mean.
std::array<Row*, 2> add_adaptive(CaseTable& table, const Input& image, const PerAxis& size) {
  const auto add = [&](const char* kind, const auto& pools) {
    return &add_pool(
        table, kind, image, python(size),
        [=, pool = pools.at(spatial_axes(image) - 1)](In x) { return pool(x[0], size); });
  };
  return {add("adaptive_max_pool", kAdaptiveMaxPools), add("adaptive_avg_pool", kAdaptiveAvgPools)};
}

void add_pools(CaseTable& table, const Images& images) {
  const Input image = of(images.odd);
  const auto [adaptive_max, adaptive_avg] = add_adaptive(table, image, 4);
  for (Row* row : {&add_max_pool(table, image, 2), &add_avg_pool(table, image, 2), adaptive_max,
                   adaptive_avg}) {
    row->in(kFloats).views().empty().timed({images.small}, {images.large});
  }
  for (const bool ceil_mode : {false, true}) {
    add_max_pool(table, image, 2, {.stride = 3, .dilation = 2, .ceil_mode = ceil_mode});
    add_max_pool(table, image, 4, {.stride = 3, .padding = 1, .ceil_mode = ceil_mode});
    // Rounding up would start the last window in the padding.
    add_max_pool(table, image, 2, {.padding = 1, .ceil_mode = ceil_mode});
    for (const bool counts_padding : {false, true}) {
      add_avg_pool(table, image, 4, {3, 1, ceil_mode, counts_padding});
      add_avg_pool(table, image, 2, {{}, 1, ceil_mode, counts_padding});
    }
  }
  for (const std::int64_t size : {1, 3, 11}) add_adaptive(table, image, size);
  add_adaptive(table, with(images.odd, {kNan}), 4);
}

void sweep_pools_2d(CaseTable& table) {
  const std::vector<std::pair<PerAxis, MaxPoolOptions>> windows{
      {1, {}},
      {2, {}},
      {3, {}},
      {2, {.padding = 1}},
      {2, {.stride = 1}},
      {2, {.stride = 3}},
      {3, {.stride = 2, .padding = 1}},
      {{2, 5}, {.stride = PerAxis(1, 2), .padding = {0, 2}}},
  };
  const std::vector<Input> images{of({2, 1, 7, 37}), of({1, 6, 8, 8}), of({2, 17, 6, 7}),
                                  with({2, 19, 6, 7}, {kNan})};
  for (const auto& [window, options] : windows) {
    for (const Input& image : images) {
      add_max_pool(table, image, window, options);
      add_avg_pool(table, image, window, {options.stride, options.padding});
    }
    add_max_pool(table, with({2, 19, 6, 7}, std::vector(6, 1.0)), window, options);
    add_max_pool(table, with({2, 19, 6, 7}, std::vector(10, -kInf)), window, options);
  }
  add_max_pool(table, of({37, 6, 24, 24}), 2);
  add_max_pool(table, of({2, 3, 9, 8}), 3, {.stride = 2, .padding = 1})
      .timed({kImages[1].small}, {{2, 64, 112, 112}});
  add_adaptive(table, of({2, 17, 7, 7}), 1)[1]->timed({{1, 16, 7, 7}}, {{8, 2048, 7, 7}});
  add_adaptive(table, of({2, 17, 6, 8}), {3, 2});
}

Row& add_resize(CaseTable& table, const Input& image, const PerAxis& size,
                const InterpolateOptions& options) {
  constexpr std::array kLinear{"linear", "bilinear", "trilinear"};
  const std::array modes{"nearest", "nearest-exact", kLinear.at(spatial_axes(image) - 1),
                         "bicubic"};
  const char* mode = modes.at(static_cast<std::size_t>(options.mode));
  const char* corners = options.align_corners ? ", align_corners=True" : "";
  return table.add(fmt::format("interpolate {} to {}{}", mode, python(size), corners),
                   fmt::format("F.interpolate(x0, {}, mode='{}'{})", python(size), mode, corners),
                   {image}, [=](In x) { return interpolate(x[0], size, options); });
}

void add_interpolation(CaseTable& table) {
  using enum Interpolation;
  const Input image = of(kImages[1].odd);
  for (const Interpolation mode : {nearest, nearest_exact, linear, cubic}) {
    add_resize(table, image, {12, 5}, {mode}).in(kFloats).views().empty().also({{1, 2, 1, 1}});
    add_resize(table, of({1, 2, 16, 16}), 32, {mode}).timed({{1, 1, 16, 16}}, {{8, 128, 16, 16}});
  }
  for (const Interpolation mode : {nearest, nearest_exact, linear}) {
    add_resize(table, of({2, 5, 7}), 19, {mode}).also({{2, 3, 23}});
    add_resize(table, of(kImages[2].odd), {3, 12, 5}, {mode});
  }
  for (const Interpolation mode : {linear, cubic}) {
    add_resize(table, image, {12, 5}, {mode, true}).in(kWide);
    add_resize(table, image, {1, 9}, {mode, true});
  }
}

}  // namespace

void add_resampling(CaseTable& table) {
  for (const Images& images : kImages) add_pools(table, images);
  sweep_pools_2d(table);
  add_interpolation(table);
}

}  // namespace weft::test
