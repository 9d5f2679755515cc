#include <weft/ops.h>

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "onnx/quantize/rewrites.h"

namespace weft::onnx {
namespace {

/// A `*` in the pattern stands for any text.
bool matches(std::string_view pattern, std::string_view text) {
  const std::size_t first = pattern.find('*'), last = pattern.rfind('*');
  if (first == std::string_view::npos) return pattern == text;
  if (!text.starts_with(pattern.substr(0, first))) return false;
  text.remove_prefix(first);
  for (std::size_t star = first; star != last; star = pattern.find('*', star + 1)) {
    const std::string_view piece = pattern.substr(star + 1, pattern.find('*', star + 1) - star - 1);
    const std::size_t place = text.find(piece);
    if (place == std::string_view::npos) return false;
    text.remove_prefix(place + piece.size());
  }
  return text.ends_with(pattern.substr(last + 1));
}

bool is_product(const proto::Node& node) {
  const std::string op = full_name(node);
  return (op == "Conv" || op == "MatMul" || op == "Gemm") && node.inputs.size() > 1 &&
         !node.outputs.empty();
}

bool is_named_by(const std::string& pattern, const proto::Node& node) {
  return matches(pattern, label_of(node)) || matches(pattern, node.op);
}

/// Null if it can be quantized.
const char* reason_to_leave(const ModelDraft& draft, const proto::Node& node) {
  const Tensor* weight = draft.constant(node.inputs[1]);
  if (weight == nullptr) return "the second input is no float constant";
  if (weight->dtype() != DType::f32) return "the weights are not f32";
  if (attribute_or<std::int64_t>(node, "group", 1) != 1) return "the convolution is grouped";
  if (node.op == "Conv" ? weight->rank() < 3 : weight->rank() != 2)
    return "the weights are not one matrix";
  if (!std::isfinite(amax(abs(*weight)).item<float>())) return "the weights are not finite";
  return nullptr;
}

[[noreturn]] void fail_with_none(const std::string& where, const QuantizeOnnxReport& report) {
  std::string reasons;
  for (const auto& [reason, names] : report.left_out)
    reasons += fmt::format("; for {}, {}", names.size(), reason);
  fail(where, "its main graph has no Conv, MatMul or Gemm to quantize{}", reasons);
}

}  // namespace

std::vector<std::size_t> choose_products(const std::string& where, const ModelDraft& draft,
                                         const std::vector<std::string>& exclude,
                                         QuantizeOnnxReport& report) {
  const std::vector<proto::Node>& nodes = draft.model.graph.nodes;
  std::set<std::string> unmatched(exclude.begin(), exclude.end());
  std::vector<std::size_t> chosen;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (!is_product(nodes[i])) continue;
    const char* reason = reason_to_leave(draft, nodes[i]);
    for (const std::string& pattern : exclude) {
      if (!is_named_by(pattern, nodes[i])) continue;
      unmatched.erase(pattern);
      reason = "the name is excluded";
    }
    if (reason == nullptr) {
      chosen.push_back(i);
    } else {
      report.left_out[reason].push_back(label_of(nodes[i]));
    }
  }
  if (!unmatched.empty())
    fail(where, "there is no Conv, MatMul or Gemm \"{}\" to exclude", *unmatched.begin());
  if (chosen.empty()) fail_with_none(where, report);
  return chosen;
}

}  // namespace weft::onnx
