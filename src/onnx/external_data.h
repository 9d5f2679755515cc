#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/tensor_proto.h"

namespace weft::onnx {

/// Reads the tensors that a model keeps in files beside it.
class ExternalData {
 public:
  ExternalData(const std::string& where, const std::string& model_path)
      : where_(where), model_path_(model_path) {}

  Tensor read(const io::TensorProto& stored);
  /// The paths of those that have been read.
  std::vector<std::string> files() const;

 private:
  const std::string &where_, &model_path_;
  /// By file.
  std::map<std::string, std::uint64_t> bytes_read_;
};

}  // namespace weft::onnx
