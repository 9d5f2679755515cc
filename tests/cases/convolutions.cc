// Convolutions and their transposes, and windows as columns.

#include <array>

#include "cases/topics.h"

namespace weft::test {
namespace {

constexpr std::array kConvs{conv1d, conv2d, conv3d};
constexpr std::array kTransposedConvs{conv_transpose1d, conv_transpose2d, conv_transpose3d};

/// What follows a convolution, for its kernel to absorb.
enum class Tail : std::uint8_t { none, bias, bias_and_relu };

/// The image's rank chooses among conv1d, conv2d and conv3d.
Row& add_conv(CaseTable& table, const std::string& detail, const Sizes& image, const Sizes& weight,
              const ConvOptions& options, Tail tail = Tail::bias) {
  const std::size_t dimensions = image.size() - 2;
  std::vector<Input> inputs{of(image), of(weight)};
  if (tail != Tail::none) inputs.push_back(of({weight[0]}));
  const std::string torch = fmt::format(
      "F.conv{}d(x0, x1, {}, {}, {}, {}, {}){}", dimensions, tail == Tail::none ? "None" : "x2",
      python(options.stride), python(options.padding), python(options.dilation), options.groups,
      tail == Tail::bias_and_relu ? ".relu()" : "");
  const std::string name =
      fmt::format("conv{}d {}", dimensions, detail.empty() ? "as " + torch : detail);
  Row& row = table.add(name, torch, inputs, [=](In x) {
    const Tensor y =
        kConvs.at(dimensions - 1)(x[0], x[1], tail == Tail::none ? Tensor() : x[2], options);
    return tail == Tail::bias_and_relu ? relu(y) : y;
  });
  return tail == Tail::bias_and_relu ? row.kinked() : row;
}

Row& add_transposed(CaseTable& table, const std::string& detail, const Sizes& image,
                    const Sizes& weight, const ConvTransposeOptions& options) {
  const std::size_t dimensions = image.size() - 2;
  const std::string torch =
      fmt::format("F.conv_transpose{}d(x0, x1, x2, {}, {}, {}, {}, {})", dimensions,
                  python(options.stride), python(options.padding), python(options.output_padding),
                  options.groups, python(options.dilation));
  return table.add(
      fmt::format("conv_transpose{}d {}", dimensions, detail.empty() ? "as " + torch : detail),
      torch, {of(image), of(weight), of({weight[1] * options.groups})},
      [=](In x) { return kTransposedConvs.at(dimensions - 1)(x[0], x[1], x[2], options); });
}

Tail tail_in_rotation(unsigned turn) { return static_cast<Tail>(turn % 3); }

void sweep_channels(CaseTable& table) {
  unsigned turn = 0;
  for (const std::int64_t channels : {1, 3, 6, 17, 70}) {
    for (const std::int64_t filters : {1, 3, 6, 17, 70}) {
      add_conv(table, "", {1, channels, 4, 7}, {filters, channels, 2, 3}, {.padding = turn % 2},
               tail_in_rotation(turn));
      ++turn;
    }
  }
  for (const std::int64_t batch : {0, 1, 37}) {
    add_conv(table, "", {batch, 1, 14, 21}, {6, 1, 5, 5}, {}, tail_in_rotation(turn++));
    add_conv(table, "", {batch, 6, 6, 5}, {16, 6, 3, 3}, {.padding = 1}, tail_in_rotation(turn++));
  }
}

/// Every filter with every window. No relu follows, so both backward passes are compared in bf16.
void sweep_windows(CaseTable& table) {
  const std::vector<Sizes> filters{{1, 1}, {2, 2}, {3, 3}, {4, 4}, {5, 5}, {6, 6},
                                   {7, 7}, {1, 3}, {3, 5}, {1, 7}, {4, 1}};
  const std::vector<ConvOptions> windows{
      {},
      {.padding = 1},
      {.padding = {0, 2}},
      {.padding = {6, 5}},
      {.stride = 2},
      {.stride = {2, 4}, .padding = 1},
      {.stride = {3, 1}, .padding = {4, 0}},
      {.dilation = 2},
      {.padding = {1, 3}, .dilation = {1, 2}},
      {.stride = 2, .padding = 2, .dilation = 2},
      {.stride = {2, 3}, .padding = {2, 1}, .dilation = {2, 1}},
  };
  unsigned turn = 0;
  for (const ConvOptions& options : windows) {
    for (const Sizes& filter : filters) {
      // The image grows with the filter's reach, so that every case has a few dozen windows.
      const std::int64_t height = ((filter[0] - 1) * options.dilation.values.front()) + 4;
      const std::int64_t width = ((filter[1] - 1) * options.dilation.values.back()) + 7;
      const std::int64_t channels = turn % 5 == 0 ? 1 : 3;
      add_conv(table, "", {2, channels, height, width},
               {turn % 7 == 0 ? 17 : 4, channels, filter[0], filter[1]}, options,
               turn % 2 == 0 ? Tail::none : Tail::bias)
          .in({f32, bf16});
      ++turn;
    }
  }
}

// clang-format off

void add_layers(CaseTable& table) {
  add_conv(table, "3x3", {2, 3, 6, 7}, {5, 3, 3, 3}, {.padding = 1}).in(kFloats).views().empty()
      .timed({{1, 8, 12, 12}, {8, 8, 3, 3}, {8}}, {{2, 64, 56, 56}, {64, 64, 3, 3}, {64}});
  add_conv(table, "1x1", {2, 19, 3, 7}, {17, 19, 1, 1}, {}).timed({{1, 16, 8, 8}, {16, 16, 1, 1}, {16}}, {{4, 256, 28, 28}, {128, 256, 1, 1}, {128}});
  add_conv(table, "stem", {1, 3, 12, 13}, {5, 3, 7, 7}, {.stride = 2, .padding = 3}).timed({{1, 3, 18, 18}, {8, 3, 7, 7}, {8}}, {{1, 3, 224, 224}, {64, 3, 7, 7}, {64}});
  add_conv(table, "depthwise", {2, 32, 5, 4}, {32, 1, 3, 3}, {.padding = 1, .groups = 32}).in({f32, bf16})
      .timed({{1, 32, 6, 6}, {32, 1, 3, 3}, {32}}, {{2, 32, 112, 112}, {32, 1, 3, 3}, {32}});
  add_conv(table, "grouped", {2, 8, 5, 6}, {12, 2, 3, 3}, {.padding = 1, .groups = 4}).in(kFloats).views().empty()
      .timed({{1, 16, 8, 8}, {16, 4, 3, 3}, {16}}, {{4, 128, 28, 28}, {128, 32, 3, 3}, {128}});
  add_conv(table, "", {2, 19, 9, 8}, {19, 1, 5, 3}, {.stride = 2, .padding = {2, 0}, .groups = 19}, Tail::bias_and_relu);
  add_conv(table, "", {1, 3, 7, 37}, {6, 1, 3, 3}, {.dilation = {2, 1}, .groups = 3}, Tail::none).in({f32, bf16});
  add_conv(table, "", {1, 34, 4, 5}, {38, 17, 1, 2}, {.stride = {1, 2}, .groups = 2});
  add_conv(table, "", {3, 4, 5, 5}, {7, 4, 5, 5}, {}, Tail::none);

  add_conv(table, "plain", {2, 3, 37}, {5, 3, 3}, {.padding = 1}).in(kFloats).views().empty().timed({{1, 16, 64}, {16, 16, 3}, {16}}, {{8, 128, 512}, {128, 128, 3}, {128}});
  add_conv(table, "", {2, 6, 37}, {4, 3, 5}, {.stride = 3, .padding = 7, .dilation = 2, .groups = 2}).in({f32, bf16});
  add_conv(table, "", {1, 17, 19}, {17, 1, 4}, {.groups = 17}, Tail::bias_and_relu);
  add_conv(table, "plain", {2, 2, 3, 4, 5}, {3, 2, 3, 3, 3}, {.padding = 1}).in(kFloats).also({{0, 2, 3, 4, 5}, {3, 2, 3, 3, 3}, {3}})
      .timed({{1, 4, 6, 6, 6}, {4, 4, 3, 3, 3}, {4}}, {{1, 32, 8, 28, 28}, {32, 32, 3, 3, 3}, {32}});
  add_conv(table, "", {2, 4, 5, 6, 7}, {6, 2, 2, 1, 3}, {.stride = {1, 2, 3}, .padding = {2, 0, 1}, .dilation = {2, 1, 2}, .groups = 2}).in({f32, bf16}).views();
}

void add_special_convs(CaseTable& table) {
  table.add("conv2d no channels", "x2[:, None, None].expand(2, 3, 2, 2)", {of({2, 0, 4, 4}), of({3, 0, 3, 3}), of({3})}, [](In x) { return conv2d(x[0], x[1], x[2]); });
  table.add("conv2d of NaN", "F.conv2d(x0, x1)", {with({1, 1, 9, 20}, {kNan}), of({3, 1, 2, 2})}, [](In x) { return conv2d(x[0], x[1]); });
  table.add("conv2d residual", "torch.relu(F.conv2d(x0, x1, padding=1) + x0)", {of({2, 8, 5, 5}), of({8, 8, 3, 3})}, [](In x) { return relu(conv2d(x[0], x[1], {}, {.padding = 1}) + x[0]); }).kinked();
  table.add("conv2d relu pool", "F.max_pool2d(torch.relu(F.conv2d(x0, x1, x2)), 2).flatten(1)", {of({37, 1, 13, 12}), of({6, 1, 5, 5}), of({6})}, [](In x) { return flatten(max_pool2d(relu(conv2d(x[0], x[1], x[2])), 2), 1); }).kinked();
}

/// With steady weights, these have vectors along their rows.
void add_planar(CaseTable& table) {
  for (const std::int64_t filters : {1, 2, 5, 7, 13}) {
    add_conv(table, "", {2, 2, 5, 16 + (2 * filters)}, {filters, 2, 2, 3}, {.stride = {2, 1}, .padding = {1, 0}}, tail_in_rotation(filters)).no_gradient();
  }
  add_conv(table, "", {1, 3, 90, 77}, {3, 3, 3, 3}, {.padding = 2, .dilation = {1, 2}}).no_gradient();
  table.add("conv2d of few filters twice", "F.conv2d(F.conv2d(x0, x1).clamp(0, 1), x1, padding=1) + x0[:, :, 2:, 2:]", {of({2, 3, 6, 21}), of({3, 3, 3, 3})}, [](In x) { return conv2d(clamp(conv2d(x[0], x[1]), 0, 1), x[1], {}, {.padding = 1}) + slice(slice(x[0], 2, 2, 6), 3, 2, 21); }).no_gradient();
  table.add("conv2d of few filters and pool", "F.max_pool2d(F.conv2d(x0, x1), 2)", {with({19, 1, 12, 26}, {kNan}), of({6, 1, 5, 5})}, [](In x) { return max_pool2d(conv2d(x[0], x[1]), 2); }).no_gradient();
}

/// With steady weights, these take Winograd's three tiles through their edges and tails.
void add_winograd(CaseTable& table) {
  for (const Sizes& image : {Sizes{1, 33, 8, 8}, {3, 24, 7, 11}, {1, 40, 4, 5}, {1, 32, 9, 8}, {2, 17, 21, 15}}) {
    for (const std::int64_t filters : {24, 83}) {
      add_conv(table, "", image, {filters, image[1], 3, 3}, {.padding = 1}, Tail::bias_and_relu).no_gradient();
    }
  }
  add_conv(table, "", {1, 32, 10, 14}, {32, 32, 3, 3}, {}).no_gradient();
  add_conv(table, "", {1, 32, 6, 9}, {32, 32, 3, 3}, {.padding = {3, 0}}).no_gradient();
  // These have tiles enough for both gradients to take the method.
  add_conv(table, "", {7, 17, 7, 6}, {19, 17, 3, 3}, {.padding = 1}, Tail::none);
  add_conv(table, "", {3, 16, 26, 23}, {35, 16, 3, 3}, {.padding = {0, 2}}, Tail::none);
  add_conv(table, "", {1, 70, 20, 19}, {16, 70, 3, 3}, {.padding = {1, 3}}, Tail::none);
  table.add("conv2d wide residual", "torch.relu(F.conv2d(x0, x1, x2, padding=1) + x0)", {of({2, 36, 7, 7}), of({36, 36, 3, 3}), of({36})}, [](In x) { return relu(conv2d(x[0], x[1], x[2], {.padding = 1}) + x[0]); }).no_gradient();
  table.add("conv2d wide of NaN", "F.conv2d(x0, x1, padding=1)", {with({1, 32, 8, 11}, {kNan}), of({35, 32, 3, 3})}, [](In x) { return conv2d(x[0], x[1], {}, {.padding = 1}); }).no_gradient();
}

void add_sliding_windows(CaseTable& table) {
  unsigned turn = 0;
  for (const std::int64_t size : {3, 5}) {
    for (const std::int64_t stride : {1, 2}) {
      for (const std::int64_t padding : {0, 2, 6}) {
        add_conv(table, "", {2, 19, 6, 21}, {19, 1, size, size}, {.stride = stride, .padding = padding, .groups = 19}, tail_in_rotation(turn++)).no_gradient();
      }
    }
  }
}

/// Each activation that a product's kernel can absorb, after each kind of kernel.
void add_activated(CaseTable& table) {
  const std::pair<const char*, Tensor (*)(const Tensor&)> activations[] = {
      {"F.relu6({})", [](const Tensor& y) { return clamp(y, 0, 6); }}, {"F.gelu({})", [](const Tensor& y) { return gelu(y); }}, {"F.silu({})", silu},
      {"F.hardswish({})", hardswish}, {"F.leaky_relu({}, 0.2)", [](const Tensor& y) { return leaky_relu(y, 0.2); }}};
  for (const auto& [torch, activate] : activations) {
    for (const Sizes& weight : {Sizes{35, 24, 3, 3}, {35, 24, 1, 1}, {24, 1, 3, 3}}) {
      const std::string formula = fmt::format(fmt::runtime(torch), fmt::format("F.conv2d(x0, x1, x2, padding=1, groups={})", 24 / weight[1]));
      table.add(fmt::format("conv2d as {} by {}", formula, weight[2]), formula, {of({1, 24, 7, 10}), of(weight), of({weight[0]})},
                [function = activate, groups = 24 / weight[1]](In x) { return function(conv2d(x[0], x[1], x[2], {.padding = 1, .groups = groups})); }).no_gradient();
    }
  }
}

void add_transposed_layers(CaseTable& table) {
  const ConvTransposeOptions doubling{.stride = 2, .padding = 1};
  add_transposed(table, "doubling", {2, 3, 19}, {3, 5, 4}, doubling).in(kFloats).views().empty().timed({{1, 16, 32}, {16, 16, 4}, {16}}, {{8, 128, 512}, {128, 64, 4}, {64}});
  add_transposed(table, "doubling", {2, 3, 4, 5}, {3, 5, 4, 4}, doubling).in(kFloats).views().empty().timed({{1, 8, 6, 6}, {8, 8, 4, 4}, {8}}, {{8, 128, 16, 16}, {128, 64, 4, 4}, {64}});
  add_transposed(table, "doubling", {1, 2, 2, 3, 2}, {2, 3, 4, 4, 4}, doubling).in(kFloats).empty().timed({{1, 4, 3, 3, 3}, {4, 4, 4, 4, 4}, {4}}, {{1, 64, 8, 12, 12}, {64, 32, 4, 4, 4}, {32}});
  add_transposed(table, "", {2, 4, 9}, {4, 3, 3}, {.stride = 3, .padding = 2, .output_padding = 2, .dilation = 2, .groups = 2});
  add_transposed(table, "", {2, 4, 3, 2, 3}, {4, 1, 2, 1, 3}, {.stride = {1, 2, 3}, .padding = {1, 0, 1}, .output_padding = {0, 1, 2}, .dilation = {2, 1, 1}, .groups = 2}).views();
  add_transposed(table, "", {1, 17, 4, 5}, {17, 1, 3, 3}, {.stride = 2, .groups = 17});
  add_transposed(table, "", {1, 17, 3, 4}, {17, 19, 2, 2}, {.stride = 2});
  const std::vector<ConvTransposeOptions> windows{{}, {.padding = {1, 0}}, {.stride = {2, 3}, .output_padding = {1, 2}}, {.stride = {3, 1}, .padding = 1, .dilation = {1, 2}}, {.output_padding = 1, .dilation = 2}};
  for (const ConvTransposeOptions& options : windows) {
    for (const Sizes& weight : {Sizes{3, 4, 1, 1}, Sizes{3, 4, 3, 3}, Sizes{3, 4, 2, 5}}) add_transposed(table, "", {2, 3, 4, 5}, weight, options).in({f32, bf16});
  }
}

void add_columns(CaseTable& table) {
  const UnfoldOptions uneven{.stride = {2, 1}, .padding = {0, 2}, .dilation = {1, 2}};
  table.add("unfold", "F.unfold(x0, 3, padding=1)", {of({2, 3, 5, 7})}, [](In x) { return unfold(x[0], 3, {.padding = 1}); }).in(kFloats).views().empty().timed({{1, 2, 8, 8}}, {{4, 32, 32, 32}});
  table.add("unfold unevenly", "F.unfold(x0, (2, 3), (1, 2), (0, 2), (2, 1))", {of({2, 3, 7, 9})}, [=](In x) { return unfold(x[0], {2, 3}, uneven); });
  table.add("fold", "F.fold(x0, 8, 3, padding=1)", {of({2, 9, 64})}, [](In x) { return fold(x[0], 8, 3, {.padding = 1}); }).in(kFloats).views().empty().timed({{1, 18, 64}}, {{32, 576, 64}});
  table.add("fold unevenly", "F.fold(x0, (7, 9), (2, 3), (1, 2), (0, 2), (2, 1))", {of({2, 18, 27})}, [=](In x) { return fold(x[0], {7, 9}, {2, 3}, uneven); });
}

// clang-format on

}  // namespace

void add_convolutions(CaseTable& table) {
  add_layers(table);
  add_special_convs(table);
  add_planar(table);
  add_winograd(table);
  add_sliding_windows(table);
  add_activated(table);
  sweep_channels(table);
  sweep_windows(table);
  add_transposed_layers(table);
  add_columns(table);
}

}  // namespace weft::test
