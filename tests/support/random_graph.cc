#include "support/random_graph.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <weft/ops.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <ostream>
#include <utility>

namespace weft::test {
namespace {

using Role = RandomGraph::Role;
using In = const Tensors&;

constexpr std::int64_t kLeafBound = 2;
/// Whole numbers up to 2^24 are exact in f32; this leaves room for the gradients.
constexpr double kLargestBound = 0x1p18;
constexpr std::int64_t kMostElements = 40'000;

/// What the builder knows about a step's result.
struct Value {
  std::size_t id;
  /// Lazy, and never computed: it only carries the type.
  Tensor probe;
  /// No element is larger in magnitude.
  double bound;
  /// Whether it holds whole numbers, which all devices compute exactly.
  bool exact;

  Sizes sizes() const { return probe.shape().sizes(); }
};

/// An operation to append. It keeps exactness unless it rounds, and needs it if it branches.
struct Operation {
  enum Kind : std::uint8_t { polynomial, rounds, branches };

  std::string name;
  std::vector<Value> operands;
  Kind kind;
  double bound;
  std::function<Tensor(In operands)> compute;
};

Tensor flip(const Tensor& x, std::int64_t axis) { return slice(x, axis, {}, {}, -1); }

bool broadcasts_to(const Sizes& from, const Sizes& to) {
  return from.size() <= to.size() &&
         std::equal(from.rbegin(), from.rend(), to.rbegin(),
                    [](std::int64_t a, std::int64_t b) { return a == 1 || a == b; });
}

class Builder {
 public:
  explicit Builder(std::uint64_t seed) : dice_(seed), differentiates_(!dice_.one_in(3)) {}

  RandomGraph small() {
    Sizes sizes(static_cast<std::size_t>(dice_.one_in(2) ? 4 : dice_.between(0, 3)));
    for (std::int64_t& size : sizes) size = dice_.between(1, dice_.one_in(4) ? 19 : 6);
    results_.push_back(leaf(sizes, Role::argument));
    for (auto count = dice_.between(2, 16); count > 0; --count) {
      grow(dice_.one_in(2) ? results_.back() : any_of(results_));
    }
    return finish();
  }

  RandomGraph batched() {
    const std::int64_t batch = dice_.between(32, 110);
    const bool images = !dice_.one_in(3);
    const Sizes sizes = images ? Sizes{batch, dice_.between(2, 3), 9, dice_.between(8, 11)}
                               : Sizes{batch, dice_.between(200, 300)};
    results_.push_back(leaf(sizes, Role::argument));
    append(images ? convolve(results_.back(), 6, 3, {}) : project(results_.back(), 40));
    grow_chain();
    if (!dice_.one_in(4)) append(across_batch(results_.back()));
    grow_chain();
    return finish();
  }

 private:
  using Maker = std::optional<Operation> (Builder::*)(const Value&);

  Value any_of(const std::vector<Value>& values) { return values[dice_.below(values.size())]; }
  std::int64_t any_axis(const Value& a) { return dice_.between(0, a.probe.rank() - 1); }

  Value record(RandomGraph::Step step, const Tensor& probe, double bound, bool exact) {
    step.text = fmt::format("v{} = {}: {}", values_.size(), step.text, to_string(probe.shape()));
    graph_.steps.push_back(std::move(step));
    return values_.emplace_back(Value{values_.size(), probe, bound, exact});
  }

  Value leaf(const Sizes& sizes, Role role) {
    constexpr std::array kRoles{"argument", "variable", "constant"};
    const std::size_t index = graph_.leaves.size();
    const bool wants_gradient = differentiates_ && !dice_.one_in(4);
    graph_.leaves.push_back({sizes, role, wants_gradient});
    const std::string text = fmt::format("leaf {}, {}{}", index, kRoles.at(std::size_t(role)),
                                         wants_gradient ? " with gradient" : "");
    return record({text, [index](In leaves, In) { return leaves[index]; }}, zeros(sizes),
                  kLeafBound, true);
  }

  Value any_leaf(const Sizes& sizes) {
    constexpr std::array kRoles{Role::argument, Role::variable, Role::variable, Role::constant};
    return leaf(sizes, kRoles.at(dice_.below(kRoles.size())));
  }

  /// Returns false, and appends nothing, if the result would be too large or might branch wrongly.
  bool append(const Operation& operation) {
    const bool exact = std::ranges::all_of(operation.operands, &Value::exact);
    if (operation.kind == Operation::branches && !exact) return false;
    std::vector<std::size_t> ids;
    Tensors probes;
    for (const Value& operand : operation.operands) {
      ids.push_back(operand.id);
      probes.push_back(operand.probe);
    }
    const Tensor probe = operation.compute(probes);
    if (operation.bound > kLargestBound || probe.numel() > kMostElements) return false;
    const auto compute = [ids, function = operation.compute](In, In earlier) {
      Tensors operands;
      for (const std::size_t id : ids) operands.push_back(earlier[id]);
      return function(operands);
    };
    results_.push_back(
        record({fmt::format("{} of v{}", operation.name, fmt::join(ids, ", v")), compute}, probe,
               operation.bound, exact && operation.kind != Operation::rounds));
    return true;
  }

  /// `a` is a copy because appending moves the builder's values.
  void grow(Value a) {  // NOLINT(performance-unnecessary-value-param)
    constexpr std::array<Maker, 16> kMakers{
        &Builder::unary,  &Builder::unary,   &Builder::binary,   &Builder::binary,
        &Builder::binary, &Builder::reorder, &Builder::cut,      &Builder::regroup,
        &Builder::repeat, &Builder::reduce,  &Builder::multiply, &Builder::any_conv,
        &Builder::pool,   &Builder::look_up, &Builder::classify, &Builder::any_conv};
    for (int attempt = 0; attempt < 8; ++attempt) {
      const auto operation = (this->*kMakers.at(dice_.below(kMakers.size())))(a);
      if (operation && append(*operation)) return;
    }
  }

  void grow_chain() {
    for (auto count = dice_.between(1, 4); count > 0; --count) grow(results_.back());
  }

  Operation any_of(const std::vector<Operation>& options) {
    return options[dice_.below(options.size())];
  }

  std::optional<Operation> unary(const Value& a) {
    using enum Operation::Kind;
    return any_of({
        {"1 - 2x", {a}, polynomial, 1 + (2 * a.bound), [](In x) { return 1 - 2 * x[0]; }},
        {"square", {a}, polynomial, a.bound * a.bound, [](In x) { return square(x[0]); }},
        {"relu", {a}, branches, a.bound, [](In x) { return relu(x[0]); }},
        {"relu", {a}, branches, a.bound, [](In x) { return relu(x[0]); }},
        {"abs", {a}, branches, a.bound, [](In x) { return abs(x[0]); }},
        {"x > 0", {a}, branches, 1, [](In x) { return cast(x[0] > 0, x[0].dtype()); }},
        {"log(1 + x^2)", {a}, rounds, 25, [](In x) { return log(1 + square(x[0])); }},
        {"softsign", {a}, rounds, 1, [](In x) { return x[0] / sqrt(1 + square(x[0])); }},
    });
  }

  /// An earlier value that broadcasts to a's shape, or a new leaf that does.
  Value partner_for(const Value& a) {
    Sizes sizes = a.sizes();
    std::vector<Value> fitting;
    for (const Value& value : values_) {
      if (broadcasts_to(value.sizes(), sizes)) fitting.push_back(value);
    }
    if (!dice_.one_in(3)) return any_of(fitting);
    for (std::int64_t& size : sizes) size = dice_.one_in(2) ? 1 : size;
    sizes.erase(sizes.begin(), sizes.begin() + dice_.between(0, a.probe.rank() / 2));
    return any_leaf(sizes);
  }

  std::optional<Operation> binary(const Value& a) {
    using enum Operation::Kind;
    const Value b = partner_for(a);
    const double both = a.bound + b.bound;
    return any_of({
        {"add", {a, b}, polynomial, both, [](In x) { return x[0] + x[1]; }},
        {"subtract", {b, a}, polynomial, both, [](In x) { return x[0] - x[1]; }},
        {"multiply", {a, b}, polynomial, a.bound * b.bound, [](In x) { return x[0] * x[1]; }},
        {"maximum", {a, b}, branches, both, [](In x) { return maximum(x[0], x[1]); }},
        {"where", {a, b}, branches, both, [](In x) { return where(x[0] > x[1], x[1], -x[0]); }},
    });
  }

  static Operation view(std::string name, const Value& a, std::function<Tensor(In)> compute) {
    return {std::move(name), {a}, Operation::polynomial, a.bound, std::move(compute)};
  }

  std::optional<Operation> reorder(const Value& a) {
    if (a.probe.rank() < 2) return {};
    Sizes order(a.sizes().size());
    std::iota(order.begin(), order.end(), 0);
    for (std::size_t i = 1; i < order.size(); ++i) std::swap(order[i], order[dice_.below(i + 1)]);
    return view(fmt::format("permute {}", order), a, [=](In x) { return permute(x[0], order); });
  }

  std::optional<Operation> cut(const Value& a) {
    if (a.probe.rank() == 0) return {};
    const std::int64_t axis = any_axis(a);
    if (dice_.one_in(2)) {
      return view(fmt::format("flip {}", axis), a, [=](In x) { return flip(x[0], axis); });
    }
    const std::int64_t start = dice_.between(0, a.probe.size(axis) / 2);
    const std::int64_t step = std::array{1, 1, 2, -1, -2}.at(dice_.below(5));
    return view(fmt::format("slice {}::{} along {}", start, step, axis), a,
                [=](In x) { return slice(x[0], axis, start, {}, step); });
  }

  /// Merges two axes, and may split them again at another place.
  std::optional<Operation> regroup(const Value& a) {
    if (a.probe.rank() < 2) return {};
    Sizes sizes = a.sizes();
    const auto first = sizes.begin() + dice_.between(0, a.probe.rank() - 2);
    if (dice_.one_in(2)) {
      std::iter_swap(first, first + 1);
    } else {
      first[0] *= first[1];
      sizes.erase(first + 1);
    }
    return view("reshape", a, [=](In x) { return reshape(x[0], sizes); });
  }

  std::optional<Operation> repeat(const Value& a) {
    if (a.probe.rank() > 4) return {};
    const std::int64_t axis = dice_.between(0, a.probe.rank());
    Sizes sizes = a.sizes();
    sizes.insert(sizes.begin() + axis, dice_.between(1, 3));
    return view(fmt::format("broadcast along new axis {}", axis), a,
                [=](In x) { return broadcast_to(unsqueeze(x[0], axis), sizes); });
  }

  std::optional<Operation> reduce(const Value& a) {
    if (a.probe.rank() == 0) return {};
    Sizes axes{any_axis(a)};
    for (std::int64_t axis = 0; axis < a.probe.rank(); ++axis) {
      if (axis != axes[0] && dice_.one_in(4)) axes.push_back(axis);
    }
    double terms = 1;
    for (const std::int64_t axis : axes) terms *= static_cast<double>(a.probe.size(axis));
    const ReduceOptions options{.keepdims = dice_.one_in(2)};
    const auto by = [&](const char* name, auto function, Operation::Kind kind, double bound) {
      return Operation{fmt::format("{} over {}", name, axes), {a}, kind, bound, [=](In x) {
                         return function(x[0], axes, options);
                       }};
    };
    return any_of({by("sum", sum, Operation::polynomial, a.bound * terms),
                   by("mean", mean, Operation::rounds, a.bound),
                   by("amax", amax, Operation::branches, a.bound)});
  }

  static double product_bound(const Value& a, double other_bound, std::int64_t terms) {
    return (a.bound * other_bound * static_cast<double>(terms)) + kLeafBound;
  }

  Operation project(const Value& a, std::int64_t columns) {
    const std::int64_t inner = a.probe.size(-1);
    const double bound = product_bound(a, kLeafBound, inner);
    if (dice_.one_in(2)) {
      return {"matmul", {a, any_leaf({inner, columns})}, Operation::polynomial, bound, [](In x) {
                return matmul(x[0], x[1]);
              }};
    }
    return {"linear",
            {a, any_leaf({columns, inner}), any_leaf({columns})},
            Operation::polynomial,
            bound,
            [](In x) { return linear(x[0], x[1], x[2]); }};
  }

  std::optional<Operation> multiply(const Value& a) {
    if (a.probe.rank() == 0) return {};
    if (a.probe.rank() == 1 || !dice_.one_in(4)) return project(a, dice_.between(1, 20));
    return Operation{"transpose times itself",
                     {a},
                     Operation::polynomial,
                     product_bound(a, a.bound, a.probe.size(-2)),
                     [](In x) { return matmul(transpose(x[0]), x[0]); }};
  }

  Operation convolve(const Value& a, std::int64_t filters, Size2d filter,
                     const Conv2dOptions& options) {
    const std::int64_t channels = a.probe.size(1);
    return {fmt::format("conv2d stride {} padding {}", options.stride.width, options.padding.width),
            {a, any_leaf({filters, channels, filter.height, filter.width}), any_leaf({filters})},
            Operation::polynomial,
            product_bound(a, kLeafBound, channels * filter.height * filter.width),
            [=](In x) { return conv2d(x[0], x[1], x[2], options); }};
  }

  Size2d window_within(const Value& a) {
    return {dice_.between(1, std::min<std::int64_t>(3, a.probe.size(2))),
            dice_.between(1, std::min<std::int64_t>(3, a.probe.size(3)))};
  }

  std::optional<Operation> any_conv(const Value& a) {
    if (a.probe.rank() != 4) return {};
    const Size2d filter = window_within(a);
    const Conv2dOptions options{.stride = dice_.one_in(4) ? 2 : 1, .padding = dice_.below(2)};
    return convolve(a, dice_.between(1, 8), filter, options);
  }

  std::optional<Operation> pool(const Value& a) {
    if (a.probe.rank() != 4) return {};
    const Size2d window = window_within(a);
    const Pool2dOptions overlapping{.stride = 1, .padding = {window.height / 2, window.width / 2}};
    const bool overlaps = dice_.one_in(3);
    return Operation{
        fmt::format("max_pool2d {}x{}{}", window.height, window.width, overlaps ? " padded" : ""),
        {a},
        Operation::branches,
        a.bound,
        [=](In x) { return max_pool2d(x[0], window, overlaps ? overlapping : Pool2dOptions{}); }};
  }

  std::optional<Operation> look_up(const Value& a) {
    if (a.probe.rank() == 0) return {};
    const std::int64_t axis = any_axis(a);
    const std::int64_t size = a.probe.size(axis);
    const Tensor indices = random_labels(size, size, dice_.bits());
    return view(fmt::format("take along {}", axis), a,
                [=](In x) { return take(x[0], indices, axis); });
  }

  /// An exponential magnifies any error in a large logit, so these too need exact operands.
  std::optional<Operation> classify(const Value& a) {
    if (a.probe.rank() == 0 || !a.exact) return {};
    if (a.probe.rank() == 2) {
      const Tensor labels = random_labels(a.probe.size(0), a.probe.size(1), dice_.bits());
      return Operation{"cross_entropy", {a}, Operation::rounds, 2 * a.bound, [=](In x) {
                         return cross_entropy(x[0], labels);
                       }};
    }
    const std::int64_t axis = any_axis(a);
    return Operation{fmt::format("softmax along {}", axis), {a}, Operation::rounds, 1, [=](In x) {
                       return softmax(x[0], axis);
                     }};
  }

  Operation across_batch(const Value& a) {
    using enum Operation::Kind;
    if (a.probe.rank() < 2) return view("neg", a, [](In x) { return -x[0]; });
    const double twice = 2 * a.bound;
    return any_of({
        {"x - mean(x, 0)", {a}, rounds, twice, [](In x) { return x[0] - mean(x[0], 0); }},
        {"x - amax(x, 0)", {a}, branches, twice, [](In x) { return x[0] - amax(x[0], 0); }},
        {"x + flip(x, 0)", {a}, polynomial, twice, [](In x) { return x[0] + flip(x[0], 0); }},
        {"x - x[0]", {a}, polynomial, twice, [](In x) { return x[0] - slice(x[0], 0, 0, 1); }},
        view("flip 0", a, [](In x) { return flip(x[0], 0); }),
        view("transpose 0, 1", a, [](In x) { return transpose(x[0], 0, 1); }),
    });
  }

  void add_update(std::size_t target, const std::string& text,
                  decltype(RandomGraph::Update::compute) compute) {
    graph_.updates.push_back(
        {fmt::format("leaf {} <- {}", target, text), target, std::move(compute)});
  }

  void add_swap(std::size_t target) {
    const std::size_t other = graph_.leaves.size();
    leaf(Sizes(graph_.leaves[target].sizes), Role::variable);
    for (const auto& [to, from] : {std::pair(target, other), std::pair(other, target)}) {
      add_update(to, fmt::format("leaf {}", from), [source = from](In x, In) { return x[source]; });
    }
  }

  void update_somehow(std::size_t target) {
    const auto flat = [target](In x) { return flatten(unsqueeze(x[target], 0)); };
    const auto shaped = [target](const Tensor& y, In x) { return reshape(y, x[target].shape()); };
    switch (dice_.below(6)) {
      case 0:
        add_swap(target);
        break;
      case 1:
        add_update(target, "its flip", [=](In x, In) { return shaped(flip(flat(x), 0), x); });
        break;
      case 2:
        add_update(target, "itself plus its transpose",
                   [=](In x, In) { return x[target] + shaped(transpose(x[target]), x); });
        break;
      case 3:
        add_update(target, "itself minus its first element",
                   [=](In x, In) { return shaped(flat(x) - slice(flat(x), 0, 0, 1), x); });
        break;
      default:
        add_update(target, "itself minus its gradient",
                   [=](In x, In gradients) { return x[target] - gradients[target]; });
    }
  }

  RandomGraph finish() {
    graph_.outputs.push_back(results_.back().id);
    for (auto extra = dice_.below(3); extra > 0; --extra) {
      graph_.outputs.push_back(any_of(results_).id);
    }
    const std::size_t leaves_in_use = graph_.leaves.size();
    for (std::size_t i = 0; i < leaves_in_use; ++i) {
      if (graph_.leaves[i].role == Role::variable && !dice_.one_in(3)) update_somehow(i);
    }
    return std::move(graph_);
  }

  Dice dice_;
  bool differentiates_;
  RandomGraph graph_;
  std::vector<Value> values_;
  /// The values that later operations start from: all but the leaves that serve as weights.
  std::vector<Value> results_;
};

}  // namespace

Tensors RandomGraph::draw_leaves(DType dtype, std::uint64_t seed) const {
  Dice dice(seed);
  Tensors values;
  for (const Leaf& leaf : leaves) {
    values.push_back(
        draw(Input{leaf.sizes, -kLeafBound, kLeafBound, dtype}, dtype, Grain::coarse, dice));
  }
  return values;
}

Tensors RandomGraph::outputs_from(const Tensors& values) const {
  Tensors computed;
  for (const Step& step : steps) computed.push_back(step.compute(values, computed));
  Tensors chosen;
  for (const std::size_t id : outputs) chosen.push_back(computed[id]);
  return chosen;
}

std::ostream& operator<<(std::ostream& out, const RandomGraph& graph) {
  for (const auto& step : graph.steps) out << "  " << step.text << '\n';
  for (const auto& update : graph.updates) out << "  " << update.text << '\n';
  return out << fmt::format("  return v{}\n", fmt::join(graph.outputs, ", v"));
}

RandomGraph small_random_graph(std::uint64_t seed) { return Builder(seed).small(); }

RandomGraph batched_random_graph(std::uint64_t seed) { return Builder(seed).batched(); }

}  // namespace weft::test
