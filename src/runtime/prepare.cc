// A plan has one device, so a function that spans several is cut into parts that run in turn.

#include <algorithm>
#include <map>
#include <ranges>

#include "core/error.h"
#include "core/os.h"
#include "core/util.h"
#include "ir/print.h"
#include "runtime/devices.h"

namespace weft::runtime {
namespace {

using ir::Node;
using Placement = std::unordered_map<const Node*, const plan::Backend*>;

bool moves(const Node& node) {
  const auto* identity = std::get_if<ir::Identity>(&node.op);
  return identity != nullptr && identity->device != nullptr;
}

/// A node that was not placed goes where its result is used.
Placement place(const std::vector<Node*>& nodes) {
  Placement placement;
  for (const Node* node : std::views::reverse(nodes)) {
    const plan::Backend*& backend = placement[node];
    if (backend == nullptr || node->device != nullptr) backend = &backend_of(node->device);
    for (const Tensor& x : node->inputs)
      placement.emplace(&Node::of(x), moves(*node) ? &default_backend() : placement[node]);
  }
  return placement;
}

class Parts final : public plan::Executable {
 public:
  Parts(const ir::Function& function, const plan::Interface& interface,
        const std::vector<Node*>& nodes)
      : input_layouts_(interface.input_layouts) {
    for (int i = 0; i < std::ssize(function.inputs); ++i)
      slots_[ir::id_of(function.inputs[i])] = {.external = i};
    const Placement placement = place(nodes);
    for (auto first = nodes.begin(); first != nodes.end();) {
      const plan::Backend* backend = placement.at(*first);
      const auto last = std::find_if(
          first, nodes.end(), [&](const Node* node) { return placement.at(node) != backend; });
      add_part({first, last}, used_by({last, nodes.end()}, function.outputs), *backend);
      first = last;
    }
    // The last part only copies, so no output is written until nothing can fail.
    Part& copies = parts_.emplace_back();
    ir::Function identity;
    plan::Interface its_interface{.output_layouts = interface.output_layouts};
    std::map<ir::ValueId, Tensor> known;
    for (const Tensor& y : function.outputs)
      identity.outputs.push_back(take_in(y, known, identity, its_interface, copies));
    for (int i = 0; i < std::ssize(function.outputs); ++i)
      copies.operands.push_back({.external = static_cast<int>(function.inputs.size()) + i});
    for (const auto [input, output] : interface.donations) {
      const auto read = std::ranges::find(copies.operands, input, &Slot::external);
      if (read != copies.operands.end())
        its_interface.donations.push_back(
            {static_cast<int>(read - copies.operands.begin()), output});
    }
    copies.executable =
        default_backend().prepare(plan::make_plan(identity, its_interface, default_backend()));
  }

  std::int64_t memory_bytes(int threads) const override {
    std::int64_t most = 0;
    for (const Part& part : parts_) most = std::max(most, part.executable->memory_bytes(threads));
    return passed_bytes_ + addresses_bytes() + most;
  }

  void run(std::span<std::byte* const> externals, std::byte* memory, int threads) const override {
    auto* const addresses = reinterpret_cast<std::byte**>(memory + passed_bytes_);
    for (const Part& part : parts_) {
      std::ranges::transform(part.operands, addresses, [&](const Slot& slot) {
        return slot.external >= 0 ? externals[slot.external] : memory + slot.offset;
      });
      part.executable->run({addresses, part.operands.size()},
                           memory + passed_bytes_ + addresses_bytes(), threads);
    }
  }

 private:
  /// One of the caller's operands, or a value that passes between parts.
  struct Slot {
    int external = -1;
    std::int64_t offset = 0;
  };

  struct Part {
    std::vector<Slot> operands;
    std::unique_ptr<plan::Executable> executable;
  };

  static std::map<ir::ValueId, Tensor> used_by(std::span<Node* const> nodes,
                                               const std::vector<Tensor>& outputs) {
    std::map<ir::ValueId, Tensor> used;
    for (const Tensor& y : outputs) used[ir::id_of(y)] = y;
    for (const Node* node : nodes) {
      for (const Tensor& x : node->inputs) used[ir::id_of(x)] = x;
    }
    return used;
  }

  std::int64_t addresses_bytes() const {
    std::size_t most = 0;
    for (const Part& part : parts_) most = std::max(most, part.operands.size());
    return round_up(static_cast<std::int64_t>(most * sizeof(std::byte*)), os::kCacheLine);
  }

  /// x as the part knows it. If it comes from outside, it becomes an input.
  Tensor take_in(const Tensor& x, std::map<ir::ValueId, Tensor>& known, ir::Function& function,
                 plan::Interface& interface, Part& part) const {
    Tensor& own = known[ir::id_of(x)];
    if (own.defined()) return own;
    const Slot& slot = part.operands.emplace_back(slots_.at(ir::id_of(x)));
    if (input_layouts_.contains(slot.external))
      interface.input_layouts[static_cast<int>(function.inputs.size())] =
          input_layouts_.at(slot.external);
    return own = function.inputs.emplace_back(ir::input_like(x.type()));
  }

  void add_part(std::span<Node* const> nodes, const std::map<ir::ValueId, Tensor>& used_later,
                const plan::Backend& backend) {
    Part& part = parts_.emplace_back();
    ir::Function function;
    plan::Interface interface;
    std::map<ir::ValueId, Tensor> known;
    std::vector<Slot> outputs;
    for (Node* node : nodes) {
      std::vector<Tensor> inputs = map_each(node->inputs, [&](const Tensor& x) {
        return take_in(x, known, function, interface, part);
      });
      const std::vector<Tensor> results =
          moves(*node) ? inputs : ir::emit_all(node->op, std::move(inputs));
      for (int i = 0; i < std::ssize(node->types); ++i) {
        const ir::ValueId id = ir::id_of(node->output(i));
        known[id] = results[i];
        if (!used_later.contains(id)) continue;
        function.outputs.push_back(results[i]);
        outputs.push_back(slots_[id] = {.offset = passed_bytes_});
        passed_bytes_ +=
            round_up(static_cast<std::int64_t>(ir::bytes_in(node->types[i])), os::kCacheLine);
      }
    }
    append(part.operands, outputs);
    part.executable = backend.prepare(plan::make_plan(function, interface, backend));
  }

  std::map<int, Layout> input_layouts_;
  std::map<ir::ValueId, Slot> slots_;
  std::vector<Part> parts_;
  std::int64_t passed_bytes_ = 0;
};

}  // namespace

std::unique_ptr<plan::Executable> prepare(const ir::Function& function,
                                          const plan::Interface& interface) {
  const Blame blameless(nullptr);
  const ir::Unlogged unlogged;
  std::vector<Node*> nodes = ir::sorted_nodes(function.outputs);
  if (std::ranges::none_of(nodes, &Node::device))
    return default_backend().prepare(plan::make_plan(function, interface, default_backend()));

  std::erase_if(nodes, [](const Node* node) { return ir::is<ir::Input>(node->op); });
  const Placement placement = place(nodes);
  const plan::Backend& backend = nodes.empty() ? default_backend() : *placement.at(nodes[0]);
  const bool one_device = std::ranges::all_of(
      nodes, [&](const Node* node) { return placement.at(node) == &backend && !moves(*node); });
  if (one_device) return backend.prepare(plan::make_plan(function, interface, backend));
  return std::make_unique<Parts>(function, interface, nodes);
}

}  // namespace weft::runtime
