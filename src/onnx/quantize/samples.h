#pragma once

#include <weft/onnx.h>

#include <functional>

namespace weft::onnx {

/// The calibration inputs, which are read a set at a time.
struct Samples {
  /// Calls `visit` with the inputs in order, in batches that fit the model and take little memory.
  void for_each_batch(const std::function<void(const std::vector<Tensor>&)>& visit) const;

  const std::string& where;
  const std::vector<OnnxPort>& ports;
  std::size_t set_count;
  const std::function<TensorMap(std::size_t)>& read_set;
};

}  // namespace weft::onnx
