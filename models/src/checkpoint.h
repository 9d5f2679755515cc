#pragma once

#include <weft/io.h>
#include <weft/models/layers.h>

#include <initializer_list>
#include <string_view>

#include "config.h"

namespace weft::models {

/// A model's folder, from which a network takes its weights one by one. Their names go without the
/// prefix that a model with a head adds, such as "bert.".
class Checkpoint {
 public:
  /// Refuses a folder whose `model_type` is not among these. Weights are read on first use.
  Checkpoint(const std::string& folder, std::initializer_list<std::string_view> types,
             Weights weights = Weights::f32);

  bool has(const std::string& name) { return tensors().contains(name); }
  /// As it is stored. The checkpoint no longer holds it.
  Tensor take(const std::string& name, const Shape& shape);
  /// In f32.
  Variable variable(const std::string& name, const Shape& shape);
  /// Cuts a layer that stands for several into these, each with its number of rows.
  void split_if_present(const std::string& layer, std::int64_t in,
                        const std::vector<std::pair<std::string, std::int64_t>>& parts);

  // These take `layer`.weight, and `layer`.bias if the layer has one.
  LayerNorm layer_norm(const std::string& layer, std::int64_t width, double eps);
  Dense dense(const std::string& layer, std::int64_t in, std::int64_t out, bool has_bias = true);
  Dense table(const std::string& layer, std::int64_t rows, std::int64_t width);
  /// The matrix that gives logits, unless the embeddings, which are yet to be taken, serve for it.
  std::optional<Dense> language_head(const std::string& embeddings, std::int64_t width,
                                     bool is_tied_by_default);
  Head head(const std::string& layer, std::int64_t width, const HeadOptions& options);
  /// Converts a matrix to the chosen width. The bias may be undefined.
  Dense dense(Tensor weight, const Tensor& bias, bool is_table = false) const;

  /// Refuses any weight that is left, unless its name contains one of these.
  void finish(std::initializer_list<std::string_view> unused = {});

  const Config config;
  const std::string type;

 private:
  TensorMap& tensors();
  [[noreturn]] void fail(const std::string& problem) const;

  std::string folder_;
  Weights weights_;
  std::optional<TensorMap> tensors_;
};

Activation activation_named(const Config& setting, const std::string& fallback);
/// The number of heads, which must divide the width.
std::int64_t head_count(const Config& setting, std::int64_t width);

}  // namespace weft::models
