#include "ir/node.h"

#include <algorithm>

#include "core/axes.h"
#include "core/error.h"
#include "ir/print.h"
#include "ir/scope.h"

namespace weft::ir {
namespace {

std::atomic<std::uint64_t> serials{0};

bool has_named_setting(const Primitive& op) {
  if (const auto* check = std::get_if<Check>(&op)) return check->shape.is_named();
  const auto* loop = std::get_if<Loop>(&op);
  return loop != nullptr && loop->shape.is_named();
}

Device device_of(const Node& node) {
  if (const auto* input = std::get_if<Input>(&node.op)) return input->device;
  if (const auto* data = std::get_if<Data>(&node.op)) return data->device;
  if (const auto* identity = std::get_if<Identity>(&node.op))
    return identity->device != nullptr ? identity->device : Node::of(node.inputs[0]).device;
  if (is<Callback>(node.op)) return nullptr;
  if (is<Collective>(node.op)) return Node::of(node.inputs[0]).device;
  Device device = nullptr;
  for (const Tensor& x : node.inputs) {
    const Device own = Node::of(x).device;
    if (own != nullptr && device != nullptr && own != device)
      fail(name_of(node.op), "its operands are on {} and {}; move one with to()", *device, *own);
    if (own != nullptr) device = own;
  }
  return device;
}

std::shared_ptr<Node> make_node(Primitive&& op, std::vector<Tensor>&& inputs) {
  auto node = std::make_shared<Node>(std::move(op), std::move(inputs));
  if (is<Identity>(node->op) && has_handles(Node::of(node->inputs[0]).op))
    Node::of(node->inputs[0]).handles.push_back(node);
  log(*node);
  return node;
}

bool is_symbolic(const Node& node) {
  return is<Input, Size>(node.op) || node.types[0].shape.is_named() || has_named_setting(node.op) ||
         std::ranges::any_of(node.inputs, [](const Tensor& x) { return Node::of(x).symbolic; });
}

/// False, with nothing moved, if memory has run out.
bool try_to_move(std::vector<Tensor>& from, std::vector<Tensor>& to) try {
  to.insert(to.end(), std::move_iterator(from.begin()), std::move_iterator(from.end()));
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

}  // namespace

Node::Node(Primitive primitive, std::vector<Tensor> operands)
    : op(std::move(primitive)),
      inputs(std::move(operands)),
      types(result_types(op, inputs)),
      serial(serials.fetch_add(1, std::memory_order_relaxed)),
      symbolic(is_symbolic(*this)),
      device(device_of(*this)),
      differentiation(Scope::differentiation()) {
  check_shape(name_of(op), types[0].shape);
}

// Letting each node destroy its inputs would take one stack frame for each link of a long chain,
// so the outermost destructor collects them and drops them in a loop.
Node::~Node() {
  thread_local std::vector<Tensor>* doomed = nullptr;
  if (doomed != nullptr && try_to_move(inputs, *doomed)) return;
  std::vector<Tensor>* const outer = std::exchange(doomed, &inputs);
  while (!inputs.empty()) {
    const Tensor last = std::move(inputs.back());
    inputs.pop_back();
  }
  doomed = outer;
}

Node& Node::of(const Tensor& tensor) {
  if (!tensor.defined())
    fail("Tensor", "this tensor is undefined: it has never been given a value");
  return *tensor.node_;
}

Tensor Node::output(int index) {
  Tensor tensor;
  tensor.node_ = shared_from_this();
  tensor.output_ = index;
  return tensor;
}

std::vector<Tensor> Node::outputs() {
  std::vector<Tensor> all(types.size());
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = output(static_cast<int>(i));
  return all;
}

void Node::set_value(Buffer buffer) {
  value = std::move(buffer);
  has_value.store(true, std::memory_order_release);
}

std::uint64_t next_serial() { return serials.load(std::memory_order_relaxed); }

Phase new_checkpoint_phase() {
  static std::atomic<Phase> last = kPlainPhase;
  return ++last;
}

std::vector<Tensor> emit_all(Primitive op, std::vector<Tensor> inputs) {
  return make_node(std::move(op), std::move(inputs))->outputs();
}

Tensor emit(Primitive op, std::vector<Tensor> inputs) {
  return make_node(std::move(op), std::move(inputs))->output(0);
}

Tensor data_tensor(const TensorType& type, Buffer buffer, Device device) {
  Tensor tensor = emit(Data{type.dtype, type.shape, device});
  Node::of(tensor).set_value(std::move(buffer));
  return tensor;
}

std::size_t bytes_in(const TensorType& type) {
  return addressable(static_cast<std::uint64_t>(type.shape.numel().value()) * size_of(type.dtype));
}

}  // namespace weft::ir

namespace weft {

const TensorType& Tensor::type() const { return ir::Node::of(*this).types[output_]; }

std::int64_t Tensor::size(Axis axis) const {
  const int along = resolve_axis("size", axis, shape());
  if (shape()[along].is_named())
    fail("size",
         "axis {} of {} has a named size, but a number is needed: trace with numbers, as a "
         "Runner::Tracer can, or in your own code use shape()[axis]",
         along, shape());
  return shape()[along].value();
}

}  // namespace weft
