#include <weft/grad.h>

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "autodiff/rules.h"
#include "core/error.h"
#include "ir/scope.h"
#include "ops/support.h"

namespace weft::detail {
namespace {

using ir::Node;

/// A new node for the value, so that its uses inside the function are told from all others.
Tensor stand_in_for(const Tensor& x) {
  ops::require_floating("grad", x);
  return ir::emit(ir::Identity{false}, {x});
}

bool passes_gradients(const Node& node) {
  const auto* identity = std::get_if<ir::Identity>(&node.op);
  return is_floating(node.types[0].dtype) && (identity == nullptr || !identity->stops_gradient);
}

}  // namespace

struct Tape::Steps {
  std::vector<Tensor> stand_ins;
  std::vector<Tensor> results;
  /// The nodes that lead from a stand-in to a result, in order.
  std::vector<autodiff::Step> path;
  std::unordered_set<const Node*> on_path;
  /// Whether a first result that depends on no stand-in is a mistake. It is not when the function
  /// takes gradients itself, or is part of one that does: a second derivative may well be zero.
  bool must_depend = false;

  bool carries_gradient(const Tensor& x) const {
    return Node::output_of(x) == 0 && on_path.contains(&Node::of(x));
  }

  void find_path(std::uint64_t first_serial) {
    for (const Tensor& x : stand_ins) on_path.insert(&Node::of(x));
    const auto is_older = [&](const Node& node) { return node.serial < first_serial; };
    for (Node* node : ir::sorted_nodes(results, is_older)) {
      if (is_older(*node) || !passes_gradients(*node)) continue;
      if (std::ranges::none_of(node->inputs,
                               [&](const Tensor& x) { return carries_gradient(x); })) {
        continue;
      }
      on_path.insert(node);
      path.push_back({node->output(0), node->inputs});
    }
  }
};

Tape::Tape(const std::vector<Tensor>& arguments, const Gradients& variables, Body body) {
  thread_local std::uint64_t tapes_started = 0;
  const std::uint64_t number = ++tapes_started;
  const bool outermost = !ir::Scope::differentiating();

  auto steps = std::make_shared<Steps>();
  ir::Scope scope(ir::Scope::Kind::differentiation);
  for (const Tensor& x : arguments) steps->stand_ins.push_back(stand_in_for(x));
  for (const Gradients::Entry& entry : variables) {
    steps->stand_ins.push_back(stand_in_for(entry.variable));
    scope.stand_in(ir::Cell::of(entry.variable), steps->stand_ins.back());
  }
  const std::uint64_t first_serial = ir::next_serial();
  steps->results = body(std::span(steps->stand_ins).first(arguments.size()));
  steps->find_path(first_serial);
  steps->must_depend = outermost && tapes_started == number;
  steps_ = std::move(steps);
}

std::vector<Tensor> Tape::pull_back(const std::vector<Tensor>& cotangents) const {
  std::unordered_map<const Node*, Tensor> gradients;
  const auto add = [&](const Tensor& x, const Tensor& gradient) {
    Tensor& total = gradients[&Node::of(x)];
    total = total.defined() ? total + gradient : gradient;
  };
  if (cotangents.size() != steps_->results.size()) {
    fail("vjp", "got {} gradients for {} results", cotangents.size(), steps_->results.size());
  }
  for (std::size_t i = 0; i < cotangents.size(); ++i) {
    const Tensor& result = steps_->results[i];
    if (!cotangents[i].defined()) continue;
    if (cotangents[i].type() != result.type()) {
      fail("vjp", "result {} is {}, but its gradient is {}", i, result.type(),
           cotangents[i].type());
    }
    if (steps_->carries_gradient(result)) add(result, cotangents[i]);
  }
  for (const autodiff::Step& step : std::views::reverse(steps_->path)) {
    const Tensor g = gradients[&Node::of(step.result)];
    if (!g.defined()) continue;
    for (int i = 0; i < std::ssize(step.inputs); ++i) {
      // A rule may divide by an empty input's size, which would put NaN in a second derivative.
      const Tensor& input = step.inputs[i];
      if (steps_->carries_gradient(input) && input.shape().numel() != 0)
        add(input, input_gradient(step, i, g));
    }
  }
  std::vector<Tensor> found;
  for (const Tensor& x : steps_->stand_ins) {
    const Tensor& gradient = gradients[&Node::of(x)];
    found.push_back(gradient.defined() ? gradient : zeros_like(x));
  }
  return found;
}

std::vector<Tensor> Tape::gradient() const {
  if (steps_->results.empty()) fail("grad", "the function returned no tensor");
  const Tensor& result = steps_->results[0];
  if (result.shape().numel() != 1 || !is_floating(result.dtype())) {
    fail("grad", "the result must be one floating number, but is {}", result.type());
  }
  if (steps_->must_depend && !steps_->carries_gradient(result)) {
    fail("grad",
         "the result depends on nothing that is being differentiated. Run the forward pass "
         "inside the function, and check that the variables are not all frozen");
  }
  std::vector<Tensor> cotangents(steps_->results.size());
  cotangents[0] = ones_like(result);
  return pull_back(cotangents);
}

}  // namespace weft::detail
