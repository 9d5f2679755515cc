#pragma once

// What quantizing does to a model, in order.

#include <weft/quantize_onnx.h>

#include "onnx/quantize/draft.h"
#include "onnx/quantize/ranges.h"
#include "onnx/quantize/samples.h"

namespace weft::onnx {

/// The first with a scale for each entry of an axis.
inline constexpr std::int64_t kOpsetWithAxes = 13;

/// Takes an older model to that opset if no node's meaning changes. Returns a note for the user.
std::string raise_opset(const std::string& where, ModelDraft& draft);

/// A Conv takes the place of a BatchNormalization that is its only reader.
void fold_batch_norms(ModelDraft& draft);

/// The positions of the nodes to quantize. The report gets the other products.
std::vector<std::size_t> choose_products(const std::string& where, const ModelDraft& draft,
                                         const std::vector<std::string>& exclude,
                                         QuantizeOnnxReport& report);

/// One that has been quantized.
struct Product {
  std::size_t position;
  proto::Node original;
};

/// `grids` has one for the first input of each product.
std::vector<Product> quantize_products(ModelDraft& draft, const std::vector<std::size_t>& positions,
                                       const std::map<std::string, Grid>& grids);

void correct_biases(ModelDraft& draft, const std::vector<Product>& products,
                    const Samples& samples);

/// A node with no name goes by its first output's, as in errors.
inline const std::string& label_of(const proto::Node& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
}

}  // namespace weft::onnx
