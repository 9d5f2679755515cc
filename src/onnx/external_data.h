#pragma once

#include <map>
#include <string>

#include "io/tensor_proto.h"

namespace weft::onnx {

/// Reads the tensors that a model keeps in files beside it.
class ExternalData {
 public:
  ExternalData(const std::string& where, const std::string& model_path)
      : where_(where), model_path_(model_path) {}

  Tensor read(const io::TensorProto& stored);

 private:
  const std::string &where_, &model_path_;
  /// By file.
  std::map<std::string, std::uint64_t> bytes_read_;
};

}  // namespace weft::onnx
