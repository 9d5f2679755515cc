#pragma once

#include "onnx/program.h"

namespace weft::onnx {

/// Computes some of the values in a model's main graph.
class Probe {
 public:
  Probe(const std::string& where, proto::Model model, const std::vector<std::string>& names);

  /// The inputs must fit the model.
  Tensors operator()(const Tensors& inputs) const;

 private:
  Program program_;
  std::vector<NamedVariable> weights_;
};

}  // namespace weft::onnx
