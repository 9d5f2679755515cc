#pragma once

#include <weft/detail/function_ref.h>
#include <weft/detail/tree.h>
#include <weft/tensor.h>

#include <cstddef>
#include <iosfwd>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace weft {

namespace ir {
struct Trace;
}

/// How a graph runs on the default device.
struct PlanSummary {
  /// The kind of each kernel, in order: "map", "sum", "matmul", "conv" and so on.
  std::vector<std::string> kernels;
  /// The regions that take slices of the batch through their kernels.
  int sliced_regions = 0;
  /// Memory for intermediate values: shared by all threads, and for each thread.
  std::size_t arena_bytes = 0;
  std::size_t thread_bytes = 0;
  /// Every region and kernel, with each operand's buffer, offset and strides.
  std::string text;
};

/// A traced function, to inspect, optimize or call. It refers to the variables that it uses.
class Graph {
 public:
  using Body = detail::FunctionRef<std::vector<Tensor>(std::span<const Tensor> inputs)>;

  /// Runs `body` once, on stand-ins of the given types, whose sizes may be named.
  Graph(const std::vector<TensorType>& inputs, Body body);

  std::vector<TensorType> input_types() const;
  std::vector<TensorType> output_types() const;
  /// The name of each operation, in order.
  std::vector<std::string> operations() const;

  /// Applies the graph's operations and writes to these inputs, whose shapes fix the named sizes.
  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs) const;

  /// The graph after the default device's passes.
  Graph optimized() const;
  /// The plan for inputs of these shapes; by default the traced ones, which may not be named then.
  PlanSummary plan(const std::vector<Shape>& input_shapes = {}) const;

  friend std::ostream& operator<<(std::ostream& out, const Graph& graph);

 private:
  explicit Graph(std::shared_ptr<const ir::Trace> trace) : trace_(std::move(trace)) {}

  std::shared_ptr<const ir::Trace> trace_;
};

namespace detail {

template <std::size_t N, class Fn>
auto call_with(Fn& fn, std::span<const Tensor> inputs) {
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return call_for_tree(fn, inputs[I]...);
  }(std::make_index_sequence<N>());
}

}  // namespace detail

/// Traces a function of N tensors: `trace(fn, {{DType::f32, {"batch", 784}}})`.
template <class Fn, std::size_t N>
Graph trace(Fn&& fn, const TensorType (&signature)[N]) {
  return Graph({signature, signature + N}, [&](std::span<const Tensor> inputs) {
    return detail::tensors_of(detail::call_with<N>(fn, inputs));
  });
}

}  // namespace weft
