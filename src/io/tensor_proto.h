#pragma once

// ONNX's TensorProto, which is both a tensor file and a part of a model.

#include <weft/tensor.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft::io {

/// None for an element type that weft lacks.
std::optional<DType> dtype_from_onnx(std::int64_t code);
std::int64_t onnx_code_of(DType dtype);
/// ONNX's name for any element type.
std::string onnx_type_name(std::int64_t code);

/// Adds a StringStringEntryProto.
void add_entry(std::map<std::string, std::string>& entries, std::string_view message);

/// It refers to the message's bytes.
struct TensorProto {
  /// Damage is a protozero::exception.
  explicit TensorProto(std::string_view message);

  TensorType type(std::string_view where) const;
  /// The elements that the message itself holds.
  Tensor value(std::string_view where) const;

  std::string_view raw_bytes() const { return raw_.value_or(std::string_view()); }

  std::string name;
  std::int64_t code = 0;
  std::vector<std::int64_t> sizes;
  bool is_external = false;
  /// "location", "offset" and "length".
  std::map<std::string, std::string> external;

 private:
  std::optional<std::string_view> raw_;
  std::vector<std::int64_t> integers_;
  std::vector<float> floats_;
  std::vector<double> doubles_;
};

/// With `external` settings, the elements are left out.
std::string format_tensor_proto(const std::string& name, const Tensor& value,
                                const std::map<std::string, std::string>& external = {});

}  // namespace weft::io
