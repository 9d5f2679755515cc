#include "support/random_graph/builder.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <weft/graph.h>
#include <weft/ops.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <numeric>
#include <utility>

namespace weft::test::graphs {
namespace {

using Role = RandomGraph::Role;

/// Whole numbers up to 2^24 are exact in f32; this leaves room for the gradients.
constexpr double kLargestBound = 0x1p18;

bool broadcasts_to(const Sizes& from, const Sizes& to) {
  return from.size() <= to.size() &&
         std::equal(from.rbegin(), from.rend(), to.rbegin(),
                    [](std::int64_t a, std::int64_t b) { return a == 1 || a == b; });
}

/// Traces the operation, so that nothing is computed or written.
Sizes result_sizes(const Operation& operation) {
  std::vector<TensorType> types;
  for (const Value& operand : operation.operands) types.push_back({DType::f32, operand.sizes});
  const Graph graph(types, [&](std::span<const Tensor> x) {
    return Tensors{operation.compute({x.begin(), x.end()})};
  });
  return graph.output_types()[0].shape.sizes();
}

/// Splits the last axis as evenly as its size allows.
void add_axis(Sizes& sizes) {
  std::int64_t factor = 1;
  if (!sizes.empty()) {
    for (std::int64_t next = 2; next * next <= sizes.back(); ++next) {
      if (sizes.back() % next == 0) factor = next;
    }
    sizes.back() /= factor;
  }
  sizes.push_back(factor);
}

void merge_last_axes(Sizes& sizes) {
  const std::int64_t last = sizes.back();
  sizes.pop_back();
  sizes.back() *= last;
}

}  // namespace

std::int64_t count_of(const Sizes& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), std::int64_t{1}, std::multiplies());
}

Operation view(const Value& a, Compute compute, std::string settings) {
  return {polynomial, a.bound, {a}, std::move(compute), std::move(settings)};
}

Builder::Builder(std::uint64_t seed, std::int64_t most_elements)
    : dice(seed), most_elements_(most_elements), differentiates_(!dice.one_in(3)) {}

void Builder::start(const Sizes& sizes) { results_.push_back(leaf(sizes, Role::argument)); }

Value Builder::record(RandomGraph::Step step, const Sizes& sizes, double bound) {
  step.text = fmt::format("v{} = {}: {}", values_.size(), step.text, sizes);
  values_.push_back({values_.size(), sizes, bound, step.exact});
  graph_.steps.push_back(std::move(step));
  return values_.back();
}

Value Builder::leaf(const Sizes& sizes, Role role) {
  constexpr std::array kRoles{"argument", "variable", "constant"};
  const std::size_t index = graph_.leaves.size();
  const bool wants_gradient = differentiates_ && !dice.one_in(4);
  graph_.leaves.push_back({sizes, role, wants_gradient});
  const std::string text = fmt::format("leaf {}, {}{}", index, kRoles.at(std::size_t(role)),
                                       wants_gradient ? " with gradient" : "");
  return record({.text = text, .leaf = index}, sizes, kLeafBound);
}

Value Builder::any_leaf(const Sizes& sizes) {
  return leaf(sizes,
              any_of<Role>({Role::argument, Role::variable, Role::variable, Role::constant}));
}

Value Builder::partner_for(const Value& a) {
  std::vector<Value> fitting;
  std::ranges::copy_if(values_, std::back_inserter(fitting),
                       [&](const Value& value) { return broadcasts_to(value.sizes, a.sizes); });
  if (!dice.one_in(3)) return any_of(fitting);
  Sizes sizes = a.sizes;
  for (std::int64_t& size : sizes) size = dice.one_in(2) ? 1 : size;
  sizes.erase(sizes.begin(), sizes.begin() + dice.between(0, a.rank() / 2));
  return any_leaf(sizes);
}

Value Builder::twin_for(const Value& a) {
  const Value partner = partner_for(a);
  return partner.sizes == a.sizes ? partner : any_leaf(a.sizes);
}

Sizes Builder::any_axes(const Value& a) {
  Sizes axes{any_axis(a)};
  for (std::int64_t axis = 0; axis < a.rank(); ++axis) {
    if (axis != axes[0] && dice.one_in(4)) axes.push_back(axis);
  }
  return axes;
}

Tensor Builder::any_indices(const Sizes& sizes, std::int64_t bound) {
  const DType dtype = any_of<DType>({DType::i64, DType::i32, DType::u16});
  const auto size = static_cast<double>(bound);
  const Input whole{sizes, dtype == DType::u16 ? 0 : -size, size - 1, DType::f32};
  return cast(draw(whole, DType::f32, Grain::coarse, dice), dtype);
}

Value Builder::with_rank_in(Ranks ranks, const Value& a) {
  if (ranks.has(a.rank())) return a;
  Sizes sizes = a.sizes;
  while (std::ssize(sizes) < ranks.least) add_axis(sizes);
  while (std::ssize(sizes) > ranks.most) merge_last_axes(sizes);
  return record({.text = fmt::format("reshape of v{}", a.id),
                 .operands = {a.id},
                 .compute = [=](In x) { return reshape(x[0], sizes); },
                 .exact = a.exact},
                sizes, a.bound);
}

bool Builder::apply(const Maker& maker, const Value& operand) {
  const std::size_t steps = values_.size();
  const std::size_t leaves = graph_.leaves.size();
  const auto operation = maker.make(*this, with_rank_in(maker.ranks, operand));
  if (operation && append(maker.name, *operation)) return true;
  values_.resize(steps);
  graph_.steps.resize(steps);
  graph_.leaves.resize(leaves);
  return false;
}

bool Builder::append(const std::string& name, const Operation& operation) {
  const bool has_exact_operands = std::ranges::all_of(operation.operands, &Value::exact);
  const bool it_branches = operation.kind == branches || operation.kind == branches_and_rounds;
  const bool it_rounds = operation.kind == rounds || operation.kind == branches_and_rounds;
  if ((it_branches && !has_exact_operands) || operation.bound > kLargestBound) return false;
  const Sizes sizes = result_sizes(operation);
  if (count_of(sizes) > most_elements_) return false;

  std::vector<std::size_t> ids;
  for (const Value& operand : operation.operands) ids.push_back(operand.id);
  const std::string settings = operation.settings.empty() ? "" : " (" + operation.settings + ")";
  results_.push_back(
      record({.text = fmt::format("{}{} of v{}", name, settings, fmt::join(ids, ", v")),
              .operands = ids,
              .compute = operation.compute,
              .branches = it_branches,
              .exact = has_exact_operands && !it_rounds},
             sizes, operation.bound));
  graph_.makers.insert(name);
  return true;
}

void Builder::add_write(const std::string& name, std::size_t target,
                        RandomGraph::Update::Apply write) {
  graph_.updates.push_back({fmt::format("leaf {}: {}", target, name), target, std::move(write)});
}

std::size_t Builder::variable_copying(std::size_t source) {
  const std::size_t index = graph_.leaves.size();
  leaf(Sizes(graph_.leaves[source].sizes), Role::variable);
  add_write(fmt::format("assign leaf {}", source), index,
            [=](Variable& v, In leaves, In) { v.assign(leaves[source]); });
  return index;
}

RandomGraph Builder::finish(const std::vector<UpdateMaker>& makers) {
  graph_.outputs.push_back(latest().id);
  for (auto extra = dice.below(3); extra > 0; --extra) graph_.outputs.push_back(any_result().id);
  const std::vector<RandomGraph::Leaf> leaves = graph_.leaves;
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    if (leaves[i].role != Role::variable) continue;
    for (int writes = any_of<int>({0, 0, 1, 1, 1, 2}); writes > 0; --writes) {
      const UpdateMaker& maker = makers[dice.below(makers.size())];
      if (std::ssize(leaves[i].sizes) < maker.least_rank) continue;
      add_write(maker.name, i, maker.make(*this, i, leaves[i].sizes));
      graph_.makers.insert(maker.name);
    }
  }
  return std::move(graph_);
}

}  // namespace weft::test::graphs
