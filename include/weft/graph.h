#pragma once

#include <weft/compile_options.h>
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
struct Function;
struct Trace;
}  // namespace ir

/// How a graph runs on the default device.
struct PlanSummary {
  /// The kind of each kernel, in order: "map", "sum", "matmul", "conv" and so on.
  std::vector<std::string> kernels;
  /// The regions that take slices of the batch through their kernels.
  int sliced_regions = 0;
  /// Memory for intermediate values: shared by all threads, and for each thread.
  std::uint64_t arena_bytes = 0;
  std::uint64_t thread_bytes = 0;
  /// Every region and kernel, with each operand's buffer, offset and strides.
  std::string text;
  /// The same, for programs and for Graphviz.
  std::string json, dot;
  /// What a memory budget limits: the arena, and the memory of the threads and of loops' bodies.
  std::uint64_t memory_bytes = 0;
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

  /// The graph as the passes leave it, to inspect. Calling it is calling this one.
  Graph optimized() const;
  /// The plan for inputs of these shapes; by default the traced ones, which may not be named then.
  PlanSummary plan(const std::vector<Shape>& input_shapes = {},
                   const CompileOptions& options = {}) const;

  /// The operations as JSON, and for Graphviz. `<<` prints them as text.
  std::string json() const;
  std::string dot() const;
  friend std::ostream& operator<<(std::ostream& out, const Graph& graph);

 private:
  friend class Runner;
  friend struct ir::Trace;

  std::shared_ptr<const ir::Trace> trace_;
  /// Passes drop what only a gradient needs, so their result is shown but never called.
  std::shared_ptr<const ir::Function> shown_;
};
std::ostream& operator<<(std::ostream& out, const Graph& graph);

/// Traces a function of N tensors: `trace(fn, {{DType::f32, {"batch", 784}}})`.
template <class Fn, std::size_t N>
Graph trace(Fn&& fn, const TensorType (&signature)[N]) {
  return Graph({signature, signature + N}, [&](std::span<const Tensor> inputs) {
    return detail::tensors_of(detail::call_with<N>(fn, inputs));
  });
}

}  // namespace weft
