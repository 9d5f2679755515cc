#include <map>
#include <unordered_set>

#include "ir/scope.h"
#include "ops/support.h"

namespace weft::detail {
namespace {

using ir::Node;
using ir::Scope;
using Tensors = std::vector<Tensor>;

Dim length_of(const Tensors& sequences, const ScanOptions& options) {
  const Blame op("scan");
  if (sequences.empty() && !options.length) op.fail("with no inputs, it needs a length");
  if (options.length.value_or(0) < 0) op.fail("the length {} is negative", *options.length);
  for (const Tensor& x : sequences) {
    if (x.rank() == 0) op.fail("an input of shape {} has no rows", x.shape());
  }
  const Dim length = options.length ? Dim(*options.length) : sequences[0].shape()[0];
  for (const Tensor& x : sequences) {
    if (x.shape()[0] != length)
      op.fail("the inputs {} do not all have {} rows",
              fmt::join(map_each(sequences, [](const Tensor& y) { return y.shape(); }), ", "),
              length);
  }
  return length;
}

/// One run of the body, on stand-ins.
struct Step {
  Step(ScanBody body, const Tensors& initial, const Tensors& sequences)
      : first_serial(ir::next_serial()),
        carries(map_each(initial, [](const Tensor& x) { return ir::input_like(x); })),
        rows(map_each(sequences, [](const Tensor& x) {
          return ir::input_like({x.dtype(), subshape(x.shape(), 1, x.rank())}, Node::of(x).device);
        })) {
    std::vector<ir::FrozenGuard> frozen;
    std::vector<ir::RangeGuard> ranges;
    {
      Scope scope(Scope::Kind::tracing);
      result = body(carries, rows);
      variables = std::move(scope.entries);
      frozen = std::move(scope.frozen_guards);
      ranges = std::move(scope.range_guards);
    }
    for (const ir::FrozenGuard& guard : frozen) Scope::is_frozen(guard.cell);
    for (const ir::RangeGuard& guard : ranges) Scope::require(guard);
    check_carries();
  }

  void check_carries() const {
    const Blame op("scan");
    if (result.carries.size() != carries.size())
      op.fail("the carry has {} tensors, but the body returns {}", carries.size(),
              result.carries.size());
    for (std::size_t i = 0; i < carries.size(); ++i) {
      if (result.carries[i].type() != carries[i].type())
        op.fail("carry {} is {}, but the body returns {}", i, carries[i].type(),
                result.carries[i].type());
    }
  }

  std::uint64_t first_serial;
  Tensors carries, rows;
  Scanned result;
  std::vector<Scope::Entry> variables;
};

/// Splits what a step computed into the body, which varies from step to step, and the constants
/// that it takes from outside, which are computed once.
class Closure {
 public:
  /// `outside` has the values of the variables that the step only reads.
  Closure(const Tensors& inputs, const Tensors& outputs, ir::Replacements outside,
          std::uint64_t first_serial)
      : body{inputs, {}}, outside_(std::move(outside)), first_serial_(first_serial) {
    for (const Tensor& input : inputs) inside_[&Node::of(input)] = {input};
    const auto is_ready = [&](const Node& node) {
      return node.serial < first_serial || !node.symbolic;
    };
    for (Node* node : ir::sorted_nodes(outputs, is_ready)) {
      if (inside_.contains(node) || outside_.contains(node)) continue;
      if (is_ready(*node)) {
        outside_[node] = node->outputs();
      } else {
        place(*node);
      }
    }
    body.outputs = map_each(outputs, [&](const Tensor& x) { return in_body(x); });
  }

  ir::Function body;
  Tensors constants;

 private:
  bool varies(const Tensor& x) const { return inside_.contains(&Node::of(x)); }
  static const Tensor& find(const ir::Replacements& replaced, const Tensor& x) {
    return replaced.at(&Node::of(x))[Node::output_of(x)];
  }

  void place(const Node& node) {
    if (std::ranges::none_of(node.inputs, [&](const Tensor& x) { return varies(x); })) {
      outside_[&node] = ir::emit_all(
          node.op, map_each(node.inputs, [&](const Tensor& x) { return find(outside_, x); }));
      return;
    }
    const auto* identity = std::get_if<ir::Identity>(&node.op);
    if (identity != nullptr && identity->device != nullptr)
      fail("scan", "the body cannot move a tensor to a device");
    inside_[&node] =
        ir::emit_all(node.op, map_each(node.inputs, [&](const Tensor& x) { return in_body(x); }));
  }

  Tensor in_body(const Tensor& x) {
    return varies(x) ? find(inside_, x) : capture(find(outside_, x));
  }

  /// Literals and broadcasts stay in the body, where they take no memory.
  Tensor capture(const Tensor& x) {
    Tensor& known = captured_[ir::id_of(x)];
    if (known.defined()) return known;
    const Node& node = Node::of(x);
    const auto* constant = std::get_if<ir::Constant>(&node.op);
    if (constant != nullptr && constant->literal) return known = ir::emit(node.op);
    if (ir::is<ir::Broadcast>(node.op) && node.serial >= first_serial_ && !node.evaluated())
      return known = ir::emit(node.op, {capture(node.inputs[0])});
    constants.push_back(x);
    return known = body.inputs.emplace_back(ir::input_like(x));
  }

  ir::Replacements inside_, outside_;
  std::map<ir::ValueId, Tensor> captured_;
  std::uint64_t first_serial_;
};

/// Variables that the body writes are carried too, after the user's carries.
Tensors emit_loop(Step& step, Tensors carried, const Tensors& sequences, const Dim& length,
                  bool reverse) {
  ir::Loop loop{nullptr, 0, static_cast<int>(sequences.size()), {length}, reverse};
  Tensors inputs = step.carries, outputs = step.result.carries;
  ir::Replacements outside;
  for (const Scope::Entry& entry : step.variables) {
    const Tensor value = Scope::read(entry.cell);
    if (value.type() != entry.initial.type())
      fail("scan", "a variable changed from {} to {} in this transaction", entry.initial.type(),
           value.type());
    if (!entry.written) {
      outside[&Node::of(entry.initial)] = {value};
      continue;
    }
    if (entry.cell == ir::effects_cell()) loop.effects = static_cast<int>(carried.size());
    carried.push_back(value);
    inputs.push_back(entry.initial);
    outputs.push_back(entry.current);
  }
  loop.carries = static_cast<int>(carried.size());
  append(outputs, step.result.outputs);
  // The gradient needs each step's carries, and would otherwise run the loop again to get them.
  if (Scope::differentiating() && loop.effects < 0) append(outputs, inputs);
  append(inputs, step.rows);

  Closure closure(inputs, outputs, std::move(outside), step.first_serial);
  loop.body = std::make_shared<ir::Function>(std::move(closure.body));
  append(carried, sequences);
  append(carried, closure.constants);
  Tensors results = ir::emit_all(std::move(loop), std::move(carried));
  results.resize(inputs.size() - step.rows.size() + step.result.outputs.size());
  return map_each(results, [](const Tensor& x) { return ir::emit(ir::Identity{false}, {x}); });
}

}  // namespace

Scanned scan(ScanBody body, const Tensors& carries, const Tensors& inputs,
             const ScanOptions& options) {
  if (!std::ranges::all_of(carries, &Tensor::defined)) fail("scan", "a carry is undefined");
  return ops::scan(body, carries, inputs, length_of(inputs, options), options.reverse);
}

}  // namespace weft::detail

namespace weft {

detail::Scanned ops::scan(detail::ScanBody body, const std::vector<Tensor>& carries,
                          const std::vector<Tensor>& sequences, const Dim& length, bool reverse) {
  detail::Step step(body, carries, sequences);
  const bool writes = std::ranges::any_of(step.variables, &ir::Scope::Entry::written);
  if (!writes && carries.empty() && step.result.outputs.empty()) return {};
  const auto run = [&] {
    std::vector<Tensor> results = detail::emit_loop(step, carries, sequences, length, reverse);
    const auto first_written = results.begin() + std::ssize(carries);
    auto next = first_written;
    for (const ir::Scope::Entry& entry : step.variables) {
      if (entry.written) ir::Scope::write(entry.cell, *next++);
    }
    results.erase(first_written, next);
    return results;
  };
  const std::vector<Tensor> results = writes ? transaction(run) : run();
  const auto first_output = results.begin() + std::ssize(carries);
  return {{results.begin(), first_output}, {first_output, results.end()}};
}

}  // namespace weft
