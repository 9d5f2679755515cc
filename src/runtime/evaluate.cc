#include "runtime/evaluate.h"

#include <weft/device.h>

#include <algorithm>
#include <unordered_map>

#include "core/error.h"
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
  static auto* const cache = new LruCache<ExecutablePtr>;
  return *cache;
}

/// Evaluates a number, or a reshape of evaluated data, without a plan.
bool is_evaluated_for_free(const Tensor& x) {
  Node& node = Node::of(x);
  if (node.evaluated()) return true;
  if (const auto* constant = std::get_if<ir::Constant>(&node.op)) {
    const Buffer buffer = allocate_buffer(sizeof constant->bits);
    std::memcpy(buffer.get(), &constant->bits, sizeof constant->bits);
    publish(node, buffer);
  } else if (ir::is<ir::Reshape, ir::Identity>(node.op) && Node::of(node.inputs[0]).evaluated()) {
    publish(node, ir::buffer_of(node.inputs[0]));
  }
  return node.evaluated();
}

class Evaluation {
 public:
  /// Finds the plan. From here on, only what the program itself holds keeps any node alive.
  Evaluation(const std::vector<Tensor>& results, const std::vector<ir::Scope::Entry>& entries) {
    std::unique_lock lock(history_mutex());
    for (const Tensor& x : results) results_.push_back(add_value(x, false));
    for (const ir::Scope::Entry& entry : entries) {
      if (entry.written)
        writes_.push_back(
            {entry.cell, add_value(entry.current, true), ir::buffer_of(entry.initial).get()});
    }
    if (roots_.empty()) return;

    const History history(std::exchange(roots_, {}));
    for (std::size_t i = computed_.size(); i < history.outputs().size(); ++i)
      add_computed(history.outputs()[i]);
    take_leaves(history.leaves());
    const plan::Backend& backend = default_backend();
    ir::Key key = history.key();
    key.add(&backend);
    key.add(donations_);
    executable_ = plans()[key.bytes()];
    if (executable_) return;

    const ir::Function function = history.function();
    lock.unlock();
    executable_ = backend.prepare(plan::make_plan(function, donations_, backend));
    lock.lock();
    plans()[key.bytes()] = executable_;
  }

  std::vector<Tensor> run() {
    std::vector<ir::CellUse> uses;
    for (const Write& write : writes_) {
      const Value& value = values_[write.value];
      uses.push_back(
          {.cell = write.cell.get(), .type = &value.type, .writes = true, .fresh = value.buffer});
      if (write.leaf) uses.back().before = std::move(leaf_buffers_[*write.leaf]);
    }
    {
      ir::CellLock cells(uses, ir::CellLock::Reads::given);
      cells.prepare_writes();
      for (std::size_t i = 0; i < uses.size(); ++i) {
        values_[writes_[i].value].buffer = uses[i].fresh ? uses[i].fresh : uses[i].before;
      }
      compute();
      cells.commit();
    }
    publish_computed();
    std::vector<Tensor> results;
    for (const int index : results_)
      results.push_back(ir::data_tensor(values_[index].type, values_[index].buffer));
    return results;
  }

 private:
  struct Value {
    TensorType type;
    /// Null until it has room.
    Buffer buffer = nullptr;
    std::weak_ptr<Node> node = {};
    /// Its place among the plan's outputs.
    std::optional<int> output = {};
  };

  struct Write {
    ir::CellPtr cell;
    int value;
    const std::byte* old_elements;
    /// The leaf that is the variable's old value.
    std::optional<int> leaf = {};
  };

  /// A variable's value is an output of its own, since it may go where the old value was.
  int add_value(const Tensor& x, bool for_variable) {
    if (Node::of(x).symbolic) {
      fail("eval",
           "this {} tensor depends on the arguments or variables of a function that is or was "
           "being traced by compile or trace, so it has no value. Return it from the function and "
           "read "
           "it outside, or use where() in place of a branch",
           x.type());
    }
    if (is_evaluated_for_free(x)) {
      values_.push_back({x.type(), ir::buffer_of(x)});
    } else if (const auto [known, is_new] = value_of_.emplace(&Node::of(x), values_.size());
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
    values_.push_back({x.type(), nullptr, Node::of(x).weak_from_this(), computed_.size() - 1});
  }

  void take_leaves(const std::vector<Tensor>& leaves) {
    std::unordered_map<const std::byte*, int> leaf_at;
    numbers_.reserve(leaves.size());  // Their addresses must hold.
    for (const Tensor& leaf : leaves) {
      if (Node::of(leaf).evaluated()) {
        leaf_at.emplace(ir::buffer_of(leaf).get(), externals_.size());
        externals_.push_back(leaf_buffers_.emplace_back(ir::buffer_of(leaf)).get());
      } else {
        leaf_buffers_.emplace_back();
        externals_.push_back(reinterpret_cast<std::byte*>(
            &numbers_.emplace_back(ir::made_by<ir::Constant>(leaf)->bits)));
      }
    }
    for (Write& write : writes_) {
      const Value& value = values_[write.value];
      const auto leaf = leaf_at.find(write.old_elements);
      if (!value.output || leaf == leaf_at.end() || leaves[leaf->second].type() != value.type)
        continue;
      write.leaf = leaf->second;
      donations_.push_back({leaf->second, *value.output});
      leaf_at.erase(leaf);
    }
  }

  void compute() {
    for (const int index : computed_) {
      Value& value = values_[index];
      if (!value.buffer) value.buffer = allocate_buffer(ir::bytes_in(value.type));
      externals_.push_back(value.buffer.get());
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
  std::vector<Write> writes_;
  std::vector<Tensor> roots_;

  std::vector<Buffer> leaf_buffers_;
  std::vector<ElementBits> numbers_;
  std::vector<plan::Donation> donations_;
  std::vector<std::byte*> externals_;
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
  release_pooled_blocks();
}

}  // namespace weft
