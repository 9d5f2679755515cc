#pragma once

// Small ONNX models, made in memory.

#include <weft/weft.h>

#include "onnx/proto.h"
#include "support/checks.h"

namespace weft::test {

namespace proto = onnx::proto;
using onnx::Ints;
using Nodes = std::vector<proto::Node>;

inline proto::Attribute integer(std::int64_t value) { return value; }
inline proto::Attribute subgraph(proto::Graph graph) {
  return std::make_shared<const proto::Graph>(std::move(graph));
}
inline Tensor sizes(Ints values) { return tensor(std::move(values)); }

inline std::string file_of(const proto::Graph& graph, std::int64_t opset = 18) {
  return serialize(proto::Model{graph, {{"", opset}}});
}
inline OnnxModel load_bytes(const std::string& file) {
  return load_onnx(std::as_bytes(std::span(file)));
}
inline OnnxModel model_of(const proto::Graph& graph, std::int64_t opset = 18) {
  return load_bytes(file_of(graph, opset));
}

/// From "x", of any shape, to "y".
inline proto::Graph from_x_to_y(Nodes nodes, const TensorMap& initializers = {},
                                DType dtype = DType::f32) {
  proto::Graph graph{{{"x", dtype}}, {{"y", dtype}}, std::move(nodes)};
  for (const auto& [name, value] : initializers) graph.initializers.push_back({name, value});
  return graph;
}

inline Tensor y_of(const Tensor& x, Nodes nodes, const TensorMap& initializers = {},
                   std::int64_t opset = 18) {
  return model_of(from_x_to_y(std::move(nodes), initializers, x.dtype()), opset)(x);
}

}  // namespace weft::test
