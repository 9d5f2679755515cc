#include "support/case_table.h"

#include <weft/grad.h>
#include <weft/ops.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <numeric>

namespace weft::test {
namespace {

/// A way to get a tensor of given sizes from one that is stored differently.
struct View {
  const char* name;
  Sizes (*stored_sizes)(Sizes sizes);
  Tensor (*read)(const Tensor& x, const Sizes& sizes);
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
  if (!sizes.empty()) sizes.front() = 1;
  return sizes;
}

Sizes one_column(Sizes sizes) {
  if (!sizes.empty()) sizes.back() = 1;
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

Tensor flip_each_axis(const Tensor& x, const Sizes& sizes) {
  Tensor view = x;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) view = slice(view, axis, {}, {}, -1);
  return view;
}

Tensor stretch(const Tensor& x, const Sizes& sizes) { return broadcast_to(x, sizes); }

constexpr std::array<View, 6> kViews{{
    {"transposed", reversed, reverse_axes},
    {"cropped", doubled_plus_one, slice_each_axis<1>},
    {"strided", doubled_plus_one, slice_each_axis<2>},
    {"flipped", unchanged, flip_each_axis},
    {"broadcast from a row", one_row, stretch},
    {"broadcast from a column", one_column, stretch},
}};

Case through_view(const Case& line, std::size_t input, const View& view) {
  const Sizes sizes = line.inputs[input].sizes;
  Case viewed{line.name + ", input " + std::to_string(input) + " " + view.name, line.inputs,
              [function = line.function, input, view, sizes](Tensors x) {
                x[input] = view.read(x[input], sizes);
                return function(x);
              }};
  viewed.inputs[input].sizes = view.stored_sizes(sizes);
  return viewed;
}

std::vector<Input> resized(std::vector<Input> inputs, const Sizes& sizes) {
  for (Input& input : inputs) input.sizes = sizes;
  return inputs;
}

std::vector<Input> with_edge_values(std::vector<Input> inputs) {
  for (Input& input : inputs) input.specials = {kNan, kInf, -kInf, 0.0, -0.0};
  return inputs;
}

std::string family_of(const Case& line) { return line.name.substr(0, line.name.find(' ')); }

bool is_differentiable(const Tensor& x) { return is_floating(x.dtype()); }

}  // namespace

void CaseTable::add(const Case& line) {
  Case& added = cases_.emplace_back(line);
  added.name += " on";
  for (const Input& input : line.inputs) added.name += " " + to_string(Shape(input.sizes));
}

void CaseTable::add_with_views(const Case& line) {
  add(line);
  for (std::size_t input = 0; input < line.inputs.size(); ++input) {
    for (const View& view : kViews) add(through_view(line, input, view));
  }
}

void CaseTable::add_elementwise(const std::string& name, const std::vector<Input>& inputs,
                                const Function& function, const std::vector<DType>& dtypes) {
  add_with_views({name + " matrix", resized(inputs, {7, 37}), function, dtypes});
  add({name + " scalar", resized(inputs, {}), function});
  add({name + " edge values", with_edge_values(resized(inputs, {301})), function});
  // Around one vector and one block of vectors, and long enough to be split among threads.
  for (const std::int64_t length : {0, 1, 3, 8, 15, 16, 17, 65, 127, 256, 1000, 70'001}) {
    add({name, resized(inputs, {length}), function});
  }
}

std::vector<std::string> case_families() {
  std::vector<std::string> families;
  for (const Case& line : all_cases()) {
    const std::string family = family_of(line);
    if (std::ranges::find(families, family) == families.end()) families.push_back(family);
  }
  return families;
}

std::vector<Case> cases_in(const std::string& family) {
  std::vector<Case> members;
  std::ranges::copy_if(all_cases(), std::back_inserter(members),
                       [&](const Case& line) { return family_of(line) == family; });
  return members;
}

Tensors pull_back(const Function& function, const Tensors& inputs, const Tensor& cotangent) {
  Tensors floating;
  std::ranges::copy_if(inputs, std::back_inserter(floating), is_differentiable);
  const auto of_floating = [&](const Tensors& stand_ins) {
    Tensors all = inputs;
    auto next = stand_ins.begin();
    for (Tensor& input : all) {
      if (is_differentiable(input)) input = *next++;
    }
    return function(all);
  };
  return vjp(of_floating, floating).second(cotangent);
}

}  // namespace weft::test
