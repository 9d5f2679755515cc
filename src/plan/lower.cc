#include <algorithm>
#include <unordered_map>

#include "core/error.h"
#include "core/util.h"
#include "ir/key.h"
#include "plan/planner.h"

namespace weft::plan {
namespace {

/// A node's output: a view of a storage, or with kNoStorage, `bits` everywhere.
struct Value : View {
  ElementBits bits = 0;
  bool is_constant() const { return storage == kNoStorage; }
};

using Values = std::vector<Value>;

Value constant(const TensorType& type, ElementBits bits) {
  return {{kNoStorage, type.dtype, Layout().broadcast(type.shape.sizes())}, bits};
}

Value with_layout(Value value, Layout layout) {
  value.layout = std::move(layout);
  return value;
}

bool is_empty(const View& view) { return view.layout.numel() == 0; }

/// A map's result lies as its first full operand does, so that layouts flow through a network.
AxisOrder order_following(const Values& inputs) {
  const auto full = std::ranges::find_if(
      inputs, [](const Value& x) { return x.layout.distinct_elements() == x.layout.numel(); });
  return full != inputs.end() ? full->layout.memory_order()
                              : row_major_order(inputs[0].layout.rank());
}

/// Adds an instruction that gives the value, and returns its number.
int read_into(Kernel& kernel, const Value& value) {
  std::vector<Instruction>& code = kernel.program.code;
  if (value.is_constant()) {
    code.push_back({Literal{value.bits}, value.dtype});
  } else {
    code.push_back({Load{static_cast<int>(kernel.inputs.size())}, value.dtype});
    kernel.inputs.push_back(value);
  }
  return static_cast<int>(code.size()) - 1;
}

class Lowering {
 public:
  explicit Lowering(const Backend& backend) : backend_(backend) {}

  void add_input(const Tensor& input) {
    const View view = temporary(input.type(), row_major_order(input.rank()));
    make_external(view.storage);
    values_[&ir::Node::of(input)] = {{view}};
  }

  void add_node(const ir::Node& node) {
    if (values_.contains(&node)) return;
    Values inputs;
    for (const Tensor& x : node.inputs) inputs.push_back(value_of(x));
    Values& outputs = values_[&node];
    if (node.types[0].shape.numel() == 0) {
      for (const TensorType& type : node.types) outputs.push_back(constant(type, 0));
    } else {
      outputs = std::visit([&](const auto& op) { return lower(op, inputs, node.types); }, node.op);
    }
  }

  /// Returns the output's storage: the one that the value has, if it is laid out as callers expect.
  int add_output(const Tensor& output) {
    Value value = value_of(output);
    const bool fits = !value.is_constant() && !draft.storages[value.storage].is_external() &&
                      value.layout.is_row_major() &&
                      value.bytes() == draft.storages[value.storage].bytes;
    if (!fits) value = copy(value, row_major_order(output.rank()));
    make_external(value.storage);
    return value.storage;
  }

  Draft draft;

 private:
  using Types = std::vector<TensorType>;

  const Value& value_of(const Tensor& x) const {
    return values_.at(&ir::Node::of(x))[ir::Node::output_of(x)];
  }

  void make_external(int storage) {
    draft.storages[storage].place = Storage::Place::external;
    draft.storages[storage].position = externals_++;
  }

  View temporary(const TensorType& type, const AxisOrder& order) {
    return draft.add_temporary(type.dtype, Layout::dense(type.shape.sizes(), order));
  }

  void write(const Value& from, const View& to) {
    if (is_empty(to)) return;
    Kernel kernel{Map{}, {}, {to}};
    kernel.program.results = {read_into(kernel, from)};
    draft.kernels.push_back(std::move(kernel));
  }

  Value copy(const Value& value, const AxisOrder& order) {
    const View result = temporary({value.dtype, value.shape()}, order);
    write(value, result);
    return {result};
  }

  /// Kernels that want one value in one order read the same copy.
  View shared_copy(const Value& value, const AxisOrder& order) {
    ir::Key key;
    key.add(value.storage);
    key.add(value.layout.offset);
    key.add(std::array{value.layout.shape, value.layout.strides});
    key.add(order);
    const auto known = copies_.find(key.bytes());
    return known != copies_.end() ? known->second : copies_[key.bytes()] = copy(value, order);
  }

  /// The value in memory, and dense in `order` if there is one.
  View in_memory(const Value& value, const std::optional<AxisOrder>& order) {
    if (!value.is_constant()) {
      if (order && !value.layout.is_dense_in(*order)) return shared_copy(value, *order);
      return value;
    }
    if (order) return copy(value, *order);
    const Value scalar = copy(with_layout(value, {}), {});
    return with_layout(scalar, scalar.layout.broadcast(value.shape()));
  }

  Values add_kernel(Kernel kernel, const Types& types, const AxisOrder& order) {
    Values results;
    for (const TensorType& type : types) {
      results.push_back({kernel.outputs.emplace_back(temporary(type, order))});
    }
    draft.kernels.push_back(std::move(kernel));
    return results;
  }

  static Values lower(const OneOf<ir::Input, ir::Data, ir::Size> auto& op, const Values&,
                      const Types&) {
    fail("plan", "the function has a free {}", op.name());
  }

  static Values lower(const ir::Constant& op, const Values&, const Types& types) {
    return {constant(types[0], op.bits)};
  }

  static Values lower(const ir::Identity&, const Values& in, const Types&) { return in; }

  static Values lower(const ir::Permute& op, const Values& in, const Types&) {
    return {with_layout(in[0], in[0].layout.with_axes(op.axes))};
  }

  static Values lower(const ir::Broadcast& op, const Values& in, const Types&) {
    return {with_layout(in[0], in[0].layout.broadcast(op.shape.sizes()))};
  }

  static Values lower(const ir::Slice& op, const Values& in, const Types&) {
    return {with_layout(in[0], in[0].layout.sliced(op.start, op.step, op.shape.sizes()))};
  }

  Values lower(const ir::Reshape& op, const Values& in, const Types&) {
    const Extents shape = op.shape.sizes();
    if (const auto layout = in[0].layout.reshaped(shape)) return {with_layout(in[0], *layout)};
    return {
        with_layout(copy(in[0], row_major_order(in[0].layout.rank())), Layout::row_major(shape))};
  }

  Values lower(const ir::Pad& op, const Values& in, const Types& types) {
    const Value padded = copy(constant(types[0], 0), order_following(in));
    write(in[0], with_layout(padded, padded.layout.sliced(op.start, op.step, in[0].shape())));
    return {padded};
  }

  Values lower(const OneOf<ir::Unary, ir::Binary, ir::Select, ir::Cast> auto& op, const Values& in,
               const Types& types) {
    Kernel kernel{Map{}, {}, {}};
    Instruction instruction{op, types[0].dtype};
    for (const Value& x : in) instruction.arguments.push_back(read_into(kernel, x));
    kernel.program.results = {static_cast<int>(kernel.program.code.size())};
    kernel.program.code.push_back(std::move(instruction));
    return add_kernel(std::move(kernel), types, order_following(in));
  }

  Values lower(const ir::Reduce& op, const Values& in, const Types& types) {
    if (is_empty(in[0])) return {constant(types[0], op.identity(types[0].dtype))};
    return add_kernel({op, {in_memory(in[0], {})}, {}, load_only(in[0].dtype)}, types,
                      in[0].layout.memory_order());
  }

  template <OneOf<ir::Matmul, ir::Conv, ir::MaxPool, ir::Unpool, ir::Gather, ir::ScatterAdd,
                  ir::Iota, ir::Fused>
                Op>
  Values lower(const Op& op, const Values& in, const Types& types) {
    // These sum over their inputs. A gather from nothing must still run, to report its indices.
    if (!std::same_as<Op, ir::Gather> && std::ranges::any_of(in, is_empty))
      return {constant(types[0], 0)};
    Kernel kernel{op, {in.begin(), in.end()}, {}};
    Orders orders = backend_.orders_for(kernel);
    orders.inputs.resize(in.size());
    for (std::size_t i = 0; i < in.size(); ++i)
      kernel.inputs[i] = in_memory(in[i], orders.inputs[i]);
    if (kernel.is_product()) kernel.program = {{{Product{}, types[0].dtype}}, {0}};
    return add_kernel(std::move(kernel), types,
                      orders.output.value_or(row_major_order(types[0].shape.rank())));
  }

  const Backend& backend_;
  std::unordered_map<const ir::Node*, Values> values_;
  std::unordered_map<std::string, View> copies_;
  std::int64_t externals_ = 0;
};

}  // namespace

Draft lower(const ir::Function& function, const std::vector<Donation>& donations,
            const Backend& backend) {
  Lowering lowering(backend);
  for (const Tensor& input : function.inputs) lowering.add_input(input);
  for (const ir::Node* node : ir::sorted_nodes(function.outputs)) lowering.add_node(*node);
  std::vector<int> outputs;
  for (const Tensor& output : function.outputs) outputs.push_back(lowering.add_output(output));
  for (const auto [input, output] : donations)
    lowering.draft.storages[outputs[output]].donor = input;
  return std::move(lowering.draft);
}

}  // namespace weft::plan
