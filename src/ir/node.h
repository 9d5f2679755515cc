#pragma once

#include <weft/tensor.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/buffer.h"
#include "ir/phase.h"
#include "ir/primitives.h"

namespace weft::ir {

/// A primitive applied to tensors; a Tensor is one output of a node. Users' lazy values and the
/// bodies of graphs are both made of nodes, but never share one, because evaluation changes a
/// user's node: it gains a `value` and drops `inputs`, under the runtime's history lock.
struct Node : std::enable_shared_from_this<Node> {
  Node(Primitive primitive, std::vector<Tensor> operands);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  static Node& of(const Tensor& tensor);
  static int output_of(const Tensor& tensor) { return tensor.output_; }
  /// The tensors that refer to this one's node, or to another of its outputs.
  static long holders(const Tensor& tensor) { return tensor.node_.use_count(); }

  /// Whether nothing else refers to this evaluated tensor or to its elements.
  static bool is_unshared(const Tensor& tensor) {
    return has_holders(tensor.node_, 1) && has_holders(tensor.node_->value, 1);
  }

  Tensor output(int index);
  std::vector<Tensor> outputs();

  bool evaluated() const { return has_value.load(std::memory_order_acquire); }
  void set_value(Buffer buffer);

  const Primitive op;
  std::vector<Tensor> inputs;
  const std::vector<TensorType> types;
  /// Rises with each node made, so a node's inputs are always older.
  const std::uint64_t serial;
  /// Depends on an Input or a named size, and so cannot be evaluated.
  const bool symbolic;
  const Device device;
  const Phase phase = InPhase::current();
  /// While this lives, a gradient may yet be taken through the node, so it must keep its inputs.
  const std::weak_ptr<const void> differentiation;

  /// Only a node with one output is ever evaluated. Users hold the outputs of a Loop or a
  /// Collective through Identity nodes, which it lists, so that one run of it can serve them all.
  std::vector<std::weak_ptr<Node>> handles;
  Buffer value;
  std::atomic<bool> has_value = false;
  /// Has been computed on the way to another value, without being kept.
  bool computed_before = false;
};

/// No node made so far has this serial or a higher one.
std::uint64_t next_serial();

std::vector<Tensor> emit_all(Primitive op, std::vector<Tensor> inputs);
/// The first output of a new node.
Tensor emit(Primitive op, std::vector<Tensor> inputs = {});

Tensor data_tensor(const TensorType& type, Buffer buffer, Device device = nullptr);
/// An evaluated tensor's elements.
inline const Buffer& buffer_of(const Tensor& tensor) { return Node::of(tensor).value; }
std::size_t bytes_in(const TensorType& type);

inline bool same_value(const Tensor& a, const Tensor& b) {
  return &Node::of(a) == &Node::of(b) && Node::output_of(a) == Node::output_of(b);
}

/// A tensor as a key in an ordered map.
using ValueId = std::pair<std::uint64_t, int>;
inline ValueId id_of(const Tensor& x) { return {Node::of(x).serial, Node::output_of(x)}; }

/// The tensor's primitive, if it is an Op.
template <class Op>
const Op* made_by(const Tensor& tensor) {
  return std::get_if<Op>(&Node::of(tensor).op);
}
template <class Op>
bool made_by(const Tensor& tensor, typename Op::Kind kind) {
  const Op* op = made_by<Op>(tensor);
  return op != nullptr && op->kind == kind;
}
inline const Tensor& operand(const Tensor& tensor, int index) {
  return Node::of(tensor).inputs[index];
}

}  // namespace weft::ir
