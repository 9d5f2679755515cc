#pragma once

#include <weft/quantize_onnx.h>

namespace weft::onnx {

/// Adds up how one output of two models differs, over many batches.
class Difference {
 public:
  void add(const Tensor& got, const Tensor& want);
  QuantizedOutput summary(const std::string& name) const;

 private:
  double largest_ = 0, lost_squares_ = 0, squares_ = 0;
  double rows_ = 0, agreeing_rows_ = 0;
};

}  // namespace weft::onnx
