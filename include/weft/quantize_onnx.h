#pragma once

#include <weft/io.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace weft {

struct QuantizeOnnxOptions {
  /// Nodes that stay f32, by name or by operator. A `*` stands for any text.
  std::vector<std::string> exclude = {};
  /// Ranges cover every value that was seen. If false, each is the one with the least squared
  /// error, which clips rare large values; a transformer may depend on just those.
  bool min_max = true;
};

/// How far an output of the new model is from the original's, on the calibration inputs.
struct QuantizedOutput {
  std::string name;
  /// The largest difference, and the norm of the differences over that of the original. Both are
  /// infinite if the output's shape changed.
  double largest_error = 0, relative_error = 0;
  /// The share of rows along the last axis whose argmax is the same; none if it has no such rows.
  std::optional<double> argmax_agreement = std::nullopt;
};

struct QuantizedNode {
  std::string name;
  /// An estimate of the relative error in its rounded input. Exclude the worst nodes first.
  double input_error = 0;
};

struct QuantizeOnnxReport {
  std::vector<QuantizedOutput> outputs;
  std::vector<QuantizedNode> quantized;
  /// The Conv, MatMul and Gemm nodes that stay as they were, by the reason.
  std::map<std::string, std::vector<std::string>> left_out;
  /// What became of an opset older than 13; otherwise empty.
  std::string opset_note;
  /// With any external data.
  std::uint64_t bytes_before = 0, bytes_after = 0;
};

/// Writes an int8 form of an ONNX model, in the standard QDQ format. Each calibration set has the
/// model's inputs by name, with any number of samples along their first axis.
QuantizeOnnxReport quantize_onnx(const std::string& path, const std::string& output_path,
                                 const std::vector<TensorMap>& calibration,
                                 const QuantizeOnnxOptions& options = {});

/// The same for sets that do not fit in memory together. `read_set` is called several times for
/// each number below `set_count`.
QuantizeOnnxReport quantize_onnx(const std::string& path, const std::string& output_path,
                                 std::size_t set_count,
                                 const std::function<TensorMap(std::size_t)>& read_set,
                                 const QuantizeOnnxOptions& options = {});

}  // namespace weft
