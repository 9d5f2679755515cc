#pragma once

// A lazy tensor's history is the nodes that lead to it from evaluated ones.

#include <mutex>
#include <span>
#include <vector>

#include "ir/function.h"
#include "ir/key.h"

namespace weft::runtime {

/// Held to walk or change nodes that another thread might be evaluating; never while computing.
std::mutex& history_mutex();

/// The history of some unevaluated tensors, as a function of its leaves. It is valid while the
/// mutex is held.
class History {
 public:
  /// Leaves that share their elements become one, but for those that `stays_apart` names.
  History(std::span<const Tensor> roots, detail::FunctionRef<bool(const ir::Node&)> stays_apart);

  /// Equal for two histories exactly when `function` is.
  const ir::Key& key() const { return key_; }
  ir::Function function() const;

  /// The function's arguments: evaluated tensors, and users' numbers.
  const std::vector<Tensor>& leaves() const { return leaves_; }
  /// The tensor's place in `leaves`, if it is one.
  std::optional<int> leaf_number(const Tensor& x) const;
  /// The roots, then other values that are worth keeping because the program still holds them.
  const std::vector<Tensor>& outputs() const { return outputs_; }

 private:
  std::uint32_t position_of(const Tensor& x) const;
  void add_other_handles();
  void describe_nodes(detail::FunctionRef<bool(const ir::Node&)> stays_apart);
  void add_values_worth_keeping();

  std::vector<ir::Node*> nodes_;
  std::vector<std::uint64_t> serials_;
  std::vector<Tensor> leaves_;
  std::vector<Tensor> outputs_;
  std::unordered_map<const ir::Node*, int> number_of_leaf_;
  ir::Key key_;
};

/// Gives a node its value, and drops its history unless a gradient may need it. The mutex is held.
void publish(ir::Node& node, Buffer value);

}  // namespace weft::runtime
