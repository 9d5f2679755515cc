#include "support/random_graph.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <weft/grad.h>
#include <weft/ops.h>

#include <algorithm>
#include <ostream>

#include "support/random_graph/makers.h"

namespace weft::test {
namespace {

using namespace graphs;

const Makers& all_makers() {
  static const Makers all = [] {
    Makers makers;
    for (const auto add : {add_elementwise_makers, add_dtype_makers, add_shape_makers,
                           add_reduction_makers, add_layer_makers, add_image_makers}) {
      add(makers);
    }
    return makers;
  }();
  return all;
}

const Maker& any_maker(Dice& dice) {
  static const std::vector<const Maker*> weighted = [] {
    std::vector<const Maker*> tickets;
    for (const Maker& maker : all_makers()) tickets.insert(tickets.end(), maker.weight, &maker);
    return tickets;
  }();
  return *weighted[dice.below(weighted.size())];
}

/// Calls `attempt` until it succeeds, but gives up soon: a graph may be a step short.
void persist(const std::function<bool()>& attempt) {
  for (int tries = 0; tries < 12; ++tries) {
    if (attempt()) return;
  }
}

/// Mostly passes over a maker that wants another rank, since reshaping for it gives thin axes.
bool try_any_maker(Builder& builder, const Value& operand) {
  const Maker& maker = any_maker(builder.dice);
  return (maker.ranks.has(operand.rank()) || builder.dice.one_in(4)) &&
         builder.apply(maker, operand);
}

void grow_chain(Builder& builder) {
  for (auto count = builder.dice.between(1, 4); count > 0; --count) {
    persist([&] { return try_any_maker(builder, builder.latest()); });
  }
}

Sizes small_sizes(Dice& dice) {
  Sizes sizes(static_cast<std::size_t>(dice.one_in(2) ? 4 : dice.between(0, 3)));
  for (std::int64_t& size : sizes) size = dice.between(1, dice.one_in(4) ? 19 : 6);
  while (count_of(sizes) > 400) *std::ranges::max_element(sizes) /= 2;
  return sizes;
}

Operation across_batch(Builder& builder, const Value& a) {
  if (a.rank() < 2) return view(a, [](In x) { return -x[0]; }, "neg");
  const double twice = 2 * a.bound;
  return builder.any_of<Operation>({
      {rounds, twice, {a}, [](In x) { return x[0] - mean(x[0], 0); }, "x - mean(x, 0)"},
      {branches, twice, {a}, [](In x) { return x[0] - amax(x[0], 0); }, "x - amax(x, 0)"},
      {polynomial, twice, {a}, [](In x) { return x[0] + flip(x[0], 0); }, "x + flip(x, 0)"},
      {polynomial, twice, {a}, [](In x) { return x[0] - x[0][0]; }, "x - x[0]"},
      view(
          a, [](In x) { return flip(x[0], 0); }, "flip 0"),
      view(
          a, [](In x) { return transpose(x[0], 0, 1); }, "transpose 0, 1"),
  });
}

/// Moves x's gradient by a few ulp, and its value too unless that must stay.
Tensor jittered(const Tensor& x, bool keeps_value, std::optional<Dice>& dice) {
  if (!dice) return x;
  const auto ulps = [&] { return noise(x.shape().sizes(), dice->bits()) * 0x1p-22; };
  if (keeps_value) return x + (x - stop_gradient(x)) * ulps();
  const Tensor relative = x * ulps();
  return x + relative + ulps();
}

}  // namespace

Tensors RandomGraph::draw_leaves(DType dtype, std::uint64_t seed) const {
  Dice dice(seed);
  Tensors values;
  for (const Leaf& leaf : leaves) {
    const Input whole{leaf.sizes, -kLeafBound, kLeafBound, DType::f32};
    values.push_back(cast(draw(whole, DType::f32, Grain::coarse, dice), dtype));
  }
  return values;
}

Tensors RandomGraph::outputs_from(const Tensors& values, std::optional<Dice> jitter) const {
  Tensors computed;
  for (const Step& step : steps) {
    Tensors operands;
    for (const std::size_t id : step.operands) {
      operands.push_back(jittered(computed[id], step.exact || step.branches, jitter));
    }
    computed.push_back(step.leaf ? values[*step.leaf]
                                 : jittered(step.compute(operands), step.exact, jitter));
  }
  Tensors chosen;
  for (const std::size_t id : outputs) chosen.push_back(computed[id]);
  return chosen;
}

std::ostream& operator<<(std::ostream& out, const RandomGraph& graph) {
  for (const auto& step : graph.steps) out << "  " << step.text << '\n';
  for (const auto& update : graph.updates) out << "  " << update.text << '\n';
  return out << fmt::format("  return v{}\n", fmt::join(graph.outputs, ", v"));
}

RandomGraph small_random_graph(std::uint64_t seed) {
  Builder builder(seed, 2'000);
  Dice& dice = builder.dice;
  builder.start(small_sizes(dice));
  persist(
      [&] { return builder.apply(all_makers()[seed % all_makers().size()], builder.latest()); });
  for (auto count = dice.between(1, 12); count > 0; --count) {
    persist([&] {
      return try_any_maker(builder, dice.one_in(2) ? builder.latest() : builder.any_result());
    });
  }
  return builder.finish(update_makers());
}

RandomGraph batched_random_graph(std::uint64_t seed) {
  Builder builder(seed, 40'000);
  Dice& dice = builder.dice;
  const std::int64_t batch = dice.between(32, 110);
  const bool images = !dice.one_in(3);
  builder.start(images ? Sizes{batch, dice.between(2, 3), 9, dice.between(8, 11)}
                       : Sizes{batch, dice.between(200, 300)});
  const Value input = builder.latest();
  builder.append("first layer",
                 images ? convolve(builder, input, 6, {3, 3}, {}) : project(builder, input, 40));
  grow_chain(builder);
  if (!dice.one_in(4)) builder.append("across the batch", across_batch(builder, builder.latest()));
  grow_chain(builder);
  return builder.finish(update_makers());
}

std::set<std::string> maker_names() {
  std::set<std::string> names;
  for (const Maker& maker : all_makers()) names.insert(maker.name);
  for (const UpdateMaker& maker : update_makers()) names.insert(maker.name);
  return names;
}

}  // namespace weft::test
