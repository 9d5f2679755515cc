#include <algorithm>
#include <unordered_map>

#include "core/error.h"
#include "core/util.h"
#include "ir/key.h"
#include "ops/windows.h"
#include "plan/planner.h"

namespace weft::plan {
namespace {

/// A node's output: a view of a storage, or with kNoStorage, `bits` everywhere.
struct Value : View {
  ElementBits bits = 0;
  /// Whether it depends only on steady inputs. It is set only on a node's outputs.
  bool is_steady = false;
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

/// The instruction that gives the value.
int read_into(Kernel& kernel, const Value& value) {
  if (!value.is_constant()) return kernel.load(value);
  kernel.program.code.push_back({Literal{value.bits}, value.dtype});
  return static_cast<int>(kernel.program.code.size()) - 1;
}

/// Images as [batch, channels, taps..., windows...], for this shape.
Layout unfolded(const Layout& images, const ir::Window& window, const Extents& shape) {
  Layout windows{shape, {images.strides[0], images.strides[1]}, images.offset};
  for (int i = 0; i < window.rank(); ++i)
    windows.strides.push_back(images.strides[2 + i] * window.dilation[i]);
  for (int i = 0; i < window.rank(); ++i)
    windows.strides.push_back(images.strides[2 + i] * window.stride[i]);
  return windows;
}

View part_of(View view, int axis, std::int64_t start, std::int64_t size) {
  view.layout.offset += start * view.layout.strides[axis];
  view.layout.shape[axis] = size;
  return view;
}

class Lowering {
 public:
  explicit Lowering(const Backend& backend) : backend_(backend) {}

  void add_input(const Tensor& input, const Layout* layout, bool is_steady) {
    values_[&ir::Node::of(input)] = {{external(input.type(), layout), 0, is_steady}};
  }

  void add_node(const ir::Node& node) {
    if (values_.contains(&node)) return;
    Values inputs;
    for (const Tensor& x : node.inputs) inputs.push_back(value_of(x));
    Values& outputs = values_[&node];
    if (std::ranges::all_of(node.types,
                            [](const TensorType& type) { return type.shape.numel() == 0; })) {
      for (const TensorType& type : node.types) outputs.push_back(constant(type, 0));
    } else {
      outputs = std::visit([&](const auto& op) { return lower(op, inputs, node.types); }, node.op);
    }
    const bool is_steady = std::ranges::all_of(inputs, &Value::is_steady);
    for (Value& output : outputs) output.is_steady = is_steady;
  }

  /// Returns the output's storage: the one that the value has, if it is laid out as callers expect.
  int add_output(const Tensor& output, const Layout* layout) {
    const Value& value = value_of(output);
    const bool fits = layout == nullptr && !value.is_constant() &&
                      !draft.storages[value.storage].is_external() && value.layout.is_row_major() &&
                      value.bytes() == draft.storages[value.storage].bytes;
    if (fits) {
      make_external(value.storage);
      return value.storage;
    }
    const View view = external(output.type(), layout);
    write(value, view);
    return view.storage;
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

  View external(const TensorType& type, const Layout* layout) {
    View view = temporary(type, row_major_order(type.shape.rank()));
    make_external(view.storage);
    if (layout == nullptr) return view;
    draft.storages[view.storage].bytes = 0;
    view.layout = *layout;
    return view;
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

  static Values lower(const ir::Custom&, const Values& in, const Types&) { return {in[0]}; }

  /// To wait for another value, a copy loads one of its elements and does nothing with it.
  Values lower(const ir::Identity&, const Values& in, const Types& types) {
    if (in.size() == 1 || in[1].is_constant()) return {in[0]};
    Kernel kernel{Map{}, {}, {}};
    kernel.load(with_layout(in[1], Layout{{}, {}, in[1].layout.offset}.broadcast(in[0].shape())));
    kernel.program.results = {read_into(kernel, in[0])};
    return add_kernel(std::move(kernel), types, order_following({in[0]}));
  }

  static Values lower(const ir::Unfold& op, const Values& in, const Types&) {
    return {with_layout(in[0], unfolded(in[0].layout, op.window, op.shape.sizes()))};
  }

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

  Values lower(const ir::Pad& op, const Values& in, const Types&) {
    const Value padded = copy(with_layout(in[1], in[1].layout.broadcast(op.shape.sizes())),
                              order_following({in[0]}));
    write(in[0], with_layout(padded, padded.layout.sliced(op.start, op.step, in[0].shape())));
    return {padded};
  }

  Values lower(const ir::Concat& op, const Values& in, const Types& types) {
    constexpr std::int64_t kMostInterleaved = 8;
    const View whole = temporary(types[0], order_following(in));
    // Pieces that alternate within a cache line are written together, by one kernel.
    const bool interleaved =
        std::ssize(in) <= kMostInterleaved &&
        in[0].shape()[op.axis] * whole.layout.strides[op.axis] <= kMostInterleaved &&
        std::ranges::all_of(in, [&](const Value& x) { return x.shape() == in[0].shape(); });
    Kernel together{Map{}, {}, {}};
    std::int64_t start = 0;
    for (const Value& piece : in) {
      const View place = part_of(whole, op.axis, start, piece.shape()[op.axis]);
      start += piece.shape()[op.axis];
      if (!interleaved) {
        write(piece, place);
        continue;
      }
      together.outputs.push_back(place);
      together.program.results.push_back(read_into(together, piece));
    }
    if (interleaved) draft.kernels.push_back(std::move(together));
    return {{whole}};
  }

  /// Each kernel adds one tap of every window, or all taps along the axes where windows lie apart.
  Values lower(const ir::Fold& op, const Values& in, const Types& types) {
    const Value images = copy(constant(types[0], 0), row_major_order(types[0].shape.rank()));
    if (is_empty(in[0])) return {images};
    std::vector<std::pair<View, Value>> parts{
        {with_layout(images, unfolded(images.layout, op.window, in[0].shape())), in[0]}};
    for (int i = 0; i < op.window.rank(); ++i) {
      if (op.window.reach(i) <= op.window.stride[i]) continue;
      for (const auto& [to, from] : std::exchange(parts, {})) {
        for (std::int64_t tap = 0; tap < op.window.size[i]; ++tap)
          parts.emplace_back(part_of(to, 2 + i, tap, 1),
                             with_layout(from, part_of(from, 2 + i, tap, 1).layout));
      }
    }
    for (const auto& [to, from] : parts) {
      if (parts.size() == 1) {
        write(from, to);
      } else {
        draft.kernels.push_back(map_of(ir::Binary{ir::Binary::add}, {{to}, from}, to.dtype));
        draft.kernels.back().outputs = {to};
      }
    }
    return {images};
  }

  Values lower(const ir::Scatter& op, const Values& in, const Types&) {
    const Value result = copy(in[0], row_major_order(in[0].layout.rank()));
    if (is_empty(in[2])) return {result};
    Kernel kernel = with_inputs_as_asked({op, {in[2], in[1]}, {}}, {in[2], in[1]}).first;
    kernel.outputs = {result};
    draft.kernels.push_back(std::move(kernel));
    return {result};
  }

  Values lower(const ir::Loop& op, const Values& in, const Types& types) {
    Interface interface;
    for (int carry = 0; carry < op.carries; ++carry) interface.donations.push_back({carry, carry});
    const Loop loop{std::make_shared<Plan>(make_plan(*op.body, interface, backend_)), op.carries,
                    op.sequences, op.shape[0].value(), op.reverse};
    return add_row_major_kernel(loop, in, types);
  }

  Values lower(const OneOf<ir::Check, ir::Callback> auto& op, const Values& in,
               const Types& types) {
    return add_row_major_kernel(op, in, types);
  }

  Values add_row_major_kernel(KernelOp op, const Values& in, const Types& types) {
    Kernel kernel{
        std::move(op),
        map_each(in,
                 [&](const Value& x) { return in_memory(x, row_major_order(x.layout.rank())); }),
        {}};
    Values results;
    for (const TensorType& type : types)
      results.push_back(
          {kernel.outputs.emplace_back(temporary(type, row_major_order(type.shape.rank())))});
    draft.kernels.push_back(std::move(kernel));
    return results;
  }

  static Kernel map_of(const auto& op, const Values& in, DType dtype) {
    Kernel kernel{Map{}, {}, {}};
    Instruction instruction{op, dtype,
                            map_each(in, [&](const Value& x) { return read_into(kernel, x); })};
    kernel.program.results = {static_cast<int>(kernel.program.code.size())};
    kernel.program.code.push_back(std::move(instruction));
    return kernel;
  }

  /// A kernel with no outputs yet, and the order that the back end wants them in.
  std::pair<Kernel, std::optional<AxisOrder>> with_inputs_as_asked(Kernel kernel,
                                                                   const Values& in) {
    Orders orders = backend_.orders_for(kernel);
    orders.inputs.resize(in.size());
    for (std::size_t i = 0; i < in.size(); ++i)
      kernel.inputs[i] = in_memory(in[i], orders.inputs[i]);
    return {std::move(kernel), std::move(orders.output)};
  }

  Values lower(const OneOf<ir::Unary, ir::Binary, ir::Select, ir::Cast> auto& op, const Values& in,
               const Types& types) {
    return add_kernel(map_of(op, in, types[0].dtype), types, order_following(in));
  }

  Values lower(const ir::Reduce& op, const Values& in, const Types& types) {
    if (is_empty(in[0])) return {constant(types[0], op.identity(types[0].dtype))};
    return add_kernel({op, {in_memory(in[0], {})}, {}, load_only(in[0].dtype)}, types,
                      in[0].layout.memory_order());
  }

  template <
      OneOf<ir::MaxPool, ir::Unpool, ir::Gather, ir::Cumulate, ir::Sort, ir::Iota, ir::Fused> Op>
  Values lower(const Op& op, const Values& in, const Types& types) {
    // These sum over their inputs. A gather from nothing must still run, to report its indices.
    if (!std::same_as<Op, ir::Gather> && std::ranges::any_of(in, is_empty))
      return {constant(types[0], 0)};
    auto [kernel, order] = with_inputs_as_asked({op, {in.begin(), in.end()}, {}}, in);
    return add_kernel(std::move(kernel), types,
                      order.value_or(row_major_order(types[0].shape.rank())));
  }

  /// Images with zeros around them.
  View padded(const Value& images, const Extents& padding) {
    const Extents& shape = images.shape();
    const View whole =
        temporary({images.dtype, ops::padded_shape(shape, padding)}, order_following({images}));
    View inside = whole;
    for (int axis = 2; axis < std::ssize(shape); ++axis) {
      const std::int64_t size = padding[axis - 2];
      View borders = part_of(inside, axis, 0, size);
      borders.layout.shape.push_back(2);
      borders.layout.strides.push_back((size + shape[axis]) * whole.layout.strides[axis]);
      write(constant({images.dtype, borders.shape()}, 0), borders);
      inside = part_of(inside, axis, size, shape[axis]);
    }
    write(images, inside);
    return whole;
  }

  View packed(const View& weights, const Packing& packing, bool are_filters) {
    View source = weights;
    AxisOrder filters_last = row_major_order(source.layout.rank());
    std::ranges::rotate(filters_last, filters_last.begin() + 1);
    if (are_filters) source.layout = source.layout.with_axes(filters_last);
    const Extents& shape = source.shape();
    const std::int64_t taps = packing.tile > 0
                                  ? (packing.tile + 2) * (packing.tile + 2)
                                  : source.layout.axes(1, source.layout.rank() - 1).numel();
    const View panels = draft.add_temporary(
        source.dtype,
        Layout::row_major({ceil_div(shape.back(), packing.panel), taps, shape[0], packing.panel}));
    draft.kernels.push_back({Pack{}, {source}, {panels}, {}, packing});
    return {panels.storage, panels.dtype, Layout::row_major(weights.shape())};
  }

  Values add_product(KernelOp op, const Packing& packing, const Values& in,
                     const TensorType& type) {
    auto [kernel, order] = with_inputs_as_asked(
        {std::move(op), {in[0], in[1]}, {}, {{{Product{}, type.dtype}}, {0}}, packing}, in);
    if (packing.panel > 0) {
      const View weights = kernel.inputs[1];
      kernel.inputs[1] = shared({weights}, packing, [&, is_conv = ir::is<ir::Conv>(kernel.op)] {
        return packed(weights, packing, is_conv);
      });
      if (packing.tile > 0) kernel.inputs.push_back(weights);
    }
    return add_kernel(std::move(kernel), {type},
                      order.value_or(row_major_order(type.shape.rank())));
  }

  Packing packing_for(KernelOp op, const Values& in) const {
    const bool is_weight = in[1].is_steady && !in[1].is_constant();
    return is_weight ? backend_.packing_for({std::move(op), {in[0], in[1]}, {}}) : Packing();
  }

  Values lower(const ir::Matmul& op, const Values& in, const Types& types) {
    if (std::ranges::any_of(in, is_empty)) return {constant(types[0], 0)};
    return add_product(op, packing_for(op, in), in, types[0]);
  }

  Values lower(ir::Conv op, const Values& in, const Types& types) {
    if (std::ranges::any_of(in, is_empty)) return {constant(types[0], 0)};
    const Packing packing = packing_for(op, in);
    const Extents padding = op.window.padding;
    if (!backend_.pads_separately() || packing.tile > 0 || std::ranges::max(padding) == 0)
      return add_product(op, packing, in, types[0]);
    std::ranges::fill(op.window.padding, 0);
    if (op.role != ir::Conv::input_grad) {
      const View images = shared(in[0], padding, [&] { return padded(in[0], padding); });
      return add_product(op, packing, {{images}, in[1]}, types[0]);
    }
    op.shape = ops::padded_shape(op.shape, padding);
    View images = add_product(op, packing, in, {types[0].dtype, op.shape})[0];
    for (int axis = 2; axis < images.layout.rank(); ++axis)
      images = part_of(images, axis, padding[axis - 2], types[0].shape[axis].value());
    return {{images}};
  }

  const Backend& backend_;
  std::unordered_map<const ir::Node*, Values> values_;
  std::unordered_map<std::string, View> copies_;
  std::int64_t externals_ = 0;
};

}  // namespace

Draft lower(const ir::Function& function, const Interface& interface, const Backend& backend) {
  const auto layout_of = [](const std::map<int, Layout>& layouts, int number) {
    const auto found = layouts.find(number);
    return found == layouts.end() ? nullptr : &found->second;
  };
  Lowering lowering(backend);
  for (int i = 0; i < std::ssize(function.inputs); ++i)
    lowering.add_input(function.inputs[i], layout_of(interface.input_layouts, i),
                       interface.steady_inputs.contains(i));
  for (const ir::Node* node : ir::sorted_nodes(function.outputs)) lowering.add_node(*node);
  std::vector<int> outputs;
  for (int i = 0; i < std::ssize(function.outputs); ++i)
    outputs.push_back(
        lowering.add_output(function.outputs[i], layout_of(interface.output_layouts, i)));
  for (const auto [input, output] : interface.donations)
    lowering.draft.storages[outputs[output]].donor = input;
  return std::move(lowering.draft);
}

}  // namespace weft::plan
