#pragma once

#include <weft/io.h>

#include "onnx/export.h"

namespace weft::onnx {

/// A model whose main graph is being rewritten.
class ModelDraft {
 public:
  ModelDraft(const std::string& where, proto::Model parsed);

  /// Null unless the value is an initializer or Constant, or one that is only rearranged or cast.
  const Tensor* constant(const std::string& name) const;
  /// These two return a name that is new, and begins with the stem.
  std::string add_constant(const std::string& stem, const Tensor& value);
  std::string fresh_name(const std::string& stem) { return names_.fresh(stem); }

  /// How often each value is read: by nodes, from their subgraphs, and as an output.
  std::map<std::string, int> count_readers() const;
  void drop_unused_constants();

  proto::Model model;

 private:
  TensorMap constants_;
  NameSet names_;
};

template <class T>
T attribute_or(const proto::Node& node, std::string_view name, const T& usual) {
  const auto found = node.attributes.find(name);
  const T* value = found == node.attributes.end() ? nullptr : std::get_if<T>(&found->second);
  return value == nullptr ? usual : *value;
}

}  // namespace weft::onnx
