#pragma once

// What lowering builds a draft with.

#include <algorithm>
#include <unordered_map>

#include "ir/key.h"
#include "plan/planner.h"

namespace weft::plan {

/// A node's output: a view of a storage, or with kNoStorage, `bits` everywhere.
struct Value : View {
  ElementBits bits = 0;
  /// Whether it depends only on steady inputs. It is set only on a node's outputs.
  bool is_steady = false;
  bool is_constant() const { return storage == kNoStorage; }
};

using Values = std::vector<Value>;
using Types = std::vector<TensorType>;

inline Value constant(const TensorType& type, ElementBits bits) {
  return {{kNoStorage, type.dtype, Layout().broadcast(type.shape.sizes())}, bits};
}

inline Value with_layout(Value value, Layout layout) {
  value.layout = std::move(layout);
  return value;
}

inline bool is_empty(const View& view) { return view.layout.numel() == 0; }

/// A map's result lies as its first full operand does, so that layouts flow through a network.
inline AxisOrder order_following(const Values& inputs) {
  const auto full = std::ranges::find_if(
      inputs, [](const Value& x) { return x.layout.distinct_elements() == x.layout.numel(); });
  return full != inputs.end() ? full->layout.memory_order()
                              : row_major_order(inputs[0].layout.rank());
}

/// The instruction that gives the value.
inline int read_into(Kernel& kernel, const Value& value) {
  if (!value.is_constant()) return kernel.load(value);
  kernel.program.code.push_back({Literal{value.bits}, value.dtype});
  return static_cast<int>(kernel.program.code.size()) - 1;
}

inline View part_of(View view, int axis, std::int64_t start, std::int64_t size) {
  view.layout.offset += start * view.layout.strides[axis];
  view.layout.shape[axis] = size;
  return view;
}

class Builder {
 public:
  explicit Builder(const Backend& target) : backend(target) {}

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

  /// Kernels that want one value in one form read the same copy.
  View shared(const Value& value, const auto& form, const auto& make) {
    ir::Key key;
    key.add(value.storage);
    key.add(value.bits);
    key.add(value.dtype);
    key.add(value.layout.offset);
    key.add(std::array{value.layout.shape, value.layout.strides});
    key.add(form);
    const auto known = copies_.find(key.bytes());
    return known != copies_.end() ? known->second : copies_[key.bytes()] = make();
  }

  /// The value in memory, and dense in `order` if there is one.
  View in_memory(const Value& value, const std::optional<AxisOrder>& order) {
    if (!value.is_constant()) {
      if (order && !value.layout.is_dense_in(*order))
        return shared(value, *order, [&] { return copy(value, *order); });
      return value;
    }
    if (order) return copy(value, *order);
    const Value one = with_layout(value, {});
    const Value scalar{shared(one, AxisOrder(), [&] { return copy(one, {}); })};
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

  /// A kernel with no outputs yet, and the order that the back end wants them in.
  std::pair<Kernel, std::optional<AxisOrder>> with_inputs_as_asked(Kernel kernel,
                                                                   const Values& in) {
    Orders orders = backend.orders_for(kernel);
    orders.inputs.resize(in.size());
    for (std::size_t i = 0; i < in.size(); ++i)
      kernel.inputs[i] = in_memory(in[i], orders.inputs[i]);
    return {std::move(kernel), std::move(orders.output)};
  }

  const Backend& backend;
  Draft draft;

 private:
  std::unordered_map<std::string, View> copies_;
};

/// With the padding and the packed weights that the back end wants. No operand is empty.
Value lower_product(Builder& builder, const ir::Matmul& op, const Values& in,
                    const TensorType& type);
Value lower_product(Builder& builder, ir::Conv op, Values in, const TensorType& type);
/// As a matmul, so that it takes an epilogue.
Value lower_block_matmul(Builder& builder, Values in, const TensorType& type);

}  // namespace weft::plan
