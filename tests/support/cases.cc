#include "support/cases.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <weft/ops.h>

#include <array>
#include <utility>

#include "support/case_table.h"

namespace weft::test {
namespace {

using enum DType;
using In = const Tensors&;
using DTypes = std::vector<DType>;

const DTypes kWide{f32, f64};
const DTypes kFloats{f32, f64, f16, bf16};
const DTypes kNumbers{f32, f64, f16, bf16, u8, u16, u32, u64, i8, i16, i32, i64};
const DTypes kAll{f32, f64, f16, bf16, u8, u16, u32, u64, i8, i16, i32, i64, boolean};

const Input kAny{{}, -2, 2};
const Input kPositive{{}, 0.25, 4};
const Input kMask{{}, 0, 1, boolean};

Input of(Sizes sizes) { return {std::move(sizes)}; }
Input with(Sizes sizes, std::vector<double> specials) {
  return {.sizes = std::move(sizes), .specials = std::move(specials)};
}
Input indices(Sizes sizes, double low, double high, DType dtype = i64) {
  return {std::move(sizes), low, high, dtype};
}

// A case is one line, however long.
// clang-format off

void add_elementwise(CaseTable& table) {
  table.add_elementwise("neg", {kAny}, [](In x) { return -x[0]; }, kNumbers);
  table.add_elementwise("abs", {kAny}, [](In x) { return abs(x[0]); }, kNumbers);
  table.add_elementwise("square", {kAny}, [](In x) { return square(x[0]); }, kNumbers);
  table.add_elementwise("sqrt", {kPositive}, [](In x) { return sqrt(x[0]); }, kFloats);
  table.add_elementwise("exp", {kAny}, [](In x) { return exp(x[0]); }, kFloats);
  table.add_elementwise("log", {kPositive}, [](In x) { return log(x[0]); }, kFloats);
  table.add_elementwise("relu", {kAny}, [](In x) { return relu(x[0]); }, kNumbers);
  table.add_elementwise("add", {kAny, kAny}, [](In x) { return x[0] + x[1]; }, kNumbers);
  table.add_elementwise("subtract", {kAny, kAny}, [](In x) { return x[0] - x[1]; }, kNumbers);
  table.add_elementwise("multiply", {kAny, kAny}, [](In x) { return x[0] * x[1]; }, kNumbers);
  table.add_elementwise("divide", {kAny, kPositive}, [](In x) { return x[0] / x[1]; }, kNumbers);
  table.add_elementwise("maximum", {kAny, kAny}, [](In x) { return maximum(x[0], x[1]); }, kNumbers);
  table.add_elementwise("minimum", {kAny, kAny}, [](In x) { return minimum(x[0], x[1]); }, kNumbers);
  table.add_elementwise("compare ==", {kAny, kAny}, [](In x) { return x[0] == x[1]; }, kAll);
  table.add_elementwise("compare !=", {kAny, kAny}, [](In x) { return x[0] != x[1]; }, kAll);
  table.add_elementwise("compare <", {kAny, kAny}, [](In x) { return x[0] < x[1]; }, kAll);
  table.add_elementwise("compare <=", {kAny, kAny}, [](In x) { return x[0] <= x[1]; }, kAll);
  table.add_elementwise("compare >", {kAny, kAny}, [](In x) { return x[0] > x[1]; }, kAll);
  table.add_elementwise("compare >=", {kAny, kAny}, [](In x) { return x[0] >= x[1]; }, kAll);
  table.add_elementwise("where", {kMask, kAny, kAny}, [](In x) { return where(x[0], x[1], x[2]); }, kAll);
  table.add_elementwise("chain with numbers", {kAny}, [](In x) { return (3 - x[0]) * 2 + 1; }, kNumbers);
  table.add_elementwise("chain sigmoid", {kAny}, [](In x) { return 1 / (1 + exp(-x[0])); }, kWide);
  table.add_elementwise("chain of branches", {kAny, kAny, kPositive}, [](In x) { return (x[0] + x[1]) * (x[0] - x[2]) + where(x[0] > x[1], x[1] / x[2], 3 * x[0]); }, kWide);
  table.add_elementwise("chain wrapping midway", {kAny, kAny}, [](In x) { return maximum(x[0] * x[1], x[0] + x[1]); }, kNumbers);
  table.add_elementwise("chain of mixed dtypes", {kAny, indices({}, 0, 255, u8), kMask}, [](In x) { return x[0] * (x[1] / 256) + x[2]; }, kWide);
}

void add_broadcasts_and_casts(CaseTable& table) {
  table.add({"broadcast three ways", {of({2, 1, 1}), of({1, 3, 1}), of({1, 1, 4})}, [](In x) { return x[0] + x[1] * x[2]; }, kNumbers});
  table.add({"broadcast scalar", {of({}), of({5, 67})}, [](In x) { return x[0] * x[1]; }, kNumbers});
  table.add({"broadcast channels", {of({3, 6, 5, 7}), of({6, 1, 1})}, [](In x) { return x[0] * x[1]; }});
  table.add({"broadcast outer", {of({301, 1}), of({259})}, [](In x) { return x[0] - x[1]; }});
  table.add({"broadcast short rows", {of({9001, 3}), of({3})}, [](In x) { return x[0] - x[1]; }});
  table.add({"broadcast to nothing", {of({0, 4}), of({1, 4})}, [](In x) { return x[0] * x[1]; }});
  table.add({"broadcast rank 8", {of({2, 1, 2, 1, 3, 1, 2, 1}), of({2, 1, 3, 1, 2, 1, 3})}, [](In x) { return x[0] * x[1]; }});
  for (const DType to : kAll) {
    table.add({"cast to " + to_string(to), {{{301}, -300, 300, {}, {kNan, kInf, -kInf, 0, 5e9, -1e19}}}, [to](In x) { return cast(x[0], to); }, kAll});
  }
}

void add_views(CaseTable& table) {
  table.add_with_views({"view reshape", {of({4, 6, 5})}, [](In x) { return reshape(x[0], {3, -1, 10}); }, kAll});
  table.add_with_views({"view flatten", {of({2, 3, 4, 5})}, [](In x) { return flatten(x[0], 1, 2); }});
  table.add_with_views({"view squeeze", {of({3, 1, 5})}, [](In x) { return unsqueeze(squeeze(x[0]), -1); }});
  table.add_with_views({"view permute", {of({3, 18, 5})}, [](In x) { return permute(x[0], {2, 0, 1}); }, kAll});
  table.add_with_views({"view broadcast_to", {of({3, 1, 5})}, [](In x) { return broadcast_to(x[0], {2, 3, 4, 5}); }, kAll});
  table.add_with_views({"view slice", {of({5, 41})}, [](In x) { return slice(x[0], 1, 3, -2, 3); }, kAll});
  table.add_with_views({"view slice backwards", {of({5, 41})}, [](In x) { return slice(x[0], -1, -2, 4, -2); }, kAll});
  table.add({"view empty slice", {of({5, 4})}, [](In x) { return slice(x[0], 0, 3, 3); }});
  table.add({"view large transpose", {of({259, 301})}, [](In x) { return transpose(x[0]); }});
  table.add({"view plus its flip", {of({1000})}, [](In x) { return x[0] + slice(x[0] * 2, 0, {}, {}, -1); }});
  table.add_with_views({"take rows", {of({9, 19}), indices({2, 7}, -9, 8)}, [](In x) { return take(x[0], x[1]); }, kAll});
  table.add_with_views({"take middle", {of({3, 5, 4}), indices({11}, 0, 4, u8)}, [](In x) { return take(x[0], x[1], 1); }});
  table.add({"take one", {of({6, 5}), indices({}, -5, 4, i32)}, [](In x) { return take(x[0], x[1], -1); }});
  table.add({"take none", {of({6, 5}), indices({0}, 0, 5)}, [](In x) { return take(x[0], x[1]); }});
  table.add({"take many", {of({50, 70}), indices({2000}, 0, 49, i16)}, [](In x) { return take(x[0], x[1]); }});
}

void add_products(CaseTable& table) {
  table.add_with_views({"product matrices", {of({7, 9}), of({9, 19})}, [](In x) { return matmul(x[0], x[1]); }, kNumbers});
  table.add_with_views({"product batches", {of({3, 7, 5}), of({3, 5, 18})}, [](In x) { return matmul(x[0], x[1]); }, kWide});
  table.add_with_views({"product batch by matrix", {of({3, 7, 5}), of({5, 18})}, [](In x) { return matmul(x[0], x[1]); }});
  table.add_with_views({"product matrix by batch", {of({7, 5}), of({3, 5, 18})}, [](In x) { return matmul(x[0], x[1]); }});
  table.add_with_views({"product matrix by vector", {of({19, 33}), of({33})}, [](In x) { return matmul(x[0], x[1]); }});
  table.add_with_views({"product vector by batch", {of({33}), of({2, 33, 19})}, [](In x) { return matmul(x[0], x[1]); }});
  table.add_with_views({"product vectors", {of({67}), of({67})}, [](In x) { return matmul(x[0], x[1]); }, kNumbers});
  table.add({"product broadcast batches", {of({2, 1, 4, 5}), of({3, 5, 6})}, [](In x) { return matmul(x[0], x[1]); }, kWide});
  table.add({"product empty batch", {of({0, 4, 5}), of({5, 6})}, [](In x) { return matmul(x[0], x[1]); }});
  table.add({"product no columns", {of({4, 5}), of({5, 0})}, [](In x) { return matmul(x[0], x[1]); }});
  table.add({"product with itself", {of({21, 13})}, [](In x) { return matmul(x[0], transpose(x[0])); }});
  table.add({"product then transposed", {of({7, 9}), of({9, 19}), of({19, 7})}, [](In x) { return transpose(matmul(x[0], x[1])) + x[2]; }});
  table.add({"product large", {of({101, 150}), of({150, 139})}, [](In x) { return matmul(x[0], x[1]); }});
  table.add({"product of NaN", {with({13, 2}, {kNan}), with({2, 17}, {kInf})}, [](In x) { return relu(matmul(x[0], x[1])); }});
  table.add_with_views({"linear with bias", {of({2, 5, 11}), of({17, 11}), of({17})}, [](In x) { return linear(x[0], x[1], x[2]); }, kFloats});
  table.add({"linear without bias", {of({11}), of({17, 11})}, [](In x) { return linear(x[0], x[1]); }, kWide});
  table.add({"linear two layers", {of({100, 64}), of({84, 64}), of({84}), of({10, 84})}, [](In x) { return linear(relu(linear(x[0], x[1], x[2])), x[3]); }});
}

void add_learning(CaseTable& table) {
  table.add_with_views({"softmax last", {{{5, 19}, -8, 8}}, [](In x) { return softmax(x[0]); }, kFloats});
  table.add_with_views({"softmax middle", {of({3, 5, 17})}, [](In x) { return softmax(x[0], 1); }});
  table.add({"softmax masked", {with({9, 33}, {-kInf})}, [](In x) { return softmax(x[0]); }});
  table.add({"softmax no rows", {of({0, 5})}, [](In x) { return softmax(x[0]); }});
  table.add_with_views({"log_softmax last", {{{5, 19}, -8, 8}}, [](In x) { return log_softmax(x[0]); }, kFloats});
  table.add({"log_softmax large logits", {{{3, 1001}, 900, 1000}}, [](In x) { return log_softmax(x[0]); }});
  table.add({"log_softmax first", {of({19, 5})}, [](In x) { return log_softmax(x[0], 0); }});
  table.add_with_views({"cross_entropy plain", {{{13, 10}, -4, 4}, indices({13}, 0, 9)}, [](In x) { return cross_entropy(x[0], x[1]); }, kFloats});
  table.add({"cross_entropy ignoring", {of({40, 3}), indices({40}, -1, 2, i32)}, [](In x) { return cross_entropy(x[0], x[1], {.ignore_index = -1}); }, kWide});
  table.add({"cross_entropy one row", {of({1, 17}), indices({1}, 0, 16, u8)}, [](In x) { return cross_entropy(x[0], x[1]); }});
  table.add({"cross_entropy no rows", {of({0, 4}), indices({0}, 0, 3)}, [](In x) { return cross_entropy(x[0], x[1]); }});
  table.add({"cross_entropy large", {{{130, 1001}, -30, 30}, indices({130}, 0, 1000, u16)}, [](In x) { return cross_entropy(x[0], x[1]); }});
  table.add_with_views({"accuracy plain", {of({101, 3}), indices({101}, 0, 2)}, [](In x) { return accuracy(x[0], x[1]); }, kFloats});
}

void add_reductions(CaseTable& table) {
  table.add_with_views({"sum middle", {of({3, 21, 5})}, [](In x) { return sum(x[0], 1); }, kAll});
  table.add_with_views({"sum all", {of({7, 37})}, [](In x) { return sum(x[0]); }, kAll});
  table.add_with_views({"sum of a map", {of({7, 37}), of({37})}, [](In x) { return sum(square(x[0] - x[1]), -1, {.keepdims = true}); }, kWide});
  table.add({"count positives", {of({300, 67})}, [](In x) { return sum(x[0] > 0, 0); }});
  table.add_with_views({"mean rows", {of({7, 37})}, [](In x) { return mean(x[0], 1); }, kAll});
  table.add_with_views({"amax rows", {of({7, 37})}, [](In x) { return amax(x[0], 1); }, kAll});
  table.add_with_views({"amin columns", {of({7, 37})}, [](In x) { return amin(x[0], 0); }, kAll});
  table.add({"amax edge values", {with({40, 19}, {kNan, kInf})}, [](In x) { return amax(x[0], 1); }, kWide});
  table.add({"amin edge values", {with({5, 67}, {kNan, -kInf})}, [](In x) { return amin(x[0], 0); }, kWide});
  table.add_with_views({"argmax rows", {of({7, 137})}, [](In x) { return argmax(x[0], 1); }, kNumbers});
  table.add_with_views({"argmax columns", {of({37, 19})}, [](In x) { return argmax(x[0], 0); }});
  table.add({"argmax all", {of({301, 259})}, [](In x) { return argmax(x[0]); }});
  table.add({"argmax edge values", {with({40, 19}, {kNan, -kInf})}, [](In x) { return argmax(x[0], -1); }});
}

// clang-format on

Sizes axes_in(unsigned mask) {
  Sizes axes;
  for (int axis = 0; (mask >> axis) != 0; ++axis) {
    if (((mask >> axis) & 1) != 0) axes.push_back(axis);
  }
  return axes;
}

void sweep_reduction(CaseTable& table, const std::string& name, decltype(&sum) reduce) {
  const std::vector<Sizes> shapes{{3, 4, 5}, {2, 3, 1031}, {1031, 2, 3},  {5, 67, 17}, {1, 1, 1},
                                  {3, 0, 4}, {70'001},     {2, 6, 3, 10}, {2, 20'011}};
  for (const Sizes& sizes : shapes) {
    for (unsigned mask = 1; mask < 1U << sizes.size(); ++mask) {
      const Sizes axes = axes_in(mask);
      table.add({fmt::format("{} over {}", name, axes), {of(sizes)}, [=](In x) {
                   return reduce(x[0], axes, {.keepdims = mask % 3 == 0});
                 }});
    }
  }
}

/// Bit 0 of `variant` transposes a, bit 1 b; the rest counts the operations that follow.
Case matmul_case(std::int64_t rows, std::int64_t inner, std::int64_t columns, unsigned variant) {
  const bool turn_a = (variant & 1) != 0;
  const bool turn_b = (variant & 2) != 0;
  const unsigned followers = (variant / 4) % 4;
  std::vector<Input> inputs{turn_a ? of({inner, rows}) : of({rows, inner}),
                            turn_b ? of({columns, inner}) : of({inner, columns})};
  if (followers >= 1) inputs.push_back(of({columns}));
  if (followers == 3) inputs.push_back(of({rows, columns}));
  constexpr std::array kFollowers{"alone", "with bias", "with bias, relu",
                                  "with bias, residual, relu"};
  return {fmt::format("matmul {}{} {}", turn_a ? 'T' : 'N', turn_b ? 'T' : 'N',
                      kFollowers.at(followers)),
          inputs, [=](In x) {
            Tensor y = matmul(turn_a ? transpose(x[0]) : x[0], turn_b ? transpose(x[1]) : x[1]);
            for (std::size_t addend = 2; addend < x.size(); ++addend) y = y + x[addend];
            return followers >= 2 ? relu(y) : y;
          }};
}

/// Every edge of a register tile, with the variants taken in rotation.
void sweep_matmul(CaseTable& table) {
  unsigned variant = 0;
  for (std::int64_t rows = 1; rows <= 13; ++rows) {
    for (const std::int64_t columns : {1, 2, 6, 8, 15, 16, 17, 33, 49, 63, 64, 65, 130}) {
      table.add(matmul_case(rows, 2 + (variant % 19), columns, variant));
      ++variant;
    }
  }
  for (variant = 0; variant < 16; ++variant) {
    for (const std::int64_t inner : {0, 1, 2100}) table.add(matmul_case(7, inner, 17, variant));
  }
  for (variant = 12; variant < 16; ++variant) table.add(matmul_case(53, 70, 67, variant));
}

std::string describe(Size2d size) { return fmt::format("{}x{}", size.height, size.width); }

/// `variant` counts the operations that follow the convolution.
Case conv_case(const Sizes& image, std::int64_t filters, Size2d filter,
               const Conv2dOptions& options, unsigned variant) {
  constexpr std::array kFollowers{"alone", "with bias", "with bias, relu"};
  const unsigned followers = variant % kFollowers.size();
  std::vector<Input> inputs{of(image), of({filters, image[1], filter.height, filter.width})};
  if (followers >= 1) inputs.push_back(of({filters}));
  return {
      fmt::format("conv2d stride {} padding {} dilation {} {}", describe(options.stride),
                  describe(options.padding), describe(options.dilation), kFollowers.at(followers)),
      inputs, [=](In x) {
        const Tensor y = conv2d(x[0], x[1], followers >= 1 ? x[2] : Tensor(), options);
        return followers == 2 ? relu(y) : y;
      }};
}

void sweep_conv_channels(CaseTable& table) {
  unsigned variant = 0;
  for (const std::int64_t channels : {1, 3, 6, 17, 70}) {
    for (const std::int64_t filters : {1, 3, 6, 17, 70}) {
      const Conv2dOptions options{.padding = variant % 2};
      table.add(conv_case({1, channels, 4, 7}, filters, {2, 3}, options, variant++));
    }
  }
  for (const std::int64_t batch : {0, 1, 37}) {
    table.add(conv_case({batch, 1, 14, 21}, 6, 5, {}, variant++));
    table.add(conv_case({batch, 6, 6, 5}, 16, 3, {.padding = 1}, variant++));
  }
}

void sweep_conv_windows(CaseTable& table) {
  const std::vector<Conv2dOptions> windows{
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
  unsigned variant = 0;
  for (const Conv2dOptions& options : windows) {
    for (const Size2d filter : {Size2d(1), Size2d(3), Size2d(2, 5), Size2d(4, 1)}) {
      const std::int64_t channels = variant % 5 == 0 ? 1 : 3;
      table.add(
          conv_case({2, channels, 8, 11}, variant % 7 == 0 ? 17 : 4, filter, options, variant));
      ++variant;
    }
  }
}

void sweep_pooling(CaseTable& table) {
  const std::vector<std::pair<Size2d, Pool2dOptions>> windows{
      {1, {}},
      {2, {}},
      {3, {}},
      {2, {.padding = 1}},
      {2, {.stride = 1}},
      {2, {.stride = 3}},
      {3, {.stride = 2, .padding = 1}},
      {{2, 5}, {.stride = Size2d(1, 2), .padding = {0, 2}}},
  };
  const std::vector<Input> images{of({2, 1, 7, 37}),
                                  of({1, 6, 8, 8}),
                                  of({2, 17, 6, 7}),
                                  of({0, 3, 6, 6}),
                                  with({2, 19, 6, 7}, std::vector(6, 1.0)),
                                  with({2, 19, 6, 7}, {kNan}),
                                  with({2, 19, 6, 7}, std::vector(10, -kInf))};
  for (const auto& window : windows) {
    for (const Input& image : images) {
      table.add({fmt::format("max_pool2d {} stride {} padding {} among {}", describe(window.first),
                             describe(window.second.stride.value_or(window.first)),
                             describe(window.second.padding), image.specials),
                 {image},
                 [=](In x) { return max_pool2d(x[0], window.first, window.second); }});
    }
  }
}

// clang-format off
void add_images(CaseTable& table) {
  table.add_with_views({"conv2d padded", {of({2, 3, 6, 7}), of({5, 3, 3, 2}), of({5})}, [](In x) { return conv2d(x[0], x[1], x[2], {.padding = 1}); }, kFloats});
  table.add({"conv2d whole image", {of({3, 4, 5, 5}), of({7, 4, 5, 5})}, [](In x) { return conv2d(x[0], x[1]); }});
  table.add({"conv2d no channels", {of({2, 0, 4, 4}), of({3, 0, 3, 3}), of({3})}, [](In x) { return conv2d(x[0], x[1], x[2]); }});
  table.add({"conv2d of NaN", {with({1, 1, 9, 20}, {kNan}), of({3, 1, 2, 2})}, [](In x) { return conv2d(x[0], x[1]); }});
  table.add({"conv2d residual", {of({2, 8, 5, 5}), of({8, 8, 3, 3})}, [](In x) { return relu(conv2d(x[0], x[1], {}, {.padding = 1}) + x[0]); }});
  table.add({"conv2d relu pool", {of({37, 1, 13, 12}), of({6, 1, 5, 5}), of({6})}, [](In x) { return flatten(max_pool2d(relu(conv2d(x[0], x[1], x[2])), 2), 1); }});
  table.add_with_views({"max_pool2d plain", {of({2, 5, 6, 9})}, [](In x) { return max_pool2d(x[0], 2); }, kFloats});
  table.add({"max_pool2d large", {of({37, 6, 24, 24})}, [](In x) { return max_pool2d(x[0], 2); }});
}
// clang-format on

std::vector<Case> make_cases() {
  CaseTable table;
  add_elementwise(table);
  add_broadcasts_and_casts(table);
  add_views(table);
  add_products(table);
  sweep_matmul(table);
  add_learning(table);
  add_reductions(table);
  sweep_reduction(table, "sum", sum);
  sweep_reduction(table, "mean", mean);
  sweep_reduction(table, "amax", amax);
  sweep_reduction(table, "amin", amin);
  add_images(table);
  sweep_conv_channels(table);
  sweep_conv_windows(table);
  sweep_pooling(table);
  return table.cases();
}

}  // namespace

const std::vector<Case>& all_cases() {
  static const std::vector<Case> cases = make_cases();
  return cases;
}

}  // namespace weft::test
