#include "support/case_table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <weft/ops.h>
#include <weft/random.h>

#include <algorithm>
#include <array>
#include <numeric>

namespace weft::test {
namespace {

/// A way to get a tensor of given sizes from one that is stored differently.
struct View {
  const char* name;
  Sizes (*stored_sizes)(Sizes sizes);
  Tensor (*read)(const Tensor& x, const Sizes& sizes);
  /// `read` in PyTorch, where {0} is the tensor and {1} the sizes.
  const char* torch;
};

Sizes unchanged(Sizes sizes) { return sizes; }

Sizes reversed(Sizes sizes) {
  std::ranges::reverse(sizes);
  return sizes;
}

Sizes doubled_plus_one(Sizes sizes) {
  for (std::int64_t& size : sizes) size = (2 * size) + 1;
  return sizes;
}

Sizes one_row(Sizes sizes) {
  sizes.front() = 1;
  return sizes;
}

Sizes one_column(Sizes sizes) {
  sizes.back() = 1;
  return sizes;
}

Tensor reverse_axes(const Tensor& x, const Sizes& sizes) {
  Sizes order(sizes.size());
  std::iota(order.rbegin(), order.rend(), 0);
  return permute(x, order);
}

template <std::int64_t Step>
Tensor slice_each_axis(const Tensor& x, const Sizes& sizes) {
  Tensor view = x;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    view = slice(view, axis, 1, 1 + (Step * sizes[axis]), Step);
  }
  return view;
}

Tensor flip_each_axis(const Tensor& x, const Sizes& /*sizes*/) { return flip(x); }

Tensor stretch(const Tensor& x, const Sizes& sizes) { return broadcast_to(x, sizes); }

constexpr std::array<View, 6> kViews{{
    {"transposed", reversed, reverse_axes, "{0}.permute(axes({0})[::-1])"},
    {"cropped", doubled_plus_one, slice_each_axis<1>, "{0}[*(slice(1, 1 + n) for n in {1})]"},
    {"strided", doubled_plus_one, slice_each_axis<2>, "{0}[*(slice(1, None, 2) for _ in {1})]"},
    {"flipped", unchanged, flip_each_axis, "{0}.flip(axes({0}))"},
    {"broadcast from a row", one_row, stretch, "{0}.expand({1})"},
    {"broadcast from a column", one_column, stretch, "{0}.expand({1})"},
}};

/// A copy of the line that runs in f32 alone.
Case variation(Case line) {
  line.dtypes = {DType::f32};
  return line;
}

Case as_layout_variant(Case line) {
  line.traits.layout_variant = true;
  return line;
}

Case through_view(const Case& line, std::size_t input, const View& view) {
  const Sizes sizes = line.inputs[input].sizes;
  const std::string argument = fmt::format("x{}", input);
  Case viewed = as_layout_variant(variation(line));
  viewed.name += fmt::format(", input {} {}", input, view.name);
  viewed.torch = fmt::format("(lambda {}: {})({})", argument, line.torch,
                             fmt::format(fmt::runtime(view.torch), argument, sizes));
  viewed.inputs[input].sizes = view.stored_sizes(sizes);
  viewed.function = [function = line.function, input, view, sizes](Tensors x) {
    x[input] = view.read(x[input], sizes);
    return function(x);
  };
  return viewed;
}

void add_views(const Case& line, std::vector<Case>& cases) {
  for (std::size_t input = 0; input < line.inputs.size(); ++input) {
    if (line.inputs[input].sizes.empty()) continue;
    for (const View& view : kViews) cases.push_back(through_view(line, input, view));
  }
}

Case with_edge_values(Case line) {
  line.name += ", edge values";
  for (Input& input : line.inputs) input.specials = {kNan, kInf, -kInf, 0.0, -0.0};
  return line;
}

/// So that every call draws the same numbers.
Function reseeded(const Function& function) {
  return [function](const Tensors& x) {
    manual_seed(1);
    return function(x);
  };
}

std::string describe_sizes(const std::vector<Input>& inputs) {
  std::string text;
  for (const Input& input : inputs)
    text += fmt::format("{} {}", text.empty() ? " on" : "", input.sizes);
  return text;
}

InputSizes sizes_of(const Case& line) {
  InputSizes sizes;
  for (const Input& input : line.inputs) sizes.push_back(input.sizes);
  return sizes;
}

}  // namespace

Row& Row::in(DTypes dtypes) {
  line_.dtypes = std::move(dtypes);
  return *this;
}

Row& Row::views() {
  views_ = true;
  return *this;
}

Row& Row::ranks(int lowest) {
  constexpr std::array<std::int64_t, 7> kHighest{2, 1, 3, 2, 1, 3, 5};
  for (int rank = lowest; rank <= std::ssize(kHighest); ++rank) {
    InputSizes sizes = sizes_of(line_);
    std::ranges::replace(sizes, line_.inputs[0].sizes,
                         Sizes(kHighest.end() - rank, kHighest.end()));
    also(std::move(sizes));
  }
  return *this;
}

Row& Row::empty() {
  InputSizes sizes = sizes_of(line_);
  for (Sizes& input : sizes) {
    if (!input.empty() && input[0] == line_.inputs[0].sizes[0]) input[0] = 0;
  }
  return also(std::move(sizes));
}

Row& Row::also(InputSizes sizes) {
  other_sizes_.push_back(std::move(sizes));
  return *this;
}

Row& Row::elementwise() {
  elementwise_ = true;
  return views().ranks(0).empty();
}

Row& Row::indexed_by(std::size_t input, std::size_t axis) {
  indexing_ = {input, axis};
  return *this;
}

Row& Row::timed(InputSizes small, InputSizes large) {
  small_ = std::move(small);
  large_ = std::move(large);
  return *this;
}

Row& Row::timed_in(DTypes dtypes) {
  timed_dtypes_ = std::move(dtypes);
  return *this;
}

Row& Row::creates() {
  creates_ = true;
  return no_gradient();
}

Row& Row::no_gradient() {
  line_.traits.differentiable = false;
  return *this;
}

Row& Row::kinked() {
  line_.traits.kinked = true;
  return *this;
}

Row& Row::random() {
  line_.traits.random = true;
  return *this;
}

Row& Row::eager() {
  line_.traits.eager = true;
  return *this;
}

Row& Row::condition(double factor) {
  line_.traits.condition = factor;
  return *this;
}

Case Row::resized(const InputSizes& sizes) const {
  Case line = variation(line_);
  for (std::size_t i = 0; i < line.inputs.size(); ++i) {
    line.inputs[i].sizes = sizes.at(sizes.size() == 1 ? 0 : i);
  }
  if (indexing_) {
    const std::int64_t entries = line.inputs[0].sizes.at(indexing_->axis);
    line.inputs[indexing_->input].high = static_cast<double>(entries - 1);
  }
  return line;
}

std::vector<Case> Row::cases() const {
  std::vector<Case> cases{line_};
  for (const InputSizes& sizes : other_sizes_) cases.push_back(resized(sizes));
  if (views_) add_views(line_, cases);
  if (elementwise_) {
    cases.push_back(with_edge_values(resized({{301}})));
    // Around one vector and one block of vectors.
    for (const std::int64_t length : {1, 3, 8, 15, 16, 17, 65, 127, 256, 1000}) {
      cases.push_back(as_layout_variant(resized({{length}})));
    }
  }
  for (Case& line : cases) {
    line.name += describe_sizes(line.inputs);
    if (line.traits.random) line.function = reseeded(line.function);
  }
  return cases;
}

Benchmark Row::benchmark(const char* size_name, const InputSizes& sizes, DType dtype,
                         bool strided) const {
  Case line = resized(sizes);
  line.name +=
      fmt::format(" {} {} {}", size_name, strided ? "strided" : "contiguous", to_string(dtype));
  line.dtypes = {dtype};
  if (dtype != DType::f32) line.traits.differentiable = false;
  return {std::move(line), strided};
}

std::vector<Benchmark> Row::benchmarks() const {
  if (large_.empty()) return {};
  std::vector<Benchmark> found;
  for (const bool strided : {false, true}) {
    if (strided && creates_) continue;
    found.push_back(benchmark("small", small_, DType::f32, strided));
    found.push_back(benchmark("large", large_, DType::f32, strided));
  }
  for (const DType dtype : timed_dtypes_) found.push_back(benchmark("large", large_, dtype, false));
  return found;
}

Row& CaseTable::add(std::string name, std::string torch, std::vector<Input> inputs,
                    Function function) {
  return rows_.emplace_back(
      Case{std::move(name), std::move(torch), std::move(inputs), std::move(function)});
}

}  // namespace weft::test
