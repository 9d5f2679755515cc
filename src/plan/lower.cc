#include <algorithm>
#include <unordered_map>

#include "core/error.h"
#include "core/util.h"
#include "plan/builder.h"

namespace weft::plan {
namespace {

/// Images as [batch, channels, taps..., windows...], for this shape.
Layout unfolded(const Layout& images, const ir::Window& window, const Extents& shape) {
  Layout windows{shape, {images.strides[0], images.strides[1]}, images.offset};
  for (int i = 0; i < window.rank(); ++i)
    windows.strides.push_back(images.strides[2 + i] * window.dilation[i]);
  for (int i = 0; i < window.rank(); ++i)
    windows.strides.push_back(images.strides[2 + i] * window.stride[i]);
  return windows;
}

class Lowering : public Builder {
 public:
  using Builder::Builder;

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
      const std::size_t first = draft.kernels.size();
      outputs = std::visit([&](const auto& op) { return lower(op, inputs, node.types); }, node.op);
      for (Kernel& kernel : std::span(draft.kernels).subspan(first)) kernel.phase = node.phase;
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

 private:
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
    const Loop loop{std::make_shared<Plan>(make_plan(*op.body, interface, backend)), op.carries,
                    op.sequences, op.shape[0].value(), op.reverse};
    return add_row_major_kernel(loop, in, types);
  }

  Values lower(const OneOf<ir::Check, ir::Callback> auto& op, const Values& in,
               const Types& types) {
    return add_row_major_kernel(op, in, types);
  }

  Values lower(const ir::Collective& op, const Values& in, const Types& types) {
    const Values started =
        add_row_major_kernel(Exchange{Exchange::start, op}, in, {{DType::i64, {}}, types[1]});
    return {add_row_major_kernel(Exchange{Exchange::finish, op}, {started[0]}, {types[0]})[0],
            started[1]};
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
    if constexpr (std::same_as<Op, ir::Fused>) {
      if (op.kind == ir::Fused::block_matmul) return {lower_block_matmul(*this, in, types[0])};
    }
    auto [kernel, order] = with_inputs_as_asked({op, {in.begin(), in.end()}, {}}, in);
    return add_kernel(std::move(kernel), types,
                      order.value_or(row_major_order(types[0].shape.rank())));
  }

  Values lower(const OneOf<ir::Matmul, ir::Conv> auto& op, const Values& in, const Types& types) {
    if (std::ranges::any_of(in, is_empty)) return {constant(types[0], 0)};
    return {lower_product(*this, op, in, types[0])};
  }

  std::unordered_map<const ir::Node*, Values> values_;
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
