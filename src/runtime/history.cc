#include "runtime/history.h"

#include <algorithm>
#include <map>

#include "core/util.h"
#include "ir/print.h"

namespace weft::runtime {
namespace {

using ir::Node;

bool is_leaf(const Node& node) {
  const auto* constant = std::get_if<ir::Constant>(&node.op);
  return constant != nullptr ? !constant->literal : node.evaluated();
}

}  // namespace

std::mutex& history_mutex() {
  static std::mutex mutex;
  return mutex;
}

History::History(std::span<const Tensor> roots, detail::FunctionRef<bool(const Node&)> stays_apart)
    : nodes_(ir::sorted_nodes(roots, &is_leaf)), outputs_(roots.begin(), roots.end()) {
  add_other_handles();
  serials_ = map_each(nodes_, [](const Node* node) { return node->serial; });
  add_values_worth_keeping();
  describe_nodes(stays_apart);
}

// Without branches, which a search would mispredict half of the time.
std::uint32_t History::position_of(const Tensor& x) const {
  const std::uint64_t serial = Node::of(x).serial;
  std::size_t first = 0;
  for (std::size_t count = serials_.size(); count > 1; count -= count / 2)
    first += serials_[first + (count / 2)] <= serial ? count / 2 : 0;
  return first;
}

void History::add_other_handles() {
  const std::size_t root_count = outputs_.size();
  for (const Node* node : nodes_) {
    for (const std::weak_ptr<Node>& weak : node->handles) {
      const std::shared_ptr<Node> handle = weak.lock();
      const bool is_listed =
          handle && std::ranges::binary_search(nodes_, handle->serial, {}, &Node::serial);
      if (handle && !is_listed && !handle->evaluated()) outputs_.push_back(handle->output(0));
    }
  }
  if (outputs_.size() > root_count) nodes_ = ir::sorted_nodes(outputs_, &is_leaf);
}

// Keeping every held value would defeat fusion, and keeping none would repeat a network's forward
// pass for each read, or take quadratic time in a loop that reads only a summary of its state.
// C++ temporaries count as held, so a value is kept only if it is no larger than the
// costly or repeated result that it comes from.
void History::add_values_worth_keeping() {
  std::vector<long> known_holders(nodes_.size());
  std::vector<std::int64_t> costly_elements(nodes_.size());
  std::vector<bool> is_root(nodes_.size());
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    const Node& node = *nodes_[i];
    if (is_leaf(node) || node.inputs.empty()) continue;
    const bool is_costly = !ir::is_elementwise(node.op) && !ir::is_view(node.op);
    for (const Tensor& x : node.inputs) {
      const std::uint32_t input = position_of(x);
      ++known_holders[input];
      const bool is_handle = ir::has_handles(nodes_[input]->op);
      costly_elements[i] =
          std::max(costly_elements[i], is_handle ? x.numel() : costly_elements[input]);
    }
    const bool is_repeated = node.computed_before && !ir::is_view(node.op);
    if (is_costly || is_repeated) costly_elements[i] = node.types[0].shape.numel().value();
  }
  for (const Tensor& root : outputs_) is_root[position_of(root)] = true;
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    Node& node = *nodes_[i];
    if (is_leaf(node) || node.inputs.empty() || is_root[i] || ir::is<ir::Broadcast>(node.op))
      continue;
    node.computed_before = true;
    const bool held = node.weak_from_this().use_count() > known_holders[i];
    const bool costly = node.types[0].shape.numel().value() <= costly_elements[i];
    if (held && costly && node.types.size() == 1) outputs_.push_back(node.output(0));
  }
}

void History::describe_nodes(detail::FunctionRef<bool(const Node&)> stays_apart) {
  // Each read of a variable is a node of its own, but they share a buffer.
  std::map<const Elements*, int> leaf_with_buffer;
  const auto add_reference = [&](const Tensor& x) {
    key_.add(position_of(x));
    key_.add(static_cast<std::uint8_t>(Node::output_of(x)));
  };
  // A checkpoint has a new number on each call, so the key has only where the phase changes.
  ir::Phase phase = ir::kPlainPhase;
  for (Node* node : nodes_) {
    key_.add(is_leaf(*node));
    if (!is_leaf(*node)) {
      const bool changes = std::exchange(phase, node->phase) != node->phase;
      key_.add(static_cast<std::int8_t>(changes ? std::min<ir::Phase>(phase, 1) : 2));
      key_.add(node->op);
      for (const Tensor& x : node->inputs) add_reference(x);
      continue;
    }
    const Tensor leaf = node->output(0);
    int number = static_cast<int>(leaves_.size());
    if (node->evaluated() && !stays_apart(*node)) {
      const int first = leaf_with_buffer.emplace(ir::buffer_of(leaf).get(), number).first->second;
      if (first != number && leaves_[first].type() == leaf.type() &&
          Node::of(leaves_[first]).device == node->device)
        number = first;
    }
    if (number == std::ssize(leaves_)) leaves_.push_back(leaf);
    number_of_leaf_[node] = number;
    key_.add(number);
    key_.add(leaf.type());
    key_.add(node->device);
  }
  key_.add(std::uint8_t{2});  // Neither true nor false: the nodes end here.
  key_.add(outputs_.size());
  for (const Tensor& x : outputs_) add_reference(x);
}

std::optional<int> History::leaf_number(const Tensor& x) const {
  const auto found = number_of_leaf_.find(&Node::of(x));
  return found == number_of_leaf_.end() ? std::nullopt : std::optional(found->second);
}

ir::Function History::function() const {
  const ir::Unlogged unlogged;
  ir::Function function;
  for (const Tensor& leaf : leaves_) function.inputs.push_back(ir::input_like(leaf));
  ir::Replacements replaced;
  for (const auto& [node, number] : number_of_leaf_) replaced[node] = {function.inputs[number]};
  function.outputs = ir::rebuild(outputs_, std::move(replaced));
  return function;
}

void publish(Node& node, Buffer value) {
  if (node.evaluated()) return;
  node.set_value(std::move(value));
  // Promotion looks through the cast of a number argument.
  const auto* cast = std::get_if<ir::Cast>(&node.op);
  if (node.differentiation.expired() && (cast == nullptr || !cast->of_number)) node.inputs.clear();
}

}  // namespace weft::runtime
