#include "runtime/evaluate.h"

#include <weft/device.h>

#include <algorithm>
#include <unordered_map>

#include "core/error.h"
#include "core/os.h"
#include "core/util.h"
#include "plan/planner.h"
#include "runtime/devices.h"
#include "runtime/history.h"
#include "runtime/lru_cache.h"

namespace weft::runtime {
namespace {

using ir::Node;
using ExecutablePtr = std::shared_ptr<const plan::Executable>;

/// Guarded by the history mutex. Never destroyed, since a user's static may compute as it dies.
LruCache<ExecutablePtr>& plans() {
  static auto* const cache = [] {
    os::at_unload(weft::release_caches);
    return new LruCache<ExecutablePtr>;
  }();
  return *cache;
}

/// Where a view's elements lie in its input's buffer, if they are adjacent and in order.
std::optional<std::int64_t> offset_within_input(const Node& node) {
  const auto* identity = std::get_if<ir::Identity>(&node.op);
  if (identity != nullptr && identity->device != nullptr &&
      !backend_of(identity->device).is_on_host())
    return std::nullopt;
  if (ir::is<ir::Reshape, ir::Identity>(node.op))
    return node.inputs.size() == 1 ? std::optional(0) : std::nullopt;
  const auto* slice = std::get_if<ir::Slice>(&node.op);
  if (slice == nullptr) return std::nullopt;
  const Layout layout = Layout::row_major(node.inputs[0].shape().sizes())
                            .sliced(slice->start, slice->step, slice->shape.sizes());
  if (layout.numel() == 0 || !layout.is_row_major()) return std::nullopt;
  return layout.offset * static_cast<std::int64_t>(size_of(node.types[0].dtype));
}

/// Evaluates a number, or a contiguous view of evaluated data, without a plan.
bool is_evaluated_for_free(const Tensor& x, detail::FunctionRef<bool(const Node&)> may_change) {
  Node& node = Node::of(x);
  if (const auto* constant = std::get_if<ir::Constant>(&node.op);
      constant != nullptr && !node.evaluated()) {
    publish(node,
            buffer_with(std::as_bytes(std::span(&constant->bits, 1)).first(size_of(x.dtype()))));
  }
  const Node* source = &node;
  std::int64_t offset = 0;
  for (; !source->evaluated(); source = &Node::of(source->inputs[0])) {
    const std::optional<std::int64_t> step = offset_within_input(*source);
    if (!step) return false;
    offset += *step;
  }
  if (may_change(*source)) return false;
  if (source != &node)
    publish(node, Elements::part_of(source->value, offset, ir::bytes_in(x.type())));
  return true;
}

class Evaluation {
 public:
  /// Finds the plan. From here on, only what the program itself holds keeps any node alive.
  Evaluation(const std::vector<Tensor>& results, const std::vector<ir::Scope::Entry>& entries) {
    std::unique_lock lock(history_mutex());
    for (const ir::Scope::Entry& entry : entries) {
      variable_of_[&Node::of(entry.initial)] = variables_.size();
      variables_.push_back({entry.cell, entry.initial.type(), ir::buffer_of(entry.initial).get()});
    }
    for (std::size_t i = 0; i < entries.size(); ++i) {
      if (entries[i].written) variables_[i].written = add_value(entries[i].current, true);
    }
    for (const Tensor& x : results) results_.push_back(add_value(x, false));
    if (roots_.empty()) return;

    const History history(std::exchange(roots_, {}),
                          [&](const Node& node) { return is_variable(node); });
    for (std::size_t i = computed_.size(); i < history.outputs().size(); ++i)
      add_computed(history.outputs()[i]);
    take_leaves(history, entries);
    ir::Key key = history.key();
    key.add(settings());
    key.add(interface_.donations);
    executable_ = plans()[key.bytes()];
    if (executable_) return;

    const ir::Function function = history.function();
    lock.unlock();
    executable_ = prepare(function, interface_);
    lock.lock();
    plans()[key.bytes()] = executable_;
  }

  std::vector<Tensor> run() {
    std::vector<ir::CellUse> uses =
        map_each(variables_, [&](const UsedVariable& variable) { return use_of(variable); });
    {
      ir::CellLock cells(uses);
      if (!cells.types_hold())
        fail("transaction", "another thread changed the shape of a variable meanwhile");
      take_current_values(uses);
      cells.prepare_writes();
      for (std::size_t i = 0; i < uses.size(); ++i) {
        if (uses[i].writes) take_room(values_[*variables_[i].written], uses[i]);
      }
      compute();
      cells.commit();
    }
    publish_computed();
    return map_each(results_, [&](int index) {
      return ir::data_tensor(values_[index].type, values_[index].buffer, values_[index].device);
    });
  }

 private:
  struct Value {
    TensorType type;
    ir::Device device;
    /// Null until it has room.
    Buffer buffer = nullptr;
    std::weak_ptr<Node> node = {};
    /// Its place among the plan's outputs.
    std::optional<int> output = {};
    /// It is just the old value of this variable.
    std::optional<std::size_t> variable = {};
  };

  /// What the transaction read is taken afresh once it has its turn, so that it loses no write.
  struct UsedVariable {
    ir::CellPtr cell;
    TensorType old_type;
    const Elements* old_elements;
    bool is_read = false;
    /// The old value is itself a result, or another variable's new value.
    bool is_passed_on = false;
    /// The leaf that is the old value.
    std::optional<int> leaf = {};
    /// The new value's place in `values_`.
    std::optional<int> written = {};
  };

  bool is_variable(const Node& node) const { return variable_of_.contains(&node); }

  /// Each variable's value is an output of its own, since it may go where the old value was.
  int add_value(const Tensor& x, bool for_variable) {
    const Node& node = Node::of(x);
    if (node.symbolic) {
      fail("eval",
           "this {} tensor depends on the arguments or variables of a function that is or was "
           "being traced by compile, "
           "trace or scan, so it has no value. Return it from the function and read it outside, "
           "see it with callback(), or use "
           "where() in place of a branch",
           x.type());
    }
    if (const auto variable = variable_of_.find(&node); variable != variable_of_.end()) {
      variables_[variable->second].is_read = variables_[variable->second].is_passed_on = true;
      values_.push_back({.type = x.type(), .device = node.device, .variable = variable->second});
    } else if (is_evaluated_for_free(x, [&](const Node& source) { return is_variable(source); })) {
      values_.push_back({x.type(), node.device, ir::buffer_of(x)});
    } else if (const auto [known, is_new] = value_of_.emplace(&node, values_.size());
               is_new || for_variable) {
      roots_.push_back(x);
      add_computed(x);
    } else {
      return known->second;
    }
    return static_cast<int>(values_.size()) - 1;
  }

  void add_computed(const Tensor& x) {
    computed_.push_back(static_cast<int>(values_.size()));
    values_.push_back({x.type(), Node::of(x).device, nullptr, Node::of(x).weak_from_this(),
                       computed_.size() - 1});
  }

  void take_leaves(const History& history, const std::vector<ir::Scope::Entry>& entries) {
    const std::vector<Tensor>& leaves = history.leaves();
    std::unordered_map<const Elements*, int> leaf_at;
    numbers_.reserve(leaves.size());  // Their addresses must hold.
    for (const Tensor& leaf : leaves) {
      if (Node::of(leaf).evaluated()) {
        if (!entries.empty() && !is_variable(Node::of(leaf)))
          leaf_at.emplace(ir::buffer_of(leaf).get(), externals_.size());
        externals_.emplace_back(leaf_buffers_.emplace_back(ir::buffer_of(leaf)));
      } else {
        leaf_buffers_.emplace_back();
        externals_.emplace_back(reinterpret_cast<std::byte*>(
            &numbers_.emplace_back(ir::made_by<ir::Constant>(leaf)->bits)));
      }
    }
    for (std::size_t i = 0; i < entries.size(); ++i) {
      UsedVariable& variable = variables_[i];
      variable.leaf = history.leaf_number(entries[i].initial);
      variable.is_read = variable.is_read || variable.leaf;
      // A snapshot from before the transaction, as in v.assign(v + 1), may give up its memory too.
      const auto earlier = variable.written ? leaf_at.extract(variable.old_elements)
                                            : decltype(leaf_at)::node_type();
      if (!earlier.empty() && leaves[earlier.mapped()].type() == variable.old_type) {
        if (variable.is_read) {
          copy_leaf(earlier.mapped());
        } else {
          variable.leaf = earlier.mapped();
        }
      }
      if (!variable.leaf) continue;
      const Value* next = variable.written ? &values_[*variable.written] : nullptr;
      if (next != nullptr && next->output && next->type == variable.old_type &&
          variable.cell != ir::effects_cell())
        interface_.donations.push_back({*variable.leaf, *next->output});
    }
  }

  /// Lets go of a variable's host memory, so that it can be updated at its address.
  void copy_leaf(int leaf) {
    Buffer& buffer = leaf_buffers_[leaf];
    if (buffer->is_on_host()) externals_[leaf] = buffer = copy_of(buffer);
  }

  ir::CellUse use_of(const UsedVariable& variable) {
    ir::CellUse use{.cell = variable.cell.get(),
                    .writes = variable.written.has_value(),
                    .reads_as = variable.is_read ? &variable.old_type : nullptr};
    if (variable.leaf) use.before = std::move(leaf_buffers_[*variable.leaf]);
    if (variable.written) use.type = &values_[*variable.written].type;
    use.may_overwrite = variable.leaf && variable.written && values_[*variable.written].output &&
                        !variable.is_passed_on;
    use.keeps_result = true;
    return use;
  }

  void take_current_values(std::span<ir::CellUse> uses) {
    for (Value& value : values_) {
      if (value.variable) value.buffer = ir::kept_value(uses[*value.variable]);
    }
    for (std::size_t i = 0; i < uses.size(); ++i) {
      if (variables_[i].leaf) externals_[*variables_[i].leaf] = uses[i].before;
      if (uses[i].writes) uses[i].fresh = values_[*variables_[i].written].buffer;
    }
  }

  static void take_room(Value& value, const ir::CellUse& use) {
    if (use.cell != ir::effects_cell().get()) value.buffer = use.fresh ? use.fresh : use.before;
  }

  void compute() {
    for (const int index : computed_) {
      Value& value = values_[index];
      if (!value.buffer) value.buffer = allocate_buffer(ir::bytes_in(value.type));
      externals_.emplace_back(value.buffer);
    }
    if (executable_) executable_->run(externals_);
  }

  void publish_computed() {
    const std::scoped_lock lock(history_mutex());
    for (const int index : computed_) {
      if (const auto node = values_[index].node.lock()) publish(*node, values_[index].buffer);
    }
  }

  std::vector<Value> values_;
  /// Places in `values_`.
  std::vector<int> results_, computed_;
  std::unordered_map<const Node*, int> value_of_;
  std::vector<UsedVariable> variables_;
  std::unordered_map<const Node*, std::size_t> variable_of_;
  std::vector<Tensor> roots_;

  std::vector<Buffer> leaf_buffers_;
  std::vector<ElementBits> numbers_;
  plan::Interface interface_;
  std::vector<External> externals_;
  ExecutablePtr executable_;
};

}  // namespace

std::vector<Tensor> evaluate(std::vector<Tensor> results, std::vector<ir::Scope::Entry> entries) {
  Evaluation evaluation(results, entries);
  results.clear();
  entries.clear();
  return evaluation.run();
}

}  // namespace weft::runtime

namespace weft {

void eval(const std::vector<Tensor>& tensors) {
  const auto is_done = [](const Tensor& x) { return ir::Node::of(x).evaluated(); };
  if (!std::ranges::all_of(tensors, is_done)) runtime::evaluate(tensors);
}

void release_caches() {
  {
    const std::scoped_lock lock(runtime::history_mutex());
    runtime::plans() = {};
  }
  for (const plan::Backend* backend : runtime::open_backends()) backend->release_caches();
  release_pooled_blocks();
}

}  // namespace weft
